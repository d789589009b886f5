"""Sums up hours of a run in one pass over its blocks: for the whole view, each zone and each line."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from surveil.analysis.block import Block
from surveil.analysis.geometry import places
from surveil.analysis.lines import Crossing, CrossingFinder
from surveil.analysis.zones import StayFinder, counts_by_frame
from surveil.config.shapes import Line, Zone
from surveil.core import boxes
from surveil.core.arrays import Array
from surveil.store import packing
from surveil.store.queries.part import CONTEXT_S, Finder, Part
from surveil.store.records import Span

Place = Zone | Line | None
"""`None` is the whole view."""

ANALYSED_S, FRAMES, SUM, PEAK, ENTRIES, BACK = range(FIGURES := 6)
"""A total is these figures and then each entry's dwell.

On a line, `ENTRIES` and `BACK` are its two directions.
"""
HEAT, HEAT_CELLS = "heat", 64
FOLLOW_S = 3600.0  # A stay is followed for this long past the hour in which it began.
SAME_PERSON, EDGE_S = 0.3, 1.0  # The IoU, and how near to the ends of two files.


@cache
def key_of(what: str, place: Place) -> str:
    """`what` is "total", or "trace": each change of the count, or each crossing. A name is no part of it."""
    shape = place and repr((type(place).__name__, place.points, place.anchor)).encode()
    return f"{what} {hashlib.sha256(shape).hexdigest()[:12]}" if shape else what


class Tally:
    """`pieces` follow one another. Tracks that go on from the part `before` are no entries.

    Dwell after `until_s` is left out.
    """

    def __init__(self, part: Part, pieces: Sequence[Span], before: Part | None, until_s: float) -> None:
        self._part, self._pieces, self._edges = part, pieces, [piece.start_s for piece in pieces]
        self._areas: list[Zone | None] = [None, *part.shapes.zone]
        self._figures = np.zeros((len(pieces), len(self._areas), FIGURES))
        self._heat = np.zeros((len(pieces), HEAT_CELLS**2), np.int64)
        self._steps: dict[tuple[int, int], list[Array]] = defaultdict(list)
        self._dwells: dict[tuple[int, str | None], list[float]] = defaultdict(list)
        self._crossings: dict[tuple[int, str], list[Crossing]] = defaultdict(list)
        self._span = span = Span(pieces[0].start_s, pieces[-1].end_s)
        carried, tracks = _carried_over(before, part) if before else set(), part.run.tracks(span)
        for track in (each for each in tracks if each.first_s in span and each.id not in carried):
            self._dwells[self._piece(track.first_s), None].append(min(track.last_s, until_s) - track.first_s)
        self.reach_s = min(max((track.last_s for track in tracks), default=span.end_s), span.end_s + FOLLOW_S)
        """The last moment that bears on it."""
        finders: list[Finder] = [*map(StayFinder, part.shapes.zone), *map(CrossingFinder, part.shapes.line)]
        context = Span(span.start_s - CONTEXT_S, max(self.reach_s + 0.001, span.end_s)) if finders else span
        firsts = {track.id: track.first_s for track in tracks if track.id in carried}
        for found, _ in part.follow(finders, self._counted(part.run.blocks(context))):
            for one in found:
                if isinstance(one, Crossing):
                    self._crossings[self._piece(one.time_s), one.line] += [one] * (one.time_s in span)
                elif one.start_s in span and one.start_s != firsts.get(one.track):
                    self._dwells[self._piece(one.start_s), one.zone].append(
                        min(one.dwell_s, until_s - one.start_s)
                    )

    def rows(self) -> Iterator[tuple[Span, dict[str, bytes]]]:
        """Each piece, with its data by key."""
        run = self._part.run
        analysed = (self._span & run.extent()).without(run.gaps(self._span))
        for number, piece in enumerate(self._pieces):
            figures, cells = self._figures[number], np.flatnonzero(self._heat[number])
            figures[:, ANALYSED_S] = sum((piece & span).length_s for span in analysed)
            data = {HEAT: packing.pack([cells, self._heat[number, cells]])}
            for at, area in enumerate(self._areas):
                dwells = self._dwells[number, area.name if area else None]
                figures[at, ENTRIES] = len(dwells)
                data[key_of("total", area)] = np.array([*figures[at], *dwells], "<f4").tobytes()
                steps = np.hstack([np.zeros((2, 0)), *self._steps[number, at]])
                data[key_of("trace", area)] = packing.pack(list(steps[:, np.diff(steps[1], prepend=-1) != 0]))
            for line in self._part.shapes.line:
                found = sorted(
                    (one.time_s * 1000, line.directions.index(one.direction))
                    for one in self._crossings[number, line.name]
                )
                back = sum(way for _, way in found)
                data[key_of("total", line)] = np.array(
                    [*figures[0, :SUM], 0, 0, len(found) - back, back], "<f4"
                ).tobytes()
                data[key_of("trace", line)] = packing.pack(list(np.reshape(found, (-1, 2)).T.astype(float)))
            yield piece, data

    def _piece(self, time_s: float) -> int:
        return int(np.searchsorted(self._edges, time_s, "right")) - 1

    def _counted(self, blocks: Iterator[Block]) -> Iterator[Block]:
        """Passes on those with someone in them."""
        for block in blocks:
            first, last = (self._piece(time_s) for time_s in block.frames.times[[0, -1]])
            for number in range(max(first, 0), last + 1):
                piece = self._pieces[number]
                if len((own := block.between(piece.start_s, piece.end_s)).frames):
                    self._count(number, own)
            if len(block.tracks):
                yield block

    def _count(self, number: int, block: Block) -> None:
        times, occupied = block.frames.times, len(block.tracks)
        for at, area in enumerate(self._areas):
            counts = counts_by_frame(area, block) if area and occupied else block.frames.counts
            figures, changes = (
                self._figures[number, at],
                np.flatnonzero(np.diff(counts, prepend=-1)) if occupied else [0],
            )
            figures[FRAMES : PEAK + 1] = (
                figures[FRAMES] + len(counts),
                figures[SUM] + counts.sum(),
                max(figures[PEAK], counts.max()),
            )
            self._steps[number, at].append(np.array([times[changes] * 1000, counts[changes]]))
        if occupied:
            self._heat[number] += heat_of(block)


def heat_of(block: Block) -> Array:
    """How many of its boxes are in each cell."""
    points = places(block.detections, block.width, block.height)
    x, y = np.clip((points * HEAT_CELLS).astype(int), 0, HEAT_CELLS - 1).T
    return np.bincount(y * HEAT_CELLS + x, minlength=HEAT_CELLS**2)


def _carried_over(before: Part, part: Part) -> set[int]:
    """The tracks that begin with a file where one ended with the file before."""
    ends, starts = before.run.analysed(), part.run.analysed()
    if not (ends and starts):
        return set()
    last = [box for block in before.blocks(Span(ends.end_s - EDGE_S)) for box in _boxes(block, -1).values()]
    first = {
        track: box
        for block in part.blocks(Span(end_s=starts.start_s + EDGE_S))
        for track, box in _boxes(block, 0).items()
    }
    overlaps = boxes.iou(np.reshape(list(first.values()), (-1, 4)), np.reshape(last, (-1, 4)))
    return (
        {list(first)[row] for row in overlaps.argmax(axis=0)[overlaps.max(axis=0) > SAME_PERSON]}
        if first
        else set()
    )


def _boxes(block: Block, which: int) -> dict[int, Array]:
    return {track: block.detections.boxes[own][which] for track, own in block.paths()}
