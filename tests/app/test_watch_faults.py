import collections
import re
import shutil
import signal
import subprocess
import sys
import time
import urllib.request
from dataclasses import dataclass

import psutil
import pytest
from servers import (
    PASSWORD,
    free_port,
    program,
    publishing,
    rtsp_server,
    rtsp_url,
    wait_for,
    webhook_receiver,
)
from standin import SquareFollower, SquareSpec, visitor, write_clip
from watching import mjpeg_camera, played, square_times, stored, watch_process, watching

from surveil.app.feed import next_pause
from surveil.core.status import State
from surveil.store.records import Gap
from surveil.store.writing.index import Index
from surveil.video.cameras import WRONG_PASSWORD

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("clips") / "busy.mp4", visitor((0, 4)), 4, keyframe_s=0.5)


def looping(clip):
    return {"source": str(clip), "loop": True}


def outages(recordings, name):
    return [gap for gap in stored(recordings, "gaps", name) if gap.kind == Gap.OUTAGE]


@posix
def test_a_camera_that_is_absent_stalls_drops_and_comes_back_larger(tmp_path, busy):
    port, out = free_port(), tmp_path / "out"
    larger = write_clip(tmp_path / "larger.mp4", visitor((0, 4)), 4, size=(480, 270), keyframe_s=0.5)
    with (
        webhook_receiver() as (hook, posts),
        watching(
            out, {"door": rtsp_url(port), "yard": looping(busy)}, webhook={"url": f"http://127.0.0.1:{hook}"}
        ) as monitor,
    ):
        door, yard = monitor.board.sources
        wait_for(lambda: "refused" in door.detail, 10)
        with rtsp_server(tmp_path, port) as server, publishing(busy, rtsp_url(port)):
            wait_for(lambda: door.events == 1)
            server.send_signal(signal.SIGSTOP)
            meanwhile = yard.analysed.total
            wait_for(lambda: "timed out" in door.detail, 10)
            assert (door.state, door.count, door.in_event) == (State.OFFLINE, 0, False)
            assert yard.analysed.total > meanwhile
            server.send_signal(signal.SIGCONT)
            wait_for(lambda: door.events == 2)
        wait_for(lambda: door.state is State.OFFLINE, 10)
        with rtsp_server(tmp_path, port), publishing(larger, rtsp_url(port)):
            wait_for(lambda: door.events == 3)
            wait_for(lambda: len(stored(out, "events", "door")) == 3)
    gaps, events = outages(out, "door"), stored(out, "events", "door")
    assert gaps[0].start_s == 0
    assert gaps[1].end_s - gaps[1].start_s > 3
    for gap, event in zip(gaps, events, strict=False):
        assert gap.start_s < gap.end_s <= event.start_s
    assert [played(out / event.clip)[0][1].shape[1] for event in events] == [320, 320, 480]
    assert not outages(out, "yard")
    told = [body["kind"] for *_, body in posts if body["kind"].startswith("camera")]
    assert told[:6] == ["camera_offline", "camera_online"] * 3


def test_a_change_of_size_within_a_stream_reopens_it(tmp_path):
    with mjpeg_camera() as camera, watching(tmp_path, {"door": camera.url}) as monitor:
        [door] = monitor.board.sources
        wait_for(lambda: door.events == 1)
        camera.size = 480, 270
        wait_for(lambda: door.events == 2)
    assert "changed size, to 480x270" in outages(tmp_path, "door")[0].reason
    assert [played(tmp_path / event.clip)[-1][1].shape[1] for event in stored(tmp_path, "events")] == [
        320,
        480,
    ]


def test_the_pauses_grow_and_start_afresh():
    pauses = [0]
    for _ in range(6):
        pauses.append(next_pause(pauses[-1], 0, "refused"))
    assert pauses[1:] == [0.5, 1, 2, 4, 8, 8]
    assert next_pause(8, 60, "refused") == 0.5
    assert next_pause(100, 0, WRONG_PASSWORD) == 120


