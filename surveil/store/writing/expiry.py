"""Deletes the default report's media and `surveil grid`'s images when their originals are deleted."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from surveil.store.folder import GRID, KEPT, MARKER, MEDIA, REPORT, numbered
from surveil.store.grid import is_generated


def expire_derived_files(recordings: Path, stored: Collection[str] = (), made_until: float = 0) -> int:
    """Delete those made from the `stored` files or run directories, or no later than `made_until`.

    Returns the number of files deleted.
    """
    originals, deleted_count = {*stored, *map(numbered, stored)}, 0
    for path, is_orphan in _list_grid_images(recordings, originals):
        with suppress(OSError):
            if (is_orphan or path.stat().st_mtime <= made_until) and is_generated(path):
                path.unlink()
                deleted_count += 1
    for path, is_orphan in _list_report_media(recordings, originals):
        with suppress(OSError):
            if is_orphan or (made_until and path.stat().st_mtime <= made_until):
                path.unlink()
                deleted_count += 1
    return deleted_count


def _list_grid_images(recordings: Path, originals: set[str]) -> Iterator[tuple[Path, bool]]:
    """Each PNG, and whether it is named after the source of a run directory in `originals`."""
    stems = {name.rpartition("-")[0] for name in originals if "/" not in name}
    return ((path, path.stem in stems) for path in (recordings / GRID).glob("*.png"))


def _list_report_media(recordings: Path, originals: set[str]) -> Iterator[tuple[Path, bool]]:
    """Each image and clip in the report's marker, and whether it is named after one of `originals`."""
    report = recordings / REPORT
    try:
        listed = [] if (report / KEPT).exists() else (report / MARKER).read_text("utf-8").splitlines()
    except OSError:  # There may be no report, or a new one may be replacing it.
        return
    for name in map(PurePosixPath, listed):
        if name.suffix in (".jpg", ".mp4") and not name.is_absolute() and ".." not in name.parts:
            parts = name.parts[name.parts[0].startswith(MEDIA) :]
            yield report / name, bool(originals & {parts[0], "/".join(parts).partition("~")[0]})
