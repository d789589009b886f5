"""Digests and reports hold what was asked for, and nobody who was to be hidden."""

import csv
import hashlib
import re
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from standin import SquareSpec, visitor, write_clip
from stored import rows
from watching import played

from surveil.core.detections import Detections
from surveil.outputs import blur
from surveil.outputs.drawing import draw_boxes

QUICK = ("--no-overlay", "--workers", 1)

pytestmark = pytest.mark.usefixtures("squares")


def clocked(*spans):
    """The corner's shade tells the time: 5 a second."""
    return lambda t: [*visitor(*spans)(t), (280, 200, 40, round(5 * t) + 20)]


def time_in(image):
    return (image[-12:-4, -12:-4].mean() - image[-30:-20, 40:50].mean() + 40) / 5


@pytest.fixture
def scanned(cli):
    write_clip(Path("b_20260301143000.mp4"), clocked((2, 5), (12, 22)), 25, keyframe_s=10)
    write_clip(Path("a_20260301143007.mp4"), clocked((1, 2)), 4)
    shutil.copy("b_20260301143000.mp4", "secret-copy.mp4")
    assert (
        cli("scan", "b_20260301143000.mp4", "a_20260301143007.mp4", "secret-copy.mp4", *QUICK).exit_code == 0
    )


@pytest.mark.parametrize("originals", ["there", "gone", "replaced"])
def test_a_digest_has_the_moments_in_time_order(cli, scanned, originals):
    for path in Path().glob("*.mp4") if originals != "there" else ():
        path.unlink() if originals == "gone" else write_clip(path, visitor(), 25)
    assert cli("digest", "--out", "d.mp4", "--boxes").exit_code == 0
    times = [time_in(image) for _, image in played("d.mp4")]
    assert times == pytest.approx(
        [n / 10 for span in ((10, 59), (0, 29), (110, 229)) for n in range(*span)], abs=0.7
    )
    before = Path("d.mp4").read_bytes()
    assert "exists" in cli("digest", "--out", "d.mp4").stderr and Path("d.mp4").read_bytes() == before
    assert cli("digest", "--out", "e.mp4", "--from", "23.5").exit_code == 1 and not Path("e.mp4").exists()


def test_a_report_holds_nothing_from_outside_its_span(cli, scanned):
    assert cli("report", "--source", "b", "--from", "15", "--to", "18", "--out", "out").exit_code == 0
    [clip], pictures = Path("out").rglob("*.mp4"), list(Path("out").rglob("*.jpg"))
    assert [time_in(image) for _, image in played(clip)] == pytest.approx(np.arange(150, 180) / 10, abs=0.7)
    assert len(pictures) == 2 and all(14.3 < time_in(cv2.imread(str(path))) < 18.7 for path in pictures)
    tables = {
        path.stem: list(csv.DictReader(path.read_text().splitlines())) for path in Path("out").glob("*.csv")
    }
    assert all(
        15 <= float(row[key]) <= 18
        for table in tables.values()
        for row in table
        for key in ("start_s", "end_s", "best_s", "time_s", "clip_start_s")
        if row.get(key)
    )
    assert (tables["runs"][0]["frames"], tables["runs"][0]["events"], tables["tracks"][0]["frames"]) == (
        "30",
        "1",
        "30",
    )
    assert Path("out", tables["events"][0]["clip"]) == clip
    assert not any(
        b"secret" in path.read_bytes() or b"a_2026" in path.read_bytes()
        for path in Path("out").iterdir()
        if path.is_file()
    )


def test_a_file_that_could_not_be_read_is_listed_until_it_can(cli, scanned):
    Path("broken.mp4").write_text("not video")
    cli("scan", "broken.mp4")
    assert "broken.mp4" in Path(cli("report").stdout.strip()).read_text()
    assert "broken.mp4" not in Path(cli("report", "--source", "a").stdout.strip()).read_text()
    cli("scan", write_clip(Path("broken.mp4"), visitor(), 1), *QUICK)
    assert "Could not be read" not in Path(cli("report").stdout.strip()).read_text()


def test_the_default_report_expires_with_its_pictures_and_the_users_does_not(cli, scanned):
    cli("report"), cli("report", "--from", "3", "--out", "mine")
    pictures = [list(Path(folder).rglob("*.[jm]p[g4]")) for folder in ("recordings/report", "mine")]
    Path("config.toml").write_text("retention.max_size_gb = 0.000001")
    cli("scan", write_clip(Path("new.mp4"), visitor(), 1), *QUICK)
    assert [{path.exists() for path in own} for own in pictures] == [{False}, {True}]


