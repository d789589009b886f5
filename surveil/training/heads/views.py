"""Heads from the face sets, and the seven views that they fall into (section 3.1)."""

from dataclasses import replace

import numpy as np

from surveil.core import boxes
from surveil.core.arrays import Array
from surveil.detectors.heads.scan import ASPECT
from surveil.training.dataset import Dataset, Sample

VIEWS = {
    "frontal, level": 0.04,
    "frontal, up": 0.01,
    "frontal, down": 0.02,
    "half profile, left": 0.02,
    "half profile, right": 0.02,
    "profile, left": 0.02,
    "profile, right": 0.02,
    "unknown": 0.85,
}
"""Each view's share of the samples. The head sets give no view, and only they show the backs of heads."""

# In face heights: a head's height, how far its centre is above the face's, and how far behind in profile.
HEIGHT, RISE, DEPTH = 1.25, 0.11, 0.2
ROOM = 0.72  # A portrait cut tighter than this has lost hair and ears.


def as_heads(dataset: Dataset) -> Dataset:
    """The dataset with its faces turned into heads."""
    return Dataset(
        [_as_heads(sample) for sample in dataset.samples if sample.kind == "head" or sample.room >= ROOM]
    )


def _as_heads(sample: Sample) -> Sample:
    labels = sample.picture
    upright = np.zeros_like(labels.rolls)  # Heads are found as they stand, however they lean.
    if sample.kind == "head" or not len(labels.boxes):
        return sample.relabelled(rolls=upright)
    size = labels.boxes[:, 3]
    offset = size * (-DEPTH * np.sin(np.radians(np.nan_to_num(labels.yaws))) - 1j * RISE)
    offset *= np.exp(1j * np.radians(np.nan_to_num(labels.rolls)))
    centres = boxes.centres(labels.boxes) + np.column_stack([offset.real, offset.imag])
    heads = boxes.around(centres, size[:, None] * HEIGHT * np.array([ASPECT, 1]))
    # Those who face away have no label.
    return replace(sample.relabelled(boxes=heads, rolls=upright), exhaustive=False)


def label_views(dataset: Dataset) -> Array:
    """The number in `VIEWS` of each of the dataset's labels."""
    pictures = [sample.picture for sample in dataset.samples]
    yaws = np.concatenate([each.yaws[each.counted] for each in pictures])
    pitches = np.concatenate([each.pitches[each.counted] for each in pictures])
    right = yaws > 0
    cases = [np.isnan(yaws), np.abs(yaws) > 60, np.abs(yaws) > 22, pitches > 12, pitches < -12]
    return np.select(cases, [7, 5 + right, 3 + right, 1, 2], 0)


def view_shares(dataset: Dataset) -> Array:
    """How often to draw each label, so that views come in their set ratios."""
    views, weights = label_views(dataset), dataset.label_shares(portraits=0.12)
    shares = weights / np.bincount(views, weights, len(VIEWS))[views] * np.array(list(VIEWS.values()))[views]
    return shares / shares.sum()
