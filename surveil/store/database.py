"""The SQLite file under the index: opening it, its version, transactions and errors."""

import errno
import os
import shutil
import sqlite3
import threading
import time
import uuid
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import resources
from pathlib import Path
from typing import Any

from surveil.errors import InputError
from surveil.store.folder import INDEX_NAME, create_private, size_of

VERSION = 3
APPLICATION_ID = int.from_bytes(b"SRVL")
BUSY_WAIT_S = 30.0
MAX_LOG_BYTES = 1 << 20
SIDE_FILE_BYTES = 1 << 15

REMEDIES = {
    sqlite3.SQLITE_FULL: "Free some space; what was stored is intact.",
    sqlite3.SQLITE_IOERR: "The disk may be full or failing; what was stored is intact.",
    sqlite3.SQLITE_BUSY: "Another program is holding it. Close that and try again.",
    sqlite3.SQLITE_NOTADB: "Move it away, or choose another folder with --recordings.",
    sqlite3.SQLITE_CORRUPT: "Restore it from a backup, or choose another folder with --recordings.",
}


class StoreError(InputError):
    """The recordings folder cannot be read or written."""


class LockedError(StoreError):
    """Another program holds the index."""


class FullError(StoreError):
    """The disk is full, or fails in a way that SQLite cannot tell from that."""


