"""The cascade's first layer over a pyramid."""

import cv2
import numpy as np

from surveil.core.arrays import CELL, Array, Cells
from surveil.detectors.candidates import Candidates
from surveil.detectors.heads.channels import CELLS, SIDE, STRIDE, WINDOW, cell_channels, correlate
from surveil.detectors.octaves import Octaves
from surveil.detectors.pyramid import pyramid

ASPECT = 0.87  # A head's width over its height.
STEP = 1.26
MARGIN = 10  # A window may hang this far over the edge, because people walk out of the top of a picture.
_HEIGHT = SIDE / WINDOW.context
_FOOTPRINT = np.ones((CELLS, CELLS), np.uint8)


def search(
    weights: Array, threshold: float, picture: Octaves, cells: Cells, min_size: int
) -> tuple[Candidates, int]:
    """The windows that pass, and how many were tried."""
    parts, tried = [], 0
    for scale, level in pyramid(picture, WINDOW, min_size * STEP**0.25, STEP):
        padded = cv2.copyMakeBorder(level, MARGIN, MARGIN, MARGIN, MARGIN, cv2.BORDER_REPLICATE)
        ys = _centres(padded.shape[0], -WINDOW.drop * _HEIGHT) / scale
        xs = _centres(padded.shape[1], 0) / scale
        wanted: Array = cells.take((ys // CELL).astype(int), 0, mode="clip").take(
            (xs // CELL).astype(int), 1, mode="clip"
        )
        left, top, columns, rows = cv2.boundingRect(wanted.view(np.uint8))
        if not rows:
            continue
        wanted = wanted[top : top + rows, left : left + columns].astype(np.uint8, order="C")
        needed = cv2.dilate(
            cv2.copyMakeBorder(wanted, *(0, CELLS - 1) * 2, cv2.BORDER_CONSTANT),
            _FOOTPRINT,
            anchor=(CELLS - 1, CELLS - 1),
        )
        part = padded[STRIDE * top :, STRIDE * left :][
            : STRIDE * (rows - 1) + SIDE, : STRIDE * (columns - 1) + SIDE
        ]
        found = correlate(*cell_channels(np.ascontiguousarray(part), needed), wanted, weights, threshold)
        poses = np.empty((len(found), 6), np.float32)
        poses[:, 0], poses[:, 1] = xs[left + found[:, 0].astype(int)], ys[top + found[:, 1].astype(int)]
        poses[:, 2:5], poses[:, 5] = (ASPECT * _HEIGHT / scale, _HEIGHT / scale, 0), found[:, 2]
        parts.append(poses)
        tried += cv2.countNonZero(wanted)
    return Candidates.from_rows(parts), tried


def _centres(length: int, shift: float) -> Array:
    """Along one side of the level, where the head in each window is centred."""
    return np.arange(0, length - SIDE + 1, STRIDE) + (SIDE / 2 - MARGIN + shift)
