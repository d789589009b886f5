"""Turns the paths that a user gives into the video files to scan."""

import logging
import mimetypes
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from surveil.core.secrets import public_address
from surveil.errors import InputError
from surveil.store.folder import is_ours, track_suffix
from surveil.video.container import Container
from surveil.video.limits import VIDEO, as_file
from surveil.video.sequence import sequences

SYSTEM_FOLDERS = ("$RECYCLE.BIN", "System Volume Information", "lost+found", "@eaDir", "__MACOSX")
# FFmpeg opens these too: playlists, which would count their parts twice, and stills.
NOT_RECORDINGS = ("hls", "dash", "concat", "image2", "gif", "apng", "ico")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Input:
    source: str
    """The path as it was given."""
    name: str
    """What results call it: its own name, or its path inside the folder that was given."""
    in_folder: bool = False
    problem: str | None = None
    track: int = 1

    @property
    def path(self) -> Path:
        return Path(self.source)

    @property
    def suffix(self) -> str:
        return track_suffix(self.track)


def find_inputs(paths: Iterable[str]) -> list[Input]:
    """In the order given, a folder's files by name; each file once."""
    found: dict[object, Input] = {}
    for text in paths:
        for item in _inputs_of(text):
            found.setdefault(len(found) if item.problem else (os.path.realpath(item.path), item.track), item)
    return list(found.values())


def _inputs_of(text: str) -> list[Input]:
    try:
        path = as_file(text)
    except InputError as error:
        return [Input(public_address(text), public_address(text), problem=str(error))]
    if not path.is_dir():
        return [Input(text, path.name, track=track) for track in _tracks(path, named=True)]
    return list(_walk(path)) or [Input(text, text, problem=f"{path}: there is no video in this folder.")]


def _walk(top: Path) -> Iterator[Input]:
    errors: list[OSError] = []
    visited, taken = set(), set[Path]()
    for folder, folders, names in os.walk(top, onerror=errors.append, followlinks=True):
        here = Path(folder)
        # Links are followed, since people gather disks that way, but never into a folder for a second time.
        if (real := os.path.realpath(here)) in visited or (here != top and is_ours(here)):
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(
            name for name in folders if not name.startswith(".") and name not in SYSTEM_FOLDERS
        )
        paths = (here / name for name in sorted(names) if not name.startswith("."))
        videos = [(path, track) for path in paths for track in _tracks(path)]
        frames = [] if here in taken else sequences(here)
        taken |= {(here / name).parent for sequence in frames for name in sequence}
        if videos and max(map(len, frames), default=0) > 2 * len(videos):
            log.warning(
                "%s: its JPEG files are taken for the videos' thumbnails. To scan them, move "
                "them to a folder of their own.",
                here,
            )
        for path, track in videos or [(here, track) for track, _ in enumerate(frames, 1)]:
            name = path.relative_to(top).as_posix() if path != top else top.resolve().name
            yield Input(str(path), name, in_folder=path != top, track=track)
    for error in errors:
        path = Path(error.filename)
        yield Input(str(path), path.name, problem=f"{path}: cannot read the folder: {error.strerror}.")


def _tracks(path: Path, named: bool = False) -> range:
    """The numbers of its video tracks.

    One that is `named` as video has a first, so that its fault is told.
    """
    named = named or bool(VIDEO.fullmatch(path.suffix.lower()))
    kind = mimetypes.types_map.get(path.suffix.lower(), "")
    # Opening an index that this process has open would drop SQLite's locks on it.
    if not named and (kind.startswith(("image/", "audio/", "text/")) or ".sqlite" in path.name):
        return range(0)
    try:
        with Container(path) as container:
            still = container.kind.endswith("_pipe") or container.stream.frames == 1
            is_video = (
                container.stream.codec_context.width and not still and container.kind not in NOT_RECORDINGS
            )
            return range(1, 1 + len(container.tracks) * bool(named or is_video))
    except InputError:
        return range(1, 1 + named)
