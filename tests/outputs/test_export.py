import json
import os
import sys
import time
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from stored import NOON, SPEC, rows, store, walks

from surveil.cli.export import TABLES
from surveil.outputs import exports
from surveil.outputs.tables import as_cell
from surveil.store.writing.index import Index

SHAPES = """
[[line]]
name = "door"
points = [[0, {y}], [1, {y}]]
[[zone]]
name = "=till"
points = [[0, 0.5], [1, 0.5], [1, 1], [0, 1]]
sources = ["a.mp4"]
"""


@pytest.fixture
def index(tmp_path):
    with Index(tmp_path / "recordings") as index:
        store(index, walks(130, (1, 5), (58, 62), (100, 104)), "a.mp4", start=NOON)
        store(index, walks(6, (1, 5)), "b.mp4")
        yield index


@pytest.fixture
def in_berlin(monkeypatch):
    if sys.platform == "win32":
        pytest.skip("needs time.tzset")
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("table", "start"),
    [
        ("counts", "source,frame,time_s,count,"),
        ("detections", "source,frame,time_s,track,kind,x,y,w,h,score,"),
        ("events", "source,start_s,end_s,peak_count,clip,"),
    ],
)
def test_the_fixed_columns_come_first(cli, index, table, start):
    assert cli("export", table).stdout.startswith(start)


@pytest.mark.parametrize("table", exports.TABLES)
def test_csv_and_jsonl_hold_the_same_rows(cli, index, tmp_path, table):
    (tmp_path / "config.toml").write_text(
        SHAPES.format(y=0.5).replace("=till", "till") + "[[rule]]\nname='r'"
    )
    store(index, walks(2), "part.mp4", to_s=2.0, duration_s=9)
    lines = [json.loads(line) for line in cli("export", table, "--format", "jsonl").stdout.splitlines()]
    as_text = [{key: "" if value is None else str(value) for key, value in line.items()} for line in lines]
    assert table in TABLES and lines and as_text == rows(cli("export", table))


def test_counts_agree_with_the_log_and_the_detections(cli, index):
    counts = rows(cli("export", "counts", "--source", "b.mp4"))
    log = (index.folder / "b-2/counts.csv").read_text().splitlines()[1:]
    assert [",".join([*list(row.values())[1:5], row["faces"]]) for row in counts] == log
    detections = rows(cli("export", "detections", "--source", "b*"))
    assert [row["frame"] for row in detections] == [row["frame"] for row in counts if row["count"] == "1"]
    assert ",".join(detections[0].values()) == "b.mp4,10,1.0,1,face,110,10,20,20,0.9,0,,faces,2,,,,,,b.mp4"


def test_mot_counts_from_one_and_holds_one_sequence(cli, index):
    mot = cli("export", "detections", "--format", "mot", "--source", index.folder.parent / "videos/b.mp4")
    assert mot.stdout.splitlines()[0] == "11,1,111,11,20,20,0.9,-1,-1,-1"
    assert cli("export", "detections", "--format", "mot").exit_code == 2


def test_filters_by_offset(cli, index):
    counts = rows(cli("export", "counts", "--from", "59.9", "--to", "1:00.2"))
    assert [(row["source"], row["frame"]) for row in counts] == [("a.mp4", f"{n}") for n in (599, 600, 601)]
    assert [row["start_s"] for row in rows(cli("export", "events", "--from", "61"))] == ["58.0", "100.0"]


def test_filters_by_local_time_and_says_what_has_none(cli, index, in_berlin, caplog):
    output = cli("export", "tracks", "--from", "2026-03-01 13:01:30")
    assert [(row["track"], row["start"]) for row in rows(output)] == [("3", "2026-03-01T13:01:40.000+01:00")]
    assert "start time is unknown: 'b.mp4'" in caplog.text


