"""Reads what one run has stored."""

import itertools
import json
import math
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from surveil.analysis.block import Block
from surveil.config.shapes import Named, names_source
from surveil.core.detections import Kind
from surveil.core.results import FrameResult
from surveil.store import packing
from surveil.store.database import Database, StoreError, explained
from surveil.store.folder import COUNTS_LOG, as_text, size_of, with_track
from surveil.store.records import ALL_TIME, Gap, Span, StoredEvent, StoredGap, Summary, Track, joined

BLOCK_S = 60
MIN_GAP_S = 0.25  # Less is the length of a frame, or rounding.
FAR_S = 3600.0  # Longer than any frame lasts.

EVENTS = """
    SELECT events.*, path, files.start_s AS clip_start_s FROM events
    LEFT JOIN files ON files.run = events.run AND role = 'clip' AND files.number = events.number
"""


TRACKS = """
    SELECT id, first_s, last_s, frames, best_s, x, y, w, h, best_score, quality, path FROM tracks
    LEFT JOIN files ON files.run = tracks.run AND role = 'snapshot' AND number = id
"""
RUNS = """
    SELECT id, sha256, detector, kind, fingerprint, settings, from_s, to_s, start, duration_s, folder,
        complete, used, name, path, max(
            ifnull(duration_s, 0),
            ifnull((SELECT max(end_s) FROM blocks WHERE run = id), 0),
            ifnull((SELECT end_s FROM gaps WHERE run = id ORDER BY start_s DESC), 0)
        ) AS reach_s
    FROM runs JOIN names ON run = id WHERE ?1 IS NULL OR id = ?1 ORDER BY id, names.rowid
"""


