"""The stored results that an export, a report, a digest or a page covers."""

import difflib
import logging
import math
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from functools import cache

import numpy as np

from surveil.analysis.block import Block
from surveil.analysis.lines import Crossing
from surveil.analysis.quality import quality
from surveil.analysis.rules import Firing
from surveil.analysis.zones import MAX_ABSENCE_S, Stay
from surveil.config.shapes import Line, Rule, Zone
from surveil.errors import UsageError
from surveil.store.queries.catalogue import Catalogue, Filters
from surveil.store.queries.failures import Failure
from surveil.store.queries.firings import firings
from surveil.store.queries.ledger import Ledger
from surveil.store.queries.part import Part
from surveil.store.queries.run import occupancy
from surveil.store.queries.tally import Place
from surveil.store.queries.timeline import JoinedEvent, Piece, Timeline
from surveil.store.records import Span, Track, joined

CROSSING_S = 1.5  # What belongs to a crossing, on each side of it.
TICK_S = 0.001

log = logging.getLogger(__name__)


class Selection:
    """A zone, line or rule in the filters narrows it to when that is occupied, crossed or met.

    One that is `cut` gives nothing from outside, where otherwise events and tracks that reach into it are
    whole.
    """

    def __init__(
        self,
        catalogue: Catalogue,
        filters: Filters,
        ledger: Ledger,
        *,
        one_detector: bool = True,
        cut: bool = False,
        quietly: bool = False,
    ) -> None:
        self.catalogue, self.filters, self.ledger, self.cut = catalogue, filters, ledger, cut
        ledger.cut = cut
        _check_names(catalogue, filters)
        every = catalogue.select(filters, one_detector, quietly)
        self.timelines = [
            each for each in every if not filters.has_places or self.places(each) or self.rules(each)
        ]
        # Each is asked for again and again, and lives no longer than this object.
        self.firings, self.focus = cache(self._firings), cache(self._find_focus)

    @property
    def parts(self) -> list[Part]:
        return [part for timeline in self.timelines for part in timeline.parts]

    def places(self, timeline: Timeline) -> list[Place]:
        """Those that totals are given for."""
        if not self.filters.has_places:
            return [None, *timeline.zones, *timeline.lines]
        rules = [rule for rule in timeline.rules if rule.name in self.filters.rules]
        zones, lines = (
            {*self.filters.zones, *(rule.zone for rule in rules)},
            {*self.filters.lines, *(rule.line for rule in rules)},
        )
        view: list[Place] = [None] * any(not (rule.zone or rule.line) for rule in rules)
        return [
            *view,
            *(each for each in timeline.zones if each.name in zones),
            *(each for each in timeline.lines if each.name in lines),
        ]

    def rules(self, timeline: Timeline) -> list[Rule]:
        named = self.filters
        fitting = (
            each
            for each in timeline.rules
            if each.name in named.rules or each.zone in named.zones or each.line in named.lines
        )
        return list(fitting if named.has_places else timeline.rules)

    def spans(self, timeline: Timeline, part: Part, within: Span | None = None) -> list[Span]:
        """What is selected of a part, in its own seconds."""
        span = part.span if within is None else part.span & within
        if (focus := self.focus(timeline)) is None:
            return [span] if span else []
        on_axis, spans = (span & part.run.extent()).shifted(part.run.origin), []
        for each in focus[bisect_left(focus, on_axis.start_s, key=lambda each: each.end_s) :]:
            if each.start_s >= on_axis.end_s:
                break
            spans.append(each.shifted(-part.run.origin) & span)
        return [each for each in spans if each]

    def blocks(self, timeline: Timeline, part: Part, within: Span | None = None) -> Iterator[Block]:
        return (block for span in self.spans(timeline, part, within) for block in part.blocks(span))

    def events(self, timeline: Timeline) -> list[JoinedEvent]:
        chosen = []
        for event in timeline.events():
            spans = [
                self.spans(timeline, part, Span(own.start_s, own.end_s + TICK_S))
                for part, own in event.pieces
            ]
            if not self.cut:
                chosen += [event] * any(spans)
                continue
            pieces = [
                self._cut_event(piece, span)
                for piece, own in zip(event.pieces, spans, strict=True)
                for span in own
            ]
            for piece in (each for each in pieces if each.event.peak_count):
                start, end = (
                    piece.part.run.origin + time_s for time_s in (piece.event.start_s, piece.event.end_s)
                )
                if not (
                    chosen
                    and chosen[-1].pieces[-1] in pieces
                    and chosen[-1].pieces[-1].part is not piece.part
                ):
                    chosen.append(JoinedEvent(start, end, []))
                chosen[-1].pieces.append(piece)
                chosen[-1].end = end
        return chosen

    def tracks(self, timeline: Timeline, part: Part) -> list[Track]:
        tracks, places = part.tracks(), self.places(timeline)
        if None not in places:
            there = {one.track for one in self.stays(timeline, part)} | {
                one.track for one in self.crossings(timeline, part)
            }
            tracks = [track for track in tracks if track.id in there]
        if not (self.cut or self.filters.has_places):
            return tracks
        whole, chosen = replace(part, owns=Span()), []
        for track in tracks:
            life = Span(track.first_s, track.last_s + TICK_S)
            if (spans := self.spans(timeline, whole, life)) and (not self.cut or spans == [life]):
                chosen.append(track)
            elif spans:
                chosen += self._cut_track(track, self.blocks(timeline, whole, life))
        return chosen

    def stays(self, timeline: Timeline, part: Part) -> Iterator[Stay]:
        zones = tuple(each for each in self.places(timeline) if each in part.shapes.zone)
        whole = replace(part, owns=Span())
        for stay in replace(part, shapes=part.shapes.model_copy(update={"zone": zones})).stays():
            spans = self.spans(timeline, whole, Span(stay.start_s, stay.end_s + TICK_S))
            cut = (replace(stay, start_s=each.start_s, end_s=min(each.end_s, stay.end_s)) for each in spans)
            yield from cut if self.cut else [stay] * bool(spans)

    def crossings(self, timeline: Timeline, part: Part) -> Iterator[Crossing]:
        lines = tuple(each for each in self.places(timeline) if each in part.shapes.line)
        found = replace(part, shapes=part.shapes.model_copy(update={"line": lines})).crossings()
        return (one for one in found if self.spans(timeline, part, Span(one.time_s, one.time_s + TICK_S)))

    def select_failures(self) -> list[Failure]:
        """The unreadable files of the selected sources and time span.

        A clock time in the filters excludes those whose start is unknown, as it does for runs.
        """
        failures = [
            failure
            for failure in self.catalogue.match_failures(self.filters)
            if self._has_selected_shape(failure)
        ]
        if not any(isinstance(moment, datetime) for moment in (self.filters.start, self.filters.end)):
            return failures
        if undated_count := sum(failure.span is None for failure in failures):
            log.warning("Left out %d unreadable file(s), as their start time is unknown.", undated_count)
        start, end = (
            moment.timestamp() if isinstance(moment, datetime) else default
            for moment, default in ((self.filters.start, -math.inf), (self.filters.end, math.inf))
        )
        return [failure for failure in failures if failure.span and failure.span & Span(start, end)]

    def _has_selected_shape(self, failure: Failure) -> bool:
        """Whether a zone, line or rule in the filters applies to the file. True if the filters name none."""
        filters, shapes = self.filters, self.catalogue.config.shapes_for(*failure.source_names)
        return (
            not filters.has_places
            or any(zone.name in filters.zones for zone in shapes.zone)
            or any(line.name in filters.lines for line in shapes.line)
            or any(rule.name in filters.rules for rule in shapes.rule)
        )

    def _firings(self, timeline: Timeline) -> list[Firing]:
        clear_s, span = self.catalogue.config.events.clear_s, timeline.span
        found = [
            each for rule in self.rules(timeline) for each in firings(timeline, rule, self.ledger, clear_s)
        ]
        if self.cut:
            found = [self._cut_firing(timeline, each, span) for each in found]
        return sorted(found, key=lambda each: (each.start_s, each.rule))

    def _cut_firing(self, timeline: Timeline, firing: Firing, span: Span) -> Firing:
        cut = replace(firing, start_s=max(firing.start_s, span.start_s), end_s=min(firing.end_s, span.end_s))
        [rule] = (each for each in timeline.rules if each.name == firing.rule)
        if cut == firing or rule.line:
            return cut
        times, counts = self.ledger.trace(
            timeline, next((each for each in timeline.zones if each.name == rule.zone), None)
        )
        first, last = np.searchsorted(times, [cut.start_s, cut.end_s], "right")
        return replace(
            cut, peak_count=min(int(counts[max(first - 1, 0) : max(last, 1)].max(initial=0)), cut.peak_count)
        )

    def _find_focus(self, timeline: Timeline) -> list[Span] | None:
        """On the axis. `None` is all the time."""
        if not self.filters.has_places:
            return None
        spans, rules = [], {rule.name: rule for rule in timeline.rules if rule.name in self.filters.rules}
        for place in self.places(timeline):
            times, values = self.ledger.trace(timeline, place)
            if isinstance(place, Line) and place.name in self.filters.lines:
                spans += [Span(time - CROSSING_S, time + CROSSING_S) for time in times.tolist()]
            elif isinstance(place, Zone) and place.name in self.filters.zones:
                ends = np.append(times[1:], timeline.span.end_s)
                spans += map(
                    Span,
                    (times[values > 0] - TICK_S / 2).tolist(),
                    (ends[values > 0] - TICK_S / 2).tolist(),
                    strict=True,
                )
        for firing in (each for each in self.firings(timeline) if each.rule in rules):
            margin_s = CROSSING_S if rules[firing.rule].line else TICK_S / 2
            spans.append(Span(firing.start_s - rules[firing.rule].for_s - margin_s, firing.end_s + margin_s))
        return joined(spans, MAX_ABSENCE_S)

    @staticmethod
    def _cut_event(piece: Piece, span: Span) -> Piece:
        part, event = piece
        if span.start_s <= event.start_s and span.end_s > event.end_s:
            return piece
        peak = occupancy(part.blocks(span))[3]
        return Piece(
            part, replace(event, start_s=span.start_s, end_s=min(span.end_s, event.end_s), peak_count=peak)
        )

    @staticmethod
    def _cut_track(track: Track, blocks: Iterator[Block]) -> list[Track]:
        """Without its snapshot, which may be from outside."""
        times, best = [], (-1.0, 0.0, track.best_box, 0.0)
        for block in blocks:
            if len(found := block.detections[own := block.tracks == track.id]):
                times += block.frames.times[block.rows[own]].tolist()
                worths = quality(found, block.width, block.height, block.frames.looks[block.rows[own]])
                at = int(worths.argmax())
                best = max(
                    best,
                    (
                        float(worths[at]),
                        times[at - len(found)],
                        tuple(found.boxes[at].tolist()),
                        round(float(found.scores[at]), 3),
                    ),
                )
        worth, best_s, box, score = best
        return (
            [Track(track.id, times[0], times[-1], len(times), best_s, box, score, worth, None)]
            if times
            else []
        )


def _check_names(catalogue: Catalogue, filters: Filters) -> None:
    for kind, names in (("zone", filters.zones), ("line", filters.lines), ("rule", filters.rules)):
        known = [each.name for each in getattr(catalogue.config, kind)]
        for name in (each for each in names if each not in known):
            near = difflib.get_close_matches(name, known, 1)
            way_out = f'Did you mean "{near[0]}"?' if near else f"It has: {', '.join(known) or 'none'}."
            raise UsageError(f'The config has no [[{kind}]] named "{name}". {way_out}')
