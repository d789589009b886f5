import logging
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
from stored import NOON, begin, begin_camera, result, store, walks

from surveil.config.settings import Retention
from surveil.store.queries.reader import Reader
from surveil.store.writing.index import Index

MB = 10**6


@pytest.fixture
def days_pass(monkeypatch):
    real, passed = time.time, []
    monkeypatch.setattr(time, "time", lambda: real() + sum(passed) * 86400)
    return passed.append


@pytest.fixture
def index(tmp_path):
    with Index(tmp_path / "recordings") as index:
        yield index


def names(index):
    with Reader(index.folder) as reader:
        return [run.name for run in reader.runs()]


def scanned(index, name):
    with begin(index, name) as writer:
        writer.date(None, NOON.replace(year=1999))
        writer.add(result(0, 0.0, {1: (50, 50)}))
        writer.new_clip(1, 0.0).write_bytes(bytes(MB))
        writer.finish()
    return writer


def visit(camera, number, *, leaves=True):
    """A minute with one event, whose clip is a megabyte."""
    camera.add(result(2 * number, 60.0 * number, {number: (50, 50)}))
    (clip := camera.new_clip(number, 60.0 * number)).write_bytes(bytes(MB))
    camera.new_snapshot(number).write_bytes(b"picture")
    if leaves:
        camera.add(result(2 * number + 1, 60.0 * number + 5))
    return clip


def test_nothing_is_deleted_by_default(index, days_pass):
    store(index, walks(1))
    days_pass(5000)
    assert index.apply_retention(Retention()) == 0 and names(index) == ["cam.mp4"]


def test_age_counts_from_when_it_was_stored_and_only_our_files_go(index, days_pass):
    old, kept = scanned(index, "old.mp4"), scanned(index, "annotated.mp4")
    (mine := kept.folder / "clips/event-0002.mp4").write_text("mine")
    days_pass(10)
    scanned(index, "new.mp4")
    assert index.apply_retention(Retention(max_age_days=7)) >= 2 * MB
    assert names(index) == ["new.mp4"] and not old.folder.exists()
    assert list((kept.folder / "clips").iterdir()) == [mine]
    assert (index.folder.parent / "videos/old.mp4").exists() and not begin(index, "old.mp4").done


def test_by_size_the_oldest_go_and_no_more(index, days_pass):
    with begin_camera(index) as camera:
        clips = []
        for number in (1, 2, 3):
            clips.append(visit(camera, number))
            days_pass(1)
            scanned(index, f"{number}.mp4")
            days_pass(1)
        index.apply_retention(Retention(max_size_gb=0.0035))
        assert [clip.exists() for clip in clips] == [False, False, True]
        assert names(index) == ["2.mp4", "3.mp4", "door"] and index.stored_bytes() < 3.5 * MB
        assert [event.number for event in camera.run.events()] == [3]
        assert [track.id for track in camera.run.tracks()] == [3]
        assert not list(camera.run.results(0, 120)) and len(list(camera.run.results(180))) == 2
        assert len(list((camera.folder / "snapshots").iterdir())) == 1


def test_a_limit_that_cannot_be_met_spares_the_clip_in_progress(index, days_pass):
    with begin_camera(index) as camera:
        done, growing = visit(camera, 1), visit(camera, 2, leaves=False)
        days_pass(1)
        index.apply_retention(Retention(max_size_gb=1e-9))
        assert (done.exists(), growing.exists()) == (False, True)
    index.apply_retention(Retention(max_size_gb=1e-9))
    assert names(index) == [] and not camera.folder.exists()


def test_the_work_of_another_running_command_is_left_alone(index, days_pass):
    with Index(index.folder) as other, begin_camera(other) as camera:
        clip, scanning = visit(camera, 1), begin(other)
        scanning.checkpoint(b"")
        days_pass(10)
        index.apply_retention(Retention(max_age_days=1, max_size_gb=1e-9))
        assert clip.exists() and camera.run.events() and names(index) == ["cam.mp4", "door"]


@pytest.mark.parametrize("limits", [Retention(max_age_days=7), Retention(max_size_gb=1e-9)])
def test_only_unedited_images_of_the_grid_command_are_deleted(cli, index, days_pass, limits):
    for name in ("generated", "edited", "user"):
        cv2.imwrite(f"{name}.png", np.zeros((8, 8), np.uint8))
        scanned(index, f"{name}.mp4")
    generated = Path(cli("grid", "generated.png").stdout.strip())
    Path(cli("grid", "edited.png").stdout.strip()).write_bytes(b"annotated")
    generated.copy(generated.with_name("user.png"))
    cli("grid", "user.png", "--out", generated.with_name("named.png"))
    days_pass(10)
    index.apply_retention(limits)
    assert {path.stem for path in generated.parent.glob("*.png")} == {"edited", "user", "named"}


def test_a_pass_is_logged_only_if_it_deletes_something(index, days_pass, caplog):
    caplog.set_level(logging.INFO, "surveil")
    scanned(index, "old.mp4")
    index.note_failure(index.folder / "broken.mp4", "broken.mp4", "not video", None)
    with begin_camera(index) as camera:
        visit(camera, 1)
        index.apply_retention(Retention(max_age_days=7))
        assert not caplog.messages
        days_pass(10)
        for _ in range(2):
            index.apply_retention(Retention(max_age_days=7))
    [message] = caplog.messages
    assert message.startswith("Retention (max_age_days = 7) deleted 1 whole run(s) ('old.mp4'), ")
    assert "2 clip(s) or snapshot(s) of 'door'" in message and "1 record(s) of unreadable files" in message


def test_a_cameras_templates_expire_with_their_tracks(index, days_pass):
    with begin_camera(index) as camera:
        for number in (1, 2):
            days_pass(10)
            visit(camera, number)
            camera.commit()
            index.database.put("track_templates", (camera.id, number, 0, 0, 1, 1, b"patch"))
    index.apply_retention(Retention(max_age_days=7))
    assert [track for (track,) in index.database.rows("SELECT track FROM track_templates")] == [2]
