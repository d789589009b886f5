"""Not a person."""

from pathlib import Path

import pytest
from servers import wait_for
from standin import paint
from stored import rows
from watching import stored, watching

from surveil.video.encoder import video_writer

QUICK = ("--no-overlay", "--workers", 1)

pytestmark = pytest.mark.usefixtures("squares")


def write(path, *spells):
    """Three seconds each: of nothing, a thing with a spot on its left, or someone with one on the right."""
    with video_writer(path) as out:
        for number in range(30 * len(spells)):
            spot = {"thing": 104, "someone": 124}.get(spells[number // 30])
            out.write(paint([(100, 100, 40), (spot, 110, 12, 90)] if spot else []), number / 10)
    return path


def figures(cli):
    counts = sum(int(row["count"]) for row in rows(cli("export", "counts")))
    return (
        len(rows(cli("export", "events"))),
        len(rows(cli("export", "tracks"))),
        int(rows(cli("export", "totals"))[0]["entries"]),
        counts // 30,
    )


def test_one_track_takes_its_like_out_of_every_count_but_not_a_person_there(cli):
    cli("scan", write(Path("a_20260301143000.mp4"), "thing", None, "someone", None, "thing"), *QUICK)
    assert figures(cli) == (3, 3, 3, 3)
    assert "1 other track" in cli("ignore", "1:1").stdout and cli("ignore").stdout == "1:1  a\n"
    assert figures(cli) == (1, 1, 1, 1) and rows(cli("export", "runs"))[0]["frames_with_people"] == "30"
    cli("scan", write(Path("a_20260301143500.mp4"), None, "thing"), *QUICK)
    assert figures(cli) == (1, 1, 1, 1)
    assert "3 tracks" in cli("ignore", "1:1", "--undo").stdout and figures(cli) == (4, 4, 4, 4)
    assert [cli("ignore", *words).exit_code for words in (["1:9"], ["7:1"], ["1:1", "--undo"], ["x"])] == [
        1,
        1,
        1,
        2,
    ]


def test_a_running_watch_ignores_it_within_seconds_and_still_sees_a_person_there(cli, tmp_path):
    with watching(
        tmp_path / "recordings", {"door": {"source": str(write(Path("a.mp4"), "thing")), "loop": True}}
    ) as monitor:
        [door] = monitor.board.sources
        wait_for(
            lambda: door.count and any(track.snapshot for track in stored(tmp_path / "recordings", "tracks"))
        )
        assert cli("ignore", "1:1").exit_code == 0
        wait_for(lambda: not door.count)
    with watching(tmp_path / "recordings", {"door": write(Path("b.mp4"), "someone")}) as monitor:
        monitor.running.result(60)
    assert [row["run"] for row in rows(cli("export", "events"))] == ["2"]
