"""Gives a tightly cut portrait surroundings, or a model would learn the padding."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from surveil.core import boxes
from surveil.core.arrays import Image
from surveil.evaluation.sets import LabelledPicture

ROOM = 1.6  # Face heights from a portrait's centre to the edge of what it is pasted on.
GROUNDS, GROUND_SIDE = 600, 160


@dataclass(frozen=True, eq=False)
class Surroundings:
    ground: Image
    pad: int
    softness: float
    """Of the seam. Both are in pixels."""

    @classmethod
    def choose(cls, grounds: Sequence[Image], room: float, size: float, random: np.random.Generator) -> Self:
        side = random.integers(GROUND_SIDE // 3, GROUND_SIDE + 1)
        top, left = random.integers(GROUND_SIDE - side + 1, size=2)
        ground = grounds[int(random.integers(len(grounds)))][top : top + side, left : left + side]
        return cls(ground, max(round((ROOM - room) * size), 0), size * random.uniform(0.02, 0.07))

    def around(self, portrait: Image) -> Image:
        pads = (self.pad,) * 4
        front = cv2.copyMakeBorder(portrait, *pads, cv2.BORDER_REPLICATE)
        solid = cv2.copyMakeBorder(np.ones(portrait.shape[:2], np.float32), *pads, cv2.BORDER_CONSTANT)
        solid = cv2.GaussianBlur(cv2.dilate(solid, np.ones((3, 3))), (0, 0), self.softness)
        return cv2.blendLinear(front, cv2.resize(self.ground, front.shape[1::-1]), solid, 1 - solid)


def grounds(empty: Sequence[LabelledPicture], random: np.random.Generator) -> list[Image]:
    """Small copies of some of these pictures."""
    return [
        cv2.resize(empty[n].read(), (GROUND_SIDE, GROUND_SIDE), interpolation=cv2.INTER_AREA)
        for n in random.permutation(len(empty))[:GROUNDS]
    ]


def room_around(portrait: LabelledPicture) -> float:
    """Face heights from the face's centre to the picture's nearest edge."""
    centre = boxes.centres(portrait.boxes)[0]
    return float(min(*centre, *(portrait.read().shape[1::-1] - centre)) / portrait.boxes[0, 3])
