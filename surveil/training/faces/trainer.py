"""Trains the face detector's paper stages."""

from dataclasses import replace

import numpy as np

from surveil.core.arrays import Array
from surveil.core.cells import all_cells
from surveil.detectors.calibration import Calibration
from surveil.detectors.candidates import Candidates
from surveil.detectors.faces.colour import SWATCH, ColourFilter, colour_cast
from surveil.detectors.faces.detector import STEP, FaceDetector, merge, search
from surveil.detectors.faces.features import WINDOW
from surveil.detectors.faces.model import MODEL_FILE, FaceModel, OperatingPoint, PreFilter
from surveil.detectors.faces.scan import Scanner
from surveil.detectors.faces.wavelet_svm import HybridSvm, sub_bands
from surveil.detectors.octaves import Octaves, to_grey
from surveil.detectors.registry import DETECTORS
from surveil.training import mining
from surveil.training.augment import jitter, mirror
from surveil.training.checkpoints import Checkpoints
from surveil.training.dataset import Dataset, Regions
from surveil.training.faces import families
from surveil.training.faces.chain import ChainConfig, as_chain, mine, no_chain, train_chain
from surveil.training.faces.postfilters import train_colour, train_hybrid
from surveil.training.faces.prefilter import train_prefilter
from surveil.training.faces.router import train_router
from surveil.training.faces.windows import PIXEL, draw_faces, face_patches, face_views

PREFILTER_LOSS, COLOUR_LOSS, LENIENT_SVM_LOSS, STRICT_SVM_LOSS = 0.003, 0.004, 0.028, 0.02
"""The share of the development faces reaching a stage that it may lose."""
VERIFIED_SVM_LOSS, LIKELY = 0.018, -3.0
"""The same in the finished detector, of the faces to which the verifier gives over these log-odds."""
WEIGHED = -4  # The SVM filter's opinion comes before the screen's, the judge's and the calibrated one.
LENIENT_PASSES = 0.04
"""When the verifier follows, the chain ends at the first node that passes fewer of all windows."""
VIEW_STEP = 1.2  # Between the pyramid steps of the two operating points.
OPINIONS = 3
SURE_OF_COLOUR = -0.5  # The colour filter rejects only what lies well on the wrong side of its SVM.
OPEN = -1e6


