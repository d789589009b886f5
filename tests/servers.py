"""Real servers on loopback for the tests of live monitoring, and a way to wait for them."""

import contextlib
import json
import shutil
import socket
import subprocess
import threading
import time
from email.header import decode_header, make_header
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

PASSWORD = "s3cretPW"
MEDIAMTX = """
logLevel: error
rtmp: false
hls: false
webrtc: false
srt: false
rtspTransports: [tcp]
rtspAddress: 127.0.0.1:{port}
authInternalUsers:
- user: cam
  pass: {password}
  permissions: [{{action: publish}}, {{action: read}}]
paths:
  all_others:
"""


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.03)
    return value


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def running(command, port=None, **options):
    process = subprocess.Popen([str(word) for word in command], stdin=subprocess.DEVNULL, **options)
    try:
        if port:
            wait_for(lambda: listens(port))
        yield process
    finally:
        process.kill()
        process.wait()


def rtsp_server(folder, port):
    config = folder / "mediamtx.yml"
    config.write_text(MEDIAMTX.format(port=port, password=PASSWORD))
    return running([program("mediamtx"), config], port, cwd=folder)


def rtsp_url(port, path="cam", password=PASSWORD):
    return f"rtsp://cam:{password}@127.0.0.1:{port}/{path}"


def publishing(clip, url):
    loop = ["-v", "quiet", "-re", "-stream_loop", "-1", "-i", clip]
    return running([program("ffmpeg"), *loop, "-c", "copy", "-f", "rtsp", "-rtsp_transport", "tcp", url])


@contextlib.contextmanager
def http_server(handler, port=0):
    quiet = type("Quiet", (handler,), {"log_message": lambda *_: None})
    with ThreadingHTTPServer(("127.0.0.1", port), quiet) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextlib.contextmanager
def webhook_receiver(statuses=(), port=0):
    """Yields its port and the list of (path, headers, body) that it has been sent."""
    posts, statuses = [], list(statuses)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            posts.append((self.path, self.headers, body))
            self.send_response(statuses.pop(0) if statuses else 204)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    with http_server(Handler, port) as server:
        yield server.server_port, posts


@contextlib.contextmanager
def ntfy_server(published=None):
    """Yields its port and the list of (message, attachment).

    With an attachment, ntfy takes the message from a header.
    """
    published = [] if published is None else published

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body, header = self.rfile.read(int(self.headers["Content-Length"])), self.headers["X-Message"]
            message = header and str(make_header(decode_header(header))).replace("\\n", "\n")
            published.append((message, body) if header else (json.loads(body)["message"], None))
            self.send_response(200)
            self.send_header("Content-Length", "2")
            self.end_headers()
            self.wfile.write(b"{}")

    with http_server(Handler) as server:
        yield server.server_port, published
