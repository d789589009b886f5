"""The experiments of Xiao, Li and Zhang. Each gives a title, a header and rows."""

import itertools
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from measure import Table
from sklearn.ensemble import AdaBoostClassifier
from sklearn.svm import SVC

from surveil import FaceDetector
from surveil.core.arrays import Array
from surveil.core.cells import all_cells
from surveil.detectors.faces.detector import STEP, search
from surveil.detectors.faces.features import Features
from surveil.detectors.faces.model import FaceModel
from surveil.detectors.faces.scan import FEATURES, WINDOWS, Scanner
from surveil.detectors.faces.wavelet_svm import normalise, sub_bands
from surveil.detectors.octaves import Octaves, to_grey
from surveil.evaluation.pictures import YAW_BANDS, evaluate
from surveil.evaluation.sets import LabelledSet, load_set
from surveil.training.checkpoints import Checkpoints
from surveil.training.dataset import Dataset
from surveil.training.faces import families, postfilters, trainer
from surveil.training.faces.boosting import boost
from surveil.training.faces.chain import train_chain
from surveil.training.faces.router import rolled_faces, routes
from surveil.training.faces.windows import Windows, best_of_views

KERNEL_SAMPLES = 4000  # Of each class. The full kernel's solver takes no more in reasonable time.


def tables(checkpoints: Checkpoints, training: Dataset, development: Dataset, data: Path) -> Iterator[Table]:
    model, scenes = FaceDetector().model, load_set(data / "scenes-test", "face")
    images = [picture.read() for picture in scenes.pictures[::12]]
    faces, views = trainer.windows(checkpoints, training, development)
    yield time_against_features(model, images)
    yield routing_cost(model, images)
    yield confusion(model, development, checkpoints.random("confusion"))
    yield prefilter_against_boosting(checkpoints, model, training, development, faces, views)
    yield chain_against_cascade(checkpoints, model, training, faces, views)
    yield new_features(model)
    yield kernels(checkpoints, model, training, development)
    yield by_yaw(load_set(data / "poses-test", "face"))
    yield stage_by_stage(
        [load_set(data / "mit-cmu-test", "face"), replace(scenes, pictures=scenes.pictures[::3])]
    )


def _scan_ms(scanner: Scanner, images: list[Array]) -> float:
    runs = []
    for _ in range(3):
        started = time.process_time()
        for image in images:
            search([scanner], Octaves(image), all_cells(image), 24, STEP)
        runs.append((time.process_time() - started) / len(images) * 1000)
    return min(runs)


def time_against_features(model: FaceModel, images: list[Array]) -> Table:
    rows, detector = [], FaceDetector(verify=False)
    for nodes in (3, 6, model.lenient.nodes, model.strict.nodes):
        detector.scanners = [scanner := Scanner(None, model.prefilter, model.chain.cut(nodes))]
        scanning = _scan_ms(scanner, images)
        features = scanner.counts[FEATURES] / scanner.counts[WINDOWS]
        detector.log.take()
        for image in images:
            detector.detect(image)
        seconds = {name: cost.seconds for name, cost in detector.log.stages.items()}
        after = 1 - seconds["chain"] / sum(seconds.values())
        rows.append(
            [str(nodes), f"{features:.1f}", f"{scanning:.1f}", f"{scanning / features:.2f}", f"{after:.0%}"]
        )
    return "Table 1", ["Nodes", "Features a window", "Scan, ms", "ms a feature", "Post-filters' share"], rows


def routing_cost(model: FaceModel, images: list[Array]) -> Table:
    chain = model.chain.cut(model.lenient.nodes)
    times = {
        "upright only": _scan_ms(Scanner(None, model.prefilter, chain), images),
        "routed": _scan_ms(Scanner(model.router, model.prefilter, chain), images),
        "three full scans": _scan_ms(Scanner(None, model.prefilter, chain, blind=True), images),
    }
    return (
        "Routing",
        ["Scan", "Times an upright scan"],
        [[name, f"{ms / times['upright only']:.2f}"] for name, ms in times.items()],
    )


def confusion(model: FaceModel, development: Dataset, random: np.random.Generator) -> Table:
    patches, rolls = rolled_faces(development, 12_000, random)
    said, true = routes(model.router, patches), np.digitize(rolls, [-15, 15]) - 1
    side = Windows(patches).values(model.router.features[:1])[0] > 0
    names = {-1: "-45 to -15", 0: "-15 to 15", 1: "15 to 45"}
    rows = [
        [name, *(f"{(said[true == band] == route).mean():.0%}" for route in names)]
        for band, name in names.items()
    ]
    right = (side == (rolls > 0))[true != 0].mean()
    title = f"Roll estimator (the first feature is right for {right:.0%} of tilted faces)"
    return title, ["True roll", "Sent to -30", "Upright", "Sent to +30"], rows


