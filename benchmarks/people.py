"""`people` beside YOLOX-nano with ByteTrack: the person figures of docs/accuracy.md.

    python benchmarks/people.py [--more DIR] [scenes] [live] [clips] [dogs] [skin]

DIR holds the unpacked sets of data/more, for `dogs`. ByteTrack needs:
pip install supervision && pip install --no-deps trackers
"""

import argparse
import itertools
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from measure import SAMPLES, SURVEIL, verdict
from rich.console import Console
from scipy.optimize import linear_sum_assignment

import surveil
from surveil.analysis.events import EventFinder
from surveil.config.settings import EventSettings
from surveil.config.shapes import Line
from surveil.core import boxes
from surveil.core.detections import Detections
from surveil.core.results import FrameResult, Look
from surveil.detectors.spec import DetectorSpec
from surveil.evaluation.scenes import Scene, load_scenes
from surveil.evaluation.scoring import centre_fit
from surveil.evaluation.sets import load_set
from surveil.evaluation.skin import typology_angles
from surveil.evaluation.tables import scene_table
from surveil.evaluation.video import count_crossings, overall, score_scene
from surveil.pipeline.planner import Method
from surveil.pipeline.workers.pool import Pool
from surveil.store.queries.reader import Reader
from surveil.training.dataset import held_back
from surveil.video.reader import VideoFile

PEERS = SAMPLES.parent / "peers"
YOLOX = DetectorSpec("yolo", PEERS / "yolox_nano.onnx", min_size=8, min_score=0.5)
SCENES = load_scenes(SAMPLES / "scenes")


def with_bytetrack(scene: Scene, every: int = 1) -> list[FrameResult]:
    """YOLOX-nano on every so many frames. Boxes from 0.5 start tracks, and weaker ones continue them."""
    import supervision
    from trackers import ByteTrackTracker

    assert scene.video
    frames = VideoFile(scene.video).frames()
    first = list(itertools.islice(frames, 2))
    detector, results = replace(YOLOX, min_score=0.1).build(), []
    tracker = ByteTrackTracker(
        frame_rate=1 / first[1].time_s / every, track_activation_threshold=0.5, high_conf_det_threshold=0.5
    )
    for frame in itertools.chain(first, frames):
        if frame.number % every:
            results.append(replace(results[-1], frame=frame.number, time_s=frame.time_s))
            continue
        found = detector.detect(frame.picture.bgr())
        corners = np.hstack([found.boxes[:, :2], found.boxes[:, :2] + found.boxes[:, 2:]])
        tracked = tracker.update(supervision.Detections(corners, confidence=found.scores))
        tracked = tracked[tracked.tracker_id >= 0]
        people = Detections.of_people(
            np.hstack([tracked.xyxy[:, :2], tracked.xyxy[:, 2:] - tracked.xyxy[:, :2]]), tracked.confidence
        )
        results.append(
            FrameResult(
                frame.number,
                frame.time_s,
                *frame.picture.layout.shown,
                people,
                tracked.tracker_id,
                Look.SEARCHED,
            )
        )
    return [_between(result, results[n - n % every :][: every + 1]) for n, result in enumerate(results)]


def _between(result: FrameResult, span: Sequence[FrameResult]) -> FrameResult:
    """It holds the boxes of the span's first frame. Those that are also in its last move towards them."""
    share, moved = (result.frame - span[0].frame) / max(len(span) - 1, 1), result.detections.boxes.copy()
    _, own, later = np.intersect1d(result.tracks, span[-1].tracks, return_indices=True)
    moved[own] += share * (span[-1].detections.boxes[later] - moved[own])
    return replace(result, detections=replace(result.detections, boxes=moved))


def show(label: str, results: Sequence[Sequence[FrameResult]], scenes: Sequence[Scene] = SCENES) -> dict:
    scores = [score_scene(*pair) for pair in zip(scenes, results, strict=True)]
    Console().print(scene_table(label, scores))
    return overall(scores)


def crossings(results: Sequence[FrameResult], x: float) -> int:
    return count_crossings(Line(name="upright", points=((x, 0), (x, 1))), results)


def scenes(_: argparse.Namespace) -> None:
    with Pool() as pool:
        ours, yolo = (
            [scene.results(Method(spec), pool) for scene in SCENES]
            for spec in (DetectorSpec(), DetectorSpec("yolo", YOLOX.model))
        )
    show("YOLOX-nano on every frame, with ByteTrack", [with_bytetrack(scene) for scene in SCENES])
    show("--detector yolo, with YOLOX-nano", yolo)
    means = show("people", ours)
    verdict("F1", f"{means['f1']:.3f}", ".88", means["f1"] >= 0.88)
    verdict("IDF1", f"{means['idf1']:.3f}", ".76", means["idf1"] >= 0.76)
    verdict("seen", f"{means['seen']:.1%}", "98%", means["seen"] >= 0.98)
    verdict("scenes with a false person", str(len(means["false_scenes"])), "none", not means["false_scenes"])
    [(labels, results)] = [
        (s.labels, r) for s, r in zip(SCENES, ours, strict=True) if s.name == "campus-paths"
    ]
    assert labels is not None
    truth = [
        replace(each, detections=Detections.of_people(own[:, 2:6], own[:, 6]), tracks=own[:, 1].astype(int))
        for each, own in ((each, labels[labels[:, 0] == each.frame]) for each in results)
    ]
    pairs = [(crossings(results, x), crossings(truth, x)) for x in np.arange(1, 10) / 10]
    worst = max(abs(counted / true - 1) for counted, true in pairs)
    print("campus-paths, crossings at each tenth of the width, ours and labelled:", pairs)
    verdict("  the worst", f"{worst:.1%} off", "10%", worst <= 0.1)


