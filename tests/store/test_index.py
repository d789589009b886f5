import os
import sqlite3
import stat
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stored import EVENTS, NOON, SPEC, begin, begin_camera, contents, result, rows, shown_runs, store, walks

from surveil.config.shapes import Shapes
from surveil.store import packing
from surveil.store.database import StoreError
from surveil.store.folder import is_ours, safe_stem
from surveil.store.queries.reader import Reader
from surveil.store.records import Gap, StoredGap
from surveil.store.writing import ignoring
from surveil.store.writing.index import Index, method_columns


@pytest.fixture
def index(tmp_path):
    with Index(tmp_path / "recordings") as index:
        yield index


@pytest.fixture
def reader(index):
    with Reader(index.folder) as reader:
        yield reader


@given(st.lists(st.tuples(*[st.integers(-(2**60), 2**60)] * 3), max_size=40))
def test_packing_loses_nothing(table):
    columns = np.array(table, np.int64).reshape(-1, 3).T
    assert np.array_equal(packing.unpack(packing.pack(list(columns)), 3), columns)


def test_what_was_added_is_read_back(index):
    given = [*walks(130, (1, 3), (2, 4), (58, 62)), result(1400, 140.0, {9: (30, 30)}, size=(800, 400))]
    frames, tracks, events, _ = contents(store(index, given).run)
    assert frames == [
        (r.frame, r.time_s, r.width, r.look, r.tracks.tolist(), r.detections.boxes.tolist()) for r in given
    ]
    assert [(t.id, t.first_s, t.last_s, t.frames) for t in tracks[:3]] == [
        (1, 1.0, 2.9, 20),
        (2, 2.0, 3.9, 20),
        (3, 58.0, 61.9, 40),
    ]
    assert [(e.start_s, e.end_s, e.peak_count) for e in events] == [(1, 3.9, 2), (58, 61.9, 1), (140, 140, 1)]


def test_a_track_keeps_its_best_sighting(index):
    scores = [0.6, 0.95, 0.7]
    writer = store(index, [result(n, n * 50.0, {1: (50 + n, 50, score)}) for n, score in enumerate(scores)])
    [track] = writer.run.tracks()
    assert (track.best_s, track.best_box, track.best_score) == (50.0, (41, 40, 20, 20), 0.95)


def test_a_face_cut_by_the_edge_is_not_the_best(index):
    writer = store(index, [result(0, 0.0, {1: (200, 50, 0.7)}), result(1, 1.0, {1: (390, 50, 0.99)})])
    assert writer.run.tracks()[0].best_s == 0


def test_summary_and_counts_log(index):
    with begin(index, to_s=10.0) as writer:
        writer.describe(duration_s=25.0)
        for one in walks(10, (1, 3), (2, 4)):
            writer.add(one)
        writer.gap(5.0, 6.5, Gap.DAMAGED)
        summary = writer.finish()
    assert (summary.frames, summary.frames_with_people, summary.detections) == (100, 30, 40)
    assert (summary.peak, summary.tracks, summary.events, summary.width) == (2, 2, 1, 400)
    assert (summary.damaged_s, summary.unanalysed_s) == (1.5, pytest.approx(15))
    lines = summary.counts_csv.read_text().splitlines()
    assert (len(lines), lines[0], lines[22]) == (101, "frame,time_s,count,look,faces", "21,2.1,2,searched,2")


def test_a_skipped_file_gets_its_log_back_with_the_zones_of_today(index):
    store(index, walks(2, (0, 2))).run.summary().counts_csv.unlink()
    assert begin(index).finish().counts_csv.read_text().count("\n") == 21
    top = Shapes(zone=[{"name": "top", "points": [[0, 0], [1, 0], [1, 0.5], [0, 0.5]]}])
    lines = begin(index).finish(top).counts_csv.read_text().splitlines()
    assert (lines[0].split(",")[-1], lines[1][-1], lines[-1][-1]) == ("zone:top", "1", "0")


