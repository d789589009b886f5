"""Kills, full disks and commands that share a folder."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from stored import begin, begin_camera, contents, result, store

from surveil.store.database import StoreError
from surveil.store.queries.reader import Reader
from surveil.store.records import Gap
from surveil.store.writing import camera_writer
from surveil.store.writing.index import Index

VICTIM = """
import sys
from pathlib import Path
from stored import *
from surveil.store.writing.index import Index

index = Index(Path(sys.argv[1]))
camera = begin_camera(index)
camera.add(result(0, 0.0, {1: (50, 50)}))
camera.new_clip(1, 0.0).write_bytes(b"the clip so far")
camera.new_snapshot(1)
half, begun = begin(index, "half.mp4"), begin(index, "begun.mp4")
half.add(result(0, 0.0))
half.checkpoint(b"state")
begun.new_file("overlay.mp4").write_bytes(b"useless")
print("ready", flush=True)
input()
"""
TOGETHER = """
import sys
from pathlib import Path
from stored import *
from surveil.store.writing.index import Index

print("ready", flush=True)
input()
with Index(Path(sys.argv[1])) as index:
    for number in range(10):
        store(index, walks(2, (0, 1)), f"{sys.argv[2]}-{number}.mp4")
"""


@contextmanager
def python(script, *arguments):
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    command = [sys.executable, "-c", script, *arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as process:
        try:
            assert process.stdout.readline().strip() == b"ready"
            yield process
        finally:
            process.kill()


@contextmanager
def full_disk(index):
    """SQLite gives the same error at its page limit as on a full disk."""
    index.database.rows("PRAGMA max_page_count = 1")
    yield
    index.database.rows("PRAGMA max_page_count = 1000000")


def crowd(frames):
    places = np.random.default_rng(0).integers(20, 180, (frames, 8, 2)).tolist()
    return [result(n, n / 5, dict(enumerate(people, 1))) for n, people in enumerate(places)]


def test_only_the_work_of_a_dead_command_is_cleaned_up(tmp_path):
    folder = tmp_path / "recordings"
    with python(VICTIM, folder), Index(folder) as index, Reader(folder) as reader:
        begun, camera, _ = reader.runs()
        assert begun.file("overlay.mp4") and not camera.events()[0].ended
        with begin(index, "half.mp4") as second:
            assert second.resume_state is None
    with Index(folder) as index, Reader(folder) as reader:
        camera, half = reader.runs()
        [event] = camera.events()
        assert camera.complete and event.ended and (folder / event.clip).read_bytes() == b"the clip so far"
        assert not begun.folder.exists() and not any((camera.folder / "snapshots").iterdir())
        assert (begin(index, "half.mp4").resume_state, half.summary().frames) == (b"state", 1)
    assert not any((folder / ".locks").iterdir())


def test_two_commands_start_on_a_new_folder_at_once(tmp_path):
    folder = tmp_path / "recordings"
    with python(TOGETHER, folder, "a") as first, python(TOGETHER, folder, "b") as second:
        for process in (first, second):
            process.stdin.write(b"\n")
            process.stdin.flush()
        assert (first.wait(120), second.wait(120)) == (0, 0)
    with Reader(folder) as reader:
        assert [run.summary().frames for run in reader.runs()] == [20] * 20


def test_two_scans_of_one_file_keep_each_others_results(tmp_path):
    with Index(tmp_path / "recordings") as one, Index(tmp_path / "recordings") as other:
        writers = begin(one), begin(other)
        for writer in writers:
            writer.add(result(0, 0.0))
        logs = [writer.finish().counts_csv for writer in writers]
    assert logs[0] != logs[1] and all(log.exists() for log in logs)


def test_a_scan_stops_at_a_full_disk_and_resumes(tmp_path):
    frames = crowd(900)
    with Index(tmp_path / "recordings") as index:
        with begin(index) as writer:
            writer.add(frames[0])
            writer.checkpoint(b"first")
            for one in frames[1:]:
                writer.add(one)
            with full_disk(index), pytest.raises(StoreError, match="Free some space"):
                writer.checkpoint(b"last")
        assert index.database.value("PRAGMA integrity_check") == "ok"
        assert contents(store(index, frames[1:]).run) == contents(store(index, frames, "whole.mp4").run)


@pytest.mark.parametrize("short_of_memory", [False, True])
def test_a_camera_goes_on_counting_on_a_full_disk(tmp_path, monkeypatch, short_of_memory):
    if short_of_memory:
        monkeypatch.setattr(camera_writer, "MAX_WAITING_BYTES", 20_000)
    with Index(tmp_path / "recordings") as index:
        with begin_camera(index) as writer, full_disk(index):
            for one in crowd(1400):
                writer.write(one)
            with pytest.raises(StoreError, match="disk is full"):
                writer.commit()
        stored = {one.frame for one in writer.run.results()}
        lost = [gap for gap in writer.run.gaps() if gap.kind == Gap.MISSED]
    assert bool(lost) == short_of_memory and 1399 in stored
    assert all(any(gap.start_s <= n / 5 <= gap.end_s for gap in lost) for n in set(range(1400)) - stored)
