"""A span of one run, and what the shapes make of its tracks."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from surveil.analysis.block import Block
from surveil.analysis.lines import Crossing, CrossingFinder
from surveil.analysis.zones import Stay, StayFinder
from surveil.config.shapes import Shapes
from surveil.store.queries.run import Run
from surveil.store.records import ALL_TIME, Span, Track

Finder = StayFinder | CrossingFinder

CONTEXT_S = 600.0  # How far outside the span a track is followed, to see which side of a line it came from.


@dataclass(frozen=True, eq=False)
class Part:
    """What is `asked` for of what the run `owns`. A track or stay belongs to the run that owns its start."""

    run: Run
    camera: str
    shapes: Shapes
    asked: Span = ALL_TIME
    owns: Span = ALL_TIME

    @property
    def span(self) -> Span:
        return self.asked & self.owns

    def blocks(self, span: Span | None = None) -> Iterator[Block]:
        span = self.span if span is None else span
        for block in self.run.blocks(span):
            if len((within := block.between(span.start_s, span.end_s)).frames):
                yield within

    def tracks(self) -> list[Track]:
        return [track for track in self.run.tracks(self.asked) if track.first_s in self.owns]

    def stays(self) -> Iterator[Stay]:
        """Cut to what is asked for."""
        blocks = self.blocks(self.asked & _with_context(self.owns))
        found = self._find("start_s", [StayFinder(zone) for zone in self.shapes.zone], blocks)
        return (stay for stay in found if stay.start_s in self.owns)

    def crossings(self) -> Iterator[Crossing]:
        span, finders = self.span, [CrossingFinder(line) for line in self.shapes.line]
        found = self._find("time_s", finders, self.run.blocks(_with_context(span)))
        return (crossing for crossing in found if crossing.time_s in span)

    def _find(self, time: str, finders: Sequence[Finder], blocks: Iterator[Block]) -> Iterator[Any]:
        """What they find, sorted by that attribute."""
        waiting: list[Any] = []
        for found, settled_s in self.follow(finders, blocks) if finders else ():
            waiting += found
            waiting.sort(key=attrgetter(time, "track"))
            ready = bisect_left(waiting, settled_s, key=attrgetter(time))
            yield from waiting[:ready]
            del waiting[:ready]

    def follow(
        self, finders: Sequence[Finder], blocks: Iterator[Block]
    ) -> Iterator[tuple[list[Stay | Crossing], float]]:
        """Yields what the finders make of the tracks that have ended, and when the oldest other one began."""
        since: dict[int, float] = {}
        for block in blocks:
            start_s, end_s = block.frames.times[[0, -1]].tolist()
            for finder in finders:
                finder.add(block)
            since = {track: start_s for track, _ in block.paths()} | since
            ended = [track for track in since if not self.run.is_seen_after(track, end_s)]
            for track in ended:
                del since[track]
            yield _taken(finders, ended), min(since.values(), default=end_s)
        yield _taken(finders, since), math.inf


def _taken(finders: Sequence[Finder], tracks: Iterable[int]) -> list[Stay | Crossing]:
    return [one for track in tracks for finder in finders for one in finder.take(track)]


def _with_context(span: Span) -> Span:
    return Span(span.start_s - CONTEXT_S, span.end_s + CONTEXT_S)