def train_faces(checkpoints: Checkpoints, training: Dataset, development: Dataset) -> None:
    faces, views = windows(checkpoints, training, development)
    prefilter = checkpoints.step(
        "pre-filter",
        lambda random: train_prefilter(
            faces, views, any_windows(checkpoints, training, random), PREFILTER_LOSS, random
        ),
    )
    router = checkpoints.step(
        "roll-estimator", lambda random: train_router(training, checkpoints.scaled(60_000), random)
    )
    growth = train_chain(checkpoints, training, faces, views, prefilter, chain_config(checkpoints))
    chain, nodes = as_chain(growth), len(growth.nodes)
    lenient = min(nodes, 1 + sum(share > LENIENT_PASSES for share in growth.passing))

    scanners = [Scanner(router, prefilter, chain.cut(depth)) for depth in (lenient, (lenient + nodes) // 2)]
    colour, svm = checkpoints.step(
        "post-filters", lambda random: _post_filters(checkpoints, training, scanners, random)
    )

    checkpoints.log("choosing operating points")
    points = (OperatingPoint(depth, Calibration.none(), OPEN) for depth in (lenient, nodes))
    model = FaceModel(router, prefilter, chain, colour, svm, *points)
    _with_thresholds(checkpoints, model, development).save(checkpoints.model / MODEL_FILE)


def tune_to_verifier(checkpoints: Checkpoints, development: Dataset) -> None:
    """Sets the SVM filter's threshold again, now that it is known which faces the verifier can find."""
    model = FaceModel.load(path := checkpoints.model / MODEL_FILE)
    replace(model, lenient=replace(model.lenient, threshold=OPEN)).save(path)
    surveyed = mining.development_survey(development, FaceDetector(checkpoints.model).propose)
    likely = ((number, found[found.scores > LIKELY]) for number, found in surveyed)
    weighed = [(number, found.judged(found.evidence[:, WEIGHED])) for number, found in likely]
    threshold = mining.threshold_losing(mining.best_scores(development, weighed), VERIFIED_SVM_LOSS)
    replace(model, lenient=replace(model.lenient, threshold=threshold)).save(path)


def chain_config(checkpoints: Checkpoints) -> ChainConfig:
    full = ChainConfig()
    return replace(
        full,
        nodes=min(full.nodes, checkpoints.scaled(4 * full.nodes)),
        samples=checkpoints.scaled(full.samples),
        pool=checkpoints.scaled(full.pool),
    )


def windows(checkpoints: Checkpoints, training: Dataset, development: Dataset) -> tuple[Array, Array]:
    """Windows on training faces, and the views of development faces."""
    return (
        checkpoints.step(
            "face-windows", lambda random: face_patches(training, checkpoints.scaled(160_000), random)
        ),
        checkpoints.step(
            "development-windows",
            lambda random: face_views(development, checkpoints.scaled(12_000), VIEW_STEP, random),
        ),
    )


def any_windows(checkpoints: Checkpoints, dataset: Dataset, random: np.random.Generator) -> Array:
    """Windows that show no face."""
    everything = PreFilter(families.build(families.draw(20, random)[:2]), OPEN, 0.0, OPEN)
    return mine(dataset, Scanner(None, everything, no_chain()), max(checkpoints.scaled(8000), 500), random)[0]


def post_filter_samples(
    checkpoints: Checkpoints, dataset: Dataset, scanners: list[Scanner], random: np.random.Generator
) -> tuple[Array, Array]:
    """BGR windows as the post-filters meet them: faces, and each scanner's false alarms in equal parts."""
    count, hits, misses = checkpoints.scaled(140_000), [], []
    for scanner in scanners:

        def propose(image: Array, scanner: Scanner = scanner) -> Candidates:
            return merge(
                search([scanner], Octaves(image), all_cells(image), DETECTORS["faces"].min_size, STEP)
            )

        surveyed = mining.survey(
            dataset, propose, dataset.searchable(checkpoints.scaled(3000, 100), random), random
        )
        hits.append(mining.regions(dataset, surveyed, True, near=0.15, ratio=1.25).some(count // 4, random))
        misses.append(mining.regions(dataset, surveyed, False).some(count // len(scanners), random))
    hits.append(
        jitter(draw_faces(dataset, count // 2, random), random, shift=PIXEL * 0.7, scale=1.1, roll=12)
    )
    faces, others = (dataset.crops(Regions.join(regions), WINDOW) for regions in (hits, misses))
    mirror(faces, random)
    return random.permutation(faces), others


def _post_filters(
    checkpoints: Checkpoints, dataset: Dataset, scanners: list[Scanner], random: np.random.Generator
) -> tuple[ColourFilter, HybridSvm]:
    faces, others = post_filter_samples(checkpoints, dataset, scanners, random)
    bands = sub_bands(to_grey(np.concatenate([faces, others])))
    return train_colour(faces, others, random), train_hybrid(bands, np.arange(bands.shape[1]) < len(faces))


def _with_thresholds(checkpoints: Checkpoints, model: FaceModel, dataset: Dataset) -> FaceModel:
    model.save(checkpoints.model / MODEL_FILE)
    surveyed = mining.development_survey(dataset, FaceDetector(checkpoints.model, paper=True).propose)
    strict = _calibrated(model.strict, dataset, surveyed, STRICT_SVM_LOSS)
    surveyed = mining.development_survey(dataset, FaceDetector(checkpoints.model, verify=False).propose)
    lenient = _calibrated(model.lenient, dataset, surveyed, LENIENT_SVM_LOSS)

    def skin(picture: Octaves, found: Candidates) -> Candidates:
        scores = model.colour.scores(picture.crops(found.poses, SWATCH), colour_cast(picture[0]))
        return found.judged(np.minimum(scores, SURE_OF_COLOUR))

    threshold = mining.threshold_losing(
        mining.best_scores(dataset, mining.advance(dataset, surveyed, skin)), COLOUR_LOSS
    )
    return replace(model, colour=replace(model.colour, threshold=threshold), lenient=lenient, strict=strict)


def _calibrated(
    point: OperatingPoint, dataset: Dataset, surveyed: mining.Survey, loss: float
) -> OperatingPoint:
    """`surveyed` ends with the SVM's score twice: as it is, and as the open point passed it on."""
    surveyed = [(number, Candidates(found.poses, found.evidence[:, :-1])) for number, found in surveyed]
    calibration = mining.calibrate(dataset, surveyed, OPINIONS)
    weighed = [(number, calibration(found)) for number, found in surveyed]
    return OperatingPoint(
        point.nodes, calibration, mining.threshold_losing(mining.best_scores(dataset, weighed), loss)
    )
