"""Holds each alert until each of its receivers has taken it. It works from memory; the index keeps a copy."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Sequence

from surveil.alerts.alert import Alert, Receiver
from surveil.config.settings import Retention
from surveil.core.closing import Closing
from surveil.store.records import Letter
from surveil.store.writing.outbox import MAX_AGE_S, OutboxRows

MAX_WAITING, MAX_PICTURES = 1000, 50  # For each receiver.
MIN_RETRY_DELAY_S = 0.5
CLOSE_S = 3.0

log = logging.getLogger(__name__)


class _Queue:
    """One receiver's letters, which a thread of its own delivers in order."""

    def __init__(self, receiver: Receiver, max_age_s: float, changed: Callable[[], None]) -> None:
        self.receiver, self._max_age_s, self._changed = receiver, max_age_s, changed
        self.letters: deque[Letter] = deque()
        self._condition, self._closed = threading.Condition(), False
        self._overflowed = False
        threading.Thread(target=self._run, name="outbox", daemon=True).start()

    def put(self, *letters: Letter, first: bool = False) -> None:
        with self._condition:
            every = [*letters, *self.letters] if first else [*self.letters, *letters]
            if len(every) > MAX_WAITING and not self._overflowed:
                log.warning(
                    "%s: over %d alerts wait, so the oldest are lost.", self.receiver.health.name, MAX_WAITING
                )
            self._overflowed = len(every) > MAX_WAITING
            for at in [at for at, letter in enumerate(every) if letter.picture][:-MAX_PICTURES]:
                every[at] = every[at]._replace(picture=None)
            self.letters = deque(every[-MAX_WAITING:])
            self._condition.notify_all()

    def close(self, deadline: float) -> None:
        with self._condition:
            self._condition.wait_for(lambda: not self.letters, deadline - time.monotonic())
            self._closed = True
            self._condition.notify_all()

    def _run(self) -> None:
        """The back-off is the receiver's: a refused alert is removed, but only a success resets the delay."""
        backoff_s = delay_s = 0.0
        while letter := self._wait_for_next(delay_s):
            if time.time() - letter.stored > self._max_age_s:
                self._remove(letter)
                delay_s = 0.0
                continue
            if is_done := self.receiver.deliver(letter.alert, letter.picture):
                self._remove(letter)
            if is_done and not self.receiver.health.problem:
                backoff_s = 0.0
            else:
                backoff_s = min(max(2 * backoff_s, MIN_RETRY_DELAY_S), self.receiver.max_retry_delay_s)
            delay_s = backoff_s

    def _remove(self, letter: Letter) -> None:
        with self._condition:
            self.letters = deque(other for other in self.letters if other.id != letter.id)
            self._condition.notify_all()
        self._changed()

    def _wait_for_next(self, delay_s: float) -> Letter | None:
        with self._condition:
            self._condition.wait_for(lambda: self._closed, delay_s)
            self._condition.wait_for(lambda: self._closed or self.letters)
            return None if self._closed else self.letters[0]


class Outbox(Closing):
    """It takes over what an ended command left for these receivers about these `cameras`."""

    def __init__(self, receivers: Sequence[Receiver], cameras: Collection[str], limits: Retention) -> None:
        self.changed = threading.Event()
        """Set when the copy in the index is out of date."""
        self.rows, self._cameras = OutboxRows(self._waiting, self._adopt), {None, *cameras}
        max_age_s = min(MAX_AGE_S, (limits.max_age_days or MAX_AGE_S) * 86400)
        self._queues = {each.name: _Queue(each, max_age_s, self.changed.set) for each in receivers}

    def send(self, alert: Alert) -> None:
        """Returns at once, whatever state the receivers and the index are in."""
        for name, queue in self._queues.items():
            if queue.receiver.wants(alert):
                picture = alert.picture if queue.receiver.takes_pictures else None
                queue.put(Letter(alert.id, name, alert.camera, time.time(), alert.to_json(), picture))
                self.changed.set()

    def close(self) -> None:
        """What has not left within a few seconds stays for the next start."""
        deadline = time.monotonic() + CLOSE_S
        for queue in self._queues.values():
            queue.close(deadline)

    def _waiting(self) -> list[Letter]:
        return [letter for queue in self._queues.values() for letter in queue.letters]

    def _adopt(self, left: list[Letter]) -> list[Letter]:
        taken = [each for each in left if each.receiver in self._queues and each.camera in self._cameras]
        if others := [each for each in left if each.receiver in self._queues and each not in taken]:
            names = ", ".join(sorted({str(each.camera) for each in others}))
            log.warning("%d alerts wait for a watch of %s, and are not sent by this one.", len(others), names)
        # After its disk has been away, the index may hold our own.
        waiting = {(each.id, each.receiver) for each in self._waiting()}
        for name, queue in self._queues.items():
            own = (each for each in taken if each.receiver == name and (each.id, name) not in waiting)
            queue.put(*own, first=True)
        return taken
