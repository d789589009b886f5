"""Reads the index, also while it is being written."""

from pathlib import Path

from surveil.core.closing import Closing
from surveil.store.database import Database
from surveil.store.queries.run import Run


class Reader(Closing):
    def __init__(self, recordings: Path) -> None:
        self.database = Database(recordings, write=False)

    def close(self) -> None:
        self.database.close()

    def runs(self) -> list[Run]:
        """Every run, by name."""
        return sorted(
            Run.load_all(self.database), key=lambda run: (run.name, run.detector, run.span.start_s, run.id)
        )
