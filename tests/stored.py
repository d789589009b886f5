"""Results made to order, for tests of the index and of what reads it."""

import csv
import io
import threading
from datetime import UTC, datetime

import numpy as np
from standin import SquareSpec

from surveil.analysis.events import EventFinder
from surveil.analysis.tracking.faces import FaceTracker
from surveil.config.settings import Config, EventSettings
from surveil.core.detections import Detections
from surveil.core.results import FrameResult, Look
from surveil.outputs.tables import save_counts_log
from surveil.pipeline.loop import Loop
from surveil.store.queries.catalogue import Catalogue, Filters
from surveil.store.queries.run import Run
from surveil.store.writing import cleanup
from surveil.store.writing.camera_writer import CameraWriter
from surveil.store.writing.index import method_columns

SPEC = SquareSpec(min_score=0.5)
EVENTS = EventSettings()
NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)


def result(frame, time_s, people=None, size=(400, 200), look=Look.SEARCHED):
    """`people` gives each track's centre, or its centre and score. Boxes are 20 px."""
    people = people or {}
    found = Detections(
        np.array([(x - 10, y - 10, 20, 20) for x, y, *_ in people.values()], np.float32).reshape(-1, 4),
        np.array([(*place, 0.9)[2] for place in people.values()], np.float32),
        np.zeros(len(people), np.float32),
        "face",
    )
    return FrameResult(frame, time_s, *size, found, np.array(list(people), np.int64), look)


def walks(seconds, *spans, fps=10):
    """Track n walks from the top to the bottom during the nth (from_s, to_s)."""
    for frame in range(round(seconds * fps)):
        now = frame / fps
        people = {
            track: (100 + 20 * (track % 10), 20 + round(160 * (now - start) / (end - start)))
            for track, (start, end) in enumerate(spans, 1)
            if start <= now < end
        }
        yield result(frame, now, people, look=Look(frame % 3))


class Recording:
    """A writer behind the pipeline's loop, which takes results that are already tracked."""

    def __init__(self, writer, events):
        self._writer, self._loop = writer, Loop(FaceTracker("face"), events, [writer])

    def __getattr__(self, name):
        return getattr(self._writer, name)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._loop.finish()
        self._writer.close()

    def add(self, result):
        self._loop.write(result)

    def new_snapshot(self, track):
        return self.new_file(f"snapshots/track-{track:04}.jpg", "snapshot", track)

    def finish(self, shapes=None):
        if not self.done:
            self._loop.finish()
            self.checkpoint(b"ended")
        save_counts_log(self._writer, shapes.zone if shapes else ())
        self._writer.finish()
        return self.run.summary()


class CameraRecording(Recording):
    """It commits when `watch` would at once, and at the end."""

    def __init__(self, index, start, name, spec):
        self._index, self._due = index, threading.Event()
        super().__init__(
            CameraWriter(name, method_columns(spec, EVENTS, None), lambda: start, self._due),
            EventFinder(EVENTS),
        )
        self.commit()

    def __exit__(self, *_):
        self._loop.finish()
        self.commit()
        cleanup.release(self._index.database, self.id)

    @property
    def run(self):
        return Run.load(self._index.database, self.id)

    def commit(self):
        self._due.clear()
        self._writer.commit(self._index)

    def add(self, result):
        super().add(result)
        if self._due.is_set():
            self.commit()

    def new_clip(self, *details):
        path = self._writer.new_clip(*details)
        self.commit()
        return path

    def outage(self, *details):
        self._loop.finish()
        self._writer.outage(*details)
        self.commit()


def begin_camera(index, start=NOON, name="door", spec=SPEC):
    return CameraRecording(index, start, name, spec)


def watched(index, results, start=NOON, **options):
    with begin_camera(index, start, **options) as camera:
        for one in results:
            camera.add(one)
    return camera


def shown_runs(reader, **filters):
    timelines = Catalogue(reader, Config()).select(Filters(**filters))
    return list(dict.fromkeys(part.run for timeline in timelines for part in timeline.parts))


def begin(index, name="cam.mp4", content=None, spec=SPEC, settings=None, **options):
    """The index reads a file only to hash it, so any bytes will do."""
    path = index.folder.parent / "videos" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(repr(content or name).encode())
    writer = index.begin_file(path, path.name, method_columns(spec, EVENTS, settings), **options)
    return Recording(writer, EventFinder(EVENTS, writer.last_event(), writer.last_s or 0))


def store(index, results, name="cam.mp4", start=None, duration_s=None, **options):
    with begin(index, name, **options) as writer:
        writer.date(None, start)
        writer.describe(duration_s)
        for one in [] if writer.done else results:
            writer.add(one)
        writer.finish()
    return writer


def rows(output):
    assert output.exit_code == 0, output.output
    return list(csv.DictReader(io.StringIO(output.stdout)))


def contents(run):
    """All that a run holds, in a form that can be compared."""
    frames = [
        (r.frame, r.time_s, r.width, r.look, r.tracks.tolist(), r.detections.boxes.tolist())
        for r in run.results()
    ]
    return frames, run.tracks(), run.events(), run.gaps()
