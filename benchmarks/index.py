"""Times exports and the report on 40 hours of index: 30 frames a second, five heads, 10,000 tracks.

    python benchmarks/index.py [--quick] [--keep DIR]

The results are made up, with a real detector's jitter, and go through the ordinary writer.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import cv2
import numpy as np
from measure import SURVEIL

from surveil.analysis.events import EventFinder
from surveil.analysis.tracking.faces import FaceTracker
from surveil.config.settings import EventSettings
from surveil.core.detections import Detections
from surveil.core.results import FrameResult, Look
from surveil.detectors.spec import DetectorSpec
from surveil.outputs.tables import save_counts_log
from surveil.pipeline.loop import Loop
from surveil.store.writing.index import Index, method_columns

FPS, HEADS, TRACK_S = 30, 5, 72
WIDTH, HEIGHT = 1280, 720
CONFIG = """
[[zone]]
name = "left"
points = [[0, 0], [0.5, 0], [0.5, 1], [0, 1]]
[[line]]
name = "middle"
points = [[0, 0.5], [1, 0.5]]
"""


def results(seconds: int) -> Iterator[FrameResult]:
    """Five heads at a time walk down the picture."""
    random, frames = np.random.default_rng(0), TRACK_S * FPS
    rolls, looks = np.zeros(HEADS, np.float32), list(Look)
    for group in range(seconds // TRACK_S):
        top = random.uniform([0, 0, 30, 30], [1200, 250, 40, 40], (HEADS, 4))
        bottom = random.uniform([0, 420, 60, 60], [1200, 640, 70, 70], (HEADS, 4))
        boxes = (
            (np.linspace(top, bottom, frames) + random.normal(0, 1, (frames, HEADS, 4)))
            .clip(0)
            .astype(np.float32)
        )
        scores = random.uniform(0.8, 1, (frames, HEADS)).astype(np.float32)
        tracks = np.arange(1, HEADS + 1) + group * HEADS
        for step, frame in enumerate(range(group * frames, (group + 1) * frames)):
            found = Detections(boxes[step], scores[step], rolls, "head")
            yield FrameResult(frame, frame / FPS, WIDTH, HEIGHT, found, tracks, looks[frame % 6 > 0])


def fill(folder: Path, seconds: int) -> None:
    (video := folder / "hall.mp4").write_bytes(b"stands for the recording")
    noise = np.random.default_rng(0).integers(0, 255, (24, 24, 3), np.uint8)
    picture = cv2.imencode(".jpg", cv2.resize(noise, (120, 120)))[1].tobytes()
    spec, frames = DetectorSpec("heads", model=video), seconds * FPS
    with (
        Index(folder / "recordings") as index,
        index.begin_file(video, video.name, method_columns(spec, EventSettings(), None)) as writer,
    ):
        loop = Loop(FaceTracker("head"), EventFinder(EventSettings()), [writer])
        writer.date(None, datetime(2026, 3, 2, tzinfo=UTC))
        started = time.perf_counter()
        for result in results(seconds):
            loop.write(result)
            if result.frame % (10 * FPS) == 0:
                writer.checkpoint(b"")
        loop.finish()
        writer.checkpoint(b"")
        print(f"making and writing a frame: {(time.perf_counter() - started) / frames * 1e6:.0f} us")
        size = index.stored_bytes()
        print(f"index: {size / 1e6:.0f} MB, {size / frames / HEADS:.1f} bytes a box")
        for track in writer.run.tracks():
            writer.save_picture(f"snapshots/track-{track.id:04}.jpg", picture, "snapshot", track.id)
        for event in writer.run.events():
            writer.new_clip(event.number, event.start_s).write_bytes(picture)
        save_counts_log(writer, ())
        writer.finish()
        summary = writer.run.summary()
    print(f"{summary.frames:,} frames, {summary.detections:,} boxes, {summary.tracks:,} tracks")


def first_row_s(folder: Path, *words: str) -> float:
    """From starting the command to its first row of data."""
    started = time.perf_counter()
    with subprocess.Popen([*SURVEIL, "export", *words], cwd=folder, stdout=subprocess.PIPE) as process:
        assert process.stdout and process.stdout.readline() and process.stdout.readline()
        seconds = time.perf_counter() - started
        process.kill()
    return seconds


def measure(folder: Path, seconds: int) -> bool:
    (folder / "config.toml").write_text(CONFIG)
    late = ["--source", "hall.mp4", "--from", str(seconds * 0.9), "--to", str(seconds * 0.9 + 3600)]
    tables = ("counts", "detections", "tracks", "events", "crossings", "dwell")
    exports = {table: min(first_row_s(folder, table, *late) for _ in range(2)) for table in tables}
    for table, taken in exports.items():
        print(f"export {table}, an hour near the end, first row: {taken:.2f} s (target 1)")
    started = time.perf_counter()
    subprocess.run([*SURVEIL, "report"], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    report_s = time.perf_counter() - started
    print(f"report: {report_s:.1f} s (target 60)")
    return max(exports.values()) <= 1 and report_s <= 60


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--quick", action="store_true", help="one hour instead of 40")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a new folder in which the results stay")
    arguments = parser.parse_args()
    seconds = 3600 * (1 if arguments.quick else 40)
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        fill(folder, seconds)
        sys.exit(0 if measure(folder, seconds) else "A target was missed.")


if __name__ == "__main__":
    main()
