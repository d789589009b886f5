"""Gives each moment that several runs have analysed to one of them, so that nobody is counted twice."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import pairwise

from surveil.store.database import Database
from surveil.store.queries.run import MIN_GAP_S, Run
from surveil.store.records import ALL_TIME, Gap, Span

PREFERRED = ("people", "yolo", "heads", "faces", "yunet")
MARK_BYTES = 4
SAME_START_S = 2.0
SEAM_S = 30.0  # A run has cut tracks short this near to its ends.
BRIEF_S = 5.0  # A briefer gap is not worth filling from another run.


def recordings_of(database: Database, runs: Sequence[Run]) -> dict[int, Hashable]:
    """For each run, a key that it shares with the runs of the same frames.

    Those are a file, its copies and what it has grown into, or a camera that was watched twice at once.
    """
    keys: dict[int, Hashable] = {run.id: run.id if run.is_camera else (run.sha256, run.track) for run in runs}
    for run, other in database.rows("SELECT run, other FROM twins"):
        if (old := keys.get(run)) and other in keys:
            keys |= {each: keys[other] for each, key in keys.items() if key == old}
    files = {keys[run.id]: run for run in runs if not run.is_camera}
    alike = defaultdict(list)
    for sha256, track, marks in database.rows(
        "SELECT * FROM marks WHERE length(marks) ORDER BY length(marks) DESC"
    ):
        if (sha256, track) in files:
            alike[marks[:MARK_BYTES]].append((marks, files[sha256, track]))
    grown = {
        keys[run.id]: next(
            keys[whole.id] for longer, whole in group if longer.startswith(marks) and _agree(run, whole)
        )
        for group in alike.values()
        for marks, run in group
    }
    return {run: grown.get(key, key) for run, key in keys.items()}


def owned_spans(
    runs: Sequence[Run], recordings: dict[int, Hashable], one_detector: bool
) -> dict[int, list[Span]]:
    """For each run, in its own seconds. A span is endless on a side on which no other run takes over.

    Each detector has a moment once, or with `one_detector` only the best that analysed it does.
    """
    rivals = defaultdict(list)
    for run in runs:
        rivals[recordings[run.id], one_detector or run.detector].append(run)
    owned: dict[int, list[Span]] = {run.id: [] for run in runs}
    for group in rivals.values():
        if len(group) > 1 and not group[0].is_camera:
            best = max(
                group, key=lambda run: (run.complete, round(_length_s(run)), not run.is_quick, -_rank(run))
            ).detector
            group = [run for run in group if run.detector == best]
        for run, span in _share_out(group) if len(group) > 1 else [(group[0], ALL_TIME)]:
            owned[run.id].append(span)
    return owned


def _agree(one: Run, other: Run) -> bool:
    """Two cameras that have lost their picture can record the very same blank frames."""
    return (
        not (one.start and other.start)
        or abs(one.origin - other.origin) < SAME_START_S
        or one.path == other.path
    )


def _share_out(runs: list[Run]) -> list[tuple[Run, Span]]:
    shifts = {run: run.origin if run.is_camera else 0.0 for run in runs}
    covered = {run: [span.shifted(shifts[run]) for span in _covered(run)] for run in runs}
    pieces: list[tuple[Run, Span]] = []
    for run in (ranked := _ranked(runs)):
        free = (left for span in covered[run] for left in span.without(taken for _, taken in pieces))
        pieces += [(run, span) for span in list(free) if span.length_s > MIN_GAP_S]
    pieces = sorted(pieces, key=lambda piece: piece[1].start_s) or [(ranked[0], ALL_TIME)]
    edges = [-math.inf]
    for (early, before), (late, after) in pairwise(pieces):
        # Time that neither has analysed goes to the one that can say why.
        seam = min(max(early.extent().end_s + shifts[early], before.end_s), after.start_s)
        if _method(early) == _method(late) and after.start_s - before.end_s < MIN_GAP_S:
            both = [
                a & b
                for a in covered[early]
                for b in covered[late]
                if (a & b).start_s <= seam <= (a & b).end_s
            ]
            shared = both[0] & Span(max(edges[-1], before.start_s), after.end_s) if both else Span(seam, seam)
            margin_s = min(SEAM_S, shared.length_s / 2)
            seam = min(max(seam, shared.start_s + margin_s), shared.end_s - margin_s)
        edges.append(seam)
    joined: list[tuple[Run, Span]] = []
    for (run, _), (start, end) in zip(pieces, pairwise([*edges, math.inf]), strict=True):
        start = joined.pop()[1].start_s if joined and joined[-1][0] is run else start
        joined.append((run, Span(start, end)))
    return [(run, span.shifted(-shifts[run])) for run, span in joined]


def _covered(run: Run) -> list[Span]:
    """A quick scan ranks last, and so can keep its sampled spans: it has more to say of them than others."""
    gaps = (gap for gap in run.gaps() if gap.end_s - gap.start_s > BRIEF_S or gap.kind == Gap.NOT_ANALYSED)
    return run.extent().without(gap for gap in gaps if gap.kind != Gap.SAMPLED)


def _ranked(runs: list[Run]) -> list[Run]:
    """Of a camera, the first watch. Of a file: full scans, the settings asked for last, and the longest."""
    if runs[0].is_camera:
        return sorted(runs, key=lambda run: (_rank(run), run.origin, run.id))
    asked = {_method(run): run.used for run in sorted(runs, key=lambda run: run.used) if run.complete}
    return sorted(
        runs,
        key=lambda run: (
            run.complete,
            not run.is_quick,
            asked.get(_method(run), 0),
            _length_s(run),
            run.used,
            run.id,
        ),
        reverse=True,
    )


def _length_s(run: Run) -> float:
    return (run.span & run.extent()).length_s


def _rank(run: Run) -> int:
    return PREFERRED.index(run.detector) if run.detector in PREFERRED else len(PREFERRED)


def _method(run: Run) -> str:
    return f"{run.fingerprint} {run.settings}"
