"""Removes the oldest results, by age and by total size.

A file's results go as a whole, since a part of them would pass for a finished scan. A camera's go from
their old end. The work of another running command is left alone.
"""

import json
import logging
import time
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from surveil.config.settings import Retention
from surveil.store.database import Database, FullError
from surveil.store.folder import size_of
from surveil.store.writing import cleanup
from surveil.store.writing.expiry import expire_derived_files

DAY_S = 86400
GB = 10**9
RECENT_S = 10.0  # A running camera still rewrites its rows of the last moments, and closes its last clip.
AT_A_TIME = 1000  # Cameras wait while we read, and months of them hold millions of rows.
ROW_BYTES = 100
MAX_LOGGED_NAMES = 8

TIMED_ROWS = ("blocks WHERE", "tracks WHERE", "gaps WHERE", "events WHERE ended AND")
TRACK_TABLES = ("track_motion", "track_templates", "exempt_tracks")
CAMERAS = "SELECT id FROM runs WHERE sha256 IS NULL AND (is_idle(owner) OR owner = ?)"
BLOCK_BYTES = f"length(packed_frames) + length(packed_boxes) + {ROW_BYTES}"
# A clip is as young as the end of its event, and a snapshot as the end of its track.
MEDIA = """
    SELECT max(files.stored, coalesce(events.stored, tracks.stored, 0)) AS last, path, size FROM files
    LEFT JOIN events ON role = 'clip' AND events.run = files.run AND events.number = files.number
    LEFT JOIN tracks ON role = 'snapshot' AND tracks.run = files.run AND tracks.id = files.number
    WHERE files.run = ? AND files.stored <= ? AND role != 'reference' AND events.ended IS NOT 0
    ORDER BY files.stored
"""

log = logging.getLogger(__name__)


@dataclass
class Deletions:
    """What one retention pass has deleted."""

    counts: Counter[str] = field(default_factory=Counter)
    """By a description of the kind of item. The files and rows of a whole run are not counted again."""
    run_names: list[str] = field(default_factory=list)

    def count_items(self) -> int:
        return self.counts.total() + len(self.run_names)

    def format_summary(self) -> str:
        parts = [f"{count} {kind}" for kind, count in self.counts.items() if count]
        if self.run_names:
            names = ", ".join(map(repr, self.run_names[:MAX_LOGGED_NAMES]))
            ellipsis = ", ..." if len(self.run_names) > MAX_LOGGED_NAMES else ""
            parts.insert(0, f"{len(self.run_names)} whole run(s) ({names}{ellipsis})")
        return ", ".join(parts)


def apply_retention(database: Database, limits: Retention, spared: Collection[int] = ()) -> int:
    """Returns the bytes freed. A pass that deletes anything logs one line, also if it then fails."""
    if limits.max_age_days is None and limits.max_size_gb is None:
        return 0
    before, deletions = cleanup.stored_bytes(database), Deletions()
    try:
        _enforce_limits(database, limits, spared, deletions)
    finally:
        if deletions.count_items():
            settings = ", ".join(f"{key} = {value:g}" for key, value in limits if value is not None)
            log.info("Retention (%s) deleted %s.", settings, deletions.format_summary())
    database.shrink()
    return max(0, before - cleanup.stored_bytes(database))


def _enforce_limits(
    database: Database, limits: Retention, spared: Collection[int], deletions: Deletions
) -> None:
    if limits.max_age_days is not None:
        _remove_until(database, cutoff := time.time() - limits.max_age_days * DAY_S, spared, deletions)
        deletions.counts["report or grid file(s)"] += expire_derived_files(database.folder, made_until=cutoff)
        for table, kind in (("outbox", "unsent alert(s)"), ("failures", "record(s) of unreadable files")):
            deleted_rows = database.rows(f"DELETE FROM {table} WHERE stored <= ? RETURNING 1", cutoff)
            deletions.counts[kind] += len(deleted_rows)
    while limits.max_size_gb is not None:
        excess = cleanup.stored_bytes(database) - limits.max_size_gb * GB
        if excess <= 0 or not _remove_until(database, _cutoff(database, excess, spared), spared, deletions):
            break


