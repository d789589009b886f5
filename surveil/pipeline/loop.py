"""The one loop that serves files, cameras and the Python API: track, find events, and feed the sinks."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from typing import Protocol

from surveil.analysis.events import Event, EventFinder
from surveil.analysis.tracking.faces import FaceTracker
from surveil.analysis.tracking.people import PersonTracker
from surveil.analysis.tracking.tracker import Tracker
from surveil.core.results import FrameResult
from surveil.pipeline.flow import Sightings
from surveil.pipeline.planner import Method
from surveil.video.picture import Frame


class Sink(Protocol):
    """Whatever consumes a source's results. One thread calls it, in frame order."""

    def write(self, result: FrameResult, frame: Frame | None) -> None:
        """`frame` is None where another thread or machine decoded it, or the scan was resumed since."""

    def write_event(self, event: Event) -> None:
        """Called after the frame that begins, extends or ends it."""
        return

    def flush(self) -> None:
        """Finish what is in hand: a checkpoint follows, or a break in the frames."""
        return


def tracker_for(method: Method, live: bool = False) -> Tracker:
    """A camera's results are not held back."""
    spec, at_once = method.spec, {"look_ahead_s": 0.0} if live else {}
    if spec.kind == "person":
        return PersonTracker(spec.score, spec.sure_score, method.shapes, **at_once)
    return FaceTracker(spec.kind, spec.score, spec.sure_score, **at_once)


class Loop:
    def __init__(self, tracker: Tracker, events: EventFinder, sinks: Sequence[Sink] = ()) -> None:
        self.tracker, self._events, self._sinks = tracker, events, sinks
        self._frames: deque[Frame | None] = deque([None] * tracker.held)

    def run(self, sightings: Sightings) -> Iterator[FrameResult]:
        """Each result, once the sinks have had it. Call `finish` when no frames follow."""
        with closing(sightings):
            for frame, sighting in sightings:
                self._frames.append(frame)
                for result in self.tracker.update(sighting):
                    yield self.write(result, self._frames.popleft())

    def finish(self) -> list[FrameResult]:
        """Ends every track and the event, and gives the results that the tracker still held."""
        results = [self.write(result, self._frames.popleft()) for result in self.tracker.finish()]
        self.flush()
        self._write_events(self._events.end())
        return results

    def write(self, result: FrameResult, frame: Frame | None = None) -> FrameResult:
        for sink in self._sinks:
            sink.write(result, frame)
        self._write_events(self._events.update(result.stored_time_s, result.count))
        return result

    def flush(self) -> None:
        for sink in self._sinks:
            sink.flush()

    def _write_events(self, events: Iterable[Event]) -> None:
        for event, sink in itertools.product(events, self._sinks):
            sink.write_event(event)
