"""Keeps the best picture of each track, and one of the scene."""

import itertools
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import cv2

from surveil.analysis.quality import LOOK_WEIGHTS, quality, snapshot_square
from surveil.core.arrays import Image
from surveil.core.results import FrameResult
from surveil.outputs.disk import DiskGuard
from surveil.pipeline.loop import Sink
from surveil.store.folder import REFERENCE
from surveil.store.records import Track
from surveil.store.writing.writer import Writer
from surveil.video.picture import Frame, Picture
from surveil.video.reader import VideoFile

SETTLE_S = 1.5  # A best sighting is written once nothing has bettered it for this long.
FORGET_S = 60.0
MAX_HELD_BYTES = 16_000_000
LARGEST_SIDE = 320
JPEG_QUALITY = 88
SEEK_FROM_S = 15.0  # To a snapshot nearer than this, decoding on is quicker than seeking.
TIME_SLACK_S = 0.001  # The index keeps times to the millisecond.
FIRST_REFERENCE_S, REFERENCE_EVERY_S = 1.0, 3600.0  # The very first frame is often dark or grey.
REFERENCE_SIDE = 960


class _Best(NamedTuple):
    time_s: float
    box: Sequence[float]
    picture: Picture


def crop(picture: Picture, box: Sequence[float], kind: str) -> Image:
    return at_most(picture.part(*snapshot_square(box, picture.width, picture.height, kind)), LARGEST_SIDE)


def at_most(image: Image, side: int) -> Image:
    """By halves, which OpenCV averages ten times as fast as any other factor."""
    scale = side / max(image.shape[:2])
    size = [max(round(length * scale), 1) for length in image.shape[1::-1]]
    while max(image.shape[:2]) >= 2 * side and min(image.shape[:2]) > 1:
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.resize(image, size, interpolation=cv2.INTER_LINEAR) if scale < 1 else image


def jpeg(image: Image, quality: int = JPEG_QUALITY) -> bytes:
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


class Snapshots(Sink):
    """It holds pictures as they were decoded, and converts only the few that turn out best."""

    def __init__(self, writer: Writer, disk: DiskGuard, earlier: Sequence[Track] = ()) -> None:
        self._writer, self._disk = writer, disk
        self._waiting: dict[int, _Best] = {}
        # A resumed scan must not replace a snapshot with a worse one.
        self._quality = {track.id: (track.quality, track.last_s) for track in earlier}
        self._forget_at_s = 0.0

    def write(self, result: FrameResult, frame: Frame | None) -> None:
        if frame is None or (result.detections.kind == "person" and not LOOK_WEIGHTS[result.look]):
            return
        now, picture = result.time_s, frame.picture
        if result.count:
            worths = quality(result.detections, result.width, result.height, result.look).tolist()
            for track, worth, box in zip(
                result.tracks.tolist(), worths, result.detections.boxes, strict=True
            ):
                best = self._quality.get(track, (-1.0, now))[0]
                self._quality[track] = max(best, worth), now
                if worth > best:
                    self._waiting[track] = _Best(now, box, picture)
        if self._waiting:
            held = sorted({best.time_s for best in self._waiting.values()})
            too_many = len(held) > 1 and len(held) * picture.layout.nbytes > MAX_HELD_BYTES
            self.flush(max(now - SETTLE_S, held[0]) if too_many else now - SETTLE_S)
        if now >= self._forget_at_s:
            self._quality = {track: seen for track, seen in self._quality.items() if now - seen[1] < FORGET_S}
            self._forget_at_s = now + FORGET_S

    def flush(self, until_s: float = math.inf) -> None:
        """Writes the sightings up to this time."""
        due = sorted((best.time_s, track) for track, best in self._waiting.items() if best.time_s <= until_s)
        for _, together in itertools.groupby(due, key=lambda entry: entry[0]):
            bests = {track: self._waiting.pop(track) for _, track in together}
            self._save(next(iter(bests.values())).picture, {track: best.box for track, best in bests.items()})

    def fill_in(self, video: VideoFile, tracks: Sequence[Track]) -> None:
        """Decodes the file again for those of the tracks that have none."""
        wanted: dict[float, dict[int, Sequence[float]]] = defaultdict(dict)
        for track in tracks:
            if not track.snapshot:
                wanted[track.best_s - TIME_SLACK_S][track.id] = track.best_box
        times = sorted(wanted, reverse=True)
        while times and not self._disk.is_low():
            for frame in video.frames(max(times[-1], 0)):
                while times and times[-1] <= frame.time_s:
                    self._save(frame.picture, wanted[times.pop()])
                if not times or times[-1] - frame.time_s > SEEK_FROM_S:
                    break
            else:
                return

    def _save(self, picture: Picture, boxes: Mapping[int, Sequence[float]]) -> None:
        if not self._disk.is_low():
            for track, box in boxes.items():
                name = f"snapshots/track-{track:04}.jpg"
                self._writer.save_picture(
                    name, jpeg(crop(picture, box, self._writer.kind)), "snapshot", track
                )


class ReferenceFrame(Sink):
    """The picture that lies under the heat map. An empty scene is best."""

    def __init__(self, writer: Writer, disk: DiskGuard) -> None:
        self._writer, self._disk = writer, disk
        self._due_s: float | None = None

    def write(self, result: FrameResult, frame: Frame | None) -> None:
        if (
            frame
            and (self._due_s is None or (not result.count and result.time_s >= self._due_s))
            and self.save(frame.picture)
        ):
            self._due_s = result.time_s + (FIRST_REFERENCE_S if self._due_s is None else REFERENCE_EVERY_S)

    def save(self, picture: Picture) -> bool:
        if has_room := not self._disk.is_low():
            self._writer.save_picture(
                REFERENCE, jpeg(at_most(picture.bgr(), REFERENCE_SIDE), 95), "reference"
            )
        return has_room
