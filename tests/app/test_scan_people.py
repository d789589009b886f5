"""People through `scan` and `watch`, with a stand-in that takes bright squares for them."""

import csv
from pathlib import Path

import cv2
import pytest
from standin import SquareSpec, exported, visitor, write_clip
from stored import rows
from watching import stored, watching

from surveil.app.file_scan import FileScan

PEOPLE = ("--detector", "people", "--no-overlay", "--workers", 1)

pytestmark = pytest.mark.usefixtures("squares")


def test_a_persons_face_is_stored_counted_and_picks_the_snapshot(cli):
    # The stand-in gives a face to a square in the right half, where this one is smaller.
    write_clip(Path("a.mp4"), lambda t: [(20 + 60 * t, 100, 48 if t < 2 else 44)], 4.1)
    cli("scan", "a.mp4", *PEOPLE)
    found, counts, [track] = (rows(cli("export", table)) for table in ("detections", "counts", "tracks"))
    assert {row["kind"] for row in found} == {"person"} and found[0]["face_x"] == ""
    assert [int(found[-1][f"face_{part}"]) for part in ("x", "y", "w", "h", "roll")] == pytest.approx(
        [264, 104, 12, 14, 20], abs=1
    )
    assert [(row["count"], row["faces"]) for row in counts[::40]] == [("1", "0"), ("1", "1")]
    assert [row["look"] for row in counts[:3]] == ["searched", "interpolated", "searched"]
    with next(Path("recordings").glob("*/counts.csv")).open() as log:
        assert [row["faces"] for row in csv.DictReader(log)] == [row["faces"] for row in counts]
    assert float(track["best_s"]) > 2.1
    assert cv2.imread(f"recordings/{track['snapshot']}").mean() > 180


@pytest.mark.parametrize(
    ("anchor", "low", "high"), [("", 1, 0), ("anchor='centre'", 0, 0), ("anchor='head'", 0, 1)]
)
def test_zones_go_by_the_feet_unless_told_otherwise(cli, anchor, low, high):
    write_clip(Path("a.mp4"), lambda t: [(20 + 60 * t, 180, 60)], 1)
    bands = {"low": (0.95, 1), "high": (0.75, 0.8)}
    Path("config.toml").write_text(
        "".join(
            f"[[zone]]\nname='{name}'\n{anchor}\npoints=[[0,{a}],[1,{a}],[1,{b}],[0,{b}]]\n"
            for name, (a, b) in bands.items()
        )
    )
    cli("scan", "a.mp4", *PEOPLE)
    row = rows(cli("export", "counts"))[4]
    assert (int(row["zone:low"]), int(row["zone:high"])) == (low, high)


def test_results_depend_on_neither_workers_nor_a_resume(cli, monkeypatch):
    write_clip(Path("a.mp4"), lambda t: [(250, 20, 30, 215), *visitor((1, 3), (8, 23), (28, 31))(t)], 33)
    cli("scan", "a.mp4", *PEOPLE[:-1], 3, "--recordings", "whole")
    save = FileScan._save

    def interrupted(scan, loop, time_s, frame):
        save(scan, loop, time_s, frame)
        raise OSError

    with monkeypatch.context() as patch:
        patch.setattr(FileScan, "_save", interrupted)
        assert [cli("scan", "a.mp4", *PEOPLE).exit_code for _ in range(2)] == [1, 1]
    assert "resuming at 20 s" in cli("scan", "a.mp4", *PEOPLE).stderr
    assert exported(cli, "recordings") == exported(cli, "whole")
    assert len(rows(cli("export", "events"))) == 3  # The dim square that never moves holds none open.


def test_a_camera_counts_people(tmp_path):
    clip = write_clip(tmp_path / "a.mp4", visitor((0.5, 2.5)), 3)
    with watching(tmp_path, {"door": clip}, SquareSpec("people")) as monitor:
        monitor.running.result(60)
    [event], [track] = stored(tmp_path, "events"), stored(tmp_path, "tracks")
    assert event.end_s - event.start_s == pytest.approx(2, abs=0.6) and event.clip and track.snapshot
