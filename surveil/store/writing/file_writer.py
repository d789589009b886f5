"""Writes a file's run."""

import time
from contextlib import suppress
from datetime import datetime

from surveil.analysis.events import Event
from surveil.core.times import Start
from surveil.store.database import Database, StoreError
from surveil.store.queries.run import Run
from surveil.store.writing import cleanup
from surveil.store.writing.rows import PendingRows
from surveil.store.writing.writer import Writer

# What the user said of this run's file before it grew.
GROWN_FROM = """
SELECT NULL, NULL, given, shift_s FROM names AS own JOIN runs ON runs.id = own.run
JOIN marks AS now ON now.sha256 = runs.sha256
JOIN names AS old ON old.path = own.path JOIN runs AS earlier ON earlier.id = old.run
JOIN marks AS was ON was.sha256 = earlier.sha256 JOIN starts ON starts.sha256 = earlier.sha256
WHERE own.run = ? AND length(was.marks) AND was.marks = substr(now.marks, 1, length(was.marks))
ORDER BY earlier.id DESC LIMIT 1
"""


class FileWriter(Writer):
    """Rows reach the index only at a `checkpoint`, together with the state that can go on from them."""

    def __init__(self, database: Database, run: int, name: str) -> None:
        self._database, self.id, self._began = database, run, time.time()
        stored = self.run
        super().__init__(name, stored.kind, PendingRows(None if stored.complete else stored))
        self.folder, self._sha256 = stored.folder, stored.sha256
        self.done = self._closed = stored.complete
        self.resume_state: bytes | None = database.value("SELECT checkpoint FROM runs WHERE id = ?", run)

    def close(self) -> None:
        """An unfinished run stays for a later scan to resume, if it has a checkpoint."""
        if not self._closed:
            self._closed = True
            with suppress(StoreError):  # The next command to open the index does the same.
                cleanup.release(self._database, self.id)

    @property
    def run(self) -> Run:
        """Reads back what has been committed."""
        return Run.load(self._database, self.id)

    @property
    def start(self) -> datetime | None:
        return self.run.start

    def date(self, own: Start | None, given: datetime | None = None, shift_s: float | None = None) -> None:
        """Sets the time of the first frame, for every run of this content.

        What the user says stands until they say something else. A shift counts from the file's `own` time.
        """
        database, fresh = self._database, (own.time.timestamp(), own.origin) if own else (None, None)
        with database.transaction():
            rows = database.rows(
                "SELECT own, origin, given, shift_s FROM starts WHERE sha256 = ?", self._sha256
            )
            # Format 1 kept one time. If the file does not say it, the user did.
            only = database.value("SELECT max(start) FROM runs WHERE sha256 = ?", self._sha256)
            said = only if only not in (fresh[0], own and own.tag and own.tag.timestamp()) else None
            shorter = [] if rows else database.rows(GROWN_FROM, self.id)
            own_s, origin, given_s, shifted_s = (*rows, *shorter, (None, None, said, 0.0))[0]
            # A copy under another name does not date it afresh.
            if own_s is None or (own and len(self.run.names) == 1):
                own_s, origin = fresh
            if given or shift_s is not None:
                given_s, shifted_s = given and given.timestamp(), shift_s or 0.0
            database.put("starts", (self._sha256, own_s, origin, given_s, shifted_s))
            start = given_s if given_s is not None or own_s is None else own_s + shifted_s
            sql = "UPDATE runs SET start = ?1 WHERE sha256 = ?2 AND start IS NOT ?1 RETURNING id"
            for (run,) in database.rows(sql, start, self._sha256):
                database.rows("DELETE FROM tallies WHERE run = ?", run)

    def describe(self, duration_s: float | None) -> None:
        """The file's whole length."""
        if duration_s:
            self._database.rows("UPDATE runs SET duration_s = ? WHERE id = ?", duration_s, self.id)

    def mark(self, marks: bytes) -> None:
        self._database.put("marks", (self._sha256, self.run.track, marks))

    def last_event(self) -> Event | None:
        rows = self._database.rows("SELECT * FROM events WHERE run = ? ORDER BY number DESC LIMIT 1", self.id)
        return Event(*rows[0][1:-1]) if rows else None

    def is_whole(self, clip: str | None) -> bool:
        """Whether it was there when a scan last ended by itself. A kill may have cut another short."""
        return bool(self._database.value("SELECT size FROM files WHERE path = ?", clip))

    def checkpoint(self, state: bytes) -> None:
        self._rows.commit(self._database, self.id, checkpoint=state)

    def reopen(self, state: bytes) -> bool:
        """Takes a finished run up again, to add files to it, unless another command has."""
        sql = (
            "UPDATE runs SET complete = 0, owner = ?, checkpoint = ? WHERE id = ? AND owner IS NULL "
            "RETURNING id"
        )
        if self._database.rows(sql, self._database.owner, state, self.id):
            self.done = self._closed = False
            self.resume_state = state
        return not self.done

    @property
    def log_zones(self) -> str | None:
        """The zones that the counts log was written with."""
        return self._database.value("SELECT log_zones FROM runs WHERE id = ?", self.id)

    @log_zones.setter
    def log_zones(self, zones: str | None) -> None:
        self._database.rows("UPDATE runs SET log_zones = ? WHERE id = ?", zones, self.id)

    def finish(self) -> None:
        """Marks the run complete, up to its last checkpoint. Only then does it replace older results."""
        self._database.rows(
            "DELETE FROM failures WHERE path IN (SELECT path FROM names WHERE run = ?)", self.id
        )
        if not self.done:
            cleanup.settle_files(self._database, self.id)
            with self._database.transaction():
                sql = "UPDATE runs SET complete = 1, owner = NULL, checkpoint = NULL WHERE id = ?"
                self._database.rows(sql, self.id)
            self.done = self._closed = True
            cleanup.remove_replaced(self._database, self.id, self._began)
