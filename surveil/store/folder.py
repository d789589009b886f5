"""Names and permissions in the recordings folder."""

import os
import re
from contextlib import suppress
from itertools import count
from pathlib import Path, PurePosixPath

from surveil.config.shapes import Named

INDEX_NAME = "index.sqlite"
LOCKS = ".locks"
GRID = "grid"
MARKER = ".surveil"
COUNTS_LOG = "counts.csv"
OVERLAY = "overlay.mp4"
REFERENCE = "frame.jpg"
REPORT = "report"
MEDIA = "media."  # How the name of a report's folder of pictures and clips begins. No run's name has a dot.
KEPT = ".kept"  # Marks a report that the user asked for by name, which retention leaves alone.
MAX_STEM = 40  # Characters of up to four bytes each; file systems allow 255 bytes.


def is_ours(folder: Path) -> bool:
    """Whether surveil made this folder, so that a scan of the folder around it can pass over it."""
    return (folder / MARKER).is_file()


def create_private(path: Path) -> None:
    """An empty file that only its owner can read, unless the file exists."""
    # Closing any descriptor of a file drops this process's POSIX locks on it, SQLite's among them,
    # so an existing file must not be opened.
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))


def safe_stem(name: str) -> str:
    """Letters, digits and hyphens only, so that it is harmless in any file system, shell and URL."""
    return (
        re.sub(r"\W+", "-", PurePosixPath(name).stem + "".join(re.findall(r"\.\w+(#\d+)$", name)))[
            :MAX_STEM
        ].strip("-")
        or "source"
    )


def new_run_folder(recordings: Path, name: str, run: int) -> Path:
    """One that is not there yet, also where the folders of a deleted index are. Its first file makes it."""
    folders = (
        recordings / (f"{safe_stem(name)}-{run}" + f"-{attempt}" * (attempt > 1)) for attempt in count(1)
    )
    return next(folder for folder in folders if not os.path.lexists(folder))


def make_marked_folder(recordings: Path, name: str) -> Path:
    """It may be there already."""
    recordings.mkdir(mode=0o700, parents=True, exist_ok=True)
    (recordings / name).mkdir(mode=0o700, exist_ok=True)
    create_private(recordings / name / MARKER)
    return recordings / name


def remove_run_folder(folder: Path) -> None:
    """Removes it if nothing is left in it but empty folders and the marker."""
    with suppress(OSError):
        for part in ("clips", "snapshots"):
            with suppress(FileNotFoundError):
                (folder / part).rmdir()
        if all(entry.name == MARKER for entry in folder.iterdir()):
            (folder / MARKER).unlink(missing_ok=True)
            folder.rmdir()


def size_of(path: Path | str) -> int:
    try:
        return os.stat(path).st_size  # noqa: PTH116 - Making a Path takes longer than asking.
    except OSError:
        return 0


def as_text(name: str) -> str:
    """A file name with any bytes that are not UTF-8 spelled out."""
    return name.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")


def track_suffix(track: int) -> str:
    """What a file's further video tracks have after its name."""
    return f"#{track}" if track > 1 else ""


def with_track(name: str, path: Path | None, track: int) -> Named:
    """What patterns are matched against, so that a file's path stands for its first track alone."""
    return name, Path(f"{path}{track_suffix(track)}") if path and track > 1 else path


def numbered(stored: str) -> str:
    """A stored path with only its run's number for a folder, whose name may be another copy's."""
    return re.sub(r"^[^/]*-(?=\d+(/|$))", "", stored)
