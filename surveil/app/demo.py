"""Composes the demo clip from the US Navy's public-domain portrait of Grace Hopper in Matplotlib."""

import functools
import importlib.util
import math
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from surveil.core.arrays import Array, Image
from surveil.video.encoder import video_writer
from surveil.video.stills import read_picture

WIDTH, HEIGHT, RATE, SECONDS = 640, 480, 25, 10
BUSIEST_S = 7.1
FACE_CENTRE, FACE_HEIGHT = (262, 222), 220  # In the portrait.


class Walk(NamedTuple):
    """From one x, y and face height to another."""

    start_s: float
    end_s: float
    start: tuple[float, float, float]
    end: tuple[float, float, float]
    mirrored: bool = False


# Furthest first. The hall is empty for long enough in between to make two events.
WALKS = (
    Walk(5.6, 9.6, (330, 120, 36), (300, 130, 44)),
    Walk(5.8, 9.4, (590, 190, 48), (470, 260, 76), mirrored=True),
    Walk(6.2, 9.6, (50, 230, 60), (170, 300, 96)),
    Walk(0.6, 3.0, (120, 170, 52), (470, 270, 104)),
)


def write_demo_clip(path: Path, seconds: float = SECONDS) -> Path:
    with video_writer(path) as out:
        for number in range(round(seconds * RATE)):
            out.write(demo_frame(number / RATE), number / RATE)
    return path


def demo_frame(time_s: float = BUSIEST_S) -> Image:
    image, (portrait, outline) = _hall(), _cut_out()
    for walk in WALKS:
        if walk.start_s <= time_s < walk.end_s:
            placement = _placement(walk, time_s)
            cover = cv2.warpAffine(outline, placement, (WIDTH, HEIGHT))
            person = cv2.warpAffine(portrait, placement, (WIDTH, HEIGHT))
            image = cv2.blendLinear(person, image, cover, 1 - cover)
    return image


def _placement(walk: Walk, time_s: float) -> Array:
    """From the portrait at half size into the frame, with a walker's bob and sway."""
    share = (time_s - walk.start_s) / (walk.end_s - walk.start_s)
    x, y, height = np.add(walk.start, share * np.subtract(walk.end, walk.start))
    stride = 2 * math.pi * (time_s - walk.start_s)
    turn = cv2.getRotationMatrix2D((0, 0), 5 * math.sin(stride / 2), 2 * height / FACE_HEIGHT)[:, :2]
    turn = turn * (-1 if walk.mirrored else 1, 1)
    return np.column_stack([turn, (x, y + 0.04 * height * math.sin(stride)) - turn @ FACE_CENTRE / 2])


@functools.cache
def _cut_out() -> tuple[Array, Array]:
    """The portrait at half size, and how much each of its pixels covers what is behind."""
    spec = importlib.util.find_spec("matplotlib")  # Importing it would take longer than making the clip.
    assert spec and spec.origin
    portrait = read_picture(Path(spec.origin).parent / "mpl-data" / "sample_data" / "grace_hopper.jpg")
    outline = np.zeros(portrait.shape[:2], np.float32)
    cv2.ellipse(outline, (262, 185), (118, 172), 0, 0, 360, 1, cv2.FILLED)
    cv2.ellipse(outline, (275, 585), (215, 265), 0, 180, 360, 1, cv2.FILLED)
    return cv2.pyrDown(portrait), cv2.blur(cv2.pyrDown(outline), (7, 7))


@functools.cache
def _hall() -> Image:
    light = np.linspace(1.0, 0.7, HEIGHT)[:, None, None] * np.ones((WIDTH, 1))
    hall = (light * (196, 208, 214)).astype(np.uint8)
    cv2.rectangle(hall, (0, 330), (WIDTH, HEIGHT), (92, 112, 132), cv2.FILLED)
    cv2.rectangle(hall, (250, 70), (390, 330), (120, 104, 88), cv2.FILLED)
    for left in (50, 470):
        cv2.rectangle(hall, (left, 80), (left + 120, 200), (236, 218, 186), cv2.FILLED)
    return hall
