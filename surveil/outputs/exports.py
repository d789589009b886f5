"""The tables that `surveil export` prints and a report holds. docs/results.md lists their columns."""

import functools
import itertools
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta

import numpy as np

from surveil.analysis.block import Block
from surveil.config.shapes import Line, Zone
from surveil.core.arrays import Array
from surveil.core.detections import FACE_COLUMNS, Detections
from surveil.core.periods import SECONDS, Period, period_edges
from surveil.errors import UsageError
from surveil.outputs.tables import COUNT_COLUMNS, Columns, Table, count_columns, zone_column
from surveil.store.queries.part import Part
from surveil.store.queries.run import Run, occupancy
from surveil.store.queries.selection import Selection
from surveil.store.queries.timeline import Timeline
from surveil.store.queries.totals import totals
from surveil.store.records import ALL_TIME, Span

MOT_COLUMNS = ("frame", "track", "x", "y", "w", "h", "score", "world_x", "world_y", "world_z")
FURTHER_COLUMNS = {
    "counts": ("faces",),
    "detections": FACE_COLUMNS,
    "events": ("next_clips",),
    "runs": ("start_from", "quick"),
}
TOTAL_COLUMNS = (
    "source place start analysed_share entries peak mean median_dwell_s direction crossings detector "
    "start_s camera"
)
MAX_PERIODS = 200_000

Chunks = Iterator[tuple[Part, Columns]]


def table(name: str, selection: Selection) -> Table:
    columns, chunks = TABLES[name]
    places = (place for each in selection.timelines for place in selection.places(each) if name == "counts")
    zones = dict.fromkeys(zone_column(place) for place in places if isinstance(place, Zone))
    return Table(
        ["source", *columns.split(), "detector", "run", *FURTHER_COLUMNS.get(name, ()), "camera", *zones],
        (
            {
                "source": part.run.name,
                "detector": part.run.detector,
                "run": part.run.id,
                "camera": part.camera,
            }
            | chunk
            for timeline in selection.timelines
            for part, chunk in chunks(selection, timeline)
        ),
    )


def totals_table(selection: Selection, by: Period) -> Table:
    if any(each.span.length_s / SECONDS[by] > MAX_PERIODS for each in selection.timelines):
        raise UsageError(
            f"That is over {MAX_PERIODS:,} {by}s. Narrow it with --from and --to, or use a longer --by."
        )
    return Table(
        TOTAL_COLUMNS.split(),
        (chunk for each in selection.timelines for chunk in _totals(selection, each, by)),
    )


def mot_table(selection: Selection) -> Table:
    """MOTChallenge's format, which counts frames and pixels from 1 and has no column for the source."""
    if len(runs := {part.run.id for part in selection.parts}) > 1:
        raise UsageError(
            f"A MOT file holds one sequence, but {len(runs)} runs are stored. "
            "Choose one with --source, --detector or --run; `surveil export runs` lists them."
        )
    blocks = (
        block for each in selection.timelines for part in each.parts for block in selection.blocks(each, part)
    )
    return Table(
        MOT_COLUMNS, (_boxes(block, origin=1) | dict.fromkeys(MOT_COLUMNS[-3:], -1) for block in blocks)
    )


def clock_time(run: Run, time_s: float) -> str | None:
    """Local time in ISO 8601, or None where the source's start is unknown."""
    if run.start is None:
        return None
    return (run.start + timedelta(seconds=time_s)).astimezone().isoformat(timespec="milliseconds")


def _clock_times(run: Run, times: Array) -> list[str | None] | None:
    """`clock_time` for many, at a tenth of the cost."""
    if run.start is None or not len(times):
        return None
    first, last = (str(clock_time(run, float(time_s))) for time_s in times[[0, -1]])
    cut = len("2026-01-01T00:00:00.000")
    if first[cut:] != last[cut:]:  # The clocks change here.
        return [clock_time(run, time_s) for time_s in times.tolist()]
    local = np.datetime64(first[:cut]) + np.rint((times - times[0]) * 1000).astype("timedelta64[ms]")
    return np.strings.add(np.datetime_as_string(local), first[cut:]).tolist()


