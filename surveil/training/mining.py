"""Finds what a detector proposes in labelled pictures, and sorts it into hits and negatives."""

from collections.abc import Callable, Iterable

import cv2
import numpy as np
from sklearn.linear_model import LogisticRegression

from surveil.core.arrays import Array, Image
from surveil.detectors.calibration import Calibration
from surveil.detectors.candidates import Candidates, suppress
from surveil.detectors.octaves import Octaves
from surveil.detectors.staged import MAX_INSIDE, MAX_OVERLAP, Stage
from surveil.evaluation.scoring import DROPPED, claim
from surveil.training.augment import jitter
from surveil.training.dataset import Dataset, Regions, Sample

Survey = list[tuple[int, Candidates]]
"""The candidates in some of a dataset's pictures, each with the picture's number."""

MISS, UNCLEAR = -1, -2
SCALES = (0.8, 1.45)
OPINIONS = 6  # The columns of evidence that a survey keeps.
DEVELOPMENT_PICTURES = 1200


def assign(poses: Array, sample: Sample, near: float = 0.3, ratio: float = 1.5) -> Array:
    """The counted label that each pose shows: its centre within `near` heights, its height within `ratio`.

    MISS where it is clear of every label, and UNCLEAR otherwise.
    """
    if not len(sample.poses):
        return np.full(len(poses), MISS)
    labels = sample.poses[None]
    apart = np.hypot(poses[:, None, 0] - labels[..., 0], poses[:, None, 1] - labels[..., 1]) / labels[..., 3]
    scale = np.abs(np.log(poses[:, None, 3] / labels[..., 3]))
    counted = sample.picture.counted
    error = np.where(counted, np.maximum(apart / near, scale / np.log(ratio)), np.inf)
    # An uncounted label is often tiny, and its box rough, so it clears more room.
    close = np.where(counted, (apart < 0.55) & (scale < np.log(2.1)), (apart < 0.8) & (scale < np.log(3)))
    return np.where(error.min(axis=1) <= 1, error.argmin(axis=1), np.where(close.any(axis=1), UNCLEAR, MISS))


def variant(image: Image, random: np.random.Generator) -> tuple[Image, Callable[[Array], Array]]:
    """The picture rescaled and perhaps mirrored, so that a scan's grid falls elsewhere, and the way back."""
    scale, mirrored = np.exp(random.uniform(*np.log(SCALES))), random.random() < 0.5
    changed = cv2.resize(image, None, fx=scale, fy=scale)

    def back(poses: Array) -> Array:
        poses = poses * np.array([*[1 / scale] * 4, -1 if mirrored else 1], np.float32)
        if mirrored:
            poses[:, 0] = changed.shape[1] / scale - poses[:, 0]
        return poses

    return cv2.flip(changed, 1) if mirrored else changed, back


def survey(
    dataset: Dataset,
    propose: Callable[[Image], Candidates],
    numbers: Iterable[int],
    varied: np.random.Generator | None = None,
) -> Survey:
    """What is proposed in these pictures, or in a `variant` of each."""
    surveyed = []
    for number in numbers:
        image = dataset.samples[number].read()
        image, back = variant(image, varied) if varied else (image, np.asarray)
        found = propose(image)
        surveyed.append((number, Candidates(back(found.poses), found.evidence[:, -OPINIONS:].copy())))
    return surveyed


def development_survey(dataset: Dataset, propose: Callable[[Image], Candidates]) -> Survey:
    """Always of the same pictures."""
    return survey(dataset, propose, dataset.searchable(DEVELOPMENT_PICTURES, np.random.default_rng(0)))


def threshold_losing(best: Array, share: float) -> float:
    """The threshold that loses this share of the faces or heads, given the best score of each.

    Those already lost, at minus infinity, do not count. Scores above the threshold pass.
    """
    alive = np.sort(best[np.isfinite(best)])
    return float(alive[int(share * len(alive))] - 1e-4) if len(alive) else -1e6


def best_scores(dataset: Dataset, surveyed: Survey) -> Array:
    """For each counted label, the best score among the candidates on it, or minus infinity."""
    bests = []
    for number, candidates in surveyed:
        sample = dataset.samples[number]
        labels, best = assign(candidates.poses, sample), np.full(len(sample.poses), -np.inf)
        np.maximum.at(best, labels[labels >= 0], candidates.scores[labels >= 0])
        bests.append(best[sample.picture.counted])
    return np.concatenate(bests)


def regions(dataset: Dataset, surveyed: Survey, real: bool, near: float = 0.3, ratio: float = 1.5) -> Regions:
    """Where the candidates are that show a label, or else those that are clear of all."""
    parts = []
    for number, candidates in surveyed:
        labels = assign(candidates.poses, dataset.samples[number], near, ratio)
        poses = candidates.poses[labels >= 0 if real else labels == MISS]
        parts.append(Regions(np.full(len(poses), number), poses))
    return Regions.join(parts)


def near_misses(dataset: Dataset, count: int, random: np.random.Generator) -> Regions:
    """Parts of faces and their surroundings, which are the commonest false detections.

    They include pasted portraits, so that a seam is no sign of a face.
    """
    regions = dataset.labels[random.integers(len(dataset.labels), size=count)]
    regions = jitter(regions, random, shift=0.9, scale=2.6, roll=20)
    clear = np.zeros(count, bool)
    for number, rows in regions.by_picture():
        # Around a roomy portrait, anything might be a face without a label.
        if (sample := dataset.samples[number]).exhaustive or sample.room < 1:
            clear[rows] = assign(regions.poses[rows], sample) == MISS
    return regions[clear]


def advance(dataset: Dataset, surveyed: Survey, stage: Stage) -> Survey:
    """The survey after one more stage."""
    return [(number, stage(Octaves(dataset.samples[number].read()), found)) for number, found in surveyed]


def calibrate(dataset: Dataset, surveyed: Survey, opinions: int) -> Calibration:
    """Fit the chance that a detection is true to the last few columns of its evidence."""
    evidence, claims = [], []
    for number, candidates in surveyed:
        sample, found = dataset.samples[number], suppress(candidates, MAX_OVERLAP, MAX_INSIDE)
        evidence.append(found.evidence[:, -opinions:])
        claims.append(
            claim(found.boxes, found.scores, sample.picture.boxes, sample.picture.counted, "centre")
        )
    inputs, claimed = np.concatenate(evidence), np.concatenate(claims)
    return fit_calibration(inputs[claimed != DROPPED], claimed[claimed != DROPPED] >= 0, Calibration.none())


def fit_calibration(evidence: Array, true: Array, otherwise: Calibration) -> Calibration:
    if true.all() or not true.any():  # Nothing to fit to.
        return otherwise
    fitted = LogisticRegression(max_iter=1000).fit(evidence, true)
    return Calibration(fitted.coef_[0].astype(np.float32), float(fitted.intercept_[0]))
