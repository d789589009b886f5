"""The vectorised scan against a plain reference, on random models and pictures."""

import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surveil.core.arrays import CELL
from surveil.core.cells import all_cells
from surveil.detectors.faces import scan
from surveil.detectors.faces.features import NOISE, SIDE, Features
from surveil.detectors.faces.model import BRANCH, Chain, PreFilter, Router
from surveil.training.faces import families
from surveil.training.faces.windows import Windows

DOUBT = 2e-3  # A window this near to a decision may fall either way in float32.


def random_features(count, random):
    features = families.build(families.draw(4 * count + 20, random)[:count])
    bias, votes = random.uniform(2, 6, count), random.normal(0, 1, (count, 8))
    return replace(features, weights=features.weights * 2, bias=bias, votes=votes.astype(np.float32))


def random_model(random):
    routing = random_features(1 + 2 * BRANCH, random)
    routing = Features.join(
        [replace(families.build(np.array([[0, 4, 4, 6, 12, 0]])), bias=np.array([0.01])), routing[1:]]
    )
    routing.votes[:] -= routing.votes[:, 2:6].mean(axis=1, keepdims=True)  # So that every route is taken.
    prefilter = PreFilter(random_features(2, random), 1.5, 0.4, 3.0)
    return (
        Router(routing),
        prefilter,
        Chain(random_features(9, random), np.array([2, 5, 9]), np.array([-1.0, -1, -1])),
    )


def plain_values(features, patches):
    patches, values = patches.astype(np.float64), []
    for rects, weights, variance, bias in zip(
        features.rects, features.weights, features.variance, features.bias, strict=True
    ):
        statistic = np.std if variance else np.mean
        parts = [statistic(patches[:, y : y + h, x : x + w], axis=(1, 2)) for x, y, w, h in rects]
        values.append(weights @ parts / np.sqrt(patches.var(axis=(1, 2)) + NOISE) + bias)
    return np.array(values)


def plain_votes(features, patches):
    """Each feature's vote, and whether any value lies on a bin's edge."""
    values = plain_values(features, patches)
    votes = np.take_along_axis(features.votes, np.clip(values, 0, 7).astype(int), axis=1)
    return votes, (np.abs(values - values.round()) < DOUBT).any(axis=0)


def plain_patches(level, places, roll):
    cos, sin = (round(f(math.radians(roll)) * 65536) / 65536 for f in (math.cos, math.sin))
    across = 2 * places[:, 0, None, None] + np.arange(SIDE) - SIDE / 2 + 0.5
    down = 2 * places[:, 1, None, None] + np.arange(SIDE)[:, None] - SIDE / 2 + 0.5
    x, y = np.floor(across * cos - down * sin).astype(int), np.floor(across * sin + down * cos).astype(int)
    return level[y.clip(0, level.shape[0] - 1), x.clip(0, level.shape[1] - 1)]


def plain_scan(level, cells, router, prefilter, chain):
    """{(roll, j, i): score} of the windows that pass, and the set of those that are in doubt."""
    places = np.array([(j, i) for i in range(1, level.shape[0] // 2) for j in range(1, level.shape[1] // 2)])
    places = places[cells[2 * places[:, 1] // CELL, 2 * places[:, 0] // CELL]]
    patches = plain_patches(level, places, 0)
    side = plain_values(router.features[:1], patches)[0]
    votes, unsure = plain_votes(router.features[1:], patches)
    tilted = np.where(side > 0, votes[BRANCH:].sum(0), votes[:BRANCH].sum(0)) > 0
    rolls = np.where(tilted & (patches.std(axis=(1, 2)) > scan.FLAT), 30 * np.sign(side), 0)
    routes = dict(
        zip(map(tuple, places), zip(rolls, unsure | (np.abs(side) < DOUBT), strict=True), strict=True)
    )
    passed, doubtful, reach = {}, set(), max(level.shape)
    for roll in (0, 30, -30):
        grid = (np.arange(-reach, reach)[:, None] + 1j * np.arange(-reach, reach)).ravel()
        turned = grid * np.exp(1j * math.radians(roll)) + (0.5 + 0.5j)
        near = (turned.real > 0) & (turned.imag > 0) & (turned.real < reach / 2) & (turned.imag < reach / 2)
        chosen = []
        for window, at in zip(grid[near], turned[near], strict=True):
            route, doubt = routes.get((int(at.real), int(at.imag)), (None, False))
            key = (roll, int(window.real), int(window.imag))
            if doubt or min(abs(at.real - round(at.real)), abs(at.imag - round(at.imag))) < DOUBT:
                doubtful.add(key)
            elif route is not None and roll in (0, route):
                chosen.append(key)
        patches = plain_patches(level, np.array(chosen).reshape(-1, 3)[:, 1:], roll)
        first, second = plain_values(prefilter.features, patches)
        margins = np.array([first - prefilter.b1, first + prefilter.r * second - prefilter.b2])
        votes, unsure = plain_votes(chain.features, patches)
        scores = votes.cumsum(axis=0)[chain.ends - 1]
        margins = np.vstack(
            [margins, scores - chain.thresholds[:, None], patches.std(axis=(1, 2)) - scan.FLAT]
        )
        for key, score, margin, doubt in zip(chosen, scores[-1], margins.T, unsure, strict=True):
            if doubt or np.abs(margin).min() < DOUBT:
                doubtful.add(key)
            elif margin.min() > 0:
                passed[key] = score
    return passed, doubtful


def compare(seed, width, height, partial):
    random = np.random.default_rng(seed)
    level = cv2.GaussianBlur(random.integers(0, 256, (height, width), np.uint8), (0, 0), 0.8)
    level[: height // 3, : width // 3] = 200
    cells = all_cells(level)
    if partial:
        cells = random.random(cells.shape) < 0.5
        cells[0, 0] = True
    model = random_model(random)
    scanner = scan.Scanner(*model)
    scanner.scan(255 - level, 1.0, all_cells(level))  # Leaves its scratch arrays dirty.
    found = {}
    for x, y, roll, score in scanner.scan(level, 1.0, cells):
        window = (x + 1j * y) * np.exp(-1j * math.radians(roll)) / 2
        key = (int(roll), round(window.real), round(window.imag))
        assert key not in found
        found[key] = score
    expected, doubtful = plain_scan(level, cells, *model)
    assert {key: score for key, score in found.items() if key not in doubtful} == pytest.approx(
        expected, abs=1e-3
    )
    return expected


@settings(max_examples=20)
@given(st.integers(0, 2**32), st.integers(11, 70), st.integers(11, 70), st.booleans())
def test_the_scan_equals_a_plain_reference(seed, width, height, partial):
    compare(seed, width, height, partial)


@pytest.mark.parametrize(("width", "height"), [(300, 30), (30, 300), (270, 262)])
def test_tiles_meet_without_gap_or_overlap(width, height):
    expected = compare(3, width, height, partial=False)
    assert {roll for roll, _, _ in expected} == {0, 30, -30}


def test_training_measures_every_family_as_the_reference_does():
    random = np.random.default_rng(0)
    features, patches = random_features(200, random), random.integers(0, 256, (37, SIDE, SIDE), np.uint8)
    assert set(features.family) == set(range(len(families.FAMILIES)))
    assert Windows(patches).values(features) == pytest.approx(plain_values(features, patches), abs=1e-3)
