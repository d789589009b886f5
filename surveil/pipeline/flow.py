"""One source's way through the pool: frames in, and each frame's detections out, in order."""

import queue
import threading
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from contextlib import closing, suppress
from typing import Any, Protocol

from surveil.analysis.likeness import unignored
from surveil.analysis.masks import unmasked
from surveil.core.arrays import Image
from surveil.core.cells import all_cells
from surveil.core.detections import Detections
from surveil.core.results import Look, Sighting
from surveil.detectors.protocol import Detector, follows
from surveil.detectors.spec import DetectorSpec
from surveil.pipeline import follow
from surveil.pipeline.people import observe_people, with_weak_boxes
from surveil.pipeline.planner import Batch, Method, Planner
from surveil.pipeline.workers.buffer import Images
from surveil.video.clock import Extent, Span
from surveil.video.picture import Frame, Picture
from surveil.video.reader import VideoFile

Sightings = Generator[tuple[Frame | None, Sighting]]
Searched = tuple[Batch, Future[list[Detections]] | None]


class Workers(Protocol):
    """What this module needs of a `Pool`."""

    size: int

    def submit[T](
        self, spec: DetectorSpec, task: Callable[..., T], *arguments: Any, urgent: bool = False
    ) -> Future[T]: ...


def observe(frames: Iterable[Frame], pool: Workers, planner: Planner, ahead: int | None = None) -> Sightings:
    """Every one of `frames`, with what was seen in it. They are read on a capture thread.

    That thread waits while `ahead` batches do, which bounds memory and each source's share of the pool. So a
    file loses nothing, and a camera drops what it cannot hand over in time.
    """
    spec = with_weak_boxes(planner.method.spec)
    searches = (_search(batch, pool, spec) for batch in planner.batches(frames))
    known: list[follow.Known] = []
    with closing(in_thread(searches, ahead or pool.size + 1)) as batches:
        for batch, future in batches:
            results = iter(future.result() if future else ())
            found = [None if step.search is None else next(results) for step in batch.steps]
            if spec.kind == "person":
                seen = _as_searched(found)
            else:
                job = batch.steps, found, [] if batch.afresh else known
                pictures = [frame.picture for frame in batch.frames]
                # Urgent, because this source's next batch cannot be followed until this one has been.
                seen, known = (
                    follow.carry(spec.kind, *job)
                    or pool.submit(spec, follow.follow, pictures, *job, urgent=True).result()
                )
            for frame, step, (detections, look) in zip(batch.frames, batch.steps, seen, strict=True):
                width, height = frame.picture.layout.shown
                detections = unmasked(planner.method.shapes, detections, width, height)
                detections = unignored(
                    planner.method.ignored, detections, (width, height), frame.picture.thumbnail
                )
                yield (
                    frame,
                    Sighting(
                        frame.number,
                        frame.time_s,
                        width,
                        height,
                        detections,
                        look,
                        step.glanced,
                        step.camera_shift,
                    ),
                )


def observe_file(video: VideoFile, span: Span, extent: Extent, pool: Workers, method: Method) -> Sightings:
    planner = Planner(method)
    return observe(video.frames(*span, extent, planner.is_spare), pool, planner)


def warm_up(pool: Workers, spec: DetectorSpec, portrait: Image) -> list[Future]:
    """Start the workers and have them run every kernel, so that the first frames need not wait for that.

    Most stages run only on a picture of someone.
    """
    job = with_weak_boxes(spec), _rehearse, [Picture.from_bgr(portrait)]
    return [pool.submit(*job) for _ in range(pool.size)]


def _rehearse(detector: Detector, images: Images) -> None:
    part = all_cells(images[0])
    part[0] = False
    for cells in (None, part):
        found = detector.detect(images[0], cells)
    if follows(detector):
        detector.follow(images[0], found)


def _search(batch: Batch, pool: Workers, spec: DetectorSpec) -> Searched:
    steps = [step for step in batch.steps if step.search is not None]
    pictures = [
        f.picture for f, step in zip(batch.frames, batch.steps, strict=True) if step.search is not None
    ]
    if not steps:
        return batch, None
    if spec.kind == "person":
        return batch, pool.submit(spec, observe_people, pictures, steps)
    return batch, pool.submit(spec, follow.search, pictures, [step.search for step in steps])


def _as_searched(found: list[Detections | None]) -> list[tuple[Detections, Look]]:
    """People are not followed: the tracker draws their way from one search to the next."""
    between = Detections.empty("person"), Look.CARRIED if found[-1] is None else Look.INTERPOLATED
    return [between if each is None else (each, Look.SEARCHED) for each in found]


def in_thread[T](items: Generator[T], depth: int) -> Generator[T]:
    """The same items, made up to `depth` ahead by a thread of their own. Its errors are raised here."""
    made: queue.Queue[tuple[T] | BaseException | None] = queue.Queue(depth)
    stopped = threading.Event()

    def make() -> None:
        ending: BaseException | None = None
        try:
            with closing(items):
                for item in items:
                    made.put((item,))
                    if stopped.is_set():
                        return
        except BaseException as error:
            ending = error
        made.put(ending)

    thread = threading.Thread(target=make, name="capture", daemon=True)
    thread.start()
    try:
        while isinstance(entry := made.get(), tuple):
            yield entry[0]
        if entry:
            raise entry
    finally:
        stopped.set()
        with suppress(queue.Empty):
            made.get_nowait()  # Room for the one item that the thread may still put.