class Run:
    """One analysis of a file, or one watch of a camera. Its methods read what is committed just then."""

    def __init__(self, database: Database, rows: Sequence[sqlite3.Row]) -> None:
        """From its rows of `RUNS`, one for each of its names."""
        self.database, self.recordings, row = database, database.folder, rows[0]
        self.id: int = row["id"]
        self.names = {
            Path(os.fsdecode(each["path"])) if each["path"] else None: str(each["name"]) for each in rows
        }
        self.name: str = row["name"]
        self.sha256: str | None = row["sha256"]
        self.detector: str = row["detector"]
        self.kind: Kind = row["kind"]
        self.fingerprint: str = row["fingerprint"]
        self.settings: dict[str, Any] = json.loads(row["settings"])
        self.span = Span(row["from_s"], math.inf if row["to_s"] is None else row["to_s"])
        self.start = None if row["start"] is None else datetime.fromtimestamp(row["start"], UTC)
        self.origin: float = row["start"] or 0.0
        """What puts its times on its camera's axis: Unix time, where the start is known."""
        self.folder: Path = self.recordings / row["folder"]
        self.complete = bool(row["complete"])
        self.used: float = row["used"]
        self._duration_s: float | None = row["duration_s"]
        self._reach_s: float = row["reach_s"] if self.complete else math.inf

    @classmethod
    def load_all(cls, database: Database, only: int | None = None) -> list[Self]:
        rows = database.rows(RUNS.replace("?1 IS NULL OR ", "") if only else RUNS, only)
        return [cls(database, list(own)) for _, own in itertools.groupby(rows, lambda row: row["id"])]

    @classmethod
    def load(cls, database: Database, run: int) -> Self:
        if not (found := cls.load_all(database, run)):
            raise StoreError(f"There is no run {run}. `surveil export runs --all` lists them.")
        return found[0]

    @property
    def track(self) -> int:
        """Which of its file's video tracks, from 1."""
        return self.settings.get("track", 1)

    @property
    def is_quick(self) -> bool:
        """Whether parts of its file were only sampled."""
        return self.settings.get("quick", False)

    @property
    def marks(self) -> bytes:
        sql = "SELECT marks FROM marks WHERE sha256 = ? AND track = ?"
        return self.database.value(sql, self.sha256, self.track) or b""

    @property
    def start_from(self) -> str | None:
        """Where its start came from."""
        if self.is_camera or not self.start:
            return "clock" if self.start else None
        for origin, given, shift_s in self.database.rows(
            "SELECT origin, given, shift_s FROM starts WHERE sha256 = ?", self.sha256
        ):
            return "user" if given is not None else origin + f", shifted by {shift_s:+.0f} s" * bool(shift_s)
        return "metadata or user"

    @property
    def is_camera(self) -> bool:
        return self.sha256 is None

    def name_for(self, source: str) -> str | None:
        """The name of this run's file, or of a copy of it, that a name, pattern or path fits."""
        wanted, pattern = Path(os.path.realpath(source)), as_text(source)
        named = (with_track(name, path, self.track) for path, name in self.names.items())
        return next(
            (name for name, path in named if path == wanted or names_source(pattern, name, path)), None
        )

    @property
    def named(self) -> Named:
        return with_track(self.name, self.path, self.track)

    @property
    def path(self) -> Path | None:
        """Where the file of this `name` was when it was scanned."""
        return next(path for path, name in self.names.items() if name == self.name)

    @cached_property
    def ignored(self) -> frozenset[int]:
        """The tracks that are not people.

        What this reads is without them, unless `everything` is asked for.
        """
        return frozenset(
            track for (track,) in self.database.rows("SELECT track FROM ignored WHERE run = ?", self.id)
        )

    def blocks(self, span: Span = ALL_TIME, everything: bool = False) -> Iterator[Block]:
        """Whole blocks, so the first and last may reach beyond `span`."""
        listing = (
            f"SELECT number FROM blocks WHERE run = ?1 AND end_s BETWEEN ?2 AND ?3 + {BLOCK_S} AND "
            "start_s < ?3"
        )
        fetching = (
            "SELECT packed_frames, packed_boxes, width, height FROM blocks WHERE run = ? AND number = ?"
        )
        for number in sorted(row[0] for row in self._overlapping(listing, span)):
            for frames, boxes, width, height in self.database.rows(fetching, self.id, number):
                with explained(self.database.path):
                    block = packing.unpack_block(frames, boxes, width, height, self.kind)
                yield block if everything or not self.ignored else block.without(self.ignored)

    def last_block(self) -> tuple[int, Block | None]:
        """With its number."""
        sql = "SELECT number, end_s FROM blocks WHERE run = ? ORDER BY number DESC LIMIT 1"
        for number, end_s in self.database.rows(sql, self.id):
            return number, list(self.blocks(Span(end_s), everything=True))[-1]
        return 0, None

    def results(self, from_s: float = -math.inf, to_s: float = math.inf) -> Iterator[FrameResult]:
        for block in self.blocks(Span(from_s, to_s)):
            yield from block.between(from_s, to_s).results()

    def events(self, span: Span = ALL_TIME) -> list[StoredEvent]:
        events = self.stored_events(span)
        if not self.ignored:
            return events
        remaining = (left for event in events for left in self._without_ignored(event))
        return [event for event in remaining if event.end_s >= span.start_s and event.start_s < span.end_s]

    def stored_events(self, span: Span = ALL_TIME) -> list[StoredEvent]:
        """Also those in which there is nobody but what is ignored."""
        sql = f"{EVENTS} WHERE {_touching('events', 'start_s', 'end_s')} ORDER BY events.start_s"
        return [self._event_of(row) for row in self._overlapping(sql, span)]

    def latest_events(self, limit: int) -> list[StoredEvent]:
        sql = (
            "SELECT min(start_s) FROM (SELECT start_s FROM events WHERE run = ? ORDER BY number DESC LIMIT ?)"
        )
        return (
            []
            if (first_s := self.database.value(sql, self.id, limit)) is None
            else self.events(Span(first_s))
        )

    def _event_of(self, row: sqlite3.Row) -> StoredEvent:
        clip = self._present(row["path"])
        timing = row["number"], row["start_s"], row["end_s"], row["peak_count"], bool(row["ended"])
        return StoredEvent(*timing, clip, row["clip_start_s"] if clip else None)

    def tracks(self, span: Span = ALL_TIME, everything: bool = False) -> list[Track]:
        sql = f"{TRACKS} WHERE {_touching('tracks', 'first_s', 'last_s')} ORDER BY first_s, id"
        rows = self._overlapping(sql, span)
        return [self._track_of(row) for row in rows if everything or row["id"] not in self.ignored]

    def track_numbered(self, track: int) -> Track:
        for row in self.database.rows(f"{TRACKS} WHERE tracks.run = ? AND id = ?", self.id, track):
            return self._track_of(row)
        raise StoreError(f"Run {self.id} has no track {track}. `surveil export tracks` lists them.")

    def size_at(self, time_s: float) -> tuple[int, int]:
        sql = "SELECT width, height FROM blocks WHERE run = ? AND end_s >= ? ORDER BY end_s LIMIT 1"
        return next((tuple(row) for row in self.database.rows(sql, self.id, time_s)), (16, 9))

    def _track_of(self, row: sqlite3.Row) -> Track:
        track, first_s, last_s, frames, best_s, x, y, w, h, score, worth, path = row
        return Track(track, first_s, last_s, frames, best_s, (x, y, w, h), score, worth, self._present(path))

    def _without_ignored(self, event: StoredEvent) -> list[StoredEvent]:
        """What the other tracks make of it. Its peak is then that of their lifetimes."""
        tracks = self.tracks(Span(event.start_s, event.end_s + 0.001), everything=True)
        real = [track for track in tracks if track.id not in self.ignored]
        if len(real) == len(tracks):
            return [event]
        lives = [Span(max(each.first_s, event.start_s), min(each.last_s, event.end_s)) for each in real]
        left = []
        for span in joined(lives, self.settings["clear_s"]):
            starts = (life.start_s for life in lives if span.start_s <= life.start_s <= span.end_s)
            peak = max(sum(life.start_s <= start_s <= life.end_s for life in lives) for start_s in starts)
            left.append(
                replace(event, start_s=span.start_s, end_s=span.end_s, peak_count=min(peak, event.peak_count))
            )
        return left

    def is_seen_after(self, track: int, time_s: float) -> bool:
        sql = "SELECT last_s > ? FROM tracks WHERE run = ? AND id = ?"
        return bool(self.database.value(sql, time_s, self.id, track))

    def analysed(self) -> Span | None:
        """From the first stored frame to the end of the last."""
        sql = "SELECT start_s, end_s, frames FROM blocks WHERE run = ? ORDER BY number"
        if not (last := self.database.rows(f"{sql} DESC LIMIT 3", self.id)):
            return None
        step_s = (last[0]["end_s"] - last[-1]["start_s"]) / max(sum(row["frames"] for row in last) - 1, 1)
        return Span(self.database.value(f"{sql} LIMIT 1", self.id), last[0]["end_s"] + max(step_s, 0.001))

    def extent(self) -> Span:
        """The whole file, or the time for which something is known of the camera."""
        return self._final_extent if self.complete else self._extent()

    def extent_within(self, span: Span) -> Span:
        """Quick for the thousands of runs that lie far from it."""
        is_near = span.end_s > -FAR_S and span.start_s < self._reach_s + FAR_S
        return span & (self.extent() if is_near else Span(0, 0))

    @cached_property
    def _final_extent(self) -> Span:
        return self._extent()

    def _extent(self) -> Span:
        if self._duration_s and self.complete and self.span.end_s == math.inf:
            return Span(0.0, self._duration_s)
        sql = "SELECT start_s, end_s FROM gaps WHERE run = ? ORDER BY start_s {} LIMIT 1"
        known = [
            Span(*row) for order in ("ASC", "DESC") for row in self.database.rows(sql.format(order), self.id)
        ]
        known += filter(None, [self.analysed()])
        start_s = min((part.start_s for part in known), default=0.0) if self.is_camera else 0.0
        return Span(start_s, max([self._duration_s or 0.0, *(part.end_s for part in known)]))

    def gaps(self, span: Span = ALL_TIME) -> list[StoredGap]:
        """All the time without results, in order, cut to `span` and with no overlaps."""
        extent = self.extent()
        covered = self.span if self.complete and not self.is_camera else self.analysed()
        covered = covered or Span(extent.start_s, extent.start_s)
        ends = [Span(extent.start_s, covered.start_s), Span(covered.end_s, extent.end_s)]
        gaps, reached = [], max(extent.start_s, span.start_s)
        for gap in [*self._recorded_gaps(span), StoredGap(extent.end_s, extent.end_s, Gap.NOT_ANALYSED)]:
            for end in ends:
                start_s, end_s = max(end.start_s, reached), min(end.end_s, gap.start_s, span.end_s)
                if end_s - start_s >= MIN_GAP_S:
                    gaps.append(StoredGap(start_s, end_s, Gap.NOT_ANALYSED))
            start_s, end_s = max(gap.start_s, reached), min(gap.end_s, span.end_s)
            if end_s > start_s:
                gaps.append(StoredGap(start_s, end_s, gap.kind, gap.reason))
            reached = max(reached, gap.end_s)
        return gaps

    def file(self, name: str) -> Path | None:
        """The file of that name in the run's folder, if the run made it and it is still there."""
        path = self.database.value("SELECT path FROM files WHERE path = ?", f"{self.folder.name}/{name}")
        return self.folder / name if self._present(path) else None

    def summary(self) -> Summary:
        sql = (
            "SELECT total(frames), total(frames_with_people), total(detections), max(peak) FROM "
            "blocks WHERE run = ?"
        )
        totals = occupancy(self.blocks()) if self.ignored else self.database.rows(sql, self.id)[0]
        frames, with_people, detections, peak = (int(total or 0) for total in totals)
        width, height = self.size_at(-math.inf) if frames else (0, 0)
        events, gaps = self.database.value("SELECT count(*) FROM events WHERE run = ?", self.id), self.gaps()
        return Summary(
            frames=frames,
            frames_with_people=with_people,
            detections=detections,
            peak=peak,
            tracks=self.database.value("SELECT count(*) FROM tracks WHERE run = ?", self.id)
            - len(self.ignored),
            events=len(self.events()) if self.ignored else events,
            damaged_s=sum(gap.end_s - gap.start_s for gap in gaps if gap.kind == Gap.DAMAGED),
            unanalysed_s=sum(gap.end_s - gap.start_s for gap in gaps if gap.kind != Gap.DAMAGED),
            duration_s=self.extent().end_s,
            width=width,
            height=height,
            counts_csv=self.file(COUNTS_LOG),
        )

    def _recorded_gaps(self, span: Span) -> list[StoredGap]:
        sql = (
            "SELECT start_s, end_s, kind, reason FROM gaps WHERE "
            f"{_touching('gaps', 'start_s', 'end_s')} ORDER BY start_s"
        )
        rows = self._overlapping(sql, span)
        return [StoredGap(start_s, end_s, Gap(kind), reason) for start_s, end_s, kind, reason in rows]

    def _overlapping(self, sql: str, span: Span) -> list[sqlite3.Row]:
        return self.database.rows(sql, self.id, span.start_s, span.end_s)

    def _present(self, path: str | None) -> str | None:
        return path if path and size_of(f"{self.recordings}/{path}") else None


def occupancy(blocks: Iterable[Block]) -> tuple[int, int, int, int]:
    """The frames, those with people, the sum of their counts, and the peak."""
    frames = with_people = total = peak = 0
    for counts in (block.frames.counts for block in blocks):
        frames, with_people = frames + len(counts), with_people + int((counts > 0).sum())
        total, peak = total + int(counts.sum()), max(peak, int(counts.max()))
    return frames, with_people, total, peak


def _touching(table: str, start: str, end: str) -> str:
    """The rows of run ?1 that reach into the span from ?2 to ?3. The longest says how far back to look."""
    longest = f"(SELECT max({end} - {start}) FROM {table} WHERE run = ?1)"
    own = f"{table}.{start}"
    return f"{table}.run = ?1 AND {own} >= ?2 - {longest} - 1 AND {own} < ?3 AND {table}.{end} >= ?2"
