"""Tries each camera once, and works out whether this machine can keep up with them."""

import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

from surveil.app.demo import demo_frame
from surveil.app.feed import batch_length
from surveil.app.sources import Source
from surveil.core.arrays import Image
from surveil.core.detections import Detections
from surveil.detectors.compiled import announce_compiling
from surveil.detectors.protocol import Detector
from surveil.pipeline.planner import PEOPLE_BATCH_S
from surveil.video.live import Connection
from surveil.video.live_clock import WatchClock
from surveil.video.picture import Picture

LEAST_S, MOST_S = 2.0, 22.0  # It goes on until the second keyframe, within these.
FRAME_S = 0.0004  # What tracking and storing a frame take, about.
FOLLOWING = 2.0  # With faces and heads, following takes about as long again as searching.
USABLE = 0.8  # Of the cores.


@dataclass
class Trial:
    source: Source
    failure: str | None = None
    codec: str = ""
    picture: Picture | None = None
    rate: float = 0.0
    keyframe_s: float | None = None
    lasted_s: float = 0.0
    found: Detections | None = None
    decoding: float = 0.0
    searching: float = 0.0
    """Both are in cores, with people in view."""


def try_cameras(sources: Sequence[Source], workers: int) -> list[Trial]:
    with ThreadPoolExecutor(max(len(sources), 1)) as threads:
        trials = list(threads.map(_read, sources))
    batch_s, detectors = batch_length(len(sources), workers), {}
    for trial in (each for each in trials if each.picture):
        if (spec := trial.source.spec) not in detectors:
            announce_compiling(spec)
            detectors[spec] = spec.build()
        assert trial.picture
        # A picture with people in it takes longer, for each is looked at again.
        busy_s = min(_timed(detectors[spec], demo_frame())[1] for _ in range(3))
        trial.found, own_s = min(
            (_timed(detectors[spec], trial.picture.bgr()) for _ in range(2)), key=lambda each: each[1]
        )
        searches = min(trial.rate, 1 / (min(batch_s, PEOPLE_BATCH_S) if spec.kind == "person" else batch_s))
        searches = searches * FOLLOWING if spec.follows else searches if spec.kind == "person" else trial.rate
        trial.searching = searches * (max(own_s, busy_s) + busy_s / 2)
    return trials


def advice(trials: Sequence[Trial], cores: int) -> str:
    decoding, searching = sum(each.decoding for each in trials), sum(each.searching for each in trials)
    need = f"With people in every view, watching takes about {decoding + searching:.1f} of its {cores} cores."
    if decoding + searching <= USABLE * cores:
        return f"This machine can keep up. {need}"
    worst = max(trials, key=lambda each: each.decoding + each.searching).source.name
    remedy = (
        "Use each camera's sub-stream, or set it to 10 frames a second"
        if decoding > searching
        else "Use each camera's sub-stream, or raise min_size"
    )
    return f"This machine will drop frames. {need} {remedy}; {worst} takes the most."


def _timed(detector: Detector, image: Image) -> tuple[Detections, float]:
    began = time.thread_time()
    return detector.detect(image), time.thread_time() - began


def _read(source: Source) -> Trial:
    trial, times, began = Trial(source), list[float](), 0.0
    connection = Connection(source.address, WatchClock(), threading.Event())
    with closing(iter(connection)) as frames:
        for frame in frames:
            if not times:
                began = time.thread_time()
            times.append(frame.time_s)
            trial.picture, trial.lasted_s = frame.picture, frame.time_s - times[0]
            if trial.lasted_s >= (LEAST_S if len(connection.keyframes) > 1 else MOST_S):
                break
    if not times or (connection.failure and len(times) < 2):
        return Trial(source, connection.failure or "no picture came")
    trial.failure, trial.codec, trial.rate = (
        connection.failure,
        connection.coding.name,
        (len(times) - 1) / max(trial.lasted_s, 1e-3),
    )
    trial.keyframe_s = (
        connection.keyframes[1] - connection.keyframes[0] if len(connection.keyframes) > 1 else None
    )
    trial.decoding = ((time.thread_time() - began) / len(times) + FRAME_S) * trial.rate
    return trial
