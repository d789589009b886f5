"""Counts the tracks that cross a line.

A track has a side only where it begins, where it ends, and wherever it is well clear of the line.
A crossing is a change of side, so swaying on the line adds none. While the camera turns, a track has no side.
"""

from dataclasses import dataclass, field

import numpy as np

from surveil.analysis.block import Block
from surveil.analysis.geometry import places
from surveil.config.shapes import Line
from surveil.core.arrays import Array
from surveil.core.results import Look

MAX_CLEARANCE = 0.1  # "Well clear" is one box height, but at most this share of the frame's height.
MIN_TRAVEL = 0.5  # In clearances. A track that begins and ends on the line must at least move this far.


@dataclass(frozen=True)
class Crossing:
    line: str
    track: int
    direction: str
    frame: int
    time_s: float


@dataclass
class _Walk:
    """Offsets are distances from the line in clearances, positive to its right."""

    settled: float  # The offset at which the track last had a side.
    offset: float
    along: float  # 0 at the line's first point, 1 at its second.
    passed: tuple[int, float] | None = None  # Its last change of sign, if between the line's ends.
    crossings: list[Crossing] = field(default_factory=list)


class CrossingFinder:
    """Give it a source's blocks in order, and `take` each track once it has ended."""

    def __init__(self, line: Line) -> None:
        self.line = line
        self._walks: dict[int, _Walk] = {}

    def add(self, block: Block) -> None:
        offsets, alongs = self._measure(block)
        is_panning = block.frames.looks[block.rows] == Look.PANNING
        for track, own in block.paths():
            first = float(offsets[own.start])
            walk = self._walks.setdefault(track, _Walk(first, first, float(alongs[own.start])))
            for at in _turning_points(offsets[own], is_panning[own]) + own.start:
                if at > own.start:
                    walk.offset, walk.along = offsets[at - 1], alongs[at - 1]
                if is_panning[at]:
                    walk.crossings += self._crossed(track, walk)
                    walk.settled, walk.offset, walk.along, walk.passed = (
                        offsets[at],
                        offsets[at],
                        alongs[at],
                        None,
                    )
                    continue
                row = block.rows[at]
                moment = int(block.frames.numbers[row]), float(block.frames.times[row])
                self._step(track, walk, offsets[at], alongs[at], moment)

    def take_settled(self) -> list[Crossing]:
        """The crossings so far that nothing later can take back, of tracks that may go on."""
        settled = [crossing for walk in self._walks.values() for crossing in walk.crossings]
        for walk in self._walks.values():
            walk.crossings = []
        return settled

    def take(self, track: int) -> list[Crossing]:
        walk = self._walks.pop(track, None)
        return walk.crossings + self._crossed(track, walk) if walk else []

    def _measure(self, block: Block) -> tuple[Array, Array]:
        start, end = np.array(self.line.points) * (block.width, block.height)
        (dx, dy), length = end - start, np.linalg.norm(end - start)
        size = block.width, block.height
        x, y = (places(block.detections, *size, self.line.anchor) * size - start).T
        clearance = np.clip(block.detections.boxes[:, 3], 1, MAX_CLEARANCE * block.height)
        return (y * dx - x * dy) / length / clearance, (x * dx + y * dy) / length**2

    def _step(self, track: int, walk: _Walk, offset: float, along: float, moment: tuple[int, float]) -> None:
        if (offset > 0) != (walk.offset > 0):
            where = walk.along + (along - walk.along) * walk.offset / (walk.offset - offset)
            walk.passed = moment if 0 <= where <= 1 else None
        walk.offset, walk.along = offset, along
        if abs(offset) >= 1:
            walk.crossings += self._crossed(track, walk)
            walk.settled = offset

    def _crossed(self, track: int, walk: _Walk) -> list[Crossing]:
        changed_side = (walk.offset > 0) != (walk.settled > 0)
        if not (changed_side and walk.passed and abs(walk.offset - walk.settled) >= MIN_TRAVEL):
            return []
        return [
            Crossing(self.line.name, track, self.line.directions[0 if walk.offset > 0 else 1], *walk.passed)
        ]


def _turning_points(offsets: Array, is_panning: Array) -> Array:
    """The first and last places, and those where the side or the being clear changes: all that matter."""
    bands = (offsets > 0) + 2 * (np.abs(offsets) >= 1)
    matters = (np.diff(bands, prepend=-1) != 0) | is_panning
    matters[-1] = True
    return np.flatnonzero(matters)
