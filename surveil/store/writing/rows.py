"""Turns a run's frames into the rows of its blocks and tracks."""

import math
import threading
import time
from dataclasses import astuple, dataclass
from typing import Any, NamedTuple

import numpy as np

from surveil.analysis.block import Block
from surveil.analysis.quality import quality
from surveil.core.results import FrameResult
from surveil.store import packing
from surveil.store.database import Database
from surveil.store.queries.run import BLOCK_S, Run
from surveil.store.records import Gap, Span

MAX_BLOCK_ROWS = 20_000  # The open block is packed again at each commit, so a crowd gets shorter ones.
FORGET_S = 600  # No track comes back after so long.
ROW_BYTES = 400


@dataclass
class _Track:
    first_s: float
    last_s: float
    frames: int = 0
    best_s: float = 0.0
    x: float = 0.0
    y: float = 0.0
    w: float = 0.0
    h: float = 0.0
    best_score: float = 0.0
    quality: float = -1.0


class _Motion(NamedTuple):
    """The columns of `track_motion` that later frames depend on."""

    is_motionless: bool
    first_box: list[float]


class PendingRows:
    """A run's rows that are not committed yet. It goes on from those that `run` has.

    One thread may add while another commits: the first never waits for the index.
    """

    def __init__(self, run: Run | None = None, max_bytes: float = math.inf) -> None:
        self._lock, self._max_bytes = threading.RLock(), max_bytes
        self._waiting: dict[tuple[str, Any], tuple[Any, ...]] = {}
        self._fresh: list[FrameResult] = []
        self._number, self._block = run.last_block() if run else (0, None)
        self._tracks: dict[int, _Track] = {}
        self._motions: dict[int, _Motion] = {}
        self._place, self._size = (0, 0, 0), 0
        self.last_s: float | None = None
        if run and (block := self._block):
            self.last_s = float(block.frames.times[-1])
            self._place = int(block.frames.times[0] // BLOCK_S), block.width, block.height
            self._size = len(block.frames) + len(block.tracks)
            for each in run.tracks(Span(self.last_s - FORGET_S)):
                best = each.best_s, *each.best_box, each.best_score, each.quality
                self._tracks[each.id] = _Track(each.first_s, each.last_s, each.frames, *best)
                self._motions[each.id] = _load_motion(run, each.id)

    def add(self, result: FrameResult) -> None:
        time_s = result.stored_time_s
        place = int(time_s // BLOCK_S), result.width, result.height
        with self._lock:
            if place != self._place or self._size >= MAX_BLOCK_ROWS:
                self._absorb()
                self._block, self._place, self._size = None, place, 0
                self._number += 1
                self._shed()
            self._fresh.append(result)
            self._size += 1 + result.count
            self.last_s = time_s

    def put(self, table: str, key: Any, *values: Any) -> None:
        """`key` tells the row from the run's others in that table; a later row with it replaces this one."""
        with self._lock:
            self._waiting[table, key] = values

    @property
    def unstored(self) -> Span:
        """The time for which frames wait."""
        with self._lock:
            self._absorb()
            starts = [row[1] for (table, _), row in self._waiting.items() if table == "blocks"]
            return Span(min(starts, default=math.inf), self.last_s or 0)

    def commit(self, database: Database, run: int, **columns: Any) -> None:
        """All or nothing, with these columns of the run itself. After a failure the rows still wait."""
        with self._lock:
            self._absorb()
            rows = self._waiting.copy()
        columns["stored"] = time.time()
        with database.transaction():
            for (table, _), row in rows.items():
                database.put(table, (run, *row))
            sql = f"UPDATE runs SET {', '.join(f'{column} = ?' for column in columns)} WHERE id = ?"
            database.rows(sql, *columns.values(), run)
        with self._lock:
            self._waiting = {key: row for key, row in self._waiting.items() if rows.get(key) is not row}

    def _shed(self) -> None:
        """Gives up the oldest waiting rows if they take too much memory, and records the hole."""
        sizes = {key: _bytes_of(row) for key, row in self._waiting.items()}
        excess = sum(sizes.values()) - self._max_bytes
        for key, size in sizes.items():
            if excess <= 0:
                break
            if key != ("gaps", "shed"):
                row, excess = self._waiting.pop(key), excess - size
                if key[0] in ("blocks", "gaps"):
                    start_s, end_s = row[1:3] if key[0] == "blocks" else row[:2]
                    lost = self._waiting.get(("gaps", "shed"), (start_s, end_s))
                    span = min(lost[0], start_s), max(lost[1], end_s + 0.001)
                    self.put("gaps", "shed", *span, Gap.MISSED.value, "could not be stored", time.time())

    def _absorb(self) -> None:
        if not self._fresh:
            return
        fresh = Block.of(self._fresh)
        self._follow_tracks(fresh)
        if fresh.detections.kind == "person":
            self._update_motions(fresh)
        self._fresh = []
        block = self._block = self._block.then(fresh) if self._block else fresh
        times, counts = block.frames.times, block.frames.counts
        totals = len(counts), int((counts > 0).sum()), int(counts.sum()), int(counts.max())
        packed = packing.pack_frames(block.frames), packing.pack_boxes(block)
        place = self._number, float(times.min()), float(times.max()), block.width, block.height
        self.put("blocks", self._number, *place, *totals, time.time(), *packed)

    def _follow_tracks(self, fresh: Block) -> None:
        times = fresh.frames.times[fresh.rows]
        qualities = quality(fresh.detections, fresh.width, fresh.height, fresh.frames.looks[fresh.rows])
        oldest_s = fresh.frames.times[0] - FORGET_S
        self._tracks = {number: track for number, track in self._tracks.items() if track.last_s >= oldest_s}
        for number, own in fresh.paths():
            track = self._tracks.setdefault(number, _Track(float(times[own.start]), 0.0))
            track.last_s = float(times[own.stop - 1])
            track.frames += own.stop - own.start
            best = own.start + int(qualities[own].argmax())
            if qualities[best] > track.quality:
                track.best_s, track.quality = float(times[best]), float(qualities[best])
                track.x, track.y, track.w, track.h = fresh.detections.boxes[best].tolist()
                track.best_score = round(float(fresh.detections.scores[best]), 3)
            self.put("tracks", number, number, *astuple(track), time.time())

    def _update_motions(self, fresh: Block) -> None:
        moved_tracks: set[int] = set()
        for result in self._fresh:
            moved_tracks |= set(result.tracks.tolist()) - result.motionless_tracks
        self._motions = {track: motion for track, motion in self._motions.items() if track in self._tracks}
        boxes = np.divide(fresh.detections.boxes, (fresh.width, fresh.height) * 2)
        for track, rows in fresh.paths():
            first_box, last_box = boxes[[rows.start, rows.stop - 1]].tolist()
            was_motionless, first_box = self._motions.get(track, (True, first_box))
            motion = self._motions[track] = _Motion(was_motionless and track not in moved_tracks, first_box)
            self.put("track_motion", track, track, motion.is_motionless, *first_box, *last_box)


def _load_motion(run: Run, track: int) -> _Motion:
    """A track from an older release's checkpoint has no row, and is not motionless."""
    sql = (
        "SELECT motionless, first_x, first_y, first_w, first_h FROM track_motion WHERE run = ? AND track = ?"
    )
    for is_motionless, *first_box in run.database.rows(sql, run.id, track):
        return _Motion(bool(is_motionless), first_box)
    return _Motion(False, [0.0] * 4)


def _bytes_of(row: tuple[Any, ...]) -> int:
    return ROW_BYTES + sum(len(value) for value in row if isinstance(value, bytes))
