"""Measures `surveil watch` over RTSP: its delay, cameras on two cores, viewers, alerts, and its memory.

    python benchmarks/live.py [delay] [cameras] [viewers] [alerts] [memory] [--quick]

With no name it runs all but the last, which takes half an hour. They need mediamtx and ../shared.
"""

import argparse
import contextlib
import os
import re
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import av
import numpy as np
import psutil
from measure import SAMPLES, SURVEIL, ffmpeg, verdict

from surveil.app.demo import write_demo_clip
from surveil.app.sources import choose_sources
from surveil.app.watch import Monitor
from surveil.config.settings import Config
from surveil.core.results import FrameResult
from surveil.core.status import SourceStatus
from surveil.store.queries.reader import Reader
from surveil.video.encoder import video_writer
from surveil.video.reader import VideoFile

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))
from servers import free_port, ntfy_server, rtsp_server, rtsp_url, running, wait_for  # noqa: E402

DOORWAY = SAMPLES / "doorway.mp4"
CONNECT_S = 3.0
TOKEN = "a-token-for-the-benchmark"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


def publish(clip: Path, url: str, seconds: float) -> list[float]:
    """Sends the clip at its own pace, once the readers have connected. Gives when each packet left."""
    sent: list[float] = []
    with av.open(clip) as source, av.open(url, "w", "rtsp", options={"rtsp_transport": "tcp"}) as server:
        stream = server.add_stream_from_template(source.streams.video[0])
        server.start_encoding()
        start, step_s = time.monotonic() + CONNECT_S, float(1 / source.streams.video[0].average_rate)
        for packet in source.demux(video=0):
            if packet.size and len(sent) * step_s < seconds:
                time.sleep(max(start + len(sent) * step_s - time.monotonic(), 0))
                sent.append(time.monotonic())
                packet.stream = stream
                server.mux(packet)
    return sent


def over_rtsp(
    options: argparse.Namespace,
    cameras: int,
    on_result: Callable[[Monitor, FrameResult], None] | None = None,
    **settings: object,
) -> tuple[list[float], tuple[SourceStatus, ...]]:
    port = free_port()
    with (
        tempfile.TemporaryDirectory() as name,
        rtsp_server(Path(name), port),
        ThreadPoolExecutor() as threads,
    ):
        detector = {"name": options.detector, "model": options.model}
        config = Config.model_validate({"recordings": name, "workers": 2, "detector": detector, **settings})
        with Monitor(
            config, choose_sources(config, [f"{rtsp_url(port)}?{n}" for n in range(cameras)])
        ) as monitor:
            if on_result:
                status, saw = monitor.board.sources[0], monitor.board.sources[0].saw
                status.saw = lambda result, delay_s: (saw(result, delay_s), on_result(monitor, result))  # type: ignore
            done: list[bool] = []
            watching = threads.submit(monitor.run, None, lambda: bool(done))
            try:
                wait_for(lambda: monitor.cameras or watching.done(), 300)
                sent = publish(options.clip, rtsp_url(port), 5 if options.quick else 600)
                time.sleep(1.5)
            finally:
                done.append(True)
                watching.result()
    return sent, monitor.board.sources


def delay(options: argparse.Namespace) -> None:
    """Frame n counts as captured when packet n is sent, so the server and B-frames' reordering count."""
    drawn: dict[int, float] = {}

    def draw(monitor: Monitor, result: FrameResult) -> None:
        [status] = monitor.board.sources
        assert status.picture
        monitor.draw(status.name, *status.picture)
        drawn[result.frame] = time.monotonic()

    sent, [status] = over_rtsp(options, 1, draw)
    assert status.read.total >= len(sent) - 1, "the reader connected too late for the frames to be matched"
    delays_ms = np.array([1000 * (drawn.get(frame, np.inf) - at) for frame, at in enumerate(sent)])
    median, p95 = np.percentile(delays_ms, [50, 95], method="higher")
    print(f"delay: {len(drawn)} of {len(sent)} frames analysed and drawn; median {median:.0f} ms, ", end="")
    print(f"95% within {p95:.0f} ms; {np.mean(delays_ms <= 250):.1%} within 250 ms (target: 95%)")


def cameras(options: argparse.Namespace) -> None:
    """All show the same moment, so their busiest seconds coincide. The server shares the two cores."""
    delays_s, sizes = [], [0]

    def note(monitor: Monitor, result: FrameResult) -> None:
        delays_s.append(monitor.board.sources[0].delays_s[-1] if monitor.board.sources[0].delays_s else 0)
        if result.frame % 150 == 0:
            workers = [each for each in psutil.Process().children() if "python" in each.name()]
            sizes.append(sum(each.memory_full_info().pss for each in [psutil.Process(), *workers]))

    sent, sources = over_rtsp(options, options.cameras, note)
    lost, late = (
        np.mean([1 - source.analysed.total / len(sent) for source in sources]),
        np.quantile(delays_s, 0.95),
    )
    verdict(f"{len(sources)} cameras: frames dropped", f"{lost:.1%}", "under 1%", lost < 0.01)
    verdict("  95% of the first one's results within", f"{1000 * late:.0f} ms", "250 ms", late <= 0.25)
    verdict("  PSS of all processes", f"{max(sizes) / 1e6:.0f} MB", "1 GB", max(sizes) <= 1e9)


