"""The shipped detectors, used as the docs say."""

import errno
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from portraits import ground, paste, scene

import surveil
from surveil.core import boxes
from surveil.core.cells import all_cells
from surveil.detectors.faces.colour import SWATCH, colour_cast
from surveil.detectors.faces.model import FaceModel
from surveil.detectors.modelfile import FORMAT_VERSION
from surveil.detectors.octaves import Octaves
from surveil.detectors.spec import DetectorSpec, shipped_model
from surveil.errors import InputError, ModelError, UsageError
from surveil.evaluation.scoring import centre_fit


@pytest.fixture(scope="module")
def faces():
    return surveil.FaceDetector()


@pytest.fixture(scope="module", params=["faces", "heads"])
def detector(request):
    return DetectorSpec(request.param).build()


def fits(found, box):
    return (centre_fit(found.boxes, np.array([box])) > 0).ravel().tolist()


@pytest.mark.parametrize("height", [26, 60, 150])
def test_finds_one_person_once_at_any_size(detector, height):
    image, box = scene(height=height)
    found = detector.detect(image)
    assert fits(found, box) == [True]
    assert detector.min_score <= found.scores[0] <= 1


PART_FIRST = pytest.mark.xfail(
    strict=True, reason="a known fault: the bag ranks a part of a cut-out head above the whole"
)


@pytest.mark.parametrize("name", ["faces", pytest.param("heads", marks=PART_FIRST)])
def test_the_papers_stages_alone_rank_the_person_first(name):
    image = np.full((240, 320, 3), 170, np.uint8)
    box = paste(image, (160, 120), 40)
    assert fits(DetectorSpec(name, paper=True, min_score=0).build().detect(image), box)[0]


@pytest.mark.parametrize("roll", [-42, -25, 0, 25, 42])
def test_a_tilted_face_is_found_with_its_roll(faces, roll):
    image, box = scene(roll=roll, who=1)
    found = faces.detect(image)
    assert fits(found, box) == [True]
    assert found.rolls[0] == pytest.approx(roll, abs=10)
    assert boxes.iou(found.boxes, np.array([box]))[0, 0] > 0.6


CAMERAS = {
    "grey": lambda image: cv2.cvtColor(image, cv2.COLOR_BGR2GRAY),
    "dark": lambda image: image // 4,
    "night vision green": lambda image: (image.mean(axis=2, keepdims=True) * (0.4, 1, 0.4)).astype(np.uint8),
    "infrared magenta": lambda image: (image.mean(axis=2, keepdims=True) * (1, 0.7, 1)).astype(np.uint8),
    "blue cast": lambda image: (image * (1, 0.8, 0.55)).astype(np.uint8),
    "with alpha": lambda image: cv2.cvtColor(image, cv2.COLOR_BGR2BGRA),
    "read-only view": lambda image: np.broadcast_to(np.asfortranarray(image), image.shape),
}


@pytest.mark.parametrize("camera", CAMERAS)
def test_a_face_is_found_whatever_the_camera(faces, camera):
    image, box = scene()
    assert fits(faces.detect(CAMERAS[camera](image)), box) == [True]


@pytest.mark.parametrize(
    ("patch", "around", "passes"),
    [
        ((60, 170, 60), (128, 128, 128), False),
        ((130, 160, 215), (128, 128, 128), True),
        ((30, 45, 70), (128, 128, 128), True),
        ((60, 170, 60), (70, 160, 70), True),
        ((150, 150, 150), (128, 128, 128), True),
    ],
    ids=["a leaf", "light skin", "dark skin", "green footage", "grey"],
)
def test_the_colour_filter_rejects_only_on_sound_evidence(faces, patch, around, passes):
    image, colour = np.full((200, 200, 3), around, np.uint8), faces.model.colour
    image[70:130, 70:130] = patch
    crops = Octaves(image).crops(np.array([[100, 100, 30, 40, 0]], np.float32), SWATCH)
    assert (colour.scores(crops, colour_cast(image))[0] > colour.threshold) == passes


@pytest.mark.parametrize(("centre", "height"), [((160, 20), 70), ((16, 120), 70), ((160, 120), 250)])
def test_a_face_cut_by_the_edge_gets_a_box_inside_the_picture(faces, centre, height):
    image, box = scene(centre, height)
    found = faces.detect(image)
    assert fits(found, box) == [True]
    assert (found.boxes[:, :2] >= 0).all() and (
        found.boxes[:, :2] + found.boxes[:, 2:] <= (320.001, 240.001)
    ).all()


