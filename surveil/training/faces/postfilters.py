"""Trains the colour filter and the SVM filter (section II-D)."""

import math

import numpy as np
from scipy.sparse.linalg import LinearOperator
from sklearn.svm import LinearSVC

from surveil.core.arrays import Array
from surveil.detectors.faces.colour import ColourFilter, luma_and_chroma, terms
from surveil.detectors.faces.features import SIDE
from surveil.detectors.faces.wavelet_svm import KEPT, HybridSvm
from surveil.training.svm import fit_svm

BAND_SHARES = np.array([1.0, 0.7, 0.7, 0.35])
"""Eq. 10's s, for sub-bands of unit energy: the finest detail is the noisiest. Its r is 1."""
COST, STEPS = 0.15, 80
CHUNK = 512  # Windows whose terms stay in the processor's cache.


def train_colour(faces: Array, others: Array, random: np.random.Generator) -> ColourFilter:
    """From BGR windows. It rejects nothing until it is given a threshold."""
    middles = faces[:, SIDE // 2 - 2 : SIDE // 2 + 3, SIDE // 2 - 4 : SIDE // 2 + 4]
    samples = [random.choice(pixels.reshape(-1, 3), 20_000) for pixels in (middles, others)]
    inputs = terms(luma_and_chroma(np.concatenate(samples))[1])
    svm = LinearSVC(dual=False, fit_intercept=False).fit(inputs, np.arange(len(inputs)) < len(samples[0]))
    skin = terms(luma_and_chroma(faces[:4000].reshape(-1, 3))[1]) @ svm.coef_[0] > 0
    often = skin.reshape(-1, SIDE * SIDE).mean(axis=0)
    return ColourFilter(svm.coef_[0], np.sort(np.argsort(-often)[: SIDE * SIDE // 2]), -1e6)


def band_scales(bands: Array) -> Array:
    return (BAND_SHARES / (bands**2).sum(axis=2).mean(axis=1)).astype(np.float32)


def train_hybrid(bands: Array, is_face: Array, cost: float = COST) -> HybridSvm:
    """Eq. 10's (s u.v + 1)^2 is a dot product of s uu' and root(2s) u, so the SVM is linear in those."""
    axes = np.linalg.eigh(bands.transpose(0, 2, 1) @ bands)[1]  # Turned so, the terms hardly correlate.
    axes *= np.sqrt(band_scales(bands))[:, None, None]
    turned, shape = bands @ axes, (len(bands), KEPT + 1, KEPT)
    parts = [slice(first, first + CHUNK) for first in range(0, len(is_face), CHUNK)]

    def svm(weights: Array, bias: float = 0.0) -> HybridSvm:
        return HybridSvm(weights.reshape(shape)[:, :-1], weights.reshape(shape)[:, -1] * 2**0.5, bias)

    def scores(weights: Array) -> Array:
        return np.concatenate([svm(weights).scores(turned[:, part]) for part in parts])

    def sums(shares: Array) -> Array:
        summed = np.zeros(shape, np.float32)
        for part in parts:
            weighted = turned[:, part] * shares[part, None]
            summed[:, :-1] += weighted.transpose(0, 2, 1) @ turned[:, part]
            summed[:, -1] += shares[part] @ turned[:, part] * 2**0.5
        return summed.ravel()

    products = LinearOperator((len(is_face), math.prod(shape)), scores, sums, dtype=np.float32)
    fitted = svm(*fit_svm(products, is_face, cost, STEPS))
    forms = axes @ fitted.forms @ axes.transpose(0, 2, 1)
    return HybridSvm(forms, (axes @ fitted.linear[..., None])[..., 0], fitted.bias)
