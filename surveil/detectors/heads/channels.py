"""Gradient channels of 23x23 grey windows, and the first, linear SVM as a correlation over a level.

Inside its one-pixel border a window is 7x7 cells of 3x3 pixels. A cell has eight directions of gradient,
one to a lane, and its brightness. Each of the two parts is normalised over the window.
"""

import numpy as np

from surveil.core.arrays import Array, Image
from surveil.detectors.compiled import inlined, kernel
from surveil.detectors.lanes import WIDTH, if_above, load, spread, sqrt, store, total
from surveil.detectors.octaves import Framing

SIDE, STRIDE, CELLS = 23, 3, 7
WINDOW = Framing(SIDE, context=1.5, drop=0.05)
SURROUNDINGS = Framing(SIDE, context=2.9, drop=0.45)  # With the shoulders.
GRADIENTS = CELLS * CELLS * WIDTH
LENGTH = GRADIENTS + CELLS * CELLS
GRADIENT_FLOOR, TONE_FLOOR = 600.0, 30_000.0  # So that a flat wall's noise is not stretched into a pattern.
TONE_WEIGHT = 0.35

# A gradient is the sum of two neighbouring directions. Each one's part is the lesser of two projections.
_ANGLES = np.arange(WIDTH) * np.pi / 4
_PROJECTIONS = np.sqrt(2) * np.array(
    [
        np.sin(_ANGLES + np.pi / 4),
        -np.cos(_ANGLES + np.pi / 4),
        -np.sin(_ANGLES - np.pi / 4),
        np.cos(_ANGLES - np.pi / 4),
    ]
)
_PROJECTIONS = _PROJECTIONS.astype(np.float32)
_SEVEN = np.array([1] * CELLS + [0], np.float32)


@kernel
def cell_channels(level: Image, needed: Array) -> tuple[Array, Array, Array]:
    """For each needed cell: the square roots of its gradients, their energy, and its brightness."""
    rows, columns = needed.shape
    pixels, width = level.reshape(-1), level.shape[1]
    gradients = np.empty((rows, columns, WIDTH), np.float32)
    energy, tones = np.zeros((rows, columns + 1), np.float32), np.zeros((rows, columns + 1), np.float32)
    ax, ay = load(_PROJECTIONS, 0), load(_PROJECTIONS, WIDTH)
    bx, by = load(_PROJECTIONS, 2 * WIDTH), load(_PROJECTIONS, 3 * WIDTH)
    for row in range(rows):
        for column in range(columns):
            if not needed[row, column]:
                continue
            summed, tone = spread(0), np.int64(0)
            for y in range(1, STRIDE + 1):
                for x in range(1, STRIDE + 1):
                    at = (STRIDE * row + y) * width + STRIDE * column + x
                    across = spread(np.int64(pixels[np.uintp(at + 1)]) - np.int64(pixels[np.uintp(at - 1)]))
                    down = spread(
                        np.int64(pixels[np.uintp(at + width)]) - np.int64(pixels[np.uintp(at - width)])
                    )
                    a, b = across * ax + down * ay, across * bx + down * by
                    part = if_above(b, a, a, b)
                    summed = summed + if_above(part, spread(0), part, spread(0))
                    tone += np.int64(pixels[np.uintp(at)])
            store(gradients, (row * columns + column) * WIDTH, sqrt(summed))
            energy[row, column], tones[row, column] = total(summed), tone
    return gradients, energy, tones


@inlined
def _norms(energy: Array, tones: Array, at: int, pitch: int) -> tuple[float, float, float]:
    """One window's gain for its gradients, its mean brightness, and its gain for brightness."""
    strength = summed = squared = spread(0)
    for row in range(CELLS):
        tone = load(tones, at + row * pitch)
        strength, summed, squared = (
            strength + load(energy, at + row * pitch),
            summed + tone,
            squared + tone * tone,
        )
    seven = load(_SEVEN, 0)
    mean = total(summed * seven) * np.float32(1 / CELLS**2)
    scatter = total(squared * seven) - mean * mean * np.float32(CELLS**2)
    gain = np.float32(1) / np.sqrt(total(strength * seven) + np.float32(GRADIENT_FLOOR))
    return gain, mean, np.float32(TONE_WEIGHT) / np.sqrt(scatter + np.float32(TONE_FLOOR))


@kernel
def describe(patches: Array) -> Array:
    """The channels of each grey window, as a row of `LENGTH`."""
    rows, needed = np.empty((len(patches), LENGTH), np.float32), np.ones((CELLS, CELLS), np.uint8)
    for n in range(len(patches)):
        gradients, energy, tones = cell_channels(patches[n], needed)
        gain, mean, tone_gain = _norms(energy, tones, 0, CELLS + 1)
        for at in range(0, GRADIENTS, WIDTH):
            store(rows, n * LENGTH + at, load(gradients, at) * spread(gain))
        for row in range(CELLS):
            for column in range(CELLS):
                rows[n, GRADIENTS + row * CELLS + column] = (tones[row, column] - mean) * tone_gain
    return rows


@kernel
def correlate(
    gradients: Array, energy: Array, tones: Array, wanted: Array, weights: Array, threshold: float
) -> Array:
    """Column, row and score of each wanted window for which `describe(window) @ weights` passes."""
    columns, seven = gradients.shape[1], load(_SEVEN, 0)
    tone_weights = np.zeros(CELLS * CELLS + 1, np.float32)
    for at in range(CELLS * CELLS):
        tone_weights[at] = weights[GRADIENTS + at]
    tone_sum = tone_weights.sum()
    found, count = np.empty((wanted.size, 3), np.float32), 0
    for i in range(wanted.shape[0]):
        for j in range(wanted.shape[1]):
            if not wanted[i, j]:
                continue
            edges = light = spread(0)
            for row in range(CELLS):
                first, line = ((i + row) * columns + j) * WIDTH, spread(0)
                for at in range(0, CELLS * WIDTH, WIDTH):
                    line = line + load(gradients, first + at) * load(weights, row * CELLS * WIDTH + at)
                edges = edges + line
                light = light + load(tones, (i + row) * (columns + 1) + j) * load(tone_weights, row * CELLS)
            gain, mean, tone_gain = _norms(energy, tones, i * (columns + 1) + j, columns + 1)
            score = total(edges) * gain + (total(light * seven) - mean * tone_sum) * tone_gain
            if score > threshold:
                found[count, 0], found[count, 1], found[count, 2] = j, i, score
                count += 1
    return found[:count]
