"""One person's track: its motion model, its appearance, and the evidence that it is a person."""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from surveil.analysis.tracking.paths import BOX, FACE, SCORE, SMOOTHING_S, TIME
from surveil.analysis.tracking.tracker import has_moved
from surveil.core import boxes
from surveil.core.arrays import Array, Cells
from surveil.core.cells import cells_under

# A Kalman filter on the box's top centre, which occluded legs do not move. Its unit is the person's size,
# and its variances are the same on both axes.
POSITION_NOISE = 0.05
INITIAL_SPEED = 0.7  # Per second. People walk at up to one height a second.
ACCELERATION = 0.25
HEAD_S, SIZE_S, APPEARANCE_S = 0.2, 0.4, 1.5  # The time constants of the moving averages.
SQUARE_SIZE = 1.6  # A person's minimum size, over the square root of their box's area.

HISTORY_LENGTH = 10  # Searches that a track's evidence covers.
EDGE_DISTANCE, LEAVING_SPEED = 0.03, 0.1  # In sizes, and sizes per second.
MIN_DISPLACEMENT = 1 / 3  # In heights, from the first box.
MIN_LOCAL_MOTION_COUNT = 3  # In the history.


def estimate_sizes(people: Array) -> Array:
    """Return each person's height, which exceeds the box's where it shows only head and shoulders."""
    return np.maximum(people[:, 3], SQUARE_SIZE * np.sqrt(boxes.areas(people)))


