"""Runs the person detector's networks. Each takes BGR bytes and gives a logit, a box and a head a person."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import cv2
import numpy as np

from surveil.core import boxes
from surveil.core.arrays import Array, Image, Parallel
from surveil.detectors.calibration import log_odds
from surveil.detectors.modelfile import Stored
from surveil.detectors.network import open_network
from surveil.detectors.octaves import Octaves
from surveil.errors import ModelError

PROPOSAL_FILE, REFINEMENT_FILE = "searcher.onnx", "confirmer.onnx"
INPUT_NAME = "pictures"
OUTPUT_COUNT = 8
"""The logit, four values for the box, and three for the head (see `decode_heads`)."""
PADDING = 114  # The pixel value that the networks normalise to zero.
STRIDE, COARSEST_STRIDE = 8, 32
DISTANCE_UNIT = 24  # Pixels per unit of the proposal network's distances to a box's sides.
MAX_LOG_DISTANCE = 4
HEAD_FRACTION = 0.3  # A typical head's size over the square root of its person's box area.
CROP_BATCH_SIZE = 8


@dataclass(frozen=True, eq=False)
class Proposals(Parallel):
    boxes: Array
    logits: Array
    heads: Array
    """Centre x, centre y and size."""

    @classmethod
    def empty(cls) -> Proposals:
        return cls(np.zeros((0, 4), np.float32), np.zeros(0, np.float32), np.zeros((0, 3), np.float32))


@dataclass(frozen=True, eq=False)
class CropGeometry(Stored):
    """The region around a box that is resized to the refinement network's input."""

    context: Array
    """The region's width and height, as multiples of the reference size."""
    min_aspect: Array
    """The reference size's minimum width per box height, and minimum height per box width."""

    shapes: ClassVar = {"context": (2,), "min_aspect": (2,)}

    def is_sound(self) -> bool:
        return bool((self.context > 0).all())

    def get_reference_sizes(self, proposed: Array) -> Array:
        return np.maximum(proposed[:, 2:], self.min_aspect * proposed[:, :1:-1])


class _Network:
    output_rank: int

    def __init__(self, path: Path) -> None:
        self._session = open_network(path)
        inputs, output = self._session.get_inputs(), self._session.get_outputs()[0]
        signature = ([argument.name for argument in inputs], len(output.shape), output.shape[-1])
        if signature != ([INPUT_NAME], self.output_rank, OUTPUT_COUNT):
            raise ModelError(f"{path}: this is not a person model's {path.stem}. Copy the whole model.")

    def _run(self, images: Array) -> Array:
        return self._session.run(None, {INPUT_NAME: images})[0]


class ProposalNetwork(_Network):
    """The fully convolutional first stage."""

    output_rank = 4

    def __call__(self, image: Image, min_score: float) -> Proposals:
        """Return one proposal for each local maximum of the heat map above `min_score`."""
        below, right = (-side % COARSEST_STRIDE for side in image.shape[:2])
        padded = cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_CONSTANT, value=(PADDING,) * 3)
        outputs = self._run(padded[None])[0]
        heat = np.ascontiguousarray(outputs[..., 0])
        rows, columns = np.nonzero((heat >= cv2.dilate(heat, np.ones((3, 3)))) & (heat > log_odds(min_score)))
        peaks = outputs[rows, columns]
        distances = np.exp(np.minimum(peaks[:, 1:5], MAX_LOG_DISTANCE)) * DISTANCE_UNIT
        corners = (np.column_stack([columns, rows]) + 0.5) * STRIDE - distances[:, :2]
        proposed = np.hstack([corners, distances[:, :2] + distances[:, 2:]]).astype(np.float32)
        return Proposals(proposed, peaks[:, 0], decode_heads(proposed, peaks[:, 5:]))


class RefinementNetwork(_Network):
    """The second stage, which scores the crop around a box and corrects the box."""

    output_rank = 2

    def __init__(self, path: Path, geometry: CropGeometry) -> None:
        super().__init__(path)
        _, height, width, _ = self._session.get_inputs()[0].shape
        self._geometry, self._input_size = geometry, (width, height)

    def __call__(self, pyramid: Octaves, proposed: Array) -> Proposals:
        """Return one row for each of the boxes `proposed`."""
        if not len(proposed):
            return Proposals.empty()
        batches = np.split(proposed, range(CROP_BATCH_SIZE, len(proposed), CROP_BATCH_SIZE))
        outputs = np.concatenate([self._run(self.extract_crops(pyramid, batch)) for batch in batches])
        sizes = self._geometry.get_reference_sizes(proposed)
        centres = boxes.centres(proposed) + outputs[:, 1:3] * sizes
        corrected = boxes.around(centres, sizes * np.exp(np.clip(outputs[:, 3:5], -2, 2)))
        return Proposals(corrected, outputs[:, 0], decode_heads(corrected, outputs[:, 5:]))

    def extract_crops(self, pyramid: Octaves, proposed: Array) -> Array:
        size = self._input_size
        crops = np.empty((len(proposed), size[1], size[0], 3), np.uint8)
        steps = self._geometry.get_reference_sizes(proposed) * self._geometry.context / size
        corners = boxes.centres(proposed) - steps * (np.array(size) - 1) / 2
        for crop, step, corner in zip(crops, steps, corners, strict=True):
            octave = int(np.log2(max(np.sqrt(step.prod()), 1)))
            matrix = np.column_stack([np.diag(step), corner]) / 2**octave - [0, 0, 0.5]
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            cv2.warpAffine(pyramid[octave], matrix, size, crop, flags, borderValue=(PADDING,) * 3)
        return crops


def decode_heads(people: Array, outputs: Array) -> Array:
    """`outputs` are the head's offset from the box's top centre and its log size, in typical head sizes."""
    unit, top = _get_head_frame(people)
    return np.hstack([top + outputs[:, :2] * unit, np.exp(np.clip(outputs[:, 2:], -2, 2)) * unit])


def encode_heads(people: Array, heads: Array) -> Array:
    """The inverse of `decode_heads`."""
    unit, top = _get_head_frame(people)
    return np.hstack([(heads[:, :2] - top) / unit, np.log(heads[:, 2:] / unit)])


def _get_head_frame(people: Array) -> tuple[Array, Array]:
    return HEAD_FRACTION * np.sqrt(boxes.areas(people))[:, None], boxes.tops(people)
