"""What the web app's pages share: the index, the config in force, and how an address chooses results."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from typing import Any
from urllib.parse import urlencode

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from surveil.config.reloading import LiveConfig
from surveil.config.settings import Config
from surveil.errors import UsageError
from surveil.store.folder import INDEX_NAME
from surveil.store.queries.catalogue import Catalogue, Filters
from surveil.store.queries.ledger import Ledger, Progress
from surveil.store.queries.reader import Reader
from surveil.store.queries.selection import Selection
from surveil.store.records import Span
from surveil.ui.web.rendering import render

STALE_S = 90.0  # A watch works out the present hour's totals every minute.
UNDATED = "undated"

Query = Mapping[str, str]


class Site:
    def __init__(self, config: LiveConfig) -> None:
        self.config = config

    @property
    def has_index(self) -> bool:
        return (self.config.current.recordings / INDEX_NAME).exists()

    @contextmanager
    def catalogue(self, config: Config | None = None) -> Iterator[Catalogue]:
        config = config or self.config.current
        with Reader(config.recordings) as reader:
            yield Catalogue(reader, config)

    def page(self, request: Request, name: str, **context: Any) -> Response:
        def link(path: str = "", **changes: object) -> str:
            """This address, or another with the same choices."""
            own = {
                key: value
                for key, value in request.query_params.items()
                if key not in ("token", "page", "at", "run", "play")
            }
            return f"{path}?{urlencode({key: value for key, value in (own | changes).items() if value})}"

        shared = {
            "query": request.query_params,
            "link": link,
            "may_edit": request.scope["may_edit"],
            "config": self.config.current,
        }
        return HTMLResponse(
            render(f"{name}.html", page=name, problem=self.config.problem, **shared, **context)
        )


@contextmanager
def selected(
    catalogue: Catalogue,
    query: Query,
    days: tuple[date, date] | None,
    progress: Progress = lambda *_: None,
    cut: bool = False,
) -> Iterator[Selection]:
    """From the first of `days` up to the second; with none, the files whose start is unknown."""
    start, end = (midnight(day) for day in days) if days else (None, None)
    zones, lines, rules = ([query[key]] if query.get(key) else [] for key in ("zone", "line", "rule"))
    own = catalogue.only(
        lambda run: (
            bool(run.start) == bool(days) and query.get("camera") in (None, "", catalogue.camera(run))
        ),
        lambda failure: (
            bool(failure.span) == bool(days) and query.get("camera") in (None, "", failure.camera)
        ),
    )
    with Ledger(progress, STALE_S * (not cut)) as ledger:
        yield Selection(
            own,
            Filters(start=start, end=end, zones=zones, lines=lines, rules=rules),
            ledger,
            cut=cut,
            quietly=True,
        )


def midnight(day: date) -> datetime:
    return datetime.combine(day, time()).astimezone()


def span_of(days: tuple[date, date]) -> Span:
    return Span(*(midnight(day).timestamp() for day in days))


def chosen_day(catalogue: Catalogue, query: Query) -> date | None:
    """The one asked for, or else the last with results.

    `None` stands for the files whose start is unknown.
    """
    if query.get("day") == UNDATED:
        return None
    try:
        if query.get("day") or query.get("at"):
            day = (
                date.fromisoformat(query["day"])
                if query.get("day")
                else date.fromtimestamp(number(query, "at"))
            )
            if not 1971 <= day.year <= 2200:
                raise ValueError
            return day
    except ValueError, OverflowError, OSError:
        raise UsageError("This address has no proper day in it. Choose one on the page.") from None
    runs = [run for run in catalogue.runs if query.get("camera") in (None, "", catalogue.camera(run))]
    last = max(
        (run for run in runs if run.start),
        key=lambda run: run.origin if run.complete else math.inf,
        default=None,
    )
    return (
        date.fromtimestamp(last.origin + last.extent().end_s - 1e-3)
        if last
        else None
        if runs
        else date.today()
    )


def one_day(day: date | None) -> tuple[date, date] | None:
    return (day, day + timedelta(1)) if day else None


def number(query: Mapping[str, Any], key: str, otherwise: float | None = None) -> float:
    try:
        if abs(value := float(query.get(key) or otherwise if otherwise is not None else query[key])) < 1e11:
            return value
    except KeyError, TypeError, ValueError:
        pass
    raise UsageError(f"This address has no proper {key} in it.")


def camera_names(catalogue: Catalogue) -> list[str]:
    return sorted({catalogue.camera(run) for run in catalogue.runs})


def needs_edit(request: Request) -> None:
    if not request.scope["may_edit"]:
        raise HTTPException(
            403, "This token only shows. To change things, open the link with the edit token."
        )
