"""The person labels of many images, in flat arrays."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from surveil.core import boxes
from surveil.core.arrays import Array
from surveil.evaluation.sets import LabelledPicture


class LabelTable:
    def __init__(self, images: Sequence[LabelledPicture]) -> None:
        self._starts = np.cumsum([0, *(len(image.boxes) for image in images)])
        self.boxes = np.concatenate([image.boxes for image in images])
        self.counted = np.concatenate([image.counted for image in images])
        self.heads = np.concatenate([assign_heads(image) for image in images])
        # Cameras mostly see whole bodies, whose boxes are elongated. Photographs mostly show upper bodies.
        elongations = self.boxes[:, 2:].max(axis=1) / self.boxes[:, 2:].min(axis=1)
        self._cumulative_weights = np.cumsum([0, *(np.minimum(elongations, 2.5) * self.counted).tolist()])

    def select_rows(self, image_indices: Array) -> tuple[Array, Array]:
        """Return the rows of all labels of these images, and each row's position in `image_indices`."""
        starts, counts = (
            self._starts[image_indices],
            np.diff(self._starts[[image_indices, image_indices + 1]], axis=0)[0],
        )
        positions = np.repeat(np.arange(len(image_indices)), counts)
        first_rows = starts - (np.cumsum(counts) - counts)
        return first_rows[positions] + np.arange(len(positions)), positions

    def sample_people(self, image_indices: Array, random: np.random.Generator) -> Array:
        """Return one random counted box for each image, or NaN where it has none."""
        low, high = self._cumulative_weights[self._starts[[image_indices, image_indices + 1]]]
        rows = np.searchsorted(self._cumulative_weights, random.uniform(low, high), side="right") - 1
        return np.where((high > low)[:, None], self.boxes.take(rows, axis=0, mode="clip"), np.nan)


def assign_heads(image: LabelledPicture) -> Array:
    """Return each person's head as centre x, centre y and size, or NaN.

    A person's head lies inside their box. Where that is ambiguous, it is the nearest to the box's top centre.
    """
    people, heads = image.boxes, image.heads
    assigned = np.full((len(people), 3), np.nan, np.float32)
    if not len(heads):
        return assigned
    rows = np.flatnonzero(image.counted)
    is_inside = boxes.intersections(people[rows], heads) > 0.75 * boxes.areas(heads)
    offsets = np.abs(boxes.tops(people[rows])[:, None] - boxes.tops(heads))
    distances = (offsets * (0.4, 1)).sum(axis=2) / heads[:, 3]
    is_only_pair = (is_inside.sum(axis=0) == 1) & (is_inside.sum(axis=1, keepdims=True) == 1)
    is_match = is_inside & (is_only_pair | (distances < 1.2)) & (heads[:, 3] > 0.08 * people[rows, 3:])
    for row, column in zip(*linear_sum_assignment(np.where(is_match, distances, 99)), strict=True):
        if is_match[row, column]:
            assigned[rows[row]] = *boxes.centres(heads)[column], heads[column, 2:].max()
    return assigned
