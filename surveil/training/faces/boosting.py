"""Real AdaBoost over Haar-like features, with a histogram of eight bins as the weak learner."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from surveil.core.arrays import Array
from surveil.detectors.compiled import kernel
from surveil.detectors.faces.features import BINS, Features
from surveil.training.faces import families
from surveil.training.faces.windows import Windows

POOL_ROUNDS = 12  # Rounds before the pool of features is drawn again.
SMOOTHING = 0.002  # Added to each bin's weight, which sums to 1 a class, so that no vote is extreme.
SHRINK = 0.8


def boost(
    positives: Array, negatives: Array, weights: Array, pool: int, random: np.random.Generator
) -> Iterator[Features]:
    """Weak learners without end, one at a time. `weights` are the positives' and then the negatives'.

    Each round takes the best of a random pool and then climbs among its neighbours, which finds about what
    a search of all the million features would.
    """
    windows, split = Windows(np.concatenate([positives, negatives])), len(positives)
    sample = Windows(
        np.concatenate([positives[:: split // 400 + 1], negatives[:: len(negatives) // 400 + 1]])
    )
    weights = weights.astype(np.float32)
    genes = families.draw(pool, random)
    while True:
        bins = _binned(genes, windows, sample)[1]
        for _ in range(POOL_ROUNDS):
            weights[:split] /= weights[:split].sum()
            weights[split:] /= weights[split:].sum()
            ranking = np.argsort(_loss(_histograms(bins, weights, split)))
            best = genes[ranking[:4]]
            for _ in range(2):
                near = families.vary(best, 8 + pool // 24, random)
                features, near_bins = _binned(near, windows, sample)
                histograms = _histograms(near_bins, weights, split)
                order = np.argsort(_loss(histograms))
                best, winner = near[order[:2]], order[0]
            face, other = histograms[winner] + SMOOTHING
            votes = (SHRINK * 0.5 * np.log(face / other)).astype(np.float32)
            weights[:split] *= np.exp(-votes)[near_bins[winner, :split]]
            weights[split:] *= np.exp(votes)[near_bins[winner, split:]]
            yield replace(features[[winner]], votes=votes[None])
        genes = np.concatenate([genes[ranking[: pool // 4]], families.draw(pool - pool // 4, random)])


def _binned(genes: Array, windows: Windows, sample: Windows) -> tuple[Features, Array]:
    """The features, scaled so that their usual values span the bins, and each window's bin."""
    features = families.build(genes)
    low, high = np.quantile(sample.values(features), [0.03, 0.97], axis=1)
    gain = ((BINS - 1) / np.maximum(high - low, 1e-3)).astype(np.float32)
    features = replace(
        features, weights=features.weights * gain[:, None], bias=(0.5 - low * gain).astype(np.float32)
    )
    bins = np.empty((len(genes), windows.count), np.uint8)
    for first in range(0, len(genes), 8):
        values = windows.values(features[first : first + 8])
        bins[first : first + 8] = np.clip(values, 0, BINS - 1, out=values)
    return features, bins


def _loss(histograms: Array) -> Array:
    return np.sqrt(histograms[:, 0] * histograms[:, 1]).sum(axis=1)


@kernel
def _histograms(bins: Array, weights: Array, split: int) -> Array:
    """The weight in each feature's bins, by class. Three features share a pass, in one joint histogram."""
    histograms = np.zeros((len(bins), 2, BINS), np.float32)
    last = len(bins) - 1
    codes = np.empty(len(weights), np.uint16)
    for first in range(0, len(bins), 3):
        a, b, c = bins[first], bins[min(first + 1, last)], bins[min(first + 2, last)]
        for n in range(len(codes)):
            codes[n] = a[n] + BINS * (b[n] + BINS * (c[n] + BINS * (n >= split)))
        joint = np.zeros(2 * BINS**3, np.float32)
        for n in range(len(codes)):
            joint[codes[n]] += weights[n]
        for feature in range(first, min(first + 3, len(bins))):
            for code in range(len(joint)):
                histograms[feature, code // BINS**3, (code >> 3 * (feature - first)) % BINS] += joint[code]
    return histograms
