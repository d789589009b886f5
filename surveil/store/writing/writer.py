"""What the sinks of files and of cameras share: rows, gaps and files for one run."""

import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from surveil.analysis.events import Event
from surveil.core.closing import Closing
from surveil.core.detections import Kind
from surveil.core.results import FrameResult
from surveil.store.database import Database, StoreError, explained
from surveil.store.folder import create_private, make_marked_folder
from surveil.store.records import Gap
from surveil.store.writing import cleanup
from surveil.store.writing.rows import PendingRows


def clip_name(event: int) -> str:
    return f"clips/event-{event:04}.mp4"


class Writer(Closing):
    """The index's sink."""

    _database: Database
    id: int
    folder: Path

    def __init__(self, name: str, kind: Kind, rows: PendingRows) -> None:
        self.name, self.kind, self._rows = name, kind, rows

    @property
    def start(self) -> datetime | None:
        """When the source's times are 0."""
        raise NotImplementedError

    @property
    def last_s(self) -> float | None:
        return self._rows.last_s

    def write(self, result: FrameResult, frame: object = None) -> None:
        self._rows.add(result)

    def write_event(self, event: Event) -> None:
        self._rows.put("events", event.number, *vars(event).values(), time.time())

    def flush(self) -> None:
        """Files commit at checkpoints, and cameras on a thread of their own."""

    def gap(self, start_s: float, end_s: float, kind: Gap, reason: str = "") -> None:
        """Records time that could not be analysed. The same start and kind again replace it."""
        start_s = round(start_s, 3)
        self._rows.put("gaps", (start_s, kind), start_s, round(end_s, 3), kind.value, reason, time.time())

    def new_clip(self, event: int, start_s: float) -> Path:
        """`start_s` is the source time of the clip's first frame."""
        return self.new_file(clip_name(event), "clip", event, start_s)

    def save_picture(self, name: str, jpeg: bytes, role: str, number: int | None = None) -> None:
        """On a full disk there is none."""
        with suppress(StoreError):
            path = self.new_file(name, role, number)
            try:
                path.write_bytes(jpeg)
            except OSError:
                self.drop_file(path)

    def drop_file(self, path: Path) -> None:
        """Takes back a file that could not be written."""
        with suppress(StoreError):
            cleanup.remove_files(self._database, [path.relative_to(self._database.folder).as_posix()])

    def new_file(
        self, name: str, role: str = "other", number: int | None = None, start_s: float | None = None
    ) -> Path:
        """Lists a file in the run's folder, and creates it empty and private unless it is there."""
        # Listed before it exists, so that a kill leaves no file that the index does not know.
        self._list(name, role, number, start_s)
        return self._create(name)

    def _list(self, name: str, role: str, number: int | None, start_s: float | None) -> None:
        self._database.put(
            "files", (f"{self.folder.name}/{name}", self.id, role, number, start_s, None, time.time())
        )

    def _create(self, name: str) -> Path:
        self._database.check_in_place()
        with explained(path := self.folder / name):
            make_marked_folder(self._database.folder, self.folder.name)
            path.parent.mkdir(mode=0o700, exist_ok=True)
            create_private(path)
        return path
