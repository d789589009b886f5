"""Marks tracks as not people, and takes that back. Their rows stay as they are."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from surveil.analysis.likeness import Likeness
from surveil.store.database import Database, StoreError
from surveil.store.queries.catalogue import Catalogue
from surveil.store.queries.run import Run
from surveil.store.records import Span, TrackKey
from surveil.store.writing.templates import read_snapshot_patch

STILL = 0.9  # The share of a track's boxes that must be in the thing's place.


class Ignored(NamedTuple):
    run: int
    track: int
    camera: str
    kind: str
    likeness: Likeness
    is_automatic: bool = False

    @property
    def key(self) -> TrackKey:
        return self.run, self.track


def listed(database: Database) -> list[Ignored]:
    """The manual and automatic entries, oldest first."""
    rows = database.rows("SELECT *, (run, track) IN automatic_likenesses FROM likenesses ORDER BY rowid")
    return [
        Ignored(run, track, camera, kind, Likeness((x, y, w, h), patch), bool(is_automatic))
        for run, track, camera, kind, x, y, w, h, patch, is_automatic in rows
    ]


def ignore(catalogue: Catalogue, run_id: int, track_id: int) -> tuple[Ignored, int]:
    """Also gives how many other stored tracks of that camera are the same thing."""
    run = next((each for each in catalogue.runs if each.id == run_id), None) or Run.load(
        catalogue.database, run_id
    )
    track = run.track_numbered(track_id)
    x, y, w, h = np.divide(track.best_box, run.size_at(track.best_s) * 2).tolist()
    thing = Ignored(
        run.id,
        track.id,
        catalogue.camera(run),
        run.kind,
        Likeness((x, y, w, h), read_snapshot_patch(run, track, (x, y, w, h))),
    )
    alike = set(_alike(catalogue, thing, catalogue.runs)) - {thing.key}
    with closing(Database(run.recordings, write=True)) as database, database.transaction():
        save_entry(database, thing)
        mark_tracks(database, thing.key, [thing.key, *alike])
    return thing, len(alike)


def undo(catalogue: Catalogue, run: int, track: int) -> int:
    """Returns the number of tracks that count again.

    A track that only matched a manual entry is restored alone. A track of an automatic entry undoes all the
    automatic entries at that position, and nothing is learnt there again.
    """
    with closing(Database(catalogue.database.folder, write=True)) as database, database.transaction():
        entries = {entry.key: entry for entry in listed(database)}
        entry_key = (run, track) if (run, track) in entries else get_entry_key(database, (run, track))
        if entry_key is None:
            raise StoreError(
                f"Track {run}:{track} is not being ignored. `surveil ignore` lists those that are."
            )
        undone_keys = [(run, track)]
        if (entry := entries.get(entry_key)) and entry.is_automatic:
            database.put("exempt_regions", (entry.camera, *entry.likeness.box))
            undone_keys = [other.key for other in list_overlapping_entries(entry, entries.values())]
        restored_keys = [restored for key in undone_keys for restored in revoke_entry(database, key)]
        for key in restored_keys:
            database.put("exempt_tracks", key)
    return len(restored_keys)


def apply_to(catalogue: Catalogue, database: Database, runs: Collection[int]) -> None:
    """Applies the manual entries to files that have just been scanned."""
    for thing in (entry for entry in listed(database) if not entry.is_automatic):
        alike = list(_alike(catalogue, thing, [run for run in catalogue.runs if run.id in runs]))
        with database.transaction():
            mark_tracks(database, thing.key, alike)


def list_overlapping_entries(entry: Ignored, entries: Iterable[Ignored]) -> list[Ignored]:
    """The automatic `entries` with the camera and position of `entry`."""
    box = np.array([entry.likeness.box])
    return [
        other
        for other in entries
        if other.is_automatic and other.camera == entry.camera and other.likeness.is_at(box)[0]
    ]


def get_entry_key(database: Database, key: TrackKey) -> TrackKey | None:
    """The entry by which the track `key` is ignored, if any."""
    rows = database.rows("SELECT after_run, after_track FROM ignored WHERE (run, track) = (?, ?)", *key)
    return tuple(rows[0]) if rows else None


def save_entry(database: Database, entry: Ignored) -> None:
    delete_entry(database, entry.key)
    database.put("likenesses", (*entry[:4], *entry.likeness.box, entry.likeness.patch))
    if entry.is_automatic:
        database.put("automatic_likenesses", entry.key)


def delete_entry(database: Database, key: TrackKey) -> None:
    """Its tracks stay ignored."""
    for table in ("likenesses", "automatic_likenesses"):
        database.rows(f"DELETE FROM {table} WHERE (run, track) = (?, ?)", *key)


def revoke_entry(database: Database, key: TrackKey) -> list[TrackKey]:
    """Deletes the entry `key`, if any. Restores and returns the track `key` and the entry's other tracks."""
    delete_entry(database, key)
    sql = (
        "SELECT run, track FROM ignored WHERE (run, track) = (?1, ?2) OR (after_run, after_track) = (?1, ?2)"
    )
    restored_keys = [(run, track) for run, track in database.rows(sql, *key)]
    unmark_tracks(database, restored_keys)
    return restored_keys


def mark_tracks(database: Database, entry_key: TrackKey, keys: Iterable[TrackKey]) -> None:
    for key in keys:
        database.put("ignored", (*key, *entry_key))
        _forget_tallies(database, *key)


def unmark_tracks(database: Database, keys: Iterable[TrackKey]) -> None:
    for key in keys:
        database.rows("DELETE FROM ignored WHERE (run, track) = (?, ?)", *key)
        _forget_tallies(database, *key)


def _forget_tallies(database: Database, run: int, track: int) -> None:
    database.rows(
        "DELETE FROM tallies WHERE run = ?1 AND EXISTS (SELECT 1 FROM tracks WHERE run = ?1 AND id = ?2"
        " AND first_s <= tallies.end_s AND last_s >= tallies.start_s)",
        run,
        track,
    )


def _alike(catalogue: Catalogue, thing: Ignored, runs: list[Run]) -> Iterator[TrackKey]:
    likeness = thing.likeness
    for run in (each for each in runs if each.kind == thing.kind and catalogue.camera(each) == thing.camera):
        size = run.size_at(0) * 2
        x, y, w, h = np.multiply(likeness.box, size).tolist()
        sql = "SELECT id FROM tracks WHERE run = ? AND abs(x - ?) < ? AND abs(y - ?) < ? AND abs(h - ?) < ?"
        for (number,) in run.database.rows(sql, run.id, x, w / 2, y, h / 2, h, h / 2):
            track = run.track_numbered(number)
            if number not in run.ignored and likeness.looks_like(
                read_snapshot_patch(run, track, likeness.box)
            ):
                blocks = run.blocks(Span(track.first_s, track.last_s + 0.001))
                path = np.vstack(
                    [block.detections.boxes[block.tracks == number] for block in blocks] or [np.zeros((1, 4))]
                )
                if likeness.is_at(path / size).mean() >= STILL:
                    yield run.id, number
