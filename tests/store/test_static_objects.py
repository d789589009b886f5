"""Motionless objects are ignored automatically, and people who walked in are not."""

import csv
import itertools
import logging
from pathlib import Path

import pytest
from servers import wait_for
from standin import SquareSpec, write_clip
from stored import rows
from watching import mjpeg_camera, stored, watching

from surveil.app import upkeep
from surveil.app.file_scan import FileScan
from surveil.store.queries import chains
from surveil.store.queries.reader import Reader
from surveil.store.writing import cleanup, ignoring, static_objects, templates
from surveil.store.writing.index import Index

SCAN_OPTIONS = ("--detector", "people", "--no-overlay")
SPOT_OFFSETS = {"day": (4, 6), "night": (24, 6), "dusk": (4, 24), "person": (24, 24)}

pytestmark = pytest.mark.usefixtures("squares")


@pytest.fixture(autouse=True)
def short_durations(monkeypatch):
    monkeypatch.setattr(static_objects, "MIN_STATIC_S", 5.0)
    monkeypatch.setattr(chains, "MAX_LINK_GAP_S", 4.0)
    monkeypatch.setattr(templates, "SAMPLE_INTERVAL_S", 0.3)
    monkeypatch.setattr(upkeep, "STATIC_OBJECTS_INTERVAL_S", 0.2)


def make_figure(appearance="day", x=100):
    """A white square with a dark spot, whose offset determines the template."""
    offset_x, offset_y = SPOT_OFFSETS[appearance]
    return [(x, 100, 40), (x + offset_x, 100 + offset_y, 12, 90)]


def draw_poster(time_s):
    return make_figure()


def draw_arrival(time_s):
    return make_figure(x=min(20 + 60 * time_s, 100))


def write_recording(start_s, draw_frame, duration_s=3):
    """A file of the camera `shop` that begins `start_s` after 14:00."""
    path = Path(f"shop_2026030114{start_s // 60:02}{start_s % 60:02}.mp4")
    return write_clip(path, draw_frame, duration_s, metadata={"title": path.name})


def scan_files(cli, *arguments, workers=1):
    result = cli("scan", *arguments, *SCAN_OPTIONS, "--workers", workers)
    assert result.exit_code == 0, result.output
    return result


def list_counted_files(cli, *options):
    """The start of each file with a counted track, in seconds after 14:00."""
    names = {row["source"] for row in rows(cli("export", "tracks", *options))}
    return sorted(60 * int(name[-8:-6]) + int(name[-6:-4]) for name in names)


def list_entries(recordings="recordings"):
    with Reader(Path(recordings)) as reader:
        return ignoring.listed(reader.database)


@pytest.mark.parametrize("snapshots", ["true", "false"])
def test_a_poster_is_learnt_across_files_remembered_and_undone(cli, snapshots):
    Path("config.toml").write_text(f"[clips]\nsnapshots = {snapshots}")
    scan_files(cli, write_recording(0, draw_poster))
    assert list_counted_files(cli) == [0]
    assert scan_files(cli, write_recording(3, draw_poster)).stderr.count("motionless for 6 s") == 1
    assert cli("ignore").stdout == "2:1  shop  learnt automatically\n"
    assert list_counted_files(cli) == rows(cli("export", "events")) == []
    for path in Path("recordings").glob("*/counts.csv"):
        assert {row["count"] for row in csv.DictReader(path.read_text().splitlines())} == {"0"}

    other_object = write_recording(600, lambda _: make_figure("person"))
    assert "motionless" not in scan_files(cli, other_object, write_recording(1200, draw_poster)).stderr
    assert list_counted_files(cli) == [600]

    assert "3 tracks" in cli("ignore", "1:1", "--undo").stdout
    scan_files(cli, write_recording(1800, lambda _: make_figure("night"), 6))
    assert list_counted_files(cli) == [0, 3, 600, 1200, 1800] and not list_entries()


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_a_person_who_walked_in_counts_in_any_scan_order(cli, order):
    paths = [write_recording(0, draw_arrival), *(write_recording(s, draw_poster, 6) for s in (3, 9))]
    for index in order:
        scan_files(cli, paths[index])
    assert list_counted_files(cli) == [0, 3, 9] and not list_entries()


def test_a_person_still_counts_after_their_arrival_is_deleted(cli):
    scan_files(cli, write_recording(0, draw_arrival))
    scan_files(cli, write_recording(3, draw_poster))
    with Index(Path("recordings")) as index:
        cleanup.remove_run(index.database, 1)
    scan_files(cli, write_recording(6, draw_poster, 6))
    assert list_counted_files(cli) == [3, 6]


