"""Keeps the detector away from posters, screens and mirrors."""

import numpy as np

from surveil.analysis.geometry import inside, places
from surveil.config.shapes import Shapes
from surveil.core.arrays import CELL, Array, Cells
from surveil.core.detections import Detections


def search_cells(shapes: Shapes, width: int, height: int) -> Cells | None:
    """The cells whose centre no mask covers, or None if there is no mask."""
    if not (masks := [mask for mask in shapes.mask if mask.anchor == "centre"]):
        return None
    x, y = np.meshgrid(_cell_centres(width), _cell_centres(height))
    points = np.column_stack([x.ravel(), y.ravel()])
    return ~np.logical_or.reduce([inside(mask, points) for mask in masks]).reshape(x.shape)


def masked(shapes: Shapes, found: Detections, width: int, height: int) -> Array:
    """Whether a mask covers each. Cells are coarse, and a followed box can drift into a mask."""
    covered = (inside(mask, places(found, width, height, mask.anchor)) for mask in shapes.mask)
    return np.logical_or.reduce([np.zeros(len(found), bool), *covered])


def unmasked(shapes: Shapes, found: Detections, width: int, height: int) -> Detections:
    return found[~masked(shapes, found, width, height)] if shapes.mask and len(found) else found


def _cell_centres(length: int) -> Array:
    starts = np.arange(0, length, CELL)
    return (starts + np.minimum(starts + CELL, length)) / (2 * length)