@posix
def test_a_wrong_password_says_so_and_no_secret_is_written_anywhere(tmp_path, busy):
    port, closed, log = free_port(), free_port(), tmp_path / "run" / "log"
    log.parent.mkdir()
    (tmp_path / "config.toml").write_text(f"""
        web = {{ port = 0, metrics = true }}
        webhook.url = "http://me:{PASSWORD}@127.0.0.1:{closed}/{PASSWORD}?key={PASSWORD}"
        mqtt = {{ host = "127.0.0.1", port = {closed}, username = "me", password = "{PASSWORD}" }}
    """)
    sources = [
        rtsp_url(port, f"{PASSWORD}?token={PASSWORD}"),
        rtsp_url(port, PASSWORD, f"not{PASSWORD}"),
        rtsp_url(port, f"absent/{PASSWORD}"),
        f"http://127.0.0.1:{closed}/user=me&password={PASSWORD}",
    ]
    with (
        rtsp_server(tmp_path, port),
        publishing(busy, rtsp_url(port, PASSWORD)),
        log.open("w") as file,
        watch_process(*sources, "--recordings", log.parent, cwd=tmp_path, stdout=file, stderr=file) as watch,
    ):
        for said in ["event 1 started", WRONG_PASSWORD, "no stream", "refused", "webhook", "MQTT"]:
            wait_for(lambda said=said: said in log.read_text())
        link = re.search(r"Web view: (\S+)", log.read_text())[1]
        for page in ["state", "metrics"]:
            urllib.request.urlretrieve(link.replace("?", f"{page}?"), log.parent / page)
            assert f"127.0.0.1:{port}" in (log.parent / page).read_text()
        watch.terminate()
        assert watch.wait(60) == 0
    for path in log.parent.rglob("*"):
        assert PASSWORD.lower() not in str(path).lower()
        assert path.is_dir() or PASSWORD.encode() not in path.read_bytes(), path


def started(recordings, log):
    wait_for(lambda: "event 1 started" in log.read_text())
    return wait_for(lambda: [event for event in stored(recordings, "events") if event.clip])[0]


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_closes_everything(tmp_path, busy, name):
    log, out = tmp_path / "log", tmp_path / "recordings"
    (tmp_path / "config.toml").write_text(f"[[camera]]\nname='door'\nsource='{busy}'\nloop=true")
    with log.open("w") as file, watch_process(cwd=tmp_path, stderr=file) as watch:
        started(out, log)
        children = psutil.Process(watch.pid).children(recursive=True)
        watch.send_signal(getattr(signal, name))
        assert watch.wait(60) == 0
    assert children
    assert not any(child.is_running() for child in children)
    [event], [track] = stored(out, "events"), stored(out, "tracks")
    assert event.ended
    assert track.snapshot
    assert played(out / event.clip)[-1][0] >= event.end_s - event.clip_start_s - 0.3
    assert "Traceback" not in log.read_text()


@posix
@pytest.mark.parametrize("kind", ["copied", "encoded"])
def test_after_a_kill_the_clip_plays_and_is_listed(tmp_path, kind):
    log, out = tmp_path / "log", tmp_path / "recordings"
    one_keyframe = write_clip(tmp_path / "a.mp4", visitor((0, 60)), 60, fps=5, keyframe_s=60)
    with mjpeg_camera() as camera, log.open("w") as file:
        with watch_process(
            one_keyframe if kind == "copied" else camera.url, cwd=tmp_path, stderr=file
        ) as watch:
            started(out, log)
            began = time.monotonic()
            time.sleep(3)
            [worker] = psutil.Process(watch.pid).children()
            lasted_s = time.monotonic() - began
        wait_for(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    assert not stored(out, "events")[0].ended
    Index(out).close()
    [event] = stored(out, "events")
    assert event.ended
    assert square_times(played(out / event.clip))[-1] >= lasted_s - 2


def test_on_a_low_disk_clips_pause_and_counting_goes_on(tmp_path, busy, monkeypatch):
    disk = collections.namedtuple("usage", "free")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: disk(400e6))
    with webhook_receiver() as (port, posts):
        with watching(
            tmp_path, {"door": looping(busy)}, webhook={"url": f"http://127.0.0.1:{port}"}
        ) as monitor:
            wait_for(lambda: any(result.count for result in stored(tmp_path, "results")))
            assert "clips are paused" in monitor.board.disk_warning
            assert not [*tmp_path.rglob("*.mp4"), *tmp_path.rglob("*.jpg")]
            monkeypatch.setattr(shutil, "disk_usage", lambda _: disk(900e6))
            wait_for(lambda: stored(tmp_path, "events")[0].clip and not monitor.board.disk_warning)
        assert [body["kind"] for *_, body in posts if not body["camera"]] == ["disk_low", "disk_ok"]


