"""A user's own YOLOX or Ultralytics ONNX export behind the Detector protocol. It uses none of our weights."""

import re
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from surveil.core import boxes
from surveil.core.arrays import Array, Cells, Image
from surveil.core.cells import in_cells
from surveil.core.detections import Detections, Kind
from surveil.core.stages import StageLog
from surveil.detectors.inputs import as_bgr, large_enough
from surveil.detectors.network import open_network
from surveil.errors import ModelError

HEAD_STRIDES = {"P3-P5": (8, 16, 32), "P2-P5": (4, 8, 16, 32), "P3-P6": (8, 16, 32, 64), "P4-P5": (16, 32)}
YOLOX_HEADS = ("P3-P5", "P3-P6")
MAX_CELL_OFFSET = 8  # Undecoded YOLOX centres are offsets of about one cell; decoded ones are in pixels.
FREE_SIDE = 640  # For an export that takes any size.
PADDING = 114
SAME_PERSON = 0.45
LOWEST_SCORE = 0.01

type Decoder = Callable[[Array], tuple[Array, Array]]
"""Maps one image's output to boxes in input pixels and their person scores."""


class Yolo:
    kind: Kind = "person"

    def __init__(self, model: Path, *, min_size: int, min_score: float) -> None:
        self.min_size, self.min_score, self.log = min_size, min_score, StageLog()
        self._network = open_network(model)
        self._input, *others = self._network.get_inputs()
        shape = self._input.shape
        if others or len(shape) != 4 or shape[1] != 3 or "float" not in self._input.type:
            raise ModelError(
                f"{model}: it takes {self._input.type} {shape}, not floats of [1, 3, height, width]."
            )
        self._height, self._width = (side if isinstance(side, int) else FREE_SIDE for side in shape[2:])
        self._is_yolox = self._is_rtdetr = False
        try:
            blank = self._run(np.zeros((self._height, self._width, 3), np.uint8))
        except Exception as error:  # ONNX Runtime's errors share no narrower base class.
            raise ModelError(
                f"{model}: it takes {shape}, and fails on one picture. Export it with a batch of 1."
            ) from error
        self._decode = self._select_decoder(blank, model)
        self._person = self._person_class(model)

    def detect(self, image: Image, cells: Cells | None = None) -> Detections:
        started, (height, width) = time.perf_counter(), (image := as_bgr(image, cells)).shape[:2]
        scales = np.array([self._width / width, self._height / height])
        if not self._is_rtdetr:  # RT-DETR is trained on stretched images, and the others on padded ones.
            scales[:] = scales.min()
        fitted = cv2.resize(image, (max(round(width * scales[0]), 1), max(round(height * scales[1]), 1)))
        found, scores = self._decode(self._run(fitted)[0])
        wanted = scores >= max(self.min_score, LOWEST_SCORE)
        image_boxes = found[wanted] / np.tile(scales, 2).astype(np.float32)
        people = Detections.of_people(boxes.clip(image_boxes, width, height), scores[wanted])
        people = people[large_enough(people.boxes, self.min_size)]
        people = people[boxes.best_apart(people.boxes, people.scores, SAME_PERSON)]
        self.log.add("yolo", len(scores), len(people), time.perf_counter() - started)
        return people if cells is None else people[in_cells(boxes.centres(people.boxes), cells)]

    def _run(self, fitted: Image) -> Array:
        """YOLOX takes BGR from 0 to 255, and Ultralytics RGB from 0 to 1."""
        below, right = self._height - fitted.shape[0], self._width - fitted.shape[1]
        padded = cv2.copyMakeBorder(fitted, 0, below, 0, right, cv2.BORDER_CONSTANT, value=(PADDING,) * 3)
        blob = cv2.dnn.blobFromImage(padded, 1 if self._is_yolox else 1 / 255, swapRB=not self._is_yolox)
        blob = blob.astype(np.float16) if "float16" in self._input.type else blob
        return self._network.run(None, {self._input.name: blob})[0].astype(np.float32, copy=False)

    def _select_decoder(self, blank: Array, model: Path) -> Decoder:
        """Identify the export from `blank`, its output for a black image, and set how inputs are prepared."""
        rows, columns = blank.shape[1:] if blank.ndim == 3 else (0, 0)
        heads = {len(self._build_anchors(head)): head for head in HEAD_STRIDES}
        if columns in heads and rows > 4:
            return self._decode_anchor_columns
        if columns > 4 and _has_normalised_boxes(blank[0]):
            self._is_rtdetr = True
            has_class_column = columns == 6 and np.all(blank[0, :, 5] % 1 == 0)
            return self._decode_rtdetr_top_k if has_class_column else self._decode_rtdetr_queries
        # With a small input, an end-to-end export has one row per anchor, like a one-class YOLOX.
        if columns == 6 and self._network.get_modelmeta().custom_metadata_map.get("author") == "Ultralytics":
            return self._decode_end_to_end
        if columns > 5 and heads.get(rows) in YOLOX_HEADS:
            self._is_yolox = True
            if np.median(blank[0, :, :2]) < MAX_CELL_OFFSET:
                return partial(self._decode_yolox, self._build_anchors(heads[rows]))
            return self._decode_anchor_rows
        if columns > 5 and rows in {3 * anchor_count for anchor_count in heads}:
            return self._decode_anchor_rows
        if columns == 6:
            return self._decode_end_to_end
        anchor_counts = ", ".join(f"{count} ({head})" for count, head in heads.items())
        raise ModelError(
            f"{model}: it gives {list(blank.shape)}, which is no supported detection output. Expected "
            "[1, 4 + classes, A] (Ultralytics), [1, A, 5 + classes] (YOLOX), [1, 3 * A, 5 + classes] "
            f"(YOLOv5) or [1, N, 6] (end-to-end, RT-DETR). For a {self._width}x{self._height} input, "
            f"A is one of {anchor_counts}."
        )

    def _build_anchors(self, head: str) -> Array:
        """A row of (column, row, stride) for each cell of each of the head's feature maps."""
        levels = []
        for stride in HEAD_STRIDES[head]:
            rows, columns = np.indices((self._height // stride, self._width // stride)).reshape(2, -1)
            levels.append(np.column_stack([columns, rows, np.full_like(rows, stride)]))
        return np.vstack(levels)

    def _decode_yolox(self, anchors: Array, rows: Array) -> tuple[Array, Array]:
        cells, strides = anchors[:, :2], anchors[:, 2:]
        decoded = boxes.around((rows[:, :2] + cells) * strides, np.exp(rows[:, 2:4]) * strides)
        return decoded, rows[:, 4] * rows[:, 5 + self._person]

    def _decode_anchor_rows(self, rows: Array) -> tuple[Array, Array]:
        """Rows of centre and size in pixels, objectness and class scores."""
        return boxes.around(rows[:, :2], rows[:, 2:4]), rows[:, 4] * rows[:, 5 + self._person]

    def _decode_anchor_columns(self, columns: Array) -> tuple[Array, Array]:
        """Columns of centre and size in pixels, and class scores."""
        return boxes.around(columns[:2].T, columns[2:4].T), columns[4 + self._person]

    def _decode_end_to_end(self, rows: Array) -> tuple[Array, Array]:
        """Rows of two corners in pixels, score and class."""
        return np.hstack([rows[:, :2], rows[:, 2:4] - rows[:, :2]]), rows[:, 4] * (rows[:, 5] == self._person)

    def _decode_rtdetr_top_k(self, rows: Array) -> tuple[Array, Array]:
        """Rows of normalised centre and size, score and class."""
        return self._denormalise_boxes(rows), rows[:, 4] * (rows[:, 5] == self._person)

    def _decode_rtdetr_queries(self, rows: Array) -> tuple[Array, Array]:
        """Rows of normalised centre and size, and class scores, as older Ultralytics releases export."""
        return self._denormalise_boxes(rows), rows[:, 4 + self._person]

    def _denormalise_boxes(self, rows: Array) -> Array:
        input_size = np.array([self._width, self._height])
        return boxes.around(rows[:, :2] * input_size, rows[:, 2:4] * input_size)

    def _person_class(self, model: Path) -> int:
        """Ultralytics writes the classes' names into the file. Without them it is the first, as in COCO."""
        names = self._network.get_modelmeta().custom_metadata_map.get("names", "")
        classes = re.findall(r"(\d+): ['\"](.*?)['\"][,}]", names)
        people = [
            int(number)
            for number, name in classes
            if name.lower() in ("person", "people", "pedestrian", "human")
        ]
        if len(classes) > 1 and not people:
            raise ModelError(f'{model}: none of its {len(classes)} classes is named "person".')
        return people[0] if people else 0


def _has_normalised_boxes(rows: Array) -> bool:
    """RT-DETR's boxes are sigmoid outputs. An export with NMS also stays within 0 to 1, by zero padding."""
    coordinates = rows[:, :4]
    return bool(
        coordinates.size and coordinates.min() >= 0 and coordinates.max() <= 1 and np.median(rows[:, 2:4]) > 0
    )
