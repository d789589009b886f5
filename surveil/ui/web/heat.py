"""The heat map: where people spent their time, over a frame of the scene."""

from contextlib import suppress

import cv2
import numpy as np

from surveil.config.shapes import Shapes
from surveil.core.arrays import Array, Image
from surveil.errors import InputError
from surveil.outputs.shapes import draw_shapes
from surveil.outputs.snapshots import jpeg
from surveil.store.folder import REFERENCE
from surveil.store.queries.run import Run
from surveil.video.stills import read_picture

SIDE = 640
BLUR_CELLS = 1.0
MAX_OPACITY = 0.8


def heat_map(heat: Array, scene: Image, shapes: Shapes) -> bytes:
    """As a JPEG."""
    width, height = (max(1, round(side * SIDE / max(scene.shape[:2]))) for side in scene.shape[1::-1])
    image = cv2.resize(scene, (width, height), interpolation=cv2.INTER_AREA)
    if heat.any():
        # The root lets a path that many walked show beside a spot where one stood for an hour.
        level = np.sqrt(cv2.GaussianBlur(heat, (0, 0), BLUR_CELLS))
        level = cv2.resize((level / level.max()).astype(np.float32), (width, height))
        colours = cv2.applyColorMap((60 + 195 * level).astype(np.uint8), cv2.COLORMAP_INFERNO)
        opacity = np.minimum(level * 3, MAX_OPACITY)
        image = cv2.blendLinear(colours, image, opacity, 1 - opacity)
    draw_shapes(image, shapes)
    return jpeg(image, 85)


def stored_scene(run: Run) -> Image:
    with suppress(InputError):
        if path := run.file(REFERENCE):
            return read_picture(path)
    return blank_scene(run)


def blank_scene(run: Run) -> Image:
    width, height = run.size_at(run.extent().start_s)
    return np.full((height, width, 3), 70, np.uint8)
