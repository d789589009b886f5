"""Fits an SVM in the primal, which takes far more samples than solvers of the dual can."""

import numpy as np
from scipy.optimize import minimize
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from surveil.core.arrays import Array

PROBES = 24


def fit_svm(inputs: Array | LinearOperator, real: Array, cost: float, steps: int) -> tuple[Array, float]:
    """The weights and the bias that minimise half the weights' squared norm plus `cost` x squared hinges.

    `inputs` has a float32 row for each sample. L-BFGS is quick only on centred columns of like spread.
    """
    table, signs = aslinearoperator(inputs), np.where(real, 1, -1).astype(np.float32)
    mean = table.rmatvec(np.full(len(real), 1 / len(real), np.float32))
    # An operator's columns cannot be read, so their spread is estimated from random sums.
    probes = np.random.default_rng(0).standard_normal((PROBES, len(real)), np.float32)
    spread = np.mean([table.rmatvec(probe - probe.mean()) ** 2 for probe in probes], axis=0)
    units = 1 / np.sqrt(np.append(1 + cost * spread, cost * len(real)))

    def objective(scaled: Array) -> tuple[float, Array]:
        weights, bias = np.split((scaled * units).astype(np.float32), [-1])
        hinges = np.maximum(1 - signs * (table.matvec(weights) + (bias - mean @ weights)), 0)
        pull = 2 * cost * signs * hinges
        slope = np.append(weights - table.rmatvec(pull) + mean * pull.sum(), -pull.sum())
        return weights @ weights / 2 + cost * np.square(hinges, dtype=float).sum(), slope * units

    best = minimize(objective, np.zeros(len(units)), jac=True, method="L-BFGS-B", options={"maxfun": steps})
    weights, bias = np.split((best.x * units).astype(np.float32), [-1])
    return weights, float(bias[0] - mean @ weights)
