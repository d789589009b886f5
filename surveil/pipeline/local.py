"""Reads a file with this machine's workers. While nobody is in view, idle cores decode later segments."""

import itertools
import weakref
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from surveil.core.results import Sighting
from surveil.pipeline.flow import Sightings, Workers, observe_file
from surveil.pipeline.planner import Method, segment_after
from surveil.pipeline.segments import MOST_SEGMENTS, Reading
from surveil.video.clock import Extent, Span
from surveil.video.picture import Frame
from surveil.video.reader import VideoFile

MOST_DECODERS = 4


class _Reading:
    def __init__(self, seen: Sightings, method: Method, span: Span, extent: Extent, ahead: bool) -> None:
        self._method = method
        (self.from_s, self.to_s), self.extent, self._seen = span, extent, seen
        self.closed = self._wanted = False
        self._thread = ThreadPoolExecutor(1, "read-ahead")
        self._early = self._thread.submit(self._read_ahead) if ahead else None

    def __iter__(self) -> Iterator[tuple[Frame | None, Sighting]]:
        self._wanted = True
        return itertools.chain(self._early.result() if self._early else (), self._seen)

    def close(self) -> None:
        self.closed = self._wanted = True
        self._thread.shutdown()
        self._seen.close()

    def _read_ahead(self) -> list[tuple[Frame | None, Sighting]]:
        """Keeps no pictures, so it stops at the first one that someone is in."""
        early, until_s = [], segment_after(self.from_s, MOST_SEGMENTS)
        for frame, sighting in self._seen:
            early.append((frame if (someone := self._method.shows_someone(sighting)) else None, sighting))
            if someone or self._wanted or sighting.time_s >= until_s:
                break
        return early


class Local:
    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        # Opening a short file and storing its results take as long as searching it.
        self.files_at_once = min(workers.size, MOST_DECODERS)
        self._readings: weakref.WeakSet[_Reading] = weakref.WeakSet()

    def read(self, video: VideoFile, method: Method, from_s: float, to_s: float, ahead: bool) -> Reading:
        seen = observe_file(video, (from_s, to_s), extent := Extent(), self._workers, method)
        self._readings.add(reading := _Reading(seen, method, (from_s, to_s), extent, ahead))
        return reading

    def has_room(self, waiting: int, quiet: bool) -> bool:
        return quiet and sum(not each.closed for each in self._readings.copy()) < self.files_at_once
