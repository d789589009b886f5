"""A picture at every half size, from which levels and crops of any scale are cut without aliasing."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from surveil.core.arrays import Array, Image
from surveil.detectors.compiled import inlined, kernel
from surveil.detectors.lanes import (
    WIDTH,
    load,
    load_pixels,
    sample_grey,
    second_pixel,
    spread,
    store_bytes,
    store_pixel,
)
from surveil.detectors.modelfile import Stored

MAX_CROP_SIDE = 256


@dataclass(frozen=True)
class Framing(Stored):
    """How a square crop sits on a face or head."""

    side: int
    """In pixels of the crop."""
    context: float
    """What the side covers, in heights of the face or head."""
    drop: float = 0.0
    """How far the crop's centre lies below its centre, in the same heights."""

    def is_sound(self) -> bool:
        return 0 < self.side <= MAX_CROP_SIDE and self.context > 0

    def octaves(self, poses: Array) -> Array:
        """The octave to cut each pose from: the smallest that needs no enlarging."""
        return np.log2(np.maximum(poses[:, 3] * (self.context / self.side), 1)).astype(np.intp)

    @cached_property
    def offsets(self) -> Array:
        """Where each column, and each row, is read: in heights from the centre of the face or head."""
        offsets = (np.arange(self.side) + 0.5 - self.side / 2) * self.context / self.side + [[0], [self.drop]]
        return offsets.astype(np.float32)


class Octaves:
    """Octave n is the picture halved n times. Each is made when it is first asked for."""

    def __init__(self, image: Image) -> None:
        self.height, self.width = image.shape[:2]
        self._images: list[Array] = [_sampleable(np.ascontiguousarray(image))]

    def __getitem__(self, octave: int) -> Image:
        while len(self._images) <= octave:
            last = self._images[-1]
            height, width = last.shape[0] // 2, last.shape[1] // 2
            even = last[: 2 * height, : 2 * width]
            self._images.append(_sampleable(cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA)))
        return self._images[octave]

    @cached_property
    def grey(self) -> Octaves:
        return Octaves(cv2.cvtColor(self[0], cv2.COLOR_BGR2GRAY))

    def scaled(self, scale: float, window: Array | None = None) -> Image:
        """Of the whole picture, or of this box in it."""
        octave = max(0, math.floor(-math.log2(scale)))
        rest, image = scale * 2**octave, self[octave]
        if window is not None:
            x, y, w, h = (side >> octave for side in window.tolist())
            image = image[y : y + h, x : x + w]
        return cv2.resize(image, None, fx=rest, fy=rest, interpolation=cv2.INTER_LINEAR)

    def crops(self, poses: Array, framing: Framing) -> Array:
        """A crop of each pose (see `Candidates`), turned upright. The picture's edge is repeated."""
        crops = np.empty((len(poses), framing.side, framing.side, *self[0].shape[2:]), np.uint8)
        cut = _cut_colour if crops.ndim == 4 else _cut_grey
        octaves = framing.octaves(poses)
        for octave in set(octaves.tolist()):
            cut(self[octave], octave, poses, octaves, framing.offsets, crops)
        return crops


def _sampleable(image: Array) -> Array:
    """A crop reads two pixels each way."""
    return image if min(image.shape[:2]) > 1 else cv2.copyMakeBorder(image, 0, 1, 0, 1, cv2.BORDER_REPLICATE)


@inlined
def _placed(poses: Array, n: int, octave: int) -> tuple[float, ...]:
    """A pose's centre in the octave's pixels, and the step along a row of its crop for one height."""
    unit, angle = 1 / (1 << octave), math.radians(poses[n, 4])
    height = poses[n, 3] * unit
    return (
        poses[n, 0] * unit - 0.5,
        poses[n, 1] * unit - 0.5,
        height * math.cos(angle),
        height * math.sin(angle),
    )


@kernel
def _cut_colour(
    image: Image, octave: int, poses: Array, octaves: Array, offsets: Array, crops: Array
) -> None:
    """Fill those crops that come from this octave, by bilinear sampling in 16.16 fixed point."""
    height, width = image.shape[:2]
    side, right, bottom = crops.shape[1], ((width - 1) << 16) - 1, ((height - 1) << 16) - 1
    along = np.empty((side, 2), np.int64)
    for n in range(len(poses)):
        if octaves[n] != octave:
            continue
        centre_x, centre_y, cos, sin = _placed(poses, n, octave)
        for column in range(side):
            along[column, 0] = round((centre_x + offsets[0, column] * cos) * 65536)
            along[column, 1] = round((centre_y + offsets[0, column] * sin) * 65536)
        for row in range(side):
            x, y = round(offsets[1, row] * -sin * 65536), round(offsets[1, row] * cos * 65536)
            for column in range(side):
                at_x, at_y = (
                    min(max(x + along[column, 0], 0), right),
                    min(max(y + along[column, 1], 0), bottom),
                )
                at = ((at_y >> 16) * width + (at_x >> 16)) * 3
                upper, lower = load_pixels(image, at), load_pixels(image, at + 3 * width)
                pair = upper + (lower - upper) * (spread(at_y & 65535) * spread(1 / 65536))
                pixel = pair + (second_pixel(pair) - pair) * (spread(at_x & 65535) * spread(1 / 65536))
                store_pixel(crops, ((n * side + row) * side + column) * 3, pixel + spread(0.5))


@kernel
def _cut_grey(image: Image, octave: int, poses: Array, octaves: Array, offsets: Array, crops: Array) -> None:
    """The same, eight pixels at a time. A row's last eight overlap those before."""
    side = crops.shape[1]
    for n in range(len(poses)):
        if octaves[n] != octave:
            continue
        centre_x, centre_y, cos, sin = _placed(poses, n, octave)
        for row in range(side):
            left, top = centre_x - offsets[1, row] * sin, centre_y + offsets[1, row] * cos
            for first in range(0, side, WIDTH):
                column = min(first, side - WIDTH)
                across = load(offsets, column)
                x, y = spread(left) + across * spread(cos), spread(top) + across * spread(sin)
                store_bytes(crops, (n * side + row) * side + column, sample_grey(image, x, y) + spread(0.5))


def to_grey(crops: Array) -> Array:
    """BGR crops, n x side x side x 3, in grey."""
    if not len(crops):
        return crops[..., 0]
    return cv2.cvtColor(crops.reshape(len(crops), -1, 3), cv2.COLOR_BGR2GRAY).reshape(crops.shape[:3])
