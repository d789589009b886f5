"""Finds where a picture has changed, on a small grey copy of it."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from surveil.core.arrays import CELL, Array, Cells
from surveil.pipeline.camera_motion import CameraMotion
from surveil.video.picture import Picture

SAMPLES = 4  # Along a cell's side.
SURROUND = 9  # Detail is what differs from the mean of this many samples around it, each way.
# On this scale a change of exposure is about the same step everywhere, and a face in the dark stands out.
LOG_SCALE = np.round(255 * np.log1p(np.arange(256) / 64) / np.log1p(255 / 64)).astype(np.uint8)

# Levels on that scale, averaged over a cell.
MOVED = 4  # Any change of detail above the noise of a compressed picture.
NEW_DETAIL = 2  # Detail that no shift by one sample explains.
NEW_SHADE = 40  # More than a shadow does: the smooth middle of something large.
DARK, MOVED_IN_THE_DARK = LOG_SCALE[40], 1  # In a darker cell, someone who walks may change it this little.

# Noise peaks at so many times the level that a twentieth of the cells pass, and never above the second.
NOISE_TIMES, MOST_NOISE = 4, 14

MOSTLY = 0.7  # When this share has changed, the camera is probably moving, and all is searched.
MIN_SHIFTED_FRACTION = 0.2  # Of the cells. A shift of the whole view changes more.
NEIGHBOURS = np.ones((3, 3), np.uint8)


class Thumbnail(NamedTuple):
    detail: Array
    shade: Array
    """One value a cell."""


class Motion:
    """Compares each cell with how it looked when it was last dealt with, so that slow changes add up.

    Shadows, exposure and a sway of a few pixels bring nothing new to find, and cause no search.
    """

    def __init__(self, picture: Picture, allowed: Cells | None, time_s: float) -> None:
        self.size = picture.layout.shown
        self._grid = math.ceil(picture.width / CELL), math.ceil(picture.height / CELL)
        self.allowed = np.ones(self._grid[::-1], bool) if allowed is None else allowed
        self._searched = self._thumbnail(picture)
        self._followed = self._searched.detail.copy()
        self._detail = self._followed.copy()
        self._camera = CameraMotion(self._detail, time_s)
        self.difference = np.zeros_like(self._followed)
        """How much the detail had changed at the last `take`, with `SAMPLES` values along a cell."""
        self.clearly_changed = np.zeros_like(self.allowed)
        """The cells that had then changed by more than the picture's own noise may."""
        self.suspect = self.allowed
        """Those and the dark cells that changed at all, at that `take` or the one before."""
        self._suspect_before = self.allowed

    def take(self, picture: Picture, search_moved: bool) -> tuple[Cells | None, Cells | None]:
        """The cells in which a known box may have moved, and those to search. `None` is no cell."""
        now = self._thumbnail(picture)
        self._detail = now.detail
        self.difference = cv2.absdiff(now.detail, self._followed)
        levels = self._by_cell(self.difference)
        moved = levels > MOVED
        new = cv2.absdiff(now.shade, self._searched.shade) > NEW_SHADE
        noise = min(
            NOISE_TIMES * int(np.partition(levels, rank := levels.size * 19 // 20, axis=None)[rank]),
            MOST_NOISE,
        )
        self.clearly_changed = (new | (levels > max(noise, MOVED))) & self.allowed
        suspect = self.clearly_changed | ((now.shade < DARK) & (levels > MOVED_IN_THE_DARK))
        self.suspect, self._suspect_before = suspect | self._suspect_before, suspect
        new |= self._by_cell(_unexplained(now.detail, self._searched.detail)) > NEW_DETAIL
        changed = (moved | new) & self.allowed
        if not changed.any():
            return None, None
        self._keep(now.detail, changed, self._followed)
        if np.count_nonzero(changed) >= MOSTLY * np.count_nonzero(self.allowed):
            new = self.allowed
        search = self._around((changed | new if search_moved else new) & self.allowed)
        if search is not None:
            self._keep(now.detail, search, self._searched.detail)
            self._keep(now.shade, search, self._searched.shade)
        return changed, search

    def measure_camera_shift(self, changed: Cells | None, time_s: float) -> tuple[float, float]:
        """Return the camera's shift up to the last `take`, which found the cells `changed`."""
        is_plausible = changed is not None and changed.sum() >= MIN_SHIFTED_FRACTION * self.allowed.sum()
        return self._camera.measure_shift(self._detail, time_s, bool(is_plausible))

    def _around(self, cells: Cells) -> Cells | None:
        """A search finds what is centred in a cell, and a cheek or a crown changes less than its outline."""
        if not cells.any():
            return None
        return cv2.dilate(cells.view(np.uint8), NEIGHBOURS).astype(bool) & self.allowed

    def _thumbnail(self, picture: Picture) -> Thumbnail:
        levels = cv2.LUT(picture.thumbnail(self._grid[0] * SAMPLES, self._grid[1] * SAMPLES), LOG_SCALE)
        detail = cv2.addWeighted(levels, 1, cv2.blur(levels, (SURROUND, SURROUND)), -1, 128)
        return Thumbnail(detail, self._by_cell(levels))

    def _by_cell(self, samples: Array) -> Array:
        # Halving twice takes OpenCV's vector path, which quartering does not.
        for _ in range(2):
            samples = cv2.resize(samples, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        return samples

    @staticmethod
    def _keep(values: Array, cells: Cells, reference: Array) -> None:
        where = cv2.resize(cells.view(np.uint8), values.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        cv2.copyTo(values, where, reference)


def _unexplained(one: Array, other: Array) -> Array:
    """How far each sample of either lies outside the range of the samples around that place in the other."""
    beyond = [
        cv2.max(cv2.subtract(a, cv2.dilate(b, NEIGHBOURS)), cv2.subtract(cv2.erode(b, NEIGHBOURS), a))
        for a, b in ((one, other), (other, one))
    ]
    return cv2.max(*beyond)
