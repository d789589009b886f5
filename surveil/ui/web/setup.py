"""The Setup page: shapes, rules and what is ignored. Nothing else in the config can be reached from it."""

import glob
import itertools
import re
import threading
from contextlib import suppress
from datetime import date, timedelta
from typing import Any
from urllib.parse import quote

import numpy as np
from pydantic import TypeAdapter, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from surveil.analysis.geometry import places
from surveil.config import saving
from surveil.config.shapes import Named, Shapes
from surveil.errors import SurveilError, UsageError
from surveil.outputs.snapshots import jpeg
from surveil.store.queries.catalogue import Catalogue
from surveil.store.queries.run import Run
from surveil.store.records import Span
from surveil.store.writing import ignoring
from surveil.ui.web.charts import moment
from surveil.ui.web.heat import stored_scene
from surveil.ui.web.live import Live
from surveil.ui.web.site import Site, camera_names, chosen_day, needs_edit, number, selected
from surveil.video.encoder import fit

MOST_PATHS, PATH_POINTS, RECENT_EVENTS = 60, 24, 20
LISTED_ALERTS = 12
PREVIEW_DAYS = 7
ENTRIES = TypeAdapter(dict[str, list[dict[str, Any]]])


class Setup:
    def __init__(self, site: Site, live: Live | None) -> None:
        self._site, self._saving = site, threading.Lock()
        self._watched = {source.name: source for source in live.board.sources} if live else {}

    def page(self, request: Request) -> Response:
        names = list(self._watched)
        if self._site.has_index:
            with self._site.catalogue() as catalogue:
                names = list(dict.fromkeys([*names, *camera_names(catalogue)]))
        asked = request.query_params.get("camera")
        return self._site.page(
            request, "setup", names=names, camera=asked if asked in names else next(iter(names), None)
        )

    def state(self, request: Request) -> Response:
        camera, text = request.query_params.get("camera", ""), self._site.config.text()
        config, entries = self._site.config.checked(text), saving.entries_of(text)
        names: list[Named] = [(camera, None)]
        paths, ignored = [], []
        if self._site.has_index:
            with self._site.catalogue() as catalogue:
                if run := _latest(catalogue, camera):
                    names, paths = catalogue.names_of(run), _paths(run)
                ignored = [_ignored(catalogue, each) for each in ignoring.listed(catalogue.database)]
        here = {
            kind: [each.applies_to(*names) for each in getattr(config, kind)] for kind in Shapes.model_fields
        }
        about = {
            "receivers": [each.name for each in config.notify],
            "pattern": glob.escape(camera) if re.search("[*?]", camera) else camera,
        }
        return JSONResponse(
            {
                "stamp": saving.stamp_of(text),
                "entries": entries,
                "here": here,
                "paths": paths,
                "ignored": ignored,
                **about,
            }
        )

    def frame(self, request: Request) -> Response:
        camera = request.query_params.get("camera", "")
        if (source := self._watched.get(camera)) and (picture := source.picture):
            return Response(jpeg(fit(picture[0].bgr(), 720)), media_type="image/jpeg")
        with self._site.catalogue() as catalogue:
            run = _latest(catalogue, camera)
            return Response(
                jpeg(stored_scene(run) if run else np.full((360, 640, 3), 70, np.uint8)),
                media_type="image/jpeg",
            )

    def preview(self, request: Request, asked: dict[str, Any]) -> Response:
        """What each rule would have sent for this camera, in the last week that it has results for."""
        query, text = {"camera": request.query_params.get("camera", "")}, self._site.config.text()
        config = self._site.config.checked(
            saving.edited(text, _entries(asked)) if request.scope["may_edit"] else text
        )
        if not self._site.has_index:
            return JSONResponse({"period": "so far", "rules": {}})
        with self._site.catalogue(config) as catalogue:
            day = chosen_day(catalogue, query)
            with selected(
                catalogue, query, (day - timedelta(PREVIEW_DAYS - 1), day + timedelta(1)) if day else None
            ) as selection:
                rules: dict[str, list[Any]] = {
                    rule.name: [] for each in selection.timelines for rule in each.rules
                }
                for timeline in selection.timelines:
                    for firing in selection.firings(timeline):
                        run = None if day else timeline.latest.run.id
                        rules[firing.rule].append(
                            {
                                "at": firing.start_s,
                                "run": run,
                                "when": moment(firing.start_s, bool(day), "%a %H:%M:%S"),
                            }
                        )
        period = (
            "in this file"
            if not day
            else "in the last week"
            if day == date.today()
            else f"in the week up to {day:%d %B %Y}"
        )
        return JSONResponse(
            {
                "period": period,
                "rules": {
                    name: {"count": len(own), "last": own[-LISTED_ALERTS:]} for name, own in rules.items()
                },
            }
        )

    def save(self, request: Request, asked: dict[str, Any]) -> Response:
        needs_edit(request)
        live_config, entries = self._site.config, _entries(asked)
        with self._saving:
            text, file = live_config.text(), live_config.current.file
            assert file
            if asked.get("stamp") != saving.stamp_of(text):
                raise HTTPException(
                    409,
                    f"{file.name} has changed since this page was opened, so nothing was saved. "
                    "Reload the page.",
                )
            live_config.checked(new := saving.edited(text, entries))
            try:
                saving.write_config(file, new)
            except OSError as error:
                problem = (
                    f"{file.name} cannot be written: {error.strerror}. Put these in place of its "
                    "zones, masks, lines and rules:"
                )
                return JSONResponse(
                    {"problem": problem, "paste": saving.lines_for(saving.entries_of(new))}, 409
                )
        live_config.refresh(at_once=True)
        return self.state(request)

    def ignore(self, request: Request, asked: dict[str, Any]) -> Response:
        needs_edit(request)
        run, track = (int(number(asked, key)) for key in ("run", "track"))
        with self._site.catalogue() as catalogue:
            tracks = (
                ignoring.undo(catalogue, run, track)
                if asked.get("undo")
                else 1 + ignoring.ignore(catalogue, run, track)[1]
            )
        return JSONResponse({"tracks": tracks})


