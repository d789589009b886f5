"""surveil beside its peers: the same frames and cores, decoding included, start-up apart.

    python benchmarks/speed.py [--haar PYTHON] [stills] [video] [cores] [start]

PYTHON is that of an environment with opencv-contrib-python-headless and av. Needs Linux.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from measure import SAMPLES, SURVEIL, ffmpeg, scan, verdict
from threadpoolctl import threadpool_limits

import surveil
from surveil.core import boxes
from surveil.detectors.spec import DetectorSpec
from surveil.evaluation.scoring import centre_fit

CORES = sorted(os.sched_getaffinity(0))[:2]
LOOPS = 3  # Our runs are short beside their start-up, so the clip is played this often.
VISITS = [(59, 197), (226, 449), (501, 699), (744, 869), (920, 1200), (1234, 1359)]

Frames = dict[int, list[list[float]]]


@contextmanager
def pinned(cores: list[int]) -> Iterator[None]:
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def run_peer(
    python: str, words: list[str], cores: list[int], shared_out: bool = False
) -> list[dict[str, Any]]:
    """One instance a core, started together. Each takes the whole clip, or its share of the frames."""
    instances = []
    for number, core in enumerate(cores):
        command = [python, str(Path(__file__).with_name("peers.py")), *words]
        command += ["--part", str(number), str(len(cores))] * shared_out
        with pinned([core]):
            instances.append(
                subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            )
    for instance in instances:
        assert instance.stdout and instance.stdout.readline() == "ready\n"
    for instance in instances:
        assert instance.stdin
        instance.stdin.close()
    results = [json.load(instance.stdout) for instance in instances if instance.stdout]
    for instance in instances:
        instance.wait()
    return results


def peer_on_video(python: str, words: list[str], shared_out: bool = False) -> tuple[float, Frames]:
    results = run_peer(python, words, CORES, shared_out)
    frames = {int(number): found for result in results for number, found in result["frames"].items()}
    return sum(len(result["frames"]) / result["seconds"] for result in results), frames


def our_rate(clip: Path, *flags: object) -> float:
    """Frames a second of `surveil scan --no-overlay`, index and clips included, less a run of one frame."""
    with tempfile.TemporaryDirectory() as folder:
        looped = Path(folder, clip.name)
        ffmpeg("-stream_loop", LOOPS - 1, "-i", clip, "-c", "copy", looped)
        words = [looped, "--no-overlay", *flags, "--recordings"]
        start = min(scan(*words, f"{folder}/start{n}", "--to", 0.01).seconds for n in range(2))
        whole = scan(*words, f"{folder}/whole")
    return whole.lines[0]["frames"] / (whole.seconds - start)


def faces_found(frames: Frames, reference: Frames) -> str:
    """Against YuNet-n's faces of 24 pixels and up, by the centre rule."""
    hits = []
    for number, faces in reference.items():
        if wanted := [face for face in faces if face[3] >= 24]:
            hits += centre_fit(np.array(frames[number]).reshape(-1, 4), np.array(wanted)).any(axis=0).tolist()
    return f"{np.mean(hits):.1%} of faces"


def visitors_found(frames: Frames) -> str:
    shares = [np.mean([bool(frames[number]) for number in range(first, last + 1)]) for first, last in VISITS]
    return " ".join(f"{share:.0%}" for share in shares) + " of each visit"


def video(haar: str | None) -> None:
    reference = peer_on_video(sys.executable, ["reference", str(SAMPLES / "doorway.mp4")], shared_out=True)[1]
    for name, targets in (
        ("doorway.mp4", {"faces": 2, "heads": 0}),
        ("visits.mp4", {"faces": 4, "heads": 2}),
    ):
        clip = str(SAMPLES / name)
        rows = {
            "YuNet-s, ONNX Runtime": peer_on_video(sys.executable, ["yunet-onnx", clip]),
            "  every fifth frame": peer_on_video(sys.executable, ["yunet-onnx", clip, "--every", "5"]),
            "  half size": peer_on_video(sys.executable, ["yunet-onnx", clip, "--scale", "0.5"]),
            "YuNet-s, OpenCV": peer_on_video(sys.executable, ["yunet-opencv", clip]),
            "decoding only": peer_on_video(sys.executable, ["decode", clip]),
        }
        if haar:
            rows["Haar cascade"] = peer_on_video(haar, ["haar", clip], shared_out=True)
        for detector in targets:
            results = surveil.scan(clip, detector)
            frames = {result.frame: result.detections.boxes.tolist() for result in results}
            rows[f"surveil {detector}"] = our_rate(Path(clip), "--detector", detector, "--workers", 2), frames
        peer = rows["YuNet-s, ONNX Runtime"][0]
        print(name)
        for label, (rate, frames) in rows.items():
            found = faces_found(frames, reference) if name == "doorway.mp4" else visitors_found(frames)
            print(f"  {label:<24}{rate:6.0f} fps {rate / peer:6.2f} x   {found}", flush=True)
        for detector, target in targets.items():
            ratio = rows[f"surveil {detector}"][0] / peer
            if target:
                verdict(
                    f"{name}, {detector} against YuNet-s", f"{ratio:.2f} x", f"{target} x", ratio >= target
                )


