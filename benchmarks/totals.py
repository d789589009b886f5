"""Times totals and the web app's pages on 90 days of 16 cameras, and rebuilding totals after a zone moves.

    python benchmarks/totals.py [--days N] [--keep DIR]

One made-up day (a shop's hours, 1,200 visits, 10 frames a second) goes through the ordinary writer. Every
other camera and day is a copy of its rows, as a run of its own.
"""

import argparse
import os
import subprocess
import tempfile
import threading
import time
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
from commands import page_seconds, served
from measure import SURVEIL, verdict

from surveil.analysis.events import EventFinder
from surveil.analysis.tracking.faces import FaceTracker
from surveil.config.settings import EventSettings
from surveil.core.detections import Detections
from surveil.core.results import FrameResult, Look
from surveil.detectors.spec import DetectorSpec
from surveil.pipeline.loop import Loop
from surveil.store.writing import cleanup
from surveil.store.writing.camera_writer import CameraWriter
from surveil.store.writing.index import Index, method_columns

CAMERAS, FPS, VISITS = 16, 10, 1200
CONFIG = """
web.port = 0
[[zone]]
name = "till"
points = [[0, 0.5], [{0}, 0.5], [{0}, 1], [0, 1]]
[[line]]
name = "door"
points = [[0, 0.6], [1, 0.6]]
[[rule]]
name = "Queue"
zone = "till"
at_least = 2
for_s = 5
"""


def write_day(index: Index, start: datetime) -> None:
    random, events = np.random.default_rng(0), EventSettings()
    firsts = np.sort(random.triangular(8, 13, 19, VISITS)) * 3600
    lengths, columns = random.uniform(5, 40, VISITS), random.uniform(0, 1100, VISITS)
    writer = CameraWriter(
        "camera 01", method_columns(DetectorSpec(), events, None), lambda: start, threading.Event()
    )
    loop, nobody = Loop(FaceTracker("person"), EventFinder(events), [writer]), Detections.empty("person")
    for second in range(86400):
        there = np.flatnonzero((firsts <= second) & (second < firsts + lengths))
        for frame in range(second * FPS, (second + 1) * FPS):
            found = nobody
            if len(there):
                tops = 450 * (frame / FPS - firsts[there]) / lengths[there]
                boxes = np.column_stack([columns[there], tops, np.tile((80, 220), (len(there), 1))])
                found = Detections.of_people(
                    boxes + random.normal(0, 1, boxes.shape), np.full(len(there), 0.9)
                )
            loop.write(FrameResult(frame, frame / FPS, 1280, 720, found, there + 1, Look.SEARCHED))
    loop.finish()
    writer.commit(index)
    cleanup.release(index.database, writer.id)


def copy_day(index: Index, days: int) -> None:
    database = index.database
    [first] = database.rows("SELECT * FROM runs")
    with database.transaction():
        for run in range(2, CAMERAS * days + 1):
            back, camera = divmod(run - 1, CAMERAS)
            database.put(
                "runs", list((dict(first) | {"id": run, "start": first["start"] - 86400 * back}).values())
            )
            database.put("names", (run, f"camera {camera + 1:02}", b""))
            for table in ("blocks", "tracks", "events", "tallies"):
                columns = ", ".join(row["name"] for row in database.rows(f"PRAGMA table_info({table})")[1:])
                database.rows(f"INSERT INTO {table} SELECT ?, {columns} FROM {table} WHERE run = 1", run)
    database.shrink()


def seconds(folder: Path, *words: str) -> float:
    started = time.perf_counter()
    subprocess.run([*SURVEIL, *words], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def time_pages(folder: Path, day: str) -> None:
    pages = (
        "history",
        f"history?day={day}",
        "history?rule=Queue",
        "totals",
        "totals?over=week",
        "setup",
        "setup.json?camera=camera+01",
        "state",
    )
    with served(folder) as address:
        for page in pages:
            taken = page_seconds(*address, page)
            verdict(f"/{page}", f"{taken:.2f} s", "0.5 s", taken < 0.5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--days", type=int, default=90)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="where the index stays, for the next time")
    options = parser.parse_args()
    os.environ |= {"TZ": "UTC"}  # So that every day has the same hours.
    time.tzset()
    last = (datetime.now() - timedelta(1)).replace(hour=0, minute=0, second=0, microsecond=0).astimezone()
    with tempfile.TemporaryDirectory() as scratch:
        (folder := options.keep or Path(scratch)).mkdir(exist_ok=True)
        (folder / "config.toml").write_text(CONFIG.format(0.5))
        if not (folder / "recordings").exists():
            with Index(folder / "recordings") as index:
                write_day(index, last)
                seconds(folder, "export", "totals")
                copy_day(index, options.days)
        print(f"index: {(folder / 'recordings/index.sqlite').stat().st_size / 1e6:.0f} MB")
        for by in ("hour", "day", "week"):
            taken = min(seconds(folder, "export", "totals", "--by", by) for _ in range(2))
            verdict(f"export totals --by {by}", f"{taken:.2f} s", "2 s", taken < 2)
        time_pages(folder, f"{last - timedelta(options.days - 1):%F}")
        (folder / "config.toml").write_text(CONFIG.format(round(0.6 + time.time() % 0.3, 4)))
        week = "--source", "camera 02", "--from", f"{last - timedelta(6):%F}"
        print(
            f"after the zone has moved, one camera's week: {seconds(folder, 'export', 'totals', *week):.1f} s"
        )


if __name__ == "__main__":
    main()
