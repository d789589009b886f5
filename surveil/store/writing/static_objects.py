"""Ignores the chains of person tracks that have never moved, such as a poster or a mannequin."""

import logging
import time
from collections import defaultdict
from collections.abc import Collection, Iterable

import numpy as np

from surveil.analysis.likeness import Likeness
from surveil.store.database import Database
from surveil.store.queries.catalogue import Catalogue
from surveil.store.queries.chains import TRACKS, Chain, ChainFinder, ChainTrack
from surveil.store.queries.run import Run
from surveil.store.records import TrackKey
from surveil.store.writing import ignoring
from surveil.store.writing.ignoring import Ignored

MIN_STATIC_S = 300.0
MAX_ENTRIES_PER_POSITION = 6  # One for each lighting condition.
MAX_ENTRIES_PER_CAMERA = 64
LIVE_WINDOW_S = 60.0  # A watch examines the tracks whose rows were written this recently.

# A live track can start to move after it was ignored.
IS_CANDIDATE = "NOT exempt AND (motionless OR (tracks.run, id) IN (SELECT run, track FROM ignored))"
LEARNT = (
    "%s: track %d:%d has been motionless for %.0f s, so it is ignored as not a person. "
    "`surveil ignore %d:%d --undo` counts it again."
)
REVOKED = "%s: track %d:%d belongs to a person who moved, so it counts again."

log = logging.getLogger(__name__)


def update_file_cameras(catalogue: Catalogue, database: Database, run_ids: Collection[int]) -> set[int]:
    """Examines all tracks of the cameras of `run_ids`. Returns the runs whose ignored tracks changed."""
    runs_by_camera = defaultdict(list)
    for run in catalogue.runs:
        if run.kind == "person":
            runs_by_camera[catalogue.camera(run)].append(run)
    changed_runs = set()
    for camera, runs in sorted(runs_by_camera.items()):
        if any(run.id in run_ids for run in runs):
            with database.transaction():
                learner = _Learner(database, camera, runs)
                learner.update_chains()
            changed_runs |= learner.changed_runs
    return changed_runs


def update_live_camera(database: Database, camera: str, run_id: int) -> None:
    """Costs one indexed query unless the run `run_id` has a recent motionless track."""
    since = time.time() - LIVE_WINDOW_S
    condition = f"tracks.stored > ? AND {IS_CANDIDATE}"
    if not database.rows(f"{TRACKS} AND {condition} LIMIT 1", run_id, since):
        return
    with database.transaction():
        sql = (
            "SELECT id FROM runs JOIN names ON run = id WHERE name = ? AND sha256 IS NULL AND kind = 'person'"
        )
        runs = {run: Run.load(database, run) for (run,) in database.rows(sql, camera)}
        if run_id in runs:
            learner = _Learner(database, camera, runs.values())
            if learner.update_chains(learner.finder.load_tracks(runs[run_id], condition, since)):
                learner.update_chains()


