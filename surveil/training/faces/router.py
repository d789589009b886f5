"""Trains the roll estimator (section III-A)."""

import itertools
from dataclasses import replace

import numpy as np

from surveil.core.arrays import Array
from surveil.detectors.faces.features import Features
from surveil.detectors.faces.model import BRANCH, Router
from surveil.detectors.octaves import to_grey
from surveil.training.augment import jitter, mirror
from surveil.training.dataset import Dataset
from surveil.training.faces import families
from surveil.training.faces.boosting import boost
from surveil.training.faces.windows import PIXEL, Windows, draw_faces, face_crops

UPRIGHT = 15
UPRIGHT_KEPT = 0.93
"""Most faces are upright, and the chain copes with some tilt, so doubtful windows stay upright."""


def rolled_faces(dataset: Dataset, count: int, random: np.random.Generator) -> tuple[Array, Array]:
    """Windows on faces, and the roll that each shows, evenly from -45 to 45 degrees."""
    faces = draw_faces(dataset, count, random)
    regions = jitter(faces, random, shift=PIXEL, scale=1.1, roll=45)
    crops = face_crops(dataset, regions, random)
    rolls = np.nan_to_num(faces.poses[:, 4]) - regions.poses[:, 4]
    rolls[mirror(crops, random)] *= -1
    return to_grey(crops), rolls


def train_router(dataset: Dataset, count: int, random: np.random.Generator) -> Router:
    patches, rolls = rolled_faces(dataset, count, random)
    root = _root(patches[np.abs(rolls) > UPRIGHT][:6000], rolls[np.abs(rolls) > UPRIGHT][:6000], random)
    clockwise = Windows(patches).values(root)[0] > 0
    branches = [
        _branch(patches[side], sign * rolls[side], random)
        for side, sign in ((~clockwise, -1), (clockwise, 1))
    ]
    return Router(Features.join([root, *branches]))


def routes(router: Router, patches: Array) -> Array:
    """-1, 0 or 1 for each window: anticlockwise, upright or clockwise."""
    windows = Windows(patches)
    clockwise = windows.values(router.features[:1])[0] > 0
    votes = np.where(
        clockwise,
        windows.votes(router.features[1 + BRANCH :]),
        windows.votes(router.features[1 : 1 + BRANCH]),
    )
    return np.where(votes > 0, np.where(clockwise, 1, -1), 0)


def _root(patches: Array, rolls: Array, random: np.random.Generator) -> Features:
    """The one feature that best tells the two directions apart."""
    windows, genes = Windows(patches), families.draw(4000, random)
    for _ in range(5):
        values = windows.values(families.build(genes))
        middles = np.median(values, axis=1)
        lead = ((values > middles[:, None]) == (rolls > 0)).mean(axis=1) - 0.5
        ranking = np.argsort(-np.abs(lead))
        best, sign = ranking[:1], np.sign(lead[ranking[0]])
        feature = families.build(genes[best])
        genes = families.vary(genes[ranking[:20]], 400, random)
    return replace(feature, weights=feature.weights * sign, bias=-middles[best] * sign)


def _branch(patches: Array, rolls: Array, random: np.random.Generator) -> Features:
    """Six features whose votes sum to over 0 for a window tilted in this branch's direction."""
    tilted, upright = patches[rolls > UPRIGHT + 5], patches[np.abs(rolls) <= UPRIGHT]
    learners = boost(tilted, upright, np.ones(len(tilted) + len(upright)), 4000, random)
    features = Features.join(list(itertools.islice(learners, BRANCH)))
    threshold = np.quantile(Windows(upright).votes(features), UPRIGHT_KEPT)
    return replace(features, votes=features.votes - np.float32(threshold / BRANCH))
