"""The same frames count once, and each result has its true time."""

import json
import shutil
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from standin import visitor, write_clip
from stored import NOON, SPEC, begin_camera, rows, store, walks, watched

from surveil.core.times import parse_moment, parse_shift
from surveil.errors import InputError
from surveil.evaluation.sets import load_set
from surveil.store.writing.index import Index

LINE = "[[line]]\nname='door'\npoints=[[0,0.5],[1,0.5]]\n"
UPRIGHT = "[[line]]\nname='door'\npoints=[[0.45,0],[0.45,1]]\n"
SPANS = [(start, start + 4) for start in range(1, 26, 2)]
QUICK = ("--no-overlay", "--workers", 1)


@pytest.fixture
def index(tmp_path):
    with Index(tmp_path / "recordings") as index:
        yield index


def figures(cli, *flags):
    totals = rows(cli("export", "totals", "--by", "day", *flags))
    tables = {
        name: len(rows(cli("export", name, *flags)))
        for name in ("counts", "crossings", "tracks", "events", "gaps")
    }
    return tables, [(row["entries"], row["crossings"]) for row in totals]


def test_overlapping_spans_of_a_file_count_as_the_whole_does(cli, index):
    Path("config.toml").write_text(LINE)
    frames = list(walks(30, *SPANS))
    store(index, frames[:180], to_s=18.0, duration_s=30), store(index, frames[90:], from_s=9.0, duration_s=30)
    parts = figures(cli)
    assert len(rows(cli("export", "counts", "--all"))) == 390 and len(rows(cli("export", "runs"))) == 2
    store(index, frames, duration_s=30)
    assert parts == figures(cli) and parts[0] == {
        "counts": 300,
        "crossings": 13,
        "tracks": 13,
        "events": 1,
        "gaps": 0,
    }


