"""What is seen in a frame, before the tracker and after it."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from surveil.core.arrays import Cells
from surveil.core.detections import Detections


class Look(IntEnum):
    """How a frame was looked at. The index stores these numbers."""

    SEARCHED = 0  # The detector searched it, in whole or where it had changed.
    FOLLOWED = 1  # Known boxes were followed into it.
    CARRIED = 2  # Nothing had changed, so the last detections stand.
    INTERPOLATED = 3  # Its boxes lie on the way from one look to the next.
    PANNING = 4  # The camera was turning, so its boxes may move although the people do not.


class Sighting(NamedTuple):
    """The detections in one frame, before they have ids."""

    frame: int
    time_s: float
    width: int
    height: int
    detections: Detections
    look: Look
    glanced: Cells | None = None
    """Set if the search kept to these cells. Whoever is elsewhere has stayed put."""
    camera_shift: tuple[float, float] = (0.0, 0.0)
    """How far the whole view has shifted since the search before, in fractions of the frame."""


@dataclass(frozen=True, eq=False)
class FrameResult:
    """The confirmed tracks in one frame, in pixels of the picture as a player shows it."""

    frame: int
    time_s: float
    width: int
    height: int
    detections: Detections
    tracks: NDArray[np.int64]
    """The track id of each detection."""
    look: Look
    motionless_tracks: frozenset[int] = frozenset()
    """The people in this frame who have shown no motion since their track began. Stored results omit it."""

    @property
    def stored_time_s(self) -> float:
        """To the millisecond, as the index keeps it."""
        return round(self.time_s * 1000) / 1000

    @property
    def count(self) -> int:
        return len(self.detections)
