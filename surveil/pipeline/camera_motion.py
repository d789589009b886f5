"""Measures how far the whole view shifts when the camera turns, shakes or is nudged."""

import cv2
import numpy as np

from surveil.core.arrays import Array

GRID_SIZE = (128, 96)  # Frames are compared at this width and height.
TILE_GRID = (8, 6)
MIN_SHIFT, MAX_SHIFT = 0.4, 48  # In pixels of `GRID_SIZE`.
MAX_REFERENCE_AGE_S = 1.0  # Until then a slow pan's shifts add up against one reference.
# A tile votes for the shift or against it, if that alignment's error is lower by this ratio and this margin.
VOTE_RATIO, VOTE_MARGIN = 0.8, 0.5
MIN_VOTE_FRACTION, MIN_MAJORITY = 0.4, 3
WINDOW = cv2.createHanningWindow(GRID_SIZE, cv2.CV_32F)


class CameraMotion:
    """Phase correlation proposes a shift, and tiles vote on it, so that a large person cannot cause one."""

    def __init__(self, detail: Array, time_s: float) -> None:
        self._reference, self._reference_s = detail, time_s

    def measure_shift(self, detail: Array, time_s: float, is_plausible: bool) -> tuple[float, float]:
        """Return the shift since the last one, in fractions of the frame. `detail` is a high-pass image."""
        shift = (
            _estimate_shift(_downsample(self._reference), _downsample(detail)) if is_plausible else (0.0, 0.0)
        )
        if any(shift) or time_s - self._reference_s >= MAX_REFERENCE_AGE_S:
            self._reference, self._reference_s = detail, time_s
        return shift


def _downsample(detail: Array) -> Array:
    return cv2.resize(cv2.blur(detail, (3, 3)), GRID_SIZE).astype(np.float32) - 128


def _estimate_shift(earlier: Array, later: Array) -> tuple[float, float]:
    (x, y), _ = cv2.phaseCorrelate(earlier * WINDOW, later * WINDOW)
    if not MIN_SHIFT <= np.hypot(x, y) <= MAX_SHIFT:
        return 0.0, 0.0
    matrix = np.array([[1, 0, x], [0, 1, y]])
    shifted = cv2.warpAffine(earlier, matrix, GRID_SIZE, earlier.copy(), borderMode=cv2.BORDER_TRANSPARENT)
    static_errors, shifted_errors = (
        cv2.resize(cv2.absdiff(later, aligned), TILE_GRID, interpolation=cv2.INTER_AREA)
        for aligned in (earlier, shifted)
    )
    votes_for = np.mean(shifted_errors + VOTE_MARGIN < VOTE_RATIO * static_errors)
    votes_against = np.mean(static_errors + VOTE_MARGIN < VOTE_RATIO * shifted_errors)
    if votes_for < max(MIN_VOTE_FRACTION, MIN_MAJORITY * votes_against):
        return 0.0, 0.0
    return x / GRID_SIZE[0], y / GRID_SIZE[1]
