"""Assigns a search's boxes to person tracks. Costs are negative log-likelihoods."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from surveil.analysis.tracking.person import POSITION_NOISE, PersonTrack, estimate_sizes
from surveil.core import boxes
from surveil.core.appearance import distances
from surveil.core.arrays import Array
from surveil.core.detections import Observations

HEIGHT_NOISE, WIDTH_NOISE = 0.12, 0.25
GROWTH_RATE = 0.4  # Per second, for a person who walks towards the camera.
APPEARANCE_COST, UNCONFIRMED_COST = 14.0, 1.0
HEAD_NOISE, HEAD_GROWTH_RATE, HEAD_SHRINK_RATE = 0.25, 0.4, 0.05
DEGREES_OF_FREEDOM = 20
MAX_COST, MAX_WEAK_COST, MAX_TIME_LAPSE_COST = 11.0, 9.0, 5.0


def match_tracks(
    observed: Observations, is_strong: Array, tracks: list[PersonTrack], now: float, is_time_lapse: bool
) -> dict[int, PersonTrack]:
    """Return the track that each row of `observed` continues. Strong boxes are assigned first.

    In a time-lapse, a track is matched only where it was last seen.
    """
    times = np.array([track.last_s if is_time_lapse else now for track in tracks])
    elapsed_s = times - [track.last_s for track in tracks]
    predicted = np.array([track.predict_state(time_s) for track, time_s in zip(tracks, times, strict=True)])
    costs = _compute_box_costs(observed.boxes, predicted, elapsed_s)
    costs += APPEARANCE_COST * distances(
        observed.appearances, np.array([track.appearance for track in tracks])
    )
    costs += _compute_head_costs(
        observed.head_sizes, np.array([track.head_size for track in tracks]), elapsed_s
    )
    costs += [0 if track.id else UNCONFIRMED_COST for track in tracks]
    max_cost = MAX_TIME_LAPSE_COST if is_time_lapse else MAX_COST
    costs[costs > np.where(is_strong, max_cost, min(max_cost, MAX_WEAK_COST))[:, None]] = max_cost
    matches = {}
    for rows in (np.flatnonzero(is_strong), np.flatnonzero(~is_strong)):
        for row, column in zip(*linear_sum_assignment(costs[rows]), strict=True):
            if costs[rows[row], column] < max_cost:
                matches[int(rows[row])] = tracks[column]
                costs[:, column] = max_cost
    return matches


def _compute_head_costs(observed_sizes: Array, track_sizes: Array, elapsed_s: Array) -> Array:
    """A head keeps its size when the body is occluded, so it tells a nearer person from one behind."""
    growth = np.log(observed_sizes[:, None] / track_sizes)
    deviations = np.hypot(HEAD_NOISE, np.where(growth > 0, HEAD_GROWTH_RATE, HEAD_SHRINK_RATE) * elapsed_s)
    return np.nan_to_num((growth / deviations) ** 2 / 2)


def _compute_box_costs(observed: Array, predicted: Array, elapsed_s: Array) -> Array:
    """Rows are boxes and columns tracks. Heavy tails allow for a partly occluded person's box."""
    sizes = np.minimum.outer(estimate_sizes(observed), estimate_sizes(predicted[:, :4]))
    variances = predicted[:, 4] + POSITION_NOISE**2
    offsets = boxes.tops(observed)[:, None] - boxes.tops(predicted[:, :4])
    squared_distances = (offsets**2).sum(axis=2) / sizes**2 / variances
    position_costs = (DEGREES_OF_FREEDOM + 1) * np.log1p(squared_distances / DEGREES_OF_FREEDOM / 2)
    size_deviations = np.hypot((WIDTH_NOISE, HEIGHT_NOISE), GROWTH_RATE * elapsed_s[:, None])
    growth = np.log(observed[:, None, 2:] / predicted[:, 2:4]) / size_deviations
    return position_costs + np.log(variances / POSITION_NOISE**2) + np.log1p(growth**2 / 2).sum(axis=2)
