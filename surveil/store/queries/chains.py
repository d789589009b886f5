"""Links a camera's motionless person tracks into chains, across files, restarts and outages."""

import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from surveil.analysis.likeness import Likeness
from surveil.core import boxes
from surveil.store.database import Database
from surveil.store.queries.run import Run
from surveil.store.records import Span, TrackKey, joined

MAX_LINK_GAP_S = 30.0  # Of analysed time. If more clock time has passed, the templates must match too.
MAX_LINK_OVERLAP_S = 1.0  # A moving track that begins earlier in the same run is a second object.
MIN_LINK_IOU = 0.3
MIN_OUTAGE_S = 2.0  # A shorter gap counts as analysed time.
TIMESTAMP_TOLERANCE_S = 0.001  # The index rounds timestamps to milliseconds.

Box = tuple[float, float, float, float]

TRACKS = """
    SELECT track, first_s, last_s, motionless, (tracks.run, id) IN exempt_tracks AS exempt,
        first_x, first_y, first_w, first_h, last_x, last_y, last_w, last_h,
        template.x, template.y, template.w, template.h, patch
    FROM tracks CROSS JOIN track_motion ON (track_motion.run, track_motion.track) = (tracks.run, id)
    LEFT JOIN track_templates AS template USING (run, track)
    WHERE tracks.run = ?
"""


class ChainTrack(NamedTuple):
    """`span` is on the camera's time axis, and boxes are in fractions of the frame."""

    run: Run
    id: int
    span: Span
    is_motionless: bool
    is_exempt: bool
    first_box: Box
    last_box: Box
    template: Likeness
    """Its patch is empty if none is stored."""

    @property
    def key(self) -> TrackKey:
        return self.run.id, self.id


@dataclass
class Chain:
    """Linked motionless tracks in order of their ends, and what the adjacent tracks show."""

    tracks: list[ChainTrack] = field(default_factory=list)
    is_person: bool = False
    """Whether it continues a track that moved, continues as one that left, or is linked to an exempt one."""
    has_later_motion: bool = False

    @property
    def duration_s(self) -> float:
        return sum(span.length_s for span in joined(track.span for track in self.tracks))


