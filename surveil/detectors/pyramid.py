"""The grey picture at each scale that a fixed window is slid over."""

from collections.abc import Iterator

from surveil.core.arrays import Image
from surveil.detectors.octaves import Framing, Octaves

SMALLEST_LEVEL = 0.55  # Of a window's side, so that a face which overflows the picture is still searched.


def pyramid(picture: Octaves, window: Framing, first: float, step: float) -> Iterator[tuple[float, Image]]:
    """Each scale with its level. At the first, something `first` pixels tall fills the window."""
    grey = picture.grey
    scale = window.side / (window.context * first)
    while min(grey.height, grey.width) * scale >= window.side * SMALLEST_LEVEL:
        yield scale, grey.scaled(scale)
        scale /= step
