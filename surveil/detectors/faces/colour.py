"""The CbCr colour filter (section II-D-2)."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import cv2
import numpy as np

from surveil.core.arrays import Array, Image
from surveil.detectors.faces.features import SIDE, WINDOW
from surveil.detectors.modelfile import Stored

SWATCH = replace(WINDOW, side=SIDE // 4)
"""The window at a quarter of its size, which is enough for a mean colour."""
CHROMA_UNIT = 32.0
# The filter knows skin under ordinary light. Beyond these limits (in 8-bit levels) it stands aside.
MAX_CAST = 10  # How far from grey the whole picture may lean: tinted and infrared footage lean further.
MIN_CHROMA = 7  # A window must have a colour of its own.
LUMA_RANGE = (60, 225)  # Deep shadow, the darkest skin and glare carry too little of it.


@dataclass(frozen=True, eq=False)
class ColourFilter(Stored):
    coefficients: Array
    """Eq. 8's a1 to a6."""
    pixels: Array
    """The half of the window's pixels that are most often skin."""
    threshold: float

    shapes: ClassVar = {"coefficients": (6,), "pixels": (SIDE * SIDE // 2,)}

    def is_sound(self) -> bool:
        return bool(((self.pixels >= 0) & (self.pixels < SIDE * SIDE)).all())

    @cached_property
    def _averaging(self) -> Array:
        """Turns a swatch into the mean colour of those pixels."""
        places = self.pixels // (4 * SIDE) * SWATCH.side + self.pixels % SIDE // 4
        shares = np.bincount(places, minlength=SWATCH.side**2) / len(places)
        return np.kron(shares[:, None], np.eye(3)).astype(np.float32)

    def scores(self, crops: Array, cast: Array) -> Array:
        """Eq. 8 at each `SWATCH` crop's mean colour, or infinity where there is no sound evidence."""
        luma, chroma = luma_and_chroma(crops.reshape(-1, len(self._averaging)) @ self._averaging)
        sound = (luma > LUMA_RANGE[0]) & (luma < LUMA_RANGE[1]) & (np.hypot(*cast.T) < MAX_CAST)
        sound &= np.minimum(np.hypot(*chroma.T), np.hypot(*(chroma - cast).T)) > MIN_CHROMA
        # A slight cast may be the light or may be the scene, so a face gets the benefit of either.
        skin = np.maximum(terms(chroma) @ self.coefficients, terms(chroma - cast) @ self.coefficients)
        return np.where(sound, skin, np.inf)


_TO_YCRCB = np.array([[0.114, -0.0813, 0.5], [0.587, -0.4187, -0.3313], [0.299, 0.5, -0.1687]])


def luma_and_chroma(bgr: Array) -> tuple[Array, Array]:
    """Y, and Cr and Cb about 0, of rows of colours (ITU-R BT.601)."""
    converted = bgr @ _TO_YCRCB
    return converted[:, 0], converted[:, 1:]


def terms(chroma: Array) -> Array:
    cr, cb = chroma.T / CHROMA_UNIT
    return np.column_stack([cr * cr, cr * cb, cb * cb, cr, cb, np.ones_like(cr)])


def colour_cast(image: Image) -> Array:
    """The picture's median Cr and Cb."""
    few = cv2.resize(image, (15, 15), interpolation=cv2.INTER_NEAREST).reshape(-1, 3)
    return np.sort(luma_and_chroma(few)[1], axis=0)[len(few) // 2]
