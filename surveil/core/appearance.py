"""A few colours of each person's box, which settle who is who where paths cross. They identify nobody."""

import cv2
import numpy as np

from surveil.core.arrays import Array, Image

COLUMNS, ROWS, BANDS = 6, 24, 3
# The edges of the bins of brightness, and of each colour difference. Clothes are mostly dull.
EDGES = ([25, 45, 70, 100, 140, 190], [116, 124, 132, 142], [116, 124, 132, 142])
SOFTNESS = (6, 2, 2)


def _soft_bins(edges: list[int], softness: int) -> Array:
    above = 1 / (1 + np.exp((np.array([-999, *edges, 999]) - np.arange(256)[:, None]) / softness))
    return -np.diff(above).astype(np.float32)


BINS = [_soft_bins(*each) for each in zip(EDGES, SOFTNESS, strict=True)]


def appearances(image: Image, people: Array) -> Array:
    """A unit vector each: histograms of three bands down the middle of the box."""
    patches = np.empty((len(people), ROWS, COLUMNS, 3), np.uint8)
    for patch, (x, y, w, h) in zip(patches, people.tolist(), strict=True):
        step = max(int(h / 96), 1)
        part = image[int(y) : int(y + h) + 1 : step, int(x + 0.25 * w) : int(x + 0.75 * w) + 1 : step]
        patch[:] = cv2.cvtColor(
            cv2.resize(part, (COLUMNS, ROWS), interpolation=cv2.INTER_AREA), cv2.COLOR_BGR2YCrCb
        )
    pixels = patches.reshape(len(people), BANDS, ROWS * COLUMNS // BANDS, 3)
    histograms = np.concatenate([bins[pixels[..., n]].mean(axis=2) for n, bins in enumerate(BINS)], axis=2)
    return np.sqrt(histograms / (3 * BANDS)).reshape(len(people), BANDS * histograms.shape[2])


def distances(one: Array, other: Array) -> Array:
    """Hellinger's, from 0 to 1, between each of `one` (rows) and of `other` (columns)."""
    return np.sqrt(np.maximum(1 - one @ other.T / np.linalg.norm(other, axis=1), 0))
