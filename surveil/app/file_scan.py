"""Scans one file into the index, from its start or from its last checkpoint."""

import json
import logging
import math
import time
from collections import deque
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, closing
from dataclasses import asdict, astuple, dataclass, field
from datetime import datetime
from fractions import Fraction
from pathlib import Path
from typing import Any

from surveil.analysis.channels import channel_of
from surveil.analysis.events import EventFinder
from surveil.app.inputs import Input
from surveil.app.supervisor import Supervisor
from surveil.config.shapes import Named
from surveil.core.status import SourceStatus, State
from surveil.core.times import clock
from surveil.detectors.spec import DetectorSpec
from surveil.errors import InputError
from surveil.outputs.clips import cut_clips
from surveil.outputs.overlay import Overlay
from surveil.outputs.snapshots import ReferenceFrame, Snapshots
from surveil.outputs.tables import save_counts_log
from surveil.pipeline.flow import Sightings
from surveil.pipeline.loop import Loop, tracker_for
from surveil.pipeline.planner import SEGMENT_S, Method, tick
from surveil.pipeline.quick import keyframe_spans
from surveil.pipeline.segments import read_file
from surveil.store.folder import REFERENCE, with_track
from surveil.store.records import Gap, ScanResult, Span, Status, joined
from surveil.store.writing.index import Index, method_columns
from surveil.store.writing.templates import save_file_templates
from surveil.video.clock import Anchor, Extent, damage_note
from surveil.video.sequence import open_video
from surveil.video.view import View

REVISION = 6  # Raised whenever the planner, following or the tracker would give other results.
SAMPLED = (
    "%s: %s was checked only at %s. A visit between two of them, or damage, can be missed. "
    "Scan without --quick to analyse it all."
)
UNTIMED = "%s: from %s on it has no keyframes whose times are sure, so --quick analyses that in full."
LONGEST_TAIL_S = 30.0  # After the last keyframe.

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ScanOptions:
    aspect: Fraction | None = None
    rotate: int = 0
    start: datetime | None = None
    shift_s: float | None = None
    from_s: float = 0.0
    to_s: float | None = None
    cluster: str | None = None
    again: bool = False
    quick: bool = False
    paced: bool = False
    """Whether to take as long as the video would play."""


@dataclass
class Checkpoint:
    """Where to go on: at the first frame of a segment, with the frames before it given to the tracker."""

    time_s: float
    frame: int | None = None
    anchor: Anchor | None = None
    tracker: dict[str, Any] = field(default_factory=dict)
    lost_lead_s: float = 0.0
    ended: bool = False


def names_of(item: Input, name: str, pattern: str | None, dated: bool = True) -> list[Named]:
    """What a shape's `sources` may call it: the file, or its camera."""
    path = item.path.resolve()
    return [with_track(name, path, item.track), *[channel_of(path, pattern, item.suffix).named] * dated]


