"""Which sighting of a track makes its best snapshot."""

from collections.abc import Sequence

import numpy as np

from surveil.core.arrays import Array
from surveil.core.detections import Detections
from surveil.core.results import Look

EDGE = 0.1  # In box sizes. Nearer the picture's edge than this, a face is probably cut by it.
CUT_WORTH = 0.4
FACE_WORTH = 100
LOOK_WEIGHTS = np.array([{Look.SEARCHED: 1, Look.PANNING: 1e-4}.get(look, 0) for look in Look])
MARGINS = {"person": 0.08, "face": 0.5, "head": 0.5}  # Of the box's size, on each side.


def quality(found: Detections, width: int, height: int, looks: Array | int) -> Array:
    """Sure, large and whole is best, and any sighting with a face is better than all without.

    The root keeps a blurred close-up from always winning.
    """
    worth = found.scores * _size_and_wholeness(found.boxes, width, height)
    if found.faces is None:
        return worth
    with_face = FACE_WORTH * found.scores * _size_and_wholeness(found.faces, width, height)
    # Between searches a box is only about right, and a scan keeps no picture. A pan blurs it.
    return np.where(found.has_face, with_face, worth) * LOOK_WEIGHTS[looks]


def _size_and_wholeness(boxes: Array, width: int, height: int) -> Array:
    corners, sizes = boxes[:, :2], boxes[:, 2:4]
    whole = ((corners >= EDGE * sizes) & (corners + (1 + EDGE) * sizes <= (width, height))).all(axis=1)
    return np.sqrt(sizes[:, 1]) * np.where(whole, 1, CUT_WORTH)


def snapshot_square(box: Sequence[float], width: int, height: int, kind: str) -> tuple[int, int, int, int]:
    """What a snapshot shows: a square around the box, moved to stay inside the picture, and cut to it."""
    x, y, w, h = box
    side = max(round(max(w, h) * (1 + 2 * MARGINS[kind])), 2)
    left, top = (
        max(min(round(x + (w - side) / 2), width - side), 0),
        max(min(round(y + (h - side) / 2), height - side), 0),
    )
    return left, top, min(side, width), min(side, height)
