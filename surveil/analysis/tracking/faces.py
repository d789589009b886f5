"""Tracks faces and heads, whose detectors give a box in every frame."""

import math
from dataclasses import dataclass, field

import numpy as np

from surveil.analysis.tracking.tracker import LIKELY, TIME_LAPSE_S, Held, Tracker, has_moved
from surveil.core.arrays import Array
from surveil.core.detections import Detections, Kind
from surveil.core.results import FrameResult, Sighting

CONFIRM_S = 0.12  # Seen for this long after its first frame, a track is real.
SURE, LEAST_WEIGHT = 0.9, 0.1  # Time at a lower score counts for less, down to a tenth.
TRIAL_GAP_S = 0.15  # How long a track may go unseen before that,
GAP_S = 2.0  # after it,
LEAVING_S = 0.3  # or once its way has led out of the picture.
BLIND_GAP_S = 10.0  # No track outlasts so long a hole in the frames.
LOOK_AHEAD_S = 0.6
MOVED = 0.2  # In heights, from where a track began. Someone who stands or sits sways this far.

COAST_S = 0.5  # How far ahead a track's speed is trusted.
SMOOTH_S = 0.3  # The time over which its speed is averaged.
SCORE_S = 0.5  # The same for its score.
REACH, REACH_PER_S, MAX_REACH = 0.9, 3.5, 2.6  # How far from where it should be it may turn up, in box sizes.
MAX_GROWTH, GROWTH_PER_S = 1.8, 1.25  # Someone who walks towards the camera grows while hidden.


@dataclass
class _Track:
    key: int
    row: list[float]
    """Its last x, y, w, h, score and roll."""
    last_s: float
    home: list[float]
    """The row with which it began."""
    score: float
    """Its mean of late."""
    moved: bool = False
    missed_s: float | None = None
    """The first of the frames in which it has not been seen since."""
    seen_s: float = 0.0
    speed: list[float] = field(default_factory=lambda: [0.0, 0.0])
    growth: float = 0.0
    """Of the log of its size, a second."""
    id: int = 0
    """0 until it is confirmed, so that ids have no holes."""

    def expected(self, time_s: float, width: int, height: int) -> tuple[float, ...]:
        """The centre, the size, how far off each may be, and what counts against it in a tie."""
        (x, y, w, h), gap = self.row[:4], time_s - self.last_s
        coast = min(gap, COAST_S)
        doubt = (0 if self.id else 0.3) + (0 if self.missed_s is None else 0.2 + 0.2 * gap)
        # One that was last seen at the picture's edge has more likely left than been hidden.
        hidden_s = gap if min(x, y, width - x - w, height - y - h) > 1 else 0
        reach = min(REACH + REACH_PER_S * gap, MAX_REACH)
        return (
            x + w / 2 + self.speed[0] * coast,
            y + h / 2 + self.speed[1] * coast,
            max(w, h, 1) * math.exp(self.growth * coast),
            reach,
            math.log(MAX_GROWTH) + hidden_s * math.log(GROWTH_PER_S),
            doubt,
        )

    def move(self, row: list[float], time_s: float) -> None:
        gap = max(time_s - self.last_s, 1e-3)
        weight = 1 - math.exp(-gap / SMOOTH_S)
        for axis in (0, 1):
            shift = row[axis] - self.row[axis] + (row[axis + 2] - self.row[axis + 2]) / 2
            self.speed[axis] += weight * (shift / gap - self.speed[axis])
        self.growth += weight * (math.log(max(*row[2:4], 1) / max(*self.row[2:4], 1)) / gap - self.growth)
        self.score += (1 - math.exp(-gap / SCORE_S)) * (row[4] - self.score)
        self.moved = self.moved or has_moved(self.home, row, MOVED)
        self.row, self.last_s, self.missed_s = row, time_s, None

    def rescale(self, x: float, y: float) -> None:
        self.row, self.home = np.multiply([self.row, self.home], [x, y, x, y, 1, 1]).tolist()
        self.speed = [self.speed[0] * x, self.speed[1] * y]

    def lives(self, time_s: float, width: int, height: int) -> bool:
        unseen_s = 0 if self.missed_s is None else time_s - self.missed_s
        if unseen_s > LEAVING_S:
            x, y, *_ = self.expected(time_s, width, height)
            if not (0 < x < width and 0 < y < height):
                return False
        return unseen_s <= (GAP_S if self.id else TRIAL_GAP_S) and time_s - self.last_s <= BLIND_GAP_S


