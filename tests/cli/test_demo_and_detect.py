import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from standin import paint

from surveil.app.demo import write_demo_clip
from surveil.video.reader import VideoFile


def test_the_demo_finds_its_four_walkers_in_two_events(cli):
    result = cli("demo")
    assert result.exit_code == 0, result.stderr
    assert len(cli("export", "tracks").stdout.splitlines()) == 1 + 4
    assert len(cli("export", "events").stdout.splitlines()) == 1 + 2
    [overlay] = Path("recordings").glob("*/overlay.mp4")
    assert str(overlay) in result.stdout


def test_boxes_of_faces_that_fill_or_leave_the_picture_are_inside_it(cli):
    image = VideoFile(write_demo_clip(Path("demo.mp4"), 3)).picture_at(2.96).bgr()
    crops = {"fills.png": image[205:335, 410:520], "cut.png": image[:, :495], "tiny.png": image[:1, :1]}
    for name, crop in crops.items():
        cv2.imwrite(name, crop)
    lines = [
        json.loads(line)
        for line in cli("detect", *crops, "--json", "--detector", "faces").stdout.splitlines()
    ]
    assert [len(line["detections"]) for line in lines] == [1, 1, 0]
    for line in lines[:2]:
        [box], (height, width, _) = line["detections"], crops[line["source"]].shape
        assert min(box["x"], box["y"]) >= 0 and box["x"] + box["w"] <= width and box["y"] + box["h"] <= height


def test_detect_goes_on_past_a_bad_picture_and_never_draws_over_an_input(cli, squares):
    image = paint([(40, 50, 32)])
    cv2.imwrite("a.png", image)
    Path("bad.jpg").write_text("no picture")
    result = cli("detect", "bad.jpg", "a.png", "--json", "--draw", ".")
    assert result.exit_code == 1 and "bad.jpg: this is not a picture" in result.stderr
    box = {"x": 40, "y": 50, "w": 32, "h": 32, "score": 0.9, "kind": "face", "roll": 0}
    assert json.loads(result.stdout) == {"source": "a.png", "detections": [box]}
    assert np.array_equal(cv2.imread("a.png"), image) and not np.array_equal(cv2.imread("a-2.png"), image)


@pytest.mark.parametrize("detector", ["faces", "heads"])
def test_the_papers_stages_alone_scan_a_video(cli, detector):
    clip = write_demo_clip(Path("demo.mp4"), 3)
    flags = "--detector", detector, "--paper", "--min-size", 40, "--from", 2, "--no-overlay", "--json"
    result = cli("scan", clip, *flags, "--workers", 1)
    assert result.exit_code == 0, result.stderr
    assert json.loads(result.stdout)["frames_with_people"] > 0
