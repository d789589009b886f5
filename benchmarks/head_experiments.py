"""The experiments of Wang and Ji. Each gives a title, a header and rows."""

from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np
from measure import Table

from surveil import HeadDetector
from surveil.core.arrays import Array
from surveil.detectors.heads.channels import WINDOW, describe
from surveil.detectors.heads.detector import majority
from surveil.detectors.heads.model import RBF
from surveil.detectors.octaves import Octaves, to_grey
from surveil.training import mining
from surveil.training.checkpoints import Checkpoints
from surveil.training.dataset import Dataset, Regions
from surveil.training.heads import trainer
from surveil.training.heads.basis import GAMMA, reduced_basis
from surveil.training.heads.bootstrap import Goal, Rows, bootstrap, kernel_name, kernel_svms


def tables(checkpoints: Checkpoints, training: Dataset, development: Dataset, _: Path) -> Iterator[Table]:
    yield singles_against_bag(development)
    yield pixels_against_channels(checkpoints, training, development)


def _met(dataset: Dataset, detector: HeadDetector, until: str, numbers: list[int]) -> tuple[Regions, Regions]:
    """The candidates after a stage that lie on a head, and those that are clear of all."""
    surveyed = mining.survey(dataset, lambda image: detector.propose(image, until), numbers)
    return mining.regions(dataset, surveyed, True, near=0.2, ratio=1.3), mining.regions(
        dataset, surveyed, False
    )


def singles_against_bag(dataset: Dataset) -> Table:
    detector = HeadDetector(paper=True)
    bag, numbers = detector.model.bag, dataset.searchable(200, np.random.default_rng(0))

    def margins(regions: Regions) -> Array:
        pictures = ((Octaves(dataset.samples[n].read()), rows) for n, rows in regions.by_picture())
        return np.hstack(
            [bag.margins(*detector.for_bag(each, regions.poses[rows])) for each, rows in pictures]
        )

    heads, others = map(margins, _met(dataset, detector, "third SVM", numbers))
    found = majority(heads).mean()

    def row(name: str, on_heads: Array, on_others: Array, passed: tuple[Array, Array]) -> list[str]:
        equal = (on_others > np.quantile(on_heads, 1 - found)).mean()
        return [name, *(f"{share:.1%}" for share in (passed[0].mean(), passed[1].mean(), equal))]

    rows = [
        row(kernel_name(degree, gamma), a, b, (a > 0, b > 0))
        for degree, gamma, a, b in zip(bag.degrees, bag.gammas, heads, others, strict=True)
    ]
    votes = majority(heads), majority(others)
    rows.append(
        ["the bag's majority", *(f"{share:.1%}" for share in (found, votes[1].mean(), votes[1].mean()))]
    )
    return "Table 1", ["SVM", "Detection rate", "False rate", "False rate at the bag's detection rate"], rows


def _equalised(patches: Array) -> Array:
    return np.array([cv2.equalizeHist(patch).ravel() for patch in patches], np.float32) / 2550


def pixels_against_channels(checkpoints: Checkpoints, training: Dataset, development: Dataset) -> Table:
    random, detector, goal = checkpoints.random("pixels"), HeadDetector(paper=True), Goal(0.9, 0.0)
    samples = []
    for dataset in (training, development):
        others = _met(dataset, detector, "grouping", dataset.searchable(400, random))[1].some(30_000, random)
        regions = Regions.join([trainer.heads(dataset, len(others), random), others])
        samples.append((to_grey(dataset.crops(regions, WINDOW)), np.arange(len(regions)) < len(others)))
    (patches, real), (held, held_real) = samples
    inputs: dict[str, Callable[[Array], Array]] = {
        "equalised pixels": _equalised,
        "gradient channels": describe,
    }
    rows = []
    for name, read in inputs.items():
        fit, test = read(patches), read(held)
        basis = reduced_basis(fit, real, (192,), 1500, random)
        both = Rows(fit, real), Rows(test, held_real)
        embedded = [each.through(basis.embed) for each in both]
        svm = kernel_svms(basis, embedded, ((RBF, GAMMA),), 192, goal, random, checkpoints.log)
        scores = (
            test @ bootstrap(*both, goal, 1, random).weights,
            svm.margins(basis, basis.embed(test))[0],
        )
        rows.append(
            [
                name,
                *(f"{(each[~held_real] > np.quantile(each[held_real], 0.1)).mean():.1%}" for each in scores),
            ]
        )
    return "False rate with 90% of heads found", ["Input", "Linear SVM", "RBF SVM"], rows
