"""Smooths a person's samples, one from each search, and interpolates them for the frames in between."""

from itertools import pairwise

import numpy as np

from surveil.core import boxes
from surveil.core.arrays import Array

TIME, BOX, SCORE, LEVELS, FACE = 0, slice(1, 5), 5, slice(6, 8), slice(8, 13)
"""The columns of a sample. Its face is relative to the box's top centre, or is NaN."""
SMOOTHING_S = 0.4  # The standard deviation of the smoothing window.
MAX_FACE_GAP_S = 1.3


def interpolate_path(track_samples: list[list[float]], times: Array) -> Array:
    """Return a sample for each of `times`, which lie within the times of `track_samples`."""
    samples = np.array(track_samples)
    _smooth_samples(samples)
    _fill_face_gaps(samples)
    sample_times = samples[:, TIME]
    after = np.minimum(np.searchsorted(sample_times, times), len(samples) - 1)
    before = np.where(sample_times[after] <= times, after, np.maximum(after - 1, 0))
    gaps_s = sample_times[after] - sample_times[before]
    fractions = (times - sample_times[before]) / np.maximum(gaps_s, 1e-9)
    path = samples[before] + fractions[:, None] * (samples[after] - samples[before])
    path[:, TIME], path[:, SCORE] = times, np.minimum(samples[before, SCORE], samples[after, SCORE])
    # A face that only one of two samples has stays for that sample's half of the interval.
    nearest = samples[np.where(fractions < 0.5, before, after)]
    path[:, FACE] = np.where(np.isnan(path[:, FACE]), nearest[:, FACE], path[:, FACE])
    path[gaps_s > MAX_FACE_GAP_S, FACE] = np.nan
    return path


def _smooth_samples(samples: Array) -> None:
    """Local linear regression, under which a walking person's box does not lag. Faces do not move."""
    offsets_s = samples[:, TIME] - samples[:, TIME, None]
    weights = np.exp(-0.5 * (offsets_s / SMOOTHING_S) ** 2) * samples[:, SCORE] ** 2
    samples[:, LEVELS] = weights @ samples[:, LEVELS] / weights.sum(axis=1, keepdims=True)
    first_moments, second_moments = (
        (weights * offsets_s**power).sum(axis=1, keepdims=True) for power in (1, 2)
    )
    weights *= second_moments + 1e-4 * weights.sum(axis=1, keepdims=True) - offsets_s * first_moments
    smoothed = weights @ samples[:, BOX] / weights.sum(axis=1, keepdims=True)
    samples[:, FACE][:, :2] += boxes.tops(samples[:, BOX]) - boxes.tops(smoothed)
    samples[:, BOX] = smoothed


def _fill_face_gaps(samples: Array) -> None:
    times, faces = samples[:, TIME], samples[:, FACE]
    for first, last in pairwise(np.flatnonzero(~np.isnan(faces[:, 0]))):
        if last > first + 1 and times[last] - times[first] <= MAX_FACE_GAP_S:
            fractions = (times[first:last, None] - times[first]) / (times[last] - times[first])
            faces[first:last] = faces[first] + fractions * (faces[last] - faces[first])
