"""What every tracker does: it holds frames back, so that later ones can still change their results."""

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from surveil.core.arrays import Array
from surveil.core.detections import Detections
from surveil.core.results import FrameResult, Look, Sighting


class Track(Protocol):
    id: int

    def rescale(self, x: float, y: float) -> None: ...


TIME_LAPSE_S = 2.0  # With frames this far apart, most people are in only one, so one sighting must do.

LIKELY = 0.6  # What moves needs a score this far from `min_score` towards `sure_score`.


def has_moved(home: Sequence[float], box: Sequence[float], heights: float) -> bool:
    """Opposite sides must go the same way. A box that takes in more or less of one thing has not moved."""
    near = [box[axis] - home[axis] for axis in (0, 1)]
    far = [near[axis] + box[axis + 2] - home[axis + 2] for axis in (0, 1)]
    shifts = (min(abs(one), abs(other)) * (one * other > 0) for one, other in zip(near, far, strict=True))
    return math.hypot(*shifts) > heights * home[3]


@dataclass
class Held:
    frame: int
    time_s: float
    width: int
    height: int
    look: int
    boxes: list[Any] = field(default_factory=list)
    shift: list[float] = field(default_factory=lambda: [0.0, 0.0])
    """How far the view has shifted since this frame, in pixels."""

    def result(
        self, found: Detections, ids: Sequence[int] | Array, motionless_ids: frozenset[int] = frozenset()
    ) -> FrameResult:
        tracks, size = np.asarray(ids, np.int64), (self.width, self.height)
        motionless_tracks = motionless_ids.intersection(tracks.tolist())
        return FrameResult(self.frame, self.time_s, *size, found, tracks, Look(self.look), motionless_tracks)


class Tracker[T: Track](ABC):
    """Holds each frame for `look_ahead_s`, to count a track from its first frame and to fill in its misses.

    >>> results = tracker.update(sighting)
    """

    unobserved: Look | None = None
    """Frames with this look bring no boxes, and get theirs from the frames around them."""

    def __init__(
        self, track: Callable[..., T], min_score: float, sure_score: float, look_ahead_s: float
    ) -> None:
        self._track, self._look_ahead_s = track, look_ahead_s
        self._min_score, self._sure_score = min_score, sure_score
        self._tracks: list[T] = []
        self._held: deque[Held] = deque()
        self._keys = self._ids = 0
        self._last: list[float] | None = None  # The time, width and height of the frame before.

    @property
    def held(self) -> int:
        """How many frames have gone in and not yet come out."""
        return len(self._held)

    def update(self, sighting: Sighting) -> list[FrameResult]:
        """Take the next frame, and give those whose results are now final."""
        frame, now, width, height, _, look, *_ = sighting
        before, *size = self._last or (now, width, height)
        results = []
        if size != [width, height]:
            results = self._release(math.inf)
            for track in self._tracks:
                track.rescale(width / size[0], height / size[1])
        self._last = [now, width, height]
        self._held.append(Held(frame, now, width, height, int(look)))
        if look == self.unobserved:
            return results
        self._observe(sighting, now - before)
        return results + self._release(now - self._look_ahead_s)

    def finish(self) -> list[FrameResult]:
        """The frames that are still held. Every track ends here; later ones get new ids."""
        results, self._tracks, self._last = self._release(math.inf), [], None
        return results

    def state(self) -> dict[str, Any]:
        """All that `restore` needs, as plain data for JSON."""
        tracks, held = [vars(track) for track in self._tracks], [vars(frame) for frame in self._held]
        return {"tracks": tracks, "held": held, "keys": self._keys, "ids": self._ids, "last": self._last}

    def restore(self, state: dict[str, Any]) -> None:
        self._tracks = [self._track(**track) for track in state["tracks"]]
        self._held = deque(Held(**frame) for frame in state["held"])
        self._keys, self._ids, self._last = state["keys"], state["ids"], state["last"]

    def _needed(self, share: float, company: int = 0) -> float:
        """The score that lies this far from `min_score` to `sure_score`.

        In `company`, one more is likelier in proportion, so the odds that it takes to be sure fall.
        """
        sure = self._sure_score / (self._sure_score + (1 - self._sure_score) * (1 + company))
        return self._min_score + share * (sure - self._min_score)

    def _confirm(self, track: T) -> None:
        self._ids += 1
        track.id = self._ids

    def _release(self, until_s: float) -> list[FrameResult]:
        frames = []
        while self._held and self._held[0].time_s <= until_s:
            frames.append(self._held.popleft())
        return self._results(frames) if frames else []

    @abstractmethod
    def _observe(self, sighting: Sighting, interval_s: float) -> None:
        """The frame is already the last of those held."""

    @abstractmethod
    def _results(self, frames: list[Held]) -> list[FrameResult]: ...
