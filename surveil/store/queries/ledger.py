"""Answers from hourly tallies, which it works out where they are missing and keeps in the index."""

import itertools
import math
import sqlite3
import time
from collections import deque
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from surveil.core.arrays import Array
from surveil.core.closing import Closing
from surveil.core.periods import period_edges
from surveil.store import packing
from surveil.store.database import Database, StoreError
from surveil.store.queries.part import Part
from surveil.store.queries.tally import FIGURES, FOLLOW_S, HEAT, HEAT_CELLS, Place, Tally, key_of
from surveil.store.queries.timeline import Timeline
from surveil.store.records import Span

AT_A_TIME = 24
SETTLE_S = 15.0  # After this long unseen, a track has ended.
WAIT_S = 0.2  # For the lock. Keeping tallies is never worth a wait.

Progress = Callable[[str, float], None]
"""Told what is being done, and the share of it that has been."""


class Hours(NamedTuple):
    """A place's totals for hours or parts of them, in order."""

    starts: Array
    figures: Array
    dwells: list[Array]
    detectors: list[str]


@dataclass
class Ledger(Closing):
    """The tally of an hour that is not yet over serves for `stale_s`. If `cut`, dwell ends with the span."""

    progress: Progress = lambda *_: None
    stale_s: float = 0.0
    cut: bool = False
    _database: Database | None = None

    def close(self) -> None:
        if self._database:
            self._database.close()

    def hours(self, timeline: Timeline, place: Place) -> Hours:
        rows = list(self._rows(timeline, key_of("total", place), place))
        totals = [np.frombuffer(data, "<f4") for *_, data in rows]
        figures = np.frombuffer(b"".join(data[: 4 * FIGURES] for *_, data in rows), "<f4").reshape(
            -1, FIGURES
        )
        starts = np.array([part.run.origin + start_s for part, start_s, _ in rows])
        return Hours(
            starts,
            figures.astype(float),
            [each[FIGURES:] for each in totals],
            [part.run.detector for part, *_ in rows],
        )

    def trace(self, timeline: Timeline, place: Place) -> tuple[Array, Array]:
        """Each change of the count, or each crossing's direction as 0 or 1, with its time on the axis."""
        times, values = [np.zeros(0)], [np.zeros(0, np.int64)]
        for part, _, data in self._rows(timeline, key_of("trace", place), place):
            milliseconds, own = packing.unpack(data, 2)
            times.append(part.run.origin + milliseconds / 1000)
            values.append(own)
        order = np.argsort(every := np.concatenate(times), kind="stable")  # Files may overlap a little.
        return every[order], np.concatenate(values)[order]

    def heat(self, timeline: Timeline) -> Array:
        heat = np.zeros(HEAT_CELLS**2)
        for *_, data in self._rows(timeline, HEAT, None):
            cells, counts = packing.unpack(data, 2)
            heat[cells] += counts
        return heat.reshape(HEAT_CELLS, HEAT_CELLS)

    def fill(self, timeline: Timeline, runs: Collection[int] | None = None) -> None:
        """For those runs, or all."""
        for place in [None, *timeline.zones, *timeline.lines]:
            deque(self._rows(timeline, key_of("total", place), place, runs), maxlen=0)

    def _rows(
        self, timeline: Timeline, key: str, place: Place, runs: Collection[int] | None = None
    ) -> Iterator[tuple[Part, float, bytes]]:
        for part, span in timeline.places.items():
            if (runs and part.run.id not in runs) or (
                place and place not in (*part.shapes.zone, *part.shapes.line)
            ):
                continue
            edges = period_edges(span.start_s, span.end_s, "hour", timeline.dated) - part.run.origin
            edges = np.clip(edges, part.span.start_s, part.span.end_s).round(4).tolist()
            before = timeline.before(part)
            found = self._kept(part, key, edges, before)
            if self._until_s(part) < math.inf:
                ends = dict(itertools.pairwise(edges))
                found = {
                    start_s: data
                    for start_s, data in found.items()
                    if ends[start_s] + FOLLOW_S < part.asked.end_s
                }
            missing = [number for number, start_s in enumerate(edges[:-1]) if start_s not in found]
            for _, together in itertools.groupby(
                enumerate(missing), lambda pair: (pair[1] - pair[0], pair[0] // AT_A_TIME)
            ):
                pieces = [Span(edges[number], edges[number + 1]) for _, number in together]
                done = (part.run.origin + pieces[0].start_s - timeline.span.start_s) / max(
                    timeline.span.length_s, 1
                )
                self.progress(f"Totals of {timeline.name}", max(done, 0))
                found |= self._make(part, pieces, before, key)
            yield from ((part, start_s, found[start_s]) for start_s in edges[:-1])

    def _kept(self, part: Part, key: str, edges: list[float], before: Part | None) -> dict[float, bytes]:
        sql = (
            "SELECT start_s, end_s, follows, data FROM tallies WHERE run = ? AND key = ? AND start_s "
            "BETWEEN ? AND ?"
        )
        now = time.time()  # A watch that has just begun is quick to tally, and is looked at closely.
        fresh = now - min(self.stale_s, abs(now - part.run.origin) / 40) * (not part.run.complete), now
        rows = part.run.database.rows(
            f"{sql} AND (made IS NULL OR made BETWEEN ? AND ?)", part.run.id, key, edges[0], edges[-1], *fresh
        )
        ends, follows = dict(itertools.pairwise(edges)), before.run.id if before else 0
        return {
            start_s: data
            for start_s, end_s, followed, data in rows
            if ends.get(start_s) == end_s
            and (followed == follows or start_s > part.run.span.start_s + SETTLE_S)
        }

    def _make(self, part: Part, pieces: list[Span], before: Part | None, key: str) -> dict[float, bytes]:
        run, now = part.run, time.time()
        known_s = (run.extent() if run.is_camera else run.analysed() or Span(0, 0)).end_s - SETTLE_S
        tally = Tally(part, pieces, before, until_s := self._until_s(part))
        made, rows = list(tally.rows()), []
        for piece, data in made:
            cuts = (
                cut_s
                for cut_s in (part.asked.start_s, part.asked.end_s)
                if piece.start_s - 1e-3 < cut_s < piece.end_s + 1e-3
            )
            if piece.end_s + FOLLOW_S < until_s and all(self._is_edge(part, cut_s) for cut_s in cuts):
                final = run.complete or min(max(tally.reach_s, piece.end_s), piece.end_s + FOLLOW_S) < known_s
                about = piece.start_s, piece.end_s, before.run.id if before else 0, None if final else now
                rows += [(run.id, own, *about, each) for own, each in data.items()]
        self._keep(part, rows)
        return {piece.start_s: data[key] for piece, data in made}

    def _until_s(self, part: Part) -> float:
        return part.asked.end_s if self.cut and part.asked.end_s < part.run.extent().end_s else math.inf

    @staticmethod
    def _is_edge(part: Part, time_s: float) -> bool:
        """Whether an hour starts here. Only whole ones are worth keeping."""
        place = part.run.origin + time_s
        return bool(abs(period_edges(place, place, "hour", bool(part.run.start)) - place).min() < 1e-3)

    def _keep(self, part: Part, rows: list[tuple]) -> None:
        """Where the index cannot be written, they are worked out each time."""
        run = part.run
        with suppress(
            StoreError, sqlite3.IntegrityError
        ):  # The second is for a run that has just been removed.
            if rows and run.database.is_in_place():
                self._database = self._database or Database(run.recordings, write=True, wait_s=WAIT_S)
                with self._database.transaction():
                    if self._database.value("SELECT count(*) FROM ignored WHERE run = ?", run.id) == len(
                        run.ignored
                    ):
                        for row in rows:
                            self._database.put("tallies", row)
