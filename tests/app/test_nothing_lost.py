"""Results are never lost in silence."""

import collections
import contextlib
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from datetime import timedelta
from pathlib import Path

import psutil
import pytest
from servers import free_port, program, wait_for, webhook_receiver
from standin import visitor, write_clip
from stored import rows
from watching import mjpeg_camera, stored, watch_process, watching

from surveil.core.status import State
from surveil.store.database import StoreError
from surveil.store.records import Gap
from surveil.video.live_clock import WatchClock

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's signals, limits and mounts")
QUICK = ("--no-overlay", "--workers", 1)


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    return {
        "source": str(
            write_clip(tmp_path_factory.mktemp("clips") / "busy.mp4", visitor((0, 4)), 4, keyframe_s=0.5)
        ),
        "loop": True,
    }


def has_results(folder):
    with contextlib.suppress(StoreError):
        return stored(folder, "results")


@linux
def test_through_a_sequence_of_faults_every_moment_is_counted_once_or_in_a_gap(tmp_path):
    from faults import FAULTS, run_faults

    done, frames = run_faults(tmp_path, seed=0, count=len(FAULTS))
    assert set(done) == set(FAULTS) and frames > 1000


def test_a_removed_folder_is_told_and_begun_again(tmp_path, busy):
    out = tmp_path / "out"
    with (
        webhook_receiver() as (port, posts),
        watching(out, {"door": busy}, webhook={"url": f"http://127.0.0.1:{port}"}),
    ):
        wait_for(lambda: has_results(out) and stored(out, "events")[0].clip)
        out.rename(tmp_path / "gone")
        assert (
            "removed or moved"
            in wait_for(lambda: [body["text"] for *_, body in posts if body["kind"] == "disk_low"])[0]
        )
        wait_for(lambda: has_results(out) and stored(out, "events")[0].clip)


def in_namespace(tmp_path, script, config):
    """Runs the script, with `"$@"` as `watch`, where it may mount on the folder `disk`."""
    (tmp_path / "disk").mkdir()
    alone = [program("unshare"), "--map-root-user", "--mount", "--pid", "--mount-proc", "--kill-child"]
    if subprocess.run([*alone, "mount", "-t", "tmpfs", "tmpfs", tmp_path / "disk"]).returncode:
        pytest.skip("cannot mount a small disk here")
    (tmp_path / "config.toml").write_text(f"recordings='disk/recordings'\nclips.min_free_mb=0\n{config}")
    with watch_process(before=[*alone, "sh", "-c", script, "sh"], cwd=tmp_path) as run:
        status = run.wait(120)
    log = (tmp_path / "log").read_text()
    assert "Traceback" not in log
    return status, log


def camera(busy):
    return f"[[camera]]\nname='door'\nsource='{busy['source']}'\nloop=true"


def test_nothing_is_written_under_the_mount_point_and_the_run_goes_on_when_the_disk_is_back(tmp_path, busy):
    script = """
        mkdir drive && mount -t tmpfs tmpfs drive && mount --bind drive disk || exit
        "$@" 2> log &
        until grep -q started log; do sleep 0.1; done
        sleep 1; umount -l disk
        until grep -q 'no longer mounted' log; do sleep 0.1; done
        sleep 1; mount --bind drive disk
        until grep -q 'stored again' log; do sleep 0.1; done
        kill $!; wait $! && cp -r disk/recordings .
    """
    status, log = in_namespace(tmp_path, script, camera(busy))
    assert status == 0 and not any((tmp_path / "disk").iterdir()), log
    assert f"{len(stored(tmp_path / 'recordings', 'results'))} frames analysed" in log


def test_a_disk_that_is_full_at_the_stop_fails_the_command_and_retention_frees_it_at_the_next_start(
    tmp_path, busy
):
    script = """
        mount -t tmpfs -o size=3m tmpfs disk || exit
        "$@" 2> log &
        until grep -q started log; do sleep 0.1; done
        sleep 1; head -c 1000000 /dev/zero >> disk/recordings/door-1/clips/event-0001.mp4
        until grep -q 'cannot be stored' log; do sleep 0.1; cat /dev/zero >> disk/filler; done
        kill $!; wait $!; echo "status $?" >> log
        cat /dev/zero >> disk/filler
        echo '[retention]\nmax_size_gb=0.00001' >> config.toml
        "$@" --duration 1 2>> log; echo "then $?" >> log
    """
    _, log = in_namespace(tmp_path, script, camera(busy) + "\n")
    assert "Results were lost: up to the last" in log and "status 1" in log and "then 0" in log, log


def test_a_locked_index_holds_up_neither_frames_nor_alerts_nor_clips(tmp_path, busy):
    with (
        webhook_receiver() as (port, posts),
        watching(
            tmp_path, {"door": busy}, webhook={"url": f"http://127.0.0.1:{port}"}, events={"max_s": 1}
        ) as monitor,
    ):
        wait_for(lambda: has_results(tmp_path))
        with contextlib.closing(sqlite3.connect(tmp_path / "index.sqlite", timeout=30)) as other:
            other.execute("BEGIN EXCLUSIVE")
            before = len(posts)
            wait_for(lambda: "Another program" in monitor.board.disk_warning and len(posts) > before + 4)
    [door] = monitor.board.sources
    assert len(stored(tmp_path, "results")) == door.analysed.total > 10 * door.dropped
    assert all(event.clip for event in stored(tmp_path, "events")[1:])


