"""Knows a thing that is not a person again: in the same place, and looking the same."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from surveil.core import boxes
from surveil.core.arrays import Array, Image
from surveil.core.detections import Detections

SIDE = 24
SAME_PLACE, SAME_LOOK = 0.5, 0.8  # An IoU, and a correlation, which a change of exposure leaves alone.
NOISE = 2.0  # Grey levels. Without it, two plain patches would be compared by their noise.


class Likeness(NamedTuple):
    box: tuple[float, float, float, float]
    """In fractions of the frame."""
    patch: bytes

    def is_at(self, found: Array) -> Array:
        """For boxes in fractions of the frame."""
        return boxes.iou(found, np.array([self.box]))[:, 0] > SAME_PLACE

    def looks_like(self, patch: bytes) -> bool:
        if not (patch and self.patch):
            return False
        one, other = (
            np.frombuffer(each, np.uint8) - np.frombuffer(each, np.uint8).mean()
            for each in (self.patch, patch)
        )
        return bool(
            (one * other).mean() + NOISE**2
            > SAME_LOOK * np.sqrt((one.var() + NOISE**2) * (other.var() + NOISE**2))
        )

    def matches_template(self, other: Likeness) -> bool:
        """Compares the intersection of the two boxes, so that box jitter does not misalign the patches."""
        if not (self.patch and other.patch and self.is_at(np.array([other.box]))[0]):
            return False
        corners = np.array([self.box, other.box])
        start, end = corners[:, :2].max(axis=0), (corners[:, :2] + corners[:, 2:]).min(axis=0)
        cropped = self._replace(patch=self._crop_patch(start, end))
        return cropped.looks_like(other._crop_patch(start, end))

    def _crop_patch(self, start: Array, end: Array) -> bytes:
        """Resamples the region between the corners `start` and `end`, in fractions of the frame."""
        centres = start + (end - start) * (np.arange(SIDE)[:, None] + 0.5) / SIDE
        x, y = ((centres - self.box[:2]) / self.box[2:] * SIDE - 0.5).astype(np.float32).T
        map_x, map_y = np.meshgrid(x, y)
        patch = np.frombuffer(self.patch, np.uint8).reshape(SIDE, SIDE)
        return cv2.remap(patch, map_x, map_y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE).tobytes()


def patch_of(grey: Image, box: Sequence[float] | Array) -> bytes:
    """`box` is in fractions of this picture."""
    x, y, w, h = (
        boxes.clip(np.array([box]) * (grey.shape[::-1] * 2), *grey.shape[::-1])[0].round().astype(int)
    )
    return (
        cv2.resize(grey[y : y + h, x : x + w], (SIDE, SIDE), interpolation=cv2.INTER_AREA).tobytes()
        if w and h
        else b""
    )


def unignored(
    ignored: Sequence[Likeness], found: Detections, size: tuple[int, int], grey: Callable[[int, int], Image]
) -> Detections:
    """Someone who stands in front of such a thing changes how its place looks, and so still counts."""
    for likeness in ignored if len(found) else ():
        there = likeness.is_at(found.boxes / (size * 2))
        if there.any() and likeness.looks_like(patch_of(grey(*size), likeness.box)):
            found = found[~there]
    return found
