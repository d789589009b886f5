"""Stand-ins with each export's layout. Their person scores only if the picture comes in the right form."""

import json

import cv2
import numpy as np
import pytest

from surveil.detectors.spec import DetectorSpec
from surveil.errors import ModelError

onnx = pytest.importorskip("onnx", reason="writing a stand-in needs the train extra")

ANCHORS = 16 * 16 + 8 * 8 + 4 * 4
P2_ANCHORS, P6_ANCHORS, P4_ANCHORS = 32 * 32 + ANCHORS, ANCHORS + 2 * 2, 8 * 8 + 4 * 4
RED = np.full((128, 256, 3), (0, 0, 255), np.uint8)


def stand_in(path, output, scored, channel, full, names=None, author=None):
    """The outputs where `scored` is true are multiplied by the first pixel's `channel`, over `full`."""
    make, constants = onnx.helper, {"pick": np.int64(channel * 128 * 128), "flat": np.int64([-1])}
    constants |= {"fixed": np.float32(output * ~scored), "scaled": np.float32(output * scored / full)}
    nodes = [
        make.make_node("Reshape", ["images", "flat"], ["pixels"]),
        make.make_node("Gather", ["pixels", "pick"], ["pixel"]),
        make.make_node("Mul", ["scaled", "pixel"], ["score"]),
        make.make_node("Add", ["fixed", "score"], ["output0"]),
    ]
    graph = make.make_graph(
        nodes,
        "stand-in",
        [make.make_tensor_value_info("images", onnx.TensorProto.FLOAT, [1, 3, 128, 128])],
        [make.make_tensor_value_info("output0", onnx.TensorProto.FLOAT, output.shape)],
        [onnx.numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    model = make.make_model(graph, opset_imports=[make.make_opsetid("", 17)], ir_version=8)
    make.set_model_props(
        model, {key: value for key, value in (("names", names), ("author", author)) if value}
    )
    onnx.save(model, path)
    return path


def table(rows, columns, row, values, score, fill=0):
    output = np.zeros((1, rows, columns))
    output[0, :, :2] = fill
    output[0, row, : len(values)] = values
    return output, (np.arange(columns) == score) & (output > 0)


def transposed(tables):
    return [each.transpose(0, 2, 1) for each in tables]


def build_rtdetr_table(columns, values, score_column):
    """Every query has a box. The person's is normalised by the whole image, which RT-DETR stretches."""
    output, scored = table(300, columns, 7, [40 / 256, 32 / 128, 32 / 256, 48 / 128, *values], score_column)
    output[0, output[0, :, 2] == 0, :4] = 0.5
    return output, scored


LAYOUTS = {
    "YOLOX": (*table(ANCHORS, 85, 16 + 2, [0.5, 1, np.log(2), np.log(3), 1, 0.9], 5), 2, 255),
    "YOLOX, decoded": (*table(ANCHORS, 85, 3, [20, 16, 16, 24, 1, 0.9], 5, fill=32), 2, 255),
    "YOLOv5": (*table(3 * ANCHORS, 85, 3, [20, 16, 16, 24, 1, 0.9], 5), 0, 1),
    "YOLOv8 and 11": (*transposed(table(ANCHORS, 84, 3, [20, 16, 16, 24, 0.9], 4)), 0, 1),
    "end to end": (*table(300, 6, 0, [12, 4, 28, 28, 0.9, 0], 4), 0, 1),
    "end to end, a row per anchor": (
        *table(ANCHORS, 6, 0, [12, 4, 28, 28, 0.9, 0], 4),
        0,
        1,
        None,
        "Ultralytics",
    ),
    "P2": (*transposed(table(P2_ANCHORS, 84, 3, [20, 16, 16, 24, 0.9], 4)), 0, 1),
    "P6": (*transposed(table(P6_ANCHORS, 84, 3, [20, 16, 16, 24, 0.9], 4)), 0, 1),
    "YOLOv3-tiny": (*transposed(table(P4_ANCHORS, 84, 3, [20, 16, 16, 24, 0.9], 4)), 0, 1),
    "YOLOv5 P6": (*table(3 * P6_ANCHORS, 85, 3, [20, 16, 16, 24, 1, 0.9], 5), 0, 1),
    "YOLOX P6": (
        *table(P6_ANCHORS, 85, ANCHORS, [20 / 64, 16 / 64, *np.log([16 / 64, 24 / 64]), 1, 0.9], 5),
        2,
        255,
    ),
    "RT-DETR": (*build_rtdetr_table(6, [0.9, 1], 4), 0, 1, "{0: 'dog', 1: 'person'}", "Ultralytics"),
    "RT-DETR, no metadata": (*build_rtdetr_table(6, [0.9, 0], 4), 0, 1),
    "RT-DETR, class scores": (*build_rtdetr_table(84, [0.9], 4), 0, 1),
    "RT-DETR, two class scores": (*build_rtdetr_table(6, [0.9, 0.01], 4), 0, 1),
    "own classes": (
        *transposed(table(ANCHORS, 6, 3, [20, 16, 16, 24, 0, 0.9], 5)),
        0,
        1,
        "{0: 'dog', 1: 'Person'}",
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_its_person_in_the_pictures_own_pixels(tmp_path, layout):
    found = DetectorSpec("yolo", stand_in(tmp_path / "a.onnx", *LAYOUTS[layout])).build().detect(RED)
    assert (found.kind, found.scores.tolist()) == ("person", pytest.approx([0.9]))
    assert found.boxes[0].tolist() == pytest.approx([24, 8, 32, 48], abs=0.01)


def test_an_nms_export_with_no_detections_on_a_black_image_is_not_taken_for_rtdetr(tmp_path):
    output, _ = table(300, 6, 0, [12, 4, 28, 28, 0.9, 0], 4)
    detections = (
        DetectorSpec("yolo", stand_in(tmp_path / "a.onnx", output, output > 0, 0, 1)).build().detect(RED)
    )
    assert detections.boxes[0].tolist() == pytest.approx([24, 8, 32, 48], abs=0.01)


def test_other_classes_are_not_people(tmp_path):
    dog = stand_in(tmp_path / "a.onnx", *table(300, 6, 0, [12, 4, 28, 28, 0.9, 16], 4), 0, 1)
    assert not DetectorSpec("yolo", dog).build().detect(RED)


@pytest.mark.parametrize(
    ("shape", "names", "cause"),
    [
        ((1, 1000), None, r"gives \[1, 1000\]"),
        ((1, 50, 7), None, r"gives \[1, 50, 7\]"),
        ((1, 84, 99), None, r"gives \[1, 84, 99\].* 128x128 input, A is one of 336 \(P3-P5\), 1360 "),
        ((1, 300, 6), "{0: 'cat', 1: 'dog'}", "person"),
    ],
)
def test_another_kind_of_network_is_refused(tmp_path, shape, names, cause):
    path = stand_in(tmp_path / "a.onnx", np.zeros(shape), np.zeros(shape, bool), 0, 1, names)
    with pytest.raises(ModelError, match=cause):
        DetectorSpec("yolo", path).build()


def test_it_loads_none_of_our_weights(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("importlib.resources.files", None)
    cv2.imwrite("a.png", RED)
    ran = cli(
        "detect",
        "a.png",
        "--json",
        "--detector",
        "yolo",
        "--model",
        stand_in(tmp_path / "a.onnx", *LAYOUTS["YOLOX"]),
    )
    assert [(row["kind"], row["face_x"]) for row in json.loads(ran.stdout)["detections"]] == [
        ("person", None)
    ]
