"""Draws a frame's results on its picture."""

import itertools
from datetime import datetime, timedelta

import cv2
import numpy as np

from surveil.config.shapes import Shapes
from surveil.core import boxes
from surveil.core.arrays import Array, Image
from surveil.core.detections import PLURALS, Detections
from surveil.core.results import FrameResult
from surveil.core.status import Viewable
from surveil.outputs.shapes import BLACK, FONT, WHITE, Colour, draw_shapes
from surveil.video.encoder import fit

COLOURS = [(80, 230, 80), (255, 200, 60), (60, 210, 255), (230, 130, 255), (220, 255, 90), (120, 160, 255)]
CORNERS = np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]])
SMALL = 0.2  # Of the picture. No label may cover a box that is smaller.


def draw(
    picture: Viewable, result: FrameResult, shapes: Shapes, start: datetime | None, max_height: int
) -> Image:
    """With boxes, ids, scores, shapes, the count and the time. At `start`, `result.time_s` is 0."""
    image = fit(picture.bgr(), max_height)
    draw_shapes(image, shapes, result)
    scale = np.array([image.shape[1] / result.width, image.shape[0] / result.height])
    draw_boxes(image, result.detections, result.tracks, scale)
    found = result.detections
    faces = f"   faces: {found.has_face.sum()}" if found.has_face.any() and found.kind == "person" else ""
    caption(image, f"{time_label(start, result.time_s)}   {PLURALS[found.kind]}: {result.count}{faces}")
    return image


def time_label(start: datetime | None, time_s: float) -> str:
    if start:
        return f"{(start + timedelta(seconds=time_s)).astimezone():%Y-%m-%d %H:%M:%S}"
    minutes, hundredths = divmod(round(time_s * 100), 6000)
    return f"{minutes // 60}:{minutes % 60:02}:{hundredths / 100:05.2f}"


def caption(image: Image, text: str) -> None:
    _label(image, text, (0, 0), WHITE, BLACK, 1.3)


def draw_boxes(
    image: Image, found: Detections, tracks: Array | None = None, scale: Array | float = 1.0
) -> None:
    """A label goes where it covers no small box or other label, in short if need be, or is left out."""
    thickness = max(1, round(min(image.shape[:2]) / 360))
    outlines = [_corners(box, roll, scale) for box, roll in zip(found.boxes, found.rolls, strict=True)]
    upright = np.array([cv2.boundingRect(corners) for corners in outlines]).reshape(-1, 4)
    taken = upright[upright[:, 3] < SMALL * min(image.shape[:2])]
    for row, (corners, score) in enumerate(zip(outlines, found.scores, strict=True)):
        colour = COLOURS[0 if tracks is None else tracks[row] % len(COLOURS)]
        cv2.polylines(
            image, [corners], True, colour, thickness, cv2.LINE_AA if found.rolls[row] else cv2.LINE_8
        )
        if found.faces is not None and np.isfinite((face := found.faces[row])[0]):
            cv2.polylines(image, [_corners(face[:4], face[4], scale)], True, colour, 1, cv2.LINE_AA)
        x, y, _, h = upright[row].tolist()
        texts = [f"{score:.2f}"] if tracks is None else [f"#{tracks[row]} {score:.2f}", str(tracks[row])]
        for text, below in itertools.product(texts, (False, True)):
            height = _plate(image, text, (0, 0), 1.0)[3]
            plate = np.array([_plate(image, text, corner := (x, y + (h + height) * below), 1.0)])
            if not boxes.intersections(plate, taken).any():
                _label(image, text, corner, BLACK, colour, 1.0)
                taken = np.vstack([taken, plate])
                break


def _corners(box: Array, roll: float, scale: Array | float) -> Array:
    cos, sin = np.cos(np.radians(roll)), np.sin(np.radians(roll))
    corners = ((CORNERS * box[2:]) @ [[cos, sin], [-sin, cos]] + box[:2] + box[2:] / 2) * scale
    return corners.round().astype(np.int32)


def _plate(image: Image, text: str, corner: tuple[int, int], size: float) -> tuple[int, int, int, int]:
    """The box whose lower left is at `corner`, moved as needed to stay in the picture."""
    (width, height), descent = cv2.getTextSize(text, FONT, _font_size(image, size), 1)
    width, height = width + 4, height + descent + 2
    return (
        max(min(corner[0], image.shape[1] - width), 0),
        max(min(corner[1], image.shape[0]) - height, 0),
        width,
        height,
    )


def _label(image: Image, text: str, corner: tuple[int, int], ink: Colour, paper: Colour, size: float) -> None:
    x, y, width, height = _plate(image, text, corner, size)
    cv2.rectangle(image, (x, y), (x + width - 1, y + height - 1), paper, cv2.FILLED)
    cv2.putText(
        image, text, (x + 2, y + round(0.75 * height)), FONT, _font_size(image, size), ink, 1, cv2.LINE_AA
    )


def _font_size(image: Image, size: float) -> float:
    return size * max(0.35, min(image.shape[:2]) / 1300)
