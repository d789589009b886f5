"""The index as `watch` uses it: written on a thread of its own, and opened again when it has gone."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, Protocol

from surveil.config.settings import Retention
from surveil.core.closing import Closing
from surveil.core.times import clock
from surveil.store.database import BUSY_WAIT_S, FullError, LockedError, StoreError
from surveil.store.folder import INDEX_NAME
from surveil.store.writing import cleanup
from surveil.store.writing.camera_writer import CameraWriter
from surveil.store.writing.index import Index

COMMIT_EVERY_S = 2.0
WAIT_S = 1.0  # For a lock, at each try.
PATIENCE_S = 4.0  # A lock or a slow disk is a problem once it has lasted this long.
TOLD_S = 5.0  # How long a loss that is already over stays on show.


class Pending(Protocol):
    def commit(self, index: Index) -> None: ...


class LiveIndex(Closing):
    """Closing it raises `StoreError` if results are left that could not be stored."""

    def __init__(self, recordings: Path, limits: Retention, due: threading.Event, *others: Pending) -> None:
        """Setting `due` has everything committed at once."""
        self.folder, self._limits, self._others = recordings, limits, others
        self.index: Index | None = None
        self.due = due
        self._cameras: list[CameraWriter] = []
        self._mount = next(filter(os.path.ismount, [recordings.resolve(), *recordings.resolve().parents]))
        self._error: StoreError | None = None
        self._stored_at, self._loss, self._closing = time.monotonic(), ("", 0.0), False
        try:
            self._commit()
        except (LockedError, FullError) as error:  # These pass. Anything else needs the user.
            self._error = error
        self._thread = threading.Thread(target=self._run, name="index", daemon=True)
        self._thread.start()

    def begin_camera(self, name: str, method: dict[str, Any], start: Callable[[], datetime]) -> CameraWriter:
        self._cameras.append(writer := CameraWriter(name, method, start, self.due))
        self.due.set()
        return writer

    @property
    def problem(self) -> str | None:
        error, late = self._error, time.monotonic() - self._stored_at > COMMIT_EVERY_S + PATIENCE_S
        if late or (error and not isinstance(error, LockedError)):
            cause = error or f"{self.folder}: its disk does not answer."
            return f"Results cannot be stored, but counting goes on. {cause}"
        return self._loss[0] if time.monotonic() < self._loss[1] else None

    @property
    def is_full(self) -> bool:
        return isinstance(self._error, FullError)

    def stored_bytes(self) -> int:
        return index.stored_bytes() if (index := self.index) else 0

    def close(self) -> None:
        self._closing = True
        self.due.set()
        self._thread.join(2 * BUSY_WAIT_S)
        lost = [(each.name, span) for each in self._cameras if (span := each.unstored)]
        if lost and (self._error or self._thread.is_alive()):
            spans = ", ".join(f"up to the last {clock(span.length_s + 1)} of {name}" for name, span in lost)
            raise StoreError(f"Results were lost: {spans}. {self._error or 'The disk does not answer.'}")

    def _run(self) -> None:
        while not self._closing:
            self.due.wait(COMMIT_EVERY_S if self._error is None else WAIT_S)
            self.due.clear()
            self._try_commit()
        deadline = time.monotonic() + BUSY_WAIT_S
        while not self._try_commit() and isinstance(self._error, LockedError) and time.monotonic() < deadline:
            time.sleep(0.1)
        if self.index:
            with self.index, suppress(StoreError):  # The next command to open the index closes the runs.
                if self.is_full:
                    self.index.apply_retention(self._limits)
                    self._try_commit()
                for writer in (each for each in self._cameras if each.begun):
                    cleanup.release(self.index.database, writer.id)

    def _try_commit(self) -> bool:
        try:
            self._commit()
        except StoreError as error:
            self._error = error
            return False
        self._error, self._stored_at = None, time.monotonic()
        return True

    def _commit(self) -> None:
        if self.index and not self.index.database.is_in_place():
            gone, self.index = self.index, None
            gone.close()
        if not self.index:
            self.index = self._open()
        for pending in [*self._cameras, *self._others]:
            pending.commit(self.index)
            self._stored_at = time.monotonic()  # A busy processor can take long over all of them.

    def _open(self) -> Index:
        is_there = (self.folder / INDEX_NAME).exists()
        # Under the mount point, results would fill another disk, and be hidden once this one is back.
        if not is_there and not os.path.ismount(self._mount):
            raise StoreError(
                f"{self.folder}: its disk is no longer mounted at {self._mount}. Mount it again."
            )
        index = Index(self.folder, self._limits, WAIT_S)
        if not is_there and any(each.begun for each in self._cameras):
            text = (
                f"{self.folder} was removed or moved, with all its results. New ones go into a new "
                "folder there."
            )
            self._loss = text, time.monotonic() + TOLD_S
        return index