@pytest.mark.parametrize("stop", [15, 45, 590, 601, 640])
def test_a_resumed_run_equals_an_unbroken_one(index, stop):
    frames = list(walks(70, (1, 4), (5, 7), (58, 62)))
    with begin(index) as writer:
        for one in frames[:stop]:
            writer.add(one)
        writer.checkpoint(b"here")
        for one in frames[stop : stop + 30]:
            writer.add(one)
    with begin(index) as writer:
        assert (writer.done, writer.resume_state) == (False, b"here")
        for one in frames[stop:]:
            writer.add(one)
        writer.finish()
    assert contents(writer.run) == contents(store(index, frames, "other.mp4").run)


def test_a_failure_at_the_very_end_loses_no_work(index):
    with begin(index) as writer:
        writer.add(result(0, 0.0))
        writer.checkpoint(b"ended")
        (writer.folder / "counts.csv").mkdir(parents=True)
        with pytest.raises(StoreError):
            writer.finish()
    assert begin(index).resume_state == b"ended"


def test_a_start_time_belongs_to_the_recording(index):
    first = store(index, walks(1))
    store(index, walks(1), spec=replace(SPEC, name="heads"), start=NOON)
    assert first.run.start == NOON
    assert store(index, walks(1), again=True).run.start == NOON


def test_a_run_without_a_checkpoint_leaves_nothing(index, reader):
    with begin(index) as writer:
        writer.new_file("overlay.mp4").write_bytes(b"begun")
    assert not reader.runs() and not writer.folder.exists()


@pytest.mark.parametrize(
    ("change", "shown"),
    [
        ({"content": "a new recording"}, [1, 2]),
        ({"spec": replace(SPEC, name="heads")}, [1, 2]),
        ({"spec": replace(SPEC, paper=True)}, [1, 2]),
        ({"spec": replace(SPEC, min_score=0.8)}, [2]),
        ({"from_s": 1.0}, [1]),
    ],
)
def test_other_results_never_destroy_earlier_ones(index, reader, change, shown):
    first = store(index, walks(3, (0, 2)))
    before = contents(first.run)
    assert store(index, walks(3), **change).id != first.id
    assert contents(first.run) == before and first.run.summary().counts_csv.exists()
    assert sorted(run.id for run in shown_runs(reader)) == shown


def test_going_back_to_earlier_settings_skips_and_shows_their_results(index, reader):
    first = store(index, walks(1))
    store(index, walks(1), spec=replace(SPEC, min_score=0.8))
    assert begin(index).done
    assert [run.id for run in shown_runs(reader)] == [first.id]


@pytest.mark.parametrize("change", [{"again": True}, {"settings": {"exhaustive": True}}])
def test_new_results_replace_old_ones_only_when_complete(index, reader, change):
    old = store(index, walks(3, (0, 2)))
    (old.folder / "notes.txt").write_text("mine")
    with begin(index, **change) as new:
        new.add(result(0, 0.0))
        new.checkpoint(b"")
        assert [run.id for run in shown_runs(reader)] == [old.id]
        new.finish()
    assert [run.id for run in reader.runs()] == [new.id]
    assert {path.name for path in old.folder.iterdir()} == {"notes.txt", ".surveil"}


def test_copies_with_different_masks_do_not_replace_each_other(index):
    copies = [{"name": name, "content": "same", "settings": {"masks": name}} for name in ("a.mp4", "b.mp4")]
    for copy in copies:
        store(index, walks(1), **copy)
    assert all(begin(index, **copy).done for copy in copies)