def test_a_person_who_walks_away_in_a_later_file_counts_again(cli):
    scan_files(cli, write_recording(0, draw_poster, 6))
    result = scan_files(cli, write_recording(6, lambda time_s: make_figure(x=100 + 40 * time_s)))
    assert "counts again" in result.stderr and list_counted_files(cli) == [0, 6]


@pytest.mark.parametrize(("appearance", "expected_files"), [("day", [0, 600]), ("night", [0])])
def test_a_chain_crosses_unrecorded_time_only_if_the_template_matches(cli, appearance, expected_files):
    later_file = write_recording(600, lambda _: make_figure(appearance), 6)
    scan_files(cli, write_recording(0, draw_arrival), later_file)
    assert list_counted_files(cli) == expected_files


def test_entries_at_one_position_are_bounded_and_undone_together(cli, monkeypatch):
    monkeypatch.setattr(static_objects, "MAX_ENTRIES_PER_POSITION", 2)
    for index, appearance in enumerate(["day", "dusk", "night"]):
        scan_files(cli, write_recording(600 * index, lambda _, name=appearance: make_figure(name), 6))
    assert [entry.run for entry in list_entries()] == [2, 3] and not list_counted_files(cli)
    assert "3 tracks" in cli("ignore", "2:1", "--undo").stdout and not list_entries()


def test_results_depend_on_neither_workers_nor_a_resume(cli, monkeypatch):
    def draw_frame(time_s):
        return [(240, 30, 40), *draw_arrival(time_s)]

    def save_and_fail(*arguments):
        save_checkpoint(*arguments)
        raise OSError

    paths = write_recording(0, draw_frame, 23), write_recording(23, lambda _: draw_frame(23), 6)
    scan_files(cli, *paths, "--recordings", "parallel", workers=3)
    save_checkpoint = FileScan._save
    with monkeypatch.context() as patch:
        patch.setattr(FileScan, "_save", save_and_fail)
        assert cli("scan", paths[0], *SCAN_OPTIONS, "--workers", 1).exit_code == 1
    assert "resuming" in scan_files(cli, *paths).stderr
    for directory in ("recordings", "parallel"):
        counts = rows(cli("export", "counts", "--recordings", directory))
        assert [row["count"] for row in counts] == ["1"] * 290
    assert [entry.likeness for entry in list_entries()] == [
        entry.likeness for entry in list_entries("parallel")
    ]


def test_faces_are_never_learnt(cli):
    cli("scan", write_recording(0, draw_poster, 6), "--no-overlay", "--workers", 1)
    assert list_counted_files(cli) == [0]


def watch_people(recordings, source, **settings):
    """Every frame is searched, so that a test need not wait for the periodic search of a static scene."""
    return watching(recordings, {"shop": source}, SquareSpec("people"), exhaustive=True, **settings)


def test_a_watch_drops_a_poster_also_after_a_restart_and_learns_its_night_template(tmp_path, caplog):
    caplog.set_level(logging.INFO, static_objects.log.name)
    scene, settings = make_figure(), {"clips": {"snapshots": False, "enabled": False}}
    with mjpeg_camera(scene) as camera:
        with watch_people(tmp_path, camera.url, **settings) as monitor:
            [status] = monitor.board.sources
            wait_for(lambda: status.count and status.in_event)
            wait_for(lambda: not (status.count or status.in_event))
        assert len(list_entries(tmp_path)) == 1 and not stored(tmp_path, "events")
        assert "has been motionless" in caplog.text

        with watch_people(tmp_path, camera.url, **settings) as monitor:
            [status] = monitor.board.sources
            wait_for(lambda: status.time_s > 2)
            assert not status.events
            scene[:] = []
            wait_for(lambda: status.time_s > 3)
            scene[:] = make_figure("night")
            wait_for(lambda: status.count)
            wait_for(lambda: not status.count)
        assert len(list_entries(tmp_path)) == 2


def test_a_watch_keeps_counting_a_person_across_a_restart(tmp_path, monkeypatch):
    monkeypatch.setattr(static_objects, "MIN_STATIC_S", 1.0)
    monkeypatch.setattr(chains, "MAX_LINK_GAP_S", 0.5)
    for draw_frame in (draw_arrival, draw_poster):
        with watch_people(tmp_path, write_clip(tmp_path / "a.mp4", draw_frame, 4)) as monitor:
            monitor.running.result(60)
    assert len(stored(tmp_path, "tracks")) == 2 and not list_entries(tmp_path)
    with Reader(tmp_path) as reader:
        assert reader.database.value("SELECT run FROM exempt_tracks") == 2
