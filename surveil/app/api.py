"""`surveil.scan` and `surveil.watch`: the pipeline as Python generators, with nothing stored."""

import logging
import math
import os
import threading
import time
from collections.abc import Generator
from contextlib import ExitStack
from fractions import Fraction
from typing import Any

from surveil.analysis.events import EventFinder
from surveil.app.demo import demo_frame
from surveil.app.feed import SHORTEST_BATCH_S, Feed, next_pause
from surveil.config.loading import parse_config
from surveil.config.settings import Config
from surveil.core.results import FrameResult
from surveil.core.status import SourceStatus
from surveil.detectors.registry import DETECTORS
from surveil.detectors.spec import DetectorSpec
from surveil.errors import InputError, UsageError
from surveil.pipeline.flow import observe, warm_up
from surveil.pipeline.local import Local
from surveil.pipeline.loop import Loop, tracker_for
from surveil.pipeline.planner import Method, Planner
from surveil.pipeline.segments import read_file
from surveil.pipeline.workers.pool import Pool
from surveil.video.cameras import Address
from surveil.video.clock import Extent, damage_note
from surveil.video.limits import as_file
from surveil.video.sequence import open_video
from surveil.video.view import View

log = logging.getLogger(__name__)


def scan(
    path: str | os.PathLike[str],
    detector: str | None = None,
    *,
    model: str | os.PathLike[str] | None = None,
    paper: bool = False,
    min_size: int | None = None,
    min_score: float | None = None,
    exhaustive: bool = False,
    workers: int = 0,
    from_s: float = 0.0,
    to_s: float | None = None,
    aspect: Fraction | float | None = None,
    rotate: int = 0,
    track: int | None = None,
) -> Generator[FrameResult]:
    """A result for each frame of a video file, in order. The arguments are those of `surveil scan`.

    Raises `InputError` if the file cannot be played, and logs a warning if part of it is damaged.

    >>> for result in surveil.scan("door.mp4", "heads"):
    ...     print(result.time_s, result.count, result.tracks)
    """
    config = _config(workers, name=detector, model=model, paper=paper, min_size=min_size, min_score=min_score)
    method, extent = Method(DetectorSpec.of(config.detector), exhaustive=exhaustive), Extent()
    if rotate not in (0, 90, 180, 270):
        raise UsageError("rotate must be 0, 90, 180 or 270.")
    video = open_video(
        as_file(path), View(Fraction(aspect) if aspect else None, rotate, 1 if track is None else track)
    )
    if track is None and not video.files:
        with video.open() as container:
            if len(container.tracks) > 1:
                log.warning(
                    "%s: only the first of its video tracks is read. Give track=2 for the next.", path
                )
    loop, span = (
        Loop(tracker_for(method), EventFinder(config.events)),
        (from_s, math.inf if to_s is None else to_s),
    )
    with Pool(config.workers) as pool:
        yield from loop.run(read_file(Local(pool), video, method, span, extent))
    yield from loop.finish()
    if note := damage_note(extent.lost, extent.lost_lead_s):
        log.warning("%s: %s", path, note)


def watch(
    source: int | str | os.PathLike[str],
    detector: str | None = None,
    *,
    model: str | os.PathLike[str] | None = None,
    paper: bool = False,
    min_size: int | None = None,
    min_score: float | None = None,
    workers: int = 0,
    **camera: Any,
) -> Generator[FrameResult]:
    """Live results from a webcam's number, a stream's address, or a file at its own pace.

    Further arguments are keys of `[[camera]]`, such as `password` and `rotate`. Raises `InputError` if no
    picture ever comes. After a later outage it logs a warning and connects again.

    >>> for result in surveil.watch(0):
    ...     print(result.count)
    """
    camera |= {"name": "The camera", "source": source if isinstance(source, int) else os.fspath(source)}
    config = _config(
        workers, camera, name=detector, model=model, paper=paper, min_size=min_size, min_score=min_score
    )
    method, address = Method(DetectorSpec.of(config.detector)), Address.of(config.camera[0])
    status, stop, pause_s = SourceStatus(address.label), threading.Event(), 0.0
    loop = Loop(tracker_for(method, live=True), EventFinder(config.events))
    with Pool(config.workers) as pool, ExitStack() as stack:
        stack.callback(stop.set)
        for job in warm_up(pool, method.spec, demo_frame()):
            job.result()
        feed, planner = Feed(address, status, stop), Planner(method, SHORTEST_BATCH_S, segment_s=math.inf)
        while True:
            began_s = last_s = feed.clock.now()
            for result in loop.run(observe(feed.connect(), pool, planner, ahead=1)):
                last_s = result.time_s
                yield result
            yield from loop.finish()
            if (failure := feed.connection.failure) and (address.kind == "file" or not status.read.total):
                raise InputError(f"{address.label}: {failure}.")
            if not failure:
                return
            log.warning("%s: offline: %s.", address.label, failure)
            time.sleep(pause_s := next_pause(pause_s, last_s - began_s, failure))


def _config(workers: int, *cameras: dict[str, Any], **detector: Any) -> Config:
    return parse_config({"detector": detector, "workers": workers, "camera": cameras}, DETECTORS)
