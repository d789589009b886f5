"""The patterns that features are drawn from: the four basic ones (fig. 2), and section III-B's new ones.

A feature is six numbers: its family, x, y, w, h of its first rectangle, and one more offset.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from surveil.core.arrays import Array
from surveil.detectors.faces.features import BINS, SIDE, Features


class Family(NamedTuple):
    name: str
    group: str
    weights: tuple[float, ...]
    rects: Callable[..., list[Any]]


def _beside(x: Array, y: Array, w: Array, h: Array, _: Array) -> list[Any]:
    return [(x, y, w, h), (x + w, y, w, h)]


def _stacked(x: Array, y: Array, w: Array, h: Array, _: Array) -> list[Any]:
    return [(x, y, w, h), (x, y + h, w, h)]


def _mirrored(x: Array, y: Array, w: Array, h: Array, _: Array) -> list[Any]:
    return [(x, y, w, h), (SIDE - x - w, y, w, h)]


# A pattern of three or four bands is its whole less its middle, which takes fewer look-ups.
FAMILIES = (
    Family("left and right", "basic", (1, -1), _beside),
    Family("top and bottom", "basic", (1, -1), _stacked),
    Family("three columns", "basic", (1, -1), lambda x, y, w, h, d: [(x, y, w, h), (x - w, y, 3 * w, h)]),
    Family(
        "chequer",
        "basic",
        (1, 1, -2),
        lambda x, y, w, h, d: [(x, y, w, h), (x + w, y + h, w, h), (x, y, 2 * w, 2 * h)],
    ),
    Family(
        "three rows",
        "vertical and diagonal",
        (1, -1),
        lambda x, y, w, h, d: [(x, y, w, h), (x, y - h, w, 3 * h)],
    ),
    Family(
        "falling",
        "vertical and diagonal",
        (1, -1),
        lambda x, y, w, h, d: [(x, y, w, h), (x + d, y + h, w, h)],
    ),
    Family(
        "rising", "vertical and diagonal", (1, -1), lambda x, y, w, h, d: [(x, y, w, h), (x + w, y - d, w, h)]
    ),
    Family("mirrored difference", "mirrored", (1, -1), _mirrored),
    Family(
        "mirrored pair against centre",
        "mirrored",
        (1, 1, -2),
        lambda x, y, w, h, d: [*_mirrored(x, y, w, h, d), (SIDE // 2 - (w + 1) // 2, y + d, w + w % 2, h)],
    ),
    Family("texture", "variance", (1,), lambda x, y, w, h, d: [(x, y, w, h)]),
    Family("texture left and right", "variance", (1, -1), _beside),
    Family("texture top and bottom", "variance", (1, -1), _stacked),
)
_WEIGHTS = np.array([family.weights + (0,) * (3 - len(family.weights)) for family in FAMILIES], np.float32)
_VARIANCE = np.array([family.group == "variance" for family in FAMILIES])


def _rects(genes: Array) -> Array:
    rects = np.ones((len(genes), 3, 4), np.int16)
    for number in np.unique(genes[:, 0]):
        rows = genes[:, 0] == number
        for n, rect in enumerate(FAMILIES[number].rects(*genes[rows, 1:].T)):
            rects[rows, n] = np.column_stack(rect)
    return rects


def _fitting(genes: Array) -> Array:
    rects = _rects(genes)
    corner, size = rects[..., :2], rects[..., 2:]
    inside = ((corner >= 0) & (size > 0) & (corner + size <= SIDE)).all(axis=(1, 2))
    inside &= (rects[:, 0] != rects[:, 1]).any(axis=1)
    # A single pixel does not survive turning the picture, and a variance needs a few.
    return genes[inside & (genes[:, 3] * genes[:, 4] >= np.where(_VARIANCE[genes[:, 0]], 6, 2))]


def draw(count: int, random: np.random.Generator) -> Array:
    """Random features. Every one that fits the window is about as likely as another of its size."""
    tries = 12 * count
    sizes = np.exp(random.uniform(0, np.log(SIDE), (tries, 2))).round()
    genes = np.column_stack(
        [
            random.integers(len(FAMILIES), size=tries),
            random.integers(SIDE, size=(tries, 2)),
            sizes,
            random.integers(-6, 7, tries),
        ]
    )
    return _fitting(genes.astype(np.int16))[:count]


def vary(genes: Array, count: int, random: np.random.Generator) -> Array:
    """These features and near neighbours of them."""
    varied = genes[random.integers(len(genes), size=count)]
    varied[:, 1:] += random.choice([-1, 0, 0, 0, 1], (count, 5)).astype(np.int16)
    return np.unique(np.concatenate([genes, _fitting(varied)]), axis=0)


def build(genes: Array) -> Features:
    """With no bias and no votes yet."""
    family, zeros = genes[:, 0], np.zeros((len(genes), BINS), np.float32)
    return Features(_rects(genes), _WEIGHTS[family], _VARIANCE[family], zeros[:, 0], zeros, family)
