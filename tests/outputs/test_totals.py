import sqlite3
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from stored import NOON, begin_camera, rows, store, walks, watched

from surveil.store.queries import ledger
from surveil.store.writing.index import Index

CONFIG = """
[[line]]
name = "door"
points = [[0, 0.5], [1, 0.5]]
[[zone]]
name = "till"
points = [[0, 0.5], [{0}, 0.5], [{0}, 1], [0, 1]]
[[rule]]
name = "two"
at_least = 2
"""
VISITS = (10, 30), (20, 60), (3590, 3610), (3700, 3740)


@pytest.fixture
def index(cli, tmp_path):
    Path("config.toml").write_text(CONFIG.format(1))
    with Index(tmp_path / "recordings") as index:
        yield index


def totals(cli, *flags):
    names = "place", "analysed_share", "entries", "peak", "median_dwell_s", "direction", "crossings"
    return [",".join(row[name] for name in names) for row in rows(cli("export", "totals", *flags))]


def test_totals_by_hour_and_an_unanalysed_hour_is_empty(cli, index, zone):
    zone("UTC")
    watched(index, walks(5400, *VISITS, fps=1)), watched(index, walks(900, fps=1), NOON + timedelta(hours=3))
    assert totals(cli) == [
        *(",1.0,3,2,19.0,,", ",0.5,1,1,39.0,,", ",0.0,,,,,", ",0.25,0,0,,,"),
        *("till,1.0,2,1,14.0,,", "till,0.5,2,1,14.0,,", "till,0.0,,,,,", "till,0.25,0,0,,,"),
        *("door,1.0,,,,in,2", "door,0.5,,,,in,2", "door,0.0,,,,in,", "door,0.25,,,,in,0"),
        *("door,1.0,,,,out,0", "door,0.5,,,,out,0", "door,0.0,,,,out,", "door,0.25,,,,out,0"),
    ]
    assert totals(cli, "--by", "week", "--zone", "till") == ["till,0.010417,4,1,14.0,,"]


def test_days_are_local_also_when_the_clocks_change(cli, index, zone):
    zone("Europe/Berlin")
    watched(index, walks(86400, (1000, 2000), (4000, 5000), fps=0.01), datetime(2026, 3, 28, 23).astimezone())
    found = [
        (row["start"], round(float(row["analysed_share"]), 2), row["entries"])
        for row in rows(cli("export", "totals", "--by", "day"))
        if not row["place"]
    ]
    assert found == [("2026-03-28T00:00:00+01:00", 0.04, "1"), ("2026-03-29T00:00:00+01:00", 1, "1")]


def test_hours_are_local_where_the_offset_is_half_an_hour(cli, index, zone):
    zone("Asia/Kolkata")
    watched(index, walks(5400, *VISITS, fps=1))
    assert [(row["start"][11:], row["entries"]) for row in rows(cli("export", "totals"))[:2]] == [
        ("17:00:00+05:30", "2"),
        ("18:00:00+05:30", "2"),
    ]


def test_kept_totals_are_used_until_a_shape_moves_or_more_comes(cli, index, monkeypatch):
    frames = list(walks(5400, *VISITS, fps=1))
    with begin_camera(index) as camera:
        for one in frames:
            camera.add(one)
            if one.frame == 3595:
                camera.commit()
                assert totals(cli, "--by", "day", "--line", "door")[0].endswith("in,2")
    first = totals(cli, "--by", "day")
    assert first[2].endswith("in,4")
    with monkeypatch.context() as patch:
        patch.setattr(ledger, "Tally", None)
        assert totals(cli, "--by", "day") == first
    Path("config.toml").write_text(CONFIG.format(0.32))
    assert totals(cli, "--by", "day")[1].split(",")[2] == "1"


def test_totals_need_no_write_to_the_index(cli, index):
    store(index, walks(10, (1, 5)))
    with closing(sqlite3.connect("recordings/index.sqlite")) as other:
        other.execute("BEGIN IMMEDIATE")
        assert totals(cli)[0] == ",1.0,1,1,3.9,,"


def test_a_zone_a_line_or_a_rule_narrows_every_table(cli, index):
    Path("config.toml").write_text(CONFIG.format(0.32))
    store(index, walks(100, (10, 30), (20, 60), (80, 90), fps=1))
    assert [row["track"] for row in rows(cli("export", "tracks", "--zone", "till"))] == ["1"]
    assert [int(row["frame"]) for row in rows(cli("export", "counts", "--zone", "till"))] == list(
        range(20, 30)
    )
    assert [row["start_s"] for row in rows(cli("export", "events", "--rule", "two"))] == ["10.0"]
    assert len(rows(cli("export", "events", "--line", "door"))) == 2
    assert [(row["start_s"], row["end_s"], row["peak_count"]) for row in rows(cli("export", "alerts"))] == [
        ("20.0", "30.0", "2")
    ]
    assert (refused := cli("export", "events", "--zone", "til")).exit_code == 2 and '"till"' in refused.stderr
