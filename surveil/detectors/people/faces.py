"""Has the three-step face detector search each person's head area."""

from functools import partial

import numpy as np

from surveil.core import boxes
from surveil.core.arrays import CELL, Array
from surveil.core.stages import StageLog
from surveil.detectors.candidates import Candidates
from surveil.detectors.faces.detector import FaceDetector
from surveil.detectors.octaves import Framing, Octaves
from surveil.detectors.people.networks import Proposals
from surveil.detectors.staged import Stage

TILE = Framing(
    4 * CELL, context=2.0
)  # Every head is brought to one size, so one small search serves them all.
HEAD_CELLS = np.pad(np.ones((2, 2), bool), 1)
SMALLEST_HEAD = 18
MIN_SCORE = 0.4  # Lower than for a whole picture: a head is known to be there.
JUDGED = 2  # Candidates for each head.
MAX_OFFSET = 0.7  # Of a face's centre from its head's, in head sizes.


class FaceFinder:
    def __init__(self, log: StageLog) -> None:
        self._detector = FaceDetector(min_size=14, min_score=MIN_SCORE)
        self._detector.log, stages = log, self._detector.stages
        stages["screen"] = partial(_best_of_each, stages["screen"])

    def __call__(self, picture: Octaves, people: Proposals) -> Array:
        """For each person: x, y, w, h and roll, or NaN. A face goes to one person at most."""
        faces = np.full((len(people), 5), np.nan, np.float32)
        heads = people.heads[rows := np.flatnonzero(people.heads[:, 2] >= SMALLEST_HEAD)]
        if not len(rows):
            return faces
        poses = np.column_stack([heads, heads[:, 2], np.zeros(len(rows))]).astype(np.float32)
        strip = picture.crops(poses, TILE).reshape(-1, TILE.side, 3)
        found = self._detector.detect(strip, np.tile(HEAD_CELLS, (len(rows), 1)))
        tiles = (boxes.centres(found.boxes)[:, 1] // TILE.side).astype(np.intp)
        pixel = heads[tiles, 2:] * TILE.context / TILE.side
        middles = np.column_stack([np.full(len(tiles), 0.5), tiles + 0.5]) * TILE.side
        placed = boxes.around(
            heads[tiles, :2] + (boxes.centres(found.boxes) - middles) * pixel, found.boxes[:, 2:] * pixel
        )
        kept = boxes.best_apart(placed, found.scores, 0.3)  # Neighbours' tiles show the same face.
        offsets = np.linalg.norm(boxes.centres(placed[kept])[:, None] - heads[:, :2], axis=2) / heads[:, 2]
        while offsets.min(initial=np.inf) < MAX_OFFSET:
            face, head = np.unravel_index(offsets.argmin(), offsets.shape)
            faces[rows[head]] = *placed[kept[face]], found.rolls[kept[face]]
            offsets[face], offsets[:, head] = np.inf, np.inf
        return faces


def _best_of_each(screen: Stage, strip: Octaves, candidates: Candidates) -> Candidates:
    """A head has one face, so the judge need not see all that the screen passes, which comes best first."""
    screened = screen(strip, candidates)
    tiles = screened.poses[:, 1] // TILE.side
    return screened[np.tril(tiles[:, None] == tiles).sum(axis=1) <= JUDGED]
