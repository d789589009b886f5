"""Runs a detector over a labelled set."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import cv2
import numpy as np

from surveil.core.arrays import Array, Image
from surveil.core.detections import Detections
from surveil.core.stages import StageLog
from surveil.detectors.protocol import Detector
from surveil.detectors.staged import StagedDetector
from surveil.evaluation.scoring import FALSE, Curve, centre_fit, claim
from surveil.evaluation.sets import LabelledPicture, LabelledSet

YAW_BANDS = {"0-15": (0, 22.5), "30-45": (22.5, 52.5), "60-90": (52.5, 181)}

ALTERATIONS: dict[str, Callable[[Image], Array]] = {
    "none": lambda image: image,
    "mirror": lambda image: cv2.flip(image, 1),
    "grey": lambda image: cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR),
    "dark": lambda image: cv2.convertScaleAbs(image, alpha=1 / 3),
}


@dataclass(frozen=True, eq=False)
class ScoredPicture:
    """One picture's detections, and the label that each claims."""

    picture: LabelledPicture
    found: Detections
    claims: Array

    def detected(self, min_score: float) -> Array:
        """Whether each label is found."""
        claimed = self.claims[self.found.scores >= min_score]
        return np.isin(np.arange(len(self.picture.boxes)), claimed)

    def tally(self, min_score: float) -> Tally:
        claimed = self.claims[self.found.scores >= min_score]
        return Tally(
            int(self.picture.counted.sum()), int((claimed >= 0).sum()), int((claimed == FALSE).sum())
        )


@dataclass(frozen=True)
class Tally:
    people: int
    detected: int
    false: int

    @property
    def rate(self) -> float:
        return self.detected / max(self.people, 1)

    @property
    def precision(self) -> float:
        return self.detected / max(self.detected + self.false, 1)

    @property
    def count_error(self) -> int:
        return abs(self.detected + self.false - self.people)


@dataclass(frozen=True, eq=False)
class Evaluation:
    name: str
    alteration: str
    scored_pictures: list[ScoredPicture]
    log: StageLog
    covered: Counter[str] = field(default_factory=Counter)
    """For each stage, the counted labels that still have a candidate on them after it."""

    @cached_property
    def curve(self) -> Curve:
        labels = sum(int(each.picture.counted.sum()) for each in self.scored_pictures)
        return Curve.of(
            [each.found.scores for each in self.scored_pictures],
            [each.claims for each in self.scored_pictures],
            labels,
        )

    def tally(self, min_score: float) -> Tally:
        tallies = [each.tally(min_score) for each in self.scored_pictures]
        return Tally(
            *(sum(getattr(each, name) for each in tallies) for name in ("people", "detected", "false"))
        )

    def count_error(self, min_score: float) -> float:
        return float(np.mean([each.tally(min_score).count_error for each in self.scored_pictures]))

    def recall_by_yaw(self, false: int) -> dict[str, float]:
        """In each band, at the score that gives so many false detections over the whole set."""
        above = np.nextafter(np.float32(self.curve.score_at(false)), np.float32(2))
        found = np.concatenate(
            [each.detected(float(above))[each.picture.counted] for each in self.scored_pictures]
        )
        yaws = np.abs(
            np.concatenate([each.picture.yaws[each.picture.counted] for each in self.scored_pictures])
        )
        bands = {name: (yaws >= low) & (yaws < high) for name, (low, high) in YAW_BANDS.items()}
        return {name: float(found[band].mean()) for name, band in bands.items() if band.any()}


def altered(picture: LabelledPicture, alteration: str) -> tuple[LabelledPicture, Image]:
    image = ALTERATIONS[alteration](picture.read())
    if alteration == "mirror":
        flipped = picture.boxes.copy()
        flipped[:, 0] = image.shape[1] - flipped[:, 0] - flipped[:, 2]
        picture = replace(picture, boxes=flipped)
    return picture, image


def evaluate(
    detector: Detector,
    labelled: LabelledSet,
    alteration: str = "none",
    stages: bool = False,
    track: Callable[[list[LabelledPicture]], Iterable[LabelledPicture]] = iter,
) -> Evaluation:
    """`detector` should report every score, from 0. `stages` also traces each label through the stages."""
    scored_pictures, covered = [], Counter[str]()
    detector.log.take()
    log = StageLog()
    for original in track(labelled.pictures):
        picture, image = altered(original, alteration)
        found = detector.detect(image)
        log.merge(detector.log.take())
        scored_pictures.append(
            ScoredPicture(
                picture,
                found,
                claim(found.boxes, found.scores, picture.boxes, picture.counted, labelled.match),
            )
        )
        if stages and isinstance(detector, StagedDetector):
            for name, candidates in detector.trace(image):
                covered[name] += _covered(candidates.boxes, picture.boxes[picture.counted])
            detector.log.take()
    return Evaluation(labelled.name, alteration, scored_pictures, log, covered)


def _covered(candidates: Array, labels: Array) -> int:
    """How many labels some candidate fits by the centre rule. Early stages leave very many candidates."""
    middles = candidates[:, 1] + candidates[:, 3] / 2
    bands = (candidates[np.abs(middles - label[1] - label[3] / 2) <= label[2:].max() / 2] for label in labels)
    return sum(bool(centre_fit(band, label[None]).any()) for band, label in zip(bands, labels, strict=True))
