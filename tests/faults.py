"""Drives `watch` and `scan` through a seeded sequence of faults, and checks what they have stored."""

import contextlib
import csv
import random
import resource
import signal
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import psutil
from servers import wait_for
from standin import visitor, write_clip
from watching import mjpeg_camera

COMMAND = [sys.executable, str(Path(__file__).with_name("watching.py"))]
FAULTS = ("kill", "hang", "dead worker", "lock", "full disk", "outage", "second watch", "killed scan")
FILE_FRAMES = 900
LONGEST_STEP_S, ROUNDING_S = 0.45, 0.005


class Trial:
    def __init__(self, folder, camera, seed):
        self.folder, self.camera, self.random, self.done = folder, camera, random.Random(seed), Counter()
        write_clip(folder / "yard.mp4", visitor((0.5, 2)), 5, keyframe_s=0.5)
        write_clip(folder / "file.mp4", visitor((5, 20), (40, 70)), FILE_FRAMES / 10)
        (folder / "config.toml").write_text(
            f"workers=1\nevents.max_s=5\n[[camera]]\nname='door'\nsource='{camera.url}'\n"
            "[[camera]]\nname='yard'\nsource='yard.mp4'\nloop=true"
        )
        self.watch = self.start("watch")

    def start(self, *words):
        with (self.folder / "log").open("a") as log:
            return psutil.Popen([*COMMAND, *words], cwd=self.folder, stdout=subprocess.DEVNULL, stderr=log)

    def export(self, *words):
        command = [*COMMAND, "export", *words]
        return list(
            csv.DictReader(
                subprocess.check_output(
                    command, cwd=self.folder, text=True, stderr=subprocess.DEVNULL
                ).splitlines()
            )
        )

    def index(self):
        return contextlib.closing(
            sqlite3.connect(self.folder / "recordings/index.sqlite", timeout=30, isolation_level=None)
        )

    def recover(self):
        """Until both cameras have stored a frame from after this moment."""
        sql = (
            "SELECT count(DISTINCT name) FROM blocks JOIN runs ON id = blocks.run JOIN names ON "
            "names.run = id WHERE sha256 IS NULL AND start + end_s > ?"
        )
        now = time.time()

        def has_stored():
            assert self.watch.poll() is None, "watch has ended"
            with contextlib.suppress(sqlite3.OperationalError), self.index() as index:
                return index.execute(sql, [now]).fetchone()[0] == 2

        wait_for(has_stored, 120)

    def pause(self, most_s):
        time.sleep(self.random.uniform(0.2, most_s))

    def inflict(self, fault):
        self.done[fault] += 1
        if fault == "kill":
            self.watch.kill()
            self.watch.wait()
            self.watch = self.start("watch")
        elif fault in ("hang", "dead worker"):
            for worker in self.watch.children():
                worker.send_signal(signal.SIGSTOP if fault == "hang" else signal.SIGKILL)
        elif fault == "lock":
            with self.index() as index:
                index.execute("BEGIN IMMEDIATE")
                self.pause(3)
        elif fault == "full disk":  # With this limit, every write to a file fails.
            self.watch.rlimit(resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
            self.pause(3)
            self.watch.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        elif fault == "outage":
            self.camera.stalled = True
            self.pause(6)
            self.camera.stalled = False
        else:
            other = (
                self.start("watch")
                if fault == "second watch"
                else self.start("scan", "file.mp4", "--no-overlay")
            )
            wait_for(lambda: other.poll() is not None or other.children())
            self.pause(3)
            other.send_signal(
                self.random.choice([signal.SIGKILL, signal.SIGTERM])
            ) if other.poll() is None else None
            other.wait()

    def check(self):
        """Every moment is counted once or lies in a gap, and the index lists the files that there are."""
        gaps, counts = self.export("gaps"), self.export("counts")
        assert [int(row["frame"]) for row in counts if row["source"] == "file.mp4"] == list(
            range(FILE_FRAMES)
        )
        for name in ("door", "yard"):
            frames = [(_unix(row["time"]), row["run"]) for row in counts if row["source"] == name]
            unseen = [(_unix(row["start"]), _unix(row["end"])) for row in gaps if row["source"] == name]
            for (before, _), (after, _) in pairwise(frames):
                assert before <= after, f"{name}: {after} is counted twice"
                between = [
                    (start, end)
                    for start, end in unseen
                    if end > before + ROUNDING_S and start < after - ROUNDING_S
                ]
                assert all(
                    before - ROUNDING_S <= start and end <= after + ROUNDING_S for start, end in between
                ), f"{name}: a frame lies in a gap: {before} {after} {between}"
                assert after - before - sum(end - start for start, end in between) <= LONGEST_STEP_S, (
                    f"{name}: {before} to {after} is lost"
                )
        recordings = self.folder / "recordings"
        with self.index() as index:
            assert index.execute("PRAGMA integrity_check").fetchone() == ("ok",)
            listed = {path for (path,) in index.execute("SELECT path FROM files")}
        assert listed == {
            path.relative_to(recordings).as_posix()
            for path in recordings.glob("*/**/[!.]*.*")
            if path.stat().st_size
        }
        return len(counts)


def run_faults(folder, seed, count):
    """Each kind of fault comes once before any comes again.

    Gives how many of each, and the frames checked.
    """
    with mjpeg_camera() as camera:
        trial = Trial(folder, camera, seed)
        try:
            rounds = [fault for _ in range(count) for fault in trial.random.sample(FAULTS, len(FAULTS))]
            for fault in rounds[:count]:
                trial.recover()
                trial.inflict(fault)
            trial.recover()
            trial.watch.terminate()
            assert trial.watch.wait(60) == 0
        finally:
            if trial.watch.poll() is None:
                trial.watch.kill()
        assert trial.start("scan", "file.mp4", "--no-overlay").wait(300) == 0
        return trial.done, trial.check()


def _unix(text):
    return datetime.fromisoformat(text).timestamp()
