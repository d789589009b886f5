"""Points and polygons."""

from typing import Literal

import numpy as np

from surveil.config.shapes import Area
from surveil.core import boxes
from surveil.core.arrays import Array
from surveil.core.detections import Detections

# Where the detector locates no head: its centre's depth below the box's top, over the root of the box's area.
HEAD_DEPTH = 0.15


def places(
    found: Detections, width: int, height: int, anchor: Literal["feet", "centre", "head"] | None = None
) -> Array:
    """That point of each box, as fractions of the frame. By default a person's feet, or else the centre."""
    points, (_, top, w, h) = boxes.centres(found.boxes), found.boxes.T
    if found.kind == "person" and anchor != "centre":
        head_levels, foot_levels = (
            np.full((2, len(found)), np.nan) if found.body_levels is None else found.body_levels.T
        )
        if anchor == "head":
            upright_depths = np.minimum(HEAD_DEPTH * np.sqrt(w * h), h / 2)
            depths = np.where(np.isnan(head_levels), upright_depths, head_levels * h)
        else:
            depths = np.nan_to_num(foot_levels, nan=1) * h
    else:
        depths = h if anchor == "feet" else h / 2
    points[:, 1] = np.minimum(top + depths, height - 0.5)  # The last row is inside a shape that reaches it.
    return points / (width, height)


def inside(area: Area, points: Array) -> Array:
    """Whether each point lies in the polygon. On an edge that two areas share, it lies in just one."""
    x, y = points[:, 0], points[:, 1]
    odd = np.zeros(len(points), bool)
    for start, end in zip(area.points, area.points[1:] + area.points[:1], strict=True):
        # One order for both neighbours, so that rounding cannot part them.
        (x0, y0), (x1, y1) = sorted([start, end])
        if y0 != y1:
            odd ^= ((y0 > y) != (y1 > y)) & (x < x0 + (y - y0) * ((x1 - x0) / (y1 - y0)))
    return odd
