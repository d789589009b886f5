"""The one type in which detections flow through the product."""

from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from surveil.core.arrays import Array, Boxes, Parallel

Kind = Literal["person", "face", "head"]
FACE_COLUMNS = ("face_x", "face_y", "face_w", "face_h", "face_roll")
PLURALS = {"person": "people", "face": "faces", "head": "heads"}


@dataclass(frozen=True, eq=False)
class Detections(Parallel):
    """What was found in one picture, as parallel arrays.

    A box is upright; its roll (degrees, clockwise) turns it about its centre.

    >>> sure = detections[detections.scores > 0.9]
    """

    boxes: Boxes
    scores: NDArray[np.float32]
    rolls: NDArray[np.float32]
    kind: Kind
    faces: NDArray[np.float32] | None = None
    """For people: each one's face as x, y, w, h and roll, or NaN where none was found."""
    body_levels: Array | None = None
    """For people: the head's centre and the feet, each from 0 at the box's top to 1 at its bottom, or NaN."""

    @classmethod
    def empty(cls, kind: Kind) -> Self:
        nothing = np.zeros((0, 5), np.float32)
        person_columns = (nothing, nothing[:, :2]) if kind == "person" else (None, None)
        return cls(nothing[:, :4], nothing[:, 0], nothing[:, 0], kind, *person_columns)

    @classmethod
    def of_people(
        cls, boxes: Array, scores: Array, faces: Array | None = None, body_levels: Array | None = None
    ) -> Self:
        faces = np.full((len(boxes), 5), np.nan) if faces is None else faces
        body_levels = np.full((len(boxes), 2), np.nan) if body_levels is None else body_levels
        rolls = np.zeros(len(boxes), np.float32)
        return cls(
            boxes.astype(np.float32),
            scores.astype(np.float32),
            rolls,
            "person",
            faces.astype(np.float32),
            body_levels.astype(np.float32),
        )

    @property
    def has_face(self) -> NDArray[np.bool_]:
        return (
            np.full(len(self), self.kind == "face") if self.faces is None else np.isfinite(self.faces[:, 0])
        )


@dataclass(frozen=True, eq=False)
class People(Detections):
    heads: Array | None = None
    """Each one's centre x, centre y and size, from a detector that says where heads are."""

    @property
    def head_sizes(self) -> Array:
        return np.full(len(self), np.nan) if self.heads is None else self.heads[:, 2]


@dataclass(frozen=True, eq=False)
class Observations(People):
    """People as a search found them, with what the tracker needs from the pixels."""

    appearances: Array = field(default_factory=lambda: np.zeros(0))
    stirs: Array = field(default_factory=lambda: np.zeros(0))
    """Whether the picture has changed in the box, and not all around it."""
