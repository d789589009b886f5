"""Reads a camera or a file as chunks, without decoding it."""

import math
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from surveil.errors import InputError
from surveil.video.cameras import READ_TIMEOUT_S, STALLED, Address, is_unmeasured_end
from surveil.video.clock import RESTART, SECOND, seconds
from surveil.video.container import Container
from surveil.video.live_clock import Offset, Stamper, WatchClock
from surveil.video.packets import TICK, Chunk, Coding
from surveil.video.view import View

# FFmpeg numbers the pictures of these at 25 a second, whatever their real pace.
UNTIMED_FORMATS = ("mpjpeg", "mjpeg", "jpeg_pipe", "png_pipe", "image2", "h264", "hevc")
STILL_FORMATS = ("jpeg_pipe", "png_pipe", "image2", "mjpeg")
POLL_S = 0.5


def _ticks(packet: av.Packet) -> tuple[int | None, int | None]:
    pts, dts = (None if t is None else round(t * packet.time_base / TICK) for t in (packet.pts, packet.dts))
    return pts, dts


class _Copy(NamedTuple):
    """A packet that owns its bytes. A webcam's lies in the device's buffer, which closing frees."""

    stream: int
    times: tuple[int | None, int | None]
    key: bool
    data: bytes

    @classmethod
    def of(cls, packet: av.Packet) -> _Copy:
        return cls(packet.stream_index, _ticks(packet), packet.is_keyframe, bytes(packet))


def _video_of(container: InputContainer) -> VideoStream:
    for stream in container.streams.video:
        if stream.codec_context:
            return stream
    container.close()
    raise InputError("it sends no video that can be decoded")


class CameraChunks:
    """What a webcam or stream sends. It only ever ends with an error, or when told to."""

    def __init__(self, address: Address, clock: WatchClock, over: threading.Event) -> None:
        self._address, self._clock, self._over = address, clock, over
        self._container = address.open()
        self.stream = _video_of(self._container)
        self._first, self._index = self._container, self.stream.index
        self._timed = self._container.format.name not in UNTIMED_FORMATS
        self.coding = Coding(
            self.stream, self._timed or not self.stream.codec_context.has_b_frames, address.view
        )
        self._demuxer: Any = self._container.demux()

    def close(self) -> None:
        self._demuxer.close()  # It holds the last packet.
        self._container.close()
        self._first.close()

    def __iter__(self) -> Iterator[Chunk]:
        stamper, offset = Stamper(self.stream.codec_context.has_b_frames, READ_TIMEOUT_S), Offset()
        last_s = self._clock.now()
        for packet in self._packets():
            now_s = self._clock.now()
            times = packet.times if self._timed else (None, None)
            pts, dts = stamper.stamp(*times, step=round((now_s - last_s) / TICK))
            last_s = now_s
            yield Chunk(offset.place(pts, now_s), pts, dts, packet.key, packet.data)
        # A read that timed out can look like a clean end, too.
        raise InputError(STALLED if self._clock.now() - last_s > READ_TIMEOUT_S else "the stream ended")

    def _packets(self) -> Iterator[_Copy]:
        sent, asked_s = 0, self._clock.now()
        while not self._over.is_set():
            try:
                # All streams, so that a camera which sends only sound does not keep us here for ever.
                for packet in map(_Copy.of, self._demuxer):
                    if self._over.is_set():
                        break
                    if packet.data and packet.stream == self._index:
                        sent += 1
                        yield packet
            except BlockingIOError:  # AVFoundation says "try again" between frames.
                self._over.wait(0.005)
                self._demuxer = self._container.demux()
                continue
            except OSError as error:
                if not (self._address.is_http and sent == 1 and is_unmeasured_end(error)):
                    raise
            # A snapshot address gives one picture for each request.
            if not (sent == 1 and self._address.is_http and self._container.format.name in STILL_FORMATS):
                return
            if not self._over.wait(asked_s + POLL_S - self._clock.now()):
                sent, asked_s = 0, self._clock.now()
                self._ask_again()

    def _ask_again(self) -> None:
        """The first answer stays open, since its stream holds the decoder."""
        if self._container is not self._first:
            self._container.close()
        self._container = self._address.open()
        self._demuxer = self._container.demux()


class FileChunks:
    """Stamps a file's packets by the rules that its frames are timed by."""

    def __init__(self, container: Container, view: View) -> None:
        reorders = container.stream.codec_context.has_b_frames
        # Raw streams and AVI store no times of display, so their packets say only what is decoded when.
        ordered = not (reorders and (container.unstamped or container.in_stored_order))
        self._timed = ordered and not container.unstamped
        self.coding = Coding(container.stream, ordered, view)
        self.stamper = Stamper(
            reorders, seconds(max(RESTART, 3 * container.step_ns)) if container.broadcast else math.inf
        )
        self._step = round(container.step_ns / SECOND / TICK)

    def stamp(self, packets: Iterator[av.Packet], first_s: float) -> Iterator[Chunk]:
        """The first packet gets the time `first_s`."""
        origin = None
        for packet in packets:
            pts, dts = self.stamper.stamp(*(_ticks(packet) if self._timed else (None, None)), self._step)
            origin = pts if origin is None else origin
            yield Chunk(first_s + float((pts - origin) * TICK), pts, dts, packet.is_keyframe, bytes(packet))


class ReplayChunks:
    """A file at its own pace, as if it were a camera."""

    def __init__(self, address: Address, clock: WatchClock, over: threading.Event) -> None:
        self._address, self._clock, self._over = address, clock, over
        self._container = Container(Path(address.target))
        self._chunks = FileChunks(self._container, address.view)
        self.stream, self.coding = self._container.stream, self._chunks.coding

    def close(self) -> None:
        self._container.close()

    def __iter__(self) -> Iterator[Chunk]:
        for chunk in self._chunks.stamp(self._packets(), self._clock.now()):
            if self._over.wait(chunk.due_s - self._clock.now()):
                return
            yield chunk

    def _packets(self) -> Iterator[av.Packet]:
        yield from self._container.packets()
        while self._address.loop and not self._over.is_set():
            self._chunks.stamper.restart()
            with Container(Path(self._address.target)) as again:
                yield from again.packets()
