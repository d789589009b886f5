"""The geometry of the charts. Places are percentages of their width or height."""

import math
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np

from surveil.core.arrays import Array
from surveil.core.periods import Period
from surveil.core.times import clock
from surveil.store.records import Span, joined

BINS = 480
MAX_TICKS = 8
DAY_S = 86400
STEPS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, DAY_S)
BAR_LABELS = {"hour": "%H", "day": "%a %d", "week": "%d %b"}
BAR_TITLES = {"hour": "%a %d %b %H:%M", "day": "%a %d %b", "week": "Week of %d %b"}


class Strip(NamedTuple):
    """A timeline."""

    path: str
    """For SVG, `BINS` wide and `top` high. Up is negative."""
    top: int
    gaps: list[tuple[float, float]]
    alerts: list[tuple[float, float]]
    ticks: list[tuple[float, str]]


class Bar(NamedTuple):
    label: str
    title: str
    value: float | None
    height: float
    before: float | None
    """The height of what it is compared with."""
    is_partial: bool


def moment(place: float, dated: bool, form: str = "%Y-%m-%d %H:%M:%S") -> str:
    """A place on a camera's axis, as people read it."""
    return f"{datetime.fromtimestamp(place):{form}}" if dated else clock(place + 1e-3)


def peaks_by_bin(span: Span, times: Array, counts: Array, blind: Sequence[Span]) -> Array:
    """Each count holds until the next, or until nothing is seen."""
    stops = np.array([gap.start_s for gap in blind if gap.length_s > span.length_s / BINS])
    order = np.argsort(every := np.concatenate([stops, times]), kind="stable")
    times, counts = every[order], np.concatenate([np.zeros(len(stops), int), counts])[order]
    peaks = np.append(0, counts)[
        np.searchsorted(times, np.linspace(span.start_s, span.end_s, BINS, endpoint=False), "right")
    ]
    np.maximum.at(peaks, _bins(span, times), counts)
    return peaks


def sums_by_bin(span: Span, times: Array) -> Array:
    return np.bincount(_bins(span, times), minlength=BINS)


def strip(span: Span, dated: bool, heights: Array, blind: Sequence[Span], alerts: Sequence[Span]) -> Strip:
    changes = np.flatnonzero(np.diff(heights, prepend=0))
    path = "M0 0" + "".join(f"H{x}V{-heights[x]}" for x in changes) + f"H{BINS}V0Z"
    return Strip(
        path, max(int(heights.max()), 1), _boxes(span, blind), _boxes(span, alerts), _ticks(span, dated)
    )


def bars(edges: Array, by: Period, values: Array, shares: Array, before: Array | None = None) -> list[Bar]:
    """`values` are NaN where nothing was analysed."""
    before = np.resize(before, len(values)) if before is not None else np.full(len(values), np.nan)
    top, every = (
        max(np.nan_to_num([values, before]).max(), 1) / 100,
        -(-len(values) // 12) if by == "hour" else -(-len(values) // 7),
    )
    return [
        Bar(
            moment(start, True, BAR_LABELS[by]) if number % every == 0 else "",
            moment(start, True, BAR_TITLES[by]),
            None if math.isnan(value) else value,
            0 if math.isnan(value) else value / top,
            None if math.isnan(earlier) else earlier / top,
            bool(share < 0.95),
        )
        for number, (start, value, share, earlier) in enumerate(
            zip(edges.tolist(), values.tolist(), shares, before.tolist(), strict=False)
        )
    ]


def _bins(span: Span, times: Array) -> Array:
    return np.clip(((times - span.start_s) / max(span.length_s, 1e-3) * BINS).astype(int), 0, BINS - 1)


def _boxes(span: Span, spans: Sequence[Span]) -> list[tuple[float, float]]:
    """Each is wide enough to be seen. Those that then touch are one."""
    length_s = max(span.length_s, 1e-3)
    wide = (Span(each.start_s, max(each.end_s, each.start_s + length_s / BINS)) & span for each in spans)
    return [
        (round(100 * (each.start_s - span.start_s) / length_s, 2), round(100 * each.length_s / length_s, 2))
        for each in joined(filter(None, wide))
    ]


def _ticks(span: Span, dated: bool) -> list[tuple[float, str]]:
    start, length = span.start_s, max(span.length_s, 1e-3)
    step = next(
        (s for s in STEPS_S if length / s <= MAX_TICKS + 0.5), DAY_S * math.ceil(length / DAY_S / MAX_TICKS)
    )
    shift = datetime.fromtimestamp(start).astimezone().utcoffset() if dated else None
    first = start + -(start + (shift.total_seconds() if shift else 0)) % min(step, DAY_S)
    form = (
        "%H:%M:%S"
        if step < 60
        else "%H:%M"
        if length < 1.1 * DAY_S
        else "%d %b"
        if step >= DAY_S
        else "%a %H:%M"
    )
    places = np.arange(first, start + 0.94 * length, step).round().tolist()
    return [(round(100 * (place - start) / length, 2), moment(place, dated, form)) for place in places]