def still_pictures() -> list[Any]:
    """Sixty of scenes-test's pictures, cut to 640x480 at their own scale."""
    pictures = [
        cv2.imread(path) for path in sorted((SAMPLES.parent / "data/scenes-test/images").iterdir())[::5]
    ]
    middles = [
        boxes.around(np.array([picture.shape[1::-1]]) // 2, np.array([[640, 480]]))[0].astype(int)
        for picture in pictures
    ]
    cuts = [
        picture[y : y + h, x : x + w]
        for picture, (x, y, w, h) in zip(pictures, middles, strict=True)
        if min(x, y) >= 0
    ]
    return [np.ascontiguousarray(cut) for cut in cuts[:60]]


def stills(haar: str | None) -> None:
    planes, times = [cv2.cvtColor(cut, cv2.COLOR_BGR2YUV_I420) for cut in still_pictures()], {}
    with tempfile.TemporaryDirectory() as folder:
        with av.open(f"{folder}/stills.nut", "w") as container:
            stream = container.add_stream("rawvideo", 30, width=640, height=480, pix_fmt="yuv420p")
            for plane in planes:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(plane, "yuv420p")))
        for peer, python in {
            "yunet-onnx": sys.executable,
            "yunet-opencv": sys.executable,
            "haar": haar,
        }.items():
            if python:
                runs = [run_peer(python, [peer, f"{folder}/stills.nut"], CORES[:1])[0] for _ in range(2)]
                times[peer] = min(run["detecting"] for run in runs) / len(planes)
    images = [cv2.cvtColor(plane, cv2.COLOR_YUV2BGR_I420) for plane in planes]
    cv2.setNumThreads(1)
    with pinned(CORES[:1]), threadpool_limits(1):
        for name in ("faces", "heads"):
            times[name] = _time_stages(DetectorSpec(name), images)
    print("  ".join(f"{name} {seconds * 1000:.1f} ms" for name, seconds in times.items()))
    for label, ratio, target in (
        ("a still: faces against YuNet-s in OpenCV", times["yunet-opencv"] / times["faces"], 1),
        ("  faces against Haar", times.get("haar", np.nan) / times["faces"], 5),
        ("  heads against faces", times["faces"] / times["heads"], 1 / 3),
    ):
        if np.isfinite(ratio):
            verdict(label, f"{ratio:.2f} x as fast", f"{target:.2g} x", ratio >= target)


def _time_stages(spec: DetectorSpec, images: list[Any]) -> float:
    detector, runs = spec.build(), []
    for _ in range(3):
        started = time.perf_counter()
        for image in images:
            detector.detect(image)
        runs.append((time.perf_counter() - started, detector.log.take()))
    seconds, log = min(runs, key=lambda run: run[0])
    for name, cost in log.stages.items():
        left, share = cost.survived / len(images), cost.seconds / seconds
        print(f"  {spec.name}: {name:<14}{left:8.0f} left {share:6.0%} of the time")
    return seconds / len(images)


def cores(_: str | None) -> None:
    clip = SAMPLES / "doorway.mp4"
    with pinned(CORES[:1]):
        heads, alone = (
            our_rate(clip, "--detector", "heads", "--workers", 1),
            our_rate(clip, "--detector", "faces", "--workers", 1),
        )
    one, two = (
        our_rate(clip, "--detector", "faces", "--workers", 1),
        our_rate(clip, "--detector", "faces", "--workers", 2),
    )
    verdict("doorway.mp4, heads, one core", f"{heads:.0f} fps", "30", heads >= 30)
    verdict("two workers against one, on one core", f"{two / alone:.2f} x", "1.7 x", two >= 1.7 * alone)
    verdict("two workers against one, on two cores", f"{two / one:.2f} x", "1.7 x", two >= 1.7 * one)


def start(_: str | None) -> None:
    def seconds(*words: str) -> float:
        started = time.perf_counter()
        subprocess.run([*SURVEIL, *words], check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - started

    asking = min(seconds("--help") for _ in range(3))
    with tempfile.TemporaryDirectory() as folder:
        words = [SAMPLES / "doorway.mp4", "--no-overlay", "--to", 0.01, "--recordings"]
        first = min(scan(*words, f"{folder}/{n}").seconds for n in range(3))
    verdict("--help", f"{asking:.2f} s", "0.3 s", asking <= 0.3)
    verdict("a scan of one frame, start to end", f"{first:.2f} s", "2 s", first <= 2)


def main() -> None:
    parts = {part.__name__: part for part in (stills, video, cores, start)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--haar", metavar="PYTHON")
    parser.add_argument("parts", nargs="*", default=list(parts))
    arguments = parser.parse_args()
    with pinned(CORES):
        for name in arguments.parts:
            parts[name](arguments.haar)


if __name__ == "__main__":
    main()