def prefilter_against_boosting(
    checkpoints: Checkpoints,
    model: FaceModel,
    training: Dataset,
    development: Dataset,
    faces: Array,
    views: Array,
) -> Table:
    random, checks = checkpoints.random("pre-filter"), Windows(views)
    others, held = (
        trainer.any_windows(checkpoints, training, random),
        Windows(trainer.any_windows(checkpoints, development, random)),
    )
    recall = best_of_views(checks.prefiltered(model.prefilter)).mean()
    rows = [["linear pre-filter", f"{recall:.1%}", f"{held.prefiltered(model.prefilter).mean():.1%}"]]
    faces, pool = faces[: len(others)], families.build(families.draw(1500, random))
    inputs = Windows(np.concatenate([faces, others])).values(pool).T
    is_face = np.arange(len(inputs)) < len(faces)
    # The faces weigh more, as they must for a filter that may lose almost none.
    stumps = AdaBoostClassifier(n_estimators=2, random_state=0).fit(inputs, is_face, np.where(is_face, 10, 1))
    pair = Features.join(list(itertools.islice(boost(faces, others, np.ones(len(inputs)), 1500, random), 2)))
    for name, score in (
        ("two boosted stumps", lambda windows: stumps.decision_function(windows.values(pool).T)),
        ("two boosted histograms", lambda windows: windows.votes(pair)),
    ):
        best = best_of_views(score(checks))
        threshold = np.quantile(best, 1 - recall, method="lower")
        rows.append([name, f"{(best >= threshold).mean():.1%}", f"{(score(held) >= threshold).mean():.1%}"])
    return "Fig. 13", ["Filter", "Faces kept", "Other windows kept"], rows


def chain_against_cascade(
    checkpoints: Checkpoints, model: FaceModel, training: Dataset, faces: Array, views: Array
) -> Table:
    small, rows = replace(trainer.chain_config(checkpoints), nodes=9), []
    for recipe in (
        replace(small, name="chain"),
        replace(small, name="chain-without-svm", optimised=False),
        replace(small, name="plain-cascade", linked=False, optimised=False),
    ):
        growth = train_chain(checkpoints, training, faces, views, model.prefilter, recipe)
        reaching = [growth.passing[0] / 0.6, *growth.passing[:-1]]
        features = 2 + np.cumsum(np.array([len(node) for node in growth.nodes]) * reaching)
        row = [recipe.name.replace("-", " ")]
        for recall in (0.95, 0.92):
            cost, passing = (
                np.interp(-recall, -np.array(growth.kept), each, right=np.nan)
                for each in (features, np.log(growth.passing))
            )
            row += [f"{cost:.1f}", f"{np.exp(passing):.2%}"]
        rows.append([*row, f"{np.interp(-np.log(0.02), -np.log(growth.passing), growth.kept):.1%}"])
    header = [
        "Features a window at 95% kept",
        "False rate",
        "Features at 92% kept",
        "False rate",
        "Kept at 2% false",
    ]
    return "Table 2, figs. 8 and 14", ["Training", *header], rows


def new_features(model: FaceModel) -> Table:
    groups = Counter(families.FAMILIES[family].group for family in model.chain.features.family)
    return (
        "Features chosen",
        ["Family", "Share"],
        [[name, f"{n / groups.total():.0%}"] for name, n in groups.most_common()],
    )


def kernels(checkpoints: Checkpoints, model: FaceModel, training: Dataset, development: Dataset) -> Table:
    scanners = [Scanner(model.router, model.prefilter, model.chain.cut(model.lenient.nodes))]
    samples = [
        trainer.post_filter_samples(checkpoints, dataset, scanners, checkpoints.random("kernels"))
        for dataset in (training, development)
    ]
    samples = [[part[:KERNEL_SAMPLES] for part in pair] for pair in samples]
    fit, held = (to_grey(np.concatenate(pair)) for pair in samples)
    is_face, held_face = (np.arange(len(faces) + len(others)) < len(faces) for faces, others in samples)
    pixels = normalise(fit)
    full = SVC(C=0.5, kernel="poly", degree=2, gamma=1 / (pixels**2).sum(axis=1).mean(), coef0=1)
    scores = {
        "hybrid": (13_940, postfilters.train_hybrid(sub_bands(fit), is_face, 0.5).scores(sub_bands(held))),
        "full": (328 * 331 // 2, full.fit(pixels, is_face).decision_function(normalise(held))),
    }
    rows = [
        [
            name,
            f"{terms:,}",
            *(
                f"{(s[~held_face] > np.quantile(s[held_face], 1 - kept)).mean():.1%}"
                for kept in (0.98, 0.95, 0.9)
            ),
        ]
        for name, (terms, s) in scores.items()
    ]
    return "Table 3", ["Kernel", "Terms", "False rate at 98% kept", "At 95%", "At 90%"], rows


def by_yaw(poses: LabelledSet) -> Table:
    rows = []
    for name, detector in (("`--paper`", FaceDetector(paper=True)), ("default", FaceDetector())):
        rows.append([name])
        for low, high in YAW_BANDS.values():
            band = replace(
                poses, pictures=[each for each in poses.pictures if low <= abs(each.yaws[0]) < high]
            )
            tally = evaluate(detector, band).tally(0)
            rows[-1].append(f"{tally.rate:.0%} / {tally.precision:.0%}")
    return "Table 4 (recall / precision)", ["Yaw", *YAW_BANDS], rows


def stage_by_stage(sets: list[LabelledSet]) -> Table:
    rows = []
    for name, stages in (
        ("chain", []),
        ("and SVM filter", ["SVM filter"]),
        ("and colour filter", ["SVM filter", "colour filter"]),
    ):
        detector = FaceDetector(paper=True, min_score=0)
        detector.stages = {
            key: stage for key, stage in detector.stages.items() if key in ("grouping", *stages)
        }
        tallies = [evaluate(detector, each).tally(0) for each in sets]
        rows.append([name, *(f"{tally.rate:.1%} / {tally.precision:.1%}" for tally in tallies)])
    for name, detector in (
        ("and the default score", FaceDetector(paper=True)),
        ("default, with the verifier", FaceDetector()),
    ):
        tallies = [evaluate(detector, each).tally(0) for each in sets]
        rows.append([name, *(f"{tally.rate:.1%} / {tally.precision:.1%}" for tally in tallies)])
    return "Table 5, fig. 15 (recall / precision)", ["Stages", *(each.name for each in sets)], rows
