"""Closes and removes runs. Only files that the index lists are ever deleted."""

import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePath

from surveil.store.database import Database, StoreError, explained
from surveil.store.folder import remove_run_folder, size_of
from surveil.store.writing.expiry import expire_derived_files

STILL_S = 600.0  # A file that has not changed for this long is taken to be finished.


def release(database: Database, run: int, owner: str | None = None) -> None:
    """Ends a run whose writer has stopped, or whose `owner` died.

    A file's keeps its checkpoint, or else goes.
    """
    for is_camera, resumable, folder in database.rows(
        "SELECT sha256 IS NULL, checkpoint IS NOT NULL, folder FROM runs WHERE id = ? AND owner "
        "= ? AND NOT complete",
        run,
        owner or database.owner,
    ):
        if not (is_camera or resumable):
            remove_run(database, run)
            return
        if is_camera and owner:
            _list_last_clips(database, run, folder)
        settle_files(database, run, whole=is_camera)
        with database.transaction():
            if is_camera:
                database.rows("UPDATE events SET ended = 1 WHERE run = ? AND NOT ended", run)
            database.rows("UPDATE runs SET owner = NULL, complete = ? WHERE id = ?", is_camera, run)


def settle_files(database: Database, run: int, whole: bool = True) -> None:
    """Drops a run's files that were never written, and notes the sizes of those that are `whole`."""
    paths = [path for (path,) in database.rows("SELECT path FROM files WHERE run = ?", run)]
    sizes = {path: size_of(database.folder / path) for path in paths}
    remove_files(database, [path for path, size in sizes.items() if not size])
    _note_sizes(database, sizes if whole else {})


def _list_last_clips(database: Database, run: int, folder: str) -> None:
    """A camera lists a clip once it has begun, so a kill can come between."""
    last = database.value("SELECT max(number) FROM files WHERE run = ? AND role = 'clip'", run) or 0
    for path in (database.folder / folder).glob("clips/event-*.mp4"):
        if (number := path.stem.removeprefix("event-")).isdigit() and int(number) > last:
            row = f"{folder}/clips/{path.name}", run, "clip", int(number), None, None, path.stat().st_mtime
            database.put("files", row)


def stored_bytes(database: Database) -> int:
    growing, still = 0, {}
    sql = "SELECT path, complete OR sha256 IS NULL FROM files JOIN runs ON id = run WHERE size IS NULL"
    for path, is_final in database.rows(sql):
        try:
            status = (database.folder / path).stat()
        except OSError:
            continue
        if is_final and time.time() - status.st_mtime > STILL_S:
            still[path] = status.st_size
        else:
            growing += status.st_size
    known = int(database.value("SELECT total(size) FROM files"))
    with suppress(StoreError):  # On a full disk they are measured again next time.
        _note_sizes(database, still)
    return database.size() + known + growing + sum(still.values())


def remove_replaced(database: Database, run: int, began: float) -> None:
    """Removes the file's older results of the same content, detector and span.

    Not another command's work of just now, nor that of a copy to which other masks apply, nor a full scan's
    for a quick one's.
    """
    for (old,) in database.rows(
        """
        SELECT old.id FROM runs AS new JOIN runs AS old USING (sha256, fingerprint, from_s)
        WHERE new.id = ? AND old.id != new.id AND old.to_s IS new.to_s
        AND old.owner IS NULL AND old.stored <= ?
        AND json_extract(old.settings, '$.track') IS json_extract(new.settings, '$.track')
        AND (json_extract(old.settings, '$.quick') OR json_extract(new.settings, '$.quick') IS NULL)
        AND EXISTS (SELECT 1 FROM names AS a JOIN names AS b USING (path)
            WHERE a.run = old.id AND b.run = new.id)
        """,
        run,
        began,
    ):
        if claim(database, old):
            remove_run(database, old)


def claim(database: Database, run: int) -> bool:
    """Takes an idle run for removal, so that no scan skips or resumes it when it is half gone."""
    sql = (
        "UPDATE runs SET owner = ?, complete = 0, checkpoint = NULL WHERE id = ? AND is_idle(owner)"
        " RETURNING id"
    )
    return bool(database.rows(sql, database.owner, run))


def remove_run(database: Database, run: int) -> None:
    remove_files(database, files_of(database, run))
    for (folder,) in database.rows("DELETE FROM runs WHERE id = ? RETURNING folder", run):
        remove_run_folder(database.folder / PurePath(folder).name)
        expire_derived_files(database.folder, [PurePath(folder).name, f"maps/{run}.jpg"])


def files_of(database: Database, run: int) -> list[str]:
    return [path for (path,) in database.rows("SELECT path FROM files WHERE run = ?", run)]


def remove_files(database: Database, paths: list[str]) -> None:
    """The files go first: that needs no free space, and a kill between leaves only rows without files."""
    root = database.folder.resolve()
    for path in paths:
        with explained(root / path):
            if (root / path).parent.resolve().is_relative_to(root):
                (root / path).unlink(missing_ok=True)
    expire_derived_files(root, paths)
    _each(database, "DELETE FROM files WHERE path = ?", [(path,) for path in paths])


def _note_sizes(database: Database, sizes: dict[str, int]) -> None:
    _each(
        database, "UPDATE files SET size = ? WHERE path = ?", [(size, path) for path, size in sizes.items()]
    )


def _each(database: Database, sql: str, rows: Sequence[tuple[object, ...]]) -> None:
    if rows:
        with database.transaction():
            for row in rows:
                database.rows(sql, *row)
