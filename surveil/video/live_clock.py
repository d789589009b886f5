"""Gives the packets of a live source their times."""

import math
import threading
import time
from datetime import UTC, datetime

from surveil.video.packets import TICK

STEP_S = 2.0
DRIFT_WINDOW_S = 2.0
JUMP_BACK_S = 1.0
REORDER_TICKS = round(0.25 / TICK)


class WatchClock:
    """Seconds since `start`. They never run backwards, and they follow the calendar across a suspend.

    When the calendar is set back, it was wrong before, so `start` moves back with it.
    """

    def __init__(self) -> None:
        self._start, self._origin = time.time(), time.monotonic()
        self._set_back_s = 0.0
        self._lock = threading.Lock()

    @property
    def start(self) -> datetime:
        self.now()
        return datetime.fromtimestamp(self._start, UTC)

    def now(self) -> float:
        with self._lock:
            step_s = time.time() - self._start - ((steady := time.monotonic()) - self._origin)
            if abs(step_s) > STEP_S:
                # A step forward first undoes earlier steps back, which were then the mistake.
                moved_s = min(step_s, self._set_back_s)
                self._start, self._set_back_s = self._start + moved_s, self._set_back_s - moved_s
                self._origin -= step_s - moved_s
            return steady - self._origin


class Stamper:
    """Turns a source's timestamps, which may be missing or jump, into ticks that a muxer accepts."""

    def __init__(self, reorders: bool, jump_ahead_s: float) -> None:
        self._jump_ahead_s = jump_ahead_s
        self._reorder = REORDER_TICKS if reorders else 0
        self._shift: int | None = None
        self._top = 0
        self._dts: int | None = None

    def restart(self) -> None:
        """The next packet follows on from the last, whatever its timestamp."""
        self._shift = None

    def stamp(self, pts: int | None, dts: int | None, step: int) -> tuple[int, int]:
        """`step` is how long after the last packet this one belongs, if its own time is of no use."""
        if pts is None:
            pts, dts = self._top + max(step, 1), None
        else:
            if self._shift is None or self._jumps((pts if dts is None else dts) + self._shift):
                self._shift = self._top + max(step, 1) - pts
            pts, dts = pts + self._shift, None if dts is None else dts + self._shift
        self._top = max(self._top, pts)
        if dts is None:
            dts = pts - self._reorder
        self._dts = min(dts, pts) if self._dts is None else max(min(dts, pts), self._dts + 1)
        return max(pts, self._dts), self._dts

    def _jumps(self, dts: int) -> bool:
        return self._dts is not None and not -JUMP_BACK_S < (dts - self._dts) * TICK < self._jump_ahead_s


class Offset:
    """Ties a camera's clock to ours. The packet that came quickest tells their difference best.

    So frames keep their even spacing through network jitter, and a drifting camera is followed.
    """

    def __init__(self) -> None:
        self._offset_s = math.inf
        self._least_s = math.inf
        self._window_ends_s = 0.0

    def place(self, pts: int, now_s: float) -> float:
        source_s = float(pts * TICK)
        self._least_s = min(self._least_s, now_s - source_s)
        self._offset_s = min(self._offset_s, self._least_s)
        if now_s >= self._window_ends_s:
            self._offset_s, self._least_s = self._least_s, math.inf
            self._window_ends_s = now_s + DRIFT_WINDOW_S
        return source_s + self._offset_s
