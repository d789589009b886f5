"""Hides people in footage that is to be handed on.

A miss is a leak, so it looks for them afresh in every frame.
"""

import math
from collections import deque
from collections.abc import Collection, Iterator
from concurrent.futures import Future
from typing import NamedTuple

import cv2
import numpy as np

from surveil.core import boxes
from surveil.core.arrays import Array, Image
from surveil.core.closing import Closing
from surveil.core.detections import Detections
from surveil.detectors.spec import DetectorSpec
from surveil.outputs.footage import Footage
from surveil.pipeline.follow import search
from surveil.pipeline.workers.pool import Pool
from surveil.store.queries.run import Run
from surveil.store.records import Span
from surveil.video.picture import Frame

SEARCHES = (
    DetectorSpec("people", min_size=24, min_score=0.15),
    DetectorSpec("faces", min_size=20, min_score=0.4),
    DetectorSpec("heads", min_score=0.5),
)
MARGINS = {"person": (0.15, 0.1), "face": (0.45, 0.45), "head": (0.25, 0.25)}  # On each side, in box sizes.
FOUND_REACH_S, TRACK_REACH_S = 0.3, 1.0  # For how long before and after it a box is hidden too.
COVER = (112, 112, 112)  # One flat colour. A blur or a mosaic keeps enough of a face to be partly undone.
SAME_PERSON, INSIDE, DOUBTFUL = 0.6, 0.9, 0.4
HEAD_REACH = 0.22  # Of a head's centre from where it should be, over the root of its person's area.
WATCH_IT = "Someone may have been missed. Watch all of it before you pass it on."

Kept = Collection[tuple[int, int]]
"""Runs and tracks."""


class _Searched(NamedTuple):
    frame: Frame
    hidden: Array


class Blur(Closing):
    def __init__(self, kept: Kept, workers: int) -> None:
        self._kept, self._pool = kept, Pool(workers)

    def close(self) -> None:
        self._pool.close()

    def images(self, footage: Footage, span: Span) -> Iterator[tuple[Frame, Image]]:
        wide = Span(span.start_s - FOUND_REACH_S, span.end_s + FOUND_REACH_S)
        paths, kept = _Paths(footage.run, wide), {track for run, track in self._kept if run == footage.run.id}
        for frame, found in _with_neighbours(self._searched(footage.frames(wide), paths, kept)):
            if frame.time_s + 6e-4 in span:
                image = frame.picture.bgr()
                tracked = _grown(paths.at(frame, set(paths.tracks) - kept, TRACK_REACH_S), footage.run.kind)
                for x, y, w, h in np.vstack([found, tracked]).tolist():
                    cv2.rectangle(
                        image, (int(x), int(y)), (math.ceil(x + w), math.ceil(y + h)), COVER, cv2.FILLED
                    )
                yield frame, image

    def _searched(self, frames: Iterator[Frame], paths: _Paths, kept: set[int]) -> Iterator[_Searched]:
        def finished(frame: Frame, jobs: list[Future]) -> _Searched:
            found = _others([job.result()[0] for job in jobs], paths.at(frame, kept, 0), paths.kind)
            return _Searched(frame, np.vstack([_grown(each.boxes, each.kind) for each in found]))

        waiting: deque[tuple[Frame, list[Future]]] = deque()
        for frame in frames:
            job = search, [frame.picture], [np.ones((1, 1), bool)]
            waiting.append((frame, [self._pool.submit(spec, *job) for spec in SEARCHES]))
            if len(waiting) > self._pool.size:
                yield finished(*waiting.popleft())
        yield from (finished(*each) for each in waiting)