class FaceTracker(Tracker[_Track]):
    """As with people, what never moves must keep to `sure_score` to be confirmed, unless it has company.

    A held frame's `boxes` are each a track's key, its id so far, and its row.
    """

    def __init__(
        self, kind: Kind, min_score: float = 0, sure_score: float = 0, look_ahead_s: float = LOOK_AHEAD_S
    ) -> None:
        super().__init__(_Track, min_score, sure_score, look_ahead_s)
        self._kind = kind

    def _observe(self, sighting: Sighting, interval_s: float) -> None:
        _, now, width, height, found, *_ = sighting
        self._confirm_lone(interval_s)
        self._tracks = [track for track in self._tracks if track.lives(now, width, height)]
        rows = np.column_stack([found.boxes, found.scores, found.rolls]).tolist() if len(found) else []
        matches = self._match(rows, now, width, height)
        for track in self._tracks:
            track.missed_s = now if track.missed_s is None else track.missed_s
        for index, row in enumerate(rows):
            track = (
                self._extend(matches[index], row, now, interval_s)
                if index in matches
                else self._begin(row, now)
            )
            self._held[-1].boxes.append([track.key, track.id, row])
        self._confirm_lone(interval_s)

    def _confirm_lone(self, interval_s: float) -> None:
        for track in sorted(self._tracks, key=lambda each: -each.score) if interval_s >= TIME_LAPSE_S else ():
            if not track.id and track.missed_s is None and self._is_real(track, LIKELY):
                self._confirm(track)

    def _is_real(self, track: _Track, share: float) -> bool:
        """A blot in an empty garden scores as well as a half-hidden head in a full room."""
        return track.score >= self._needed(share, company=sum(each.id > 0 for each in self._tracks))

    def _confirm(self, track: _Track) -> None:
        super()._confirm(track)
        for box in (box for held in self._held for box in held.boxes if box[0] == track.key):
            box[1] = track.id

    def _match(self, rows: list[list[float]], now: float, width: int, height: int) -> dict[int, _Track]:
        """The track that each row continues, nearest pairs first."""
        if not rows or not self._tracks:
            return {}
        costs = _costs(rows, np.array([track.expected(now, width, height) for track in self._tracks]))
        matches: dict[int, _Track] = {}
        taken = set()
        for pair in np.argsort(costs, axis=None, kind="stable")[: np.isfinite(costs).sum()].tolist():
            row, column = divmod(pair, len(self._tracks))
            if row not in matches and column not in taken:
                matches[row] = self._tracks[column]
                taken.add(column)
        return matches

    def _begin(self, row: list[float], now: float) -> _Track:
        self._keys += 1
        self._tracks.append(_Track(self._keys, row, now, row, row[4]))
        return self._tracks[-1]

    def _extend(self, track: _Track, row: list[float], now: float, interval_s: float) -> _Track:
        if track.missed_s != now and now - track.last_s <= self._look_ahead_s:
            self._fill(track, row, now)
        track.move(row, now)
        track.seen_s += interval_s * min(max((row[4] / SURE) ** 4, LEAST_WEIGHT), 1)
        lasted = track.seen_s >= CONFIRM_S - 1e-4
        if not track.id and lasted and self._is_real(track, LIKELY if track.moved else 1):
            self._confirm(track)
        return track

    def _fill(self, track: _Track, row: list[float], now: float) -> None:
        """Put the track on a straight line through the frames that missed it."""
        for held in self._held:
            if track.last_s < held.time_s < now:
                share = (held.time_s - track.last_s) / (now - track.last_s)
                between = [old + share * (new - old) for old, new in zip(track.row, row, strict=True)]
                between[4] = min(track.row[4], row[4])
                held.boxes.append([track.key, track.id, between])

    def _results(self, frames: list[Held]) -> list[FrameResult]:
        results = []
        for held in frames:
            confirmed = sorted(box[1:] for box in held.boxes if box[1])
            table = np.array([row for _, row in confirmed], np.float32).reshape(-1, 6)
            found = Detections(table[:, :4], table[:, 4], table[:, 5], self._kind)
            results.append(held.result(found, [track for track, _ in confirmed]))
        return results


def _costs(rows: list[list[float]], expected: Array) -> Array:
    """How badly each box (rows) fits each track (columns); infinite where it cannot be that track."""
    described = [(x + w / 2, y + h / 2, max(w, h, 1), score) for x, y, w, h, score, _ in rows]
    x, y, size, score = np.array(described).T[:, :, None]
    track_x, track_y, track_size, reach, most_growth, doubt = expected.T
    distance = np.hypot(x - track_x, y - track_y) / np.maximum(size, track_size)
    growth = np.abs(np.log(size / track_size))
    # A weak box must lie nearer, or a track whose owner has gone would hop onto a shoulder or a bag.
    near = distance <= reach * np.clip(score / SURE, 0.3, 1)
    return np.where(near & (growth <= most_growth), distance + growth + doubt, np.inf)