@pytest.mark.parametrize("name", ["a.ts", "a.mkv"])
def test_a_recording_that_has_grown_counts_once_but_a_new_one_under_its_name_is_new(cli, squares, name):
    Path("config.toml").write_text(UPRIGHT)
    whole = write_clip(Path(f"whole{Path(name).suffix}"), visitor((0, 20)), 20).read_bytes()
    for content in (whole[: len(whole) * 2 // 3], whole):
        Path(name).write_bytes(content)
        cli("scan", name, *QUICK)
    assert figures(cli)[0] == {"counts": 200, "crossings": 3, "tracks": 1, "events": 1, "gaps": 0}
    cli("scan", write_clip(Path(name), visitor((0, 8)), 10), *QUICK)
    assert len(rows(cli("export", "counts"))) == 300


def test_two_watches_of_one_camera_count_once_and_fill_in_for_each_other(cli, index):
    Path("config.toml").write_text(LINE)
    frames = list(walks(30, *SPANS))
    with begin_camera(index) as first, begin_camera(index, NOON + timedelta(seconds=5)) as second:
        for one in frames[:200]:
            first.add(one)
        for one in frames[50:]:
            second.add(replace(one, time_s=one.time_s - 5))
    assert figures(cli) == (
        {"counts": 300, "crossings": 13, "tracks": 13, "events": 1, "gaps": 0},
        [("13", ""), ("", "13"), ("", "0")],
    )


def test_watches_that_only_a_wrong_clock_overlaps_are_both_kept(cli, index):
    watched(index, walks(5))
    index.database.rows("UPDATE runs SET stored = stored + 3600")
    watched(index, walks(5), NOON + timedelta(seconds=1))
    assert len(rows(cli("export", "counts"))) == 100


def test_the_time_before_between_and_after_watches_is_a_gap(cli, index):
    watched(index, walks(60)), watched(index, walks(60), NOON + timedelta(minutes=10))
    span = (
        "--from",
        (NOON - timedelta(minutes=1)).isoformat(),
        "--to",
        (NOON + timedelta(minutes=20)).isoformat(),
    )
    assert [
        (row["reason"], round(float(row["duration_s"]))) for row in rows(cli("export", "gaps", *span))
    ] == [("not being watched", s) for s in (60, 540, 540)]


def test_totals_use_one_detector_and_say_which(cli, index, caplog):
    store(index, walks(5, (0, 2))), store(index, walks(5, (0, 2), (1, 3)), spec=replace(SPEC, name="heads"))
    output = cli("export", "totals")
    assert [(row["detector"], row["entries"]) for row in rows(output)] == [
        ("heads", "2")
    ] and "faces" in caplog.text
    assert rows(cli("export", "totals", "--detector", "faces"))[0]["entries"] == "1"


def test_what_the_user_says_of_a_start_never_replaces_what_the_file_says(cli, squares):
    def start(*flags):
        assert cli("scan", "x/cam_20260301143000.mp4", *QUICK, *flags).exit_code == 0
        return [(row["start"][:19], row["start_from"]) for row in rows(cli("export", "runs"))]

    Path("x").mkdir()
    write_clip(Path("x/cam_20260301143000.mp4"), visitor(), 1)
    assert start("--start", "2020-01-02 03:04") == start() == [("2020-01-02T03:04:00", "user")]
    assert (
        start("--shift=-1h") == start("--shift=-1h") == [("2026-03-01T13:30:00", "name, shifted by -3600 s")]
    )
    assert start("--shift=0") == [("2026-03-01T14:30:00", "name")]
    shutil.copy("x/cam_20260301143000.mp4", "x/other.mp4")
    refused = cli("scan", "x", "--start", "2020-01-02")
    assert refused.exit_code == 2 and "--shift" in refused.stderr


def test_a_time_of_day_is_not_taken_for_an_offset(cli, index):
    store(index, walks(5))
    assert len(rows(cli("export", "counts", "--from", "0:04"))) == 10
    watched(index, walks(5))
    refused = cli("export", "counts", "--from", "18:00")
    assert refused.exit_code == 2 and '"today 18:00"' in refused.stderr and "--from 18m." in refused.stderr


@pytest.mark.parametrize(
    ("text", "back"), [("2h ago", 7200), ("1h 30min ago", 5400), ("3 days ago", 259200), ("now", 0)]
)
def test_times_before_now(text, back):
    assert (datetime.now().astimezone() - parse_moment(text)).total_seconds() == pytest.approx(back, abs=30)


def test_days_and_shifts_in_words():
    midnight = datetime.now().replace(hour=0, minute=0, second=0, microsecond=0)
    assert parse_moment("Today") == midnight.astimezone()
    assert parse_moment("yesterday 18:00") == (midnight - timedelta(hours=6)).astimezone()
    assert [parse_shift(text) for text in ("-1h", "+2d3h", "90", "-0:30")] == [-3600, 183600, 90, -30]


def test_a_mistyped_source_is_refused_and_an_idle_shape_is_named(cli, index, caplog):
    store(index, walks(1))
    mask = "[[camera]]\nname='Front door'\nsource='0'\n[[mask]]\npoints=[[0,0],[1,0],[1,1]]\nsources=['{}']"
    Path("config.toml").write_text(mask.format("front dor"))
    for words in (["watch"], ["export", "runs"], ["scan", "videos"]):
        assert (refused := cli(*words)).exit_code == 2 and 'Did you mean "Front door"?' in refused.stderr
    Path("config.toml").write_text(mask.format("garage"))
    assert cli("export", "runs").exit_code == 0 and "apply to nothing" in caplog.text


def test_coco_ids_may_be_texts_but_not_repeated(tmp_path):
    def labels(*ids):
        images = [{"id": each, "file_name": "labels.json"} for each in ids]
        annotations = [{"image_id": 7, "category_id": "1", "bbox": [0, 0, 5, 5]}]
        categories = [{"id": 1, "name": "face"}, {"id": 2, "name": "hat"}]
        (tmp_path / "labels.json").write_text(
            json.dumps({"images": images, "annotations": annotations, "categories": categories})
        )
        return [len(picture.boxes) for picture in load_set(tmp_path, "face").pictures]

    assert labels("7", "007", "a") == [1, 0, 0]
    with pytest.raises(InputError, match="picture id 7 is used more than once"):
        labels(7, "7")


def test_a_recording_that_has_grown_keeps_its_corrected_start(cli, squares):
    whole = write_clip(Path("whole.ts"), visitor((0, 6)), 6).read_bytes()
    for content, flags in ((whole[: len(whole) * 2 // 3], ["--shift=-1h"]), (whole, [])):
        Path("a_20260301143000.ts").write_bytes(content)
        cli("scan", "a_20260301143000.ts", *QUICK, *flags)
    assert [row["start"][11:19] for row in rows(cli("export", "runs"))] == ["13:30:00"]
