"""The web app's addresses. `surveil serve` and `surveil watch --web` differ only in the live cameras."""

import json
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from surveil.config.reloading import LiveConfig
from surveil.errors import SurveilError
from surveil.ui.web.downloads import Downloads, Scratch
from surveil.ui.web.history import History
from surveil.ui.web.live import Live, LivePages
from surveil.ui.web.setup import Setup
from surveil.ui.web.site import Site
from surveil.ui.web.totals import TotalsPages

MAX_BODY_BYTES = 1 << 20

log = logging.getLogger(__name__)


@contextmanager
def web_app(config: LiveConfig, live: Live | None) -> Iterator[Starlette]:
    site = Site(config)

    def failed(request: Request, error: Exception) -> Response:
        status, problem = (
            (error.status_code, error.detail) if isinstance(error, HTTPException) else (400, str(error))
        )
        if not isinstance(error, HTTPException | SurveilError):
            log.error("The page %s failed.", request.scope["path"], exc_info=error)
            status, problem = 500, "This page failed. The terminal that runs surveil has the details."
        is_page = "text/html" in request.headers.get("accept", "")
        response = (
            site.page(request, "failed", cause=problem) if is_page else JSONResponse({"problem": problem})
        )
        response.status_code = status
        return response

    with Scratch() as scratch, Downloads(site, scratch) as downloads:
        cameras, history, totals, setup = (
            LivePages(site, live),
            History(site, scratch),
            TotalsPages(site),
            Setup(site, live),
        )
        read: dict[str, Callable[[Request], Response]] = {
            "/": cameras.page if live else history.page,
            "/live": cameras.page,
            "/state": cameras.state,
            "/cameras/{number:int}.jpg": cameras.picture,
            "/metrics": cameras.metrics,
            "/history": history.page,
            "/play": history.play,
            "/clips/{path:path}": history.stored_file,
            "/snapshots/{path:path}": history.stored_file,
            "/downloads/{name}": downloads.file,
            "/totals": totals.page,
            "/totals.csv": totals.table,
            "/heat.jpg": totals.heat,
            "/setup": setup.page,
            "/setup.json": setup.state,
            "/frame.jpg": setup.frame,
        }
        posted = {
            "/jobs": downloads.begin,
            "/preview": setup.preview,
            "/save": setup.save,
            "/ignore": setup.ignore,
        }
        yield Starlette(
            routes=[
                *(Route(path, handler) for path, handler in read.items()),
                *(Route(path, _given_json(handler), methods=["POST"]) for path, handler in posted.items()),
                Route("/jobs/{name}", downloads.state, methods=["GET", "DELETE"]),
                Mount("/static", StaticFiles(packages=[("surveil.ui.web", "static")])),
            ],
            exception_handlers=dict.fromkeys((HTTPException, SurveilError, Exception), failed),
        )


def _given_json(handler: Callable[[Request, dict[str, Any]], Response]) -> Callable[[Request], Any]:
    async def endpoint(request: Request) -> Response:
        body = b""
        async for chunk in request.stream():
            if len(body := body + chunk) > MAX_BODY_BYTES:
                raise HTTPException(413, "This is more than a config file may hold.")
        try:
            asked = json.loads(body)
            json.dumps(asked, ensure_ascii=False).encode()  # Half a surrogate pair is no text.
        except ValueError, RecursionError:
            asked = None
        if not isinstance(asked, dict):
            raise HTTPException(400, "The request is not a JSON object.")
        return await run_in_threadpool(handler, request, asked)

    return endpoint
