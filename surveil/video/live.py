"""One connection to a camera, or one replay of a file.

A thread reads packets and does nothing else, so it is never behind: clips are whole and arrival times are
true even when decoding cannot keep up. Decoding, on the caller's thread, then skips to a later keyframe.
The caller never waits inside FFmpeg, so it notices a stall and a request to stop whatever the device does.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

from surveil.core.limits import MAX_FRAME_INTERVAL_S
from surveil.errors import InputError
from surveil.video.cameras import OPEN_TIMEOUT_S, STALLED, Address
from surveil.video.chunks import CameraChunks, ReplayChunks
from surveil.video.decoder import ChunkDecoder
from surveil.video.live_clock import WatchClock
from surveil.video.packets import Chunk, Compressor, PacketRing
from surveil.video.picture import Frame

POLL_S = 0.1
SKIP_AT_KEYFRAME_S = 0.5
MAX_BACKLOG_S = 2.0
KEYFRAME_S = 45.0  # Cameras that save bandwidth send one every 20 or 30 s.
STALL_S, STALL_FRAMES = 4.0, 2.5  # A camera has stalled when both have passed with no packet,
PACE_PACKETS = 10  # by the longest wait for one of the last so many.
HANG_UP_S = 0.5


class _Waiting(NamedTuple):
    chunk: Chunk
    arrived_s: float
    skipped: int
    """How many were passed over just before it."""


class Backlog:
    """The chunks that wait to be decoded. Before the first keyframe, and after a skip, none is let in."""

    def __init__(self) -> None:
        self.closed, self.skipped = False, 0
        self._chunks: deque[_Waiting] = deque()
        self._changed = threading.Condition()
        self._begun = False

    def put(self, chunk: Chunk, arrived_s: float) -> None:
        with self._changed:
            limit_s = SKIP_AT_KEYFRAME_S if chunk.key else MAX_BACKLOG_S
            if self._chunks and arrived_s - self._chunks[0].arrived_s > limit_s:
                self.skipped += sum(1 + waiting.skipped for waiting in self._chunks)
                self._chunks.clear()
            if chunk.key or (self._begun and not self.skipped):
                self._chunks.append(_Waiting(chunk, arrived_s, self.skipped))
                self._begun, self.skipped = True, 0
                self._changed.notify()
            elif self._begun:
                self.skipped += 1

    def close(self) -> None:
        with self._changed:
            self.closed = True
            self._changed.notify()

    def get(self, timeout_s: float) -> _Waiting | None:
        with self._changed:
            self._changed.wait_for(lambda: self._chunks or self.closed, timeout_s)
            return self._chunks.popleft() if self._chunks else None

    def __len__(self) -> int:
        return len(self._chunks)


class Connection:
    """Iterate over it once. It ends with its file, with `stop`, or with a `failure` that says why.

    `ring` holds the last `keep_s` seconds from the first picture on; with `None`, nothing is kept.
    """

    ring: PacketRing

    def __init__(
        self,
        address: Address,
        clock: WatchClock,
        stop: threading.Event,
        keep_s: float | None = None,
        skipped: Callable[[int], None] = lambda _: None,
    ) -> None:
        self._address, self._clock, self._stop, self._keep_s = address, clock, stop, keep_s
        self._backlog, self._skipped = Backlog(), skipped
        self._waits: deque[float] = deque(maxlen=PACE_PACKETS)
        self._over = threading.Event()
        self.failure: str | None = None
        self._read_failure: str | None = None
        self._compressor: Compressor | None = None
        self._packet_due_s = time.monotonic() + OPEN_TIMEOUT_S + 1
        self._picture_s, self._has_begun = time.monotonic(), False
        self.keyframes: deque[float] = deque(maxlen=2)
        """The times of the last two."""

    def __iter__(self) -> Generator[Frame]:
        reader = threading.Thread(target=self._read, name="reader", daemon=True)
        reader.start()
        try:
            yield from self._decode()
            self.failure = None if self._stop.is_set() else self._read_failure
        except InputError as error:
            self.failure = self._address.describe_error(error)
        finally:
            self._over.set()
            self._skipped(self._backlog.skipped)
            reader.join(HANG_UP_S)

    def _read(self) -> None:
        kind = ReplayChunks if self._address.kind == "file" else CameraChunks
        last_s = time.monotonic()  # Opening has waited for the first packets, and that counts too.
        try:
            with closing(kind(self._address, self._clock, self._over)) as source:
                self.coding = source.coding
                self._decoder = ChunkDecoder(source.coding, source.stream.codec_context)
                self._raw = source.stream.codec_context.name == "rawvideo"
                self.ring = PacketRing(source.coding, self._keep_s or 0)
                for chunk in source:
                    if self._keep_s is not None and not self._raw:
                        self.ring.add(chunk)
                    self._backlog.put(chunk, now_s := time.monotonic())
                    self.keyframes.extend([chunk.time_s] * chunk.key)
                    self._waits.append(now_s - last_s)
                    self._packet_due_s, last_s = now_s + self._patience_s, now_s
        except Exception as error:  # Whatever it is, its text may hold the address.
            self._read_failure = self._address.describe_error(error)
        finally:
            self._backlog.close()

    def _decode(self) -> Iterator[Frame]:
        arrived = 0.0
        while not self._stop.is_set() and not (self._backlog.closed and not self._backlog):
            frames: list[Frame] = []
            if waiting := self._backlog.get(POLL_S):
                arrived = waiting.arrived_s
                if waiting.skipped:
                    yield from (self._captured(frame, arrived) for frame in self._decoder.decode(None))
                    self._skipped(waiting.skipped)
                    self._picture_s = time.monotonic()
                frames += self._decoder.decode(waiting.chunk)
            self._check_alive(bool(frames))
            yield from (self._captured(frame, arrived) for frame in frames)
            if frames:  # The time for which the pipeline kept us is not the camera's.
                self._picture_s = time.monotonic()
        if arrived:
            yield from (self._captured(frame, arrived) for frame in self._decoder.decode(None))

    @property
    def _patience_s(self) -> float:
        waits = self._waits.copy()
        known_s = max(STALL_S, STALL_FRAMES * max(waits)) if len(waits) > 2 else MAX_FRAME_INTERVAL_S
        return min(known_s, MAX_FRAME_INTERVAL_S)

    def _check_alive(self, has_picture: bool) -> None:
        now_s = time.monotonic()
        if has_picture:
            self._has_begun = True
        elif self._address.kind != "file":
            if now_s > self._packet_due_s and not self._backlog:
                raise InputError(STALLED)
            needs_keyframe = self._backlog.skipped or not self._has_begun
            if now_s - self._picture_s > (KEYFRAME_S if needs_keyframe else 2 * self._patience_s):
                raise InputError("what arrives cannot be decoded")

    def _captured(self, frame: Frame, arrived: float) -> Frame:
        # The stream's header, which each clip starts with, describes the old size.
        if self.coding.latest_size != self.coding.size and self._address.kind != "file":
            raise InputError("the picture changed size, to {}x{}".format(*self.coding.latest_size))
        if self._raw and self._keep_s is not None:
            if self._compressor is None:
                self._compressor = Compressor(frame.picture)
                self.ring = PacketRing(self._compressor.coding, self._keep_s)
            self.ring.add(self._compressor.compress(frame.picture, frame.time_s))
        return replace(frame, arrived=arrived)