def _cutoff(database: Database, excess: float, spared: Collection[int]) -> float:
    """The time up to which things must go to free about `excess` bytes, or a step towards it."""
    cutoff = 0.0
    for stored, size in sorted(_oldest(database, spared))[:AT_A_TIME]:
        cutoff, excess = stored, excess - size
        if excess <= 0:
            break
    return cutoff


def _oldest(database: Database, spared: Collection[int]) -> list[tuple[float, float]]:
    """For the oldest things of each kind: when they were stored, and about how large they are."""
    sql = f"""
        SELECT stored, iif(sha256 IS NULL, 0, (SELECT total(size) FROM files WHERE run = runs.id)
            + (SELECT total({BLOCK_BYTES}) FROM blocks WHERE run = runs.id))
        FROM runs WHERE is_idle(owner)
        AND id NOT IN (SELECT value FROM json_each(?))
    """
    rows, media = database.rows(sql, json.dumps(list(spared))), []
    for (run,) in database.rows(CAMERAS, database.owner):
        for table, size in (("blocks", BLOCK_BYTES), ("gaps", ROW_BYTES)):
            sql = f"SELECT stored, {size} FROM {table} WHERE run = ? ORDER BY stored LIMIT {AT_A_TIME}"
            rows += database.rows(sql, run)
        media += database.rows(f"{MEDIA} LIMIT {AT_A_TIME}", run, time.time())
    files = [(last, size or size_of(database.folder / path)) for last, path, size in media]
    return [(stored, size) for stored, size in rows] + files


def _remove_until(database: Database, cutoff: float, spared: Collection[int], deletions: Deletions) -> bool:
    """Adds to `deletions`, and returns whether anything was deleted."""
    previous_count = deletions.count_items()
    for (run,) in database.rows("SELECT id FROM runs WHERE is_idle(owner) AND stored <= ?", cutoff):
        if run not in spared and _claim(database, run):
            name = _get_run_name(database, run)
            cleanup.remove_run(database, run)
            deletions.run_names.append(name)
    for (run,) in database.rows(CAMERAS, database.owner):
        running = database.value("SELECT NOT is_idle(owner) FROM runs WHERE id = ?", run)
        _trim_camera(database, run, min(cutoff, time.time() - RECENT_S) if running else cutoff, deletions)
    if has_deleted := deletions.count_items() > previous_count:
        database.rows("DELETE FROM hashes WHERE path NOT IN (SELECT path FROM names)")
        for table in ("starts", "marks"):
            database.rows(
                f"DELETE FROM {table} WHERE NOT EXISTS (SELECT 1 FROM runs WHERE sha256 = {table}.sha256)"
            )
    return has_deleted


def _get_run_name(database: Database, run: int) -> str:
    return database.value("SELECT name FROM names WHERE run = ? ORDER BY rowid", run)


def _claim(database: Database, run: int) -> bool:
    try:
        return cleanup.claim(database, run)
    except FullError:  # Then its files must go first, to make room for noting that.
        cleanup.remove_files(database, cleanup.files_of(database, run))
        return cleanup.claim(database, run)


def _trim_camera(database: Database, run: int, cutoff: float, deletions: Deletions) -> None:
    name = _get_run_name(database, run)
    paths = [path for last, path, _ in database.rows(MEDIA, run, cutoff) if last <= cutoff]
    cleanup.remove_files(database, paths)
    deletions.counts[f"clip(s) or snapshot(s) of {name!r}"] += len(paths)
    with database.transaction():
        expired_tracks = "SELECT id FROM tracks WHERE run = ?1 AND stored <= ?2"
        for table in TRACK_TABLES:
            database.rows(f"DELETE FROM {table} WHERE run = ?1 AND track IN ({expired_tracks})", run, cutoff)
        statements = (f"DELETE FROM {which} run = ? AND stored <= ? RETURNING run" for which in TIMED_ROWS)
        if row_count := sum(len(database.rows(sql, run, cutoff)) for sql in statements):
            first = "SELECT start_s FROM blocks WHERE run = ?1 ORDER BY number LIMIT 1"
            database.rows(f"DELETE FROM tallies WHERE run = ?1 AND start_s < coalesce(({first}), 1e99)", run)
    deletions.counts[f"index row(s) of {name!r}"] += row_count
