"""The rules for scoring video, and the layouts that `surveil evaluate` reads."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from standin import paint, visitor, write_clip
from stored import result

from surveil.detectors.spec import DetectorSpec
from surveil.evaluation.scenes import load_scenes
from surveil.evaluation.video import box_scores, overall, score_scene
from surveil.pipeline.planner import Method
from surveil.pipeline.workers.pool import Pool

STAYS = np.array([[frame, 7, 90, 90, 20, 20, 1] for frame in range(4)], float)


@pytest.mark.parametrize(
    ("people", "labels", "scores"),
    [
        ([{1: (100, 100)}] * 4, STAYS, (1, 1)),
        ([{1: (100, 100)}] * 3 + [{2: (100, 100)}], STAYS, (1, 0.75)),
        ([{1: (100, 100), 2: (101, 100)}] * 4, STAYS, (2 / 3, 2 / 3)),
        ([{1: (100, 100)}] * 2 + [{1: (108, 100)}] * 2, STAYS, (0.5, 0.5)),
        (
            [{1: (100, 100), 2: (200, 100)}] * 4,
            np.vstack([STAYS, STAYS + np.array([0, 1, 100, 0, 0, 0, -1])]),
            (1, 1),
        ),
        ([{}] * 4, STAYS, (0, 0)),
    ],
    ids=["right", "a new id", "two boxes on one", "too far", "on an uncounted label", "nobody"],
)
def test_f1_and_idf1(people, labels, scores):
    assert box_scores(labels, [result(n, n, own) for n, own in enumerate(people)]) == pytest.approx(scores)


def rows(frames, *more):
    return "".join(
        f"{n + 1},1,{x + 1},{y + 1},32,32,1{''.join(more)}\n"
        for n in frames
        for x, y, _ in visitor((0, 9))(n / 10)
    )


def scored(cli, folder):
    return [
        json.loads(line) for line in cli("evaluate", folder, "--json", "--workers", 1).stdout.splitlines()
    ]


def test_a_folder_of_scenes(cli, squares, tmp_path):
    for name in ("a", "b"):
        write_clip(tmp_path / f"{name}.mp4", visitor((1, 2)), 3)
    (tmp_path / "a.txt").write_text(rows(range(10, 30)))
    scenes = {"a": {"boxes": "a.txt"}, "b": {"present": [[10, 29]], "absent": [[0, 10]]}}
    (tmp_path / "scenes.json").write_text(json.dumps(scenes))
    a, b, means = scored(cli, tmp_path)
    assert (a["f1"], b["seen"], b["false_frames"]) == pytest.approx((2 / 3, 0.5, 1))
    assert (means["idf1"], means["false_scenes"]) == (a["idf1"], ["b"])
    assert ["a", "0.667", "0.667", "1"] in map(str.split, cli("evaluate", tmp_path).stdout.splitlines())


def test_counts_and_crossings_are_scored(cli, squares, tmp_path):
    for name in ("door", "empty"):
        write_clip(tmp_path / f"{name}.mp4", visitor((1, 4)), 4)
    scenes = {"door": {"people": 1, "line": [[0.5, 0], [0.5, 1]], "crossings": 2}, "empty": {"people": 0}}
    (tmp_path / "scenes.json").write_text(json.dumps(scenes))
    door, empty, means = scored(cli, tmp_path)
    assert (door["count_accuracy"], door["crossings"], empty["false_frames"]) == (0.75, 1, 30)
    assert (means["count_accuracy"], means["crossing_error"], means["false_scenes"]) == (0.75, 0.5, ["empty"])


def test_motchallenges_layout_leaves_out_what_is_not_a_person(cli, squares):
    for part in ("img1", "gt"):
        Path("train/MOT-01", part).mkdir(parents=True)
    for n in range(12):
        cv2.imwrite(f"train/MOT-01/img1/{n + 1}.png", paint(visitor((0, 9))(n / 10)))
    Path("train/MOT-01/gt/gt.txt").write_text(rows(range(12), ",1,1") + rows(range(12), ",3,1"))
    assert "seqinfo.ini" in cli("evaluate", "train").stderr
    Path("train/MOT-01/seqinfo.ini").write_text("[Sequence]\nframeRate=10\nimDir=img1\n")
    assert [(row["scene"], row["f1"]) for row in scored(cli, "train")] == [("MOT-01", 1), (None, 1)]


@pytest.mark.parametrize(
    ("scenes", "cause"),
    [
        ('{"a": {"present": [5]}}', "a.present"),
        ('{"a": {"absent": [[5, 0]]}}', "a span is"),
        ('{"a": {"crossings": 3}}', "must be given together"),
        ('{"b": {}}', "no video"),
        ('{"a": {"boxes": "a.mp4"}}', "rows are not"),
    ],
)
def test_bad_scenes_name_the_cause(cli, tmp_path, scenes, cause):
    write_clip(tmp_path / "a.mp4", visitor(), 0.2)
    (tmp_path / "scenes.json").write_text(scenes)
    ran = cli("evaluate", tmp_path)
    assert ran.exit_code == 1 and cause in ran.stderr


def test_the_shipped_person_model_keeps_to_its_floor(shared):
    scenes = [
        each
        for each in load_scenes(shared / "video/scenes")
        if each.name in ("shop-street", "lounge", "wind")
    ]
    with Pool() as pool:
        means = overall([score_scene(each, each.results(Method(DetectorSpec()), pool)) for each in scenes])
    assert (
        means["f1"] >= 0.85 and means["idf1"] >= 0.78 and means["seen"] >= 0.85 and not means["false_scenes"]
    )


def test_the_sofa_in_the_lounge_is_no_person(shared):
    [lounge] = [scene for scene in load_scenes(shared / "video/scenes") if scene.name == "lounge"]
    with Pool() as pool:
        widths = [
            w
            for result in lounge.results(Method(DetectorSpec()), pool)
            for w in result.detections.boxes[:, 2]
        ]
    assert widths and max(widths) < 150  # The sofa is 250 pixels wide.


def test_a_turning_or_shaking_camera_adds_no_person_and_no_crossing(shared):
    scenes = {scene.name: scene for scene in load_scenes(shared / "video/hard")}
    with Pool() as pool:
        panned, shaken, later = (
            score_scene(scenes[name], scenes[name].results(Method(DetectorSpec()), pool))
            for name in ("panned", "hydrant-shaken", "hydrant-later")
        )
    assert (panned.count_accuracy, panned.crossings, shaken.false_frames, later.false_frames) == (1, 0, 0, 0)
