"""Two small networks that score a candidate's crop and correct its box, for faces and heads alike.

The screen is cheap enough for every candidate. The judge sees the few that are left, and follows known boxes.
"""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from surveil.core.arrays import Array
from surveil.detectors.calibration import Calibration
from surveil.detectors.candidates import Candidates, distinct, suppress
from surveil.detectors.compiled import kernel
from surveil.detectors.modelfile import Stored
from surveil.detectors.network import open_network
from surveil.detectors.octaves import Framing, Octaves
from surveil.errors import ModelError

SETTINGS_FILE, SCREEN_FILE, JUDGE_FILE = "verifier.npz", "screen.onnx", "judge.onnx"
OUTPUTS = 6
"""Log-odds; the shift across and down the crop, in heights; the log of width and of height over the old
height; the turn in radians."""
BATCH = 32  # Keeps a batch's activations in the processor's cache, and memory flat on large pictures.
MIRRORED = np.array([1, -1, 1, 1, 1, -1], np.float32)
"""Turns the outputs for a crop into those for its mirror image."""
FAR, STALE = 0.12, 0.6  # A move, in heights, and what the looks before it then count for.
DOUBTS = ((-4, 4), (-2, 3), (-1, 2.5))
"""The log-odds between which a second, third and fourth look may change the outcome."""
SAME = 0.55  # IoU.
MAX_ROLL = 60


@dataclass(frozen=True, eq=False)
class VerifierSettings(Stored):
    screen: Framing
    judge: Framing
    screen_threshold: float
    judge_threshold: float
    calibration: Calibration
    screen_share: float = 0.0
    """What the screen's opinion counts for in each of the judge's looks.

    The two are fooled by different things.
    """


class Network:
    def __init__(self, path: Path, framing: Framing) -> None:
        self.framing = framing
        self._session = open_network(path)
        inputs, outputs = self._session.get_inputs(), self._session.get_outputs()
        shapes = [each.shape[1:] for each in (*inputs, *outputs)]
        if inputs[0].name != "crops" or shapes != [[3, framing.side, framing.side], [OUTPUTS]]:
            raise ModelError(
                f"{path}: this network does not belong with {SETTINGS_FILE}. Copy the whole model."
            )

    def __call__(self, picture: Octaves, candidates: Candidates, mirrored: bool = False) -> Candidates:
        outputs = np.empty((len(candidates), OUTPUTS), np.float32)
        crops = picture.crops(candidates.poses, self.framing)
        if mirrored:
            crops = cv2.flip(crops.reshape(-1, self.framing.side, 3), 1).reshape(crops.shape)
        for first in range(0, len(crops), BATCH):
            batch = standardise(crops[first : first + BATCH])
            outputs[first : first + BATCH] = self._session.run(None, {"crops": batch})[0]
        if mirrored:
            outputs *= MIRRORED
        return candidates.judged(outputs[:, 0], corrected(candidates.poses, outputs))


class Verifier:
    def __init__(self, folder: Path, settings: VerifierSettings | None = None) -> None:
        self.settings = settings or VerifierSettings.load(folder / SETTINGS_FILE)
        self._screen = Network(folder / SCREEN_FILE, self.settings.screen)
        self._judge = Network(folder / JUDGE_FILE, self.settings.judge)

    def screen(self, picture: Octaves, candidates: Candidates) -> Candidates:
        return shortlist(self._screen(picture, candidates), self.settings.screen_threshold)

    def judge(self, picture: Octaves, candidates: Candidates) -> Candidates:
        share = self.settings.screen_share
        first = self._look(picture, candidates, candidates.scores, share)
        rows = np.flatnonzero(first.scores > self.settings.judge_threshold)
        rows = rows[distinct(first[rows], SAME)]
        return self._settled(picture, first[rows], candidates[rows], share)

    def follow(self, picture: Octaves, candidates: Candidates) -> Candidates:
        """Row for row."""
        return self._settled(picture, self._judge(picture, candidates), candidates, share=0)

    def _look(
        self, picture: Octaves, candidates: Candidates, screened: Array, share: float, mirrored: bool = False
    ) -> Candidates:
        seen = self._judge(picture, candidates, mirrored)
        seen.scores[:] += share * (screened - seen.scores)
        return seen

    def _settled(self, picture: Octaves, judged: Candidates, before: Candidates, share: float) -> Candidates:
        """Looks again while a box is on the move or in doubt: at the corrected box, and in turn in a mirror.

        The mean counts, of the looks since it last moved far.
        """
        poses, scores, rows = judged.poses, judged.scores, np.arange(len(judged))
        moved, looks = _is_far(poses, before.poses), np.ones(len(judged), np.float32)
        for number, (low, high) in enumerate(DOUBTS):
            again = (scores[rows] > low) & (moved | (scores[rows] < high))
            if not len(rows := rows[again]):
                break
            seen = self._look(picture, judged[rows], before.scores[rows], share, mirrored=number % 2 == 0)
            # A look at a badly placed box says little, and its correction falls short.
            looks[rows] = np.where(moved[again], STALE, looks[rows]) + 1
            moved = _is_far(seen.poses, poses[rows])
            poses[rows] += (seen.poses - poses[rows]) / looks[rows, None]
            scores[rows] += (seen.scores - scores[rows]) / looks[rows]
        return self.settings.calibration(judged)


def _is_far(poses: Array, before: Array) -> Array:
    return np.abs(poses - before)[:, [0, 1, 3]].max(axis=1) > FAR * poses[:, 3]


def shortlist(screened: Candidates, threshold: float) -> Candidates:
    """Those worth another look. The last one has moved a face's candidates onto one another."""
    return suppress(screened[screened.scores > threshold], SAME)


@kernel
def standardise(crops: Array) -> Array:
    """BGR crops as planes with zero mean and about unit variance, so that exposure does not matter."""
    count, side = crops.shape[:2]
    planes = np.empty((count, 3, side, side), np.float32)
    for n in range(count):
        pixels, out = crops[n].reshape(-1), planes[n].reshape(3, -1)
        summed = squared = np.int64(0)
        for at in range(len(pixels)):
            summed += np.int64(pixels[at])
            squared += np.int64(pixels[at]) * np.int64(pixels[at])
        mean = np.float32(summed / len(pixels))
        gain = np.float32(1 / np.sqrt(squared / len(pixels) - (summed / len(pixels)) ** 2 + 9))
        for at in range(side * side):
            out[0, at] = (np.float32(pixels[np.uintp(3 * at)]) - mean) * gain
            out[1, at] = (np.float32(pixels[np.uintp(3 * at + 1)]) - mean) * gain
            out[2, at] = (np.float32(pixels[np.uintp(3 * at + 2)]) - mean) * gain
    return planes


@kernel
def corrected(poses: Array, outputs: Array) -> Array:
    moved = np.empty_like(poses)
    for n in range(len(poses)):
        size, cos, sin = poses[n, 3], np.cos(np.radians(poses[n, 4])), np.sin(np.radians(poses[n, 4]))
        moved[n, 0] = poses[n, 0] + size * (outputs[n, 1] * cos - outputs[n, 2] * sin)
        moved[n, 1] = poses[n, 1] + size * (outputs[n, 1] * sin + outputs[n, 2] * cos)
        moved[n, 2] = size * np.exp(min(max(outputs[n, 3], -1), 1))
        moved[n, 3] = size * np.exp(min(max(outputs[n, 4], -1), 1))
        moved[n, 4] = min(max(poses[n, 4] + np.degrees(outputs[n, 5]), -MAX_ROLL), MAX_ROLL)
    return moved
