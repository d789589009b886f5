"""What a verifier network is shown: labels as a scan would find them, and the scan's own mistakes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from surveil.core.arrays import Array
from surveil.detectors.calibration import chance
from surveil.detectors.octaves import Framing
from surveil.detectors.verifier import MIRRORED, OUTPUTS, standardise
from surveil.training.augment import cut_off, darken_below, darken_skin, degrade, dye_hair, jitter, mirror
from surveil.training.dataset import Dataset, Regions
from surveil.training.loop import EPOCH, known_errors

BATCH, POSITIVE_SHARE = 256, 0.42
CORRECTION_WEIGHTS = torch.tensor([2.0, 2.0, 1.5, 2.0, 1.0])


@dataclass(frozen=True)
class Augmentation:
    framing: Framing
    shift: float
    scale: float
    roll: float
    """How far off the positives are: standard deviations in heights, of the log of size, and in degrees."""
    cut: float
    """The share of crops that lie at a picture's edge."""
    harshness: float = 1.0
    """Scales how often a crop is degraded."""
    restyled: float = 0.0
    """The share that get lighter hair, and the share that get darker clothes."""
    darkened: float = 0.0
    """The share that get darker skin."""


@dataclass(frozen=True, eq=False)
class Negatives:
    regions: Regions
    difficulty: Array
    """The chance that the network gave each when it was mined."""


class VerifierTask:
    """Negatives that the network still gets wrong come up more often, which mines them again at no cost."""

    def __init__(
        self,
        dataset: Dataset,
        shares: Array,
        mined: Sequence[Negatives],
        augmentation: Augmentation,
        pictures: int,
    ) -> None:
        """`shares` say how often to draw each label. An epoch is cut from so many `pictures`."""
        self._dataset, self._shares, self._pictures = dataset, shares, pictures
        self._regions = Regions.join([dataset.labels, *(each.regions for each in mined)])
        self._mined = np.concatenate([each.difficulty for each in mined])
        self.augmentation = augmentation
        self.state = {"difficulty": self._mined[:0]}
        """The chance that the network last gave each negative."""

    def epoch(self, random: np.random.Generator) -> Iterator[tuple[Array, tuple[Array, Array]]]:
        known = self.state["difficulty"]
        self.state["difficulty"] = np.concatenate([known, self._mined[len(known) :]])
        # Capped, because the very hardest are often faces that nobody labelled.
        hard = np.clip(self.state["difficulty"], 0.002, 0.4) ** 0.7
        weights = np.concatenate([POSITIVE_SHARE * self._shares, (1 - POSITIVE_SHARE) / hard.sum() * hard])
        rows = self._regions.draw(weights, EPOCH * BATCH, self._pictures, random)
        drawn, real = self._regions[rows], rows < len(self._shares)
        placed = jitter(drawn, random, shift=0.04, scale=1.06, roll=self.augmentation.roll / 2)
        placed.poses[real] = self._as_found(drawn[real], random).poses
        targets = corrections(placed.poses, drawn.poses)
        crops = self._dataset.crops(placed, self.augmentation.framing)
        for batch in np.arange(len(rows)).reshape(EPOCH, BATCH):
            inputs, wanted = self._augmented(crops[batch], targets[batch], random)
            wanted[~real[batch]] = 0, *[np.nan] * (OUTPUTS - 1)
            yield inputs, (wanted, rows[batch] - len(self._shares))

    def losses(self, outputs: torch.Tensor, targets: tuple[Array, Array]) -> list[torch.Tensor]:
        wanted, negatives = torch.from_numpy(targets[0]), targets[1]
        self.state["difficulty"][negatives[negatives >= 0]] = chance(
            outputs[:, 0].detach().numpy()[negatives >= 0]
        )
        misplaced = known_errors(outputs[:, 1:], wanted[:, 1:], 0.08) * CORRECTION_WEIGHTS
        wrong = functional.binary_cross_entropy_with_logits(outputs[:, 0], wanted[:, 0])
        return [wrong, 3 / POSITIVE_SHARE * misplaced.mean()]

    def _augmented(self, crops: Array, targets: Array, random: np.random.Generator) -> tuple[Array, Array]:
        """Negatives are restyled too, or a patch of paint would be a sign of a head."""
        augmentation, framing = self.augmentation, self.augmentation.framing
        targets[mirror(crops, random)] *= MIRRORED
        centres = (targets[:, 1:3] - (0, framing.drop)) / framing.context + 0.5
        ellipses = np.hstack([centres, np.exp(targets[:, 3:5]) / framing.context / 2]) * framing.side
        darken_skin(crops, ellipses, random, augmentation.darkened)
        dye_hair(crops, ellipses, random, augmentation.restyled)
        darken_below(crops, random, augmentation.restyled, 0.5 + (0.45 - framing.drop) / framing.context)
        degrade(crops, random, augmentation.harshness, round(framing.side * 1.6 / framing.context))
        cut_off(crops, random, augmentation.cut, 0.9 / framing.context, framing.drop / framing.context)
        return standardise(crops), targets

    def _as_found(self, truths: Regions, random: np.random.Generator) -> Regions:
        augmentation, poses = self.augmentation, np.nan_to_num(truths.poses)
        error = np.clip(random.standard_normal((len(poses), 4)), -2.3, 2.3) * random.uniform(
            0.4, 1.3, (len(poses), 1)
        )
        poses[:, :2] += error[:, :2] * augmentation.shift * poses[:, 3:4]
        poses[:, 2:4] *= np.exp(error[:, 2:3] * augmentation.scale)
        poses[:, 4] += error[:, 3] * augmentation.roll
        return Regions(truths.samples, poses)


def corrections(poses: Array, truths: Array) -> Array:
    """What a network should say to move each pose onto its truth: the inverse of `corrected`."""
    shift = ((truths - poses)[:, :2] @ [1, 1j]) * np.exp(-1j * np.radians(poses[:, 4])) / poses[:, 3]
    targets = np.ones((len(poses), OUTPUTS), np.float32)
    targets[:, 1], targets[:, 2] = shift.real, shift.imag
    targets[:, 3:5] = np.log(truths[:, 2:4] / poses[:, 3:4])
    targets[:, 5] = np.radians(truths[:, 4] - poses[:, 4])
    # A badly placed crop should score less, so that the best placed of a head's candidates is the one kept.
    off = np.maximum(np.abs(shift) / 0.3, np.abs(targets[:, 4]) / 0.35)
    targets[:, 0] -= 0.6 * np.clip(off - 0.7, 0, 1)
    return targets
