"""The shipped person detector, used as the docs say."""

import shutil

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from portraits import ground
from skimage import data

import surveil
from surveil.config.settings import DetectorSettings
from surveil.core import boxes
from surveil.core.cells import all_cells, windows_around
from surveil.detectors.spec import DetectorSpec, shipped_model
from surveil.errors import InputError, ModelError, UsageError

ASTRONAUT = data.astronaut()[..., ::-1].copy()
BODY, FACE = np.array([[20, 15, 345, 497]]), np.array([[178, 66, 92, 112]])


@pytest.fixture(scope="module")
def people():
    return surveil.PersonDetector()


@pytest.mark.parametrize("scale", [0.25, 1, 3])
@pytest.mark.parametrize("grey", [False, True])
def test_the_surest_box_is_the_person_and_only_it_has_a_face(people, scale, grey):
    """Weaker false boxes lie on the flag and the helmet at most sizes."""
    image = cv2.resize(ASTRONAUT, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    found = people.detect(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if grey else image)
    assert (np.flatnonzero(found.has_face).tolist(), found.kind) == ([0], "person")
    assert (
        boxes.iou(found.boxes[:1], BODY * scale) > 0.6 and boxes.iou(found.faces[:1, :4], FACE * scale) > 0.5
    )


def test_a_tilted_face_has_its_roll(people):
    upright = people.detect(ASTRONAUT).faces[0, 4]
    turned = cv2.warpAffine(ASTRONAUT, cv2.getRotationMatrix2D((224, 140), -20, 1), (512, 512))
    found = people.detect(turned)
    assert found.faces[found.has_face, 4] == pytest.approx([upright + 20], abs=8)


@pytest.mark.parametrize("picture", [data.chelsea, data.coffee, data.rocket, data.brick])
def test_a_cat_and_things_are_not_people(people, picture):
    image = picture()
    assert not people.detect(image[..., ::-1] if image.ndim == 3 else image)


@pytest.mark.parametrize("size", [(1, 1), (1, 300), (900, 2), (19, 19), (320, 240)])
def test_nothing_is_found_in_a_tiny_or_empty_picture(people, size):
    found = people.detect(ground(*size, np.random.default_rng(0)))
    assert (found.boxes.shape, found.faces.shape) == ((0, 4), (0, 5))


def test_cells_and_min_size_limit_what_is_found(people):
    assert not people.detect(ASTRONAUT, ~all_cells(ASTRONAUT))
    assert not surveil.PersonDetector(min_size=900).detect(ASTRONAUT)
    with pytest.raises(InputError, match="A picture must be"):
        people.detect(None)


def test_networks_that_are_mixed_up_are_refused(tmp_path):
    folder = shutil.copytree(shipped_model("people"), tmp_path / "model")
    shutil.copy(folder / "confirmer.onnx", folder / "searcher.onnx")
    with pytest.raises(ModelError, match="not a person model's searcher"):
        surveil.PersonDetector(folder)


def test_the_model_is_small_and_its_sums_cannot_saturate_without_vnni():
    """AVX2 adds two products of a byte and a weight in 16 bits."""
    onnx = pytest.importorskip("onnx", reason="reading the networks needs the train extra")
    assert sum(path.stat().st_size for path in shipped_model("people").iterdir()) < 6e6
    for path in shipped_model("people").glob("*.onnx"):
        graph = onnx.load(path).graph
        stored = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
        weights = [stored[node.input[3]] for node in graph.node if node.op_type == "QLinearConv"]
        assert len(weights) > 15 and all(2 * 255 * np.abs(each.astype(int)).max() < 2**15 for each in weights)


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({}, "people"),
        ({"paper": True}, "faces"),
        ({"model": shipped_model("faces")}, "faces"),
        ({"model": shipped_model("heads"), "paper": True}, "heads"),
        ({"model": shipped_model("people")}, "people"),
        ({"name": "heads", "paper": True}, "heads"),
    ],
)
def test_which_detector_is_meant(settings, name):
    assert DetectorSpec.of(DetectorSettings(**settings)).name == name


def test_people_have_no_paper():
    with pytest.raises(UsageError, match="faces or heads"):
        DetectorSpec.of(DetectorSettings(name="people", paper=True))


def test_a_glance_finds_whoever_has_changed_for_a_fraction_of_the_work(people):
    image = ground(1280, 720, np.random.default_rng(0))
    for x in (100, 1000):
        image[300:428, x : x + 128] = cv2.resize(ASTRONAUT, (128, 128), interpolation=cv2.INTER_AREA)
    changed = ~all_cells(image)
    changed[19:27, 62:69] = True
    people.log.take()
    both, whole = people.detect(image), people.log.take().stages["searcher"].entered
    one, part = people.glance(image, None, changed), people.log.take().stages["searcher"].entered
    assert both.has_face.sum() == 2 and one.has_face.sum() == 1 and part < whole / 4
    assert boxes.iou(one.faces[one.has_face, :4], FACE / 4 + (1000, 300, 0, 0)) > 0.5


@given(arrays(bool, (9, 14), fill=st.just(False)), st.floats(0, 50), st.floats(0, 200))
def test_windows_hold_every_cell_with_its_margin(cells, margin, cost):
    wanted = np.column_stack(
        [np.argwhere(cells)[:, ::-1] * 16 - margin, np.full((cells.sum(), 2), 16 + 2 * margin)]
    )
    wanted = boxes.clip(wanted, 14 * 16, 9 * 16)
    held = boxes.intersections(wanted, windows_around(cells, margin, cost)).max(axis=1, initial=0)
    assert held == pytest.approx(boxes.areas(wanted), rel=1e-4)
