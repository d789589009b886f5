"""`surveil scan` as a user runs it, with the stand-in detector."""

import json
import shutil
import signal
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from standin import exported, has_ended, visitor, write_clip

from surveil.store.queries.reader import Reader
from surveil.video.encoder import VideoWriter
from surveil.video.reader import VideoFile

pytestmark = pytest.mark.usefixtures("squares")

VISITS = visitor((2, 5), (8, 23), (27, 31))
# The command in a process of its own, which stops for good once it has saved its checkpoint at 20 s.
STALLING = f"""
import pathlib, sys
sys.path.append({str(Path(__file__).parents[1])!r})
import standin
from surveil import cli
from surveil.app.file_scan import FileScan
from surveil.detectors.spec import DetectorSpec
DetectorSpec.of = standin.squares_for
sightings = FileScan._sightings
def stalling(self, *arguments):
    for frame, sighting in sightings(self, *arguments):
        if sighting.time_s >= 22:
            pathlib.Path("stalled").touch()
            self._supervisor.stop.wait()
        yield frame, sighting
FileScan._sightings = stalling
cli.main()
"""


@pytest.fixture(scope="module")
def long_clip(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("scan") / "long.mp4", VISITS, 33, keyframe_s=3)


@pytest.fixture
def scan(cli, pool, monkeypatch):
    """Gives the lines of `--json`, and keeps the last run's result in `scan.result`."""
    monkeypatch.setattr("surveil.app.supervisor.Pool", lambda *_: nullcontext(pool))

    def scan(*words, status=0):
        scan.result = cli("scan", *words, "--json")
        assert scan.result.exit_code == status, scan.result.stderr
        return [json.loads(line) for line in scan.result.stdout.splitlines()]

    return scan


def short_clip(path, *spans):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return write_clip(Path(path), visitor(*spans), 2)


def test_a_file_leaves_a_counts_log_an_overlay_clips_and_snapshots(scan, long_clip):
    before = long_clip.read_bytes()
    [line] = scan(long_clip)
    assert " ".join(line).startswith(
        "source status frames duration_s width height detections counts_csv overlay"
    )
    assert list(line.values())[:7] == [str(long_clip), "ok", 330, 33.0, 320, 240, 220]
    header, *rows = (row.split(",") for row in Path(line["counts_csv"]).read_text().splitlines())
    assert header[:3] == ["frame", "time_s", "count"]
    assert [(int(r[0]), float(r[1]), int(r[2])) for r in rows] == [
        (n, n / 10, len(VISITS(n / 10))) for n in range(330)
    ]
    frames = list(VideoFile(Path(line["overlay"])).frames())
    assert [frame.time_s for frame in frames] == [n / 10 for n in range(330)]
    coloured = [int((frames[n].picture.bgr().std(axis=2) > 30).sum()) for n in (10, 30)]
    assert coloured[0] == 0 and coloured[1] > 100
    folder = Path(line["overlay"]).parent
    assert len(list(folder.glob("clips/*.mp4"))) == len(list(folder.glob("snapshots/*.jpg"))) == 3
    assert long_clip.read_bytes() == before


def test_a_folder_goes_on_past_bad_files_and_skips_what_is_done(scan):
    short_clip("in/a/cam.mp4", (0, 1))
    short_clip("in/b/cam.mp4", (1, 2))
    short_clip("in/quiet.mp4").rename("in/quiet.xyz")
    Path("in/broken.mp4").write_text("not a video")
    for name in ("notes.txt", "player.exe", "._cam.mp4"):
        Path("in", name).write_bytes(bytes(range(256)) * 9)
    first = scan("in", "gone.mp4", "--recordings", "in", status=1)
    assert [(Path(line["source"]).as_posix(), line["status"]) for line in first] == [
        ("in/broken.mp4", "failed"),
        ("in/quiet.xyz", "ok"),
        ("in/a/cam.mp4", "ok"),
        ("in/b/cam.mp4", "ok"),
        ("gone.mp4", "failed"),
    ]
    assert "broken.mp4: this is not video" in scan.result.stderr and "gone.mp4: no such" in scan.result.stderr
    assert first[1]["overlay"] is None and first[2]["counts_csv"] != first[3]["counts_csv"]
    again = scan("in", "--recordings", "in", status=1)
    assert again == [line | {"status": line["status"].replace("ok", "skipped")} for line in first[:4]]


def test_a_folders_overlay_holds_the_events_only(scan, long_clip):
    [line] = scan(long_clip.parent)
    times = [frame.time_s for frame in VideoFile(Path(line["overlay"])).frames()]
    assert times == pytest.approx([n / 10 for n in range(len(times))])
    assert 274 <= len(times) <= 280


def test_new_settings_or_content_rescan_and_destroy_nothing(scan):
    short_clip("a.mp4", (0, 1))
    lines = [scan("a.mp4", *flags)[0] for flags in ([], ["--min-score", "0.6"], ["--paper"], ["--to", "0.5"])]
    short_clip("a.mp4", (1, 2))
    lines += scan("a.mp4")
    assert [line["status"] for line in lines] == ["ok"] * 5
    assert len({line["counts_csv"] for line in lines if Path(line["counts_csv"]).exists()}) == 5


