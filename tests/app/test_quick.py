"""`scan --quick`, with a stand-in that takes bright squares for people."""

from pathlib import Path

import pytest
from standin import visitor, write_clip
from stored import rows

from surveil.app.file_scan import FileScan

PEOPLE = ("--detector", "people", "--workers", 1)
QUICK = (*PEOPLE, "--quick", "--no-overlay")
VISITS = (21, 27), (61.5, 74)

pytestmark = pytest.mark.usefixtures("squares")


def spans(cli, table, *flags):
    return [(float(row["start_s"]), float(row["end_s"])) for row in rows(cli("export", table, *flags))]


@pytest.fixture
def clip(cli):
    return write_clip(Path("a.mp4"), visitor(*VISITS), 100, fps=5, keyframe_s=4)


def test_it_finds_the_same_events_and_stores_the_rest_as_sampled(cli, clip):
    said = cli("scan", clip, *PEOPLE, "--quick").stderr
    cli("scan", clip, *PEOPLE, "--no-overlay", "--recordings", "full")
    assert "checked only at keyframes up to 4.0 s apart" in said
    assert len(events := spans(cli, "events")) == 2 and events == spans(cli, "events", "--recordings", "full")
    assert spans(cli, "gaps") == [
        (0, 20),
        (33, 61),
        (81, 93),
    ]  # The encoder adds a keyframe where someone comes.
    assert {row["kind"] for row in rows(cli("export", "gaps"))} == {"sampled"}
    counts = rows(cli("export", "counts"))
    assert len(counts) == 5 * 40 and all(
        int(row["frame"]) == round(5 * float(row["time_s"])) for row in counts
    )
    assert float(rows(cli("export", "totals"))[0]["analysed_share"]) <= 0.4
    assert [path.name for path in Path("recordings").glob("*/overlay*.mp4")] == ["overlay-events.mp4"]


def test_a_sampled_span_fires_no_rule(cli, clip):
    Path("config.toml").write_text("[[rule]]\nname = 'Nobody'\nat_most = 0\nfor_s = 10\ncooldown_s = 0")
    cli("scan", clip, *QUICK)
    assert not spans(cli, "alerts")
    cli("scan", clip, *PEOPLE, "--no-overlay")
    assert len(spans(cli, "alerts")) == 3


def test_a_full_scan_replaces_a_quick_one_and_never_the_other_way(cli, clip):
    for flags, quick in ((QUICK, "1"), ((*PEOPLE, "--no-overlay"), "0")):
        cli("scan", clip, *flags)
        assert [row["quick"] for row in rows(cli("export", "runs", "--all"))] == [quick]
    assert '"skipped"' in cli("scan", clip, *QUICK, "--json").stdout
    for other in (("--rotate", 180), ("--min-score", 0.6)):
        assert '"ok"' in cli("scan", clip, *QUICK, "--json", *other).stdout
        assert not spans(cli, "gaps") and len(rows(cli("export", "counts"))) == 500


def test_a_change_without_a_person_is_analysed(cli):
    write_clip(Path("a.mp4"), lambda t: [(100, 100, 80, 130)] * (t > 41), 80, fps=5, keyframe_s=4)
    cli("scan", "a.mp4", *QUICK)
    assert spans(cli, "gaps") == [(0, 40), (48, 72)] and not spans(cli, "events")


def test_it_resumes_to_the_same_result(cli, clip, monkeypatch):
    cli("scan", clip, *QUICK, "--recordings", "whole")
    save = FileScan._save

    def interrupted(*arguments):
        save(*arguments)
        raise OSError

    with monkeypatch.context() as patch:
        patch.setattr(FileScan, "_save", interrupted)
        assert cli("scan", clip, *QUICK).exit_code == 1
    assert "resuming at 30 s" in cli("scan", clip, *QUICK).stderr
    for table in ("counts", "gaps", "events"):
        own, whole = (rows(cli("export", table, *flags)) for flags in ((), ("--recordings", "whole")))
        assert [row | {"clip": ""} for row in own] == [row | {"clip": ""} for row in whole]


def test_a_file_with_one_keyframe_is_analysed_in_full(cli):
    write_clip(Path("a.mp4"), visitor((0, 3)), 40, fps=5, keyframe_s=60)
    assert "analyses that in full" in cli("scan", "a.mp4", *QUICK).stderr
    assert len(spans(cli, "events")) == 1 and not spans(cli, "gaps")


def test_a_full_scan_of_a_part_takes_over_only_that_part(cli, clip):
    cli("scan", clip, *QUICK)
    cli("scan", clip, "--detector", "faces", "--no-overlay", "--to", 3)
    assert rows(cli("export", "totals"))[0]["entries"] == "2"
    cli("scan", clip, *PEOPLE, "--no-overlay", "--from", 5, "--to", 10)
    gaps = rows(cli("export", "gaps", "--detector", "people"))
    assert [(float(row["end_s"]), row["kind"]) for row in gaps[:2]] == [(5, "sampled"), (20, "sampled")]
