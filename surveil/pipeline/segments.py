"""Splits a file between readings that run at the same time, and joins what they see.

A reading starts on a segment, which depends on nothing before it. So the results are the same however the
file is split: among this machine's threads in `local`, or among other machines in `cluster`.
"""

from collections import deque
from collections.abc import Iterator
from typing import Protocol

from surveil.core.results import Look, Sighting
from surveil.pipeline.flow import Sightings
from surveil.pipeline.planner import SEGMENT_S, Method, segment_after
from surveil.video.clock import Extent, Span
from surveil.video.picture import Frame
from surveil.video.reader import VideoFile

MOST_SEGMENTS = 6  # In one reading. At most a minute's work is lost with it.
MOST_LEAD_IN_S = 60.0  # Without a known keyframe this near, a reading waits for the one before to find one.
QUIET_S = 5.0  # With nobody in view for this long, decoding sets the pace.
ASK_EVERY_S = 1.0  # How often a quiet file asks for room to read ahead.


class Reading(Protocol):
    from_s: float
    to_s: float
    extent: Extent

    def __iter__(self) -> Iterator[tuple[Frame | None, Sighting]]: ...

    def close(self) -> None: ...


class Engine(Protocol):
    files_at_once: int

    def read(self, video: VideoFile, method: Method, from_s: float, to_s: float, ahead: bool) -> Reading:
        """It may end before `to_s`, on a segment. With `ahead`, others come first but it starts now."""

    def has_room(self, waiting: int, quiet: bool) -> bool:
        """Whether to start one more reading ahead, in a file that has so many waiting."""


def read_file(
    engine: Engine, video: VideoFile, method: Method, span: Span, extent: Extent, number: int | None = None
) -> Sightings:
    """Every frame of the span in order, numbered on from the first or from `number`. It fills in `extent`."""
    readings, earlier = deque([engine.read(video, method, *span, ahead=False)]), Extent()
    ask_s, to_s = span[0] + ASK_EVERY_S, span[1]

    def read_ahead(now_s: float, quiet: bool) -> float:
        """Returns when to try again. Looking for a keyframe that is not there is dear."""
        while engine.has_room(len(readings) - 1, quiet):
            last, end_s = readings[-1], min(to_s, video.duration_s or 0)
            at_s = max(last.from_s, now_s)
            halfway = min(max(round((end_s - at_s) / 2 / SEGMENT_S), 1), MOST_SEGMENTS)
            from_s = last.to_s if last.to_s < to_s else segment_after(at_s, halfway)
            if from_s + SEGMENT_S > end_s or video.lead_in_s(from_s) > MOST_LEAD_IN_S:
                return from_s
            readings.append(engine.read(video, method, from_s, to_s, ahead=True))
        return now_s + ASK_EVERY_S

    try:
        while True:
            reading = readings[0]
            read_ahead(reading.from_s, quiet=False)
            for frame, sighting in reading:
                if len(readings) > 1 and sighting.time_s >= readings[1].from_s:
                    break
                if method.shows_someone(sighting):
                    ask_s = max(ask_s, sighting.time_s + QUIET_S)
                elif frame and sighting.time_s >= ask_s:
                    ask_s = read_ahead(sighting.time_s, quiet=True)
                extent.join(earlier, reading.extent)
                # Whoever starts inside a damaged file cannot know how many frames were lost before.
                number = sighting.frame if number is None else number
                # People's results are held back for seconds, and so many pictures would fill the memory.
                kept = method.spec.kind != "person" or sighting.look == Look.SEARCHED
                yield frame if kept else None, sighting._replace(frame=number)
                number += 1
            else:
                extent.join(earlier, reading.extent)
                if extent.end_s is not None or reading.to_s >= to_s:
                    return
            readings.popleft().close()
            earlier.join(earlier, reading.extent)
            if not readings:
                readings.append(engine.read(video, method, reading.to_s, to_s, ahead=False))
    finally:
        for reading in readings:
            reading.close()
