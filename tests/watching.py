"""Runs `watch` with the stand-in detector, in this process or in its own, and reads what it stored."""

import contextlib
import sys
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler
from threading import Event

import av
import cv2
from servers import http_server, running, wait_for
from standin import SquareSpec, paint

from surveil.app.sources import choose_sources
from surveil.app.watch import Monitor
from surveil.config.settings import Config
from surveil.store.queries.reader import Reader


@contextlib.contextmanager
def watching(recordings, cameras, spec=None, file=None, **settings):
    """`cameras` maps each name to its source, or to its settings."""
    tables = [{"name": n, **(c if isinstance(c, dict) else {"source": str(c)})} for n, c in cameras.items()]
    config = Config(**{"recordings": recordings, "workers": 1, "camera": tables, **settings})
    config._file = file
    sources = [source._replace(spec=spec or SquareSpec()) for source in choose_sources(config, ())]
    stop = Event()
    with Monitor(config, sources) as monitor, ThreadPoolExecutor(1) as thread:
        monitor.running = thread.submit(monitor.run, None, stop.is_set)
        try:
            wait_for(lambda: len(monitor.cameras) == len(sources) or monitor.running.done())
            yield monitor
        finally:
            stop.set()
            monitor.running.result()


def watch_process(*words, before=(), **options):
    return running([*before, sys.executable, __file__, "watch", "--workers", 1, *words], **options)


def stored(recordings, what, name=None):
    """The `events`, `gaps`, `tracks` or `results` of one camera, or of all."""
    with Reader(recordings) as reader:
        return [row for run in reader.runs() if name in (None, run.name) for row in getattr(run, what)()]


def played(path):
    """A clip's frames, as (time, BGR picture)."""
    with av.open(str(path)) as clip:
        assert clip.streams.video[0].codec_context.name == "h264"
        return [(frame.time, frame.to_ndarray(format="bgr24")) for frame in clip.decode(video=0)]


def square_times(frames):
    return [time for time, image in frames if image.max() > 200]


@contextlib.contextmanager
def mjpeg_camera(squares=((100, 100, 32),)):
    """Ten pictures a second over HTTP. Set its `size`, or `stalled`, as it runs."""
    closing = Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            with contextlib.suppress(OSError):
                while not closing.wait(0.1):
                    if not self.server.stalled:
                        jpeg = cv2.imencode(".jpg", paint(squares, self.server.size))[1].tobytes()
                        head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                        self.wfile.write(head.encode() + jpeg + b"\r\n")

    with http_server(Handler) as server:
        server.size, server.stalled = (320, 240), False
        server.url = f"http://127.0.0.1:{server.server_port}/video"
        try:
            yield server
        finally:
            closing.set()


if __name__ == "__main__":
    from surveil.cli import main
    from surveil.detectors.spec import DetectorSpec

    DetectorSpec.of = lambda _: SquareSpec()
    main()