def test_an_overlay_is_added_or_redrawn_without_a_rescan(scan):
    short_clip("a.mp4", (0, 1))
    assert scan("a.mp4", "--no-overlay")[0]["overlay"] is None
    [line] = scan("a.mp4")
    plain = Path(line["overlay"]).read_bytes()
    Path("config.toml").write_text("[[line]]\nname = 'door'\npoints = [[0, 0.5], [1, 0.5]]")
    assert scan("a.mp4") == [line] and line["status"] == "skipped"
    assert Path(line["overlay"]).read_bytes() != plain


def test_the_overlay_stops_before_the_disk_is_full(scan, monkeypatch):
    drawn, write = [], VideoWriter.write
    monkeypatch.setattr(VideoWriter, "write", lambda *arguments: drawn.append(write(*arguments)))
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=9e9 * (len(drawn) <= 10)))
    monkeypatch.setattr("surveil.outputs.disk.CHECK_EVERY_S", 0)
    [line] = scan(short_clip("a.mp4", (0, 1)))
    assert "the overlay stops at 1 s" in scan.result.stderr
    assert (line["frames"], len(list(VideoFile(Path(line["overlay"])).frames()))) == (20, 11)


def test_the_overlay_is_at_most_720p(scan):
    [line] = scan(write_clip(Path("big.mp4"), visitor(), 0.1, size=(1920, 1080)))
    assert VideoFile(Path(line["overlay"])).picture_at().layout.shown == (1280, 720)


def test_a_span_keeps_the_files_own_numbers_and_times(scan, long_clip):
    [line] = scan(long_clip, "--from", "0:28", "--to", "30", "--no-overlay", "--start", "2026-03-01 14:30")
    rows = [row.split(",")[:2] for row in Path(line["counts_csv"]).read_text().splitlines()[1:]]
    assert [(int(frame), float(time_s)) for frame, time_s in rows] == [(n, n / 10) for n in range(280, 300)]
    assert line["unanalysed_s"] == pytest.approx(31)
    with Reader(Path("recordings")) as reader:
        assert f"{reader.runs()[0].start.astimezone():%F %R}" == "2026-03-01 14:30"
    assert "no frame in that span" in scan(long_clip, "--from", "40", status=1)[0]["error"]


def test_a_damaged_file_is_reported_and_exits_0(scan):
    data = write_clip(Path("cut.mkv"), VISITS, 6).read_bytes()
    Path("cut.mkv").write_bytes(data[: len(data) * 6 // 10])
    [line] = scan("cut.mkv")
    assert line["status"] == "damaged" and line["frames"] / 10 + line["damaged_s"] == pytest.approx(
        6, abs=0.3
    )
    assert "cut.mkv: damaged; lost" in scan.result.stderr


def test_the_table_has_totals_and_keeps_names_as_text(scan, cli):
    short_clip("in/[red]x.mp4", (0, 1))
    short_clip("in/b.mp4", (0, 2))
    shutil.copy("in/b.mp4", "in/copy.mp4")
    rows = [row.split() for row in cli("scan", "in", "--no-overlay").stdout.splitlines()]
    assert ["[red]x.mp4", "ok", "20", "10", "1", "1", "1", "-", "-"] in rows
    assert ["Total", "40", "30", "1", "2", "2", "-", "-"] in rows


def test_flags_override_the_config(scan):
    Path("config.toml").write_text("recordings = 'here'\n[overlay]\nenabled = false")
    [line] = scan(short_clip("a.mp4"), "--recordings", "there", "--overlay", "--aspect", "2:1")
    assert (Path(line["overlay"]).parts[0], line["width"]) == ("there", 480)


@pytest.mark.parametrize(
    "flags", ["--min-score 2", "--min-score nan", "--from 5 --to 2", "--start soon", "--config gone.toml"]
)
def test_wrong_usage_exits_2_and_writes_nothing(scan, flags):
    assert scan("a.mp4", *flags.split(), status=2) == []
    assert not Path("recordings").exists()


def test_a_streams_password_is_not_echoed(scan):
    scan("rtsp://cam:hunter2@127.0.0.1/door", status=1)
    assert "surveil watch" in scan.result.stderr and "hunter2" not in scan.result.output


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(("stop", "status"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_a_stopped_scan_leaves_no_process_and_resumes_to_the_same_result(
    scan, cli, long_clip, wait_for, stop, status
):
    command = [sys.executable, "-c", STALLING, "scan", long_clip, "--workers", "1"]
    with subprocess.Popen(
        command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        try:
            wait_for(Path("stalled").exists)
            [worker] = psutil.Process(process.pid).children()
        finally:
            process.send_signal(getattr(signal, stop))
    assert process.returncode == status
    wait_for(lambda: has_ended(worker))
    [resumed] = scan(long_clip, "--no-overlay")
    assert "resuming at 20 s" in scan.result.stderr
    assert [resumed] == [
        line | {"counts_csv": resumed["counts_csv"]}
        for line in scan(long_clip, "--no-overlay", "--recordings", "whole")
    ]
    assert exported(cli, "recordings") == exported(cli, "whole")