def _entries(asked: dict[str, Any]) -> saving.Entries:
    try:
        return ENTRIES.validate_python(asked.get("entries"))
    except ValidationError:
        raise UsageError("These are not lists of shapes and rules.") from None


def _latest(catalogue: Catalogue, camera: str) -> Run | None:
    own = sorted(
        (run for run in catalogue.runs if catalogue.camera(run) == camera),
        key=lambda run: (run.origin, run.id),
        reverse=True,
    )
    return next((run for run in own if run.analysed()), None)


def _paths(run: Run) -> list[list[list[float]]]:
    """Of its most recent tracks, at the point of each box by which shapes go."""
    paths: dict[int, list[np.ndarray]] = {}
    for event in reversed(run.latest_events(RECENT_EVENTS)):
        for block in (
            run.blocks(span := Span(event.start_s, event.end_s + 0.001)) if len(paths) < MOST_PATHS else ()
        ):
            points = places(
                (block := block.between(span.start_s, span.end_s)).detections, block.width, block.height
            )
            for track, own in block.paths():
                paths.setdefault(track, []).append(points[own])
    whole = (np.vstack(parts) for parts in itertools.islice(paths.values(), MOST_PATHS))
    return [each[np.linspace(0, len(each) - 1, PATH_POINTS).astype(int)].round(3).tolist() for each in whole]


def _ignored(catalogue: Catalogue, thing: ignoring.Ignored) -> dict[str, Any]:
    snapshot = None
    with suppress(SurveilError):  # Retention may have removed the track.
        snapshot = Run.load(catalogue.database, thing.run).track_numbered(thing.track).snapshot
    about = {"run": thing.run, "track": thing.track, "camera": thing.camera, "box": thing.likeness.box}
    return about | {"automatic": thing.is_automatic, "picture": snapshot and f"snapshots/{quote(snapshot)}"}
