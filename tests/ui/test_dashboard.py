import io
import logging
import os
import re
import select
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
import watching
from rich.console import Console
from standin import visitor, write_clip

from surveil.core.detections import Detections
from surveil.core.results import FrameResult, Look
from surveil.core.status import Board, EventStatus, SourceStatus, State
from surveil.ui.terminal.dashboard import dashboard
from surveil.ui.terminal.layout import Screen, layout
from surveil.ui.terminal.panels import sparkline
from surveil.video.picture import Picture


def result(time_s, count=1):
    boxes = np.tile(np.float32([100, 60, 120, 120]), (count, 1))
    found = Detections(boxes, np.ones(count, np.float32), np.zeros(count, np.float32), "face")
    return FrameResult(int(time_s * 10), time_s, 320, 240, found, np.arange(count), Look.SEARCHED)


def busy_board(folder, cameras, title="watch"):
    board = Board(title, folder, link="http://127.0.0.1:8470/?token=0123456789012345678901")
    for number in range(cameras):
        source = SourceStatus(f"camera {number}", State.LIVE, dropped=37, span_s=400)
        source.zones, source.lines, source.rules = (
            {f"till{number}": 2},
            {"door": {"in": 41, "out": 39}},
            {"Queue": number == 0},
        )
        board.sources += (source,)
        for second in range(100):
            source.saw(result(second, second % 4), delay_s=0.083)
        source.picture = Picture.from_bgr(np.full((240, 320, 3), 90, np.uint8)), result(99)
    for number in range(8):
        board.stages.add(f"step {number}", 400_000 * cameras, 700, 0.2)
    board.events.extend(EventStatus("camera 0", start, 3, start + 5) for start in range(0, 400, 10))
    board.alerts.append(EventStatus("camera 0", 5, 4, rule="Queue"))
    return board


def screen(board, width, height, styles=False, keys=""):
    chosen = Screen("2 MB stored, 9 GB free")
    for key in keys:
        chosen.press(key, len(board.sources))
    console = Console(width=width, file=io.StringIO(), record=True, color_system="truecolor")
    console.print(layout(board, chosen, width, height))
    return console.export_text(styles=styles)


@pytest.mark.parametrize("cameras", [1, 6, 16])
@pytest.mark.parametrize(("width", "height"), [(80, 23), (200, 59)])
def test_everything_shows_and_fits(tmp_path, cameras, width, height):
    board = busy_board(tmp_path, cameras)
    text = screen(board, width, height)
    assert len(text.splitlines()) <= height
    for part in [
        f"camera {cameras - 1} ",
        "live",
        "41/39",
        "till",
        "last hour",
        "▀",
        "Queue, camera 0",
        "0:06:30",
        "9 GB",
        "q quit",
    ]:
        assert part in text
    assert board.link in text and "step 0" not in text
    assert all(part in screen(board, width, height, keys="s") for part in ("83 ms", " 37 ", "step 0"))


def test_keys_choose_a_camera_and_a_large_terminal_shows_several(tmp_path):
    board = busy_board(tmp_path, 16)
    assert all("till15" in screen(board, 80, 23, keys=keys) for keys in ("k", "9jjjjjjj"))
    assert screen(board, 200, 49).count("camera 1") > screen(board, 200, 49, keys="3").count("camera 1") + 2


def test_on_a_real_terminal_s_switches_and_q_quits(tmp_path):
    terminal, own = pytest.importorskip("pty").openpty()
    clip = write_clip(tmp_path / "a.mp4", visitor((0, 200)), 200, fps=1, size=(64, 48))
    command = [
        shutil.which("setsid") or pytest.skip("needs setsid"),
        "-cw",
        sys.executable,
        watching.__file__,
        "watch",
        clip,
    ]
    watch = subprocess.Popen(
        command, stdin=own, stdout=own, stderr=own, cwd=tmp_path, env=os.environ | {"TERM": "xterm-256color"}
    )
    for wanted, key in ((b"in view", b"s"), (b"dropped", b"q"), (b"The results are in", b"")):
        shown = b""
        while wanted not in shown:
            assert select.select([terminal], [], [], 60)[0]
            shown += os.read(terminal, 1 << 16)
        os.write(terminal, key)
    assert watch.wait(60) == 0


@pytest.mark.parametrize(("width", "height"), [(10, 3), (40, 10), (60, 14)])
def test_a_tiny_terminal_is_not_overrun(tmp_path, width, height):
    assert len(screen(busy_board(tmp_path, 3), width, height).splitlines()) <= max(height, 4)


def test_a_larger_terminal_gets_a_larger_picture(tmp_path):
    board = busy_board(tmp_path, 1)
    assert screen(board, 160, 50).count("▀") > 3 * screen(board, 80, 23).count("▀")


def test_the_picture_has_its_boxes(tmp_path):
    assert "64;248;64" in screen(busy_board(tmp_path, 1), 80, 23, styles=True)


def test_a_scan_shows_progress_and_time_left(tmp_path):
    assert re.search(r"25% +\d+ +0:00:\d\d", screen(busy_board(tmp_path, 1, "scan"), 80, 23))


def test_names_stay_text(tmp_path):
    board = Board("watch", tmp_path, disk_warning="The disk is low")
    board.sources = (SourceStatus("[red]a\x1b[2J", State.OFFLINE, "wrong [/]password"),)
    text = screen(board, 80, 23)
    assert "[red]a?[2J" in text
    assert "wrong [/]password" in text
    assert "The disk is low" in text


def test_one_person_shows_beside_a_crowd():
    assert sparkline([9, 0, 1, 100], 3) == "▁▂█"


def test_without_a_terminal_it_prints_plain_lines(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("surveil.ui.terminal.dashboard.FIRST_LINES_S", 0.01)
    printed, deadline = "", time.monotonic() + 30
    with dashboard(busy_board(tmp_path, 1)):
        logging.getLogger("surveil.any").warning("[b]x is offline")
        while "dropped" not in printed and time.monotonic() < deadline:
            time.sleep(0.01)
            printed += capsys.readouterr().err
    assert "[b]x is offline" in printed
    assert "camera 0: live" in printed
    assert "37 dropped, count 3, peak 3" in printed
    assert "\x1b" not in printed
