"""Kernels and shared parts, each against a plain reference."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surveil import HeadDetector
from surveil.core import boxes
from surveil.detectors.candidates import Candidates, group, suppress
from surveil.detectors.faces.wavelet_svm import KEPT, normalise, sub_bands
from surveil.detectors.heads import channels
from surveil.detectors.octaves import Framing, Octaves
from surveil.detectors.verifier import corrected
from surveil.training.faces.postfilters import band_scales, train_hybrid

seeds = st.integers(0, 2**32).map(np.random.default_rng)


def random_poses(count, random):
    sizes = random.uniform(20, 45, (count, 1)) * (0.8, 1)
    return np.hstack([random.uniform(0, 150, (count, 2)), sizes, random.uniform(-40, 40, (count, 1))]).astype(
        np.float32
    )


@given(seeds, st.sampled_from([(), (3,)]), st.sampled_from([40, 43]))
def test_crops_equal_an_affine_warp(random, channels, side):
    image = cv2.GaussianBlur(random.integers(0, 256, (120, 140, *channels), np.uint8), (0, 0), 1.5)
    pose = random_poses(1, random)
    x, y, _, height, roll = pose[0].tolist()
    framing = Framing(side, 1.5, 0.2)
    turn = np.exp(1j * np.radians(roll)) * height * 1.5 / side
    origin = complex(x - 0.5, y - 0.5) + turn * complex((1 - side) / 2, (1 - side) / 2 + 0.2 * side / 1.5)
    matrix = np.array([[turn.real, -turn.imag, origin.real], [turn.imag, turn.real, origin.imag]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    expected = cv2.warpAffine(image, matrix, (side, side), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    assert np.abs(Octaves(image).crops(pose, framing)[0].astype(int) - expected).max() <= 2


def test_a_large_crop_averages_fine_detail_away():
    stripes = np.tile(np.array([0, 255], np.uint8).repeat(3).reshape(1, 2, 3), (400, 200, 1))
    crop = Octaves(stripes).crops(np.array([[200, 200, 150, 190, 0]], np.float32), Framing(20, 1.2))
    assert np.abs(crop.astype(int) - 128).max() <= 1


@given(seeds, st.sampled_from([0.3, 0.45, 0.5]), st.sampled_from([0.7, np.inf]))
def test_suppression_equals_the_quadratic_rule(random, overlap, inside):
    found = Candidates(random_poses(60, random), random.random((60, 1), np.float32))
    shared, areas = boxes.intersections(found.boxes, found.boxes), boxes.areas(found.boxes)
    clash = (boxes.iou(found.boxes, found.boxes) > overlap) | (
        shared > inside * np.minimum.outer(areas, areas)
    )
    kept = []
    for row in np.argsort(-found.scores):
        if not clash[row, kept].any():
            kept.append(row)
    assert suppress(found, overlap, inside).poses.tolist() == found.poses[kept].tolist()


def test_a_group_is_the_mean_of_its_windows_and_counts_them():
    rows = np.array([[50, 50, 20, 20, 0, 1], [52, 50, 20, 20, 30, 1], [200, 50, 20, 20, 0, 0.5]])
    groups = group(Candidates.from_rows([rows]), overlap=0.5)
    assert groups.poses.tolist() == [[51, 50, 20, 20, 15], [200, 50, 20, 20, 0]]
    assert groups.evidence == pytest.approx(np.array([[np.log(2), 1], [0, 0.5]]))


@given(seeds)
def test_corrections_are_undone_by_corrected(random):
    poses, truths = random_poses(5, random), random_poses(5, random)
    truths[:, 2:4] = poses[:, 2:4] * random.uniform(0.7, 1.4, (5, 2))
    assert corrected(
        poses, pytest.importorskip("surveil.training.verifier.task").corrections(poses, truths)
    ) == pytest.approx(truths, abs=1e-2)


def test_the_quadratic_forms_are_the_svm_with_the_hybrid_kernel():
    """At the optimum, an SVM is its kernel summed over the samples, each weighed by its hinge."""
    patches = np.random.default_rng(0).integers(0, 256, (67, 20, 20), np.uint8)
    bands, signs, cost = sub_bands(patches), np.resize([1, -1], 60), 0.5
    svm, scales = train_hybrid(learnt := bands[:, :60], signs > 0, cost), band_scales(learnt)
    assert bands.shape == (4, 67, KEPT) and KEPT == 82
    alphas = 2 * cost * signs * np.maximum(1 - signs * svm.scores(learnt), 0)
    kernel = sum((scale * a @ b.T + 1) ** 2 for a, b, scale in zip(bands, learnt, scales, strict=True))
    assert svm.scores(bands) == pytest.approx(kernel @ alphas + svm.bias, abs=0.01)


def test_the_mean_margin_equals_that_of_the_bags_members():
    model, random = HeadDetector().model, np.random.default_rng(0)
    basis = model.wide_basis or model.basis
    embedded = np.vstack(
        [basis.vectors[:20], basis.embed(random.normal(size=(20, len(basis.mean))).astype("f4"))]
    )
    expected = model.bag.margins(basis, embedded).mean(axis=0)
    assert model.bag.mean_margins(basis, embedded) == pytest.approx(expected, abs=0.002)


def test_preprocessing_ignores_a_lighting_slope_contrast_and_the_corners():
    patch = np.random.default_rng(0).integers(0, 60, (1, 20, 20), np.uint8)
    relit = (2 * patch + 3 * np.arange(20) + 2 * np.arange(20)[:, None]).astype(np.uint8)
    relit[0, :2, :2] = relit[0, -2:, -2:] = 255
    assert normalise(relit) == pytest.approx(normalise(patch), abs=0.06)
    assert normalise(patch).std() == pytest.approx(3**-0.5, abs=0.01)


def test_head_channels_split_each_gradient_between_its_two_directions():
    patch = np.random.default_rng(0).integers(0, 256, (23, 23), np.uint8)
    pixels = patch.astype(float)
    gradient = pixels[1:-1, 2:] - pixels[1:-1, :-2] + 1j * (pixels[2:, 1:-1] - pixels[:-2, 1:-1])
    apart = np.abs(np.angle(gradient[..., None] * np.exp(-1j * np.arange(8) * np.pi / 4)))
    parts = np.abs(gradient)[..., None] * np.sin(np.maximum(np.pi / 4 - apart, 0)) * 2**0.5
    cells = parts.reshape(7, 3, 7, 3, 8).sum(axis=(1, 3))
    expected = np.sqrt(cells / (cells.sum() + channels.GRADIENT_FLOOR))
    assert channels.describe(patch[None])[0, : channels.GRADIENTS] == pytest.approx(
        expected.ravel(), abs=2e-4
    )


@given(seeds, st.integers(1, 9), st.integers(1, 9))
def test_the_correlation_equals_a_dot_product_with_each_window(random, rows, columns):
    level = random.integers(0, 256, (3 * rows + 20, 3 * columns + 20), np.uint8)
    weights = random.normal(size=channels.LENGTH).astype(np.float32)
    wanted = (random.random((rows, columns)) < 0.7).astype(np.uint8)
    cells = channels.cell_channels(level, np.ones((rows + 6, columns + 6), np.uint8))
    found = channels.correlate(*cells, wanted, weights, -1e9)
    places = np.argwhere(wanted)
    patches = np.array([level[3 * i : 3 * i + 23, 3 * j : 3 * j + 23] for i, j in places], np.uint8).reshape(
        -1, 23, 23
    )
    assert found[:, 1::-1].tolist() == places.tolist()
    assert found[:, 2] == pytest.approx(channels.describe(patches) @ weights, abs=2e-3)
