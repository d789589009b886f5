"""Model-labels the faces in sets of people and heads, and writes `faces.json` beside each `labels.json`.

python tools/label_faces.py SCRFD.onnx YUNET.onnx SET...

What the two networks are unsure of is marked `iscrowd`, so that it is neither a positive nor a negative.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnx
import onnxruntime

from surveil.core import boxes
from surveil.core.arrays import Array, Image
from surveil.detectors.yunet import YuNet
from surveil.evaluation.sets import LabelledPicture, load_set

DOUBTFUL, LIKELY, SURE = 0.15, 0.35, 0.55  # SCRFD's scores. A likely face counts if YuNet agrees.
YUNET_SCORE = 0.35
SMALLEST_FACE = 16
SMALLEST_FACELESS_HEAD = 26  # In a smaller one, both networks may have missed a face.


class Scrfd:
    """SCRFD (Guo et al.), freed from the one picture size that its file names."""

    def __init__(self, path: Path) -> None:
        model = onnx.load(path)
        for value in (*model.graph.input, *model.graph.output):
            value.type.tensor_type.ClearField("shape")
        del model.graph.value_info[:]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(model.SerializeToString(), options)

    def __call__(self, image: Image) -> tuple[Array, Array, Array]:
        """Boxes, scores, and five keypoints each."""
        padded = cv2.copyMakeBorder(image, 0, -len(image) % 32, 0, -image.shape[1] % 32, cv2.BORDER_CONSTANT)
        blob = cv2.dnn.blobFromImage(padded, 1 / 128, mean=(127.5,) * 3, swapRB=True)
        outputs, parts = self._session.run(None, {"images": blob}), []
        for level, stride in enumerate((8, 16, 32)):
            scores, sides, points = (each[0] for each in outputs[level::3])
            rows = np.flatnonzero(scores >= DOUBTFUL)
            cells = np.column_stack(np.divmod(rows // 2, padded.shape[1] // stride)[::-1])
            found = np.hstack([cells - sides[rows, :2], sides[rows, :2] + sides[rows, 2:]])
            parts.append(
                (found * stride, scores[rows, 0], (cells[:, None] + points[rows].reshape(-1, 5, 2)) * stride)
            )
        found, scores, points = map(np.concatenate, zip(*parts, strict=True))
        kept = boxes.best_apart(found.astype(np.float32), scores, 0.35)
        return found[kept], scores[kept], points[kept]


def faces(picture: LabelledPicture, scrfd: Scrfd, yunet: YuNet) -> list[dict[str, Any]]:
    people = np.vstack([picture.boxes, picture.heads])
    if not len(people):
        return []
    image = picture.read()
    (found, scores, points), others = scrfd(image), yunet.detect(image).boxes
    agreed = boxes.iou(found, others) > 0.4
    counted = (scores >= np.where(agreed.any(axis=1), LIKELY, SURE)) & (found[:, 3] >= SMALLEST_FACE)
    # Both networks also find the faces of dogs.
    counted &= boxes.intersections(found, people).max(axis=1) > 0.5 * boxes.areas(found)
    heads = picture.heads[picture.heads[:, 3] < SMALLEST_FACELESS_HEAD]
    heads = heads[~(boxes.iou(heads, found) > 0.25).any(axis=1)]
    return [
        *(
            {"bbox": _listed(box), "iscrowd": int(not sure), "keypoints": _listed(np.insert(own, 2, 2, 1))}
            for box, sure, own in zip(found, counted, points, strict=True)
        ),
        *({"bbox": _listed(box), "iscrowd": 1} for box in (*others[~agreed.any(axis=0)], *heads)),
    ]


def _listed(values: Array) -> list[float]:
    return values.astype(float).round(1).ravel().tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scrfd", type=Path)
    parser.add_argument("yunet", type=Path)
    parser.add_argument("sets", type=Path, nargs="+")
    arguments = parser.parse_args()
    scrfd, yunet = Scrfd(arguments.scrfd), YuNet(arguments.yunet, min_size=8, min_score=YUNET_SCORE)
    for folder in arguments.sets:
        pictures = load_set(folder, "person").pictures
        labels = [
            label | {"image_id": number, "category_id": 1, "model_labelled": ["bbox", "keypoints"]}
            for number, picture in enumerate(pictures)
            for label in faces(picture, scrfd, yunet)
        ]
        images = [
            {"id": n, "file_name": each.path.relative_to(folder).as_posix()}
            for n, each in enumerate(pictures)
        ]
        coco = {"images": images, "annotations": labels, "categories": [{"id": 1, "name": "face"}]}
        (folder / "faces.json").write_text(json.dumps(coco))
        print(f"{folder}: {sum(not label['iscrowd'] for label in labels):,} faces", flush=True)


if __name__ == "__main__":
    main()
