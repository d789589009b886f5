"""The worker processes, shared by all sources.

They are plain subprocesses on pipes. `multiprocessing` would run a user's unguarded script again in each, and
its pools lose a killed worker's job or outlive a killed parent.
"""

import itertools
import logging
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import cv2
import psutil

from surveil.core.closing import Closing
from surveil.core.stages import StageLog
from surveil.detectors.compiled import announce_compiling
from surveil.detectors.spec import DetectorSpec
from surveil.errors import SurveilError
from surveil.pipeline.workers.buffer import Buffer
from surveil.video.picture import Picture

MOST_DEFAULT_WORKERS = 8  # Decoding one file cannot feed more.
ATTEMPTS = 5
CHECK_S = 0.5
STALLED_CHECKS = 6  # A worker with a job has hung when it has used no processor time for so many,
SPINNING_S, SPINNING_TIMES = 180, 20  # or this much on one job, and so many times what any other took.
ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)
# Or glibc gives each picture's memory back, and faulting it in again costs more than filling it.
# Its caches of small chunks are off: they keep the slivers of FFmpeg's aligned blocks, and the heap grows.
_MALLOC = {"mmap_threshold": 32 << 20, "trim_threshold": 64 << 20, "tcache_count": 0, "mxfast": 0}
KEEP_MEMORY = {"GLIBC_TUNABLES": ":".join(f"glibc.malloc.{key}={value}" for key, value in _MALLOC.items())}

log = logging.getLogger(__name__)


def default_workers() -> int:
    """One a core that this process may use. OpenCV's count heeds affinity and a container's quota."""
    return max(1, min(cv2.getNumberOfCPUs(), MOST_DEFAULT_WORKERS))


@dataclass(eq=False)
class _Job:
    spec: DetectorSpec
    task: Callable[..., Any]
    pictures: Sequence[Picture]
    arguments: tuple
    number: int
    future: Future = field(default_factory=Future)


class _Worker:
    def __init__(self) -> None:
        self._buffer = Buffer()
        # In a group of its own, so that Ctrl-C reaches only the parent, which then ends it.
        apart: dict[str, Any] = {"process_group": 0}
        if sys.platform == "win32":
            apart = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "surveil.pipeline.workers.process", self._buffer.handle],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=self._buffer.descriptors,
            env={
                **os.environ,
                **ONE_THREAD,
                **KEEP_MEMORY,
                "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
            },
            **apart,
        )
        self._job: _Job | None = None
        self._checked: tuple[int | None, float] = None, 0.0
        self._stalls, self._spent_s, self._longest_s = 0, 0.0, 0.0

    def run(self, job: _Job) -> Any:
        assert self.process.stdin and self.process.stdout
        self._buffer.write(job.pictures)
        request = pickle.dumps((job.spec, job.task, [p.layout for p in job.pictures], job.arguments))
        # Wrapped again, so that the worker's listening thread needs no import to read it.
        self._job = job
        try:
            pickle.dump(request, self.process.stdin)
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)
        finally:
            self._job = None

    def has_hung(self) -> bool:
        """Call it every `CHECK_S`. Calls are counted, not time, in case we were stopped ourselves."""
        if (usage := psutil.Process(self.process.pid)).ppid() != os.getpid():
            return False  # In a container that shows another's processes.
        (before, before_s), running = self._checked, self._job
        job, used_s = running.number if running else None, sum(usage.cpu_times()[:2])
        self._checked = job, used_s
        if job is None or job != before:
            self._stalls, self._spent_s, self._longest_s = 0, 0.0, max(self._longest_s, self._spent_s)
            return False
        self._stalls, self._spent_s = (
            0 if used_s > before_s else self._stalls + 1,
            self._spent_s + used_s - before_s,
        )
        return self._stalls >= STALLED_CHECKS or self._spent_s > max(
            SPINNING_S, SPINNING_TIMES * self._longest_s
        )

    def close(self) -> None:
        self.process.kill()
        with suppress(OSError), self.process:
            self._buffer.close()


class Pool(Closing):
    """Runs jobs as they come, urgent ones first.

    Processes start with the first; a dead or hung one is replaced.
    """

    def __init__(self, workers: int = 0, stages: StageLog | None = None) -> None:
        self.size = workers or default_workers()
        self.stages = StageLog() if stages is None else stages
        self._jobs: queue.PriorityQueue[tuple[int, int, _Job | None]] = queue.PriorityQueue()
        self._order = itertools.count()
        self._lock = threading.Lock()
        self._threads: list[threading.Thread] = []
        self._workers: dict[int, _Worker] = {}
        self._announced: set[str] = set()
        self._closed = threading.Event()
        cv2.setNumThreads(1)  # The workers have the cores; OpenCV's own threads would spin beside them.

    def submit[T](
        self, spec: DetectorSpec, task: Callable[..., T], *arguments: Any, urgent: bool = False
    ) -> Future[T]:
        """Have a worker call `task(detector, *arguments)`, of which the first is a list of pictures."""
        job = _Job(spec, task, arguments[0], arguments[1:], next(self._order))
        with self._lock:
            if self._closed.is_set():
                raise CancelledError
            if spec.name not in self._announced:
                self._announced.add(spec.name)
                announce_compiling(spec)
            if not self._threads:
                self._start()
            self._jobs.put((0 if urgent else 1, job.number, job))
        return job.future

    def close(self) -> None:
        """End the workers at once. Whoever waits for a job gets `CancelledError`."""
        with self._lock:
            self._closed.set()
            for worker in self._workers.values():
                worker.process.kill()
            for _ in self._threads:
                self._jobs.put((2, next(self._order), None))
        for thread in self._threads:
            thread.join()

    def _start(self) -> None:
        for seat in range(self.size):
            self._threads.append(threading.Thread(target=self._serve, args=(seat,), name="pool", daemon=True))
            self._threads[-1].start()
        threading.Thread(target=self._end_hung, name="watchdog", daemon=True).start()

    def _end_hung(self) -> None:
        while not self._closed.wait(CHECK_S):
            for worker in self._workers.copy().values():
                with suppress(psutil.Error):
                    if worker.has_hung():
                        log.warning("A worker process hangs, and is ended.")
                        worker.process.kill()

    def _serve(self, seat: int) -> None:
        while job := self._jobs.get()[2]:
            if job.future.set_running_or_notify_cancel():
                try:
                    job.future.set_result(self._run(seat, job))
                except Exception as error:
                    job.future.set_exception(error)
            del job  # An idle thread would keep its pictures.
        self._retire(seat)

    def _run(self, seat: int, job: _Job) -> Any:
        for _ in range(ATTEMPTS):
            worker = self._worker(seat)
            try:
                reply = worker.run(job)
            except OSError, EOFError, pickle.UnpicklingError:
                self._retire(seat)
                if not self._closed.is_set():
                    log.warning("A worker process died. Another takes over its frames.")
                continue
            if isinstance(reply, Exception):
                raise reply
            with self._lock:
                self.stages.merge(reply[1])
            return reply[0]
        raise SurveilError(
            f"{ATTEMPTS} worker processes died on the same frames, perhaps for lack of memory. "
            "Try fewer --workers or a larger --min-size."
        )

    def _worker(self, seat: int) -> _Worker:
        with self._lock:
            if self._closed.is_set():
                raise CancelledError
            if seat not in self._workers:
                self._workers[seat] = _Worker()
            return self._workers[seat]

    def _retire(self, seat: int) -> None:
        with self._lock:
            worker = self._workers.pop(seat, None)
        if worker:
            worker.close()
