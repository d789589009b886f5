"""Draws stored results on their video.

This is a pass of its own, so it comes out the same after a resumed or a cluster scan, and a moved zone can
be drawn again with no new search.
"""

import json
import logging
import threading
from collections.abc import Generator, Iterator
from concurrent.futures import CancelledError
from contextlib import closing
from pathlib import Path

from surveil.config.shapes import Shapes
from surveil.core.arrays import Image
from surveil.core.results import FrameResult
from surveil.core.status import SourceStatus
from surveil.outputs.disk import DiskGuard
from surveil.outputs.drawing import draw
from surveil.outputs.footage import with_results
from surveil.pipeline.flow import in_thread
from surveil.store.folder import OVERLAY
from surveil.store.writing.file_writer import FileWriter
from surveil.video.clock import Span, merged
from surveil.video.encoder import video_writer
from surveil.video.picture import Picture
from surveil.video.reader import VideoFile

EVENTS_OVERLAY = "overlay-events.mp4"
MARGIN_S = 1.0  # Shown before and after each event.
STOPPED = "%s: the overlay stops at %.0f s: under %g MB of disk is free. The counts are whole."

log = logging.getLogger(__name__)


class Overlay:
    def __init__(self, writer: FileWriter, shapes: Shapes, events_only: bool, max_height: int) -> None:
        self._writer, self._shapes, self._events_only, self._max_height = (
            writer,
            shapes,
            events_only,
            max_height,
        )
        self._run = writer.run
        self._name = EVENTS_OVERLAY if self._events_only else OVERLAY
        # Written beside an overlay once that is whole. It tells whether a later scan would draw the same.
        self._note_name = self._name.replace(".mp4", ".json")
        drawn = self._shapes.model_dump(include={"zone", "mask", "line"})
        self._note = json.dumps(
            {
                **drawn,
                "max_height": self._max_height,
                "start": self._run.start,
                "ignored": sorted(self._run.ignored),
            },
            default=str,
        )

    @property
    def path(self) -> Path | None:
        return self._run.file(self._name)

    def is_due(self) -> bool:
        note = self._run.file(self._note_name)
        return not (self.path and note and note.read_text("utf-8") == self._note) and bool(self._spans())

    def write(self, video: VideoFile, status: SourceStatus, disk: DiskGuard, stop: threading.Event) -> None:
        if disk.is_low():
            log.warning("%s: no overlay is drawn: under %g MB of disk is free.", video.path, disk.min_free_mb)
            return
        self._writer.drop_file(self._writer.folder / self._note_name)
        path = self._writer.new_file(self._name)
        try:
            with closing(in_thread(self._images(video), 4)) as images, video_writer(path) as out:
                for image, time_s, result in images:
                    if stop.is_set():
                        raise CancelledError
                    out.write(image, time_s)
                    status.saw(result)
                    if disk.is_low():
                        log.warning(STOPPED, self._writer.name, result.time_s, disk.min_free_mb)
                        return
            self._writer.new_file(self._note_name).write_text(self._note, "utf-8")
        except BaseException as error:
            self._writer.drop_file(path)
            if not isinstance(error, OSError):
                raise
            log.warning("%s: the overlay could not be written: %s.", video.path, error.strerror)

    def _images(self, video: VideoFile) -> Generator[tuple[Image, float, FrameResult]]:
        """Each drawn frame, with its time in the overlay. Spans follow one another with no pause."""
        shown_s, step_s = None, 0.04
        for start_s, end_s in self._spans():
            cut_s = None
            for time_s, picture, result in self._frames(video, start_s, end_s):
                if cut_s is None:
                    cut_s = time_s - (0 if shown_s is None else shown_s + step_s)
                elif shown_s is not None:
                    step_s = time_s - cut_s - shown_s
                shown_s = time_s - cut_s
                yield draw(picture, result, self._shapes, self._run.start, self._max_height), shown_s, result

    def _frames(
        self, video: VideoFile, start_s: float, end_s: float
    ) -> Iterator[tuple[float, Picture, FrameResult]]:
        paired = with_results(video.frames(start_s, end_s), self._run.results(start_s - 1, end_s + 1))
        return ((frame.time_s, frame.picture, result) for frame, result in paired if result)

    def _spans(self) -> list[Span]:
        whole = self._run.span
        if not self._events_only:
            return [(whole.start_s, whole.end_s)]
        around = [(event.start_s - MARGIN_S, event.end_s + MARGIN_S) for event in self._run.events()]
        return [(max(start_s, whole.start_s), min(end_s, whole.end_s)) for start_s, end_s in merged(around)]
