"""A worker process: it takes jobs from its standard input, and answers on its standard output."""

import functools
import os
import pickle
import queue
import sys
import threading
import traceback
from collections.abc import Callable
from typing import Any, BinaryIO

import cv2
import numpy as np

from surveil.detectors.protocol import Detector
from surveil.detectors.spec import DetectorSpec
from surveil.errors import SurveilError
from surveil.pipeline.workers.buffer import Buffer
from surveil.video.picture import Layout


@functools.cache
def _detector(spec: DetectorSpec) -> Detector:
    detector = spec.build()
    # The first search loads the compiled code, which is no part of what a stage costs.
    detector.detect(np.zeros((48, 48, 3), np.uint8))
    detector.log.take()
    return detector


def _work(
    buffer: Buffer, spec: DetectorSpec, task: Callable[..., Any], layouts: list[Layout], arguments: tuple
) -> Any:
    detector = _detector(spec)
    return task(detector, buffer.read(layouts), *arguments), detector.log.take()


def _listen(requests: BinaryIO, jobs: queue.SimpleQueue[bytes]) -> None:
    """Ends the process as soon as the parent is gone, even in the middle of a job."""
    try:
        while True:
            jobs.put(pickle.load(requests))
    finally:
        os._exit(0)


def main() -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # What a library reads or prints must not get into the conversation.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    cv2.setNumThreads(1)
    buffer = Buffer(sys.argv[1])
    jobs: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, jobs), daemon=True).start()
    while True:
        try:
            reply = _work(buffer, *pickle.loads(jobs.get()))
        except SurveilError as error:
            reply = error
        except Exception:
            reply = RuntimeError(f"A worker failed:\n{traceback.format_exc()}")
        try:
            replies.write(pickle.dumps(reply))
            replies.flush()
        except OSError:
            os._exit(0)


if __name__ == "__main__":
    main()
