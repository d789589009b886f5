"""Finds the reduced basis that the kernel SVMs share in place of their support vectors."""

from dataclasses import replace

import numpy as np
from sklearn.cluster import MiniBatchKMeans
from sklearn.decomposition import PCA

from surveil.core.arrays import Array
from surveil.detectors.heads.model import RBF, Basis, kernel_values

COMPONENTS = 176
GAMMA = 1.6
BATCH = 1024
RATE, WEIGHT_RATE = 0.004, 0.02


def reduced_basis(
    rows: Array, real: Array, reaches: tuple[int, ...], steps: int, random: np.random.Generator
) -> Basis:
    """Cluster centres, moved to where an SVM has most use for them.

    The first `reach` vectors serve well alone, for each of `reaches`: an early layer can stop there.
    """
    seed, sample = int(random.integers(2**31)), random.permutation(len(rows))[:50_000]
    pca = PCA(min(COMPONENTS, len(sample)), random_state=seed).fit(rows[sample])
    # Half whitened: the first few components would otherwise decide every kernel.
    projection = (pca.components_.T / (pca.explained_variance_ + 1e-9) ** 0.25).astype(np.float32, order="C")
    basis = Basis(pca.mean_.astype(np.float32), projection, projection[:0])
    embedded = basis.embed(rows)
    clusters = MiniBatchKMeans(
        max(reaches), init="random", n_init=1, batch_size=4096, max_iter=5, random_state=seed
    )
    centres = _unit(clusters.fit(embedded[sample]).cluster_centers_.astype(np.float32))
    return replace(basis, vectors=_descend(centres, embedded, real, reaches, steps, random))


def _unit(vectors: Array) -> Array:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9)


def _descend(
    vectors: Array,
    embedded: Array,
    real: Array,
    reaches: tuple[int, ...],
    steps: int,
    random: np.random.Generator,
) -> Array:
    """Adam on the squared hinge loss of one RBF SVM for each reach, over its weights and the vectors."""
    within = np.arange(len(vectors))[:, None] < reaches
    weights, biases = np.zeros(within.shape, np.float32), np.zeros(len(reaches), np.float32)
    moments = [np.zeros((2, *each.shape), np.float32) for each in (vectors, weights, biases)]
    signs = np.where(real, 1, -1).astype(np.float32)[:, None]
    for step in range(steps):
        rows = random.integers(len(embedded), size=BATCH)
        batch = embedded[rows]
        values = kernel_values(batch @ vectors.T, RBF, GAMMA)
        pull = signs[rows] * np.maximum(1 - signs[rows] * (values @ weights + biases), 0)
        along = ((pull @ weights.T) * values).T @ batch
        along -= vectors * (along * vectors).sum(axis=1, keepdims=True)  # They stay on the unit sphere.
        pace = min(step / 200, 1 - step / steps)
        vectors = _unit(vectors + RATE * pace * _adam(along, moments[0]))
        weights += WEIGHT_RATE * pace * _adam(values.T @ pull * within, moments[1])
        biases += WEIGHT_RATE * pace * _adam(pull.sum(axis=0), moments[2])
    return vectors


def _adam(slope: Array, moments: Array) -> Array:
    """The direction of one step. PyTorch has this, but `--paper` trains without it."""
    moments[0] += 0.1 * (slope - moments[0])
    moments[1] += 0.02 * (slope * slope - moments[1])
    return moments[0] / (np.sqrt(moments[1]) + 1e-8)
