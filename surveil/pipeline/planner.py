"""Cuts a source into short batches, and decides from the pixels alone what to search in each."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from surveil.analysis.likeness import Likeness
from surveil.analysis.masks import search_cells
from surveil.config.shapes import Shapes
from surveil.core.arrays import Cells
from surveil.core.results import Sighting
from surveil.detectors.spec import DetectorSpec
from surveil.pipeline.follow import Step
from surveil.pipeline.motion import Motion
from surveil.video.picture import Frame
from surveil.video.skipping import LONGEST_SKIP_S

BATCH_S = 0.3  # Under a third of a second, so that so brief an appearance always meets a search.
PEOPLE_BATCH_S = 0.2
SEGMENT_S = 10.0
SLACK_S = 0.0001005  # Between two of the microseconds in which times come.
SWEEP_EVERY_S = 1.0
SWEEP_BANDS = 10
SETTLING_S = 1.5  # After a clear change, people are searched for at each sweep for this long,
FAINT_EVERY_S = SEGMENT_S / 3  # and this often where noise might hide one.
FOLLOW_EVERY_S = 0.06
MAX_BATCH_BYTES = 22_000_000


def tick(time_s: float, period_s: float) -> int:
    """Which period a time falls in. One that was rounded to just short of a boundary is on it."""
    return math.floor((time_s + SLACK_S) / period_s)


def segment_after(time_s: float, segments: int) -> float:
    """Where the segment begins that is so many after the one at this time."""
    return (tick(time_s + SLACK_S / 2, SEGMENT_S) + segments) * SEGMENT_S - SLACK_S


class Method(NamedTuple):
    """All that decides what is seen in a frame."""

    spec: DetectorSpec
    shapes: Shapes = Shapes()
    exhaustive: bool = False
    ignored: tuple[Likeness, ...] = ()
    """For a camera. A file's tracks are compared with these once they are stored."""

    def shows_someone(self, sighting: Sighting) -> bool:
        """Weaker boxes, which nearly every scene has, can only continue a track."""
        return len(found := sighting.detections) > 0 and bool(found.scores.max() >= self.spec.score)

    def settings(self) -> dict[str, Any]:
        """What a run stores of it, beside the detector."""
        return {"exhaustive": self.exhaustive} | self.shapes.mask_settings()


@dataclass(frozen=True, eq=False)
class Batch:
    frames: list[Frame]
    steps: list[Step]
    afresh: bool
    """Start with no known boxes."""


