"""`people` on the labelled scenes, split into those that constants are tuned on and those only reported.

    python benchmarks/scenes.py [--model DIR] [tuning] [reporting] [all]

Change a constant of the detector, planner or tracker by the tuning group alone.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
from measure import SAMPLES
from rich.console import Console
from scipy.optimize import linear_sum_assignment

from surveil.core import boxes
from surveil.detectors.network import open_network
from surveil.detectors.spec import DetectorSpec
from surveil.evaluation.scenes import Scene, load_scenes
from surveil.evaluation.tables import scene_table
from surveil.evaluation.video import score_scene
from surveil.pipeline.planner import Method
from surveil.pipeline.workers.pool import Pool
from surveil.video.reader import VideoFile

REPORTING_SCENES = {
    *("square", "lounge", "hall", "leaves", "road-shadows"),
    *("till-served", "fall-forward", "fall-from-chair", "pacing"),
}
MODEL_LABELLED_VIDEOS = ("visits.mp4", "walkers-1080p.mp4")
LABELLER_SIZE, BODY_CLASS = (640, 480), 0
MIN_COUNTED_SCORE, MIN_LINK_IOU, MAX_GAP_S = 0.5, 0.3, 1.0


def label_scene(path: Path) -> Scene:
    """Model-label `path` with YOLOv9-n on every frame, and link its boxes into tracks by overlap."""
    network = open_network(SAMPLES.parent / "peers/yolov9_wholebody.onnx")
    rows, last_boxes, last_times = [], np.zeros((0, 4)), np.zeros(0)
    for frame in VideoFile(path).frames():
        image = frame.picture.bgr()
        feed = {network.get_inputs()[0].name: cv2.dnn.blobFromImage(image, size=LABELLER_SIZE)}
        outputs = network.run(None, feed)[0]
        bodies = outputs[outputs[:, 1] == BODY_CLASS]
        corners = bodies[:, 3:] * np.tile(np.divide(image.shape[1::-1], LABELLER_SIZE), 2)
        people = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])
        ious = boxes.iou(people, last_boxes) * (frame.time_s - last_times <= MAX_GAP_S)
        links = dict(zip(*linear_sum_assignment(ious, maximize=True), strict=True))
        for row, (box, score) in enumerate(zip(people, bodies[:, 2], strict=True)):
            if (track := links.get(row)) is None or ious[row, track] < MIN_LINK_IOU:
                track = len(last_boxes)
                last_boxes, last_times = np.vstack([last_boxes, box]), np.append(last_times, 0)
            last_boxes[track], last_times[track] = box, frame.time_s
            rows.append([frame.number, track, *box, score >= MIN_COUNTED_SCORE])
    return Scene(path.stem, path, np.array(rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", type=Path, metavar="DIR")
    parser.add_argument("groups", nargs="*", choices=["tuning", "reporting", "all"])
    options = parser.parse_args()
    groups = options.groups or ["tuning", "reporting", "all"]
    scenes = [*load_scenes(SAMPLES / "scenes"), *load_scenes(SAMPLES / "hard")]
    names = {"all": {scene.name for scene in scenes}}
    names["tuning"] = names["all"] - REPORTING_SCENES
    if "reporting" in groups:
        scenes += [label_scene(SAMPLES / name) for name in MODEL_LABELLED_VIDEOS]
        names["reporting"] = {scene.name for scene in scenes} - names["tuning"]
    method = Method(DetectorSpec(model=options.model))
    with Pool() as pool:
        scores = [
            score_scene(scene, scene.results(method, pool))
            for scene in scenes
            if any(scene.name in names[group] for group in groups)
        ]
    for group in groups:
        Console(width=110).print(
            scene_table(group, [score for score in scores if score.scene in names[group]])
        )


if __name__ == "__main__":
    main()
