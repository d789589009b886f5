"""What a running command is doing. The pipeline writes it; the dashboard, web view and metrics read it.

Each field has one writing thread and is replaced whole, so readers need no lock and never hold up a writer.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple, Protocol

from surveil.core.arrays import Image
from surveil.core.limits import MAX_FRAME_INTERVAL_S
from surveil.core.results import FrameResult
from surveil.core.stages import StageLog
from surveil.core.times import parse_time

RATE_WINDOW_S = 3.0
HISTORY_POINTS = 120
DELAY_SAMPLES = 256
KEPT_EVENTS = 50
CHART_MINUTES = 60
STALE_S = 3.0


class State(StrEnum):
    CONNECTING = "connecting"
    LIVE = "live"
    OFFLINE = "offline"
    SCANNING = "scanning"
    ENDED = "ended"


class Links(NamedTuple):
    """To the web app. `edit` is there if its token is new at this start."""

    view: str
    edit: str | None

    def lines(self) -> str:
        return f"Web view: {self.view}" + (
            f"\nTo change zones and rules too: {self.edit}" if self.edit else ""
        )


class Viewable(Protocol):
    def bgr(self) -> Image: ...


class Meter:
    """Counts frames, and gives their rate over the last few seconds."""

    def __init__(self) -> None:
        self.total = 0
        self._marks: deque[tuple[float, int]] = deque(maxlen=64)

    def tick(self, frames: int = 1) -> None:
        now = time.monotonic()
        self.total += frames
        if not self._marks or now - self._marks[-1][0] > 0.1:
            self._marks.append((now, self.total))

    @property
    def rate(self) -> float:
        now = time.monotonic()
        marks = [mark for mark in self._marks.copy() if now - mark[0] <= RATE_WINDOW_S]
        if not marks or now - marks[0][0] < 0.2:
            return 0.0
        return (self.total - marks[0][1]) / (now - marks[0][0])


@dataclass(eq=False)
class SourceStatus:
    """One camera or file. A file sets `span_s`, the seconds to be analysed, to show its progress."""

    name: str
    state: State = State.CONNECTING
    detail: str = ""
    start_s: float = 0.0
    span_s: float | None = None
    read: Meter = field(default_factory=Meter)
    analysed: Meter = field(default_factory=Meter)
    dropped: int = 0
    count: int = 0
    peak: int = 0
    events: int = 0
    in_event: bool = False
    outages: int = 0
    overloaded: bool = False
    zones: dict[str, int] = field(default_factory=dict)
    lines: dict[str, dict[str, int]] = field(default_factory=dict)
    """Today's crossings of each, by direction."""
    day_start: datetime = field(default_factory=lambda: parse_time("today").astimezone())
    """The local midnight from which `lines` counts.

    Write it before `lines` and read it after, so that a new day's zero is never paired with the old day.
    """
    has_totals: bool = True
    """False until the crossings that were stored earlier today are among those."""
    rules: dict[str, bool] = field(default_factory=dict)
    alert_picture: bytes | None = None
    minutes: dict[int, int] = field(default_factory=dict)
    """The peak count of each recent minute, counted from 1970, in which a camera's frames were analysed."""
    interval_s: float = 0.0
    analysed_at: float = 0.0
    """By `time.monotonic`."""
    delays_s: deque[float] = field(default_factory=lambda: deque(maxlen=DELAY_SAMPLES))
    history: deque[int] = field(default_factory=lambda: deque(maxlen=HISTORY_POINTS))
    """The peak count of each recent second of the source."""
    picture: tuple[Viewable, FrameResult] | None = None
    time_s: float = 0.0
    _first: tuple[float, float] | None = None

    def saw(self, result: FrameResult, delay_s: float | None = None) -> None:
        """Take in one analysed frame."""
        self.analysed.tick()
        self.count = result.count
        self.peak = max(self.peak, result.count)
        if delay_s is not None:
            self.delays_s.append(delay_s)
            if self.minutes.get(minute := int(time.time() // 60), -1) < result.count:
                recent = {
                    each: peak for each, peak in self.minutes.items() if 0 < minute - each < CHART_MINUTES
                }
                self.minutes = recent | {minute: result.count}
        if self.history and int(result.time_s) == int(self.time_s):
            self.history[-1] = max(self.history[-1], result.count)
        else:
            self.history.append(result.count)
        self.interval_s = (
            min(result.time_s - self.time_s, MAX_FRAME_INTERVAL_S)
            if self.analysed_at
            else MAX_FRAME_INTERVAL_S / 2
        )
        self.time_s, self.analysed_at = result.time_s, time.monotonic()
        self._first = self._first or (time.monotonic(), result.time_s)

    def delay_s(self, share: float = 0.5) -> float | None:
        """The delay from capture to result that this share of the recent frames stayed within."""
        delays = sorted(self.delays_s.copy())
        return delays[int(share * (len(delays) - 1))] if delays else None

    @property
    def is_stale(self) -> bool:
        """Whether its last result is too old to stand for the present, at the pace of its frames."""
        return bool(self.analysed_at) and time.monotonic() - self.analysed_at > max(
            STALE_S, 2 * self.interval_s
        )

    @property
    def progress(self) -> float | None:
        return min(max(self.time_s - self.start_s, 0) / self.span_s, 1.0) if self.span_s else None

    @property
    def left_s(self) -> float | None:
        """How long the rest of a file will take at the pace so far."""
        if not self.span_s or self._first is None or self.time_s <= self._first[1]:
            return None
        pace = (time.monotonic() - self._first[0]) / (self.time_s - self._first[1])
        return max(self.start_s + self.span_s - self.time_s, 0) * pace


@dataclass(eq=False)
class EventStatus:
    """An event as the displays list it. `end_s` is `None` while it lasts."""

    source: str
    start_s: float
    peak_count: int
    end_s: float | None = None
    start: datetime | None = None
    rule: str | None = None
    """Set if it is no event, but the firing of this rule."""


@dataclass(eq=False)
class Board:
    """A whole command. A scan of many files sets `files_total` and counts `files_done`."""

    title: str
    recordings: Path
    sources: tuple[SourceStatus, ...] = ()
    events: deque[EventStatus] = field(default_factory=lambda: deque(maxlen=KEPT_EVENTS))
    alerts: deque[EventStatus] = field(default_factory=lambda: deque(maxlen=KEPT_EVENTS))
    stages: StageLog = field(default_factory=StageLog)
    files_total: int = 0
    files_done: int = 0
    stored_bytes: Callable[[], int] | None = None
    """Called now and then, from the dashboard's thread."""
    disk_warning: str = ""
    config_warning: str = ""
    link: str = ""
    started: float = field(default_factory=time.monotonic)
    _frames_removed: int = 0
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def frames(self) -> int:
        """How many have been analysed, over all sources."""
        return self._frames_removed + sum(source.analysed.total for source in self.sources)

    @contextmanager
    def showing(self, source: SourceStatus) -> Iterator[SourceStatus]:
        with self._lock:
            self.sources += (source,)
        try:
            yield source
        finally:
            with self._lock:
                self.sources = tuple(other for other in self.sources if other is not source)
                self._frames_removed += source.analysed.total

    def file_done(self) -> None:
        with self._lock:
            self.files_done += 1
