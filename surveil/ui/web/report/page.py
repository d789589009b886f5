"""Writes the report."""

from collections.abc import Iterator
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from surveil.core.periods import Period
from surveil.core.times import clock
from surveil.errors import InputError
from surveil.outputs import exports
from surveil.outputs.blur import Blur
from surveil.outputs.tables import Table, save_csv
from surveil.store.folder import REPORT
from surveil.store.queries.catalogue import Moment
from surveil.store.queries.selection import Selection
from surveil.store.queries.tally import FRAMES, SUM
from surveil.store.queries.timeline import Timeline
from surveil.store.records import Span, StoredEvent
from surveil.ui.web import charts
from surveil.ui.web.answers import CameraAnswers, cameras_of, summed
from surveil.ui.web.rendering import render
from surveil.ui.web.report.folder import PAGE, ReportFolder, report_folder
from surveil.ui.web.report.media import Handed

MAX_ROWS = 1_000_000  # About what a spreadsheet opens. Days of a busy room come to gigabytes.
ROW_BYTES = 100
BY_HOUR_S, BY_DAY_S = 2.1 * 86400, 62 * 86400
LEAD_IN_S = 1.0


def write_report(selection: Selection, out: Path | None, blur: Blur | None) -> Path:
    """Returns the path of the page.

    Without `out` it goes into the recordings folder, and expires with that.
    """
    failures = selection.select_failures()
    if not selection.parts and not failures:
        raise InputError("No stored results fit, so there is no report. `surveil export runs` lists them.")
    recordings, filters = selection.catalogue.config.recordings, selection.filters
    with report_folder(out or recordings / REPORT, recordings, kept=out is not None) as folder:
        handed = Handed(selection, folder, blur)
        cameras = cameras_of(handed)
        page = render(
            "report.html",
            sections=[_section(handed, camera) for camera in cameras],
            **_answers(handed, cameras),
            tables=_write_tables(handed, folder),
            failures=failures,
            filters=filters,
            bounds=[_bound(moment) for moment in (filters.start, filters.end)],
            blurred=blur is not None,
            made=datetime.now().astimezone(),
            version=version("surveil"),
        )
        folder.write(PAGE, page.encode())
    return (out or recordings / REPORT) / PAGE


def _answers(handed: Handed, cameras: list[CameraAnswers]) -> dict[str, Any]:
    dated = [camera for camera in cameras if camera.dated]
    span = Span(
        min((each.span.start_s for each in dated), default=0),
        max((each.span.end_s for each in dated), default=0),
    )
    busiest, bars, by = None, [], ""
    if span.length_s > 3600 and span.length_s < 3660 * 86400 and not handed.filters.rules:
        hours = summed(dated, span, "hour")
        if np.nan_to_num(hours.entries).any():
            busiest = hours.edges[np.nanargmax(hours.entries)], np.nanmax(hours.entries)
        period: Period = (
            "hour" if span.length_s < BY_HOUR_S else "day" if span.length_s < BY_DAY_S else "week"
        )
        own, by = summed(dated, span, period), period
        bars = charts.bars(own.edges, period, own.entries, own.shares)
    tracks = sum(len(handed.tracks(each, part)) for each in handed.timelines for part in each.parts)
    entries = [row.entries + row.back for each in cameras for row in each.rows[: len(each.counted)]]
    visits = None if np.isnan(entries).all() else tracks if handed.filters.rules else np.nansum(entries)
    alerts = [(camera, firing) for camera in cameras for firing in handed.firings(camera.timeline)]
    return {
        "visits": visits,
        "tracks": tracks,
        "peak": max(
            ((*each.peak, each) for each in cameras if each.peak), key=lambda peak: peak[0], default=None
        ),
        "busiest": busiest,
        "bars": bars,
        "by": by,
        "alerts": sorted(alerts, key=lambda pair: pair[1].start_s),
        "has_rules": any(handed.rules(each) for each in handed.timelines),
        "knows_rules": bool(handed.catalogue.config.rule),
        "unseen_s": sum(each.unseen_s for each in cameras),
        "share": 1
        - sum(each.unseen_s for each in cameras) / max(sum(each.span.length_s for each in cameras), 1e-3),
        "cards": sorted(
            (card for each in handed.timelines for card in _cards(handed, each)),
            key=lambda card: (not card["dated"], card["start"] * card["dated"]),
        ),
    }


