"""Many frames' results as arrays: the form in which they are stored and questioned."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from surveil.core.arrays import Array, Parallel
from surveil.core.detections import Detections
from surveil.core.results import FrameResult, Look

LEVEL_STEPS = 32  # `Detections.body_levels` are stored in so many steps of a box's height.


@dataclass(frozen=True, eq=False)
class Frames(Parallel):
    """Analysed frames in order, as parallel arrays."""

    numbers: Array
    times: Array
    counts: Array
    looks: Array


@dataclass(frozen=True, eq=False)
class Block:
    """Frames of one size, and every box in them, ordered by track and then by time."""

    width: int
    height: int
    frames: Frames
    detections: Detections
    tracks: Array
    rows: Array
    """The place in `frames` of each detection."""

    @classmethod
    def of(cls, results: Sequence[FrameResult]) -> Block:
        """Times are rounded to milliseconds, corners to pixels, scores to thousandths, rolls to degrees."""
        numbers, times, counts, looks = np.array([(r.frame, r.time_s, r.count, r.look) for r in results]).T
        frames = Frames(numbers.astype(int), times.round(3), counts.astype(int), looks.astype(int))
        seen = [result for result in results if result.count] or results[:1]
        found = Detections.join([result.detections for result in seen])
        faces = (
            None
            if found.faces is None
            else np.hstack([_rounded(found.faces[:, :4]), found.faces[:, 4:].round()])
        )
        levels = (
            None if found.body_levels is None else (found.body_levels * LEVEL_STEPS).round() / LEVEL_STEPS
        )
        found = Detections(
            _rounded(found.boxes), found.scores.round(3), found.rolls.round(), found.kind, faces, levels
        )
        tracks = np.concatenate([result.tracks for result in seen]).astype(np.int64)
        rows = np.repeat(np.arange(len(frames)), frames.counts)
        return cls(results[0].width, results[0].height, frames, found, tracks, rows)._by_track()

    def then(self, later: Block) -> Block:
        return Block(
            self.width,
            self.height,
            Frames.join([self.frames, later.frames]),
            Detections.join([self.detections, later.detections]),
            np.concatenate([self.tracks, later.tracks]),
            np.concatenate([self.rows, later.rows + len(self.frames)]),
        )._by_track()

    def between(self, start_s: float, end_s: float) -> Block:
        """The frames from `start_s` up to, but without, `end_s`."""
        kept = (self.frames.times >= start_s) & (self.frames.times < end_s)
        if kept.all():
            return self
        frames, own = self.frames[kept], kept[self.rows]
        rows = (np.cumsum(kept) - 1)[self.rows[own]]
        return Block(self.width, self.height, frames, self.detections[own], self.tracks[own], rows)

    def without(self, tracks: Collection[int]) -> Block:
        kept = ~np.isin(self.tracks, list(tracks))
        frames = replace(self.frames, counts=np.bincount(self.rows[kept], minlength=len(self.frames)))
        return Block(
            self.width, self.height, frames, self.detections[kept], self.tracks[kept], self.rows[kept]
        )

    def paths(self) -> Iterator[tuple[int, slice]]:
        """Each track's id, and the detections that are its own."""
        starts = np.unique(self.tracks, return_index=True)[1].tolist()
        for start, stop in pairwise([*starts, len(self.tracks)]):
            yield int(self.tracks[start]), slice(start, stop)

    def in_time_order(self) -> Array:
        """The detections' places, by frame and then by track."""
        return np.argsort(self.rows, kind="stable")

    def results(self) -> Iterator[FrameResult]:
        frames = self.frames
        groups = np.split(self.in_time_order(), np.cumsum(frames.counts))[:-1]
        for number, time_s, look, own in zip(frames.numbers, frames.times, frames.looks, groups, strict=True):
            found, tracks = self.detections[own], self.tracks[own]
            yield FrameResult(int(number), float(time_s), self.width, self.height, found, tracks, Look(look))

    def _by_track(self) -> Block:
        order = np.argsort(self.tracks, kind="stable")
        found = self.detections[order]
        return Block(self.width, self.height, self.frames, found, self.tracks[order], self.rows[order])


def _rounded(boxes: Array) -> Array:
    low = boxes[:, :2].round()
    return np.hstack([low, (boxes[:, :2] + boxes[:, 2:]).round() - low])