def _counts(selection: Selection, timeline: Timeline) -> Chunks:
    for part in timeline.parts:
        for block in selection.blocks(timeline, part):
            yield (
                part,
                count_columns(block, part.shapes.zone) | {"time": _clock_times(part.run, block.frames.times)},
            )


def _boxes(block: Block, origin: int = 0) -> Columns:
    order = block.in_time_order()
    found, rows = block.detections[order], block.rows[order]
    x, y, w, h = (found.boxes.astype(int) + np.array([origin, origin, 0, 0])).T.tolist()
    return {
        "frame": (block.frames.numbers[rows] + origin).tolist(),
        "time_s": block.frames.times[rows].tolist(),
        "track": block.tracks[order].tolist(),
        "kind": found.kind,
        **{"x": x, "y": y, "w": w, "h": h},
        "score": found.scores.astype(float).round(3).tolist(),
        "roll": found.rolls.astype(int).tolist(),
    } | _faces(found)


def _faces(found: Detections) -> Columns:
    if found.faces is None:
        return {}
    cells = np.where(found.has_face, np.nan_to_num(found.faces).astype(int).T, np.array(None))
    return dict(zip(FACE_COLUMNS, cells.tolist(), strict=True))


def _detections(selection: Selection, timeline: Timeline) -> Chunks:
    for part in timeline.parts:
        others = {track.id for track in part.run.tracks(part.span)} if selection.filters.has_places else set()
        others -= {track.id for track in selection.tracks(timeline, part)} if others else set()
        for block in selection.blocks(timeline, part):
            chunk = _boxes(block.without(others) if others else block)
            yield part, chunk | {"time": _clock_times(part.run, np.array(chunk["time_s"]))}


def _period(run: Run, start_s: float, end_s: float) -> Columns:
    return {
        "start_s": round(start_s, 3),
        "end_s": round(end_s, 3),
        "duration_s": round(end_s - start_s, 3),
        "start": clock_time(run, start_s),
        "end": clock_time(run, end_s),
    }


def _tracks(selection: Selection, timeline: Timeline) -> Chunks:
    for part in timeline.parts:
        for track in selection.tracks(timeline, part):
            yield (
                part,
                vars(track)
                | _period(part.run, track.first_s, track.last_s)
                | {"track": track.id, "kind": part.run.kind},
            )


def _events(selection: Selection, timeline: Timeline) -> Chunks:
    for joined in selection.events(timeline):
        (part, event), *rest = joined.pieces
        clip_start_s = None if event.clip_start_s is None else round(event.clip_start_s, 3)
        whole = {
            "peak_count": joined.peak_count,
            "next_clips": " ".join(own.clip for _, own in rest if own.clip) or None,
        }
        period = _period(part.run, event.start_s, joined.end - part.run.origin)
        yield part, vars(event) | period | whole | {"event": event.number, "clip_start_s": clip_start_s}


def _crossings(selection: Selection, timeline: Timeline) -> Chunks:
    for part in timeline.parts:
        for crossing in selection.crossings(timeline, part):
            yield part, vars(crossing) | {"time": clock_time(part.run, crossing.time_s)}


def _dwell(selection: Selection, timeline: Timeline) -> Chunks:
    for part in timeline.parts:
        for stay in selection.stays(timeline, part):
            yield (
                part,
                vars(stay)
                | _period(part.run, stay.start_s, stay.end_s)
                | {"dwell_s": round(stay.dwell_s, 3)},
            )


def _alerts(selection: Selection, timeline: Timeline) -> Chunks:
    for firing in selection.firings(timeline):
        run = (part := timeline.part_at(firing.start_s)).run
        yield part, vars(firing) | _period(run, firing.start_s - run.origin, firing.end_s - run.origin)


