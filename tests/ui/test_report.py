import csv
import hashlib
import shutil
import sys
from datetime import timedelta

import cv2
import numpy as np
import pytest
from standin import visitor, write_clip
from stored import NOON, begin_camera, store, walks

from surveil.store.writing.index import Index

CONFIG = """
[[line]]
name = "<i>door"
points = [[0, 0.5], [1, 0.5]]
[[zone]]
name = "till"
points = [[0, 0.5], [1, 0.5], [1, 1], [0, 1]]
"""


@pytest.fixture
def opened(browser, cli, tmp_path):
    """Makes the report and opens it as its receiver would: elsewhere, without the recordings folder."""
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda ask: ask.url.startswith(("file:", "data:")) or faults.append(ask.url))

    def open_report(*flags):
        output = cli("report", *flags)
        assert output.exit_code == 0, output.output
        shutil.copytree(tmp_path / "recordings/report", tmp_path / "handed over")
        (tmp_path / "recordings").rename(tmp_path / "gone")
        page.goto((tmp_path / "handed over/index.html").as_uri())
        return page

    yield open_report
    page.close()
    assert not faults


def stored(tmp_path, name="a.mp4", **options):
    with Index(tmp_path / "recordings") as index:
        return store(index, walks(20, (1, 5), (3, 7), (12, 16)), name, **options)


def cells(page, table):
    return [row.locator("td").all_inner_texts() for row in page.locator(f"{table} tr").all()[1:]]


def test_a_picture_opens_its_clip_at_that_moment(cli, squares, tmp_path, opened):
    video = write_clip(tmp_path / "front #1.mp4", visitor((1, 2), (8, 9)), 10)
    assert cli("scan", video, "--no-overlay", "--workers", 1, "--model", ".").exit_code == 0
    page = opened()
    assert hashlib.sha256(video.read_bytes()).hexdigest() in page.text_content("dl")
    cards = page.locator("#events .card")
    cards.last.scroll_into_view_if_needed()
    page.wait_for_function("[...document.querySelectorAll('#events img')].every(image => image.naturalWidth)")
    page.evaluate("document.querySelector('video').play = async () => {}")
    cards.last.click()
    page.wait_for_function("document.querySelector('video').readyState >= 2")
    [event] = read(tmp_path, "events")[1:]
    expected_s = float(event["start_s"]) - 1 - float(event["clip_start_s"])
    assert cards.count() == 2 and page.evaluate(
        "document.querySelector('video').currentTime"
    ) == pytest.approx(expected_s, abs=0.02)
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    for file in (tmp_path / "handed over").rglob("*"):
        assert file.is_dir() or str(tmp_path).encode() not in file.read_bytes()


def read(tmp_path, table):
    with (tmp_path / f"handed over/{table}.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.skipif(sys.platform == "win32", reason="Windows refuses such names")
def test_totals_and_odd_names(tmp_path, opened):
    (tmp_path / "config.toml").write_text(CONFIG)
    for name in ("<b>x.mp4", "=1+1.mp4", "[red]x.mp4"):
        stored(tmp_path, name)
    page = opened()
    assert page.locator("h3 bdi").all_inner_texts() == ["<b>x.mp4", "=1+1.mp4", "[red]x.mp4"]
    assert page.locator(".answer strong").all_inner_texts() == ["9", "0:00:03", "No rules", "Nothing"]
    page.locator("summary").first.click()
    assert cells(page, ".source:first-of-type .lines") == [["<i>door", "3 in", "0 out"]]
    assert cells(page, ".source:first-of-type .zones") == [
        ["Whole view", "3", "2", "0.60", "4 s"],
        ["till", "3", "1", "0.30", "2 s"],
    ]
    assert [row["source"] for row in read(tmp_path, "runs")] == ["<b>x.mp4", "'=1+1.mp4", "[red]x.mp4"]


def test_a_cameras_timeline_shows_when_it_was_not_looking(tmp_path, opened):
    with Index(tmp_path / "recordings") as index:
        for minutes in (0, 90):
            with begin_camera(index, NOON + timedelta(minutes=minutes)) as camera:
                for one in walks(600, (0, 300 if minutes else 60), fps=1):
                    camera.add(one)
                camera.outage(600, 1800, "stalled")
    page = opened()
    gaps = [
        [round(1.2 * float(gap.get_attribute(name)[:-1])) for name in ("x", "width")]
        for gap in page.locator(".timeline .gap").all()
    ]
    assert gaps == [[10, 80], [100, 20]]
    assert "1 h 40 min" in page.inner_text(".answer.warn") and "16% of the time" in page.inner_text(
        ".answer.warn"
    )


def test_a_filtered_report_replaces_the_last_but_not_the_users_files(tmp_path, cli, opened):
    stored(tmp_path), stored(tmp_path, "private.mp4")
    assert cli("report").exit_code == 0
    (tmp_path / "recordings/report/notes.txt").write_text("mine")
    page = opened("--source", "a.mp4", "--from", "10")
    assert page.locator(".card").count() == 1 and "private" not in page.content()
    assert len(read(tmp_path, "counts")) == 100
    assert [path.parent.name for path in (tmp_path / "handed over").rglob("*.jpg")] == ["1"]
    assert (tmp_path / "handed over/notes.txt").read_text() == "mine"


def test_the_heat_is_where_people_were(tmp_path, cli):
    stored(tmp_path)
    cli("report")
    [heat] = (tmp_path / "recordings/report").rglob("*.jpg")
    change = np.abs(cv2.imread(str(heat)).astype(int) - 70).max(axis=2)
    assert change.shape == (320, 640) and change[160, 224] > 100 and change[:, 400:].max() < 5


def test_a_folder_with_other_files_is_refused(tmp_path, cli):
    run_folder = stored(tmp_path).folder
    for out in (tmp_path / "videos", run_folder):
        before, output = sorted(out.iterdir()), cli("report", "--out", out)
        assert (
            output.exit_code == 1 and "holds other files" in output.stderr and sorted(out.iterdir()) == before
        )


def test_a_report_that_fails_leaves_the_last_one(tmp_path, cli, monkeypatch):
    stored(tmp_path)
    cli("report")
    before = sorted((tmp_path / "recordings/report").rglob("*"))
    monkeypatch.setattr("surveil.ui.web.report.folder.SPARE_BYTES", 10**18)
    assert "too little free space" in cli("report").stderr
    assert sorted((tmp_path / "recordings/report").rglob("*")) == before
