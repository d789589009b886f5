"""Scores detections against labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surveil.core import boxes
from surveil.core.arrays import Array

FALSE, DROPPED = -1, -2


def centre_fit(found: Array, labels: Array) -> Array:
    """Above 0 where a box (rows) fits a label (columns) by the centre rule; the nearer, the higher."""
    longer = labels[:, 2:].max(axis=1)[None]
    apart = np.linalg.norm(boxes.centres(found)[:, None] - boxes.centres(labels)[None], axis=2) / longer
    ratio = found[:, 2:].max(axis=1)[:, None] / longer
    return np.where((apart <= 0.5) & (ratio >= 0.5) & (ratio <= 2), 1 - apart, 0)


def claim(found: Array, scores: Array, labels: Array, counted: Array, rule: str) -> Array:
    """The label that each detection claims, best score first; or FALSE, or DROPPED on an uncounted label."""
    near = centre_fit(found, labels)
    fit = near
    if rule == "iou":
        fit = boxes.iou(found, labels)
        fit[fit < 0.5] = 0
    fit = fit * counted
    claims = np.where((near[:, ~counted] > 0).any(axis=1), DROPPED, FALSE)
    ranking = np.argsort(-scores, kind="stable")
    for row in ranking[fit[ranking].any(axis=1)]:
        best = fit[row].argmax()
        if fit[row, best] > 0:
            claims[row] = best
            fit[:, best] = 0
    return claims


@dataclass(frozen=True, eq=False)
class Curve:
    """Every true and false detection over a set, best first."""

    scores: Array
    true: Array
    labels: int

    @classmethod
    def of(cls, scores: Sequence[Array], claims: Sequence[Array], labels: int) -> Curve:
        """From each picture's scores and claims."""
        score, claimed = np.concatenate(scores), np.concatenate(claims)
        ranking = np.argsort(-score, kind="stable")
        ranking = ranking[claimed[ranking] != DROPPED]
        return cls(score[ranking], claimed[ranking] >= 0, labels)

    @cached_property
    def recall(self) -> Array:
        return np.cumsum(self.true) / max(self.labels, 1)

    @cached_property
    def false(self) -> Array:
        return np.cumsum(~self.true)

    @cached_property
    def precision(self) -> Array:
        return np.cumsum(self.true) / np.arange(1, len(self.true) + 1)

    @property
    def average_precision(self) -> float:
        """The area under the all-point interpolated precision-recall curve."""
        envelope = np.maximum.accumulate(self.precision[::-1])[::-1]
        return float(envelope[self.true].sum() / max(self.labels, 1))

    def score_at(self, false: int) -> float:
        """Scores above this give at most so many false detections."""
        wrong = self.scores[~self.true]
        return float(wrong[false]) if len(wrong) > false else -np.inf

    def recall_at(self, false: int) -> float:
        return float(self.true[self.scores > self.score_at(false)].sum() / max(self.labels, 1))
