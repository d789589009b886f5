"""Which picture of a source is meant, and how it is turned and stretched to be shown."""

from fractions import Fraction
from typing import NamedTuple

import av
import cv2
import numpy as np

from surveil.core.arrays import Array

# Recorders halve the width or the height to save space, and seldom flag it. No sensor has these shapes.
SQUEEZED = {
    **dict.fromkeys([(352, 576), (360, 576), (352, 480), (360, 480), (320, 480), (480, 576)], Fraction(4, 3)),
    **dict.fromkeys(
        [(704, 288), (720, 288), (704, 240), (720, 240), (640, 240), (1296, 1944)], Fraction(4, 3)
    ),
    **dict.fromkeys(
        [(960, 1080), (960, 1088), (944, 1080), (640, 720), (1280, 1440), (1920, 2160)], Fraction(16, 9)
    ),
}


class View(NamedTuple):
    """What the user says of a source, beyond what it says itself."""

    aspect: Fraction | None = None
    rotate: int = 0
    """Degrees, clockwise."""
    track: int = 1

    def settings(self) -> dict[str, object]:
        """As a run stores it."""
        aspect = self.aspect and f"{self.aspect.numerator}:{self.aspect.denominator}"
        changed = {name: getattr(self, name) for name in ("rotate", "track")}
        return {"aspect": aspect} | {
            name: own for name, own in changed.items() if own != getattr(View(), name)
        }

    @classmethod
    def stored(cls, settings: dict) -> View:
        aspect = settings.get("aspect")
        return cls(
            aspect and Fraction(aspect.replace(":", "/")), settings.get("rotate", 0), settings.get("track", 1)
        )


AS_IT_IS = View()


class Turn(NamedTuple):
    """One of the eight ways to store a picture: transposed first, then mirrored."""

    transpose: bool = False
    mirror_x: bool = False
    mirror_y: bool = False

    @classmethod
    def of(cls, frame: av.VideoFrame) -> Turn:
        matrix = frame.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return cls()
        # libavutil/display.h: the stored point (p, q) is shown at (a p + c q, b p + d q).
        a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist()
        return cls(True, c < 0, b < 0) if abs(b) > abs(a) else cls(False, a < 0, d < 0)

    def apply(self, image: Array) -> Array:
        if self.transpose:
            image = cv2.transpose(image)
        if self.mirror_x or self.mirror_y:
            image = cv2.flip(image, -1 if self.mirror_x and self.mirror_y else int(self.mirror_x))
        return image

    def size(self, width: int, height: int) -> tuple[int, int]:
        return (height, width) if self.transpose else (width, height)

    def rotated(self, degrees: int) -> Turn:
        """And then clockwise, by a multiple of 90."""
        return (
            Turn(not self.transpose, not self.mirror_y, self.mirror_x).rotated(degrees - 90)
            if degrees
            else self
        )

    def matrix(self) -> list[int]:
        """The inverse of `of`."""
        x, y = (-1 << 16 if mirrored else 1 << 16 for mirrored in self[1:])
        return [*((0, y, 0, x, 0) if self.transpose else (x, 0, 0, 0, y)), 0, 0, 0, 1 << 30]
