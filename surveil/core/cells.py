"""Which parts of a picture a search covers."""

import math

import cv2
import numpy as np

from surveil.core.arrays import CELL, Array, Cells, Image


def in_cells(points: Array, cells: Cells) -> Array:
    """Whether each x, y point lies in a true cell. A point outside the picture takes the nearest cell."""
    columns = np.clip(points[:, 0] // CELL, 0, cells.shape[1] - 1).astype(np.intp)
    rows = np.clip(points[:, 1] // CELL, 0, cells.shape[0] - 1).astype(np.intp)
    return cells[rows, columns]


def all_cells(image: Image) -> Cells:
    return np.ones((-(-image.shape[0] // CELL), -(-image.shape[1] // CELL)), bool)


def cells_under(box: Array, margin: float = 0.0) -> tuple[slice, slice]:
    x, y, w, h = box.tolist()
    return (
        slice(max(int((y - margin * h) // CELL), 0), int((y + h + margin * h) // CELL) + 1),
        slice(max(int((x - margin * w) // CELL), 0), int((x + w + margin * w) // CELL) + 1),
    )


def windows_around(cells: Cells, margin: float, least_side: float) -> Array:
    """Boxes that cover the true cells with a margin, in pixels. Each costs a square of `least_side` more."""
    side = 2 * math.ceil(margin / CELL) + 1
    wide = cv2.dilate(cells.view(np.uint8), np.ones((side, side), np.uint8))
    apart, joined = cv2.connectedComponentsWithStats(wide)[2][1:, :4], np.array([cv2.boundingRect(wide)])
    return min(CELL * apart, CELL * joined, key=lambda each: (each[:, 2] * each[:, 3] + least_side**2).sum())
