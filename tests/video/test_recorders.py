"""The files and cameras that people really have."""

import contextlib
import json
import struct
import subprocess
import threading
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from servers import free_port, http_server, wait_for
from skimage import data
from standin import paint, visitor, write_clip
from stored import rows
from watching import played, stored, watching

import surveil
from surveil.core.status import State
from surveil.errors import InputError
from surveil.video.clock import Extent
from surveil.video.reader import VideoFile
from surveil.video.stills import read_picture

QUICK = ("--no-overlay", "--workers", 1)
JPEG = cv2.imencode(".jpg", paint([(100, 100, 32)]))[1].tobytes()

pytestmark = pytest.mark.usefixtures("squares")


def scanned(cli, *words):
    return [json.loads(line) for line in cli("scan", *words, *QUICK, "--json").stdout.splitlines()]


@pytest.mark.parametrize("name", ["two.mp4", "two.mkv"])
def test_each_real_track_is_a_source(cli, ffmpeg, name):
    inputs = [
        write_clip(Path(f"{n}.mp4"), visitor(*spans), seconds)
        for n, spans, seconds in [(0, [], 0.1), (1, [], 2), (2, [(0, 2)], 2)]
    ]
    subprocess.run(
        [
            ffmpeg,
            "-v",
            "error",
            *(f for n, each in enumerate(inputs) for f in ("-i", each)),
            *["-map", "0", "-map", "1", "-map", "2", "-c", "copy"],
            name,
        ],
        check=True,
    )
    assert [(line["source"], line["frames"], line["peak"]) for line in scanned(cli, name)] == [
        (name, 20, 0),
        (f"{name}#2", 20, 1),
    ]
    assert [line["status"] for line in scanned(cli, name)] == ["skipped"] * 2
    assert [len(rows(cli("export", "events", "--source", each))) for each in (name, f"{name}#2")] == [0, 1]


@pytest.mark.parametrize("detector", ["people", "faces"])
@pytest.mark.parametrize("name", ["a.mp4", "a.ts"])
def test_in_a_time_lapse_each_frames_people_count(cli, detector, name):
    write_clip(
        Path(name),
        lambda t: [(20 + t % 270, 30 + t % 60 * 3, 30)] * (t != 120),
        240,
        fps=Fraction(1, 30),
        keyframe_s=90,
    )
    [line] = scanned(cli, name, "--detector", detector)
    assert (line["status"], line["frames"], line["frames_with_people"], line["duration_s"]) == (
        "ok",
        8,
        7,
        240,
    )


def test_consecutive_files_are_one_camera_with_one_event_and_one_visit(cli):
    Path("x").mkdir()
    Path("config.toml").write_text("[[zone]]\nname='all'\npoints=[[0,0],[1,0],[1,1],[0,1]]\nsources=['ch3']")
    for name, shift in {"ch3_20260301143000": 0, "ch3_20260301143003": 3, "ch4_20260301143000": 6}.items():
        write_clip(Path(f"x/{name}.mp4"), lambda t, shift=shift: visitor((0, 99))(t + shift), 3)
    scanned(cli, "x")
    [event] = rows(cli("export", "events", "--source", "ch3"))
    assert (event["source"], event["camera"], event["end_s"]) == (
        "ch3_20260301143000.mp4",
        "ch3",
        "5.9",
    ) and event["next_clips"]
    assert [(row["source"], row["place"], row["entries"]) for row in rows(cli("export", "totals"))] == [
        ("ch3", "", "1"),
        ("ch3", "all", "1"),
        ("ch4", "", "1"),
    ]


def test_an_android_phone_writes_the_end(tmp_path, ffmpeg):
    tags = (
        "-metadata creation_time=2026-03-01T14:30:02Z -metadata com.android.version=14 -movflags "
        "use_metadata_tags -c copy"
    )
    subprocess.run(
        [
            ffmpeg,
            "-v",
            "error",
            "-i",
            write_clip(tmp_path / "a.mp4", visitor(), 2),
            *tags.split(),
            tmp_path / "b.mp4",
        ],
        check=True,
    )
    assert VideoFile(tmp_path / "b.mp4").start.time == datetime(2026, 3, 1, 14, 30, tzinfo=UTC)


