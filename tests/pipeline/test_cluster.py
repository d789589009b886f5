"""A real `dask scheduler` and two `dask worker` processes, on loopback."""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import psutil
import pytest
from servers import free_port, running
from standin import SquareSpec, exported, visitor, write_clip

from surveil.detectors.spec import DetectorSpec

distributed = pytest.importorskip("distributed", reason='needs the "cluster" extra')

QUIET = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--host", "127.0.0.1"]


@dataclass(frozen=True)
class HangsOnce(SquareSpec):
    """The first worker to take a piece leaves its process id in `note`, and waits to be killed."""

    note: Path | None = None

    def build(self):
        try:
            with self.note.open("x") as file:
                file.write(str(os.getpid()))
        except FileExistsError:
            return super().build()
        psutil.Process().suspend()


@pytest.fixture(scope="module")
def address():
    port, dask = free_port(), [sys.executable, "-m", "dask"]
    address = f"tcp://127.0.0.1:{port}"
    settings = {"env": {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}}
    with ExitStack() as stack:
        stack.enter_context(running([*dask, "scheduler", "--port", port, *QUIET], port, **settings))
        for _ in range(2):
            stack.enter_context(
                running([*dask, "worker", address, "--nthreads", 1, "--no-nanny", *QUIET], **settings)
            )
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address


def test_a_cluster_gives_a_local_runs_results_though_a_worker_is_killed(
    cli, address, tmp_path, monkeypatch, wait_for
):
    Path("in").mkdir()
    write_clip(Path("in/long.mp4"), visitor((2, 5), (8, 33), (47, 52)), 55, keyframe_s=3)
    write_clip(Path("in/raw.h264"), visitor((7, 14)), 22)
    data = bytearray(write_clip(Path("in/spoilt.mkv"), visitor((0, 40)), 40).read_bytes())
    data[len(data) // 3 : len(data) // 3 + 900] = b"\xff" * 900
    Path("in/spoilt.mkv").write_bytes(data)
    monkeypatch.setattr(DetectorSpec, "of", lambda _: SquareSpec())
    local = cli("scan", "in", "--json", "--no-overlay", "--recordings", "local")
    note = tmp_path / "hanging"
    monkeypatch.setattr(DetectorSpec, "of", lambda _: HangsOnce(note=note))
    with ThreadPoolExecutor() as threads:
        killed = threads.submit(
            lambda: psutil.Process(int(wait_for(lambda: note.exists() and note.read_text()))).kill()
        )
        spread = cli("scan", "in", "--json", "--no-overlay", "--cluster", address)
        killed.result()

    def figures(result):
        return [json.loads(line) | {"counts_csv": None} for line in result.stdout.splitlines()]

    assert [(line["status"], line["tracks"]) for line in figures(spread)][:2] == [("ok", 3), ("ok", 1)]
    assert figures(spread) == figures(local) and figures(local)[2]["status"] == "damaged"
    assert exported(cli, "recordings") == exported(cli, "local")


def test_a_worker_that_cannot_see_the_file_says_so(cli, squares, address, monkeypatch):
    submit = distributed.Client.submit
    monkeypatch.setattr(
        distributed.Client,
        "submit",
        lambda client, job, piece, **more: submit(
            client, job, replace(piece, path=Path("/unshared")), **more
        ),
    )
    result = cli("scan", write_clip(Path("a.mp4"), visitor(), 1), "--cluster", address)
    assert result.exit_code == 1 and "cannot see the file" in result.stderr


def test_no_scheduler_is_one_line(cli, squares, monkeypatch):
    monkeypatch.setattr("surveil.pipeline.cluster.CONNECT_TIMEOUT_S", 0.2)
    result = cli("scan", "a.mp4", "--cluster", f"tcp://127.0.0.1:{free_port()}")
    assert result.exit_code == 1 and "no Dask scheduler answers" in result.stderr
