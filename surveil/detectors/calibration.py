"""Turns a candidate's evidence into the chance that it is real."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from surveil.core.arrays import Array
from surveil.detectors.candidates import Candidates
from surveil.detectors.modelfile import Stored


@dataclass(frozen=True, eq=False)
class Calibration(Stored):
    """A logistic regression on the last few opinions, fitted on the development split."""

    weights: Array
    bias: float

    shapes: ClassVar = {"weights": ("opinions",)}

    @classmethod
    def none(cls) -> Calibration:
        """The last opinion stands as it is."""
        return cls(np.ones(1, np.float32), 0.0)

    def __call__(self, candidates: Candidates) -> Candidates:
        """The candidates with their log-odds as the score."""
        return candidates.judged(self.weigh(candidates.evidence))

    def weigh(self, evidence: Array) -> Array:
        """Return the logit for each row of `evidence`, from its last columns."""
        return evidence[:, -len(self.weights) :] @ self.weights + self.bias


def chance(scores: Array) -> Array:
    """From log-odds."""
    return (0.5 + 0.5 * np.tanh(scores.astype(np.float64) / 2)).astype(np.float32)


def log_odds(chances: Array | float) -> Array:
    return np.log(chances) - np.log1p(np.negative(chances))