def test_times_follow_a_change_of_the_clocks(cli, index, in_berlin):
    store(index, walks(3, fps=1), "night.mp4", start=datetime(2026, 3, 29, 0, 59, 59, tzinfo=UTC))
    times = [row["time"][11:] for row in rows(cli("export", "counts", "--source", "night.mp4"))]
    assert times == ["01:59:59.000+01:00", "03:00:00.000+02:00", "03:00:01.000+02:00"]


def test_moving_a_line_needs_no_rescan(cli, index, tmp_path):
    assert "No [[line]]" in cli("export", "crossings").stderr
    for y, time_s in ((0.3, "59.1"), (0.7, "61.1")):
        (tmp_path / "config.toml").write_text(SHAPES.format(y=y))
        [crossing] = rows(cli("export", "crossings", "--from", "59", "--to", "61.2"))
        assert (crossing["track"], crossing["time_s"], crossing["direction"]) == ("2", time_s, "in")


def test_crossings_come_in_order_though_their_tracks_end_in_another(cli, index, tmp_path):
    store(index, walks(200, (0, 130), (70, 72), (150, 152), fps=2), "c.mp4")
    (tmp_path / "config.toml").write_text(SHAPES.format(y=0.45))
    assert [row["track"] for row in rows(cli("export", "crossings", "--source", "c.mp4"))] == ["1", "2", "3"]


def test_a_new_mask_does_need_a_rescan(cli, index, tmp_path, caplog):
    (tmp_path / "config.toml").write_text('[[mask]]\npoints = [[0, 0], [1, 0], [1, 1]]\nsources = "b.mp4"')
    assert rows(cli("export", "events")) and "other masks than the config has: 'b.mp4'" in caplog.text


def test_a_zone_applies_to_its_own_sources(cli, index, tmp_path):
    (tmp_path / "config.toml").write_text(SHAPES.format(y=0.5))
    stays = [(row["source"], row["zone"], row["dwell_s"]) for row in rows(cli("export", "dwell"))]
    assert stays == [("a.mp4", "'=till", "1.9")] * 3
    counts = rows(cli("export", "counts", "--from", "2.9", "--to", "3.1"))
    assert [row["zone:=till"] for row in counts] == ["0", "1", "", ""]


def test_superseded_runs_are_left_out_unless_asked_for(cli, index):
    store(index, walks(6), "b.mp4", spec=replace(SPEC, min_score=0.99))
    store(index, walks(6), "b.mp4", spec=replace(SPEC, name="heads"))
    for flags, runs in [
        ([], "134"),
        (["--all"], "1234"),
        (["--run", 2], "2"),
        (["--detector", "heads"], "4"),
    ]:
        assert "".join(row["run"] for row in rows(cli("export", "runs", *flags))) == runs


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        (["--source", "c.mp4"], 1, "'a.mp4', 'b.mp4'"),
        (["--detector", "heads"], 1, "some from: faces"),
        (["--run", "9"], 1, "no run 9"),
        (["--from", "monday"], 2, "neither an offset"),
        (["--from", "9", "--to", "3"], 2, "later than"),
        (["--format", "mot"], 2, "export detections"),
        (["--recordings", "elsewhere"], 1, "no results here"),
    ],
)
def test_mistakes_get_a_message(cli, index, flags, status, words):
    output = cli("export", "events", *flags)
    assert (output.exit_code, output.stdout) == (status, "") and words in output.stderr


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ("=1+1.mp4", "'=1+1.mp4"),
        (" @a", "' @a"),
        ("a;-2", "a;'-2"),
        ("\x1b[31m", "\\x1b[31m"),
        ("a-b=c", "a-b=c"),
    ],
)
def test_names_stay_text(text, cell):
    assert as_cell(text) == cell


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_odd_names_are_exported(cli, index):
    for name in ("=1+1.mp4", 'a,"%s".mp4', os.fsdecode(b"caf\xe9.mp4")):
        store(index, walks(1), name)
    assert {"'=1+1.mp4", 'a,"%s".mp4', "caf\\xe9.mp4"} < {
        row["source"] for row in rows(cli("export", "runs"))
    }
