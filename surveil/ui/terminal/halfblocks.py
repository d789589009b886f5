"""A picture in a terminal: each character is an upper half block, with a colour for each half."""

from collections.abc import Iterator
from functools import lru_cache

import cv2
import numpy as np
from rich.color import Color
from rich.console import Console, ConsoleOptions
from rich.segment import Segment
from rich.style import Style

from surveil.core.arrays import Image
from surveil.core.results import FrameResult

BOX_COLOUR = (64, 255, 64)


def fit(width: int, height: int, columns: int, rows: int) -> tuple[int, int]:
    """The most columns and rows within the given ones that keep a picture's shape."""
    scale = min(columns / width, 2 * rows / height)
    return max(round(width * scale), 1), max(round(height * scale / 2), 1)


@lru_cache(maxsize=8192)
def _style(top: tuple[int, int, int], bottom: tuple[int, int, int]) -> Style:
    return Style(color=Color.from_rgb(*top), bgcolor=Color.from_rgb(*bottom))


class HalfBlocks:
    """A Rich renderable of a BGR picture with its boxes."""

    def __init__(self, image: Image, result: FrameResult, columns: int, rows: int) -> None:
        step = max(image.shape[1] // (4 * columns), 1)  # Averaging every pixel would cost far more.
        small = cv2.resize(image[::step, ::step], (columns, 2 * rows), interpolation=cv2.INTER_AREA)
        scale = np.array([columns / result.width, 2 * rows / result.height] * 2)
        # Boxes are drawn after shrinking, or their lines would be averaged away.
        for x, y, w, h in result.detections.boxes * scale:
            cv2.rectangle(small, (int(x), int(y)), (int(x + w), int(y + h)), BOX_COLOUR)
        # Fewer shades mean that most styles are already made.
        self._rgb = (small[..., ::-1] // 8 * 8).tolist()

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Segment]:
        for upper, lower in zip(self._rgb[::2], self._rgb[1::2], strict=True):
            for top, bottom in zip(upper, lower, strict=True):
                yield Segment("▀", _style(tuple(top), tuple(bottom)))
            yield Segment.line()
