"""A selection holds the runs and unreadable files of its own cameras and time span, and no others."""

from datetime import datetime
from pathlib import Path

import pytest
from stored import rows, store, walks, watched

from surveil.config.settings import Config
from surveil.core.name_times import name_time
from surveil.store.queries.catalogue import Catalogue
from surveil.store.queries.reader import Reader
from surveil.store.writing.index import Index
from surveil.ui.web.site import one_day, selected

READABLE_FILES = [
    "other-client/door/20260301120000.mp4",
    "porch/20260301114500.mp4",
    "porch/20260301121000.mp4",
]
UNREADABLE_FILES = {
    "door": "other-client/door/20260301120100.mp4",
    "porch-before": "porch/20260301113000.mp4",
    "porch-during": "porch/20260301115500.mp4",
    "porch-after": "porch/20260301123000.mp4",
    "undated": "elsewhere/broken.mp4",
}
TIME_SPAN = ("--from", "2026-03-01 12:00", "--to", "2026-03-01 12:30")


@pytest.fixture(autouse=True)
def recordings(tmp_path):
    with Index(tmp_path / "recordings") as index:
        watched(index, walks(1), start=datetime(2026, 3, 1, 12).astimezone(), name="door")
        for name in READABLE_FILES:
            store(index, walks(1), name, start=name_time(name).time)
        for label, name in UNREADABLE_FILES.items():
            path, parsed = tmp_path / "videos" / name, name_time(name)
            index.note_failure(path, path.name, f"problem:{label}.", parsed and parsed.time)
    return tmp_path / "recordings"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("door", {"door"}),
        ("other-client/door", {"other-client/door"}),
        ("*door", {"door", "other-client/door"}),
    ],
)
def test_an_exact_name_selects_one_camera(cli, source, expected):
    assert {row["camera"] for row in rows(cli("export", "runs", "--source", source))} == expected


def test_a_name_that_ends_several_camera_names_is_refused(cli, recordings):
    with Index(recordings) as index:
        for name in ("north/gate/20260301130000.mp4", "south/gate/20260301140000.mp4"):
            store(index, walks(1), name, start=name_time(name).time)
    result = cli("report", "--source", "gate")
    assert result.exit_code == 1 and "several cameras: north/gate, south/gate" in result.stderr
    assert len(rows(cli("export", "runs", "--source", "*/gate"))) == 2


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((), set(UNREADABLE_FILES)),
        (("--from", "0.5"), set(UNREADABLE_FILES)),
        (TIME_SPAN, {"door", "porch-during"}),
        (("--source", "door"), set()),
        (("--source", "other-client/door"), {"door"}),
        (("--source", "porch", *TIME_SPAN), {"porch-during"}),
        (("--source", "por*", *TIME_SPAN), {"porch-during"}),
        (("--zone", "steps", *TIME_SPAN), {"porch-during"}),
        (("--run", "1"), set()),
    ],
)
def test_a_report_lists_only_the_selected_unreadable_files(cli, caplog, arguments, expected):
    Path("config.toml").write_text('[[zone]]\nname="steps"\nsources="porch"\npoints=[[0,0],[1,0],[1,1]]')
    page = Path(cli("report", *arguments).stdout.strip()).read_text()
    assert {label for label in UNREADABLE_FILES if f"problem:{label}." in page} == expected
    assert ("1 unreadable file(s)" in caplog.text) == (arguments == TIME_SPAN)


@pytest.mark.parametrize(
    ("camera", "day", "expected"),
    [
        ("door", datetime(2026, 3, 1).date(), []),
        ("other-client/door", datetime(2026, 3, 1).date(), ["problem:door."]),
        ("", None, ["problem:undated."]),
    ],
)
def test_a_web_download_lists_only_its_cameras_unreadable_files(recordings, camera, day, expected):
    with (
        Reader(recordings) as reader,
        selected(Catalogue(reader, Config()), {"camera": camera}, one_day(day)) as selection,
    ):
        assert [failure.problem for failure in selection.select_failures()] == expected
