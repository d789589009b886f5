"""The second path of a live source: its packets, kept for clips before any frame is dropped."""

import itertools
import math
import threading
from collections import deque
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, cast

import av
from av.container import OutputContainer
from av.video.stream import VideoStream

from surveil.video.ffmpeg import to_fraction
from surveil.video.hdr import TRANSFERS
from surveil.video.picture import Layout, Picture, reformat
from surveil.video.view import AS_IT_IS, View

TICK = Fraction(1, 90_000)
RING_BYTES = 48_000_000
BROWSER_CODECS = ("h264", "vp9", "av1")
JPEG_QUANTISER = "4"


@dataclass(frozen=True)
class Chunk:
    """One packet. `pts` and `dts` count ticks and never jump; `time_s` is its place in the source."""

    time_s: float
    pts: int
    dts: int
    key: bool
    data: bytes

    @property
    def due_s(self) -> float:
        """When it must be decoded. Unlike `time_s`, this rises from chunk to chunk."""
        return self.time_s - float((self.pts - self.dts) * TICK)

    def packet(self, origin: int = 0) -> av.Packet:
        packet: av.Packet = av.Packet(len(self.data))  # Unlike one made from bytes, it has FFmpeg's padding.
        packet.update(self.data)
        packet.pts, packet.dts, packet.time_base = self.pts - origin, self.dts - origin, TICK
        packet.is_keyframe = self.key
        return packet


def _nowhere() -> OutputContainer:
    """A container that is never written. It holds a stream's parameters after the source has closed."""
    return av.open("", "w", format="null")


class Coding:
    """How a source's chunks are coded. With `ordered` false, their times do not say when they are shown."""

    def __init__(self, stream: VideoStream, ordered: bool = True, view: View = AS_IT_IS) -> None:
        context = stream.codec_context
        self.view = view
        self.layout: Layout | None = None
        """Of its first picture, once one has been decoded."""
        self.pixel_aspect = to_fraction(
            stream.sample_aspect_ratio or context.sample_aspect_ratio
        ) or Fraction(1)
        self.ordered = ordered
        self.name, self._pixels = context.codec.canonical_name, context.pix_fmt
        self.size = self.latest_size = context.width, context.height
        self._learnt = False
        self._holder = _nowhere()
        self._template = self._holder.add_stream_from_template(stream, opaque=True)

    @property
    def copyable(self) -> bool:
        """Whether a browser plays these chunks as they are."""
        plain = self._pixels in ("yuv420p", "yuvj420p") and not (
            self.layout and self.layout.transfer in TRANSFERS
        )
        return self.ordered and self.name in BROWSER_CODECS and plain

    def learn(self, frame: av.VideoFrame) -> None:
        """A stream that was joined between keyframes tells these only with its first picture."""
        if not self._learnt:
            self.size, self._pixels, self._learnt = (frame.width, frame.height), frame.format.name, True
        self.latest_size = frame.width, frame.height

    def add_to(self, container: OutputContainer) -> VideoStream:
        stream = container.add_stream_from_template(self._template, opaque=True)
        stream.codec_context.width, stream.codec_context.height = self.size
        stream.codec_context.sample_aspect_ratio = self.pixel_aspect
        return stream

    def add_as_shown(self, container: OutputContainer) -> VideoStream:
        """With the flags by which a player stretches and turns it as we do."""
        stream = self.add_to(container)
        if self.layout:
            stream.codec_context.sample_aspect_ratio = self.layout.pixel_aspect
            if self.view.rotate:
                stream.set_display_matrix(self.layout.turn.matrix())
        return stream

    def new_context(self) -> av.VideoCodecContext:
        context = self.add_to(_nowhere()).codec_context
        return context if context.is_decoder else cast(Any, av.CodecContext.create(self.name, "r"))


class Compressor:
    """Turns a raw webcam's frames into JPEG chunks. Raw, three seconds of pre-roll can take 400 MB."""

    def __init__(self, picture: Picture) -> None:
        self._holder = _nowhere()
        options = {"qmin": JPEG_QUANTISER, "qmax": JPEG_QUANTISER, "threads": "1"}
        self._stream = cast(VideoStream, self._holder.add_stream("mjpeg", options=options, time_base=TICK))
        self._encoder = self._stream.codec_context
        self._encoder.width, self._encoder.height = picture.layout.shown
        self._encoder.pix_fmt = "yuvj420p"
        self.coding = Coding(self._stream)

    def compress(self, picture: Picture, time_s: float) -> Chunk:
        shown = av.VideoFrame.from_ndarray(picture.bgr(), "bgr24")
        frame = reformat(shown, format="yuvj420p", width=self._encoder.width, height=self._encoder.height)
        frame.pts, frame.time_base = round(time_s / TICK), TICK
        return Chunk(time_s, frame.pts, frame.pts, True, b"".join(map(bytes, self._stream.encode(frame))))


class PacketRing:
    """The last `keep_s` seconds of chunks, from a keyframe, and never more than `max_bytes`.

    Chunks are numbered as they are added, so that a reader can ask for those that it has not had.
    """

    def __init__(self, coding: Coding, keep_s: float, max_bytes: int = RING_BYTES) -> None:
        self.coding = coding
        self.newest_s = 0.0
        self._keep_s, self._max_bytes = keep_s, max_bytes
        self._groups: deque[list[tuple[int, Chunk]]] = deque()
        self._numbers = itertools.count()
        self._bytes = 0
        self._lock = threading.Lock()

    def add(self, chunk: Chunk) -> None:
        with self._lock:
            number, self.newest_s = next(self._numbers), chunk.time_s
            if chunk.key:
                self._groups.append([])
            if self._groups:
                self._groups[-1].append((number, chunk))
                self._bytes += len(chunk.data)
            while self._bytes > self._max_bytes or self._start_s(1) <= chunk.time_s - self._keep_s:
                self._bytes -= sum(len(old.data) for _, old in self._groups.popleft())

    def since(self, time_s: float) -> list[tuple[int, Chunk]]:
        """From the last keyframe at or before this time, or else from the first that there is."""
        with self._lock:
            first = next(i for i in itertools.count() if self._start_s(i + 1) > time_s)
            return [entry for group in itertools.islice(self._groups, first, None) for entry in group]

    def after(self, number: int) -> list[tuple[int, Chunk]]:
        with self._lock:
            return [e for group in self._groups if group[-1][0] > number for e in group if e[0] > number]

    def _start_s(self, group: int) -> float:
        return self._groups[group][0][1].time_s if group < len(self._groups) else math.inf
