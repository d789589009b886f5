"""The Live page: each camera's picture and state.

Viewers ask for one picture at a time and get the newest. So a slow viewer only sees fewer, nothing queues
up for it, and 16 cameras fit into the six connections that a browser allows.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.registry import Collector
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from surveil.core.arrays import Image
from surveil.core.results import FrameResult
from surveil.core.status import Board, SourceStatus, Viewable
from surveil.errors import SurveilError
from surveil.outputs.snapshots import jpeg
from surveil.store.queries.catalogue import Filters
from surveil.store.queries.run import Run
from surveil.store.records import StoredEvent
from surveil.ui import wording
from surveil.ui.web.charts import moment
from surveil.ui.web.site import Site

LISTED_EVENTS, EVENTS_EVERY_S = 30, 1.0
PICTURE_EVERY_S, PICTURES_A_SECOND = 0.06, 16  # The second is over all cameras and viewers.
JPEG_QUALITY = 80

Draw = Callable[[str, Viewable, FrameResult], Image]
"""Makes the overlay of the named camera."""


class Live:
    def __init__(self, board: Board, draw: Draw, metrics: Collector | None) -> None:
        self.board, self._draw, self.metrics, self._lock = board, draw, metrics, threading.Lock()
        self._last: dict[SourceStatus, tuple[float, int, bytes]] = {}

    def overlay(self, source: SourceStatus) -> tuple[int, bytes]:
        """With its frame's number. Each is drawn once, however many viewers there are."""
        if (picture := source.picture) is None:
            raise HTTPException(404)
        with self._lock:
            made, frame, data = self._last.get(source, (0.0, -1, b""))
            every_s = max(PICTURE_EVERY_S, 0.9 * len(self.board.sources) / PICTURES_A_SECOND)
            if frame != picture[1].frame and time.monotonic() - made > every_s:
                frame, data = picture[1].frame, jpeg(self._draw(source.name, *picture), JPEG_QUALITY)
                self._last[source] = time.monotonic(), frame, data
            return frame, data


class LivePages:
    def __init__(self, site: Site, live: Live | None) -> None:
        self._site, self._live, self._sources = site, live, live.board.sources if live else ()
        self._events: tuple[float, list[dict[str, Any]]] = 0.0, []

    def page(self, request: Request) -> Response:
        return self._site.page(request, "live", watching=bool(self._live))

    def state(self, request: Request) -> Response:
        """With `?brief`, it leaves the index alone."""
        cameras = [
            {
                "name": source.name,
                "state": "offline" if source.is_stale and source.state == "live" else source.state,
                "shown_state": wording.state(source),
                "summary": wording.summary(source),
                "has_picture": source.picture is not None,
                "interval_s": source.interval_s,
                **{
                    name: getattr(source, name)
                    for name in ("count", "detail", "overloaded", "zones", "lines", "rules")
                },
            }
            for source in self._sources
        ]
        board = self._live.board if self._live else None
        alerts = [
            {
                "rule": each.rule,
                "camera": each.source,
                "time": each.start.timestamp(),
                "start": wording.event_start(each),
            }
            for each in (reversed(board.alerts.copy()) if board else ())
            if each.start
        ]
        events = {} if "brief" in request.query_params else {"events": self._recent_events()}
        warnings = {
            "warning": board.disk_warning if board else "",
            "config_warning": self._site.config.problem,
        }
        return JSONResponse({"cameras": cameras, "alerts": alerts, **events, **warnings})

    def picture(self, request: Request) -> Response:
        """A page gives the `name` too, since after a restart the number may be another camera's."""
        number, name = request.path_params["number"], request.query_params.get("name")
        if not self._live or number >= len(self._sources) or name not in (None, self._sources[number].name):
            raise HTTPException(404)
        frame, data = self._live.overlay(self._sources[number])
        return Response(data, media_type="image/jpeg", headers={"X-Frame": str(frame)})

    def metrics(self, _: Request) -> Response:
        if not (self._live and self._live.metrics):
            raise HTTPException(404)
        return Response(generate_latest(self._live.metrics), media_type=CONTENT_TYPE_LATEST)

    def _recent_events(self) -> list[dict[str, Any]]:
        """Newest first, by when they happened."""
        if time.monotonic() - self._events[0] > EVENTS_EVERY_S:
            with suppress(SurveilError), self._site.catalogue() as catalogue:
                parts = [
                    part for each in catalogue.select(Filters(), True, quietly=True) for part in each.every
                ]
                latest: list[tuple[float, dict[str, Any]]] = []
                for part in sorted(
                    parts, key=lambda part: part.run.origin + part.run.extent().end_s, reverse=True
                ):
                    run = part.run
                    if len(latest) == LISTED_EVENTS and latest[-1][0] > run.origin + run.extent().end_s:
                        break
                    own = (each for each in run.latest_events(LISTED_EVENTS) if each.start_s in part.owns)
                    latest += [(run.origin + event.start_s, _listed(run, event)) for event in own]
                    latest = sorted(latest, key=lambda pair: pair[0], reverse=True)[:LISTED_EVENTS]
                self._events = time.monotonic(), [event for _, event in latest]
        return self._events[1]


def _listed(run: Run, event: StoredEvent) -> dict[str, Any]:
    return {
        "source": run.name,
        "start": moment(run.origin + event.start_s, bool(run.start)),
        "length": f"{event.end_s - event.start_s:.0f} s",
        "peak": event.peak_count,
        "clip": event.clip and f"clips/{quote(event.clip)}",
        "from_s": max(event.start_s - (event.clip_start_s or 0) - 1, 0),
    }