class _Learner:
    """Updates one camera's automatic entries. Use it within one transaction."""

    def __init__(self, database: Database, camera: str, runs: Iterable[Run]) -> None:
        self._database, self._camera = database, camera
        self.finder = ChainFinder(database, runs)
        self.changed_runs: set[int] = set()
        self._manual_keys = {entry.key for entry in ignoring.listed(database) if not entry.is_automatic}
        regions = database.rows("SELECT x, y, w, h FROM exempt_regions WHERE camera = ?", camera)
        self._exempt_boxes = np.array([tuple(region) for region in regions]).reshape(-1, 4)

    def update_chains(self, seeds: list[ChainTrack] | None = None) -> bool:
        """Examines the chains of `seeds`, or all chains. Returns whether an object was learnt."""
        if seeds is None:
            seeds = [
                track for run in self.finder.runs for track in self.finder.load_tracks(run, IS_CANDIDATE)
            ]
        static_chains = []
        for chain in self.finder.find_chains(track for track in seeds if not self._is_manual(track)):
            chain.tracks = [track for track in chain.tracks if not self._is_manual(track)]
            if chain.is_person or chain.tracks[-1].template.is_at(self._exempt_boxes).any():
                self._exempt_chain(chain)
            else:
                static_chains.append(chain)
        long_chains = [chain for chain in static_chains if chain.duration_s >= MIN_STATIC_S]
        learnt_count = sum(self._learn_chain(chain) for chain in long_chains if not chain.has_later_motion)
        entries = self._list_entries()
        for chain in static_chains:
            self._mark_chain(chain, entries)
        return learnt_count > 0

    def _exempt_chain(self, chain: Chain) -> None:
        """Restores the chain's tracks, and revokes the entries that were learnt from them."""
        entry_keys = {track.key: key for track in chain.tracks if (key := self._get_entry_key(track))}
        ignoring.unmark_tracks(self._database, entry_keys)
        self.changed_runs.update(run for run, _ in entry_keys)
        for key in dict.fromkeys(entry_keys.values()):
            sql = "SELECT 1 FROM ignored WHERE (after_run, after_track) = (?, ?) LIMIT 1"
            if key in entry_keys or not self._database.value(sql, *key):
                self.changed_runs.update(run for run, _ in ignoring.revoke_entry(self._database, key))
                log.info(REVOKED, self._camera, *key)
        # The predecessor of a short live chain may be a passer-by whose track has not ended yet.
        if chain.duration_s >= MIN_STATIC_S or not self.finder.is_live(chain.tracks[-1]):
            for track in chain.tracks:
                self._database.put("exempt_tracks", track.key)

    def _learn_chain(self, chain: Chain) -> bool:
        """Adds an entry unless one matches the chain's latest template. Returns whether the chain is new."""
        track = next((track for track in reversed(chain.tracks) if track.template.patch), chain.tracks[-1])
        if self._get_entry_key(track) and not self.finder.is_live(track):
            return False
        entries = self._list_entries()
        is_new = not any(map(self._get_entry_key, chain.tracks))
        if _find_entry(entries, track.template) or not (is_new or track.template.patch):
            return False
        entry = Ignored(*track.key, self._camera, "person", track.template, is_automatic=True)
        ignoring.save_entry(self._database, entry)
        self._mark_tracks(entry.key, [track])
        self._evict_entries(entry)
        if is_new:
            log.info(LEARNT, self._camera, *entry.key, chain.duration_s, *entry.key)
        return is_new

    def _mark_chain(self, chain: Chain, entries: list[Ignored]) -> None:
        """Ignores the whole chain if one of its tracks is ignored or matches an entry."""
        entry_keys = [self._get_entry_key(track) for track in chain.tracks]
        unmarked_tracks = [track for track, key in zip(chain.tracks, entry_keys, strict=True) if not key]
        matches = (_find_entry(entries, track.template) for track in unmarked_tracks)
        if entry_key := next(filter(None, entry_keys), None) or next(filter(None, matches), None):
            self._mark_tracks(entry_key, unmarked_tracks)

    def _evict_entries(self, newest: Ignored) -> None:
        """Deletes the oldest entries beyond the limits. Their tracks stay ignored."""
        overlapping_entries = ignoring.list_overlapping_entries(newest, self._list_entries())
        for entry in overlapping_entries[:-MAX_ENTRIES_PER_POSITION]:
            ignoring.delete_entry(self._database, entry.key)
            sql = (
                "UPDATE ignored SET (after_run, after_track) = (?, ?) WHERE (after_run, after_track) = (?, ?)"
            )
            self._database.rows(sql, *newest.key, *entry.key)
        for entry in self._list_entries()[:-MAX_ENTRIES_PER_CAMERA]:
            ignoring.delete_entry(self._database, entry.key)

    def _mark_tracks(self, entry_key: TrackKey, tracks: list[ChainTrack]) -> None:
        ignoring.mark_tracks(self._database, entry_key, [track.key for track in tracks])
        self.changed_runs.update(track.run.id for track in tracks)

    def _list_entries(self) -> list[Ignored]:
        entries = ignoring.listed(self._database)
        return [entry for entry in entries if entry.is_automatic and entry.camera == self._camera]

    def _get_entry_key(self, track: ChainTrack) -> TrackKey | None:
        return ignoring.get_entry_key(self._database, track.key)

    def _is_manual(self, track: ChainTrack) -> bool:
        return self._get_entry_key(track) in self._manual_keys


def _find_entry(entries: list[Ignored], template: Likeness) -> TrackKey | None:
    return next((entry.key for entry in entries if entry.likeness.matches_template(template)), None)
