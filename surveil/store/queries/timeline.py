"""One camera's results, over all its files or watches."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from surveil.config.shapes import Line, Rule, Zone
from surveil.core.periods import period_edges
from surveil.store.queries.part import Part
from surveil.store.records import ALL_TIME, Gap, Span, StoredEvent, StoredGap, joined

JOIN_S = 1.5  # Files that are this near follow one another: their names give their starts to the second.


class Piece(NamedTuple):
    part: Part
    event: StoredEvent


@dataclass
class JoinedEvent:
    """An event, with a piece in each run that it touches. Its times are on the camera's axis."""

    start: float
    end: float
    pieces: list[Piece]

    @property
    def peak_count(self) -> int:
        return max(event.peak_count for _, event in self.pieces)


@dataclass(frozen=True, eq=False)
class Timeline:
    """Its axis is Unix time, or seconds into the file where the start is unknown.

    `every` part is in time order, with those outside the span that is `asked` for on that axis.
    """

    every: Sequence[Part]
    asked: Span = ALL_TIME
    unbroken: bool = True
    """Whether the time between its runs belongs to it. Not so for an offset into each of them."""

    @property
    def name(self) -> str:
        return self.every[-1].camera

    @property
    def latest(self) -> Part:
        return (self.parts or self.every)[-1]

    @property
    def dated(self) -> bool:
        return self.every[-1].run.start is not None

    @cached_property
    def places(self) -> dict[Part, Span]:
        """Where each part that is asked for lies on the axis."""
        spans = ((part, part.run.extent_within(part.span)) for part in self.every)
        return {part: span.shifted(part.run.origin) for part, span in spans if span or part.span == ALL_TIME}

    @cached_property
    def parts(self) -> list[Part]:
        return list(self.places)

    @cached_property
    def span(self) -> Span:
        """As far as was asked for, or else as far as anything is known."""
        start = min((span.start_s for span in self.places.values()), default=self.asked.end_s)
        end = max((span.end_s for span in self.places.values()), default=self.asked.start_s)
        first, last = self.asked.start_s, self.asked.end_s
        return Span(first if math.isfinite(first) else start, last if math.isfinite(last) else end)

    @property
    def zones(self) -> list[Zone]:
        return list(
            {zone.name: zone for part in self.parts or self.every for zone in part.shapes.zone}.values()
        )

    @property
    def lines(self) -> list[Line]:
        return list(
            {line.name: line for part in self.parts or self.every for line in part.shapes.line}.values()
        )

    @property
    def rules(self) -> list[Rule]:
        return list(
            {rule.name: rule for part in self.parts or self.every for rule in part.shapes.rule}.values()
        )

    def before(self, part: Part) -> Part | None:
        """The file that this one follows with no break."""
        return self._followed.get(part)

    @cached_property
    def _followed(self) -> dict[Part, Part]:
        files = [part for part in self.every if not part.run.is_camera]
        return {
            late: replace(early, asked=ALL_TIME)
            for early, late in pairwise(files)
            if abs(
                late.run.origin
                + late.run.span.start_s
                - early.run.origin
                - (early.run.span & early.run.extent()).end_s
            )
            <= JOIN_S
        }

    def part_at(self, place: float) -> Part:
        return self.parts[max(bisect_right(self._starts, place + 1e-3) - 1, 0)]

    @cached_property
    def _starts(self) -> list[float]:
        return [span.start_s for span in self.places.values()]

    def widened(self, by_s: float) -> Timeline:
        """From the start of an earlier hour, to the end of its last."""
        if self.asked == ALL_TIME:
            return replace(self, every=[replace(part, asked=ALL_TIME) for part in self.every])
        first, *_, last = period_edges(self.span.start_s - by_s, self.span.end_s, "hour").tolist()
        # A camera has thousands of runs. Those beyond the nearest on each side bear on nothing here.
        spans = [Span(first - part.run.origin, last - part.run.origin) for part in self.every]
        near = [n for n, part in enumerate(self.every) if part.run.extent_within(spans[n])] or [0]
        kept = range(max(near[0] - 1, 0), min(near[-1] + 2, len(spans)))
        every = [replace(self.every[n], asked=spans[n]) for n in kept]
        return replace(self, every=every, asked=Span(first, last))

    def blind(self) -> list[Span]:
        """Its gaps, on the axis."""
        return joined(Span(gap.start_s, gap.end_s).shifted(part.run.origin) for part, gap in self.gaps())

    def holes(self) -> Iterator[tuple[Part, StoredGap]]:
        """The time before, between and after its runs, in the seconds of the nearest one before."""
        reached, before = self.span.start_s, (self.parts or self.every)[0]
        reason = "not being watched" if before.run.is_camera else "no recording was scanned"
        ending = before, Span(self.span.end_s, self.span.end_s)
        for part, span in [*self.places.items(), ending] if self.unbroken else ():
            if span.start_s - reached > (0.25 if before.run.is_camera else JOIN_S):
                hole = Span(reached, span.start_s).shifted(-before.run.origin)
                yield before, StoredGap(hole.start_s, hole.end_s, Gap.NOT_ANALYSED, reason)
            reached, before = max(reached, span.end_s), part

    def gaps(self) -> list[tuple[Part, StoredGap]]:
        """All its time without results, in order. Each is in the seconds of its part."""
        within = ((part, gap) for part in self.parts for gap in part.run.gaps(part.span))
        return sorted([*within, *self.holes()], key=lambda pair: pair[0].run.origin + pair[1].start_s)

    def events(self) -> list[JoinedEvent]:
        events: list[JoinedEvent] = []
        for part in self.parts:
            for number, stored in enumerate(part.run.events(part.span)):
                event = replace(
                    stored,
                    start_s=max(stored.start_s, part.owns.start_s),
                    end_s=min(stored.end_s, part.owns.end_s),
                )
                start, end = part.run.origin + event.start_s, part.run.origin + event.end_s
                if not (events and number == 0 and self._goes_on(events[-1], part, start)):
                    events.append(JoinedEvent(start, end, []))
                events[-1].pieces.append(Piece(part, event))
                events[-1].end = end
        return events

    def _goes_on(self, event: JoinedEvent, part: Part, start: float) -> bool:
        between_s = self.places[part].start_s - self.places[event.pieces[-1].part].end_s
        clear_s = start - event.end - max(between_s, 0)
        return self.unbroken and between_s <= JOIN_S and clear_s < part.run.settings.get("clear_s", 0)