@linux
def test_a_hung_worker_is_replaced_and_its_time_is_a_gap(tmp_path):
    before = set(psutil.Process().children())
    with mjpeg_camera() as source, watching(tmp_path, {"door": source.url}) as monitor:
        [door], [worker] = monitor.board.sources, set(psutil.Process().children()) - before
        wait_for(lambda: door.count)
        worker.send_signal(signal.SIGSTOP)
        wait_for(lambda: door.dropped > 10 and not worker.is_running())
        analysed = door.analysed.total
        wait_for(lambda: door.analysed.total > analysed + 10 and door.state is State.LIVE)
    assert sum(gap.end_s - gap.start_s for gap in stored(tmp_path, "gaps") if gap.kind == Gap.MISSED) > 1


def test_alerts_wait_for_their_receiver_through_a_restart(tmp_path, busy):
    hook = {"url": f"http://127.0.0.1:{(port := free_port())}/hunter2"}
    with watching(tmp_path, {"door": busy}, webhook=hook) as monitor:
        wait_for(lambda: monitor.board.sources[0].events)
    assert not any(b"hunter2" in path.read_bytes() for path in tmp_path.glob("index.*"))
    with webhook_receiver(port=port) as (_, posts), watching(tmp_path, {"door": busy}, webhook=hook):
        wait_for(lambda: len(posts) >= 3)
    assert [body["kind"] for *_, body in posts] == ["event_started", "event_ended"] * 2
    assert posts[0][2]["time"] < posts[2][2]["time"] and len({body["id"] for *_, body in posts}) == 4
    with contextlib.closing(sqlite3.connect(tmp_path / "index.sqlite")) as index:
        assert not index.execute("SELECT * FROM outbox").fetchall()


def test_the_next_scan_makes_the_clips_that_a_low_disk_cost(cli, squares, monkeypatch):
    write_clip(Path("a.mp4"), visitor((1, 2)), 3)
    with monkeypatch.context() as low:
        low.setattr(shutil, "disk_usage", lambda _: collections.namedtuple("usage", "free")(1e6))
        assert "clips are paused" in cli("scan", "a.mp4", *QUICK).stderr
    counts = cli("export", "counts").stdout
    cli("scan", "a.mp4", *QUICK)
    assert rows(cli("export", "events"))[0]["clip"] and rows(cli("export", "tracks"))[0]["snapshot"]
    assert cli("export", "counts").stdout == counts and "skipped" in cli("scan", "a.mp4", *QUICK).stdout


def test_retention_spares_the_scan_that_has_just_finished(cli, squares):
    Path("config.toml").write_text("retention.max_size_gb = 0.000001")
    for name, seconds in (("a.mp4", 2), ("b.mp4", 3)):
        assert (
            "over max_size_gb"
            in cli("scan", write_clip(Path(name), visitor((0, seconds)), seconds), *QUICK).stderr
        )
        assert [row["source"] for row in rows(cli("export", "events"))] == [name]


@linux
@pytest.mark.parametrize("ending", ["| true", "2>&1 | true", ">&- 2>&-"])
def test_a_scan_outlasts_the_reader_of_its_output(tmp_path, ending):
    for number in range(3):
        write_clip(tmp_path / f"{number}.mp4", visitor((0, 1 + number)), 3)
    command = f'set -o pipefail; "$0" "$1" scan . --json --no-overlay --workers 1 {ending}'
    done = subprocess.run(
        ["bash", "-c", command, sys.executable, Path(__file__).parents[1] / "watching.py"],
        cwd=tmp_path,
        capture_output=True,
    )
    assert done.returncode == 0 and b"Error" not in done.stderr
    assert len(stored(tmp_path / "recordings", "events")) == 3


def test_a_clock_that_is_set_back_redates_the_watch_and_a_suspend_is_a_gap(monkeypatch):
    clock, real, shift = WatchClock(), time.time, [0]
    start = clock.start
    monkeypatch.setattr(time, "time", lambda: real() + shift[0])
    shift[0] = -3600
    assert clock.now() < 60 and abs(clock.start - (start - timedelta(hours=1))) < timedelta(seconds=0.1)
    shift[0] = 600
    assert 599 < clock.now() < 660 and abs(clock.start - start) < timedelta(seconds=0.1)


@pytest.mark.parametrize("detector", ["people", "faces", "heads"])
def test_no_kernel_is_left_to_compile_after_the_warm_up(detector):
    script = f"""
import gc, numba
from surveil.app.demo import demo_frame
from surveil.detectors.spec import DetectorSpec
from surveil.pipeline import flow
from surveil.pipeline.cluster import _InProcess
from surveil.pipeline.planner import Method, Planner
from surveil.video.picture import Frame, Picture

def compiled():
    return sum(len(each.signatures) for each in gc.get_objects() if type(each).__name__ == "CPUDispatcher")

pool = _InProcess(flow.with_weak_boxes(spec := DetectorSpec("{detector}")))
flow.warm_up(pool, spec, demo_frame())
before = compiled()
images = [demo_frame(n / 8) for n in range(44, 64)]
images.append(images[-1][..., [1, 1, 1]].copy())
frames = [Frame(n, n / 10, Picture.from_bgr(image)) for n, image in enumerate(images)]
assert sum(len(seen.detections) for _, seen in flow.observe(frames, pool, Planner(Method(spec))))
assert compiled() == before > 0
"""
    pytest.importorskip("distributed", reason="its stand-in for the pool is the cluster's")
    subprocess.run([sys.executable, "-c", script], check=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
