"""The bootstrap of fig. 2, and the SVMs that it trains."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from surveil.core.arrays import Array, Parallel
from surveil.detectors.heads.model import RBF, Basis, Svms, kernel_values
from surveil.training.svm import fit_svm

CHUNK, STEPS = 2000, 40
MOST_MOVED, MOST_ROUNDS = 2000, 3
Kernels = tuple[tuple[int, float], ...]
BAG = (
    *((2, gamma) for gamma in (1.5, 3, 6, 12)),
    *((3, gamma) for gamma in (1.5, 3, 6, 12)),
    *((RBF, gamma) for gamma in (1, 1.3, 1.6, 2, 2.5, 3)),
)
"""Each member's degree and gamma."""


@dataclass(frozen=True)
class Goal:
    detection: float
    false: float
    draw: int = 50_000
    """Fig. 2's N."""


@dataclass(frozen=True, eq=False)
class Rows(Parallel):
    inputs: Array
    real: Array

    def through(self, change: Callable[[Array], Array]) -> Self:
        parts = np.array_split(self.inputs, len(self) // CHUNK + 1)
        return type(self)(np.concatenate([change(part) for part in parts]), self.real)


@dataclass(frozen=True)
class Fitted:
    """Its bias is set so that it meets its detection rate."""

    weights: Array
    bias: float
    false_rate: float


def bootstrap(
    rows: Rows, held: Rows, goal: Goal, cost: float, random: np.random.Generator, whiten: Array | None = None
) -> Fitted:
    """Train on a draw, move its mistakes among the other rows across and train again, until the goal is met.

    Both rates are measured on the `held` rows, which nothing learns from. A goal that the SVM cannot reach
    gives its best round. `whiten` is applied to the inputs for fitting, and folded into the weights.
    """
    chosen, rounds = np.zeros(len(rows), bool), []
    for own in (np.flatnonzero(rows.real), np.flatnonzero(~rows.real)):
        chosen[random.choice(own, min(goal.draw // 2, len(own) // 2), replace=False)] = True
    for _ in range(MOST_ROUNDS):
        drawn = rows[chosen]
        weights, intercept = fit_svm(
            drawn.inputs if whiten is None else drawn.inputs @ whiten, drawn.real, cost, STEPS
        )
        weights = weights if whiten is None else whiten @ weights
        scores = held.inputs @ weights
        bias = -float(np.quantile(scores[held.real], 1 - goal.detection))
        rounds.append(Fitted(weights, bias, float((scores[~held.real] + bias > 0).mean())))
        if rounds[-1].false_rate <= goal.false:
            break
        mistakes = np.flatnonzero(~chosen & ((rows.inputs @ weights + intercept > 0) != rows.real))
        chosen[random.permutation(mistakes)[:MOST_MOVED]] = True
    return min(rounds, key=lambda fitted: fitted.false_rate)


def kernel_svms(
    basis: Basis,
    embedded: Sequence[Rows],
    kernels: Kernels,
    reach: int,
    goal: Goal,
    random: np.random.Generator,
    log: Callable[[str], None],
) -> Svms:
    """An SVM for each kernel, with its own draw of the samples, over the first `reach` basis vectors.

    `embedded` is the rows to learn from, and those that are held back.
    """
    vectors, fitted = basis.vectors[:reach], []
    dots = [each.through(lambda part: part @ vectors.T) for each in embedded]
    for degree, gamma in kernels:
        # With this whitening (Nystrom's), a linear SVM is the kernel SVM that is confined to the basis.
        values, axes = np.linalg.eigh(kernel_values(vectors @ vectors.T, degree, gamma).astype(np.float64))
        whiten = (axes / np.sqrt(np.maximum(values, 1e-3))).astype(np.float32)
        rows, held = (each.through(partial(kernel_values, degree=degree, gamma=gamma)) for each in dots)
        fitted.append(bootstrap(rows, held, goal, 2, random, whiten))
        log(f"{kernel_name(degree, gamma)}: {goal.detection:.1%} found, {fitted[-1].false_rate:.1%} false")
    degrees, gammas = np.array(kernels).T
    weights, biases = (
        np.stack([each.weights for each in fitted]),
        np.array([each.bias for each in fitted], np.float32),
    )
    return Svms(degrees.astype(int), gammas, weights, biases)


def kernel_name(degree: int, gamma: float) -> str:
    return f"{'RBF' if degree == RBF else f'degree {degree}'}, gamma {gamma:g}"
