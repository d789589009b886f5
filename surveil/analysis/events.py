"""Cuts a stream of per-frame counts into events."""

import math
from dataclasses import dataclass, replace

from surveil.config.settings import EventSettings


@dataclass(frozen=True)
class Event:
    """`start_s` and `end_s` are the first and last frames with someone in them."""

    number: int
    start_s: float
    end_s: float
    peak_count: int
    ended: bool = False


class EventFinder:
    """To go on from an earlier run, give its `last` event and the time of its last frame."""

    def __init__(
        self,
        settings: EventSettings,
        last: Event | None = None,
        time_s: float = 0.0,
        max_silence_s: float = math.inf,
    ) -> None:
        self._settings, self._max_silence_s = settings, max_silence_s
        self._number = last.number if last else 0
        self._time_s = time_s
        self.event = last if last and not last.ended else None

    def update(self, time_s: float, count: int) -> tuple[Event, ...]:
        """The event that this frame ended, if any, and then the one that it began or extended."""
        changed = self.end() if self.event and self._is_over(self.event, time_s, count) else ()
        self._time_s = time_s
        if count and self.event:
            self.event = Event(self._number, self.event.start_s, time_s, max(self.event.peak_count, count))
        elif count:
            self._number += 1
            self.event = Event(self._number, time_s, time_s, count)
        return (*changed, self.event) if count and self.event else changed

    def end(self) -> tuple[Event, ...]:
        """End the open event, because no frames follow."""
        event, self.event = self.event, None
        return (replace(event, ended=True),) if event else ()

    def _is_over(self, event: Event, time_s: float, count: int) -> bool:
        if time_s - self._time_s > self._max_silence_s or (
            count and time_s - event.start_s >= self._settings.max_s
        ):
            return True
        # In a time-lapse, the wait between two frames with someone in both is no sign of a clear scene.
        seen_clear = not count or self._time_s > event.end_s
        return seen_clear and round(time_s - event.end_s, 6) >= self._settings.clear_s
