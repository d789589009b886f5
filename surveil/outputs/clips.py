"""Keeps a clip of each event: from a file once it is scanned, or from a camera's packets as they come."""

import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path

from surveil.analysis.events import Event
from surveil.core.results import FrameResult
from surveil.outputs.disk import DiskGuard
from surveil.pipeline.loop import Sink
from surveil.store.database import StoreError
from surveil.store.writing.camera_writer import CameraWriter
from surveil.store.writing.file_writer import FileWriter
from surveil.video.clip import Clip, RingTail, file_clip
from surveil.video.packets import PacketRing
from surveil.video.picture import Frame
from surveil.video.reader import VideoFile

POST_ROLL_S = 2.0
RETRY_S = 10.0
CLOSE_S = 20.0

log = logging.getLogger(__name__)


def _record(clip: Clip, path: Path, source: str) -> bool:
    """Whether the clip is whole. One that is cut short still plays."""
    try:
        clip.write(path)
    except OSError as error:
        log.warning("%s: %s could not be finished: %s.", source, path.name, error.strerror)
        return False
    return True


def cut_clips(writer: FileWriter, video: VideoFile, disk: DiskGuard, pre_roll_s: float) -> None:
    """They are made from the index, so a resumed scan and a cluster need no state for them."""
    for event in (each for each in writer.run.events() if not writer.is_whole(each.clip)):
        if disk.is_low():
            log.warning("%s: %s", writer.name, disk.warning)
            return
        clip = file_clip(video, max(event.start_s - pre_roll_s, 0), event.end_s + POST_ROLL_S)
        if not _record(clip, path := writer.new_clip(event.number, clip.start_s), writer.name):
            writer.drop_file(path)


class ClipRecorder(Sink):
    """Records each of a camera's clips on a thread of its own. `ring` gives the current connection's."""

    def __init__(
        self, writer: CameraWriter, ring: Callable[[], PacketRing], disk: DiskGuard, pre_roll_s: float
    ) -> None:
        self._writer, self._ring, self._disk, self._pre_roll_s = writer, ring, disk, pre_roll_s
        self._threads: list[threading.Thread] = []
        self._tail: RingTail | None = None
        self._now_s = self._retry_s = 0.0
        self._event = self._run = 0
        self._clip: str | None = None

    def clip_of(self, event: Event) -> str | None:
        """For the latest event; relative to the recordings folder."""
        return self._clip if event.number == self._event else None

    def write(self, result: FrameResult, frame: Frame | None) -> None:
        self._now_s = result.time_s
        if self._tail and self._disk.is_low():
            self._stop(self._now_s)
        if self._run != self._writer.begun:  # Its folder has gone, so the event needs another clip.
            self._stop(self._now_s)
            self._run, self._event, self._retry_s = self._writer.begun, 0, 0.0

    def write_event(self, event: Event) -> None:
        if event.ended:
            self._stop(self._now_s)
        elif event.number != self._event and self._now_s >= self._retry_s and not self._disk.is_low():
            self._start(event)

    def flush(self) -> None:
        if self._tail:
            self._stop(self._ring().newest_s)

    def close(self) -> None:
        deadline = time.monotonic() + CLOSE_S
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))

    def _stop(self, time_s: float) -> None:
        if self._tail:
            self._tail.end_s, self._tail = time_s, None

    def _start(self, event: Event) -> None:
        tail = RingTail(self._ring(), self._now_s - self._pre_roll_s)
        if not (clip := tail.clip()):
            return
        try:
            path = self._writer.new_clip(event.number, clip.start_s)
        except StoreError as error:
            if not self._retry_s and self._now_s > RETRY_S:
                log.warning("%s: no clip is kept for now. %s", self._writer.name, error)
            self._retry_s = self._now_s + RETRY_S
            return
        self._tail, self._event = tail, event.number
        self._clip = path.relative_to(self._writer.folder.parent).as_posix()
        thread = threading.Thread(
            target=_record, args=(clip, path, self._writer.name), name="clip", daemon=True
        )
        self._threads = [*(each for each in self._threads if each.is_alive()), thread]
        thread.start()
