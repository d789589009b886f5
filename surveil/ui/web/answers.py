"""What the report and the web app say of a selection."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from surveil.analysis.rules import Firing
from surveil.config.shapes import Line
from surveil.core.arrays import Array
from surveil.core.periods import Period, period_edges
from surveil.store.queries.selection import Selection
from surveil.store.queries.tally import Place
from surveil.store.queries.timeline import Timeline
from surveil.store.queries.totals import Totals, totals
from surveil.store.records import Span
from surveil.ui.web import charts


class PlaceRow(NamedTuple):
    """Its figures are NaN if nothing was analysed."""

    place: Place
    entries: float
    back: float
    peak: float
    mean: float
    median_dwell_s: float

    @property
    def is_line(self) -> bool:
        return isinstance(self.place, Line)


class CameraAnswers:
    """`axis` is what its timeline shows, if that is more than is selected."""

    def __init__(self, selection: Selection, timeline: Timeline, axis: Span | None = None) -> None:
        self._selection, self.timeline, self.name, self.dated = (
            selection,
            timeline,
            timeline.name,
            timeline.dated,
        )
        self.span, self.axis, self.places = timeline.span, axis or timeline.span, selection.places(timeline)
        self.counted = self.places[:1] if self.places[:1] == [None] else self.places
        """The whole view, or else each zone and line that is asked for."""
        self.detectors = list(
            dict.fromkeys(part.run.detector for part in timeline.parts or timeline.every[-1:])
        )

    def totals(self, place: Place, edges: Array) -> Totals:
        return totals(self._selection.ledger.hours(self.timeline, place), edges)

    @cached_property
    def rows(self) -> list[PlaceRow]:
        edges = np.array([self.span.start_s, self.span.end_s])
        return [
            PlaceRow(place, *(each[0] for each in self.totals(place, edges)[1:6])) for place in self.places
        ]

    @cached_property
    def blind(self) -> list[Span]:
        return self.timeline.blind()

    @property
    def unseen_s(self) -> float:
        return sum(span.length_s for span in self.blind)

    @property
    def share(self) -> float:
        return max(1 - self.unseen_s / max(self.span.length_s, 1e-3), 0)

    @cached_property
    def _trace(self) -> tuple[Array, Array]:
        """The fullest zone's count, or else the crossings. With a rule, only while that is met."""
        on_lines = isinstance(self.places[0], Line)
        traces = [
            self._selection.ledger.trace(self.timeline, each)
            for each in self.counted
            if isinstance(each, Line) == on_lines
        ]
        times, values = traces[0]
        if len(traces) > 1:
            times = np.sort(np.concatenate([own for own, _ in traces]))
            values = np.max(
                [np.append(0, counts)[np.searchsorted(own, times, "right")] for own, counts in traces], axis=0
            )
        if not self._selection.filters.rules:
            return times, values
        spans = self._selection.focus(self.timeline) or []
        edges = np.array([edge for span in spans for edge in (span.start_s, span.end_s)])
        if on_lines:
            inside = np.searchsorted(edges, times, "right") % 2 == 1
            return times[inside], values[inside]
        every = np.union1d(times, edges)
        held = np.append(0, values)[np.searchsorted(times, every + 1e-3, "right")]
        return every, held * (np.searchsorted(edges, every, "right") % 2)

    @property
    def peak(self) -> tuple[int, float] | None:
        """The most at once, and when."""
        times, counts = self._trace
        return (
            (int(counts.max()), float(times[counts.argmax()]))
            if counts.any() and not isinstance(self.places[0], Line)
            else None
        )

    def strip(self, alerts: Sequence[Firing] = ()) -> charts.Strip:
        (times, values), axis = self._trace, self.axis
        ends = [*self.blind, Span(self.span.end_s, float("inf"))]
        heights = (
            charts.sums_by_bin(axis, times)
            if isinstance(self.places[0], Line)
            else charts.peaks_by_bin(axis, times, values, ends)
        )
        return charts.strip(
            axis, self.dated, heights, self.blind, [Span(each.start_s, each.end_s) for each in alerts]
        )


class Summed(NamedTuple):
    """Entries over several cameras, for each period. On a line, they are crossings either way."""

    edges: Array
    entries: Array
    shares: Array


def cameras_of(selection: Selection, axis: Span | None = None) -> list[CameraAnswers]:
    return [
        CameraAnswers(selection, timeline, axis)
        for timeline in selection.timelines
        if selection.places(timeline)
    ]


def summed(cameras: Sequence[CameraAnswers], span: Span, by: Period) -> Summed:
    edges = period_edges(span.start_s, span.end_s, by)
    each = [camera.totals(place, edges) for camera in cameras for place in camera.counted]
    entries = np.reshape([own.entries + own.back for own in each], (-1, len(edges) - 1))
    shares = np.reshape([own.analysed_share for own in each], entries.shape).sum(axis=0) / max(len(each), 1)
    return Summed(edges, np.where(np.isnan(entries).all(axis=0), np.nan, np.nansum(entries, axis=0)), shares)
