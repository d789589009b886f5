import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from standin import write_clip
from stored import result

from surveil.analysis.geometry import inside
from surveil.analysis.masks import search_cells, unmasked
from surveil.config.shapes import Mask, Shapes, names_source
from surveil.outputs import shapes as drawing

LEFT = [[0, 0], [0.5, 0], [0.5, 1], [0, 1]]
HOOK = [[0.1, 0.1], [0.9, 0.2], [0.8, 0.9], [0.6, 0.9], [0.7, 0.4], [0.2, 0.6]]
CONFIG = f"""
[[zone]]
name = "till"
points = {LEFT}
sources = "shop*"
[[line]]
name = "door"
points = [[0.6, 0.25], [1, 0.25]]
"""


@pytest.mark.parametrize(
    ("shapes", "words"),
    [
        ({"mask": [{"points": [[0, 0], [640, 0], [640, 480]]}]}, "not pixels"),
        ({"mask": [{"points": [[0, 0], [1, 1]]}]}, "3 to 100 corners"),
        ({"mask": [{"points": [[0, 0], [1, 0], [0, 1], [1, 1]]}]}, "two edges cross"),
        ({"mask": [{"points": [[0, 0], [0.5, 0.5], [1, 1]]}]}, "on one line"),
        ({"line": [{"name": "a", "points": [[0, 0], [0, 0]]}]}, "two different points"),
        ({"zone": [{"name": "a", "points": LEFT}] * 2}, "used twice"),
    ],
)
def test_bad_shapes_name_the_cause(shapes, words):
    with pytest.raises(ValidationError, match=words):
        Shapes(**shapes)


@pytest.mark.parametrize(
    ("pattern", "source", "fits"),
    [
        ("door", "door", True),
        ("door", "back door", False),
        ("a.mp4", "monday/a.mp4", True),
        ("monday/*", "monday/a.mp4", True),
        ("[red]x.mp4", "[red]x.mp4", True),
        ("*.avi", "a.mp4", False),
    ],
)
def test_patterns(pattern, source, fits):
    assert names_source(pattern, source) == fits


@pytest.mark.parametrize(("pattern", "fits"), [("front/*", True), ("back/*", False), ("*front*", False)])
def test_a_pattern_with_a_slash_can_name_the_folder_that_was_scanned(tmp_path, pattern, fits):
    assert names_source(pattern, "a.mp4", tmp_path / "front/a.mp4") == fits


@given(st.floats(0, 1), st.floats(0, 1))
def test_inside_agrees_with_opencv(x, y):
    depth = cv2.pointPolygonTest(np.array(HOOK, np.float32) * 1000, (x * 1000, y * 1000), True)
    assert abs(depth) < 0.01 or inside(Mask(points=HOOK), np.array([[x, y]]))[0] == (depth > 0)


def test_a_point_on_a_shared_edge_is_in_one_zone():
    halves = Mask(points=[[0, 0], [1, 0], [1, 1]]), Mask(points=[[0, 0], [1, 1], [0, 1]])
    points = np.linspace(0.01, 0.99, 50).repeat(2).reshape(-1, 2)
    assert (inside(halves[0], points) ^ inside(halves[1], points)).all()


def test_a_mask_is_not_searched_and_hides_what_drifts_into_it():
    shapes = Shapes(mask=[{"points": LEFT}])
    assert search_cells(shapes, 70, 20).tolist() == [[False, False, True, True, True]] * 2
    assert search_cells(Shapes(), 70, 20) is None
    found = result(0, 0, {1: (199, 50), 2: (201, 50)}).detections
    assert unmasked(shapes, found, 400, 200).boxes[:, 0].tolist() == [191]


@pytest.mark.parametrize(("name", "has_zone"), [("shop.mp4", True), ("shop.png", True), ("yard.mp4", False)])
def test_grid_draws_the_shapes_of_that_source_where_they_fall(cli, tmp_path, name, has_zone):
    (tmp_path / "config.toml").write_text(CONFIG)
    if name.endswith("png"):
        cv2.imwrite(name, np.full((240, 320, 3), 60, np.uint8))
    else:
        write_clip(tmp_path / name, lambda _: [], 0.5)
    picture = cv2.imread(cli("grid", name).stdout.strip())
    assert picture.shape == (960, 1280, 3)
    assert tuple(picture[240, 1200]) == drawing.LINE and tuple(picture[700, 128]) == drawing.WHITE
    assert (tuple(picture[700, 640]) == drawing.ZONE) == has_zone


def test_grid_takes_a_frame_from_a_camera_of_the_config(cli, tmp_path):
    write_clip(tmp_path / "feed.mp4", lambda _: [], 0.5)
    (tmp_path / "config.toml").write_text(f'{CONFIG}\n[[camera]]\nname = "shop"\nsource = "feed.mp4"')
    assert cli("grid", "shop", "--out", "seen.png").exit_code == 0
    assert tuple(cv2.imread("seen.png")[700, 640]) == drawing.ZONE


def test_grid_never_writes_over_its_source(cli):
    cv2.imwrite("a.png", np.zeros((8, 8), np.uint8))
    assert cli("grid", "a.png", "--out", "a.png").exit_code == 2
    assert cv2.imread("a.png").shape == (8, 8, 3)
    missing = cli("grid", "missing.mp4")
    assert missing.exit_code == 1 and "missing.mp4" in missing.stderr
