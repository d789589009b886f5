"""The Totals page: a day or a week, beside the week before."""

import io
from collections import Counter
from datetime import date, timedelta
from typing import Any

import numpy as np
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from surveil.config.shapes import Line
from surveil.core.periods import Period
from surveil.outputs.exports import totals_table
from surveil.outputs.tables import write_csv
from surveil.store.queries.catalogue import Catalogue
from surveil.ui.web import charts
from surveil.ui.web.answers import CameraAnswers, cameras_of, summed
from surveil.ui.web.heat import heat_map, stored_scene
from surveil.ui.web.site import UNDATED, Query, Site, camera_names, chosen_day, one_day, selected, span_of

WEEK = timedelta(7)
MOST_CAMERAS = 32
ALIKE = 0.1


class TotalsPages:
    def __init__(self, site: Site) -> None:
        self._site = site

    def page(self, request: Request) -> Response:
        if not self._site.has_index:
            return self._site.page(request, "totals", names=[])
        query = request.query_params
        with (
            self._site.catalogue() as catalogue,
            selected(catalogue, query, days := _days(catalogue, query)) as selection,
        ):
            cameras, by = cameras_of(selection), _period(query)
            crossings: Counter[str] = Counter()
            for row in (row for camera in cameras for row in camera.rows):
                if isinstance(row.place, Line):
                    crossings.update(
                        dict(zip(row.place.directions, np.nan_to_num([row.entries, row.back]), strict=True))
                    )
            return self._site.page(
                request,
                "totals",
                names=camera_names(catalogue),
                has_undated=any(not run.start for run in catalogue.runs),
                today=date.today(),
                cameras=cameras[:MOST_CAMERAS],
                more=max(len(cameras) - MOST_CAMERAS, 0),
                visits=sum(np.nan_to_num(camera.rows[0].entries + camera.rows[0].back) for camera in cameras),
                crossings=crossings,
                unseen_s=(unseen_s := sum(camera.unseen_s for camera in cameras)),
                share=1 - unseen_s / max(sum(camera.span.length_s for camera in cameras), 1e-3),
                by=by,
                **(
                    _compared(catalogue, query, cameras, days, by)
                    if days
                    else {
                        "day": UNDATED,
                        "title": "Files whose start is unknown",
                        "around": [],
                        "bars": [],
                        "change": None,
                        "busiest": None,
                    }
                ),
            )

    def table(self, request: Request) -> Response:
        query, text = request.query_params, io.StringIO()
        with (
            self._site.catalogue() as catalogue,
            selected(catalogue, query, days := _days(catalogue, query)) as selection,
        ):
            write_csv(totals_table(selection, _period(query)), text)
        saved = {"Content-Disposition": f'attachment; filename="totals-{days[0] if days else UNDATED}.csv"'}
        return Response(text.getvalue(), media_type="text/csv", headers=saved)

    def heat(self, request: Request) -> Response:
        query = request.query_params
        with (
            self._site.catalogue() as catalogue,
            selected(catalogue, query, _days(catalogue, query)) as selection,
        ):
            for timeline in selection.timelines:
                part = timeline.latest
                return Response(
                    heat_map(selection.ledger.heat(timeline), stored_scene(part.run), part.shapes),
                    media_type="image/jpeg",
                )
        raise HTTPException(404)


def _period(query: Query) -> Period:
    return "day" if query.get("over") == "week" else "hour"


def _days(catalogue: Catalogue, query: Query) -> tuple[date, date] | None:
    if (day := chosen_day(catalogue, query)) and _period(query) == "day":
        return (monday := day - timedelta(day.weekday())), monday + WEEK
    return one_day(day)


def _compared(
    catalogue: Catalogue, query: Query, cameras: list[CameraAnswers], days: tuple[date, date], by: Period
) -> dict[str, Any]:
    earlier_days = days[0] - WEEK, days[1] - WEEK
    with selected(catalogue, query, earlier_days) as selection:
        earlier = cameras_of(selection)
        now, before = (
            summed(own, span_of(when), by) for own, when in ((cameras, days), (earlier, earlier_days))
        )
        hours, hours_before = (
            summed(own, span_of(when), "hour") for own, when in ((cameras, days), (earlier, earlier_days))
        )
    # Only hours that were analysed about as fully in both can be compared.
    count = min(len(hours.shares), len(hours_before.shares))
    seen, seen_before = (
        each.shares[:count] * len(own) for each, own in ((hours, cameras), (hours_before, earlier))
    )
    alike = (seen > 0) & (np.abs(seen - seen_before) <= ALIKE * seen)
    total, total_before = (np.nansum(each.entries[:count][alike]) for each in (hours, hours_before))
    step = days[1] - days[0]
    return {
        "day": query.get("day") or days[0].isoformat(),
        "title": f"{days[0]:%A %d %B %Y}" if by == "hour" else f"The week from {days[0]:%d %B %Y}",
        "around": [days[0] - step, days[0] + step],
        "bars": charts.bars(now.edges, by, now.entries, now.shares, before.entries),
        "change": (total / total_before - 1, int(alike.sum()), total, total_before) if total_before else None,
        "busiest": (hours.edges[np.nanargmax(hours.entries)], np.nanmax(hours.entries))
        if np.nan_to_num(hours.entries).any()
        else None,
    }
