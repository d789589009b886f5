"""Sets of 20x20 training windows, on which the scan's own kernels evaluate features."""

import numpy as np

from surveil.core.arrays import Array
from surveil.detectors.compiled import kernel
from surveil.detectors.faces.features import NOISE, SIDE, WINDOW, Blocks, Features, Table, add_votes, measure
from surveil.detectors.faces.model import Chain, PreFilter
from surveil.detectors.lanes import WIDTH
from surveil.detectors.octaves import to_grey
from surveil.training.augment import cut_off, darken_skin, degrade, jitter, mirror
from surveil.training.dataset import Dataset, Regions

PIXEL = WINDOW.context / SIDE  # In face heights.
FACE = np.array([0.5, 0.5, 0.36, 0.45], np.float32) * SIDE  # Its ellipse in a window.
VIEW = 8
"""Windows in a view: the four nearest to a face, on each of the two nearest levels."""
PORTRAITS = 0.7


class Windows:
    """Integral images laid out with one window in each lane."""

    def __init__(self, patches: Array) -> None:
        self.count = len(patches)
        blocks = -(-self.count // WIDTH) | 1  # An odd pitch keeps the corners from sharing cache sets.
        self._pitch = blocks * WIDTH
        sums, squares = _integrals(np.ascontiguousarray(patches), self._pitch)
        variance = squares[-1, -1] / SIDE**2 - (sums[-1, -1] / SIDE**2) ** 2
        norms = (1 / np.sqrt(variance + NOISE)).astype(np.float32)
        self.blocks = Blocks(sums.reshape(-1), squares.reshape(-1), np.arange(blocks) * WIDTH, norms)

    def table(self, features: Features) -> Table:
        return features.table(lambda x, y: (y * (SIDE + 1) + x) * self._pitch)

    def values(self, features: Features) -> Array:
        """A row for each feature."""
        table, values = self.table(features), np.empty((len(features), self._pitch), np.float32)
        for feature, row in enumerate(values):
            measure(table, feature, self.blocks, len(self.blocks.starts), row)
        return values[:, : self.count]

    def votes(self, features: Features) -> Array:
        """The sum of the features' votes."""
        scores = np.zeros(self._pitch, np.float32)
        add_votes(self.table(features), 0, len(features), self.blocks, len(self.blocks.starts), scores)
        return scores[: self.count]

    def prefiltered(self, prefilter: PreFilter) -> Array:
        first, second = self.values(prefilter.features)
        return (first > prefilter.b1) & (first + prefilter.r * second > prefilter.b2)

    def scores(self, prefilter: PreFilter, chain: Chain) -> Array:
        """The chain's score, or minus infinity for a window that is rejected on the way."""
        scores = np.where(self.prefiltered(prefilter), 0, -np.inf).astype(np.float32)
        for start, end, threshold in zip([0, *chain.ends], chain.ends, chain.thresholds, strict=False):
            scores += self.votes(chain.features[start:end])
            scores[scores <= threshold] = -np.inf
        return scores


@kernel
def _integrals(patches: Array, pitch: int) -> tuple[Array, Array]:
    sums, squares = (
        np.zeros((SIDE + 1, SIDE + 1, pitch), np.int32),
        np.zeros((SIDE + 1, SIDE + 1, pitch), np.int32),
    )
    for first in range(0, len(patches), 256):
        for y in range(SIDE):
            for x in range(SIDE):
                for n in range(first, min(first + 256, len(patches))):
                    pixel = np.int32(patches[n, y, x])
                    sums[y + 1, x + 1, n] = pixel + sums[y, x + 1, n] + sums[y + 1, x, n] - sums[y, x, n]
                    above = squares[y, x + 1, n] + squares[y + 1, x, n] - squares[y, x, n]
                    squares[y + 1, x + 1, n] = pixel * pixel + above
    return sums, squares


def draw_faces(dataset: Dataset, count: int, random: np.random.Generator) -> Regions:
    return dataset.labels[random.choice(len(dataset.labels), count, p=dataset.label_shares(PORTRAITS))]


def face_crops(dataset: Dataset, regions: Regions, random: np.random.Generator) -> Array:
    crops = dataset.crops(regions, WINDOW)
    darken_skin(crops, np.tile(FACE, (len(crops), 1)), random, 0.12)
    degrade(crops, random, 0.4)
    cut_off(crops, random, 0.02, 0.5)
    return crops


def face_patches(dataset: Dataset, count: int, random: np.random.Generator) -> Array:
    """Section IV-A's samples: mirrored, shifted by a pixel, turned within 15 degrees, scaled within 20%."""
    regions = jitter(draw_faces(dataset, count, random), random, shift=PIXEL, scale=1.1, roll=15)
    crops = face_crops(dataset, regions, random)
    mirror(crops, random)
    return to_grey(crops)


def face_views(dataset: Dataset, count: int, step: float, random: np.random.Generator) -> Array:
    """The `VIEW` windows that a scan would lay on each of `count` faces. One that passes keeps the face."""
    faces = jitter(draw_faces(dataset, count, random), random, shift=0, scale=1, roll=12)
    poses = np.repeat(faces.poses, VIEW, axis=0).reshape(count, 2, 4, 5)
    poses[..., 3] *= step ** (random.random((count, 1, 1)) - np.arange(2)[:, None])
    corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    poses[..., :2] += (random.random((count, 2, 1, 2)) - corners) * 2 * PIXEL * poses[..., 3:4]
    return to_grey(dataset.crops(Regions(np.repeat(faces.samples, VIEW), poses.reshape(-1, 5)), WINDOW))


def best_of_views(scores: Array) -> Array:
    return scores.reshape(-1, VIEW).max(axis=1)
