"""Tells the log and the receivers what happens to a camera."""

import logging
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta

from surveil.alerts.alert import Alert, Send
from surveil.analysis.events import Event
from surveil.core.results import FrameResult
from surveil.core.status import SourceStatus, State
from surveil.pipeline.loop import Sink
from surveil.video.picture import Frame

PEOPLE_AFTER_S = 60.0  # A shorter outage is not worth a message to a phone.
LOAD_SECONDS = 10
OVERLOADED, KEEPING_UP = 0.1, 0.02  # The share of frames dropped in that time.
OVERLOAD_ADVICE = (
    "Use the cameras' sub-streams, lower their rates, or raise min_size; `surveil check` says more"
)

log = logging.getLogger(__name__)


class Announcer(Sink):
    """`start` gives the time from which the camera's times count."""

    def __init__(
        self,
        status: SourceStatus,
        start: Callable[[], datetime],
        clip_of: Callable[[Event], str | None],
        send: Send,
    ) -> None:
        self._status, self._start, self._clip_of, self._send = status, start, clip_of, send
        self._announced = 0
        self._outage: tuple[float, Alert] | None = None
        self._people_know = False
        self._loads: deque[tuple[int, int, int]] = deque(maxlen=LOAD_SECONDS)

    def write(self, result: FrameResult, frame: Frame | None) -> None:
        name = self._status.name
        if self._status.state is State.OFFLINE:
            people = None if self._people_know else ()
            self._outage, self._people_know = None, False
            self._tell(Alert("camera_online", f"{name}: back online.", name, people=people))
        self._status.state, self._status.detail = State.LIVE, ""

    def write_event(self, event: Event) -> None:
        if not event.ended and event.number == self._announced:
            return
        name, clip, self._announced = self._status.name, self._clip_of(event), event.number
        time, length_s = self._start() + timedelta(seconds=event.end_s), round(event.end_s - event.start_s, 1)
        if event.ended:
            text = f"{name}: event {event.number} ended after {length_s} s, peak count {event.peak_count}."
            self._tell(Alert("event_ended", text, name, time, event.peak_count, length_s, clip))
        else:
            text = f"{name}: event {event.number} started."
            self._tell(Alert("event_started", text, name, time, event.peak_count, clip=clip))

    def offline(self, reason: str) -> None:
        """Once an outage for the receivers, and once for each new reason in the log."""
        status = self._status
        alert = Alert("camera_offline", f"{status.name}: offline: {reason}.", status.name)
        if reason != status.detail:
            log.warning("%s", alert.text)
        if status.state is not State.OFFLINE:
            status.outages += 1
            self._outage = time.monotonic(), alert
            self._send(alert)
        status.state, status.detail = State.OFFLINE, reason

    def tick(self) -> None:
        """Tells what only time can. Another thread calls it, several times a second."""
        status, now = self._status, time.monotonic()
        if (outage := self._outage) and not self._people_know and now - outage[0] >= PEOPLE_AFTER_S:
            self._people_know = True
            text = f"{status.name} has been offline for a minute: {status.detail}."
            self._send(replace(outage[1], text=text, programs=False, people=None))
        if not self._loads or int(now) > self._loads[-1][0]:
            self._loads.append((int(now), status.read.total, status.dropped))
            self._check_load()

    def _check_load(self) -> None:
        status, (_, read, dropped), name = self._status, self._loads[0], self._status.name
        share = (status.dropped - dropped) / max(status.read.total - read, 1)
        if not status.overloaded and share > OVERLOADED and len(self._loads) >= LOAD_SECONDS / 2:
            text = (
                f"{name}: overloaded: {share:.0%} of its frames are dropped, so counts are too low. "
                f"{OVERLOAD_ADVICE}."
            )
            self._tell(Alert("camera_overloaded", text, name), logging.WARNING)
            status.overloaded = True
        elif status.overloaded and share < KEEPING_UP:
            self._tell(Alert("camera_keeping_up", f"{name}: no longer overloaded.", name))
            status.overloaded = False

    def _tell(self, alert: Alert, level: int = logging.INFO) -> None:
        log.log(level, "%s", alert.text)
        self._send(alert)
