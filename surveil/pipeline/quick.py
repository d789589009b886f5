"""Looks at a file's keyframes alone, to find the spans that need no full analysis."""

import heapq
import math
from bisect import bisect_left, bisect_right
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from itertools import islice, pairwise

from surveil.analysis.masks import search_cells
from surveil.pipeline.flow import Workers, in_thread, observe
from surveil.pipeline.local import MOST_DECODERS
from surveil.pipeline.motion import Motion
from surveil.pipeline.planner import Method, Planner
from surveil.video.clock import Anchor, Span, seconds
from surveil.video.picture import Frame
from surveil.video.reader import VideoFile

LARGE_CHANGE = 0.01  # Of the picture. A burnt-in clock changes less, and only has the keyframe searched.
SEARCH_EVERY_S = 20.0  # Even if nothing has changed.
MARGIN_S = 2.0  # Someone who enters or leaves is not found at first, though they are in view.


def keyframe_spans(
    workers: Workers, video: VideoFile, method: Method, span: Span
) -> Generator[tuple[Span, bool]]:
    """Each span from one keyframe to the next, and whether nothing calls for a look between the two.

    They end where the file's packets stop telling the frames' times.
    """
    video.survey(span[1])
    anchors = [each for each in video.anchors if span[0] <= seconds(each.time_ns) < span[1]]
    if len(anchors) < 2:
        return
    changed: dict[float, bool] = {}
    frames = _worth_a_search(_keyframes(video, anchors, workers.size), method, changed)
    # Each keyframe is a segment of its own, and so is searched in full.
    with closing(observe(frames, workers, Planner(method, segment_s=1))) as sightings:
        searches = ((each.time_s, method.shows_someone(each)) for _, each in sightings)
        times = [seconds(each.time_ns) for each in anchors]
        yield from _with_margins(times, _wanted(times, searches, changed))


def _keyframes(video: VideoFile, anchors: list[Anchor], cores: int) -> Iterator[Frame]:
    """In order, from decoders that take them in turn."""
    count = min(cores, MOST_DECODERS, len(anchors))
    with ExitStack() as stack:
        shares = [in_thread(video.keyframes(anchors[first::count]), 1) for first in range(count)]
        yield from heapq.merge(
            *(stack.enter_context(closing(each)) for each in shares), key=lambda frame: frame.time_s
        )


def _worth_a_search(frames: Iterable[Frame], method: Method, changed: dict[float, bool]) -> Iterator[Frame]:
    """Notes of every frame whether much has `changed` since the one before."""
    motion, searched_s = None, -math.inf
    for frame in frames:
        picture = frame.picture
        if motion is None or picture.layout.shown != motion.size:
            motion = Motion(picture, search_cells(method.shapes, picture.width, picture.height), frame.time_s)
            changed[frame.time_s], searched_s = searched_s > -math.inf, -math.inf
        else:
            motion.take(picture, search_moved=False)
            changed[frame.time_s] = bool(motion.clearly_changed.sum() > LARGE_CHANGE * motion.allowed.sum())
        if motion.clearly_changed.any() or frame.time_s - searched_s >= SEARCH_EVERY_S:
            searched_s = frame.time_s
            yield frame


def _wanted(
    times: list[float], searches: Iterator[tuple[float, bool]], changed: dict[float, bool]
) -> Iterator[bool]:
    """For each keyframe: whether it shows a person or a change, or could not be decoded."""
    someone, coming = False, next(searches, None)
    for time_s in times:
        if coming and coming[0] == time_s:
            someone, coming = coming[1], next(searches, None)
        yield someone or changed.pop(time_s, True)


def _with_margins(times: list[float], wanted: Iterator[bool]) -> Iterator[tuple[Span, bool]]:
    known: list[bool] = []
    for start_s, end_s in pairwise(times):
        first, end = bisect_left(times, start_s - MARGIN_S), bisect_right(times, end_s + MARGIN_S)
        known += islice(wanted, end - len(known))
        yield (start_s, end_s), not any(known[first:end])
