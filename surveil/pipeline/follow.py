"""What a worker does with a batch: search it, and follow what is known through it.

These are two jobs. Searches depend on pixels alone, so any number batch at once. Following starts from the
boxes that the batch before left, which travel with the job: a worker keeps nothing.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from surveil.core import boxes
from surveil.core.arrays import Array, Cells, Image
from surveil.core.cells import all_cells, cells_under, in_cells
from surveil.core.detections import Detections, Kind
from surveil.core.results import Look
from surveil.detectors.protocol import Detector, follows
from surveil.pipeline.workers.buffer import Images

SAME, INSIDE = 0.3, 0.7  # Boxes are one thing if they overlap by this much (IoU), or this share of one.
STEADY = 0.45  # The IoU from one look to the next at which a box is drawn in between.
SETTLE_S = 0.3  # A box is carried over unchanged pixels only once it has scored well for this long.
LINGER_S = 3.0  # One that scores too low is still followed, unreported, for this long,
FAINT, PATIENCE_S = 0.3, 0.5  # or for this long where it scores under this share of the minimum.
HOLD_S = 10.0  # How long following alone may keep a box that the searches over it do not find.


class Step(NamedTuple):
    """What to do in one frame. `None` stands for no cell at all."""

    time_s: float
    changed: Cells | None
    """Where a known box may have moved."""
    search: Cells | None
    difference: Array | None = None
    """For people: see `Motion.difference`."""
    glanced: Cells | None = None
    """For people: the only cells that need the search."""
    between: bool = False
    """Whether a later frame is so near that, if no box jumps or goes, they can be drawn on the way there."""
    camera_shift: tuple[float, float] = (0.0, 0.0)
    """For people: see `Sighting`."""


@dataclass(frozen=True)
class Known:
    """A box on its way from frame to frame."""

    box: Array
    score: float
    roll: float
    sure: bool
    """Whether it scored enough to be reported."""
    since_s: float
    """When `sure` last changed."""
    missed_s: float = math.inf
    """When searches began to miss it."""
    moving: bool = False
    """It is followed to the batch's end: cells that it only passes through look unchanged by then."""

    def needs_look(self, step: Step) -> bool:
        if self.moving or not self.sure or step.time_s - self.since_s < SETTLE_S:
            return True
        return step.changed is not None and bool(step.changed[cells_under(self.box)].any())


Followed = tuple[list[tuple[Detections, Look]], list[Known]]
"""What to report in each frame of a batch, and what is known after it."""


def search(detector: Detector, images: Images, cells: list[Cells]) -> list[Detections]:
    return [detector.detect(images[i], None if where.all() else where) for i, where in enumerate(cells)]


def carry(
    kind: Kind, steps: list[Step], found: list[Detections | None], known: list[Known]
) -> Followed | None:
    """For a batch with nothing to follow, or else `None`. It needs no pixels."""
    if any(found) or any(_doubted(one, step) for step in steps for one in known):
        return None
    standing = _detections(known, kind)
    return [(standing, Look.CARRIED if step.search is None else Look.SEARCHED) for step in steps], known


def follow(
    detector: Detector, images: Images, steps: list[Step], found: list[Detections | None], known: list[Known]
) -> Followed:
    """Takes `known` forwards through the batch, and what its searches newly `found` backwards."""
    frames: list[list[Known]] = []
    looks: list[Look] = []
    for index, (step, here) in enumerate(zip(steps, found, strict=True)):
        if step.between:
            continue
        after, new, followed = _advance(detector, images, index, step, here, known)
        skipped = index - len(frames)
        if (drawn := _drawn_between(known, after, skipped)) is not None:
            frames += drawn
            looks += [Look.INTERPOLATED if followed or here else Look.CARRIED] * skipped
        else:
            for earlier in range(len(frames), index):
                known = _advance(detector, images, earlier, steps[earlier], None, known)[0]
                frames.append(known)
                looks.append(Look.FOLLOWED)
            after, new, followed = _advance(detector, images, index, step, here, known)
        if follows(detector):
            _trace_back(detector, images, steps, frames, new)
        frames.append(known := after)
        looks.append(Look.SEARCHED if here is not None else Look.FOLLOWED if followed else Look.CARRIED)
    reported = [_detections([one for one in frame if one.sure], detector.kind) for frame in frames]
    return list(zip(reported, looks, strict=True)), [replace(one, moving=False) for one in known]


def _drawn_between(before: list[Known], after: list[Known], count: int) -> list[list[Known]] | None:
    """The reported boxes in so many frames on the way, or `None` if one has gone or jumped."""
    before, after = ([one for one in known if one.sure] for known in (before, after))
    if not (count and before):
        return [[]] * count
    overlaps = boxes.iou(_boxes(before), _boxes(after))
    if (overlaps.max(axis=1, initial=0) < STEADY).any():
        return None
    pairs = list(zip(before, (after[column] for column in overlaps.argmax(axis=1)), strict=True))
    return [
        [replace(one, box=one.box + share * (later.box - one.box)) for one, later in pairs]
        for share in (number / (count + 1) for number in range(1, count + 1))
    ]


