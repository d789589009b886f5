"""Checks a detector's settings and pictures."""

import cv2
import numpy as np

from surveil.core.arrays import CELL, Array, Cells, Image
from surveil.core.cells import all_cells
from surveil.core.limits import SMALLEST_MIN_SIZE
from surveil.errors import InputError, UsageError

SIZE_SLACK = 0.7


def check_settings(min_size: int, min_score: float) -> None:
    if min_size < SMALLEST_MIN_SIZE or not 0 <= min_score <= 1:
        raise UsageError(f"min_size must be at least {SMALLEST_MIN_SIZE}, and min_score from 0 to 1.")


def large_enough(found: Array, min_size: int) -> Array:
    """Something of the smallest size may get a box that is somewhat smaller."""
    return (found[:, 3] >= SIZE_SLACK * min_size) & (found[:, 2] >= 2)


def as_bgr(image: Image, cells: Cells | None = None) -> Image:
    """In the one layout that the kernels are compiled for."""
    if not isinstance(image, np.ndarray) or image.dtype != np.uint8 or not image.size:
        raise InputError("A picture must be a uint8 array that is not empty, as cv2.imread gives.")
    if image.ndim < 2 or image.shape[2:] not in ((), (1,), (3,), (4,)):
        raise InputError(f"A picture must be height x width x 3 (BGR) or grey, not {image.shape}.")
    if cells is not None and cells.shape != all_cells(image).shape:
        raise InputError(f"`cells` must have one entry for each square of {CELL} pixels in the picture.")
    if image.shape[2:] != (3,):
        return cv2.cvtColor(image, cv2.COLOR_BGRA2BGR if image.shape[2:] == (4,) else cv2.COLOR_GRAY2BGR)
    return np.require(image, requirements=["C", "W"])