@pytest.mark.parametrize("size", [(1, 1), (1, 300), (300, 2), (19, 19), (40, 33), (320, 240)])
def test_nothing_is_found_in_a_tiny_or_empty_picture(detector, size):
    found = detector.detect(ground(*size, np.random.default_rng(0)))
    assert found.boxes.shape == (0, 4)


def test_a_search_of_some_cells_finds_only_what_is_centred_there(detector):
    image, box = scene((240, 120))
    right = all_cells(image)
    right[:, :10] = False
    assert fits(detector.detect(image, right), box) == [True]
    assert len(detector.detect(image, ~right)) == 0


def test_following_moves_a_box_and_notices_that_it_has_gone(detector):
    known = detector.detect(scene()[0])
    moved = detector.follow(scene((172, 114))[0], known)
    assert boxes.centres(moved.boxes) - boxes.centres(known.boxes) == pytest.approx(
        np.array([[12, -6]]), abs=4
    )
    assert moved.scores[0] > detector.min_score
    assert detector.follow(ground(320, 240, np.random.default_rng(0)), known).scores[0] < 0.2


def test_min_size_sets_the_smallest_that_is_found():
    image, box = scene(height=14)
    assert len(surveil.FaceDetector().detect(image)) == 0
    assert fits(surveil.FaceDetector(min_size=12, min_score=0.5).detect(image), box) == [True]
    assert len(surveil.FaceDetector(min_size=100).detect(scene(height=50)[0])) == 0


@pytest.mark.parametrize(
    "image", [None, np.zeros((9, 9, 3)), np.zeros((0, 9, 3), np.uint8), np.zeros((9, 9, 2), np.uint8)]
)
def test_what_is_no_picture_is_refused(faces, image):
    with pytest.raises(InputError, match="A picture must be"):
        faces.detect(image)


def test_settings_out_of_range_are_refused():
    with pytest.raises(UsageError, match="min_size"):
        surveil.HeadDetector(min_size=0)


def edit(path, **changes):
    with np.load(path) as arrays:
        edited = {name: changes.get(name.replace(".", "_"), lambda a: a)(arrays[name]) for name in arrays}
    np.savez(path, **edited)


DAMAGE = {
    "cut short": (
        lambda folder: (folder / "faces.npz").write_bytes((folder / "faces.npz").read_bytes()[:999]),
        "damaged",
    ),
    "missing": (lambda folder: (folder / "verifier.npz").unlink(), "no verifier.npz"),
    "newer": (lambda folder: edit(folder / "faces.npz", format=lambda _: FORMAT_VERSION + 1), "Upgrade"),
    "pickled": (
        lambda folder: edit(folder / "faces.npz", svm_bias=lambda a: np.array({}, object)),
        "damaged",
    ),
    "out of the window": (
        lambda folder: edit(folder / "faces.npz", chain_features_rects=lambda a: a + 9),
        "damaged",
    ),
    "uneven": (lambda folder: edit(folder / "faces.npz", chain_thresholds=lambda a: a[1:]), "damaged"),
    "no network": (lambda folder: (folder / "judge.onnx").write_text("no"), "not an ONNX"),
    "mixed up": (
        lambda folder: shutil.copy(folder / "screen.onnx", folder / "judge.onnx"),
        "does not belong",
    ),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_bad_model_is_refused_with_the_cause(tmp_path, damage):
    folder = shutil.copytree(shipped_model("faces"), tmp_path / "model")
    spoil, cause = DAMAGE[damage]
    spoil(folder)
    with pytest.raises(ModelError, match=cause):
        surveil.FaceDetector(folder)


def test_an_unreadable_model_is_not_called_damaged(tmp_path, monkeypatch):
    def deny_access(*args, **kwargs):  # File modes do not restrict root.
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr(np, "load", deny_access)
    with pytest.raises(ModelError, match="cannot read the model: Permission denied"):
        FaceModel.load(tmp_path / "faces.npz")


def test_a_model_survives_saving_and_loading(tmp_path, faces):
    faces.model.save(tmp_path / "faces.npz")
    assert np.array_equal(FaceModel.load(tmp_path / "faces.npz").svm.forms, faces.model.svm.forms)


@pytest.mark.parametrize("paper", [False, True])
@pytest.mark.parametrize("name", ["faces", "heads"])
def test_a_model_of_format_1_still_works(name, paper):
    folder, (image, face) = Path(__file__).parents[1] / "data/model-v1" / name, scene()
    assert np.load(folder / f"{name}.npz")["format"] == 1
    found = DetectorSpec(name, folder, paper, min_score=0.2).build().detect(image)
    assert boxes.iou(found.boxes[:3], np.array([face])).max() > 0.3