ERRORS = {sqlite3.SQLITE_BUSY: LockedError, sqlite3.SQLITE_FULL: FullError, sqlite3.SQLITE_IOERR: FullError}


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turns the failures of a disk into a `StoreError`."""
    try:
        yield
    except sqlite3.IntegrityError, BrokenPipeError:
        raise
    except sqlite3.ProgrammingError as error:
        if "closed" not in str(error):
            raise
        raise StoreError(f"{path}: it has been closed, since its folder has gone.") from error
    except sqlite3.DatabaseError as error:
        code = error.sqlite_errorcode & 0xFF
        remedy = REMEDIES.get(code, "Check the folder's permissions and free space.")
        raise ERRORS.get(code, StoreError)(f"{path}: {error}. {remedy}") from error
    except zlib.error as error:
        raise StoreError(f"{path}: stored results are damaged. {REMEDIES[sqlite3.SQLITE_CORRUPT]}") from error
    except OSError as error:
        message = (
            f"{error.filename or path}: {error.strerror}. Check the folder, its permissions and free space."
        )
        raise (FullError if error.errno == errno.ENOSPC else StoreError)(message) from error


class Database:
    """One connection, which any thread may use.

    One that is `alone` opens even on a disk with no free byte.
    """

    def __init__(
        self, folder: Path, *, write: bool, wait_s: float = BUSY_WAIT_S, alone: bool = False
    ) -> None:
        self.folder, self._wait_s = folder, wait_s
        self.path = folder / INDEX_NAME
        self.lock = threading.RLock()
        self.owner = uuid.uuid4().hex
        """Marks the runs that are being written or removed through this connection."""
        self.ended: set[str | None] = {None}
        """Owners that have died, but whose runs could not yet be closed. SQL asks with `is_idle(owner)`."""
        with explained(self.path):
            self._connection = self._connect(write)
            try:
                self._file = self.path.stat()
                self._connection.create_function(
                    "is_idle", 1, lambda owner: (alone and owner != self.owner) or owner in self.ended
                )
                if alone:  # Then the log needs no shared-memory file.
                    self.rows("PRAGMA locking_mode = EXCLUSIVE")
                self._check(write, alone)
            except BaseException:
                self._connection.close()
                raise

    def rows(self, sql: str, *values: Any) -> list[sqlite3.Row]:
        """Fetches all at once: a cursor left open would keep the write-ahead log from shrinking."""
        with self.lock, explained(self.path):
            return self._connection.execute(sql, values).fetchall()

    def value(self, sql: str, *values: Any) -> Any:
        rows = self.rows(sql, *values)
        return rows[0][0] if rows else None

    def put(self, table: str, row: Sequence[Any]) -> None:
        self.rows(f"INSERT OR REPLACE INTO {table} VALUES ({', '.join('?' * len(row))})", *row)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self.lock, explained(self.path), self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            yield
            self.check_in_place()

    def check_in_place(self) -> None:
        """SQLite goes on writing to a file that has been removed, and says nothing."""
        if not self.is_in_place():
            raise StoreError(f"{self.folder}: the folder was removed, or its disk is no longer mounted.")

    def is_in_place(self) -> bool:
        try:
            return os.path.samestat(self._file, self.path.stat())
        except OSError:
            return False

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Reads within it see one state of the index."""
        with self.lock, explained(self.path), self._connection:
            self._connection.execute("BEGIN")
            yield

    def size(self) -> int:
        """Bytes in use, without free pages and the write-ahead log."""
        pages = self.value("PRAGMA page_count") - self.value("PRAGMA freelist_count")
        return pages * self.value("PRAGMA page_size")

    def shrink(self) -> None:
        with self.lock, explained(self.path):
            # The pragma frees a page a step, and only a script is stepped to its end.
            self._connection.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(PASSIVE);")

    def close(self) -> None:
        with self.lock:
            self._connection.close()

    def _connect(self, write: bool) -> sqlite3.Connection:
        if write:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            create_private(self.path)  # SQLite gives its side files the same permissions.
        elif not self.path.exists():
            raise self._no_results()
        frozen = not (write or self._has_room_for_log() or size_of(Path(f"{self.path}-wal")))
        address = self.path.resolve().as_uri() + "?immutable=1" if frozen else self.path
        connection = sqlite3.connect(
            address, timeout=self._wait_s, isolation_level=None, check_same_thread=False, uri=frozen
        )
        connection.row_factory = sqlite3.Row
        return connection

    def _has_room_for_log(self) -> bool:
        """Even a reader makes the log's side files. Where it cannot, nobody can be writing either."""
        return os.access(self.folder, os.W_OK) and shutil.disk_usage(self.folder).free >= SIDE_FILE_BYTES

    def _check(self, write: bool, alone: bool) -> None:
        if not self.value("SELECT count(*) FROM sqlite_schema"):
            if not write:
                raise self._no_results()
            self._create()
        if self.value("PRAGMA application_id") != APPLICATION_ID:
            raise StoreError(
                f"{self.path}: not an index of surveil. Choose another folder with --recordings."
            )
        if (version := self.value("PRAGMA user_version")) > VERSION:
            raise StoreError(
                f"{self.path}: a newer surveil wrote this (format {version}; this one reads {VERSION}). "
                "Upgrade surveil."
            )
        if write:
            self._start_log()
        if version < VERSION and write and not alone:
            self._migrate()
        elif version < VERSION:
            self.rows("PRAGMA temp_store = MEMORY")
            self._add_formats(version, temporary=True)
        for setting in ("foreign_keys = ON", "synchronous = NORMAL") if write else ("query_only = ON",):
            self.rows(f"PRAGMA {setting}")

    def _create(self) -> None:
        self.rows("PRAGMA auto_vacuum = INCREMENTAL")
        with self.transaction():
            if self.value("SELECT count(*) FROM sqlite_schema"):  # Another command was first.
                return
            self._run_script("schema.sql")
            self.rows(f"PRAGMA application_id = {APPLICATION_ID}")
            self.rows("PRAGMA user_version = 1")

    def _migrate(self) -> None:
        with self.transaction():
            if (version := self.value("PRAGMA user_version")) < VERSION:
                self._add_formats(version)
                self.rows(f"PRAGMA user_version = {VERSION}")

    def _add_formats(self, stored_version: int, temporary: bool = False) -> None:
        for version in range(stored_version + 1, VERSION + 1):
            self._run_script(f"format-{version}.sql", temporary)

    def _run_script(self, name: str, temporary: bool = False) -> None:
        script = resources.files(__package__).joinpath(name).read_text("utf-8")
        # A temporary table cannot refer to a lasting one.
        unlinked = script.replace("CREATE TABLE", "CREATE TEMP TABLE").replace(
            "REFERENCES runs ON DELETE CASCADE", ""
        )
        for statement in (unlinked if temporary else script).split(";\n"):
            if not (temporary and "CREATE INDEX" in statement):
                self.rows(statement)

    def _start_log(self) -> None:
        deadline = time.monotonic() + self._wait_s
        while True:
            try:
                self._connection.execute("PRAGMA journal_mode = WAL").fetchall()
                break
            except sqlite3.OperationalError as error:
                # SQLite does not wait for this lock, and two commands may start together.
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.02)
        self.rows(f"PRAGMA journal_size_limit = {MAX_LOG_BYTES}")
        self.rows(f"PRAGMA wal_autocheckpoint = {MAX_LOG_BYTES // self.value('PRAGMA page_size')}")

    def _no_results(self) -> StoreError:
        return StoreError(
            f"{self.folder}: no results here. Run `surveil scan` or `surveil watch` first, "
            "or give their folder with --recordings."
        )
