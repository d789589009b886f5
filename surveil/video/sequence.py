"""A folder of numbered or timed JPEG frames, as a video."""

import itertools
import math
import re
import zlib
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Generator
from datetime import datetime
from pathlib import Path

import numpy as np

from surveil.core.name_times import name_time
from surveil.core.times import Start
from surveil.errors import InputError
from surveil.video.clock import Extent
from surveil.video.picture import Frame, Picture
from surveil.video.reader import VideoFile
from surveil.video.stills import read_picture, taken_at
from surveil.video.view import AS_IT_IS, View

UNTIMED_STEP_S = 1.0
DAHUA_FRAMES = "[0-2][0-9]/[0-5][0-9]/[0-5][0-9][[]*.jpg"  # Hour, minute and second.
_LABELLED = re.compile(r"(?:ch|cam|camera|channel)[-_ ]?\d{1,3}(?!\d)", re.IGNORECASE)


def open_video(path: Path, view: View = AS_IT_IS, pattern: str | None = None) -> VideoFile:
    return (FrameFolder if path.is_dir() else VideoFile)(path, view, pattern)


def sequences(folder: Path) -> list[list[str]]:
    """Its JPEG files that differ only in their numbers, each group in the order of those."""
    groups = defaultdict(list)
    for path in itertools.chain(folder.glob("[!.]*"), folder.glob(DAHUA_FRAMES)):
        name = path.relative_to(folder).as_posix()
        if re.search(r"(?<!-analyse)\.jpe?g$", name.lower()):  # That is ZoneMinder's copy, with its outlines.
            groups[re.sub(r"\d+|\[\w\]", "0", name.lower()), *_LABELLED.findall(name)].append(name)
    return [
        sorted(camera, key=lambda name: [int(digits) for digits in re.findall(r"[0-9]+", name)])
        for _, group in sorted(groups.items())
        for camera in _by_camera(group)
        if len(camera) > 1
    ]


def _by_camera(names: list[str]) -> list[list[str]]:
    """A number before the time is the camera's, unless it counts the frames or, as Motion's does, events."""
    cameras = defaultdict(list)
    for name in names:
        timed = name_time(f"/{name}")
        cameras[re.sub(r"^\d+-$", "", name[: min(timed.spans)[0] - 1]) if timed else ""].append(name)
    return [own for _, own in sorted(cameras.items())] if 2 * len(cameras) <= len(names) else [names]


class FrameFolder(VideoFile):
    """Each of the folder's sequences is a track.

    Times come from the names or from EXIF, or else count seconds.
    """

    def __init__(self, path: Path, view: View = AS_IT_IS, pattern: str | None = None) -> None:
        found = sequences(path)
        if len(found) < view.track:
            raise InputError(f"{path}: this folder holds no numbered or timed JPEG frames.")
        self.files = [path / name for name in found[view.track - 1]]
        super().__init__(path, view, pattern)

    def _describe(self) -> tuple[float, Start | None]:
        named = [name_time(file.absolute().as_posix(), self.pattern) for file in self.files]
        times, origin = [each and each.time for each in named], "name"
        if not all(times):
            times, origin = list(itertools.takewhile(bool, map(taken_at, self.files))), "metadata"
        known = [time for time in times if time]
        if len(known) == len(self.files) and len(set(known)) > 1:
            order = sorted(range(len(known)), key=known.__getitem__)
            self.files, self._times = [self.files[n] for n in order], _spread([known[n] for n in order])
        else:
            self._times = [number * UNTIMED_STEP_S for number in range(len(self.files))]
        self._end_s = self._times[-1] + float(np.median(np.diff(self._times)))
        return self._end_s, Start(min(known), origin) if len(known) == len(self.files) else None

    def marks(self) -> bytes:
        checksums = itertools.accumulate(
            self.files[:-1], lambda crc, file: zlib.crc32(file.read_bytes(), crc), initial=0
        )
        return b"".join(checksum.to_bytes(4) for checksum in itertools.islice(checksums, 1, 500))

    def frames(
        self,
        from_s: float = 0.0,
        to_s: float | None = None,
        extent: Extent | None = None,
        is_spare: Callable[[float], bool] | None = None,
    ) -> Generator[Frame]:
        extent, ends = extent or Extent(), [*self._times[1:], self._end_s]
        for number in range(bisect_left(self._times, from_s), len(self.files)):
            if (time_s := self._times[number]) >= (math.inf if to_s is None else to_s):
                return
            try:
                picture = Picture.from_bgr(read_picture(self.files[number]), self.view)
            except InputError:
                extent.lost.append((time_s, ends[number]))
                continue
            yield Frame(number, time_s, picture)
        extent.end_s = self._end_s

    def survey(self, until_s: float) -> None:
        """It can start at any frame, and so has no keyframes to learn."""

    def lead_in_s(self, time_s: float) -> float:
        return 0.0


def _spread(times: list[datetime]) -> list[float]:
    """From the first. Frames with one time share the second after it."""
    spread = []
    for time, same in itertools.groupby(times):
        count = len(list(same))
        spread += [round((time - times[0]).total_seconds() + number / count, 3) for number in range(count)]
    return np.maximum.accumulate(spread).tolist()