FILL_THE_DISK = """
    mount -t tmpfs -o size=3m tmpfs disk && cd disk || exit
    "$@" 2> ../log &
    until grep -q started ../log; do sleep 0.1; done
    sleep 1; cat /dev/zero > filler
    until grep -q 'cannot be stored' ../log; do sleep 0.1; cat /dev/zero >> filler; done
    rm filler
    until grep -q 'stored again' ../log; do sleep 0.1; done
    kill $!; wait $! && cp -r recordings ..
"""


def test_a_disk_that_is_quite_full_corrupts_nothing(tmp_path, busy):
    (tmp_path / "disk").mkdir()
    alone = [program("unshare"), "--map-root-user", "--mount", "--pid", "--kill-child"]
    if subprocess.run([*alone, "mount", "-t", "tmpfs", "tmpfs", tmp_path / "disk"]).returncode:
        pytest.skip("cannot mount a small disk here")
    config, out = tmp_path / "config.toml", tmp_path / "recordings"
    config.write_text(
        f"clips.min_free_mb=0\nevents.max_s=2\n[[camera]]\nname='door'\nsource='{busy}'\nloop=true"
    )
    with watch_process(
        "--config", config, before=[*alone, "sh", "-c", FILL_THE_DISK, "sh"], cwd=tmp_path
    ) as run:
        assert run.wait(120) == 0, (tmp_path / "log").read_text()
    assert "Traceback" not in (tmp_path / "log").read_text()
    analysed = int(re.search(r"(\d+) frames analysed", (tmp_path / "log").read_text())[1])
    assert len(stored(out, "results")) == analysed
    assert square_times(played(out / stored(out, "events")[0].clip))


def test_retention_runs_while_watching_and_spares_other_files(tmp_path, busy, monkeypatch):
    with watching(tmp_path, {"old": looping(busy)}) as monitor:
        wait_for(lambda: monitor.board.sources[0].events)
    clip = tmp_path / stored(tmp_path, "events")[0].clip
    mine = shutil.copy(clip, clip.with_name("event-9999.mp4"))
    monkeypatch.setattr("surveil.app.upkeep.RETENTION_EVERY_S", 0.1)
    with watching(tmp_path, {"new": looping(busy)}, retention={"max_age_days": 2 / 86400}):
        wait_for(lambda: not clip.exists())
    assert mine.exists()


class SlowFollower(SquareFollower):
    def detect(self, image, cells=None):
        time.sleep(0.3)
        return super().detect(image, cells)


@dataclass(frozen=True)
class SlowSpec(SquareSpec):
    def build(self):
        return SlowFollower()


def test_under_overload_it_drops_frames_fairly_and_stays_in_the_present(tmp_path, caplog):
    clip = write_clip(tmp_path / "a.mp4", visitor((0, 4)), 4, fps=30, keyframe_s=4)
    with watching(tmp_path, {"a": looping(clip), "b": looping(clip)}, SlowSpec()) as monitor:
        a, b = monitor.board.sources
        wait_for(lambda: a.time_s > 6)
    # Without dropping, each second of the two cameras would take six.
    assert max(*a.delays_s, *b.delays_s) < 5
    assert a.dropped > a.analysed.total and "overloaded" in caplog.text
    missed_s = sum(gap.end_s - gap.start_s for gap in stored(tmp_path, "gaps", "a"))
    assert missed_s == pytest.approx(a.time_s - a.analysed.total / 30, abs=0.8)
    assert a.read.total == a.dropped + a.analysed.total
    assert 0.4 < a.analysed.total / b.analysed.total < 2.5
    results = stored(tmp_path, "results", "a")
    assert len(results) == a.analysed.total < results[-1].frame
    [event] = stored(tmp_path, "events", "a")
    frames = played(tmp_path / event.clip)
    assert len(frames) == pytest.approx(30 * frames[-1][0], abs=2)
