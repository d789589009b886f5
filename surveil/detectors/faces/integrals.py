"""Integral images of a tile of a level, turned by any angle, made only where windows will be read.

Windows lie two pixels apart, so each row holds its even columns and then its odd ones: the same corner of
eight neighbouring windows is then eight neighbouring numbers. The pitch is fixed, so a feature's
addresses are worked out once.
"""

import numpy as np

from surveil.core.arrays import Array, Image
from surveil.detectors.compiled import inlined, inner
from surveil.detectors.faces.features import SIDE
from surveil.detectors.lanes import WIDTH, load, running_total, store

TILE = 128
"""Windows along a tile's side. Its integrals then stay in the processor's second-level cache."""
GRID = 184
"""Windows along the side of the grid that holds a tile turned by 30 degrees."""
HALF = GRID + 3 * WIDTH
PITCH = 2 * HALF
PLANE = (2 * GRID + SIDE + 2) * PITCH
MARGIN = 20
"""Pixels that a level needs around it, for turned windows that are centred on its edge."""


def address(x: Array, y: Array) -> Array:
    return y * PITCH + (x & 1) * HALF + (x >> 1)


@inlined
def _add_row(plane: Array, at: int, even: Array, odd: Array, before: Array) -> Array:
    after = running_total(even + odd, before)
    store(plane, at + PITCH, load(plane, at) + after - odd - even)
    store(plane, at + PITCH + HALF, load(plane, at + HALF) + after - odd)
    return after


@inner
def integrate(
    padded: Image, cos: float, sin: float, left: int, top: int, spans: Array, sums: Array, squares: Array
) -> None:
    """Fill `sums` and `squares` for the grid whose first window is number `left`, `top` of the turned level.

    `spans` gives each row of windows its first and last column plus one. What lies outside them is left
    stale, which is harmless: whatever a column starts from cancels in a rectangle's sum.
    """
    pixels, width = padded.reshape(-1), padded.shape[1]
    line = np.zeros(PITCH + WIDTH, np.int32)
    step_x, step_y = round(cos * 65536), round(sin * 65536)
    for row in range(2 * len(spans) + SIDE - 2):
        first, end = GRID, 0
        for over in range(max(0, (row - SIDE) // 2 + 1), min(len(spans), row // 2 + 1)):
            first, end = min(first, spans[over, 0]), max(end, spans[over, 1])
        if first >= end:
            continue
        pairs = end - first + SIDE // 2 - 1
        # In half pixels and whole numbers, so that a pixel is the same whichever tile asks for it.
        across, down = 4 * (left + first) - SIDE + 1, 4 * top + 2 * row - SIDE + 1
        x = ((across * step_x - down * step_y) >> 1) + (MARGIN << 16)
        y = ((across * step_y + down * step_x) >> 1) + (MARGIN << 16)
        if step_y == 0:
            straight = pixels[(y >> 16) * width + (x >> 16) :]
            for n in range(pairs):
                line[np.uintp(n)] = straight[np.uintp(2 * n)]
                line[np.uintp(HALF + n)] = straight[np.uintp(2 * n + 1)]
        else:
            for n in range(pairs):
                line[np.uintp(n)] = pixels[np.uintp((y >> 16) * width + (x >> 16))]
                x, y = x + step_x, y + step_y
                line[np.uintp(HALF + n)] = pixels[np.uintp((y >> 16) * width + (x >> 16))]
                x, y = x + step_x, y + step_y
        summed = squared = load(line, PITCH)
        for n in range(0, pairs + 1, WIDTH):
            even, odd, at = load(line, n), load(line, HALF + n), row * PITCH + first + n
            summed = _add_row(sums, at, even, odd, summed)
            squared = _add_row(squares, at, even * even, odd * odd, squared)
