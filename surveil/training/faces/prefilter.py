"""Trains the linear pre-filter (eq. 3)."""

import itertools
from dataclasses import replace

import numpy as np
from sklearn.svm import LinearSVC

from surveil.core.arrays import Array
from surveil.detectors.faces.model import PreFilter
from surveil.training.faces import families
from surveil.training.faces.windows import Windows, best_of_views
from surveil.training.mining import threshold_losing

SAMPLE = 4000
SHORTLIST = 24


def train_prefilter(
    faces: Array, views: Array, others: Array, loss: float, random: np.random.Generator
) -> PreFilter:
    """The two features, and the line over them, that pass the fewest `others` at this loss of faces."""
    faces, others = faces[:SAMPLE], others[: 2 * SAMPLE]
    both, checks = Windows(np.concatenate([faces, others])), Windows(views)
    is_face = np.arange(both.count) < len(faces)
    features = families.build(families.draw(SAMPLE, random))
    values = both.values(features)
    signs = np.sign(values[:, is_face].mean(axis=1) - values[:, ~is_face].mean(axis=1))
    scale = signs / (values.std(axis=1) + 1e-6)
    features, values = replace(features, weights=features.weights * scale[:, None]), values * scale[:, None]
    # A tie passes, or a feature that is the same in every window would seem the best.
    passed = (values[:, ~is_face] >= np.quantile(values[:, is_face], 0.03, axis=1)[:, None]).mean(axis=1)
    shortlist = _unlike(values, np.argsort(passed))

    options = []
    for pair in map(list, itertools.combinations(shortlist, 2)):
        line = LinearSVC(dual=False, class_weight={True: 10, False: 1}).fit(values[pair].T, is_face).coef_[0]
        if abs(line[1]) > abs(line[0]):  # So that r lies between -1 and 1.
            pair, line = pair[::-1], line[::-1]
        first, second = checks.values(features[pair])
        r = float(line[1] / line[0])
        b1 = threshold_losing(best_of_views(first), loss / 3)
        b2 = threshold_losing(best_of_views(np.where(first > b1, first + r * second, -np.inf)), 2 * loss / 3)
        options.append(PreFilter(features[pair], b1, r, b2))
    return min(options, key=lambda option: both.prefiltered(option)[~is_face].mean())


def _unlike(values: Array, ranking: Array) -> list[int]:
    """The best features, without near copies of better ones."""
    chosen = [ranking[0]]
    for feature in ranking[1:]:
        if np.abs(np.corrcoef(values[[feature, *chosen], ::8])[0, 1:]).max() < 0.8:
            chosen.append(feature)
        if len(chosen) == SHORTLIST:
            break
    return chosen