class _Paths:
    """Every stored track, also those that are ignored, as fractions of the frame."""

    def __init__(self, run: Run, span: Span) -> None:
        parts: dict[int, list[Array]] = {}
        for block in run.blocks(Span(span.start_s - 10, span.end_s + 10), everything=True):
            rows = np.column_stack(
                [block.frames.times[block.rows], block.detections.boxes / ((block.width, block.height) * 2)]
            )
            for track, own in block.paths():
                parts.setdefault(track, []).append(rows[own])
        self.kind, self.tracks = run.kind, {track: np.vstack(own) for track, own in parts.items()}

    def at(self, frame: Frame, tracks: Collection[int], reach_s: float) -> Array:
        """Their boxes in this frame: through their gaps, and on at their pace for `reach_s`."""
        now, found = frame.time_s, list[Array]()
        for path in (self.tracks[track] for track in tracks if track in self.tracks):
            if path[0, 0] - reach_s - 0.02 <= now <= path[-1, 0] + reach_s + 0.02:
                end = min(max(now, path[0, 0]), path[-1, 0])
                box, mirrored = (
                    np.array([np.interp(time_s, path[:, 0], column) for column in path[:, 1:].T])
                    for time_s in (end, 2 * end - now)
                )
                found += [box, np.append(2 * box[:2] - mirrored[:2], box[2:])][
                    : 1 + (reach_s > 0 and end != now)
                ]
        return np.reshape(found, (-1, 4)) * (frame.picture.layout.shown * 2)


def _with_neighbours(searched: Iterator[_Searched]) -> Iterator[_Searched]:
    """Each frame, with what is found in those near it as well."""
    before: deque[tuple[float, Array]] = deque()
    ahead: deque[_Searched] = deque()

    def release() -> _Searched:
        frame, _ = ahead[0]
        while before and before[0][0] < frame.time_s - FOUND_REACH_S:
            before.popleft()
        near = [each.hidden for each in ahead if each.frame.time_s <= frame.time_s + FOUND_REACH_S]
        hidden = np.vstack([*(own for _, own in before), *near])
        before.append((frame.time_s, ahead.popleft().hidden))
        return _Searched(frame, hidden)

    for each in searched:
        ahead.append(each)
        while each.frame.time_s - ahead[0].frame.time_s > FOUND_REACH_S:
            yield release()
    while ahead:
        yield release()


def _others(found: list[Detections], kept: Array, kind: str) -> list[Detections]:
    """Without what is surely one of those who stay visible. Whatever may be someone else is hidden."""
    people, *parts = found
    if not len(kept):
        return found
    if kind == "person":
        bodies, heads = kept, _head_places(kept)
    else:
        heads = np.column_stack([boxes.centres(kept), kept[:, 3] / 2])
        nearest = _distances(_head_places(people.boxes), heads)
        bodies = (
            people.boxes[nearest.argmin(axis=0)[nearest.min(axis=0) < 2]] if len(people) else np.zeros((0, 4))
        )
    within = boxes.intersections(people.boxes, bodies).max(axis=1, initial=0) > INSIDE * boxes.areas(
        people.boxes
    )
    overlaps = boxes.iou(people.boxes, bodies)
    # Of two sure boxes on one body, the second may be someone behind.
    same = (overlaps > SAME_PERSON) & (
        (overlaps == overlaps.max(axis=0, initial=0)) | (people.scores < DOUBTFUL)[:, None]
    )
    others = people[~(same.any(axis=1) | (within & (people.scores < DOUBTFUL)))]
    return [others, *(each[~_on_heads(each, heads)] for each in parts)]


def _on_heads(found: Detections, heads: Array) -> Array:
    """The one nearest to each of these heads, if it is near enough."""
    distances = _distances(boxes.centres(found.boxes), heads)
    return ((distances < 1) & (distances == distances.min(axis=0, initial=np.inf))).any(axis=1)


def _head_places(people: Array) -> Array:
    """The centre, and how far from it a head may be."""
    size = np.sqrt(boxes.areas(people))
    return np.column_stack([boxes.tops(people) + np.outer(size, (0, 0.17)), HEAD_REACH * size])


def _distances(points: Array, heads: Array) -> Array:
    return np.linalg.norm(points[:, None, :2] - heads[:, :2], axis=2) / heads[:, 2]


def _grown(found: Array, kind: str) -> Array:
    return boxes.around(boxes.centres(found), found[:, 2:] * (1 + 2 * np.array(MARGINS[kind])))


def shown(footage: Footage, span: Span, blur: Blur | None) -> Iterator[tuple[Frame, Image]]:
    """Each frame of the span, and its picture as it may be handed on."""
    return (
        blur.images(footage, span)
        if blur
        else ((frame, frame.picture.bgr()) for frame in footage.frames(span))
    )
