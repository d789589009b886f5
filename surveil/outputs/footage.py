"""A run's pictures: from its original file where that still is, and from its clips otherwise."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property

from surveil.core.results import FrameResult
from surveil.errors import InputError
from surveil.store.contents import sha256_of
from surveil.store.queries.run import Run
from surveil.store.records import Span
from surveil.video.picture import Frame
from surveil.video.reader import VideoFile
from surveil.video.sequence import open_video
from surveil.video.view import View

CLIP_REACH_S = 60.0  # No clip starts or ends further than this from its event.
ROUNDING_S = 0.0006  # The index keeps milliseconds.
NEAR_S = 0.5


class Footage:
    """`pattern` is the config's `name_time`."""

    def __init__(self, run: Run, pattern: str | None) -> None:
        self.run, self._pattern = run, pattern

    @cached_property
    def original(self) -> VideoFile | None:
        """Never another recording that has taken its name."""
        run = self.run
        for path in filter(None, run.names):
            with suppress(InputError, OSError):
                video = open_video(path, View.stored(run.settings), self._pattern)
                if sha256_of(run.database, path, video.files, remember=False) == run.sha256:
                    return video
                if run.marks and video.marks().startswith(run.marks):
                    return video
        return None

    def frames(self, span: Span) -> Iterator[Frame]:
        """With the run's times. There are none where no clip was kept."""
        if self.original:
            yield from self.original.frames(max(span.start_s - ROUNDING_S, 0), span.end_s - ROUNDING_S)
            return
        from_s = span.start_s - ROUNDING_S
        for event in self.run.stored_events(Span(span.start_s - CLIP_REACH_S, span.end_s + CLIP_REACH_S)):
            if event.clip and event.clip_start_s is not None and event.clip_start_s < span.end_s:
                with suppress(InputError):  # It may have just been begun, or removed.
                    clip, shift_s = VideoFile(self.run.recordings / event.clip), event.clip_start_s
                    if clip.duration_s and shift_s + clip.duration_s + NEAR_S < from_s:
                        continue
                    for frame in clip.frames(max(from_s - shift_s, 0), span.end_s - ROUNDING_S - shift_s):
                        yield Frame(frame.number, frame.time_s + shift_s, frame.picture)
                        from_s = frame.time_s + shift_s + 2 * ROUNDING_S


def with_results(
    frames: Iterable[Frame], results: Iterator[FrameResult]
) -> Iterator[tuple[Frame, FrameResult | None]]:
    """Each with the nearest in time. A clip also has the frames that the analysis dropped."""
    current, following = None, next(results, None)
    for frame in frames:
        while following and abs(following.time_s - frame.time_s) <= abs(
            (current.time_s if current else math.inf) - frame.time_s
        ):
            current, following = following, next(results, None)
        yield frame, current if current and abs(current.time_s - frame.time_s) <= NEAR_S else None
