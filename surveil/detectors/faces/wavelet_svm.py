"""Pre-processing, and the SVM filter with the hybrid kernel (sections II-D-1 and II-D-3)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from surveil.core.arrays import Array
from surveil.detectors.compiled import kernel
from surveil.detectors.faces.features import SIDE
from surveil.detectors.modelfile import Stored

_ROWS, _COLUMNS = np.indices((SIDE // 2, SIDE // 2))
_FROM_SIDE = np.minimum(_COLUMNS, SIDE // 2 - 1 - _COLUMNS)
_INSIDE = (_FROM_SIDE + _ROWS >= 2) & (_FROM_SIDE + SIDE // 2 - 1 - _ROWS >= 3)
KEPT = int(_INSIDE.sum())
"""The corner mask leaves 82 of a sub-band's 100 coefficients: more goes beside the chin than the brow."""

# The masked pixels, as the top left, top right, bottom left and bottom right of each 2x2 square.
_PIXELS = np.concatenate([2 * (_ROWS * SIDE + _COLUMNS)[_INSIDE] + step for step in (0, 1, SIDE, SIDE + 1)])
_ROW_OF, _COLUMN_OF = (each.astype(np.uint8) for each in np.divmod(_PIXELS, SIDE))
_PLANE = np.linalg.qr(np.column_stack([np.ones(len(_PIXELS)), _COLUMN_OF, _ROW_OF]))[0]
_PLANE = np.ascontiguousarray(_PLANE.T, np.float32)
_HAAR = np.array([[1, 1, 1, 1], [1, -1, 1, -1], [1, 1, -1, -1], [1, -1, -1, 1]], np.float32) / 2
_LEVELS = 256


@dataclass(frozen=True, eq=False)
class HybridSvm(Stored):
    """Eq. 10 summed over the support vectors is a quadratic form in each sub-band, so none are kept."""

    forms: Array
    linear: Array
    bias: float

    shapes: ClassVar = {"forms": (4, KEPT, KEPT), "linear": (4, KEPT)}

    def scores(self, bands: Array) -> Array:
        return (np.vecdot(bands @ self.forms, bands) + (bands @ self.linear[..., None])[..., 0]).sum(
            axis=0
        ) + self.bias


def normalise(patches: Array) -> Array:
    """Grey windows, masked, less their lighting plane, and equalised to -1..1."""
    pixels = _masked(np.ascontiguousarray(patches))
    _equalise(pixels, pixels @ _PLANE.T)
    return pixels


def sub_bands(patches: Array) -> Array:
    """The one-level Haar transform of the normalised windows: 4 x windows x `KEPT`."""
    corners = normalise(patches).reshape(len(patches), 4, KEPT).transpose(1, 0, 2).reshape(4, -1)
    return (_HAAR @ corners).reshape(4, len(patches), KEPT)


@kernel
def _masked(patches: Array) -> Array:
    pixels = np.empty((len(patches), len(_PIXELS)), np.float32)
    for n in range(len(patches)):
        for at in range(len(_PIXELS)):
            pixels[n, at] = patches[n, _ROW_OF[at], _COLUMN_OF[at]]
    return pixels


@kernel
def _equalise(pixels: Array, lighting: Array) -> None:
    count = pixels.shape[1]
    levels, ranks = np.empty(count, np.uint8), np.empty(_LEVELS, np.int32)
    for n in range(len(pixels)):
        for at in range(count):
            plane = (
                lighting[n, 0] * _PLANE[0, at]
                + lighting[n, 1] * _PLANE[1, at]
                + lighting[n, 2] * _PLANE[2, at]
            )
            levels[at] = min(max(int(pixels[n, at] - plane + np.float32(_LEVELS / 2)), 0), _LEVELS - 1)
        ranks[:] = 0
        for level in levels:
            ranks[level] += 1
        below = 0
        for at in range(_LEVELS):
            ranks[at], below = below + below + ranks[at], below + ranks[at]
        for at in range(count):
            pixels[n, at] = np.float32(ranks[levels[at]]) * np.float32(1 / count) - np.float32(1)
