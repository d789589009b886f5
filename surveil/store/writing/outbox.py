"""Keeps a copy of the alerts that wait, so that they outlast the command."""

import time
from collections.abc import Callable, Collection, Iterable

from surveil.store.records import Letter
from surveil.store.writing.index import Index

MAX_AGE_S = 7 * 86400


class OutboxRows:
    """`waiting` says what the table should hold. `adopt` is offered what ended commands left there."""

    def __init__(
        self, waiting: Callable[[], Iterable[Letter]], adopt: Callable[[list[Letter]], Collection[Letter]]
    ) -> None:
        self._waiting, self._adopt = waiting, adopt
        self._index: Index | None = None
        self._stored: set[tuple[str, str]] = set()

    def commit(self, index: Index) -> None:
        database = index.database
        if index is not self._index:
            self._stored = self._take_over(index)
            self._index = index
        wanted = {(letter.id, letter.receiver): letter for letter in self._waiting()}
        if wanted.keys() != self._stored:
            with database.transaction():
                for key in self._stored - wanted.keys():
                    database.rows("DELETE FROM outbox WHERE id = ? AND receiver = ?", *key)
                for key in (each for each in wanted if each not in self._stored):
                    database.put("outbox", (*wanted[key], database.owner))
            self._stored = set(wanted)

    def _take_over(self, index: Index) -> set[tuple[str, str]]:
        database = index.database
        if not database.rows("SELECT 1 FROM outbox LIMIT 1"):
            return set()
        with database.transaction():
            database.rows("DELETE FROM outbox WHERE stored < ?", time.time() - MAX_AGE_S)
            rows = database.rows("SELECT * FROM outbox ORDER BY rowid")
            ended = {owner for owner in {row["owner"] for row in rows} if index.has_ended(owner)}
            taken = self._adopt([Letter(*row[:-1]) for row in rows if row["owner"] in ended])
            for letter in taken:
                sql = "UPDATE outbox SET owner = ? WHERE id = ? AND receiver = ?"
                database.rows(sql, database.owner, letter.id, letter.receiver)
        return {(letter.id, letter.receiver) for letter in taken}