class ChainFinder:
    def __init__(self, database: Database, runs: Iterable[Run]) -> None:
        """`runs` are all the person runs of one camera."""
        self._database = database
        coverage = {run: spans for run in runs if (spans := self._list_analysed_spans(run))}
        self.runs = list(coverage)
        self._run_starts = np.array([spans[0].start_s for spans in coverage.values()])
        self._run_ends = np.array([spans[-1].end_s for spans in coverage.values()])
        merged_spans = joined(span for spans in coverage.values() for span in spans)
        # A piecewise linear map from the camera's time axis to cumulative analysed time.
        self._clock_times = np.ravel([(span.start_s, span.end_s) for span in merged_spans])
        self._analysed_times = np.cumsum([(0, span.length_s) for span in merged_spans])

    def load_tracks(self, run: Run, condition: str, *values: float) -> list[ChainTrack]:
        """The tracks of `run` that meet the SQL `condition`."""
        rows = self._database.rows(f"{TRACKS} AND {condition}", run.id, *values)
        return [_parse_track(run, row) for row in rows]

    def is_live(self, track: ChainTrack) -> bool:
        """Whether a running watch may still extend `track` or continue it."""
        is_running = track.run.is_camera and not track.run.complete
        return is_running and self._clock_times[-1] - track.span.end_s < MAX_LINK_GAP_S

    def find_chains(self, seeds: Iterable[ChainTrack]) -> list[Chain]:
        """The chains that contain `seeds`, in an order that does not depend on run ids."""
        chains, visited_keys = [], set[TrackKey]()
        for seed in sorted(seeds, key=_get_sort_key):
            if seed.key not in visited_keys:
                chains.append(chain := self._grow_chain(seed))
                visited_keys.update(track.key for track in chain.tracks)
        return chains

    def _grow_chain(self, seed: ChainTrack) -> Chain:
        chain, queued_keys = Chain([seed], is_person=not seed.is_motionless), {seed.key}
        for track in chain.tracks:  # Breadth-first search: the list grows during the loop.
            for neighbour, is_successor in self._find_neighbours(track):
                if neighbour.is_exempt or not (neighbour.is_motionless or is_successor):
                    chain.is_person = True
                elif not neighbour.is_motionless:
                    chain.has_later_motion = True
                    chain.is_person |= not _is_same_position(neighbour.first_box, neighbour.last_box)
                elif neighbour.key not in queued_keys:
                    queued_keys.add(neighbour.key)
                    chain.tracks.append(neighbour)
        chain.tracks.sort(key=_get_sort_key)
        return chain

    def _find_neighbours(self, track: ChainTrack) -> Iterator[tuple[ChainTrack, bool]]:
        """Each linked track, and whether it is a successor."""
        for earlier in self._load_tracks_near(track.span.start_s, "last_s"):
            if _is_continuation(earlier, track):
                yield earlier, False
        for later in self._load_tracks_near(track.span.end_s, "first_s"):
            is_concurrent = (
                later.run is track.run and later.span.start_s < track.span.end_s - MAX_LINK_OVERLAP_S
            )
            if _is_continuation(track, later) and (later.is_motionless or not is_concurrent):
                yield later, True

    def _load_tracks_near(self, time_s: float, column: str) -> Iterator[ChainTrack]:
        """The tracks whose `column` is within `MAX_LINK_GAP_S` of analysed time from `time_s`."""
        analysed_s = np.interp(time_s, self._clock_times, self._analysed_times)
        window = analysed_s - MAX_LINK_GAP_S, analysed_s + MAX_LINK_GAP_S
        bounds = np.interp(window, self._analysed_times, self._clock_times)
        start_s, end_s = np.add(bounds, (-TIMESTAMP_TOLERANCE_S, TIMESTAMP_TOLERANCE_S)).tolist()
        for index in np.flatnonzero((self._run_ends >= start_s) & (self._run_starts <= end_s)):
            run = self.runs[index]
            # Two scans of one file can overlap, and cut a track at any time.
            condition = f"{column} BETWEEN ? AND ?" if run.is_camera else "last_s >= ? AND first_s <= ?"
            yield from self.load_tracks(run, condition, start_s - run.origin, end_s - run.origin)

    def _list_analysed_spans(self, run: Run) -> list[Span]:
        start_s = self._database.value(
            "SELECT start_s FROM blocks WHERE run = ? ORDER BY number LIMIT 1", run.id
        )
        if start_s is None:
            return []
        end_s = self._database.value("SELECT max(end_s) FROM blocks WHERE run = ?", run.id)
        sql = "SELECT start_s, end_s FROM gaps WHERE run = ? AND end_s - start_s > ?"
        gaps = [Span(*row) for row in self._database.rows(sql, run.id, MIN_OUTAGE_S)]
        return [
            span.shifted(run.origin) for span in Span(start_s, end_s + TIMESTAMP_TOLERANCE_S).without(gaps)
        ]


def _parse_track(run: Run, row: sqlite3.Row) -> ChainTrack:
    first_box, last_box, template_box = (row[start : start + 4] for start in (5, 9, 13))
    template = Likeness(template_box, row["patch"]) if row["patch"] else Likeness(last_box, b"")
    span = Span(row["first_s"], row["last_s"]).shifted(run.origin)
    flags = bool(row["motionless"]), bool(row["exempt"])
    return ChainTrack(run, row["track"], span, *flags, first_box, last_box, template)


def _get_sort_key(track: ChainTrack) -> tuple[float, float, Box]:
    return track.span.end_s, track.span.start_s, track.last_box


def _is_same_position(box: Box, other_box: Box) -> bool:
    return bool(boxes.iou(np.array([box]), np.array([other_box]))[0, 0] > MIN_LINK_IOU)


def _is_continuation(earlier: ChainTrack, later: ChainTrack) -> bool:
    """A missing or outdated template counts as a match, so that a person stays counted."""
    if earlier.span.start_s >= later.span.start_s or not _is_same_position(earlier.last_box, later.first_box):
        return False
    is_comparable = all(
        track.template.patch and _is_same_position(track.template.box, later.first_box)
        for track in (earlier, later)
    )
    is_recent = later.span.start_s - earlier.span.end_s <= MAX_LINK_GAP_S
    return is_recent or not is_comparable or earlier.template.matches_template(later.template)