class Planner:
    """Plans for one source. A batch lasts at most `batch_s`, or longer while a camera `is_behind`.

    For people, and with a detector that `follows`, only its last frame is searched. A segment starts with a
    full search and depends on nothing before it, so that a file can be resumed or shared out there. A camera
    needs none.
    """

    def __init__(
        self,
        method: Method,
        batch_s: float = BATCH_S,
        segment_s: float = SEGMENT_S,
        is_behind: Callable[[], bool] = lambda: False,
    ) -> None:
        self.method, self._batch_s, self._segment_s, self._is_behind = method, batch_s, segment_s, is_behind
        self._changed_s, self._faint = 0.0, False
        if method.spec.kind == "person":
            self._batch_s = min(batch_s, PEOPLE_BATCH_S)

    @property
    def _needs_few_pictures(self) -> bool:
        return self.method.spec.kind == "person" and not self.method.exhaustive

    def is_spare(self, time_s: float) -> bool:
        """Whether a stand-in will do at this time.

        The frames on both sides of a segment's start are searched.
        """
        return self._needs_few_pictures and abs(math.remainder(time_s, self._segment_s)) > LONGEST_SKIP_S

    def batches(self, frames: Iterable[Frame]) -> Iterator[Batch]:
        motion: Motion | None = None
        waiting: list[Frame] = []
        masks = self.method.shapes.mask  # A camera's may be changed as it runs.
        planned_s = 0.0  # The time of the last frame of the last batch.
        for frame in frames:
            picture, now = frame.picture, frame.time_s
            new_segment = tick(now, self._segment_s) != tick(planned_s, self._segment_s)
            if (
                motion is None
                or new_segment
                or picture.layout.shown != motion.size
                or masks != self.method.shapes.mask
            ):
                masks = self.method.shapes.mask
                if motion and waiting:
                    yield self._plan(waiting, motion, planned_s)
                motion = Motion(picture, search_cells(self.method.shapes, picture.width, picture.height), now)
                self._changed_s, self._faint = now, False
                yield Batch([frame], [_in_full(frame, motion.allowed)], afresh=True)
            else:
                self._wait(waiting, frame)
                if frame.stand_in or not self._is_complete(waiting, planned_s):
                    continue
                yield self._plan(waiting, motion, planned_s)
            waiting, planned_s = [], now
        if motion and waiting:
            yield self._plan(waiting, motion, planned_s)

    def _people_step(self, frame: Frame, motion: Motion, before: float, sweeps: bool) -> Step:
        """Between sweeps, a glance at what has clearly changed will do."""
        now, changed = frame.time_s, motion.take(frame.picture, search_moved=True)[0]
        shift = motion.measure_camera_shift(changed, now)
        clearly = bool(motion.clearly_changed.any()) or any(shift)
        if not self._is_due(now, before, changed is not None, clearly):
            return Step(now, changed, None)
        glances = clearly and not (sweeps or self.method.exhaustive or any(shift))
        glanced = motion.suspect if glances else None
        return Step(now, changed, _some(motion.allowed), motion.difference, glanced, camera_shift=shift)

    def _is_due(self, now: float, before: float, changed: bool, clearly: bool) -> bool:
        """Whether to search for people: at once after a clear change, and ever less often without one."""
        if clearly:
            self._changed_s = now
        self._faint |= changed
        settling = now - self._changed_s < SETTLING_S
        period_s = SWEEP_EVERY_S if settling else FAINT_EVERY_S if self._faint else SEGMENT_S
        due = self.method.exhaustive or clearly or tick(now, period_s) != tick(before, period_s)
        self._faint &= not due
        return due

    def _wait(self, batch: list[Frame], frame: Frame) -> None:
        """Where only the last picture is wanted, large or late ones do not pile up."""
        if self._needs_few_pictures and len(batch) > 1 and (_is_full(batch) or self._is_behind()):
            batch[-1] = replace(batch[-1], picture=batch[-2].picture, stand_in=True)
        batch.append(frame)

    def _is_complete(self, batch: list[Frame], planned_s: float) -> bool:
        """Whether one more frame would make the batch too long or too large."""
        now, before = batch[-1].time_s, batch[-2].time_s if len(batch) > 1 else planned_s
        next_s = now + 0.9 * (now - before)  # A little less, for rounded times.
        length_s = BATCH_S if self._is_behind() else self._batch_s
        return next_s > planned_s + length_s or (_is_full(batch) and not self._needs_few_pictures)

    def _plan(self, frames: list[Frame], motion: Motion, planned_s: float) -> Batch:
        allowed, last = motion.allowed, frames[-1]
        turn = tick(last.time_s, SWEEP_EVERY_S)
        sweeps = turn != tick(planned_s, SWEEP_EVERY_S)
        if self.method.spec.kind == "person":
            searched = frames if self.method.exhaustive else [last]
            steps = [Step(frame.time_s, None, None) for frame in frames[: -len(searched)]]
            steps += [self._people_step(frame, motion, planned_s, sweeps) for frame in searched]
            return Batch(frames, steps, afresh=False)
        if self.method.exhaustive:
            return Batch(frames, [_in_full(frame, allowed) for frame in frames], afresh=False)
        if self.method.spec.follows:
            changed, search = motion.take(last.picture, search_moved=False)
            steps = [Step(frame.time_s, changed, search if frame is last else None) for frame in frames]
            _mark_between(steps)
        else:
            steps = [Step(frame.time_s, *motion.take(frame.picture, search_moved=True)) for frame in frames]
        if sweeps:
            steps[-1] = _with_sweep(steps[-1], turn, allowed)
        return Batch(frames, steps, afresh=False)


def _is_full(batch: list[Frame]) -> bool:
    return (len(batch) + 1) * batch[-1].picture.layout.nbytes > MAX_BATCH_BYTES


def _mark_between(steps: list[Step]) -> None:
    """Marks the frames that are so near to a later one that following need not look at them."""
    looked_s = steps[-1].time_s
    for number in reversed(range(len(steps) - 1)):
        if looked_s - steps[number].time_s < FOLLOW_EVERY_S:
            steps[number] = steps[number]._replace(between=True)
        else:
            looked_s = steps[number].time_s


def _some(cells: Cells) -> Cells | None:
    return cells if cells.any() else None


def _in_full(frame: Frame, allowed: Cells) -> Step:
    return Step(frame.time_s, allowed, _some(allowed))


def _with_sweep(step: Step, turn: int, allowed: Cells) -> Step:
    """Adds one band of rows to the search, so that what changed too little to notice is found in the end."""
    search = np.zeros_like(allowed) if step.search is None else step.search.copy()
    rows = np.array_split(np.arange(len(allowed)), SWEEP_BANDS)[turn % SWEEP_BANDS]
    search[rows] = allowed[rows]
    return step._replace(search=_some(search))
