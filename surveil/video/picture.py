"""A decoded picture that is converted only if someone looks at it, and then as a player shows it."""

import threading
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from surveil.core.arrays import Array, Image
from surveil.errors import InputError
from surveil.video import hdr
from surveil.video.limits import MAX_PIXELS, TOO_LARGE
from surveil.video.view import AS_IT_IS, SQUEEZED, Turn, View

_threads = threading.local()


def reformat(frame: av.VideoFrame, **settings: object) -> av.VideoFrame:
    """Like `frame.reformat`, which would set up a scaler, with a thread a core, for every frame."""
    scalers = vars(_threads)
    key = f"{frame.format.name} {settings['format']}"
    if key not in scalers:
        scalers[key] = VideoReformatter()
    return scalers[key].reformat(frame, threads=1, **settings)


class Layout(NamedTuple):
    """What it takes to show planar 4:2:0 pixels. It travels to a worker beside them."""

    stored: tuple[int, int]
    shown: tuple[int, int]
    turn: Turn
    interlaced: bool
    colorspace: int
    color_range: int
    transfer: int = 0

    @property
    def nbytes(self) -> int:
        return self.stored[0] * self.stored[1] * 3 // 2

    @property
    def pixel_aspect(self) -> Fraction:
        return Fraction(self.turn.size(*self.shown)[0], self.stored[0])

    def unpack(self, pixels: Array) -> Image:
        """The colour picture of what `Picture.pack` wrote."""
        frame = av.VideoFrame.from_numpy_buffer(pixels.reshape(-1, self.stored[0]), "yuv420p")
        frame.colorspace, frame.color_range = self.colorspace, self.color_range
        return self.show(frame)

    def show(self, frame: av.VideoFrame) -> Image:
        image: Array = reformat(frame, format="bgr24").to_ndarray()
        if self.transfer in hdr.TRANSFERS:
            image = hdr.to_sdr(image, self.transfer)
        if self.interlaced and len(image) > 2:
            # The two fields show different moments. Keeping one leaves neither combs nor ghosts.
            image[1:-1:2] = cv2.addWeighted(image[:-2:2], 0.5, image[2::2], 0.5, 0)
        if (size := self.turn.size(*self.shown)) != self.stored:
            image = cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)
        return np.ascontiguousarray(self.turn.apply(image))


@dataclass(frozen=True, eq=False)
class Picture:
    """Holding one costs no copy. `width` and `height` are as shown."""

    frame: av.VideoFrame
    layout: Layout

    @classmethod
    def of(cls, frame: av.VideoFrame, pixel_aspect: Fraction | None = None, view: View = AS_IT_IS) -> Picture:
        """`pixel_aspect` is the stream's own. The view's aspect, that of the whole picture, overrides it."""
        turn, width = Turn.of(frame), frame.width * (pixel_aspect or Fraction(1))
        if view.aspect:
            width = frame.height * (1 / view.aspect if turn.transpose else view.aspect)
        elif width == frame.width and (whole := SQUEEZED.get((frame.width, frame.height))):
            width = frame.height * whole
        turn = turn.rotated(view.rotate)
        shown = turn.size(max(round(width), 1), frame.height)
        if shown[0] * shown[1] > MAX_PIXELS:
            raise InputError(TOO_LARGE)
        planar = _planar(frame)
        full = planar.format.name == "yuvj420p" or planar.color_range == ColorRange.JPEG
        color_range = int(ColorRange.JPEG if full else ColorRange.MPEG)
        stored = planar.width, planar.height
        colour = planar.colorspace, color_range, int(frame.color_trc)
        return cls(planar, Layout(stored, shown, turn, frame.interlaced_frame, *colour))

    @classmethod
    def from_bgr(cls, image: Image, view: View = AS_IT_IS) -> Picture:
        return cls.of(av.VideoFrame.from_ndarray(image, "bgr24"), view=view)

    @property
    def width(self) -> int:
        return self.layout.shown[0]

    @property
    def height(self) -> int:
        return self.layout.shown[1]

    def bgr(self) -> Image:
        """A new array each time, so the caller may draw on it."""
        # Through a copy, because a conversion briefly alters the frame, which other threads may be reading.
        pixels = np.empty(self.layout.nbytes, np.uint8)
        self.pack(pixels)
        return self.layout.unpack(pixels)

    def part(self, x: int, y: int, w: int, h: int) -> Image:
        """The same as that part of `bgr`, and usually only it is converted."""
        layout = self.layout
        if layout.turn != Turn() or layout.shown != layout.stored or layout.interlaced:
            return self.bgr()[y : y + h, x : x + w]
        left, top, right, bottom = x // 2, y // 2, -(-(x + w) // 2), -(-(y + h) // 2)
        planes = [
            self._plane(index)[top * step : bottom * step, left * step : right * step]
            for index, step in enumerate((2, 1, 1))
        ]
        size = planes[0].shape[::-1]
        image = layout._replace(stored=size, shown=size).unpack(np.concatenate(planes, axis=None))
        return image[y % 2 :, x % 2 :][:h, :w]

    def thumbnail(self, width: int, height: int) -> Image:
        """The brightness alone, sampled at this size. It reads only the pixels that it needs."""
        turn = self.layout.turn
        return turn.apply(
            cv2.resize(self._plane(0), turn.size(width, height), interpolation=cv2.INTER_LINEAR)
        )

    def pack(self, into: Array) -> None:
        """Copy the pixels into `layout.nbytes` bytes."""
        start = 0
        for plane in map(self._plane, range(3)):
            into[start : start + plane.size].reshape(plane.shape)[:] = plane
            start += plane.size

    def _plane(self, index: int) -> Array:
        plane: Any = self.frame.planes[index]  # A buffer, though PyAV's stubs do not say so.
        return np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width]


def _planar(frame: av.VideoFrame) -> av.VideoFrame:
    """The frame as 8-bit 4:2:0 of even size, which nearly all video is already."""
    width, height = frame.width + frame.width % 2, frame.height + frame.height % 2
    usual = frame.format.name in ("yuv420p", "yuvj420p") and frame.planes[0].line_size > 0
    if usual and (width, height) == (frame.width, frame.height):
        return frame
    if frame.format.name.startswith("yuv420p") and frame.planes[0].line_size < 0:
        frame = reformat(frame, format="bgr24")  # Rows stored bottom up; only a real conversion rights them.
    return reformat(
        frame,
        format="yuv420p",
        width=width,
        height=height,
        dst_colorspace=Colorspace.ITU601 if frame.format.is_rgb or frame.format.has_palette else None,
        dst_color_range=ColorRange.MPEG,
    )


@dataclass(frozen=True, eq=False)
class Frame:
    """A picture at its place in a source."""

    number: int
    time_s: float
    picture: Picture
    arrived: float = 0.0
    """For a camera: when the last packet that it needed came in, by `time.monotonic`."""
    stand_in: bool = False
    """Whether the picture is that of a frame just before, because nothing was going to look at its own."""