def live(_: argparse.Namespace) -> None:
    """The boxed scenes replayed through `watch`, one at a time. A frame that is dropped counts as empty."""
    boxed, results = [scene for scene in SCENES if scene.labels is not None], []
    for scene in boxed:
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run([*SURVEIL, "watch", str(scene.video)], cwd=folder, check=True, capture_output=True)
            with Reader(Path(folder, "recordings")) as reader:
                results.append(list(reader.runs()[0].results()))
    watched = show("watch", results, boxed)["f1"]
    lost = show("scan", [list(surveil.scan(str(scene.video))) for scene in boxed], boxed)["f1"] - watched
    verdict("F1 lost through watch", f"{lost:.3f}", ".04", lost <= 0.04)


def clips(_: argparse.Namespace) -> None:
    visits, doorway = (list(surveil.scan(SAMPLES / name)) for name in ("visits.mp4", "doorway.mp4"))
    finder = EventFinder(EventSettings())
    events = len({event.number for each in visits for event in finder.update(each.time_s, each.count)})
    tracks = len({track for each in visits for track in each.tracks})
    verdict("visits.mp4", f"{events} events, {tracks} tracks", "6 and 6", events == tracks == 6)
    false = sum(each.count for each in doorway[:100])
    verdict("doorway.mp4: people in its empty start", str(false), "none", not false)
    yunet, hits = DetectorSpec("yunet", PEERS / "yunet_n.onnx", min_score=0.8).build(), []
    for frame, result in zip(VideoFile(SAMPLES / "doorway.mp4").frames(), doorway, strict=True):
        wanted, found = yunet.detect(frame.picture.bgr()).boxes, result.detections
        assert found.faces is not None
        hits += centre_fit(found.faces[found.has_face, :4], wanted[wanted[:, 3] >= 24]).any(axis=0).tolist()
    verdict(
        "  YuNet-n's faces stored with a person",
        f"{np.mean(hits):.1%} of {len(hits)}",
        "90%",
        np.mean(hits) >= 0.9,
    )


def dogs(options: argparse.Namespace) -> None:
    """The held-back pictures of snapshots-train that have no label of any kind. Most show dogs."""
    pictures = load_set(options.more / "snapshots-train", "person").pictures
    alone = [
        each.read()
        for each in itertools.compress(pictures, held_back(pictures))
        if not len(each.boxes) and not len(each.heads)
    ]
    for name, detector in (("YOLOX-nano", YOLOX.build()), ("people", DetectorSpec().build())):
        share = np.mean([len(detector.detect(image)) > 0 for image in alone])
        verdict(f"{name}: a person among dogs", f"{share:.1%} of {len(alone)}", "under 5%", share < 0.05)


def skin(_: argparse.Namespace) -> None:
    """Whether each face of scenes-test has a person's box of its own, with the face in its upper half."""
    pictures = load_set(SAMPLES.parent / "data/scenes-test", "face").pictures
    detectors = {"people": surveil.PersonDetector(faces=False), "YOLOX-nano": YOLOX.build()}
    found: dict[str, list[bool]] = {name: [] for name in detectors}
    angles, brightness = [], []
    for picture in pictures:
        image, faces = picture.read(), picture.boxes[picture.counted]
        angles.extend(typology_angles(picture.read(), picture.boxes[picture.counted]))
        for x, y, w, h in boxes.clip(
            boxes.around(boxes.centres(faces), 3 * faces[:, 2:]), *image.shape[1::-1]
        ).astype(int):
            brightness.append(image[y : y + h, x : x + w].mean())
        for name, detector in detectors.items():
            upper = detector.detect(image).boxes * (1, 1, 1, 0.5) + (0, 0, 0, faces[:, 3].mean())
            fits = boxes.intersections(faces, upper) > 0.7 * boxes.areas(faces)[:, None]
            rows, columns = linear_sum_assignment(fits, maximize=True)
            found[name] += np.isin(np.arange(len(faces)), rows[fits[rows, columns]]).tolist()
    for label, values in (("skin", angles), ("brightness", brightness)):
        tenth = len(values) // 10
        for part, rows in zip(
            ("darkest tenth", "middle", "lightest tenth"),
            np.split(np.argsort(values), [tenth, -tenth]),
            strict=True,
        ):
            print(
                f"{label}, {part} ({len(rows)}):",
                *(f"{name} {np.mean(np.array(hits)[rows]):.1%}" for name, hits in found.items()),
            )


def main() -> None:
    parts = {part.__name__: part for part in (scenes, live, clips, dogs, skin)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--more", type=Path, metavar="DIR")
    parser.add_argument("parts", nargs="*", default=list(parts))
    options = parser.parse_args()
    for name in options.parts:
        if name != "dogs" or options.more:
            parts[name](options)


if __name__ == "__main__":
    main()