class FileScan:
    def __init__(self, item: Input, options: ScanOptions, supervisor: Supervisor[Index]) -> None:
        config, index, path = supervisor.config, supervisor.index, item.path
        self._item, self._options, self._supervisor, self._config = item, options, supervisor, config
        self._video = video = open_video(
            path, View(options.aspect, options.rotate, item.track), config.name_time
        )
        name, dated = index.name_of(path, item.name, item.track), bool(video.start or options.start)
        shapes = config.shapes_for(*names_of(item, name, config.name_time, dated))
        self._method = Method(DetectorSpec.of(config.detector), shapes, config.exhaustive)
        settings = self._method.settings() | video.view.settings() | {"revision": REVISION}
        span: dict[str, Any] = {"from_s": options.from_s, "to_s": options.to_s, "again": options.again}
        full = method_columns(self._method.spec, config.events, settings)
        own = (
            method_columns(self._method.spec, config.events, settings | {"quick": True})
            if options.quick
            else full
        )
        self._writer = index.begin_file(path, item.name, own, files=video.files, or_better=full, **span)
        self._extent = Extent()

    def run(self) -> ScanResult:
        with self._writer as writer:
            if writer.done and (twin := writer.run.name) != writer.name:
                log.info("%s: its content is that of %s, whose results it shares.", self._item.path, twin)
            if not writer.run.marks:
                writer.mark(self._video.marks())
            self._date()
            if writer.done and self._lacks_pictures() and not self._supervisor.disk.is_low():
                writer.reopen(json.dumps(asdict(Checkpoint(math.inf, ended=True))).encode())
            state = writer.resume_state
            self._saved = Checkpoint(**json.loads(state)) if state else Checkpoint(self._options.from_s)
            status = "skipped" if writer.done else self._analyse()
            if self._options.quick:
                self._tell_sampled()
            save_counts_log(writer, self._method.shapes.zone)
            writer.finish()
            source, name = self._item.source + self._item.suffix, self._item.name + self._item.suffix
            return ScanResult(source, name, status, writer.run.summary(), self._overlay(), run=writer.id)

    def _tell_sampled(self) -> None:
        if sampled := [gap for gap in self._writer.run.gaps() if gap.kind == Gap.SAMPLED]:
            length = clock(sum(gap.end_s - gap.start_s for gap in sampled))
            log.warning(SAMPLED, self._item.path, length, sampled[0].reason)

    def _date(self) -> None:
        if self._options.shift_s and not self._video.start:
            log.warning(
                "%s: --shift does nothing for it, since it does not say when it began.", self._item.path
            )
        self._writer.date(self._video.start, self._options.start, self._options.shift_s)

    def _lacks_pictures(self) -> bool:
        """As it does if the disk was low."""
        run, wanted = self._writer.run, self._config.clips
        return (wanted.enabled and not all(event.clip for event in run.events())) or (
            wanted.snapshots and not all(track.snapshot for track in run.tracks())
        )

    def _analyse(self) -> Status:
        video, writer, clips, disk = self._video, self._writer, self._config.clips, self._supervisor.disk
        writer.describe(None if writer.resume_state else video.duration_s)
        with self._shown(writer.name) as status:
            if not self._saved.ended:
                self._run_loop(status)
            if not writer.run.file(REFERENCE):
                ReferenceFrame(writer, disk).save(video.picture_at(self._options.from_s))
            if clips.snapshots:
                Snapshots(writer, disk).fill_in(video, writer.run.tracks())
            save_file_templates(writer.run, video)
            if clips.enabled:
                cut_clips(writer, video, disk, clips.pre_roll_s)
        lost = [(gap.start_s, gap.end_s) for gap in writer.run.gaps() if gap.kind == Gap.DAMAGED]
        if note := damage_note(lost, self._saved.lost_lead_s):
            log.warning("%s: %s", video.path, note)
        return "damaged" if note else "ok"

    def _run_loop(self, status: SourceStatus) -> None:
        writer, saved, tracker = self._writer, self._saved, tracker_for(self._method)
        if writer.resume_state:
            log.info("%s: resuming at %.0f s.", self._video.path, saved.time_s)
            tracker.restore(saved.tracker)
        # Before the checkpoint's keyframe is known, or those before it would not be looked for.
        sampled = self._sample(status) if self._options.quick else []
        if saved.anchor:
            self._video.remember(Anchor(*saved.anchor))
        events = EventFinder(self._config.events, writer.last_event(), writer.last_s or 0.0)
        loop = self._supervisor.loop(writer, status, tracker, events, earlier=writer.run.tracks())
        whole = Span(saved.time_s, writer.run.span.end_s)
        for span in whole.without(sampled):
            # After a sampled span, the file says how many frames have gone by.
            first = saved.frame if span.start_s == saved.time_s else None
            deque(loop.run(self._sightings(loop, span, first)), maxlen=0)
            loop.finish()
            self._note_damage(span.end_s)
        writer.describe(self._extent.end_s)
        self._save(loop, math.inf, None)

    def _sample(self, status: SourceStatus) -> list[Span]:
        """Stores as gaps the spans whose keyframes show no person and no change, and returns them."""
        writer, span = self._writer, self._writer.run.span
        quiet, status.time_s = [], span.start_s
        with closing(
            keyframe_spans(self._supervisor.pool, self._video, self._method, astuple(span))
        ) as spans:
            for (start_s, status.time_s), is_quiet in spans:
                if self._supervisor.stop.is_set():
                    raise CancelledError
                quiet += [Span(start_s, status.time_s)] * is_quiet
        if min(span.end_s, self._video.duration_s or math.inf) - status.time_s > LONGEST_TAIL_S:
            log.info(UNTIMED, self._item.path, clock(status.time_s))
        reason = f"keyframes up to {max((each.length_s for each in quiet), default=0):.1f} s apart"
        for each in (sampled := joined(quiet)):
            writer.gap(each.start_s, each.end_s, Gap.SAMPLED, reason)
        return sampled

    def _sightings(self, loop: Loop, span: Span, first: int | None) -> Sightings:
        """With a checkpoint before each new segment. `first` is the first frame's number, if it is known."""
        segment, began, self._extent = None, time.monotonic() - span.start_s, Extent()
        seen = read_file(
            self._supervisor.engine, self._video, self._method, astuple(span), self._extent, first
        )
        with closing(seen):
            for frame, sighting in seen:
                early_s = began + sighting.time_s - time.monotonic() if self._options.paced else 0
                if self._supervisor.stop.wait(early_s):
                    raise CancelledError
                before, segment = segment, tick(sighting.time_s, SEGMENT_S)
                if before not in (None, segment):
                    self._save(loop, sighting.time_s, sighting.frame)
                yield frame, sighting
        if segment is None:
            raise InputError(f"{self._video.path}: it has no frame in that span. Check --from and --to.")

    def _note_damage(self, until_s: float) -> None:
        for start_s, end_s in self._extent.lost_between(self._saved.time_s, until_s):
            self._writer.gap(start_s, end_s, Gap.DAMAGED)

    def _save(self, loop: Loop, time_s: float, frame: int | None) -> None:
        self._note_damage(time_s)
        anchor = self._video.anchor_before(time_s - 1e-3)
        lead_s = self._saved.lost_lead_s or self._extent.lost_lead_s
        self._saved = Checkpoint(time_s, frame, anchor, loop.tracker.state(), lead_s, frame is None)
        loop.flush()
        self._writer.checkpoint(json.dumps(asdict(self._saved)).encode())

    def _overlay(self) -> Path | None:
        if not (settings := self._config.overlay).enabled:
            return None
        overlay = Overlay(
            self._writer,
            self._method.shapes,
            self._item.in_folder or self._writer.run.is_quick,
            settings.max_height,
        )
        if overlay.is_due():
            with self._shown(f"overlay of {self._writer.name}") as status:
                overlay.write(self._video, status, self._supervisor.disk, self._supervisor.stop)
        return overlay.path

    def _shown(self, name: str) -> AbstractContextManager[SourceStatus]:
        from_s, ends = self._options.from_s, list(filter(None, (self._video.duration_s, self._options.to_s)))
        span_s = max(min(ends) - from_s, 0) if ends else None
        return self._supervisor.board.showing(
            SourceStatus(name, State.SCANNING, start_s=from_s, span_s=span_s)
        )
