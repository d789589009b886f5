"""The scoring rule, COCO sets and `surveil evaluate`."""

import csv
import json

import cv2
import numpy as np
import pytest
from portraits import write_set

from surveil.errors import InputError
from surveil.evaluation.scoring import DROPPED, FALSE, Curve, claim
from surveil.evaluation.sets import load_set

LABELS = np.array([[0, 0, 40, 40], [30, 0, 40, 40], [200, 0, 10, 10]], float)
COUNTED = np.array([True, True, False])


@pytest.mark.parametrize(
    ("rule", "found", "claims"),
    [
        ("iou", [[2, 0, 40, 40], [0, 0, 40, 40]], [0, FALSE]),
        ("iou", [[15, 0, 40, 40]], [FALSE]),
        ("centre", [[18, 0, 40, 40], [17, 0, 40, 40]], [1, 0]),
        ("centre", [[0, 21, 40, 40], [11, 11, 19, 19], [10, 10, 20, 20]], [FALSE, FALSE, 0]),
        ("iou", [[198, -2, 18, 18], [198, -2, 18, 18], [190, -10, 30, 30]], [DROPPED, DROPPED, FALSE]),
    ],
)
def test_detections_claim_labels_best_first(rule, found, claims):
    assert claim(np.array(found, float), -np.arange(len(found)), LABELS, COUNTED, rule).tolist() == claims


def test_the_curve_interpolates_precision():
    curve = Curve.of(
        [np.array([0.9, 0.8, 0.75]), np.array([0.7, 0.6])],
        [np.array([0, FALSE, DROPPED]), np.array([0, 1])],
        4,
    )
    assert curve.average_precision == pytest.approx((1 + 0.75 + 0.75) / 4)
    assert (curve.recall_at(0), curve.recall_at(1)) == (0.25, 0.75)


@pytest.fixture
def labelled(tmp_path):
    return write_set(tmp_path / "=[red]shop", 3)


def rewrite(folder, change, name="labels.json", encoding="utf-8"):
    coco = json.loads((folder / "labels.json").read_text())
    change(coco)
    (folder / "labels.json").unlink()
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text(json.dumps(coco), encoding)


def test_evaluate_prints_tables_and_saves_frames_curves_and_mistakes(cli, labelled, tmp_path):
    def spoil(coco):
        coco["annotations"][0]["bbox"] = [85, 95, 25, 30]  # One miss, and one face that has no label.

    rewrite(labelled, spoil)
    result = cli("evaluate", labelled, "--plot", "--mistakes", "wrong")
    assert result.exit_code == 0
    assert ["=[red]shop", "6", "5", "1", "83.3%", "83.3%", "0.00"] in [
        line.split() for line in result.stdout.splitlines()
    ]
    assert all(
        stage in result.stdout for stage in ("pre-filter", "chain", "colour filter", "SVM filter", "judge")
    )
    with (tmp_path / "recordings/evaluation/frames.csv").open() as file:
        assert list(csv.reader(file))[1] == ["'=[red]shop", "000.png", "2", "1", "1", "0.5000", "0"]
    for name in ("recordings/evaluation/curves.png", "wrong/red-shop-misses.png", "wrong/red-shop-false.png"):
        assert cv2.imread(str(tmp_path / name)).std() > 5


def test_mirroring_moves_the_labels_too(cli, labelled):
    rewrite(labelled, lambda coco: coco.update(annotations=coco["annotations"][::2]))
    figures = json.loads(cli("evaluate", labelled, "--json", "--alter", "mirror").stdout)
    assert (figures["detected"], figures["false_detections"]) == (3, 3)


def as_cvat(coco):
    coco["info"] = {"contributor": "", "year": ""}
    coco["categories"] = [{"id": 1, "name": "Head"}, {"id": 2, "name": "bag"}]
    coco["annotations"].append({"image_id": 0, "category_id": 2, "bbox": [1, 1, 9, 9], "attributes": {}})
    for image in coco["images"]:
        image["file_name"] = image["file_name"].removeprefix("images/")


def as_label_studio(coco):
    coco["categories"] = [{"id": 1, "name": "person's head"}]
    for image in coco["images"]:
        image["file_name"] = "..\\..\\media\\upload\\1\\" + image["file_name"].removeprefix("images/")


@pytest.mark.parametrize(
    ("change", "name", "encoding"),
    [(as_cvat, "annotations/instances_default.json", "utf-8"), (as_label_studio, "result.json", "utf-8-sig")],
)
def test_exports_of_labelling_tools_are_read(labelled, change, name, encoding):
    rewrite(labelled, change, name, encoding)
    loaded = load_set(labelled, "head")
    assert loaded.kind == "head"
    assert [(picture.read().shape, len(picture.boxes)) for picture in loaded.pictures] == [
        ((130, 200, 3), 2)
    ] * 3


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda coco: coco.pop("images"), "In images: Field required"),
        (lambda coco: coco["annotations"][1].update(bbox=[1, 2]), r"annotations\.1\.bbox"),
        (lambda coco: coco["annotations"][1].update(image_id=77), "picture 77"),
        (lambda coco: coco["images"][0].update(file_name="gone.png"), "gone.png is missing"),
        (
            lambda coco: coco.update(categories=[{"id": 1, "name": "a"}, {"id": 2, "name": "b"}]),
            "several categories",
        ),
    ],
)
def test_a_bad_set_names_the_cause(labelled, change, cause):
    rewrite(labelled, change)
    with pytest.raises(InputError, match=cause):
        load_set(labelled, "face")
