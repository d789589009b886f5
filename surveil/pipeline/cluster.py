"""Spreads files, and pieces of long files, over a Dask cluster.

Workers only read. The client puts their pieces through its one tracker, and alone writes the index.
"""

import logging
import math
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from surveil.core.results import Sighting
from surveil.core.secrets import public_address
from surveil.core.stages import StageLog
from surveil.detectors.spec import DetectorSpec
from surveil.errors import InputError, ModelError, UsageError
from surveil.pipeline.flow import observe_file
from surveil.pipeline.people import with_weak_boxes
from surveil.pipeline.planner import SEGMENT_S, Method, segment_after
from surveil.pipeline.segments import MOST_SEGMENTS, Reading
from surveil.pipeline.workers.buffer import Images
from surveil.video.clock import Anchor, Extent, Span
from surveil.video.picture import Frame
from surveil.video.reader import VideoFile
from surveil.video.sequence import open_video
from surveil.video.view import View

try:
    import distributed
except ImportError:
    raise UsageError(
        '--cluster needs Dask. In the checkout, run pip install ".[cluster]" or uv sync --extra cluster.'
    ) from None


CONNECT_TIMEOUT_S = 10
MOST_FILES_AT_ONCE = 16

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Piece:
    path: Path
    size: int
    view: View
    pattern: str | None
    method: Method
    release: str
    anchor: Anchor | None
    span: Span


class Seen(NamedTuple):
    sightings: list[Sighting]
    extent: Extent
    anchors: list[Anchor]
    stages: StageLog


def _release(spec: DetectorSpec) -> str:
    return f"surveil {version('surveil')} with model {spec.fingerprint()}"


class _InProcess:
    """Stands in for the pool inside a Dask worker, which is a worker process already."""

    size = 1

    def __init__(self, spec: DetectorSpec) -> None:
        self.detector = spec.build()
        self._lock = threading.Lock()

    def submit[T](
        self, spec: DetectorSpec, task: Callable[..., T], *arguments: Any, urgent: bool = False
    ) -> Future[T]:
        future: Future[T] = Future()
        with self._lock:
            future.set_result(
                task(self.detector, Images(lambda index: arguments[0][index].bgr()), *arguments[1:])
            )
        return future


def scan_piece(piece: Piece) -> Seen:
    """Runs on a worker."""
    _check_worker(piece)
    video, extent, workers = (
        open_video(piece.path, piece.view, piece.pattern),
        Extent(),
        _InProcess(with_weak_boxes(piece.method.spec)),
    )
    if piece.anchor:
        video.remember(piece.anchor)
    seen = observe_file(video, piece.span, extent, workers, piece.method)
    return Seen([sighting for _, sighting in seen], extent, video.anchors, workers.detector.log)


def _check_worker(piece: Piece) -> None:
    worker = f"the worker at {distributed.get_worker().address}"
    advice = "Put it on storage that every machine has under the same path."
    try:
        if piece.path.stat().st_size < piece.size:
            raise InputError(f"{piece.path}: {worker} sees another, shorter file there. {advice}")
        os.close(os.open(piece.path, os.O_RDONLY))
    except OSError as error:
        raise InputError(f"{piece.path}: {worker} cannot see the file ({error.strerror}). {advice}") from None
    try:
        release = _release(piece.method.spec)
    except ModelError:
        raise UsageError(f"{piece.method.spec.model}: {worker} cannot see the model. {advice}") from None
    if release != piece.release:
        raise UsageError(f"This is {piece.release}, but {worker} has {release}. Install the same on both.")


@dataclass
class _Reading:
    from_s: float
    to_s: float
    result: Callable[[], Seen]
    future: Any
    extent: Extent = field(default_factory=Extent)

    def __iter__(self) -> Iterator[tuple[Frame | None, Sighting]]:
        sightings, self.extent, *_ = self.result()
        return ((None, sighting) for sighting in sightings)

    def close(self) -> None:
        self.future.release()


class Cluster:
    def __init__(self, address: str, stages: StageLog) -> None:
        self._address, self._stages = public_address(address), stages
        self._lock = threading.Lock()
        self._closed = False
        try:
            self._client = distributed.Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
        except OSError, ValueError, TypeError:
            raise InputError(
                f"{self._address}: no Dask scheduler answers there. Give the address that `dask scheduler` "
                "prints, such as tcp://10.0.0.5:8786."
            ) from None
        self._threads = sum(self._client.nthreads().values())
        if not self._threads:
            log.warning("%s has no workers yet. Waiting for `dask worker` to be started.", self._address)
        self._threads = max(self._threads, 2)
        self.files_at_once = min(2 * self._threads, MOST_FILES_AT_ONCE)

    def close(self) -> None:
        self._closed = True
        self._client.close()

    def read(self, video: VideoFile, method: Method, from_s: float, to_s: float, ahead: bool) -> Reading:
        # Short pieces keep all workers busy on a short file; long ones waste less on reaching them.
        even = (video.duration_s or math.inf) / SEGMENT_S / (2 * self._threads)
        span = from_s, min(segment_after(from_s, max(1, int(min(even, MOST_SEGMENTS)))), to_s)
        spec = replace(method.spec, model=method.spec.model and method.spec.model.absolute())
        file = (
            video.path.absolute(),
            0 if video.path.is_dir() else video.path.stat().st_size,
            video.view,
            video.pattern,
        )
        piece = Piece(*file, method._replace(spec=spec), _release(spec), video.anchor_for(from_s), span)
        future = self._client.submit(scan_piece, piece, pure=False)
        return _Reading(*span, partial(self._result, future, video), future)

    def has_room(self, waiting: int, quiet: bool) -> bool:
        return waiting + 1 < 2 * self._threads

    def _result(self, future: Any, video: VideoFile) -> Seen:
        try:
            seen: Seen = future.result()
        except distributed.KilledWorker:
            raise InputError(
                f"{video.path}: several workers died on the same piece. See their logs."
            ) from None
        except CancelledError:
            if self._closed:
                raise
            raise InputError(f"{video.path}: the scheduler was lost. Scan again to resume.") from None
        for anchor in seen.anchors:
            video.remember(anchor)
        with self._lock:
            self._stages.merge(seen.stages)
        return seen