def test_a_copy_is_done_already_and_a_rename_is_followed(index, reader):
    store(index, walks(1), "a.mp4", content="same")
    assert begin(index, "b.mp4", content="same").done
    assert [run.name for run in reader.runs() + shown_runs(reader, sources=["b.mp4"])] == ["a.mp4", "b.mp4"]
    (index.folder.parent / "videos/a.mp4").unlink()
    begin(index, "b.mp4", content="same")
    assert [run.name for run in reader.runs()] == ["b.mp4"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no change time")
def test_a_file_swapped_for_one_of_the_same_size_and_date_is_new(index, wait_for):
    store(index, walks(1), content="aaa")
    path = index.folder.parent / "videos/cam.mp4"
    before = path.stat()
    wait_for(lambda: path.write_bytes(b"'bbb'") and path.stat().st_ctime_ns != before.st_ctime_ns)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not index.begin_file(path, path.name, method_columns(SPEC, EVENTS, None)).done


def test_two_files_of_one_name_are_told_apart(index):
    first, second = store(index, walks(1), "front/cam.mp4"), store(index, walks(2), "back/cam.mp4")
    assert (first.name, second.name) == ("cam.mp4", "back/cam.mp4")
    assert first.folder != second.folder and is_ours(first.folder)


def test_the_folders_of_a_deleted_index_are_left_alone(tmp_path):
    logs = []
    for seconds in (1, 2):
        with Index(tmp_path / "recordings") as index:
            logs.append(store(index, walks(seconds)).run.summary().counts_csv)
        (tmp_path / "recordings/index.sqlite").unlink()
    assert [log.read_text().count("\n") for log in logs] == [11, 21]


@pytest.mark.parametrize(
    ("name", "stem"),
    [("../<b>x.mp4", "b-x"), ("-rf *", "rf"), ("...", "source"), ("入口.mp4", "入口"), ("x" * 300, "x" * 40)],
)
def test_safe_names(name, stem):
    assert safe_stem(name) == stem


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX permissions")
def test_only_the_owner_can_read(index):
    writer = store(index, walks(1))
    writer.new_clip(1, 0.0), writer.new_snapshot(1), writer.new_file("frame.jpg")
    paths = [index.folder, *index.folder.rglob("*")]
    assert len(paths) > 10 and not [path for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077]


def test_a_camera_is_readable_while_it_is_written(index, reader):
    with begin_camera(index) as writer:
        writer.outage(0.0, 1.0, "refused")
        writer.add(result(0, 3.0))
        writer.add(result(1, 3.1, {1: (50, 50)}))
        writer.new_clip(1, 2.0).write_bytes(b"video")
        [run] = reader.runs()
        [event] = run.events()
        assert (run.name, run.start, event.ended, event.clip) == (
            "door",
            NOON,
            False,
            "door-1/clips/event-0001.mp4",
        )
        writer.outage(3.2, 8.0, "stalled")
        [ended] = run.events()
        writer.outage(3.2, 9.0, "stalled")
        writer.add(result(2, 20.0))
        writer.add(result(3, 40.0))
        writer.add(result(4, 40.1))
        writer.add(result(5, 40.2))
        writer.add(result(15, 41.2))
    assert ended.ended
    assert run.gaps() == [
        StoredGap(0, 3, Gap.OUTAGE, "refused"),
        StoredGap(3.2, 20, Gap.OUTAGE, "stalled"),
        StoredGap(20.1, 40, Gap.MISSED, "no frame was analysed"),
        StoredGap(40.3, 41.2, Gap.MISSED, "frames were dropped to keep up"),
    ]


def test_an_empty_camera_costs_under_5_mb_a_day(index):
    """The worst case: times with network jitter, dropped frames, and searches at irregular frames."""
    minutes, random = 60, np.random.default_rng(0)
    numbers = np.flatnonzero(random.random(minutes * 1800) > 0.02)
    times = numbers / 30 + random.uniform(0, 0.02, len(numbers))
    empty, before = result(0, 0.0), index.stored_bytes()
    with begin_camera(index) as writer:
        for number, time_s, look in zip(
            numbers.tolist(), times.tolist(), random.random(len(times)), strict=True
        ):
            writer.add(replace(empty, frame=number, time_s=time_s, look=2 * int(look > 0.15)))
    assert (index.stored_bytes() - before) * 24 * 60 / minutes < 5e6


@pytest.mark.parametrize("opener", [Index, Reader])
@pytest.mark.parametrize(
    ("sql", "words"),
    [("PRAGMA user_version = 4", "newer surveil"), ("PRAGMA application_id = 0", "not an index")],
)
def test_an_unknown_format_is_refused_untouched(tmp_path, opener, sql, words):
    Index(tmp_path).close()
    with closing(sqlite3.connect(tmp_path / "index.sqlite")) as connection:
        connection.execute(sql)
    before = (tmp_path / "index.sqlite").read_bytes()
    with pytest.raises(StoreError, match=words):
        opener(tmp_path)
    assert (tmp_path / "index.sqlite").read_bytes() == before


def test_what_is_no_index_gets_a_message(tmp_path):
    with pytest.raises(StoreError, match="no results here"):
        Reader(tmp_path)
    (tmp_path / "index.sqlite").write_text("words " * 100)
    with pytest.raises(StoreError, match="not a database"):
        Index(tmp_path)
    with pytest.raises(StoreError, match="Check the folder"):
        Index(tmp_path / "index.sqlite")


def test_an_index_of_version_1_still_opens(tmp_path):
    """The dump is frozen. A release that changes the format must migrate it, not make it again."""
    (tmp_path / "recordings").mkdir()
    with closing(sqlite3.connect(tmp_path / "recordings/index.sqlite")) as connection:
        connection.executescript((Path(__file__).parents[1] / "data/index-v1.sql").read_text("utf-8"))
    with Reader(tmp_path / "recordings") as reader:
        file, camera = reader.runs()
        frames, tracks, events, gaps = contents(file)
        assert (file.name, file.start, camera.name, camera.is_camera) == ("cam.mp4", NOON, "door", True)
        assert (len(frames), frames[25]) == (
            60,
            (25, 2.5, 400, 1, [1, 2], [[110, 130, 20, 20], [130, 50, 20, 20]]),
        )
        assert [(t.id, t.first_s, t.last_s, t.best_score) for t in tracks] == [
            (1, 1, 2.9, 0.9),
            (2, 2, 3.9, 0.9),
        ]
        assert [(e.start_s, e.end_s, e.peak_count) for e in events] == [(1, 3.9, 2)]
        assert gaps == [StoredGap(6, 8, Gap.NOT_ANALYSED)]
        assert camera.gaps() == [StoredGap(1, 5, Gap.OUTAGE, "stalled")]
    with Index(tmp_path / "recordings") as index:
        assert begin(index, to_s=6.0).done
        assert store(index, walks(1), "new.mp4").id == 3
        assert index.database.value("PRAGMA user_version") == 3
    with Reader(tmp_path / "recordings") as reader:
        assert contents(reader.runs()[0]) == (frames, tracks, events, gaps)


def test_an_index_of_version_2_still_opens(cli, zone):
    """With a shifted start, an ignored track and kept totals."""
    zone("UTC")
    Path("recordings").mkdir()
    Path("config.toml").write_text("[[line]]\nname='door'\npoints=[[0.45,0],[0.45,1]]")
    with closing(sqlite3.connect("recordings/index.sqlite")) as connection:
        connection.executescript((Path(__file__).parents[1] / "data/index-v2.sql").read_text("utf-8"))
    [track], totals = rows(cli("export", "tracks")), rows(cli("export", "totals"))
    assert (track["track"], track["camera"], track["start"][:19]) == ("2", "ch1", "2026-03-01T15:30:01")
    assert [(row["entries"], row["crossings"]) for row in totals] == [("1", ""), ("", "1"), ("", "0")]


@pytest.mark.parametrize(("version", "automatic_flags"), [(1, []), (2, [False]), (3, [True])])
def test_every_format_reads_the_same_when_read_only_and_after_migration(
    tmp_path, monkeypatch, version, automatic_flags
):
    def read_index():
        with Reader(tmp_path) as reader:
            motion_count = reader.database.value("SELECT count(*) FROM track_motion")
            return [contents(run) for run in reader.runs()], ignoring.listed(reader.database), motion_count

    path = tmp_path / "index.sqlite"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(
            (Path(__file__).parents[1] / f"data/index-v{version}.sql").read_text("utf-8")
        )
    original_bytes = path.read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(os, "access", lambda *_: False)
        runs, entries, motion_count = read_index()
    assert path.read_bytes() == original_bytes and all(frames for frames, *_ in runs)
    assert [entry.is_automatic for entry in entries] == automatic_flags
    assert motion_count == (6 if version == 3 else 0)
    with Index(tmp_path) as index:
        assert index.database.value("PRAGMA user_version") == 3
    assert read_index() == (runs, entries, motion_count)
