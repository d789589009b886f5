"""The History page: a day's timelines and events, and what its player needs."""

from datetime import date, timedelta
from typing import Any
from urllib.parse import quote

import numpy as np
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response

from surveil.errors import InputError
from surveil.outputs.clips import POST_ROLL_S
from surveil.outputs.footage import CLIP_REACH_S, Footage
from surveil.store.queries.catalogue import Filters
from surveil.store.queries.part import Part
from surveil.store.queries.selection import TICK_S, Selection
from surveil.store.queries.timeline import JoinedEvent, Timeline
from surveil.store.records import Span
from surveil.ui.web.answers import cameras_of
from surveil.ui.web.charts import moment
from surveil.ui.web.downloads import Scratch
from surveil.ui.web.site import UNDATED, Site, camera_names, chosen_day, number, one_day, selected, span_of
from surveil.video.clip import file_clip

EVENTS_A_PAGE, MOST_TIMELINES, MOST_TRACKS = 60, 32, 24
LEAD_IN_S, PIECE_S = 2.0, 20.0
NEXT_S = 86400.0  # How far ahead the next clip is looked for.
BOXES_EVERY_S = 0.06


class History:
    def __init__(self, site: Site, scratch: Scratch) -> None:
        self._site, self._scratch = site, scratch

    def page(self, request: Request) -> Response:
        if not self._site.has_index:
            return self._site.page(request, "history", names=[])
        query = request.query_params
        with (
            self._site.catalogue() as catalogue,
            selected(catalogue, query, days := one_day(day := chosen_day(catalogue, query))) as selection,
        ):
            cameras = cameras_of(selection, _axis(selection, span_of(days)) if days else None)
            events = [(each.timeline, event) for each in cameras for event in selection.events(each.timeline)]
            events.sort(key=lambda pair: pair[1].start if day else 0)
            pages = max(-(-len(events) // EVENTS_A_PAGE), 1)
            passed = sum(event.end < number(query, "at", 0) for _, event in events) if day else 0
            page = min(max(int(number(query, "page", passed // EVENTS_A_PAGE + 1)), 1), pages)
            return self._site.page(
                request,
                "history",
                names=camera_names(catalogue),
                day=day.isoformat() if day else UNDATED,
                title=f"{day:%A %d %B %Y}" if day else "Files whose start is unknown",
                around=[day + timedelta(step) for step in (-1, 1)] if day else [],
                has_undated=any(not run.start for run in catalogue.runs),
                today=date.today(),
                cameras=cameras,
                strips=[
                    (each, each.strip(selection.firings(each.timeline) if query.get("rule") else ()))
                    for each in cameras[:MOST_TIMELINES]
                ],
                total=len(events),
                cards=[
                    _card(selection, *pair)
                    for pair in events[(page - 1) * EVENTS_A_PAGE : page * EVENTS_A_PAGE]
                ],
                page_number=page,
                pages=pages,
            )

    def play(self, request: Request) -> Response:
        """The video for a moment, its boxes and its tracks. Where none was kept, it is the next clip."""
        query, at = request.query_params, number(request.query_params, "at")
        with self._site.catalogue() as catalogue:
            run_id = number(query, "run", 0)
            own = catalogue.only(
                lambda run: (
                    run.id == run_id
                    if run_id
                    else bool(run.start) and catalogue.camera(run) == query.get("camera")
                )
            )
            for timeline in own.select(Filters(), one_detector=True, quietly=True):
                for part in (
                    part
                    for part, span in timeline.places.items()
                    if span.end_s > at and span.start_s < at + NEXT_S
                ):
                    if video := self._video(part, max(at - part.run.origin, part.span.start_s, 0)):
                        return JSONResponse(_played(part, *video, at))
        raise InputError("There is no clip or original file from this moment on.")

    def stored_file(self, request: Request) -> Response:
        recordings = self._site.config.current.recordings.resolve()
        path = (recordings / request.path_params["path"].replace("\0", "")).resolve()
        pattern = (
            "clips/event-*.mp4" if request.scope["path"].startswith("/clips/") else "snapshots/track-*.jpg"
        )
        if not (path.is_relative_to(recordings) and path.match(pattern) and path.is_file()):
            raise HTTPException(404)
        return FileResponse(path)

    def _video(self, part: Part, time_s: float) -> tuple[str, Span, float, bool] | None:
        """Its address, what it covers, the moment in it, and whether more follows at its end."""
        run = part.run
        for event in reversed(run.stored_events(Span(time_s - POST_ROLL_S, time_s + CLIP_REACH_S))):
            if (
                event.clip
                and event.clip_start_s is not None
                and event.clip_start_s <= time_s <= event.end_s + POST_ROLL_S / 2
            ):
                span = Span(event.clip_start_s, event.end_s + POST_ROLL_S)
                if event.start_s <= time_s or not run.stored_events(Span(time_s, time_s + TICK_S)):
                    return f"clips/{quote(event.clip)}", span, time_s, False
        if video := Footage(run, self._site.config.current.name_time).original:
            clip = file_clip(
                video, max(time_s - LEAD_IN_S, 0), end_s := min(time_s + PIECE_S, run.extent().end_s)
            )
            clip.write(path := self._scratch.new(".mp4"))
            return f"downloads/{path.name}", Span(clip.start_s, end_s), time_s, True
        later = (
            each.start_s
            for each in run.events(Span(time_s, time_s + NEXT_S))
            if each.clip and each.clip_start_s is not None and each.start_s > time_s
        )
        return None if (next_s := next(later, None)) is None else self._video(part, next_s)


def _axis(selection: Selection, day: Span) -> Span:
    """The whole day, unless all that was recorded would then be too narrow to click."""
    spans = [span for timeline in selection.timelines for span in timeline.places.values()]
    known = Span(
        min((each.start_s for each in spans), default=0), max((each.end_s for each in spans), default=0)
    )
    margin_s = known.length_s / 20
    return (
        Span(known.start_s - margin_s, known.end_s + margin_s) & day
        if 0 < known.length_s < day.length_s / 3
        else day
    )


def _card(selection: Selection, timeline: Timeline, event: JoinedEvent) -> dict[str, Any]:
    part, first = event.pieces[0]
    spans = (
        span.shifted(each.run.origin)
        for each, own in event.pieces
        for span in selection.spans(timeline, each, Span(own.start_s, own.end_s + TICK_S))
    )
    tracks = (each for each in part.run.tracks(Span(first.start_s, first.end_s + TICK_S)) if each.snapshot)
    best = max(
        tracks, key=lambda each: (first.start_s <= each.best_s <= first.end_s, each.quality), default=None
    )
    return {
        "camera": timeline.name,
        "run": None if timeline.dated else part.run.id,
        "at": round(at := next(spans).start_s, 3),
        "when": moment(at, timeline.dated, "%H:%M:%S"),
        "length_s": event.end - event.start,
        "peak": event.peak_count,
        "picture": best and f"snapshots/{quote(best.snapshot or '')}",
    }


def _played(
    part: Part, address: str, span: Span, time_s: float, goes_on: bool, asked: float
) -> dict[str, Any]:
    run, frames, due_s = part.run, [], span.start_s
    for block in run.blocks(span):
        places = (block.detections.boxes / ((block.width, block.height) * 2)).astype(float).round(4)
        order = block.in_time_order()
        groups = np.split(np.column_stack([block.tracks, places])[order], np.cumsum(block.frames.counts))
        for frame_s, own in zip(block.frames.times.tolist(), groups, strict=False):
            if due_s <= frame_s < span.end_s:
                frames.append((round(frame_s - span.start_s, 3), own.tolist()))
                due_s = frame_s + BOXES_EVERY_S
    nearest = sorted(
        run.tracks(span, everything=True), key=lambda each: max(each.first_s - time_s, time_s - each.last_s)
    )
    return {
        "video": address,
        "start": run.origin + span.start_s,
        "from_s": max(time_s - LEAD_IN_S - span.start_s, 0),
        "next": run.origin + span.end_s + LEAD_IN_S if goes_on else None,
        "title": f"{part.camera}, {moment(run.origin + time_s, bool(run.start))}",
        "skipped": run.origin + time_s - asked > LEAD_IN_S,
        "frames": frames,
        "tracks": [
            {
                "run": run.id,
                "track": each.id,
                "picture": each.snapshot and f"snapshots/{quote(each.snapshot)}",
                "ignored": each.id in run.ignored,
            }
            for each in sorted(nearest[:MOST_TRACKS], key=lambda each: each.id)
        ],
    }
