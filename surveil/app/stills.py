"""Searches still pictures, several at once."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from surveil.core.arrays import Image
from surveil.core.detections import Detections
from surveil.detectors.compiled import announce_compiling
from surveil.detectors.spec import DetectorSpec
from surveil.errors import InputError
from surveil.pipeline.workers.pool import default_workers
from surveil.video.limits import as_file
from surveil.video.stills import read_picture

Job = tuple[str, Future[tuple[Image, Detections]]]


def detect_pictures(sources: Sequence[str], spec: DetectorSpec, workers: int) -> Iterator[Job]:
    """In their order. The job of a picture that cannot be read raises `InputError`.

    It uses threads, since the pool's workers take pictures with half the colour.
    """
    announce_compiling(spec)
    idle, count, waiting = deque([spec.build()]), workers or default_workers(), deque[Job]()

    def detect(image: Image) -> tuple[Image, Detections]:
        try:
            detector = idle.pop()
        except IndexError:
            detector = spec.build()
        found = detector.detect(image)
        idle.append(detector)
        return image, found

    with ThreadPoolExecutor(count, "detect") as threads:
        for source in sources:
            try:
                waiting.append((source, threads.submit(detect, read_picture(as_file(source)))))
            except InputError as error:
                waiting.append((source, Future()))
                waiting[-1][1].set_exception(error)
            if len(waiting) > count:
                yield waiting.popleft()
        yield from waiting
