"""Haar-like features as weak learners, and the kernels that evaluate them on eight windows at once."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from surveil.core.arrays import Array, Parallel
from surveil.detectors.compiled import inlined, kernel
from surveil.detectors.lanes import WIDTH, if_above, load, look_up, spread, sqrt, store, to_float
from surveil.detectors.modelfile import Stored
from surveil.detectors.octaves import Framing

SIDE = 20
WINDOW = Framing(SIDE, context=1.2)
BINS = WIDTH
NOISE = 2.0  # Added to a window's variance, so that a flat wall's noise is not stretched into a pattern.


@dataclass(frozen=True, eq=False)
class Features(Stored, Parallel):
    """A feature's value is `bias` plus a weighted sum over up to three rectangles of their mean (or, for a
    variance feature, their standard deviation), divided by the window's standard deviation.

    Its vote is `votes[value]`, with the value rounded down and held to the bins: a stump with eight leaves.
    """

    rects: Array
    """x, y, w, h. An unused rectangle has the weight 0."""
    weights: Array
    variance: Array
    bias: Array
    votes: Array
    family: Array
    """Which pattern it is, for the record: see `training.faces.families`."""

    shapes: ClassVar = {
        "rects": ("n", 3, 4),
        "weights": ("n", 3),
        "variance": ("n",),
        "bias": ("n",),
        "votes": ("n", BINS),
        "family": ("n",),
    }

    def is_sound(self) -> bool:
        corner, size = self.rects[..., :2].astype(int), self.rects[..., 2:].astype(int)
        return bool((corner >= 0).all() and (size > 0).all() and (corner + size <= SIDE).all())

    @property
    def kinds(self) -> Array:
        """Which branch of the kernel each takes."""
        second, third = self.weights[:, 1:].T != 0
        return np.where(self.variance, _VARIANCE + second, _PAIR + third)

    def mirrored(self) -> Features:
        """They say of a window what these say of its mirror image."""
        rects = self.rects.copy()
        rects[..., 0] = SIDE - rects[..., 0] - rects[..., 2]
        return replace(self, rects=rects)

    def table(self, address: Callable[[Array, Array], Array]) -> Table:
        """Laid out for the kernels. `address(x, y)` is a corner's distance from its window's first."""
        x, y, w, h = np.moveaxis(self.rects.astype(np.intp), 2, 0)
        corners = np.stack([address(x, y), address(x + w, y), address(x, y + h), address(x + w, y + h)], 2)
        numbers = np.column_stack([self.weights / (w * h), w * h, self.bias, self.kinds, self.votes])
        return Table(np.ascontiguousarray(corners), np.ascontiguousarray(numbers, np.float32))


_PAIR, _TRIPLE, _VARIANCE, _TWO_VARIANCES = range(4)
_AREAS, _BIAS, _KIND, _VOTES, _ROW = 3, 6, 7, 8, 16


class Table(NamedTuple):
    corners: Array
    numbers: Array


class Blocks(NamedTuple):
    """Runs of eight windows whose corners lie side by side in the integral images."""

    sums: Array
    squares: Array
    """int32 may wrap across a picture; differences over one window stay exact."""
    starts: Array
    norms: Array
    """Eight a block: one over the window's standard deviation."""


@inlined
def _corners(corners: Array, feature: int, rect: int) -> Any:
    return (
        corners[feature, rect, 0],
        corners[feature, rect, 1],
        corners[feature, rect, 2],
        corners[feature, rect, 3],
    )


@inlined
def box_sum(plane: Array, start: int, at: Any) -> Any:
    diagonal = load(plane, start + at[0]) + load(plane, start + at[3])
    return to_float(diagonal - load(plane, start + at[1]) - load(plane, start + at[2]))


@inlined
def scatter(sums: Array, squares: Array, start: int, at: Any, area: Any) -> Any:
    """A rectangle's variance times its area squared."""
    summed = box_sum(sums, start, at)
    result = box_sum(squares, start, at) * area - summed * summed
    return if_above(result, spread(0), result, spread(0))


@inlined
def _value(table: Table, feature: int, blocks: Blocks, start: int, norms: Any) -> Any:
    corners, numbers = table
    sums, squares = blocks.sums, blocks.squares
    a, b = _corners(corners, feature, 0), _corners(corners, feature, 1)
    of_a, of_b, kind = spread(numbers[feature, 0]), spread(numbers[feature, 1]), numbers[feature, _KIND]
    if kind <= _TRIPLE:
        value = box_sum(sums, start, a) * of_a + box_sum(sums, start, b) * of_b
        if kind == _TRIPLE:
            value = value + box_sum(sums, start, _corners(corners, feature, 2)) * spread(numbers[feature, 2])
    else:
        value = sqrt(scatter(sums, squares, start, a, spread(numbers[feature, _AREAS]))) * of_a
        if kind == _TWO_VARIANCES:
            value = (
                value + sqrt(scatter(sums, squares, start, b, spread(numbers[feature, _AREAS + 1]))) * of_b
            )
    return value * norms + spread(numbers[feature, _BIAS])


@kernel
def measure(table: Table, feature: int, blocks: Blocks, count: int, values: Array) -> None:
    """One feature's value in each window of the first `count` blocks."""
    for n in range(count):
        value = _value(table, np.uintp(feature), blocks, blocks.starts[n], load(blocks.norms, n * WIDTH))
        store(values, n * WIDTH, value)


@kernel
def add_votes(table: Table, first: int, end: int, blocks: Blocks, count: int, scores: Array) -> None:
    """Add the votes of a range of features to the score of each window of the first `count` blocks.

    A block at a time, so that its part of the integrals stays in the first-level cache.
    """
    zero, last = spread(0), spread(BINS - 1)
    for n in range(count):
        start, norms, score = blocks.starts[n], load(blocks.norms, n * WIDTH), load(scores, n * WIDTH)
        for feature in range(first, end):
            value = _value(table, np.uintp(feature), blocks, start, norms)
            value = if_above(value, zero, value, zero)
            votes = load(table.numbers, feature * _ROW + _VOTES)
            score = score + look_up(votes, if_above(last, value, value, last))
        store(scores, n * WIDTH, score)
