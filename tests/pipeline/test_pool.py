import os
import subprocess
import sys
import time
from concurrent.futures import CancelledError

import numpy as np
import psutil
import pytest
from standin import SquareSpec, has_ended, paint, visitor, write_clip

import surveil
from surveil.detectors.spec import DetectorSpec
from surveil.errors import ModelError, SurveilError, UsageError
from surveil.pipeline import follow, local
from surveil.pipeline.flow import warm_up
from surveil.pipeline.workers.pool import Pool
from surveil.video.picture import Picture

SPEC = SquareSpec()

pytestmark = pytest.mark.usefixtures("squares")


def rows(results):
    return [(r.frame, r.time_s, r.look, r.tracks.tolist(), r.detections.boxes.tolist()) for r in results]


def die(detector, images):
    os._exit(1)


def dawdle(detector, images, started):
    started.touch()
    time.sleep(600)


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    path = tmp_path_factory.mktemp("pool") / "visits.mp4"
    return write_clip(path, visitor((1, 4), (27, 33), (52, 55)), 60, fps=5)


@pytest.fixture
def expected(clip, squares):
    return rows(surveil.scan(clip, workers=1))


def test_results_do_not_depend_on_workers_or_reading_ahead(clip, expected, monkeypatch):
    ahead, read_ahead = [], local._Reading._read_ahead
    monkeypatch.setattr("surveil.pipeline.segments.MOST_SEGMENTS", 1)
    monkeypatch.setattr(local._Reading, "_read_ahead", lambda reading: ahead.append(1) or read_ahead(reading))
    assert rows(surveil.scan(clip, workers=3)) == expected
    assert ahead
    assert [row[0] for row in expected] == list(range(300))
    assert {track for row in expected for track in row[3]} == {1, 2, 3}


def test_a_killed_worker_is_replaced_and_its_frames_redone(clip, expected, caplog):
    others, results = set(psutil.Process().children()), []
    for result in surveil.scan(clip, workers=1):
        results.append(result)
        if result.frame == 8:
            [worker] = set(psutil.Process().children()) - others
            worker.kill()
    assert rows(results) == expected
    assert "worker process died" in caplog.text
    assert set(psutil.Process().children()) == others


def test_leaving_a_scan_early_ends_its_workers(clip):
    others = set(psutil.Process().children())
    for _ in surveil.scan(clip, workers=1):
        assert set(psutil.Process().children()) > others
        break
    assert set(psutil.Process().children()) == others


def test_pictures_of_any_size_share_the_workers(pool):
    sizes = [(64, 48), (1920, 1080), (322, 242), (2560, 1440)]
    jobs = [([Picture.from_bgr(paint([(w - 30, h - 20, 16)], (w, h)))], [np.ones(1, bool)]) for w, h in sizes]
    futures = [pool.submit(SPEC, follow.search, *job) for job in jobs]
    assert [f.result()[0].boxes.tolist() for f in futures] == [[[w - 30, h - 20, 16, 16]] for w, h in sizes]


def test_a_job_that_kills_every_worker_fails(monkeypatch):
    monkeypatch.setattr("surveil.pipeline.workers.pool.ATTEMPTS", 2)
    with Pool(1) as pool, pytest.raises(SurveilError, match="died on the same frames"):
        pool.submit(SPEC, die, []).result()


def test_a_bad_model_is_reported_as_such(pool, tmp_path):
    (tmp_path / "bad.onnx").write_text("no network")
    with pytest.raises(ModelError, match="not an ONNX network"):
        warm_up(pool, DetectorSpec("yunet", tmp_path / "bad.onnx"), paint([]))[0].result()


def test_bad_arguments_from_python_are_named(clip):
    with pytest.raises(UsageError, match="min_score"):
        next(surveil.scan(clip, min_score=50))


def test_closing_cancels_what_waits(tmp_path, wait_for):
    with Pool(1) as pool:
        futures = [pool.submit(SPEC, dawdle, [], tmp_path / "started") for _ in range(2)]
        wait_for((tmp_path / "started").exists)
    for future in futures:
        with pytest.raises(CancelledError):
            future.result()


def test_a_busy_worker_ends_with_a_killed_parent(tmp_path, wait_for):
    script = (
        f"import sys, pathlib; sys.path += {sys.path!r}; import test_pool as t;"
        "t.Pool(1).submit(t.SPEC, t.dawdle, [], pathlib.Path('started')).result()"
    )
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path) as parent:
        try:
            wait_for((tmp_path / "started").exists)
            [worker] = psutil.Process(parent.pid).children()
        finally:
            parent.kill()
    wait_for(lambda: has_ended(worker))