def viewers(options: argparse.Namespace) -> None:
    """Ten viewers of four cameras, each asking as often as the Live page does. They share the two cores."""
    port, web_port, pictures = free_port(), free_port(), []

    def view(until: float) -> None:
        while (started := time.monotonic()) < until:
            for page in ["state?brief", *[f"cameras/{camera}.jpg" for camera in range(4)] * 4]:
                request = urllib.request.Request(f"http://127.0.0.1:{web_port}/{page}", headers=BEARER)
                with contextlib.suppress(urllib.error.HTTPError):  # There is no picture yet.
                    pictures.append(urllib.request.urlopen(request).read()[:2] == b"\xff\xd8")
            time.sleep(max(started + 1 - time.monotonic(), 0))

    for count in (0, 10):
        with (
            tempfile.TemporaryDirectory() as name,
            rtsp_server(Path(name), port),
            ThreadPoolExecutor(10) as threads,
        ):
            cameras = (f"[[camera]]\nname = '{n}'\nsource = '{rtsp_url(port)}'\n" for n in range(4))
            Path(name, "config.toml").write_text(
                f"web = {{port = {web_port}, token = '{TOKEN}'}}\n{''.join(cameras)}"
            )
            with running([*SURVEIL, "watch", "--web"], web_port, cwd=name):
                viewing = [threads.submit(view, time.monotonic() + 30) for _ in range(count)]
                publish(options.clip, rtsp_url(port), 5 if options.quick else 27)
                for each in viewing:
                    each.result()
            with Reader(Path(name, "recordings")) as reader:
                numbers = [[each.frame for each in run.results()] for run in reader.runs()]
        analysed, read = sum(map(len, numbers)), sum(own[-1] - own[0] + 1 for own in numbers)
        print(f"viewers: {count}, sent {sum(pictures)} pictures; {read - analysed} of {read} frames dropped")


def alerts(options: argparse.Namespace) -> None:
    """From sending the frame that meets a rule, to the whole request, with its picture, at an ntfy server."""
    met: list[int] = []
    last_seen = -1000

    def note(_: Monitor, result: FrameResult) -> None:
        nonlocal last_seen
        if result.count:
            met.extend([result.frame] * (result.frame - last_seen > 60))
            last_seen = result.frame

    class Arrivals(list):
        def append(self, _: object) -> None:
            super().append(time.monotonic())

    with tempfile.TemporaryDirectory() as name, ntfy_server(Arrivals()) as (port, arrivals):
        once, clip = Path(name, "once.mp4"), Path(name, "clip.mp4")
        ffmpeg("-i", DOORWAY, "-vf", "select='lt(n,90)+between(n,300,330)',setpts=N/30/TB", once)
        ffmpeg("-stream_loop", 19, "-i", once, "-c", "copy", clip)
        rule, notify = (
            {"name": "Someone", "cooldown_s": 0},
            {"name": "phone", "url": f"ntfy://127.0.0.1:{port}/topic"},
        )
        sent, _ = over_rtsp(
            argparse.Namespace(**vars(options) | {"clip": clip}), 1, note, rule=[rule], notify=[notify]
        )
    delays_s = np.array([at - sent[frame] for frame, at in zip(met, arrivals, strict=True)])
    print(f"alerts: {len(met)}; median {np.median(delays_s):.2f} s, slowest {delays_s.max():.2f} s; ", end="")
    print(f"{np.mean(delays_s < 1):.0%} within 1 s (target: 95%)")


@contextlib.contextmanager
def light_watch(options: argparse.Namespace, folder: Path) -> Iterator[tuple[psutil.Process, Path]]:
    """The demo clip at 320x240 and 5 frames a second, over and over: two events every ten seconds."""
    with video_writer(folder / "light.mp4") as out:
        for frame in VideoFile(write_demo_clip(folder / "demo.mp4")).frames():
            if frame.number % 5 == 0:
                out.write(np.ascontiguousarray(frame.picture.bgr()[::2, ::2]), frame.time_s)
    camera = "[[camera]]\nname = 'light'\nsource = 'light.mp4'\nloop = true"
    (folder / "config.toml").write_text(f"web.port = 0\nevents.clear_s = 1\n{camera}")
    flags = ["--detector", options.detector, *(["--model", options.model] if options.model else [])]
    command = [*SURVEIL, "watch", "--web", *flags]
    log = folder / "log"
    with log.open("w") as file, running(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=file) as watch:
        wait_for(lambda: "event 1 started" in log.read_text(), 300)
        yield psutil.Process(watch.pid), log


def memory(options: argparse.Namespace) -> None:
    """Resident memory of all its processes, with a viewer asking for the page's data every five seconds."""
    minute_s, sizes = 1 if options.quick else 60, []
    with tempfile.TemporaryDirectory() as name, light_watch(options, Path(name)) as (watch, log):
        link, start = re.findall(r"Web view: (\S+)", log.read_text())[0], time.monotonic()
        for minutes in (3, 10, 20, 30):
            while (left_s := start + minutes * minute_s - time.monotonic()) > 0:
                for page in ("state", "cameras/0.jpg"):
                    urllib.request.urlopen(link.replace("?", f"{page}?")).read()
                time.sleep(min(left_s, 5))
            sizes.append(sum(process.memory_info().rss for process in [watch, *watch.children()]) / 1e6)
            print(f"memory: {sizes[-1]:.1f} MB after {minutes * minute_s} s", flush=True)
        events = log.read_text().count("started")
    print(f"memory: {sizes[-1] / sizes[0] - 1:+.1%} over {events} events (target: within 10%)")


def main() -> None:
    parts = {part.__name__: part for part in (delay, cameras, viewers, alerts, memory)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts), default=list(parts)[:-1])
    parser.add_argument("--quick", action="store_true", help="only check that it runs")
    parser.add_argument("--clip", type=Path, default=DOORWAY)
    parser.add_argument("--cameras", type=int, default=16)
    parser.add_argument("--detector", default="people")
    parser.add_argument("--model", type=lambda text: Path(text).resolve())
    options = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    for name in options.parts:
        parts[name](options)


if __name__ == "__main__":
    main()