@pytest.mark.parametrize("arguments", [(), ("--out", "out")])
def test_editing_a_report_leaves_the_stored_originals_intact(cli, scanned, arguments):
    originals = {path: path.read_bytes() for path in Path("recordings").rglob("*.[jm]p[g4]")}
    report_directory = Path(cli("report", *arguments).stdout.strip()).parent
    copies = [
        path for path in report_directory.rglob("*.[jm]p[g4]") if path.read_bytes() in originals.values()
    ]
    assert {path.suffix for path in copies} == {".jpg", ".mp4"}
    for path in copies:
        assert path.stat().st_mode & 0o077 == 0
        path.write_bytes(b"edited")
    assert all(path.read_bytes() == content for path, content in originals.items())


def test_a_kill_at_any_step_leaves_a_whole_report(cli, scanned, monkeypatch):
    cli("report")
    steps, replace, unlink = [], Path.replace, Path.unlink

    def checked(real):
        def step(*arguments, **more):
            page = Path("recordings/report/index.html").read_text()
            steps.append(
                all(
                    Path("recordings/report", name).is_file()
                    for name in re.findall(r'(?:src|href)="((?!data:)[^"#]+)', page)
                )
            )
            return real(*arguments, **more)

        return step

    monkeypatch.setattr(Path, "replace", checked(replace))
    monkeypatch.setattr(Path, "unlink", checked(unlink))
    assert cli("report", "--from", "3").exit_code == 0 and len(steps) > 20 and all(steps)


def test_blur_hides_even_what_was_masked_and_keep_uncovers_nobody_else(cli, monkeypatch):
    monkeypatch.setattr(blur, "SEARCHES", (SquareSpec("people"),))
    Path("config.toml").write_text("workers=1\n[[mask]]\npoints=[[0,0],[1,0],[1,0.3],[0,0.3]]")
    write_clip(Path("a.mp4"), lambda t: [(40 + 30 * t, 100, 32), (200, 30, 32), (250 - 30 * t, 180, 32)], 3)
    cli("scan", "a.mp4", "--detector", "people", *QUICK)
    before = {
        path: hashlib.sha256(path.read_bytes()).digest() for path in Path("recordings").rglob("*.[jm]p[g4]")
    }
    assert "Watch all of it" in cli("report", "--blur", "--out", "out").stderr
    images = [cv2.imread(str(path)) for path in Path("out").rglob("*.jpg")] + [
        image for path in Path("out").rglob("*.mp4") for _, image in played(path)
    ]
    assert len(images) == 32 and not any((image.min(axis=2) > 225).sum() > 200 for image in images)
    assert all(hashlib.sha256(path.read_bytes()).digest() == digest for path, digest in before.items())
    [upper] = (row["track"] for row in rows(cli("export", "detections", "--to", "0.05")) if row["y"] == "100")
    cli("digest", "--blur", "--keep", f"1:{upper}", "--out", "d.mp4")
    for _, image in played("d.mp4"):
        assert (
            (image[100:132, :, 1] > 225).sum() > 900 and image[25:90].max() < 200 and image[140:].max() < 200
        )
    assert cli("digest", "--keep", "1:1", "--out", "e.mp4").exit_code == 2
    assert "no track 9" in cli("digest", "--blur", "--keep", "1:9", "--out", "e.mp4").stderr


def test_labels_cover_no_small_head():
    heads = np.float32([(20 + 30 * column, 22 * row, 20, 20) for column in range(8) for row in range(5)])
    image = np.full((480, 640, 3), 7, np.uint8)
    draw_boxes(
        image, Detections(heads, np.ones(40, np.float32), np.zeros(40, np.float32), "head"), np.arange(40)
    )
    assert (
        all((image[y + 3 : y + 18, x + 3 : x + 18] == 7).all() for x, y, *_ in heads.astype(int))
        and (image[112:125] != 7).any()
    )


def test_a_report_names_no_other_copy_and_takes_nothing_unanalysed_for_empty(cli, scanned):
    assert cli("report", "--source", "secret-copy.mp4", "--to", "4", "--out", "out").exit_code == 0
    texts = [path.read_text() for path in Path("out").iterdir() if path.is_file()]
    assert "b_2026" not in "".join([*texts, *map(str, Path("out").rglob("*"))])
    later = "--source", "b", "--from", "2026-03-01 16:00", "--to", "2026-03-01 17:00"
    assert [row["entries"] for row in rows(cli("export", "totals", *later))] == [""]
