"""Fits the probability that a box is a person to the networks' logits, on held-back images."""

from pathlib import Path

import numpy as np

from surveil.core import boxes
from surveil.core.arrays import Array
from surveil.detectors.calibration import Calibration
from surveil.detectors.octaves import Octaves
from surveil.detectors.people.detector import PersonDetector
from surveil.detectors.people.model import MODEL_FILE, PersonModel
from surveil.evaluation.sets import LabelledPicture
from surveil.training.dataset import Dataset
from surveil.training.mining import fit_calibration
from surveil.training.people.crop_task import NEGATIVE_IOU, POSITIVE_IOU
from surveil.training.people.modules import CROP_GEOMETRY

IMAGE_COUNT = 2000
AVERAGE = Calibration(np.full(2, 0.5, np.float32), 0.0)


def calibrate_model(directory: Path, development: Dataset, random: np.random.Generator) -> None:
    PersonModel(AVERAGE, CROP_GEOMETRY).save(directory / MODEL_FILE)
    detector, evidence, targets = PersonDetector(directory, faces=False), [], []
    for index in development.searchable(IMAGE_COUNT, random):
        image = development.samples[index].picture
        people, logits = detector.propose(Octaves(image.read()))
        is_positive, is_negative = _classify_boxes(people.boxes, image)
        evidence.append(logits[is_positive | is_negative])
        targets.append(is_positive[is_positive | is_negative])
    calibration = fit_calibration(np.concatenate(evidence), np.concatenate(targets), AVERAGE)
    PersonModel(calibration, CROP_GEOMETRY).save(directory / MODEL_FILE)


def _classify_boxes(proposed: Array, image: LabelledPicture) -> tuple[Array, Array]:
    """Return which boxes are clearly a counted person, and which clearly nobody."""
    ious = boxes.iou(proposed, image.boxes)
    ignored_areas = boxes.intersections(proposed, image.boxes[~image.counted]).max(axis=1, initial=0)
    is_negative = (ious.max(axis=1, initial=0) < NEGATIVE_IOU) & (ignored_areas < 0.6 * boxes.areas(proposed))
    return ious[:, image.counted].max(axis=1, initial=0) >= POSITIVE_IOU, is_negative
