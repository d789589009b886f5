"""Makes up for how few dark faces the sets hold."""

import numpy as np
from scipy.stats import rankdata

from surveil.core.arrays import Array
from surveil.evaluation.skin import typology_angles
from surveil.training.dataset import Dataset

DARKEST, DARK_SHARE = 5, 0.25


def emphasis_on_dark(dataset: Dataset) -> Array:
    """For each label: `DARKEST` for the darkest face, falling to 1 across the darkest `DARK_SHARE`."""
    angles = np.concatenate(
        [
            typology_angles(sample.read(), sample.picture.boxes[sample.picture.counted])
            for sample in dataset.samples
            if sample.picture.counted.any()
        ]
    )
    return np.interp(rankdata(angles) / len(angles), (0, DARK_SHARE), (DARKEST, 1))