def _advance(
    detector: Detector, images: Images, index: int, step: Step, found: Detections | None, known: list[Known]
) -> tuple[list[Known], list[Known], bool]:
    """All that is known in this frame, the part of it that is new, and whether anything was followed."""
    now = step.time_s
    seen, new, rest = _match(found, known, now) if found else ([], [], known)
    still, doubted = [], []
    for one in rest:
        if not _doubted(one, step):
            still.append(one)
        elif not _searched_over(one, step):
            doubted.append(one)
        elif follows(detector) and now - one.missed_s < HOLD_S:
            doubted.append(replace(one, missed_s=min(one.missed_s, now)))
    moved = _look_again(detector, images[index], doubted, now, found is None) if doubted else []
    faint = FAINT * detector.min_score
    moved = [
        one
        for one in moved
        if one.sure or now - one.since_s < (PATIENCE_S if one.score < faint else LINGER_S)
    ]
    return _distinct(seen + still, moved), new, bool(doubted)


def _match(found: Detections, known: list[Known], now: float) -> tuple[list[Known], list[Known], list[Known]]:
    """What a search found, the part of it that was not reported a frame ago, and what it did not find."""
    overlaps = boxes.iou(found.boxes, _boxes(known))
    seen, new = [], []
    for box, score, roll, row in zip(found.boxes, found.scores, found.rolls, overlaps, strict=True):
        before = known[row.argmax()] if known and row.max() > SAME else None
        seen.append(Known(box, score, roll, True, before.since_s if before and before.sure else now))
        if not (before and before.sure):
            new.append(seen[-1])
    return (
        seen,
        new,
        [one for one, overlap in zip(known, overlaps.max(axis=0), strict=True) if overlap <= SAME],
    )


def _trace_back(
    detector: Detector, images: Images, steps: list[Step], frames: list[list[Known]], new: list[Known]
) -> None:
    """Adds to the earlier frames of the batch where the new boxes were in them."""
    for index in reversed(range(len(frames))):
        if not new:
            return
        step, there = steps[index], [one for one in frames[index] if one.sure]
        new = _look_again(detector, images[index], new, step.time_s, step.search is None)
        new = _distinct(there, [one for one in new if one.score >= FAINT * detector.min_score])[len(there) :]
        frames[index] = there + new


def _look_again(
    detector: Detector, image: Image, known: list[Known], now: float, rescue: bool
) -> list[Known]:
    """Where each box is in this image. With `rescue`, one that following has just lost is searched for."""
    if not follows(detector):
        return _search_near(detector, image, known, now)
    after = detector.follow(image, _detections(known, detector.kind))
    moved, lost = [], []
    for one, box, score, roll in zip(known, after.boxes, after.scores, after.rolls, strict=True):
        sure, faint = score >= detector.min_score, score < FAINT * detector.min_score
        since_s = one.since_s if sure == one.sure else now
        # A faint box stays put rather than wander off over the background.
        moved.append(Known(one.box if faint else box, score, roll, bool(sure), since_s, one.missed_s, True))
        if rescue and faint and one.sure:
            lost.append(one)
    rescued = _search_near(detector, image, lost, now) if lost else []
    return [replace(one, moving=True) for one in rescued] + moved


def _search_near(detector: Detector, image: Image, known: list[Known], now: float) -> list[Known]:
    cells = ~all_cells(image)
    for one in known:
        cells[cells_under(one.box, margin=0.3)] = True
    return _match(found, known, now)[0] if (found := detector.detect(image, cells)) else []


def _distinct(kept: list[Known], others: list[Known]) -> list[Known]:
    """`kept`, then those of `others`, best first, that are not the same thing as one before them."""
    both = kept + sorted(others, key=lambda one: -one.score)
    if not others or len(both) == 1:
        return both
    every = _boxes(both)
    smaller = np.minimum.outer(boxes.areas(every), boxes.areas(every))
    same = (boxes.iou(every, every) > SAME) | (boxes.intersections(every, every) > INSIDE * smaller)
    rows = list(range(len(kept)))
    for row in range(len(kept), len(both)):
        if not same[row, rows].any():
            rows.append(row)
    return [both[row] for row in rows]


def _doubted(one: Known, step: Step) -> bool:
    return one.needs_look(step) or _searched_over(one, step)


def _searched_over(one: Known, step: Step) -> bool:
    return step.search is not None and bool(in_cells(boxes.centres(one.box[None]), step.search)[0])


def _boxes(known: list[Known]) -> Array:
    return np.array([one.box for one in known], np.float32).reshape(-1, 4)


def _detections(known: list[Known], kind: Kind) -> Detections:
    scores, rolls = [one.score for one in known], [one.roll for one in known]
    return Detections(_boxes(known), np.array(scores, np.float32), np.array(rolls, np.float32), kind)
