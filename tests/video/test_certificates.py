"""Cameras over TLS, on loopback. Whatever a server reads after the handshake may hold the password."""

import contextlib
import socketserver
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler

import av
import pytest
from servers import http_server, program

from surveil.config.settings import Camera
from surveil.errors import InputError, UsageError
from surveil.video.cameras import Address


def certificate(folder, name, *more):
    key, path = folder / f"{name}.key", folder / f"{name}.pem"
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", path]
    subprocess.run(
        [program("openssl"), *request, "-subj", "/CN=ipcam", *more], check=True, capture_output=True
    )
    return path


@contextlib.contextmanager
def camera(path, answer=b""):
    context, requests = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    context.load_cert_chain(path, path.with_suffix(".key"))

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with contextlib.suppress(OSError), context.wrap_socket(self.request, server_side=True) as secure:
                if request := secure.recv(4096):
                    requests.append(request)
                    secure.sendall(answer)

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.server_address[1], requests
        server.shutdown()


def try_to_open(scheme, port, trusted=None, path="x"):
    settings = Camera(name="door", source=f"{scheme}://me:pw@127.0.0.1:{port}/{path}", certificate=trusted)
    with pytest.raises((InputError, av.FFmpegError)) as failure:  # No server here sends video.
        Address.of(settings).open()
    return str(failure.value)


secure = pytest.mark.parametrize("scheme", ["https", "rtsps", "rtmps"])
FOR_LOOPBACK = ("-addext", "subjectAltName=IP:127.0.0.1")


@secure
@pytest.mark.parametrize("pinned", [False, True])
def test_a_false_certificate_gets_no_request(tmp_path, scheme, pinned):
    true = certificate(tmp_path, "true", *FOR_LOOPBACK) if pinned else None
    with camera(certificate(tmp_path, "false", *FOR_LOOPBACK)) as (port, requests):
        assert ("impostor" if pinned else 'set certificate = "FILE"') in try_to_open(scheme, port, true)
    assert not requests


@secure
@pytest.mark.parametrize("names", [(), FOR_LOOPBACK, ("-addext", "subjectAltName=IP:192.0.2.64")])
def test_a_cameras_own_certificate_can_be_trusted_whatever_name_it_has(tmp_path, scheme, names):
    with camera(own := certificate(tmp_path, "own", *names)) as (port, requests):
        try_to_open(scheme, port, own)
    assert requests


@pytest.mark.parametrize(("names", "trusted"), [(FOR_LOOPBACK, True), ((), False)])
def test_the_systems_authorities_are_trusted_for_the_right_name(tmp_path, monkeypatch, names, trusted):
    monkeypatch.setenv("SSL_CERT_FILE", str(path := certificate(tmp_path, "authority", *names)))
    with camera(path) as (port, requests):
        try_to_open("https", port)
    assert bool(requests) == trusted


def test_an_https_playlist_is_refused_before_its_http_segment_is_requested(tmp_path):
    trusted, segment_paths = certificate(tmp_path, "trusted", *FOR_LOOPBACK), []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            segment_paths.append(self.path)
            self.send_error(404)

    with http_server(Handler) as server:
        segment_url = f"http://127.0.0.1:{server.server_port}/a.ts"
        playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{segment_url}\n#EXT-X-ENDLIST\n"
        response = f"HTTP/1.1 200 OK\r\nContent-Length: {len(playlist)}\r\n\r\n{playlist}"
        with camera(trusted, response.encode()) as (port, playlist_requests):
            try_to_open("https", port, trusted, "a.m3u8")
    assert playlist_requests and not segment_paths


@pytest.mark.parametrize(("content", "cause"), [(None, "cannot read"), (b"0\x82", "PEM form")])
def test_a_bad_certificate_file_is_refused_at_the_start(tmp_path, content, cause):
    if content:
        (tmp_path / "a.pem").write_bytes(content)
    with pytest.raises(UsageError, match=cause):
        Address.of(Camera(name="door", source="https://127.0.0.1/", certificate=tmp_path / "a.pem"))


def test_an_outage_reason_has_the_certificate_name_without_its_directory(tmp_path):
    trusted = certificate(tmp_path, "trusted")
    with camera(certificate(tmp_path, "other")) as (port, _):
        message = try_to_open("https", port, trusted)
    assert "trusted.pem" in message and str(tmp_path) not in message
