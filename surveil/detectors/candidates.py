"""What passes from stage to stage inside a detector."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from surveil.core import boxes
from surveil.core.arrays import Array, Boxes, Parallel
from surveil.detectors.compiled import kernel


@dataclass(frozen=True, eq=False)
class Candidates(Parallel):
    poses: Array
    """A float32 row each: centre x, centre y, width, height, roll."""
    evidence: Array
    """A column for each opinion so far. The last is the one that ranks."""

    @classmethod
    def from_rows(cls, parts: list[Array]) -> Candidates:
        """From a scan's rows of a pose and a score."""
        rows = np.concatenate([np.zeros((0, 6), np.float32), *parts], dtype=np.float32)
        return cls(np.ascontiguousarray(rows[:, :5]), rows[:, 5:])

    @property
    def scores(self) -> Array:
        return self.evidence[:, -1]

    @property
    def boxes(self) -> Boxes:
        return boxes.around(self.poses[:, :2], self.poses[:, 2:4])

    def judged(self, scores: Array, poses: Array | None = None) -> Candidates:
        """The same candidates with one more opinion, and perhaps corrected."""
        evidence = np.column_stack([self.evidence, scores.astype(np.float32)])
        return Candidates(self.poses if poses is None else poses, evidence)


def group(candidates: Candidates, overlap: float, sharpness: float = 1.0) -> Candidates:
    """Merge each best window with those that overlap it, into their mean weighted by score.

    The evidence gains the log of how many agreed, before the score.
    """
    leaders, owners = _gather(candidates, overlap, np.inf)
    weights = np.exp(sharpness * (candidates.scores - candidates.scores[owners]))
    sums = [np.bincount(owners, weights * column, len(owners))[leaders] for column in candidates.poses.T]
    poses = np.column_stack(sums) / np.bincount(owners, weights, len(owners))[leaders, None]
    agreed = np.log(np.bincount(owners, minlength=len(owners))[leaders], dtype=np.float32)
    evidence = np.insert(candidates.evidence[leaders], -1, agreed, axis=1)
    return Candidates(poses.astype(np.float32), evidence)


def suppress(candidates: Candidates, overlap: float, inside: float = np.inf) -> Candidates:
    """Best first, without those that a better one overlaps (by IoU), or that hold it or lie in it."""
    return candidates[distinct(candidates, overlap, inside)]


def distinct(candidates: Candidates, overlap: float, inside: float = np.inf) -> Array:
    """The rows that `suppress` keeps."""
    return _gather(candidates, overlap, inside)[0]


def _gather(candidates: Candidates, overlap: float, inside: float) -> tuple[Array, Array]:
    ranking = np.argsort(-candidates.scores, kind="stable")
    downwards = np.argsort(candidates.poses[:, 1], kind="stable")
    owners = _claim(candidates.poses, ranking, downwards, overlap, inside)
    return ranking[owners[ranking] == ranking], owners


@kernel
def _claim(poses: Array, ranking: Array, downwards: Array, overlap: float, inside: float) -> Array:
    owners = np.full(len(poses), -1, np.intp)
    xs, ys, widths = poses[downwards, 0], poses[downwards, 1], poses[downwards, 2]
    # Only a band of rows can hold a match, which keeps a large picture from costing the square of its area.
    tallest = poses[:, 3].max() if len(poses) else 0
    for a in ranking:
        if owners[a] >= 0:
            continue
        owners[a] = a
        x, y, w, h = poses[a, 0], poses[a, 1], poses[a, 2], poses[a, 3]
        reach = (h + tallest) / 2 if inside < 1 else h * (0.5 / overlap - 0.45)
        for at in range(np.uintp(np.searchsorted(ys, y - reach)), np.uintp(np.searchsorted(ys, y + reach))):
            if abs(xs[at] - x) * np.float32(2) >= w + widths[at]:
                continue
            b = downwards[at]
            other_w, other_h = poses[b, 2], poses[b, 3]
            across = min((w + other_w) / 2 - abs(poses[b, 0] - x), w, other_w)
            if owners[b] >= 0:
                continue
            shared = across * min((h + other_h) / 2 - abs(ys[at] - y), h, other_h)
            area, other = w * h, other_w * other_h
            if shared > overlap * (area + other - shared) or shared > inside * min(area, other):
                owners[b] = a
    return owners
