"""The index of a recordings folder, opened for writing. Several commands may hold it at once."""

import json
import os
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from surveil.config.settings import EventSettings, Retention
from surveil.core.closing import Closing
from surveil.detectors.spec import DetectorSpec
from surveil.store.contents import sha256_of
from surveil.store.database import BUSY_WAIT_S, Database, FullError, StoreError, explained
from surveil.store.folder import LOCKS, as_text, new_run_folder, track_suffix
from surveil.store.writing import cleanup
from surveil.store.writing.file_writer import FileWriter
from surveil.store.writing.retention import apply_retention

Settings = Mapping[str, Any]


def method_columns(spec: DetectorSpec, events: EventSettings, settings: Settings | None) -> dict[str, Any]:
    """What a run stores of how it was analysed. `settings` is all else that changes the results."""
    shown = {"min_size": spec.size, "min_score": float(spec.score), **events.model_dump(), **(settings or {})}
    return {
        "detector": f"{spec.name}-paper" if spec.paper else spec.name,
        "kind": spec.kind,
        "fingerprint": spec.fingerprint(),
        "settings": json.dumps(shown, sort_keys=True),
    }


class Index(Closing):
    """If the disk is too full to open it, retention is first given its turn."""

    def __init__(
        self, recordings: Path, limits: Retention | None = None, wait_s: float = BUSY_WAIT_S
    ) -> None:
        self.folder = recordings
        try:
            self.database = Database(recordings, write=True, wait_s=wait_s)
        except FullError:
            with closing(Database(recordings, write=True, wait_s=wait_s, alone=True)) as alone:
                apply_retention(alone, limits or Retention())
            self.database = Database(recordings, write=True, wait_s=wait_s)
        try:
            with explained(recordings):
                (recordings / LOCKS).mkdir(mode=0o700, exist_ok=True)
                self._lock = self._lock_of(self.database.owner)
                self._lock.acquire()
                self.recover()
        except BaseException:
            self.database.close()
            raise

    def close(self) -> None:
        self.database.close()
        self._lock.release()
        with suppress(OSError):
            Path(self._lock.lock_file).unlink()

    def begin_file(
        self,
        path: Path,
        name: str,
        method: Settings,
        *,
        files: Sequence[Path] = (),
        from_s: float = 0.0,
        to_s: float | None = None,
        again: bool = False,
        or_better: Settings | None = None,
    ) -> FileWriter:
        """The finished run of this content, detector, span and settings, or a half-done one, or a new one.

        `method` is from `method_columns`. A folder of frames has its `files`.
        `again` passes over a finished run. One with the method `or_better` serves as well.
        """
        path = path.resolve()
        key = {
            "sha256": sha256_of(self.database, path, files, remember=True),
            "from_s": from_s,
            "to_s": to_s,
            **method,
        }
        database = self.database
        with database.transaction():
            name = self.name_of(path, name, json.loads(method["settings"]).get("track", 1))
            same = " AND ".join(f"{column} IS ?" for column in key)
            run = database.value(
                f"SELECT id FROM runs WHERE ({same} OR complete AND {same})"
                " AND owner IS NULL AND NOT (complete AND ?) ORDER BY complete DESC, id DESC",
                *key.values(),
                *(key | dict(or_better or {})).values(),
                again,
            )
            if not run:
                start = database.value("SELECT max(start) FROM runs WHERE sha256 = ?", key["sha256"])
                run = self._insert(name, key | {"start": start})
            sql = "UPDATE runs SET used = ?, owner = iif(complete, NULL, ?) WHERE id = ?"
            database.rows(sql, time.time(), database.owner, run)
            name = self._add_name(run, name, path)
        return FileWriter(database, run, name)

    def begin_camera(self, name: str, method: Settings, start: datetime) -> tuple[int, Path]:
        """A new run, and its folder. The times of its frames count from `start`."""
        database = self.database
        with database.transaction():
            run = self._insert(name, {"from_s": 0, "start": start.timestamp(), **method})
            database.rows(
                "INSERT INTO twins SELECT ?, id FROM runs JOIN names ON run = id WHERE name = ? "
                "AND sha256 IS NULL"
                " AND (owner IS NOT NULL OR stored BETWEEN ? AND ?)",
                *(run, name, start.timestamp(), time.time()),
            )
            database.put("names", (run, name, b""))
        return run, self.folder / database.value("SELECT folder FROM runs WHERE id = ?", run)

    def resume_camera(self, run: int, folder: Path, start: float) -> bool:
        """Whether this index has that run, as it does when its disk has come back."""
        sql = "UPDATE runs SET owner = ?, complete = 0 WHERE id = ? AND folder = ? AND start = ? RETURNING id"
        return bool(self.database.rows(sql, self.database.owner, run, folder.name, start))

    def note_failure(self, path: Path, name: str, problem: str, start: datetime | None) -> None:
        """So that a report can say that this file was not read, until it has been."""
        row = (
            os.fsencode(path.resolve()),
            as_text(name),
            as_text(problem),
            start and start.timestamp(),
            time.time(),
        )
        self.database.put("failures", row)

    def apply_retention(self, limits: Retention, spared: Collection[int] = ()) -> int:
        """Returns the bytes freed. The runs in `spared` stay."""
        return apply_retention(self.database, limits, spared)

    def stored_bytes(self) -> int:
        return cleanup.stored_bytes(self.database)

    def _lock_of(self, owner: str) -> FileLock:
        return FileLock(self.folder / LOCKS / owner, timeout=0, mode=0o600, thread_local=False)

    def has_ended(self, owner: str) -> bool:
        """The system frees a command's lock when its process ends."""
        with explained(self.folder), suppress(Timeout):
            with (lock := self._lock_of(Path(owner).name)):
                pass
            Path(lock.lock_file).unlink(missing_ok=True)
            return True
        return False

    def recover(self) -> None:
        """Closes the runs of commands that died."""
        for run, owner in self.database.rows("SELECT id, owner FROM runs WHERE owner IS NOT NULL"):
            with suppress(StoreError):  # On a full disk, retention must still get its turn.
                if self.has_ended(owner):
                    self.database.ended.add(owner)
                    cleanup.release(self.database, run, owner)

    def _insert(self, name: str, columns: dict[str, Any]) -> int:
        now = time.time()
        row = columns | {"folder": "", "owner": self.database.owner, "stored": now, "used": now}
        sql = f"INSERT INTO runs ({', '.join(row)}) VALUES ({', '.join('?' * len(row))}) RETURNING id"
        run: int = self.database.value(sql, *row.values())
        folder = new_run_folder(self.folder, name, run)
        self.database.rows("UPDATE runs SET folder = ? WHERE id = ?", folder.name, run)
        return run

    def name_of(self, path: Path, name: str, track: int = 1) -> str:
        """What `begin_file` will call it: `name`, with as many folders as tell it from another file."""
        path, name = path.resolve(), as_text(name)
        for known, its_track in self.database.rows(
            "SELECT name, json_extract(settings, '$.track') FROM names JOIN runs ON run = id WHERE path = ?",
            os.fsencode(path),
        ):
            return known.removesuffix(track_suffix(its_track or 1)) + track_suffix(track)
        for depth in range(name.count("/") + 2, len(path.parts)):
            others = self.database.rows("SELECT path FROM names WHERE name = ?", name)
            if not any(os.path.lexists(other) for (other,) in others):
                break
            name = as_text("/".join(path.parts[-depth:]))
        return name + track_suffix(track)

    def _add_name(self, run: int, name: str, path: Path) -> str:
        """A copy adds its name to the run. A file that was moved or renamed loses its old one."""
        self.database.rows("INSERT OR IGNORE INTO names VALUES (?, ?, ?)", run, name, os.fsencode(path))
        sql = "SELECT rowid, path FROM names WHERE run = ? ORDER BY rowid LIMIT 1"
        for row, first in self.database.rows(sql, run):
            if not os.path.lexists(first):
                self.database.rows("DELETE FROM names WHERE rowid = ?", row)
        return name
