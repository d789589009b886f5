"""Trains the head detector's paper stages."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from surveil.core.arrays import Array, Image
from surveil.core.cells import all_cells
from surveil.detectors.calibration import Calibration, chance
from surveil.detectors.candidates import Candidates
from surveil.detectors.heads.channels import LENGTH, SURROUNDINGS, WINDOW, describe
from surveil.detectors.heads.detector import HeadDetector, merge
from surveil.detectors.heads.model import MODEL_FILE, RBF, Basis, HeadModel, Svms
from surveil.detectors.heads.scan import ASPECT, search
from surveil.detectors.octaves import Framing, Octaves, to_grey
from surveil.detectors.registry import DETECTORS
from surveil.training import mining
from surveil.training.augment import cut_off, degrade, jitter, mirror
from surveil.training.checkpoints import Checkpoints
from surveil.training.dataset import Dataset, Regions
from surveil.training.heads.basis import GAMMA, reduced_basis
from surveil.training.heads.bootstrap import BAG, Goal, Kernels, Rows, bootstrap, kernel_svms
from surveil.training.heads.views import view_shares

SECOND_REACH, THIRD_REACH, BAG_REACH = 96, 384, 768  # Basis vectors.
LINEAR_PASSES = 0.06
"""The share of all windows that the first layer passes. Later layers cost in proportion."""
LINEAR_GOAL = Goal(detection=0.9, false=0.1, draw=80_000)
SECOND_GOAL = Goal(detection=0.93, false=0.3)
THIRD_GOAL = Goal(detection=0.95, false=0.5, draw=100_000)
BAG_GOAL = Goal(detection=0.92, false=0.3, draw=140_000)
HELD_SHARE = 0.1  # Held-back rows for each one to learn from.
LENIENT_LOSS = 0.006
"""The share of development heads that each kernel stage may lose."""
PAPER_OPINIONS = 5
FEWEST_NEGATIVES = 50
CHUNK = 10_000

Datasets = Sequence[tuple[Dataset, float]]
"""The training and the development dataset, each with the share of rows to take from it."""


def train_heads(checkpoints: Checkpoints, training: Dataset, development: Dataset) -> None:
    datasets, scaled = ((training, 1.0), (development, HELD_SHARE)), checkpoints.scaled
    linear, threshold = checkpoints.step("linear-SVM", partial(_linear, checkpoints, datasets))

    def first_layer(image: Image) -> Candidates:
        return merge(
            search(linear, threshold, Octaves(image), all_cells(image), DETECTORS["heads"].min_size)[0]
        )

    def svms(name: str, basis: Basis, rows: list[Rows], kernels: Kernels, reach: int, goal: Goal) -> Svms:
        return checkpoints.step(
            name, lambda random: kernel_svms(basis, rows, kernels, reach, goal, random, checkpoints.log)
        )

    reaches = scaled(SECOND_REACH), scaled(THIRD_REACH)
    embed = partial(_embed, checkpoints, datasets, first_layer, (WINDOW,), reaches, 2000, 6000)
    basis, rows = checkpoints.step("reduced-basis", embed)
    second = svms("second-SVM", basis, rows, ((3, 6),), reaches[0], SECOND_GOAL)
    rows = [_survivors(second, basis, each) for each in rows]
    third = svms("third-SVM", basis, rows, ((RBF, GAMMA),), reaches[1], THIRD_GOAL)
    model = HeadModel(linear, threshold, basis, second, third, third, np.full(3, -1e6), Calibration.none())
    model = _with_thresholds(checkpoints, model, development)

    def hardest(image: Image) -> Candidates:
        """Few of them are hard, and the bag decides among those."""
        found = cascade.propose(image, until="third SVM")
        return found[chance(3 * (found.scores - 0.6)) > luck.random(len(found))]

    cascade, luck = HeadDetector(checkpoints.model, verify=False), checkpoints.random("hardest")
    embed = partial(
        _embed, checkpoints, datasets, hardest, (WINDOW, SURROUNDINGS), (scaled(BAG_REACH),), 7000, 12_000
    )
    wide_basis, rows = checkpoints.step("wide-basis", embed)
    bag = svms("bag", wide_basis, rows, BAG, scaled(BAG_REACH), BAG_GOAL)
    model = _with_thresholds(checkpoints, replace(model, bag=bag, wide_basis=wide_basis), development)

    paper = partial(HeadDetector(checkpoints.model, paper=True).propose, until="bag")
    calibration = mining.calibrate(development, mining.development_survey(development, paper), PAPER_OPINIONS)
    replace(model, calibration=calibration).save(checkpoints.model / MODEL_FILE)


def _with_thresholds(checkpoints: Checkpoints, model: HeadModel, dataset: Dataset) -> HeadModel:
    """It is saved too."""
    replace(model, lenient=np.full(3, -1e6)).save(checkpoints.model / MODEL_FILE)
    surveyed, lenient = (
        mining.development_survey(dataset, HeadDetector(checkpoints.model, verify=False).propose),
        [],
    )
    for column in (-3, -2, -1):
        judged = [(number, found.judged(found.evidence[:, column])) for number, found in surveyed]
        # A few easy development labels would set it above the SVM's own, which is 0.
        lenient.append(min(mining.threshold_losing(mining.best_scores(dataset, judged), LENIENT_LOSS), 0))
        surveyed = [(number, found[found.evidence[:, column] > lenient[-1]]) for number, found in surveyed]
    (model := replace(model, lenient=np.array(lenient))).save(checkpoints.model / MODEL_FILE)
    return model


def heads(dataset: Dataset, count: int, random: np.random.Generator) -> Regions:
    """In the views' ratios, and as far off as the scan's grid leaves them."""
    drawn = dataset.labels[dataset.labels.draw(view_shares(dataset), count, count // 10 + 40, random)]
    return jitter(drawn, random, shift=0.09, scale=1.15, roll=8)


def _rows(
    dataset: Dataset,
    positives: Regions,
    negatives: Regions,
    framings: Sequence[Framing],
    random: np.random.Generator,
) -> Rows:
    """The channels of each framing, side by side."""
    regions = Regions.join([positives, negatives])
    cuts = dataset.crops(regions, *framings)
    inputs = np.empty((len(regions), len(framings), LENGTH), np.float32)
    for rows in np.array_split(np.arange(len(regions)), len(regions) // CHUNK + 1):
        seed = random.integers(2**32)  # Alike for each framing.
        for number, crops in enumerate(np.split(cuts[rows], len(framings), axis=1)):
            crops, luck = np.ascontiguousarray(crops), np.random.default_rng(seed)
            mirror(crops, luck)
            degrade(crops, luck, 0.25, cover=0)
            cut_off(crops, luck, 0.03, 0.5)
            inputs[rows, number] = describe(to_grey(crops))
    return Rows(inputs.reshape(len(regions), -1), np.arange(len(regions)) < len(positives))


def _linear(checkpoints: Checkpoints, datasets: Datasets, random: np.random.Generator) -> tuple[Array, float]:
    def anywhere(dataset: Dataset, share: float) -> Rows:
        numbers = dataset.searchable(checkpoints.scaled(2500 * share, 100), random)
        count = checkpoints.scaled(100_000 * share, 500) // len(numbers) + 1

        def propose(image: Image) -> Candidates:
            sizes = DETECTORS["heads"].min_size * np.exp(random.exponential(0.5, (count, 1)))
            places = random.random((count, 2)) * image.shape[1::-1]
            return Candidates.from_rows([np.hstack([places, sizes * (ASPECT, 1, 0, 0)])])

        others = mining.regions(dataset, mining.survey(dataset, propose, numbers), real=False)
        return _rows(
            dataset, heads(dataset, checkpoints.scaled(60_000 * share), random), others, (WINDOW,), random
        )

    rows, held = (anywhere(*each) for each in datasets)
    weights = bootstrap(rows, held, LINEAR_GOAL, 1, random).weights
    return weights, float(np.quantile(held.inputs[~held.real] @ weights, 1 - LINEAR_PASSES))


def _embed(
    checkpoints: Checkpoints,
    datasets: Datasets,
    propose: Callable[[Image], Candidates],
    framings: Sequence[Framing],
    reaches: tuple[int, ...],
    pictures: int,
    steps: int,
    random: np.random.Generator,
) -> tuple[Basis, list[Rows]]:
    """A basis, and in its space each dataset's heads and what else is proposed in so many pictures."""

    def met(dataset: Dataset, share: float) -> Rows:
        numbers, count = (
            dataset.searchable(checkpoints.scaled(pictures * share, 100), random),
            checkpoints.scaled(300_000 * share),
        )
        surveyed = mining.survey(dataset, propose, numbers, random)
        hits = mining.regions(dataset, surveyed, True, near=0.2, ratio=1.3).some(count // 6, random)
        misses = Regions.join(
            [
                mining.regions(dataset, surveyed, False).some(count, random),
                mining.near_misses(dataset, count // 20 + FEWEST_NEGATIVES, random),
            ]
        )
        checkpoints.log(f"{len(misses):,} negatives")
        return _rows(
            dataset, Regions.join([heads(dataset, count // 2, random), hits]), misses, framings, random
        )

    rows = [met(*each) for each in datasets]
    basis = reduced_basis(rows[0].inputs, rows[0].real, reaches, checkpoints.scaled(steps), random)
    return basis, [each.through(basis.embed) for each in rows]


def _survivors(svm: Svms, basis: Basis, rows: Rows) -> Rows:
    """What a layer passes. The next layer always gets some negatives."""
    margins = rows.through(partial(svm.mean_margins, basis)).inputs
    return rows[margins >= min(0, np.sort(margins[~rows.real])[-FEWEST_NEGATIVES:][0])]