def _gaps(_: Selection, timeline: Timeline) -> Chunks:
    for part, gap in timeline.gaps():
        yield part, _period(part.run, gap.start_s, gap.end_s) | {"kind": gap.kind.value, "reason": gap.reason}


def _runs(selection: Selection, timeline: Timeline) -> Chunks:
    for run, parts in itertools.groupby(
        sorted(timeline.parts, key=lambda part: part.run.id), lambda part: part.run
    ):
        own, figures, span = list(parts), vars(run.summary()), (run.analysed() or Span(0, 0)) & run.extent()
        if selection.cut and (own[0].asked != ALL_TIME or selection.filters.has_places):
            frames, with_people, _, peak = occupancy(
                block for part in own for block in selection.blocks(timeline, part)
            )
            events = sum(any(part in own for part, _ in event.pieces) for event in selection.events(timeline))
            tracks, span = sum(len(selection.tracks(timeline, part)) for part in own), span & own[0].asked
            figures = {
                "frames": frames,
                "frames_with_people": with_people,
                "peak": peak,
                "tracks": tracks,
                "events": events,
            }
        about = {"sha256": run.sha256, "fingerprint": run.fingerprint, "start_from": run.start_from}
        state = {"state": "complete" if run.complete else "unfinished", "quick": int(run.is_quick)}
        period = _period(run, span.start_s, span.end_s) if span else {}
        yield own[0], figures | period | about | state


def _totals(selection: Selection, timeline: Timeline, by: Period) -> Iterator[Columns]:
    span, about = timeline.span, {"source": timeline.name, "camera": timeline.name}
    edges = period_edges(span.start_s, span.end_s, by, timeline.dated)
    if timeline.dated:
        about["start"] = [_local_time(edge, time.tzname) for edge in edges[:-1].tolist()]  # type: ignore[assignment]
    else:  # There is no hour for it to be a share of, but only the file.
        edges[-1] = min(edges[-1], timeline.latest.run.extent().end_s)
        about["start_s"] = edges[:-1].astype(int).tolist()
    for place in selection.places(timeline):
        found = totals(selection.ledger.hours(timeline, place), edges)
        row = about | {
            "place": place and place.name,
            "analysed_share": _cells(found.analysed_share, 6),
            "detector": found.detectors,
        }
        if isinstance(place, Line):
            for direction, crossings in zip(place.directions, (found.entries, found.back), strict=True):
                yield row | {"direction": direction, "crossings": _cells(crossings)}
        else:
            yield (
                row
                | {"entries": _cells(found.entries), "peak": _cells(found.peak)}
                | {"mean": _cells(found.mean, 3), "median_dwell_s": _cells(found.median_dwell_s, 1)}
            )


@functools.lru_cache(maxsize=10_000)
def _local_time(unix_s: float, _zone: tuple[str, str]) -> str:
    return datetime.fromtimestamp(unix_s, UTC).astimezone().isoformat()


def _cells(values: Array, digits: int = 0) -> list[float | None]:
    known = np.nan_to_num(values).round(digits)
    return np.where(np.isnan(values), np.array(None), known if digits else known.astype(int)).tolist()


TABLES: dict[str, tuple[str, Callable[[Selection, Timeline], Chunks]]] = {
    "counts": (f"{' '.join(COUNT_COLUMNS)} time", _counts),
    "detections": ("frame time_s track kind x y w h score roll time", _detections),
    "tracks": ("track kind start_s end_s duration_s frames best_s best_score snapshot start end", _tracks),
    "events": ("start_s end_s peak_count clip clip_start_s event start end", _events),
    "crossings": ("frame time_s track line direction time", _crossings),
    "dwell": ("zone track start_s end_s dwell_s start end", _dwell),
    "alerts": ("rule start_s end_s peak_count start end", _alerts),
    "gaps": ("start_s end_s duration_s kind reason start end", _gaps),
    "runs": (
        "state start_s end_s frames frames_with_people peak tracks events start end sha256 fingerprint",
        _runs,
    ),
}
