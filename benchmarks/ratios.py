"""Every speed target in one run, each against the peer at its best: the table of docs/speed.md.

    python benchmarks/ratios.py [people] [faces] [empty] [stills] [quick] [cameras] [files] [first]

Two cores, one peer instance on each, decoding included, start-up apart, default settings and no overlay.
It needs Linux, and what `people.py` and `live.py` need. With NUMBA_CPU_NAME=haswell and
NUMBA_CPU_FEATURES=+avx2,+fma set, the kernels keep to AVX2.
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import cv2
import numpy as np
from measure import SAMPLES, ffmpeg, scan, verdict
from people import PEERS, SCENES, YOLOX, with_bytetrack
from speed import CORES, faces_found, our_rate, peer_on_video, pinned, still_pictures
from threadpoolctl import threadpool_limits

import surveil
from surveil.detectors.spec import DetectorSpec
from surveil.evaluation.video import overall, score_scene
from surveil.store.queries.reader import Reader

DOORWAY, OFFICE = SAMPLES / "doorway.mp4", SAMPLES / "scenes/office.mp4"
DECODING_SHARE = 0.85
AS_A_CAMERA = "-vf", "scale=1920:1080,noise=alls=4:allf=t", "-preset", "veryfast", "-g", 120
QUIET_S, VISIT_FROM_S = 10, 10  # Of office.mp4: its empty start, and where the part with its visit begins.


def peer_rate(peer: str, clip: Path, every: int = 1) -> float:
    return peer_on_video(sys.executable, [peer, str(clip), "--every", str(every)])[0]


def ratio(label: str, ours: float, theirs: float, target: float) -> None:
    figure = f"{ours / theirs:.2f} x ({ours:.0f} and {theirs:.0f} fps)"
    verdict(label, figure, f"{target:.2f} x", ours >= target * theirs)


def people(_: Path) -> None:
    for clip in (DOORWAY, SAMPLES / "scenes/shop-street.mp4", SAMPLES / "walkers-1080p.mp4"):
        peer, decoding = peer_rate("yolox", clip, 5), peer_rate("decode", clip)
        ratio(f"people, {clip.name}", our_rate(clip), peer, min(2, DECODING_SHARE * decoding / peer))
    boxed = [scene for scene in SCENES if scene.labels is not None]
    ours = overall([score_scene(scene, list(surveil.scan(str(scene.video)))) for scene in boxed])
    peers = overall([score_scene(scene, with_bytetrack(scene, every=5)) for scene in boxed])
    for name in ("f1", "idf1"):
        verdict(
            f"  {name.upper()}",
            f"{ours[name]:.3f}",
            f"the peer's {peers[name]:.3f}",
            ours[name] >= peers[name],
        )


def faces(_: Path) -> None:
    reference = peer_on_video(sys.executable, ["reference", str(DOORWAY)], shared_out=True)[1]
    peer, theirs = peer_on_video(sys.executable, ["yunet-onnx", str(DOORWAY), "--every", "5"])
    ratio("faces, doorway.mp4", our_rate(DOORWAY, "--detector", "faces"), peer, 1.5)
    ours = {result.frame: result.detections.boxes.tolist() for result in surveil.scan(DOORWAY, "faces")}
    print(
        f"  against YuNet-n: ours {faces_found(ours, reference)}, the peer {faces_found(theirs, reference)}"
    )


def quiet_part(folder: Path) -> Path:
    if not (path := folder / "quiet.mp4").exists():
        ffmpeg("-t", QUIET_S, "-i", OFFICE, *AS_A_CAMERA, path)
    return path


def empty(folder: Path) -> None:
    ffmpeg("-stream_loop", 5, "-i", quiet_part(folder), "-c", "copy", clip := folder / "empty.mp4")
    ratio("an empty scene, against decoding alone", our_rate(clip), peer_rate("decode", clip), DECODING_SHARE)


def quick(folder: Path) -> None:
    """An hour with three visits. Each visit's events are compared with a full scan of that part."""
    quiet, visit = quiet_part(folder), folder / "visit.mp4"
    ffmpeg("-ss", VISIT_FROM_S, "-i", OFFICE, *AS_A_CAMERA, visit)
    (folder / "parts").write_text(
        "".join(f"file {part.name}\n" for part in ([quiet] * 86 + [visit]) * 3 + [quiet] * 86)
    )
    ffmpeg("-f", "concat", "-i", folder / "parts", "-c", "copy", hour := folder / "hour.mp4")
    lengths = []
    for clip, flags in ((visit, []), (hour, ["--quick"])):
        run = scan(clip, *flags, "--no-overlay", "--recordings", folder / clip.stem)
        with Reader(folder / clip.stem) as reader:
            lengths.append([round(event.end_s - event.start_s, 1) for event in reader.runs()[0].events()])
    ratio(
        "--quick, against decoding alone",
        30 * run.lines[0]["duration_s"] / run.seconds,
        peer_rate("decode", quiet),
        5,
    )
    same = len(lengths[1]) == 3 * len(lengths[0]) and np.allclose(lengths[1], 3 * lengths[0], atol=0.5)
    verdict("  its events' lengths", str(lengths[1]), f"3 x {lengths[0]}", same)


def stills(_: Path) -> None:
    detectors = {
        "YuNet-s": DetectorSpec("yunet", PEERS / "yunet_s.onnx").build(),
        "faces": surveil.FaceDetector(),
        "heads": surveil.HeadDetector(),
        "YOLOX-nano": YOLOX.build(),
        "people": surveil.PersonDetector(faces=False),
        "people with faces": surveil.PersonDetector(),
    }
    images, times = still_pictures(), dict.fromkeys(detectors, np.inf)
    cv2.setNumThreads(1)
    with pinned(CORES[:1]), threadpool_limits(1):
        for _turn, (name, detector) in itertools.product(range(3), detectors.items()):
            started = time.perf_counter()
            for image in images:
                detector.detect(image)
            times[name] = min(times[name], 1000 * (time.perf_counter() - started) / len(images))
    for name, peer, most in (
        ("faces", "YuNet-s", 1.6),
        ("heads", "YuNet-s", 2.5),
        ("people", "YOLOX-nano", 0.5),
    ):
        figure = f"{times[name] / times[peer]:.2f} x ({times[name]:.1f} and {times[peer]:.1f} ms)"
        verdict(
            f"a still: {name}, over {peer}'s time", figure, f"{most} x", times[name] <= most * times[peer]
        )
    print(f"  people with faces: {times['people with faces']:.1f} ms")


def cameras(_: Path) -> None:
    subprocess.run([sys.executable, Path(__file__).with_name("live.py"), "cameras"], check=True)


def files(_: Path) -> None:
    subprocess.run([sys.executable, Path(__file__).with_name("scan.py")], check=False)


def first(folder: Path) -> None:
    """With no compiled kernels, on a picture in which there are people and faces."""
    with mock.patch.dict(os.environ, NUMBA_CACHE_DIR=str(folder / "kernels")):
        seconds = scan(
            DOORWAY, "--from", 10, "--to", 10.5, "--no-overlay", "--recordings", folder / "first"
        ).seconds
    verdict("the first run, to its first result", f"{seconds:.1f} s", "15 s", seconds <= 15)


def main() -> None:
    parts = {part.__name__: part for part in (people, faces, empty, stills, quick, cameras, files, first)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts))
    with pinned(CORES), tempfile.TemporaryDirectory() as folder:
        for name in parser.parse_args().parts:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
