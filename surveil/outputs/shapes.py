"""Draws zones, masks, lines and a grid of coordinates on a BGR picture of any size."""

import cv2
import numpy as np

from surveil.analysis.zones import zone_counts
from surveil.config.shapes import Area, Line, Shapes
from surveil.core.arrays import Array, Image
from surveil.core.results import FrameResult

Colour = tuple[int, int, int]

ZONE: Colour = (255, 200, 70)
MASK: Colour = (190, 190, 190)
LINE: Colour = (0, 200, 255)
WHITE: Colour = (255, 255, 255)
BLACK: Colour = (0, 0, 0)
FONT = cv2.FONT_HERSHEY_SIMPLEX


def draw_shapes(image: Image, shapes: Shapes, result: FrameResult | None = None) -> None:
    """Draws in place. With a `result`, each zone shows its count."""
    for mask in shapes.mask:
        _darken(image, _pixels(image, mask))
        _outline(image, mask, mask.name, MASK)
    counts = zone_counts(shapes, result) if result and shapes.zone else {}
    for zone in shapes.zone:
        _outline(image, zone, f"{zone.name}: {counts[zone.name]}" if counts else zone.name, ZONE)
    for line in shapes.line:
        _line(image, line)


def draw_grid(image: Image) -> None:
    """A line at every tenth of the width and height, with its coordinate."""
    height, width = image.shape[:2]
    ticks = [(tenth / 10, round(width * tenth / 10), round(height * tenth / 10)) for tenth in range(1, 10)]
    for colour, shift in ((BLACK, 1), (WHITE, 0)):
        for _, x, y in ticks:
            cv2.line(image, (x + shift, 0), (x + shift, height), colour)
            cv2.line(image, (0, y + shift), (width, y + shift), colour)
    for value, x, y in ticks:
        _label(image, f"x {value}", (x, 0), WHITE)
        _label(image, f"y {value}", (0, y), WHITE)


def _pixels(image: Image, shape: Area | Line) -> Array:
    return (np.array(shape.points) * (image.shape[1] - 1, image.shape[0] - 1)).round().astype(np.int32)


def _unit(image: Image) -> float:
    return max(0.7, max(image.shape[:2]) / 900)


def _darken(image: Image, corners: Array) -> None:
    x, y, width, height = cv2.boundingRect(corners)
    covered = np.zeros((height, width), np.uint8)
    cv2.fillPoly(covered, [corners - (x, y)], 1)
    part = image[y : y + height, x : x + width]
    part[:] = cv2.copyTo(part // 2, covered, part.copy())


def _outline(image: Image, area: Area, text: str, colour: Colour) -> None:
    corners = _pixels(image, area)
    cv2.polylines(image, [corners], True, colour, round(2 * _unit(image)), cv2.LINE_AA)
    lowest = corners[np.argmax(corners[:, 1])]
    _label(image, text, (corners[:, 0].mean(), lowest[1] - 14 * _unit(image)), colour)


def _line(image: Image, line: Line) -> None:
    unit = _unit(image)
    start, end = _pixels(image, line)
    cv2.line(image, start.tolist(), end.tolist(), LINE, round(2 * unit), cv2.LINE_AA)
    dx, dy = (end - start) / max(np.linalg.norm(end - start), 1)
    middle = (start + end) / 2
    for name, side in zip(line.directions, np.array([[-dy, dx], [dy, -dx]]) * unit, strict=True):
        tail, tip = (np.rint(middle + side * reach).astype(int).tolist() for reach in (0, 26))
        cv2.arrowedLine(image, tail, tip, LINE, round(2 * unit), cv2.LINE_AA, tipLength=0.35)
        _label(image, name, middle + side * 46, LINE)
    _label(image, line.name, start + (end - start) * 0.2, LINE)


def _label(image: Image, text: str, centre: Array | tuple[float, float], colour: Colour) -> None:
    """Text on a black plate, moved inside the picture if need be."""
    scale = 0.5 * _unit(image)
    (width, height), below = cv2.getTextSize(text, FONT, scale, 1)
    x = int(max(2, min(centre[0] - width / 2, image.shape[1] - width - 2)))
    y = int(max(height + 2, min(centre[1] + height / 2, image.shape[0] - below - 1)))
    cv2.rectangle(image, (x - 2, y - height - 2), (x + width + 2, y + below), BLACK, cv2.FILLED)
    cv2.putText(image, text, (x, y), FONT, scale, colour, 1, cv2.LINE_AA)
