"""Scores a scene's results: F1 and IDF1 against its boxes, its spans, its count and its crossings."""

import logging
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from surveil.analysis.block import Block
from surveil.analysis.lines import CrossingFinder
from surveil.config.shapes import Line
from surveil.core import boxes
from surveil.core.arrays import Array
from surveil.core.results import FrameResult
from surveil.evaluation.scenes import Scene

MIN_IOU = 0.5

log = logging.getLogger(__name__)


class SceneScore(NamedTuple):
    """`None` where the scene has no such labels."""

    scene: str
    frames: int
    tracks: int
    f1: float | None = None
    idf1: float | None = None
    seen: float | None = None
    false_frames: int | None = None
    count_accuracy: float | None = None
    crossings: int | None = None
    expected_crossings: int | None = None


def score_scene(scene: Scene, results: Sequence[FrameResult]) -> SceneScore:
    frames = [first for first, _ in (*scene.present, *scene.absent)] + (
        [] if scene.labels is None else [scene.labels[:, 0].max(initial=0)]
    )
    if max(frames, default=0) > results[-1].frame:
        log.warning(
            "%s: it has labels past its last frame, %d. Are they this video's?", scene.name, results[-1].frame
        )
    occupied = {result.frame for result in results if result.count}
    present, absent = (
        [
            frame in occupied
            for first, last in spans
            for frame in range(first, min(last, results[-1].frame) + 1)
        ]
        for spans in (scene.present, scene.absent)
    )
    tracks = len({track for result in results for track in result.tracks.tolist()})
    f1, idf1 = (None, None) if scene.labels is None else box_scores(scene.labels, results)
    seen, false = float(np.mean(present)) if present else None, sum(absent) if absent else None
    if scene.people == 0:
        false = len(occupied)
    accuracy = float(np.mean([result.count == scene.people for result in results])) if scene.people else None
    crossings = count_crossings(scene.line, results) if scene.line else None
    return SceneScore(
        scene.name, len(results), tracks, f1, idf1, seen, false, accuracy, crossings, scene.crossings
    )


def count_crossings(line: Line, results: Sequence[FrameResult]) -> int:
    finder, block = CrossingFinder(line), Block.of(results)
    finder.add(block)
    return sum(len(finder.take(track)) for track, _ in block.paths())


def box_scores(labels: Array, results: Sequence[FrameResult]) -> tuple[float, float]:
    """F1, and IDF1 (Ristani et al.), for which a track may stand for one labelled person over the scene."""
    pairs, reported, together = 0, 0, Counter[tuple[int, int]]()
    labels = labels[np.argsort(labels[:, 0], kind="stable")]
    for result in results:
        own = labels[slice(*np.searchsorted(labels[:, 0], [result.frame, result.frame + 1]))]
        overlaps, counted = boxes.iou(result.detections.boxes, own[:, 2:6]), own[:, 6] > 0
        fits = overlaps >= MIN_IOU
        rows, columns = linear_sum_assignment(overlaps * fits, maximize=True)
        paired = fits[rows, columns]
        dropped = rows[paired & ~counted[columns]]
        pairs, reported = pairs + int(paired.sum()) - len(dropped), reported + result.count - len(dropped)
        fits[dropped] = False
        rows, columns = np.nonzero(fits & counted)
        together.update(zip(result.tracks[rows].tolist(), own[columns, 1].tolist(), strict=True))
    tracks, people = (np.unique([pair[n] for pair in together], return_inverse=True)[1] for n in (0, 1))
    shared = np.zeros((tracks.max(initial=0) + 1, people.max(initial=0) + 1))
    shared[tracks, people] = list(together.values())
    total = max(reported + int(labels[:, 6].sum()), 1)
    return 2 * pairs / total, 2 * float(shared[linear_sum_assignment(shared, maximize=True)].sum()) / total


def overall(scores: Sequence[SceneScore]) -> dict[str, Any]:
    """Each figure's mean over the scenes that have it, and the scenes with a false person."""
    known = {
        name: [getattr(each, name) for each in scores if getattr(each, name) is not None]
        for name in ("f1", "idf1", "seen", "count_accuracy")
    }
    means = {name: float(np.mean(values)) if values else None for name, values in known.items()}
    pairs = [
        (score.crossings or 0, score.expected_crossings)
        for score in scores
        if score.expected_crossings is not None
    ]
    errors, total = (
        sum(abs(counted - expected) for counted, expected in pairs),
        sum(pair[1] for pair in pairs),
    )
    means["crossing_error"] = errors / max(total, 1) if pairs else None
    return means | {"false_scenes": [each.scene for each in scores if each.false_frames]}