@dataclass
class PersonTrack:
    first_s: float
    first_box: list[float]
    position: list[float]
    size: list[float]
    appearance: list[float]
    """A few colours, which are discarded with the track."""
    head_size: float = math.nan
    velocity: list[float] = field(default_factory=lambda: [0.0, 0.0])
    covariance: list[float] = field(default_factory=lambda: [POSITION_NOISE**2, 0.0, INITIAL_SPEED**2])
    samples: list[list[float]] = field(default_factory=list)
    """See `paths`."""
    scores: list[float] = field(default_factory=list)
    local_motions: list[bool] = field(default_factory=list)
    is_displaced: bool = False
    has_local_motion: bool = False
    """Recently, or at any time since it was confirmed."""
    in_view: bool = True
    """Whether the latest search found it."""
    id: int = 0
    """0 until it is confirmed, so that ids are consecutive."""

    @classmethod
    def from_box(cls, now: float, box: Array, appearance: Array) -> Self:
        return cls(
            now, box.tolist(), boxes.tops(box[None])[0].tolist(), box[2:].tolist(), appearance.tolist()
        )

    @property
    def last_s(self) -> float:
        return self.samples[-1][TIME] if self.samples else self.first_s

    @property
    def has_motion(self) -> bool:
        return self.is_displaced or self.has_local_motion

    @property
    def face_fraction(self) -> float:
        """The fraction of its recent samples that have a face."""
        recent = self.samples[-HISTORY_LENGTH:]
        return sum(not math.isnan(sample[FACE][0]) for sample in recent) / len(recent)

    def is_leaving(self, width: float, height: float) -> bool:
        """Whether its last box touched the frame's edge while moving outwards."""
        x, y, w, h = self.samples[-1][BOX]
        rightwards, downwards = (speed / max(w, h) for speed in self.velocity)
        edges = (x, -rightwards), (width - x - w, rightwards), (y, -downwards), (height - y - h, downwards)
        return any(gap < EDGE_DISTANCE * max(w, h) and speed > LEAVING_SPEED for gap, speed in edges)

    def is_outside(self, cells: Cells) -> bool:
        """Whether the centre half of its last box is clear of the true `cells`."""
        return not cells[cells_under(np.array(self.samples[-1][BOX]), -0.25)].any()

    def predict_state(self, now: float) -> tuple[float, ...]:
        """Return its box at the time `now`, and then the three values of `covariance`."""
        elapsed_s, (w, h) = now - self.last_s, self.size
        position_variance, cross_variance, speed_variance = self.covariance
        x, y = (start + speed * elapsed_s for start, speed in zip(self.position, self.velocity, strict=True))
        noise = ACCELERATION**2 * elapsed_s
        position_variance += elapsed_s * (2 * cross_variance + elapsed_s * (speed_variance + noise / 3))
        cross_variance += elapsed_s * (speed_variance + noise / 2)
        return x - w / 2, y, w, h, position_variance, cross_variance, speed_variance + noise

    def add_sample(
        self, sample: Array, head_size: float, appearance: Array | None, has_local_motion: bool
    ) -> None:
        """A weak or occluded box has no `appearance`."""
        box, score, elapsed_s = sample[BOX], sample[SCORE], sample[TIME] - self.last_s
        if self.samples:
            self._correct_state(sample[TIME], box, score)
            self.size = _blend(self.size, box[2:], score * (1 - math.exp(-elapsed_s / SIZE_S)))
            self.head_size += float(
                score * (1 - math.exp(-elapsed_s / HEAD_S)) * (head_size - self.head_size)
            )
        else:
            self.head_size = float(head_size)
        if appearance is not None:
            weight = max(1 - math.exp(-min(elapsed_s, 0.3) / APPEARANCE_S), 1 / (len(self.scores) + 1))
            self.appearance = _blend(self.appearance, appearance, weight)
        self.samples.append(sample.tolist())
        self.scores = [*self.scores[1 - HISTORY_LENGTH :], float(score)]
        self.local_motions = [*self.local_motions[1 - HISTORY_LENGTH :], has_local_motion]
        is_moving = sum(self.local_motions) >= MIN_LOCAL_MOTION_COUNT
        self.has_local_motion = is_moving or (self.has_local_motion and bool(self.id))
        self.is_displaced |= has_moved(self.first_box, box.tolist(), MIN_DISPLACEMENT)

    def repeat_sample(self, now: float) -> None:
        """Extend the last sample, whose pixels have not changed, to the time `now`."""
        if len(self.samples) > 1 and self.samples[-2][BOX] == self.samples[-1][BOX]:
            self.samples.pop()
        self.samples.append([now, *self.samples[-1][1:]])
        self.velocity = [0.0, 0.0]

    def discard_samples(self, until_s: float) -> None:
        """Drop the samples that no path after `until_s` needs."""
        while len(self.samples) > 2 and self.samples[1][TIME] < until_s - 3 * SMOOTHING_S:
            del self.samples[0]

    def translate(self, x: float, y: float) -> None:
        for coordinates in (self.first_box, self.position):
            coordinates[:2] = coordinates[0] + x, coordinates[1] + y
        self.samples = [[time_s, left + x, top + y, *rest] for time_s, left, top, *rest in self.samples]

    def rescale(self, x: float, y: float) -> None:
        self.head_size *= y
        for name in ("first_box", "position", "size", "velocity"):
            setattr(self, name, (np.reshape(getattr(self, name), (-1, 2)) * (x, y)).ravel().tolist())
        self.samples = np.multiply(self.samples, [1, x, y, x, y, 1, 1, 1, x, y, x, y, 1]).tolist()

    def _correct_state(self, now: float, box: Array, score: float) -> None:
        x, y, w, _, position_variance, cross_variance, speed_variance = self.predict_state(now)
        innovation_variance = position_variance + (POSITION_NOISE / max(score, 0.3)) ** 2
        position_gain, speed_gain = (
            position_variance / innovation_variance,
            cross_variance / innovation_variance,
        )
        innovation = boxes.tops(box[None])[0] - (x + w / 2, y)
        self.position = ((x + w / 2, y) + position_gain * innovation).tolist()
        self.velocity = (self.velocity + speed_gain * innovation).tolist()
        self.covariance = [
            position_variance * (1 - position_gain),
            cross_variance * (1 - position_gain),
            speed_variance - speed_gain * cross_variance,
        ]


def _blend(old: list[float], new: Array, weight: float) -> list[float]:
    return (old + weight * (new - old)).tolist()
