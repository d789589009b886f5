"""Geometry of x, y, w, h boxes."""

import cv2
import numpy as np

from surveil.core.arrays import Array


def centres(boxes: Array) -> Array:
    return boxes[:, :2] + boxes[:, 2:4] / 2


def tops(boxes: Array) -> Array:
    """The middle of each one's top."""
    return boxes[:, :2] + boxes[:, 2:4] * np.array([0.5, 0], np.float32)


def around(points: Array, sizes: Array) -> Array:
    """The boxes of the given widths and heights that are centred on `points`."""
    return np.hstack([points - sizes / 2, sizes]).astype(np.float32)


def areas(boxes: Array) -> Array:
    return boxes[:, 2] * boxes[:, 3]


def intersections(a: Array, b: Array) -> Array:
    """The area that each box of `a` (rows) shares with each of `b` (columns)."""
    low = np.maximum(a[:, None, :2], b[None, :, :2])
    high = np.minimum(a[:, None, :2] + a[:, None, 2:4], b[None, :, :2] + b[None, :, 2:4])
    sides = np.maximum(high - low, 0)
    return sides[..., 0] * sides[..., 1]


def iou(a: Array, b: Array) -> Array:
    """Intersection over union of each box of `a` (rows) with each of `b` (columns)."""
    shared = intersections(a, b)
    return shared / np.maximum(areas(a)[:, None] + areas(b)[None, :] - shared, 1e-9)


def clip(boxes: Array, width: int, height: int) -> Array:
    """The part of each box that lies inside the picture."""
    low = np.clip(boxes[:, :2], 0, (width, height))
    high = np.clip(boxes[:, :2] + boxes[:, 2:4], 0, (width, height))
    return np.hstack([low, high - low]).astype(np.float32)


def best_apart(boxes: Array, scores: Array, overlap: float) -> Array:
    """The rows that no better one overlaps by more than this IoU, best first."""
    return np.asarray(cv2.dnn.NMSBoxes(boxes.tolist(), scores.tolist(), 0, overlap), np.intp)