def _cards(handed: Handed, timeline: Timeline) -> Iterator[dict[str, Any]]:
    for event, picture in handed.pictured[timeline]:
        clips = [_link(own, own.start_s - LEAD_IN_S) for _, own in event.pieces if own.clip]
        about = {
            "camera": timeline.name,
            "dated": timeline.dated,
            "start": event.start,
            "length_s": event.end - event.start,
        }
        yield about | {
            "peak": event.peak_count,
            "picture": picture and quote(picture),
            "href": next(iter(clips), None),
            "more": clips[1:],
        }


def _section(handed: Handed, camera: CameraAnswers) -> dict[str, Any]:
    timeline, tracks = camera.timeline, []
    pieces = [piece for event in handed.events(timeline) for piece in event.pieces]
    starts = [part.run.origin + event.start_s for part, event in pieces]
    for part in timeline.parts:
        for track in (each for each in handed.tracks(timeline, part) if each.snapshot):
            event = (
                pieces[max(int(np.searchsorted(starts, part.run.origin + track.best_s + 1e-4)) - 1, 0)].event
                if pieces
                else None
            )
            about = {
                "name": f"{part.run.id}:{track.id}",
                "start": part.run.origin + track.best_s,
                "length_s": track.last_s - track.first_s,
            }
            tracks.append(
                about | {"picture": quote(track.snapshot or ""), "href": event and _link(event, track.best_s)}
            )
    methods = [
        {"detector": part.run.detector, "model fingerprint": part.run.fingerprint} | part.run.settings
        for part in timeline.parts
    ]
    return {
        "camera": camera,
        "strip": camera.strip(handed.firings(timeline)),
        "heat_map": quote(handed.heat_map(timeline)) if timeline.parts else None,
        "gaps": timeline.gaps(),
        "tracks": tracks,
        "runs": list(dict.fromkeys(part.run for part in timeline.parts)),
        "methods": list({repr(method): method for method in methods}.values()),
    }


def _write_tables(handed: Handed, folder: ReportFolder) -> list[str]:
    frames, boxes = sum(
        (handed.ledger.hours(each, None).figures[:, [FRAMES, SUM]].sum(axis=0) for each in handed.timelines),
        np.zeros(2),
    )
    too_long = {"counts": frames > 10 * MAX_ROWS, "detections": boxes > MAX_ROWS}
    folder.need(ROW_BYTES * int(frames * (not too_long["counts"]) + boxes * (not too_long["detections"])))
    tables: dict[str, Table] = (
        {} if handed.filters.rules else {"totals": exports.totals_table(handed, "hour")}
    )
    tables |= {name: exports.table(name, handed) for name in exports.TABLES if not too_long.get(name)}
    for number, (name, table) in enumerate(tables.items()):
        handed.ledger.progress("Tables", number / len(tables))
        save_csv(table, folder.new(f"{name}.csv"))
    return [f"{name}.csv" for name in tables]


def _link(event: StoredEvent, time_s: float) -> str | None:
    """A media fragment, which a browser opens at that moment even without the page's script."""
    return event.clip and f"{quote(event.clip)}#t={max(0.0, time_s - (event.clip_start_s or 0.0)):.2f}"


def _bound(moment: Moment | None) -> str | None:
    if isinstance(moment, datetime):
        return charts.moment(moment.timestamp(), dated=True)
    return None if moment is None else f"{clock(moment)} into each source"