@pytest.mark.parametrize("fps", [10, 1])
def test_a_dahua_file_is_whole_even_and_dated_by_its_own_clock(tmp_path, zone, fps):
    zone("Asia/Tokyo")
    first = datetime(2026, 3, 1, 14, 30, 0, 700_000)
    with (
        av.open(write_clip(tmp_path / "a.h264", visitor((0, 20)), 20, fps, keyframe_s=2)) as raw,
        (tmp_path / "a.dav").open("wb") as file,
    ):
        for number, packet in enumerate(each for each in raw.demux() if each.size):
            now, stamp = first + timedelta(seconds=number / fps), 0
            for value, bits in zip((now.year - 2000, *now.timetuple()[1:6]), (6, 4, 5, 5, 6, 6), strict=True):
                stamp = stamp << bits | value
            about = (b"\x80\0\x28\x1e\x81\0\x08" + bytes([fps])) * packet.is_keyframe
            size = (32 + len(about) + packet.size).to_bytes(4, "little")
            head = struct.pack("<IHBx", stamp, (60_000 + 1000 // fps * number) % 65536, len(about))
            file.write(
                b"DHAV"
                + bytes([0xFC + packet.is_keyframe, 0, 0, 0])
                + number.to_bytes(4, "little")
                + size
                + head
                + about
                + bytes(packet)
                + b"dhav"
                + size
            )
    video, extent = VideoFile(tmp_path / "a.dav"), Extent()
    assert [frame.time_s for frame in video.frames(extent=extent)] == pytest.approx(
        np.arange(20 * fps) / fps
    ) and not extent.lost
    assert (
        next(video.frames(15)).number == 15 * fps
        and video.start.time == first.replace(microsecond=0).astimezone()
    )


def test_a_folder_of_frames_is_a_video(cli):
    for folder, name in (("numbered", "{n}.jpg"), ("timed", "cam_202603011430{n:02}.JPG")):
        Path(folder).mkdir()
        for n in range(1, 13):
            cv2.imwrite(
                f"{folder}/{name.format(n=n)}", paint([(10 * n, 100, 32)], background=60 + len(folder))
            )
    Path("numbered/7.jpg").write_text("damaged")
    assert [
        (line["status"], line["frames"], line["tracks"]) for line in scanned(cli, "numbered", "timed")
    ] == [("damaged", 11, 1), ("ok", 12, 1)]
    assert [
        int(row["x"]) for row in rows(cli("export", "detections", "--source", "numbered"))
    ] == pytest.approx([10 * n for n in range(1, 13) if n != 7], abs=1)
    [event] = rows(cli("export", "events", "--source", "timed"))
    assert (
        event["start"].startswith("2026-03-01T14:30:01")
        and len(played(Path("recordings", event["clip"]))) == 12
    )


def test_a_tiled_heic_is_read_whole_and_is_no_video():
    picture = read_picture(path := Path(__file__).parents[1] / "data/tiled.heic")
    assert picture.shape == (96, 160, 3) and picture[80, 150].min() > 200 > picture[10, 10].max()
    with pytest.raises(InputError, match="surveil detect"):
        VideoFile(path)


@pytest.mark.parametrize(
    ("size", "shown"),
    [
        ((352, 576), (768, 576)),
        ((704, 288), (384, 288)),
        ((960, 1080), (1920, 1080)),
        ((360, 640), (360, 640)),
    ],
)
def test_a_squeezed_picture_gets_its_shape_back(tmp_path, size, shown):
    assert VideoFile(write_clip(tmp_path / "a.mp4", visitor(), 0.1, size=size)).layout.shown == shown


@pytest.mark.parametrize("transfer", ["arib-std-b67", "smpte2084"])
def test_hdr_has_the_colours_of_its_original(tmp_path, ffmpeg, transfer):
    cv2.imwrite(str(tmp_path / "a.png"), original := data.coffee()[..., ::-1])
    convert = f"zscale=tin=bt709:pin=bt709:t={transfer}:p=bt2020:m=bt2020nc:r=tv,format=yuv420p10le"
    subprocess.run(
        [ffmpeg, "-v", "error", "-i", tmp_path / "a.png", "-vf", convert, "-c:v", "ffv1", tmp_path / "a.mkv"],
        check=True,
    )
    assert np.abs(VideoFile(tmp_path / "a.mkv").picture_at().bgr().astype(int) - original).mean() < 8


def test_a_turned_source_is_turned_in_results_and_clips(cli, tmp_path):
    clip = write_clip(Path("a.mp4"), lambda _: [(16, 32, 32)], 2)
    scanned(cli, clip, "--rotate", 90)
    with watching(tmp_path / "live", {"door": {"source": str(clip), "rotate": 90}}) as monitor:
        monitor.running.result(60)
    for folder in (tmp_path / "recordings", tmp_path / "live"):
        assert stored(folder, "results")[-1].detections.boxes.tolist() == [[176, 16, 32, 32]]
        assert VideoFile(folder / stored(folder, "events")[0].clip).picture_at().bgr()[30, 190].min() > 200


@contextlib.contextmanager
def http_camera(content_type, parts, status=200, **headers):
    """Each request gets the `parts`. A number among them is a pause."""
    closing = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            for name, value in {"Content-Type": content_type, **headers}.items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()
            with contextlib.suppress(OSError):
                for part in parts:
                    self.wfile.write(part) if isinstance(part, bytes) else closing.wait(part)

    with http_server(Handler) as server:
        yield f"http://127.0.0.1:{server.server_port}/cam"
        closing.set()


PART = b"Content-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(JPEG), JPEG)
MIXED = "multipart/x-mixed-replace; boundary=frame"


def test_snapshots_a_missing_boundary_and_a_slow_camera_all_play_without_an_outage(tmp_path):
    with (
        http_camera("image/jpeg", [JPEG]) as polled,
        http_camera(MIXED, [PART, *[0.1, b"--frame\r\n" + PART] * 600]) as headless,
        http_camera(MIXED, [JPEG, *[0.1, b"\r\n--frame\r\n" + PART] * 600]) as bare,
        http_camera(MIXED, [b"--frame\r\n" + PART, 6] * 20) as slow,
        watching(tmp_path, {"polled": polled, "headless": headless, "bare": bare, "slow": slow}) as monitor,
    ):
        wait_for(lambda: all(source.analysed.total >= 3 for source in monitor.board.sources))
        assert [(each.state, each.count, each.outages, each.events) for each in monitor.board.sources] == [
            (State.LIVE, 1, 0, 1)
        ] * 4
    assert not stored(tmp_path, "gaps", "slow")


def test_check_says_what_each_camera_is_and_why_one_fails(cli):
    clip = write_clip(Path("a.mp4"), visitor((0, 9)), 3)
    challenge = 'Digest realm="cam", nonce="1", algorithm=SHA-256, qop="auth"'
    with (
        http_camera("text/html", [], 401, WWW_Authenticate=challenge) as strict,
        http_camera("text/html", [b"<html>"]) as page,
    ):
        sources = {
            "good": clip,
            "strict": strict.replace("//", "//me:hunter2@"),
            "page": page,
            "absent": f"rtsp://127.0.0.1:{free_port()}",
        }
        Path("config.toml").write_text(
            "".join(f"[[camera]]\nname='{name}'\nsource='{source}'\n" for name, source in sources.items())
        )
        output = cli("check")
    assert output.exit_code == 1 and "hunter2" not in output.output
    for said in [
        "4 cameras",
        "good: h264, 320x240, 10 frames a second, a keyframe every 1 s; it sees 1 face",
        "strict: FAILED: it wants SHA-256",
        "page: FAILED: what arrives is not video",
        "absent: FAILED: connection refused",
        "can keep up",
    ]:
        assert said in output.stdout
    assert cli("check", "good").exit_code == 0


def test_watch_from_python(tmp_path):
    results = list(surveil.watch(write_clip(tmp_path / "a.mp4", visitor((0, 2)), 2), workers=1))
    assert len(results) > 10 and results[-1].count == 1
    with pytest.raises(InputError, match="refused") as failure:
        next(surveil.watch(f"rtsp://127.0.0.1:{free_port()}/x", password="hunter2", workers=1))
    assert "hunter2" not in str(failure.value)
    with pytest.raises(InputError, match=r"surveil\.watch"):
        next(surveil.scan(0))


def test_frames_of_two_cameras_in_one_folder_and_dahuas_minute_folders(cli):
    names = [f"nvr/NVR_0{camera}_2026030114300{second}.jpg" for camera in "12" for second in "012"]
    for name in [*names, *(f"dahua/2026-03-01/001/jpg/14/3{minute}/00[R][0@0][0].jpg" for minute in "0123")]:
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        Path("in", name).write_bytes(JPEG + name.encode())
    assert [(line["frames"], line["peak"]) for line in scanned(cli, "in")] == [(4, 1), (3, 1), (3, 1)]


@pytest.mark.parametrize("path", ["snapshot", "snapshot.jpg"])
def test_a_snapshot_without_a_length_is_polled(cli, path):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(JPEG)

    with http_server(Handler) as server:
        result = cli("check", f"http://127.0.0.1:{server.server_port}/{path}")
    assert result.exit_code == 0, result.output
