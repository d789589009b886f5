"""A camera's frames, by the live policy: what has waited too long for the pool is dropped."""

import threading
import time
from collections.abc import Iterator
from dataclasses import replace

from surveil.core.status import SourceStatus
from surveil.video.cameras import SHA_DIGEST, WRONG_PASSWORD, Address
from surveil.video.live import Connection
from surveil.video.live_clock import WatchClock
from surveil.video.picture import Frame

SHORTEST_BATCH_S, LONGEST_BATCH_S = 0.1, 0.25
BEHIND_S = 0.15
# From a frame that has waited this long, all are dropped until one is this fresh.
STALE_S, FRESH_S = 0.4, 0.25
FIRST_RETRY_S, LAST_RETRY_S = 0.5, 8.0
LAST_LOGIN_RETRY_S = 120.0  # Cameras lock an account after a few wrong passwords in a row.
STEADY_S = 10.0  # After a connection that lasted this long, the back-off starts afresh.


def batch_length(cameras: int, workers: int) -> float:
    """Short batches mean little delay, long ones fewer searches, which counts once cameras share a core."""
    return min(SHORTEST_BATCH_S * max(cameras / workers, 1), LONGEST_BATCH_S)


def next_pause(pause_s: float, lasted_s: float, failure: str) -> float:
    """How long to wait before the next try, given the last wait and how long pictures then came."""
    if lasted_s >= STEADY_S:
        return FIRST_RETRY_S
    if failure in (WRONG_PASSWORD, SHA_DIGEST):
        return min(max(2 * pause_s, LAST_RETRY_S), LAST_LOGIN_RETRY_S)
    return min(max(2 * pause_s, FIRST_RETRY_S), LAST_RETRY_S)


class Feed:
    """Frames are numbered as they come, so the dropped ones leave holes.

    `keep_s` of packets are kept for clips.
    """

    connection: Connection

    def __init__(
        self, address: Address, status: SourceStatus, stop: threading.Event, keep_s: float | None = None
    ) -> None:
        self._address, self._status, self._stop, self._keep_s = address, status, stop, keep_s
        self.clock = WatchClock()

    def is_behind(self) -> bool:
        """Whether the latest result came so late that, without fewer searches, frames will be lost."""
        return bool(self._status.delays_s) and self._status.delays_s[-1] > BEHIND_S

    def connect(self) -> Iterator[Frame]:
        """Until the connection ends."""
        self.connection = Connection(self._address, self.clock, self._stop, self._keep_s, self._drop)
        return self._fresh(self.connection)

    def _fresh(self, connection: Connection) -> Iterator[Frame]:
        limit_s = STALE_S
        for frame in connection:
            if time.monotonic() - frame.arrived > limit_s:
                limit_s = FRESH_S
                self._drop(1)
            else:
                limit_s, frame = STALE_S, replace(frame, number=self._status.read.total)
                self._status.read.tick()
                yield frame

    def _drop(self, frames: int) -> None:
        self._status.read.tick(frames)
        self._status.dropped += frames
