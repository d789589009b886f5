import re

import cv2
import pytest
from servers import free_port, running, wait_for, webhook_receiver
from standin import visitor, write_clip
from watching import mjpeg_camera, played, square_times, stored, watching

from surveil.app.sources import choose_sources
from surveil.config.settings import Config


def test_a_replayed_file_gives_events_clips_snapshots_and_alerts(tmp_path):
    clip = write_clip(tmp_path / "a.mp4", visitor((0.1, 0.2), (2, 3)), 3.7, keyframe_s=0.5)
    out = tmp_path / "out"
    with webhook_receiver() as (port, posts):
        hook = {"url": f"http://127.0.0.1:{port}/"}
        with watching(
            out, {"door": clip}, webhook=hook, clips={"pre_roll_s": 1}, events={"clear_s": 0.5}
        ) as m:
            m.running.result(60)
    [event], [track] = stored(out, "events"), stored(out, "tracks")
    assert (event.start_s, event.end_s) == pytest.approx((2.2, 2.9), abs=0.6)
    frames = played(out / event.clip)
    seen = square_times(frames)
    assert seen[0] >= 0.5
    assert len([time for time in seen if time < seen[0] + 1.5]) == 10
    assert event.clip_start_s + seen[0] == pytest.approx(event.start_s - 0.2, abs=0.25)
    assert cv2.imread(str(out / track.snapshot))[32, 32].min() > 200
    assert [(body["kind"], body["clip"]) for *_, body in posts] == [
        ("event_started", event.clip),
        ("event_ended", event.clip),
    ]
    assert not [path for path in [out, *out.rglob("*")] if path.stat().st_mode & 0o077]


def test_each_part_of_a_long_event_has_its_clip(tmp_path):
    clip = write_clip(tmp_path / "a.mp4", visitor((0, 1)), 1)
    with watching(tmp_path, {"door": {"source": str(clip), "loop": True}}, events={"max_s": 1}) as monitor:
        wait_for(lambda: monitor.board.sources[0].events == 3)
    events = stored(tmp_path, "events")
    assert len({event.clip for event in events}) == len(events) >= 3
    assert all(square_times(played(tmp_path / event.clip)) for event in events)


def test_mjpeg_is_timed_by_its_arrival_and_its_clips_are_encoded(tmp_path):
    with mjpeg_camera() as camera, watching(tmp_path, {"door": camera.url}) as monitor:
        wait_for(lambda: monitor.board.sources[0].analysed.total >= 20)
    results, [event] = stored(tmp_path, "results"), stored(tmp_path, "events")
    assert results[-1].time_s - results[0].time_s > 1.2  # At FFmpeg's assumed rate it would be 0.8.
    assert square_times(played(tmp_path / event.clip))[-1] > 1.2


def test_a_raw_webcam_keeps_a_compressed_pre_roll(tmp_path, monkeypatch, ffmpeg):
    # FFmpeg stands in for the device: it too sends raw YUYV at its own pace.
    scene = "color=gray:s=320x240:r=10,drawbox=100:100:32:32:white:fill:enable='gte(t,1)',realtime"
    url = f"tcp://127.0.0.1:{free_port()}"
    device = [ffmpeg, "-v", "quiet", "-f", "lavfi", "-i", scene, "-pix_fmt", "yuyv422", "-f", "rawvideo"]
    raw = {"video_size": "320x240", "pixel_format": "yuyv422", "framerate": "10"}
    for name, value in {"library": "rawvideo", "webcam_target": url, "webcam_attempts": [raw]}.items():
        monkeypatch.setattr(f"surveil.video.cameras.{name}", lambda *_, value=value: value)
    with running([*device, f"{url}?listen"]), watching(tmp_path, {"desk": "0"}) as monitor:
        wait_for(lambda: monitor.board.sources[0].events)
    [event] = stored(tmp_path, "events")
    frames = played(tmp_path / event.clip)
    assert frames[0][1].mean() == pytest.approx(128, abs=4)
    assert len(frames) - len(square_times(frames)) >= 3


def test_sixteen_cameras_share_one_pool(tmp_path):
    clip = write_clip(tmp_path / "a.mp4", lambda _: [(8, 8, 16)], 1, fps=5, size=(64, 48))
    cameras = {f"c{number}": {"source": str(clip), "loop": True} for number in range(16)}
    with watching(tmp_path, cameras) as monitor:
        wait_for(lambda: all(source.events for source in monitor.board.sources))
    assert len({event.clip for event in stored(tmp_path, "events")}) >= 16


def test_each_camera_has_its_own_detector_settings():
    cameras = [{"name": "a", "source": 0, "detector": "heads"}, {"name": "b", "source": 1, "min_size": 50}]
    config = Config(detector={"min_score": 0.7}, camera=cameras)
    specs = [source.spec for source in choose_sources(config, ())]
    assert [(spec.name, spec.size, spec.score) for spec in specs] == [("heads", 20, 0.7), ("people", 50, 0.7)]
    chosen = choose_sources(config, ["b", "rtsp://u:p@nvr.test/1", "rtsp://u:p@nvr.test/2"])
    assert [source.name for source in chosen] == ["b", "nvr.test~4af19b", "nvr.test~973437"]


def test_with_no_webcam_it_says_what_to_try(cli, squares):
    ran = cli("watch", "987", "--workers", 1)
    assert ran.exit_code == 1
    assert re.search(r"webcam 987 cannot be opened: .*rtsp://.*surveil demo", ran.stderr)


def test_a_bad_file_fails_and_the_others_go_on(cli, squares, tmp_path):
    write_clip(tmp_path / "cam:1.mp4", visitor((0, 1)), 1)
    ran = cli("watch", "missing.mp4", "cam:1.mp4", "--workers", 1, "--duration", 60)
    assert (ran.exit_code, ran.stdout) == (1, "")
    assert "missing.mp4: offline: no such file" in ran.stderr
    assert stored(tmp_path / "recordings", "results", "cam:1.mp4")


@pytest.mark.parametrize(
    ("config", "words", "cause"),
    [
        ("", ["0"] * 17, "up to 16"),
        ("", ["ftp://me:hunter2@127.0.0.1/"], "cannot watch ftp://"),
        ("", ["me:hunter2@127.0.0.1/live"], "rtsp://"),
        ("", ["rtsp://me:hunter2#@127.0.0.1/"], "%23"),
        ('[[camera]]\nname="a"\nsource=0\n' * 2, [], 'named "a"'),
        ('[mqtt]\nhost="mqtt://me:hunter2@127.0.0.1"', [], "only the broker's name"),
        ('[web]\ntoken="hunter2"\nport=0', ["a.mp4", "--web"], "could be guessed"),
    ],
)
def test_wrong_usage_names_its_cause(cli, squares, tmp_path, config, words, cause):
    (tmp_path / "config.toml").write_text(config)
    ran = cli("watch", *words)
    assert ran.exit_code == 2
    assert cause in ran.stderr
    assert "hunter2" not in ran.output
