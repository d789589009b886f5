"""Runs a command's sources, each on a thread, and owns what they share."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, suppress
from datetime import timedelta

from surveil.analysis.events import Event, EventFinder
from surveil.analysis.tracking.tracker import Tracker
from surveil.config.settings import Config
from surveil.core.results import FrameResult
from surveil.core.status import Board, EventStatus, SourceStatus
from surveil.detectors.spec import DetectorSpec
from surveil.outputs.disk import DiskGuard
from surveil.outputs.snapshots import ReferenceFrame, Snapshots
from surveil.pipeline.local import Local
from surveil.pipeline.loop import Loop, Sink
from surveil.pipeline.segments import Engine
from surveil.pipeline.workers.pool import Pool
from surveil.store.records import Track
from surveil.store.writing.index import Index
from surveil.store.writing.live import LiveIndex
from surveil.store.writing.writer import Writer
from surveil.video.picture import Frame


def _take_turns() -> None:
    """Keeps this thread, and all that it starts, from interrupting another as soon as they wake.

    Each packet wakes several. One that interrupts the holder of Python's lock stalls them all, with a core
    idle.
    """
    if sys.platform == "linux" and os.sched_getscheduler(0) == os.SCHED_OTHER:
        with suppress(OSError):  # A sandbox may refuse it.
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


class Supervisor[Store: (Index, LiveIndex)](ExitStack):
    """On leaving, sources are told to stop and get `grace_s` for it. Then the workers let go of them."""

    def __init__(
        self,
        config: Config,
        board: Board,
        specs: Iterable[DetectorSpec],
        open_index: Callable[[], Store],
        cluster: str | None = None,
    ) -> None:
        super().__init__()
        _take_turns()
        for spec in specs:
            spec.fingerprint()  # A missing model is told before anything is written.
        self.config, self.board, self.stop = config, board, threading.Event()
        self.disk = DiskGuard(config.recordings, config.clips.min_free_mb)
        with ExitStack() as stack:
            self.index: Store = stack.enter_context(open_index())
            self._threads = stack.enter_context(ExitStack())
            self.pool = stack.enter_context(Pool(config.workers, board.stages))
            self.engine: Engine = Local(self.pool)
            if cluster:
                from surveil.pipeline.cluster import Cluster

                self.engine = stack.enter_context(closing(Cluster(cluster, board.stages)))
            board.stored_bytes = self.index.stored_bytes
            stack.callback(setattr, board, "stored_bytes", None)
            self.enter_context(stack.pop_all())

    def start[T](self, jobs: Sequence[Callable[[], T]], at_once: int, grace_s: float = 0) -> list[Future[T]]:
        threads = ThreadPoolExecutor(at_once, "source")
        self._threads.callback(threads.shutdown, cancel_futures=True)
        running = [threads.submit(job) for job in jobs]
        self.callback(wait, running, grace_s)
        self.callback(self.stop.set)
        return running

    def loop(
        self,
        writer: Writer,
        status: SourceStatus,
        tracker: Tracker,
        events: EventFinder,
        *more: Sink,
        earlier: Sequence[Track] = (),
    ) -> Loop:
        """With the sinks that every stored source has. A resumed scan has `earlier` tracks."""
        snapshots: list[Sink] = [Snapshots(writer, self.disk, earlier)] if self.config.clips.snapshots else []
        shown = StatusSink(self.board, status, writer)
        return Loop(tracker, events, [writer, *snapshots, ReferenceFrame(writer, self.disk), *more, shown])


class StatusSink(Sink):
    """Keeps the board up to date."""

    def __init__(self, board: Board, status: SourceStatus, writer: Writer) -> None:
        self._board, self._status, self._writer = board, status, writer
        self._listed: EventStatus | None = None

    def write(self, result: FrameResult, frame: Frame | None) -> None:
        if frame:
            self._status.picture = frame.picture, result
        self._status.saw(result, time.monotonic() - frame.arrived if frame and frame.arrived else None)

    def write_event(self, event: Event) -> None:
        if self._listed is None or self._listed.end_s is not None:
            start = zero + timedelta(seconds=event.start_s) if (zero := self._writer.start) else None
            self._listed = EventStatus(self._status.name, event.start_s, event.peak_count, start=start)
            self._board.events.append(self._listed)
            self._status.events += 1
        self._listed.peak_count, self._listed.end_s = event.peak_count, event.end_s if event.ended else None
        self._status.in_event = not event.ended
