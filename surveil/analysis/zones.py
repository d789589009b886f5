"""How many are in a zone, and how long each stays."""

from dataclasses import dataclass

import numpy as np

from surveil.analysis.block import Block
from surveil.analysis.geometry import inside, places
from surveil.config.shapes import Shapes, Zone
from surveil.core.arrays import Array
from surveil.core.results import FrameResult

MAX_ABSENCE_S = 1.0  # A box on the zone's edge flickers in and out; that is one stay.


def zone_counts(shapes: Shapes, result: FrameResult) -> dict[str, int]:
    return {zone.name: int(_within(zone, result).sum()) for zone in shapes.zone}


def counts_by_frame(zone: Zone, block: Block) -> Array:
    return np.bincount(block.rows[_within(zone, block)], minlength=len(block.frames))


@dataclass
class Stay:
    zone: str
    track: int
    start_s: float
    end_s: float

    @property
    def dwell_s(self) -> float:
        return self.end_s - self.start_s


class StayFinder:
    """Give it a source's blocks in order, and `take` each track once it has ended.

    Time for which a track is hidden in the zone counts.
    """

    def __init__(self, zone: Zone) -> None:
        self.zone = zone
        self._stays: dict[int, list[Stay]] = {}
        self._outside: set[int] = set()

    def add(self, block: Block) -> None:
        within, times = _within(self.zone, block), block.frames.times[block.rows]
        for track, own in block.paths():
            edges = np.flatnonzero(np.diff(within[own], prepend=False, append=False)) + own.start
            for first, stop in edges.reshape(-1, 2).tolist():
                was_outside = first > own.start or track in self._outside
                self._extend(track, float(times[first]), float(times[stop - 1]), was_outside)
            if within[own.stop - 1]:
                self._outside.discard(track)
            else:
                self._outside.add(track)

    def take(self, track: int) -> list[Stay]:
        self._outside.discard(track)
        return self._stays.pop(track, [])

    def _extend(self, track: int, start_s: float, end_s: float, was_outside: bool) -> None:
        stays = self._stays.setdefault(track, [])
        if not stays or (was_outside and start_s - stays[-1].end_s > MAX_ABSENCE_S):
            stays.append(Stay(self.zone.name, track, start_s, end_s))
        stays[-1].end_s = end_s


def _within(zone: Zone, seen: Block | FrameResult) -> Array:
    return inside(zone, places(seen.detections, seen.width, seen.height, zone.anchor))
