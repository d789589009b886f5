"""YuNet (Wu, Peng and Yu) behind the Detector protocol: the peer, and a choice for those who want it."""

import time
from pathlib import Path

import cv2
import numpy as np

from surveil.core import boxes
from surveil.core.arrays import Array, Cells, Image
from surveil.core.cells import in_cells
from surveil.core.detections import Detections, Kind
from surveil.core.stages import StageLog
from surveil.detectors.inputs import as_bgr
from surveil.detectors.network import open_network
from surveil.errors import ModelError

STRIDES = (8, 16, 32)
OUTPUTS = [f"{part}_{stride}" for stride in STRIDES for part in ("cls", "obj", "bbox")]
LOWEST_SCORE = 0.05  # Below this nearly every anchor fires.
MAX_OVERLAP = 0.3
SIZE_SLACK = 0.6  # A face of the smallest size may get a box that is somewhat smaller.


class YuNet:
    kind: Kind = "face"

    def __init__(self, model: Path, *, min_size: int, min_score: float) -> None:
        self.min_size = min_size
        self.min_score = min_score
        self.log = StageLog()
        self._network = open_network(model)
        self._input = self._network.get_inputs()[0]
        if not set(OUTPUTS) <= {output.name for output in self._network.get_outputs()}:
            raise ModelError(f"{model}: this network is not YuNet. Give a YuNet ONNX file to --model.")
        if any(isinstance(side, int) for side in self._input.shape[2:]):
            raise ModelError(f"{model}: this YuNet takes one picture size only. Use a dynamic export.")

    def detect(self, image: Image, cells: Cells | None = None) -> Detections:
        started = time.perf_counter()
        height, width = (bgr := as_bgr(image, cells)).shape[:2]
        padded = cv2.copyMakeBorder(bgr, 0, -height % 32, 0, -width % 32, cv2.BORDER_CONSTANT)
        blob = padded.transpose(2, 0, 1)[None].astype(np.float32, order="C")
        outputs = self._network.run(OUTPUTS, {self._input.name: blob})
        found = Detections.join(
            [
                self._decode(outputs[3 * i : 3 * i + 3], stride, padded.shape[1] // stride)
                for i, stride in enumerate(STRIDES)
            ]
        )
        found = found[boxes.best_apart(found.boxes, found.scores, MAX_OVERLAP)]
        found = found[found.boxes[:, 3] >= self.min_size * SIZE_SLACK]
        found = Detections(boxes.clip(found.boxes, width, height), found.scores, found.rolls, self.kind)
        if cells is not None:
            found = found[in_cells(boxes.centres(found.boxes), cells)]
        anchors = sum(output.size for output in outputs[::3])
        self.log.add("yunet", anchors, len(found), time.perf_counter() - started)
        return found

    def _decode(self, outputs: list[Array], stride: int, columns: int) -> Detections:
        classes, objects, offsets = (output[0] for output in outputs)
        scores = np.sqrt(np.clip(classes[:, 0], 0, 1) * np.clip(objects[:, 0], 0, 1))
        rows = np.flatnonzero(scores >= max(self.min_score, LOWEST_SCORE))
        anchors = np.column_stack([rows % columns, rows // columns])
        found = boxes.around((anchors + offsets[rows, :2]) * stride, np.exp(offsets[rows, 2:]) * stride)
        # Its boxes already enclose a tilted face, so they are not turned.
        return Detections(found, scores[rows], np.zeros(len(rows), np.float32), self.kind)
