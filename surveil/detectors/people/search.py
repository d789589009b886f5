"""Runs the proposal network over an image pyramid, or over the windows of it that have changed."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from surveil.core import boxes
from surveil.core.arrays import Array, Cells
from surveil.core.cells import windows_around
from surveil.detectors.octaves import Octaves
from surveil.detectors.people.networks import ProposalNetwork, Proposals

MIN_LENGTH, MAX_LENGTH = 26, 230  # The range of a box's longer side on one level, in its pixels.
LEVEL_STEP = 3
MIN_AREA, MAX_ENLARGEMENT = 512 * 384, 1.5  # A small image is searched enlarged, which costs little.
MIN_PROPOSAL_SCORE = 0.25
# In a level's pixels: the margin around a change, and the side of a square that costs as much as one run.
WINDOW_MARGIN, WINDOW_OVERHEAD = 60, 110
CUT_DISTANCE = 3  # A box this near to a window's inner edge may be only a part of a person.


class Level(NamedTuple):
    """A scale, with the range of box lengths that it is searched for, in its own pixels."""

    scale: float
    min_length: float
    max_length: float


def plan_searches(pyramid: Octaves, min_size: int, changed: Cells | None) -> Iterator[tuple[Level, Array]]:
    """Yield each level with each window of the image to search on it. The coarsest is searched whole."""
    whole = np.array([[0, 0, pyramid.width, pyramid.height]])
    enlargement = min(math.sqrt(MIN_AREA / (pyramid.width * pyramid.height)), MAX_ENLARGEMENT)
    scale = max(MIN_LENGTH / min_size, enlargement)
    min_length = 0.5 * min_size * scale
    while max(pyramid.height, pyramid.width / 2) * scale > MAX_LENGTH:
        windows = whole
        if changed is not None:
            windows = windows_around(changed, WINDOW_MARGIN / scale, WINDOW_OVERHEAD / scale)
        for window in boxes.clip(windows, pyramid.width, pyramid.height).astype(int):
            yield Level(scale, min_length, MAX_LENGTH), window
        scale, min_length = scale / LEVEL_STEP, 0.7 * MAX_LENGTH / LEVEL_STEP
    yield Level(scale, min_length, math.inf), whole[0]


def search_window(network: ProposalNetwork, pyramid: Octaves, level: Level, window: Array) -> Proposals:
    """Return the proposals in `window`, in pixels of the full image."""
    corner, size, scale = window[:2], window[2:], level.scale
    if size.min() * scale < 2:
        return Proposals.empty()
    proposals = network(pyramid.scaled(scale, window), MIN_PROPOSAL_SCORE)
    starts, sides = proposals.boxes[:, :2], proposals.boxes[:, 2:]
    is_cut = (starts < CUT_DISTANCE) & (corner > 0)
    is_cut |= (starts + sides > size * scale - CUT_DISTANCE) & (
        corner + size < (pyramid.width, pyramid.height)
    )
    lengths = sides.max(axis=1)
    proposals = proposals[(lengths >= level.min_length) & (lengths <= level.max_length) & ~is_cut.any(axis=1)]
    for coordinates in (proposals.boxes, proposals.heads):
        coordinates /= scale
        coordinates[:, :2] += corner
    return proposals
