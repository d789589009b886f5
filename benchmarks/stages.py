"""Each detector with and without each of its stages, and how it does on dark faces.

python benchmarks/stages.py [faces] [heads] [skin]
"""

import itertools
import sys
import time
from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np
from measure import SAMPLES, Table, print_table
from threadpoolctl import threadpool_limits

from surveil import FaceDetector, HeadDetector
from surveil.detectors.candidates import Candidates
from surveil.detectors.faces.scan import Scanner
from surveil.detectors.spec import DetectorSpec
from surveil.detectors.staged import StagedDetector
from surveil.evaluation.pictures import evaluate
from surveil.evaluation.sets import LabelledSet, load_set
from surveil.evaluation.skin import typology_angles

DATA = SAMPLES.parent / "data"
TIMED = 10  # Pictures.

Variants = Iterator[tuple[str, StagedDetector]]


def without_each(kind: type[FaceDetector | HeadDetector], names: tuple[str, ...]) -> Variants:
    yield "nothing", kind(min_score=0)
    for name in names:
        del (detector := kind(min_score=0)).stages[name]
        yield name, detector


def face_variants() -> Variants:
    yield from without_each(FaceDetector, ("colour filter", "SVM filter", "screen", "judge"))
    model = FaceDetector().model
    chain, open_filter = (
        model.chain.cut(model.lenient.nodes),
        replace(model.prefilter, b1=-np.inf, b2=-np.inf),
    )
    for name, scanner in (
        ("routing (three scans instead)", Scanner(None, model.prefilter, chain, blind=True)),
        ("routing (upright only)", Scanner(None, model.prefilter, chain)),
        ("pre-filter", Scanner(model.router, open_filter, chain)),
        (
            "the chain's last three nodes",
            Scanner(model.router, model.prefilter, chain.cut(len(chain.ends) - 3)),
        ),
    ):
        (detector := FaceDetector(min_score=0)).scanners = [scanner]
        yield name, detector
    (detector := FaceDetector(min_score=0)).stages["grouping"] = lambda _, found: _ungrouped(found)
    yield "grouping", detector


def _ungrouped(windows: Candidates) -> Candidates:
    """The SVM filter weighs how many windows agree: here, a typical number."""
    return Candidates(windows.poses, np.insert(windows.evidence, 0, 1.0, axis=1))


def head_variants() -> Variants:
    yield from without_each(HeadDetector, ("second SVM", "third SVM", "bag", "screen", "judge"))


def ablation(variants: Variants, sets: list[LabelledSet]) -> Table:
    """The variants take turns in random order, so that the machine's moods meet them all alike."""
    detectors, pictures = dict(variants), sets[0].pictures
    images = [picture.read() for picture in pictures[:: len(pictures) // TIMED][:TIMED]]
    random = np.random.default_rng(0)
    turns = list(itertools.product(range(3), range(len(images)), enumerate(detectors.values())))
    seconds = np.zeros((3, len(images), len(detectors)))
    for turn, picture, (number, detector) in (turns[n] for n in random.permutation(len(turns))):
        started = time.process_time()
        detector.detect(images[picture])
        seconds[turn, picture, number] = time.process_time() - started
    rows = [
        [
            name,
            *(f"{evaluate(detector, each).curve.average_precision:.3f}" for each in sets),
            f"{1000 * taken:.1f}",
        ]
        for (name, detector), taken in zip(detectors.items(), seconds.min(axis=0).mean(axis=0), strict=True)
    ]
    return "Stages", ["Without", *(f"AP, {each.name}" for each in sets), "ms a picture"], rows


def by_skin(scenes: LabelledSet) -> Table:
    """Not the paper's. A rule sorts faces by the typology angle of their middles, which shade also lowers."""
    angles = np.concatenate(
        [typology_angles(each.read(), each.boxes[each.counted]) for each in scenes.pictures]
    )
    widths, heights = np.concatenate([each.boxes[each.counted, 2:] for each in scenes.pictures]).T
    plain = (heights >= 48) & (widths >= 0.7 * heights)  # A profile's box is narrower.
    peer = DetectorSpec("yunet", SAMPLES.parent / "peers/yunet_s.onnx")
    ours, theirs = (
        np.concatenate(
            [each.detected(0)[each.picture.counted] for each in evaluate(detector, scenes).scored_pictures]
        )
        for detector in (FaceDetector(), peer.build())
    )
    rows = []
    for name, among in (("all", np.arange(len(angles))), ("large and frontal", np.flatnonzero(plain))):
        darkest, rest = np.split(among[np.argsort(angles[among])], [len(among) // 10])
        for label, part in (("darkest tenth", darkest), ("the rest", rest)):
            rows.append(
                [f"{name}: {label}", str(len(part)), *(f"{each[part].mean():.1%}" for each in (ours, theirs))]
            )
    return "Skin", ["Faces", "Number", "surveil", "YuNet-s"], rows


def main() -> None:
    cv2.setNumThreads(1)
    scenes = load_set(DATA / "scenes-test", "face")
    parts = {
        "faces": lambda: ablation(
            face_variants(),
            [replace(scenes, pictures=scenes.pictures[::4]), load_set(DATA / "cmu-rotated-test", "face")],
        ),
        "heads": lambda: ablation(
            head_variants(), [load_set(DATA / f"{name}-test", "head") for name in ("school", "mall")]
        ),
        "skin": lambda: by_skin(scenes),
    }
    with threadpool_limits(1):
        for name in sys.argv[1:] or parts:
            print_table(*parts[name]())


if __name__ == "__main__":
    main()
