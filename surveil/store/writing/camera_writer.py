"""Writes a camera's run. What the camera's thread calls only ever touches memory."""

import threading
from collections import deque
from collections.abc import Callable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from surveil.analysis.events import Event
from surveil.core.limits import MAX_FRAME_INTERVAL_S
from surveil.core.results import FrameResult
from surveil.store.database import StoreError
from surveil.store.folder import as_text
from surveil.store.records import Gap, Span
from surveil.store.writing.index import Index
from surveil.store.writing.rows import PendingRows
from surveil.store.writing.templates import TemplateSampler
from surveil.store.writing.writer import Writer, clip_name
from surveil.video.picture import Frame

MAX_WAITING_BYTES = 8 << 20  # Hours of a busy camera, should the index stay out of reach.
MAX_WAITING_PICTURES = 200
DROPPED_S = 0.09  # A shorter run of dropped frames lies between two searches, and hides nobody.
SILENCE_S, SILENCE_FRAMES = 0.4, 3


class CameraWriter(Writer):
    """Its rows and pictures wait until another thread calls `commit`. `due` is set when they should not."""

    def __init__(
        self, name: str, method: Mapping[str, Any], start: Callable[[], datetime], due: threading.Event
    ) -> None:
        super().__init__(as_text(name), method["kind"], PendingRows(max_bytes=MAX_WAITING_BYTES))
        self.method, self._start, self._due = method, start, due
        self._outage: tuple[float, str] | None = None
        self._frame, self._interval_s = 0, MAX_FRAME_INTERVAL_S / SILENCE_FRAMES
        self._pictures: deque[tuple[str, bytes, str, int | None]] = deque(maxlen=MAX_WAITING_PICTURES)
        self._clips: deque[tuple[Path, int, float]] = deque()
        self._stored_start = 0.0
        self._sampler = TemplateSampler()
        self.begun = 0
        """How many runs it has begun: none until the index is reached, and another for each that is lost."""

    @property
    def start(self) -> datetime:
        return self._start()

    @property
    def unstored(self) -> Span:
        return self._rows.unstored

    def write(self, result: FrameResult, frame: object = None) -> None:
        outage, self._outage = self._outage, None
        if outage:
            self.gap(outage[0], result.time_s, Gap.OUTAGE, outage[1])
            self._due.set()
        elif self.last_s is not None:
            self._note_hole(self.last_s, result)
        self._frame = result.frame
        super().write(result)
        if self.kind == "person" and isinstance(frame, Frame):
            for track, template in self._sampler.sample_frame(result, frame.picture).items():
                self._rows.put("track_templates", track, track, *template.box, template.patch)

    def write_event(self, event: Event) -> None:
        super().write_event(event)
        if event.ended or event.start_s == event.end_s:
            self._due.set()

    def outage(self, start_s: float, now_s: float, reason: str) -> None:
        """Call it again and again while the camera is away. The next frame ends it."""
        is_new = self._outage is None
        self._outage = self._outage[0] if self._outage else start_s, reason
        self.gap(self._outage[0], now_s, Gap.OUTAGE, reason)
        if is_new:
            self._due.set()

    def save_picture(self, name: str, jpeg: bytes, role: str, number: int | None = None) -> None:
        self._pictures.append((name, jpeg, role, number))

    def new_clip(self, event: int, start_s: float) -> Path:
        """It is listed at the next commit, since the packets will not wait for a locked index."""
        if not self.begun:
            raise StoreError("The index has not been reached yet.")
        self._clips.append((path := self._create(clip_name(event)), event, start_s))
        self._due.set()
        return path

    def commit(self, index: Index) -> None:
        """`index` may be another than last time. If it lacks the run, a new one begins."""
        if not self.begun or index.database is not self._database:
            if not (self.begun and index.resume_camera(self.id, self.folder, self._stored_start)):
                self.id, self.folder = index.begin_camera(self.name, self.method, self.start)
                self._stored_start, self.begun = self.start.timestamp(), self.begun + 1
            self._database = index.database
        while self._clips:
            path, event, start_s = self._clips[0]
            if path.is_relative_to(self.folder) and path.exists():
                self._list(clip_name(event), "clip", event, start_s)
            self._clips.popleft()
        self._rows.commit(
            self._database, self.id, start=(start := self.start.timestamp()), settings=self.method["settings"]
        )
        self._stored_start = start
        for _ in range(len(self._pictures)):
            super().save_picture(*self._pictures.popleft())

    def _note_hole(self, last_s: float, result: FrameResult) -> None:
        passed_s, frames = result.time_s - last_s, max(result.frame - self._frame, 1)
        if frames > 1 and passed_s - passed_s / frames > DROPPED_S:
            step_s = min(passed_s / frames, self._interval_s)
            self.gap(last_s + step_s, result.time_s, Gap.MISSED, "frames were dropped to keep up")
        elif passed_s > max(SILENCE_S, SILENCE_FRAMES * self._interval_s):
            self.gap(last_s + self._interval_s, result.time_s, Gap.MISSED, "no frame was analysed")
        self._interval_s = max(passed_s / frames, 0.001)
