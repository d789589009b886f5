import http.client
import json
import socket
import ssl
import subprocess
import urllib.request
from pathlib import Path
from urllib.parse import quote, quote_plus, urlsplit

import pytest
from servers import program, wait_for
from standin import visitor, write_clip
from starlette.responses import PlainTextResponse
from watching import mjpeg_camera, watching

from surveil.config.settings import Web
from surveil.errors import UsageError
from surveil.ui.web.server import serve

NAME = '<img src=x onerror="document.title=1">'


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("web")
    (folder / "clips").mkdir()
    clip = write_clip(folder / "clips" / "event-0001.mp4", visitor((0, 4)), 4)
    with mjpeg_camera() as camera:
        cameras = {NAME: {"source": str(clip), "loop": True}, "yard": camera.url}
        with watching(
            folder / "out",
            cameras,
            events={"max_s": 2},
            web={"port": 0, "names": ["shop.test"], "metrics": True},
        ) as monitor:
            link = monitor.serve().view
            wait_for(lambda: all(source.events > 2 for source in monitor.board.sources))
            yield urlsplit(link), monitor


def get(site, path, token=True, **headers):
    link, _ = site
    connection = http.client.HTTPConnection(link.netloc, timeout=60)
    connection.request("GET", f"{path}?{link.query}" if token else path, headers=headers)
    response = connection.getresponse()
    return response.status, response.read()


def a_clip(site):
    return "/" + next(event["clip"] for event in json.loads(get(site, "/state")[1])["events"][::-1])


def test_everything_needs_the_token_and_a_known_host(site):
    assert site[0].hostname == "127.0.0.1"
    for path in ["/", "/state", "/cameras/0.jpg", "/metrics", a_clip(site)]:
        assert get(site, path)[0] == get(site, path, Host="shop.test:80")[0] == 200
        assert get(site, path, token=False)[0] == get(site, f"{path}?token=%C3%A9", token=False)[0] == 403
        assert get(site, path, Host="localhost.rebound.test")[0] == 400


@pytest.mark.parametrize(
    "path", ["index.sqlite", "../clips/event-0001.mp4", "%2e%2e/clips/event-0001.mp4", "%00"]
)
def test_only_our_clips_are_served(site, path):
    assert get(site, f"/clips/{path}")[0] == 404


def test_prometheus_can_give_the_token_as_a_bearer(site):
    from prometheus_client.parser import text_string_to_metric_families

    text = get(site, "/metrics", token=False, Authorization=f"Bearer {site[0].query[6:]}")[1].decode()
    families = text_string_to_metric_families(text)
    values = {(s.name, s.labels.get("camera")): s.value for family in families for s in family.samples}
    assert values["surveil_in_view", NAME] == values["surveil_camera_up", "yard"] == 1
    assert values["surveil_frames_analysed_total", "yard"] > 10


def test_viewers_that_never_read_hold_nothing_up(site):
    link, monitor = site
    request = f"GET /cameras/0.jpg?{link.query} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()
    with socket.socket() as viewer:
        viewer.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        viewer.connect((link.hostname, link.port))
        viewer.sendall(request * 200)
        before = monitor.board.frames
        wait_for(lambda: monitor.board.frames > before + 20)
        assert get(site, "/cameras/1.jpg")[1].startswith(b"\xff\xd8")


@pytest.mark.parametrize("command", [["serve"], ["watch", "--web", "--duration", "1"]])
def test_a_failed_bind_exits_with_a_status_that_systemd_restarts(cli, squares, command):
    write_clip(Path("door.mp4"), visitor(), 1)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        camera = '[[camera]]\nname = "door"\nsource = "door.mp4"'
        Path("config.toml").write_text(f"workers = 1\nweb.port = {port}\n{camera}")
        result = cli(*command)
    assert result.exit_code == 1 and f"port {port}" in result.stderr


def test_the_systemd_unit_restarts_after_every_failure():
    unit = (Path(__file__).parents[2] / "docs/surveil.service").read_text()
    assert "Restart=on-failure" in unit.splitlines() and "RestartPreventExitStatus" not in unit


def test_configured_tokens_are_not_printed_and_may_hold_any_character():
    token = "a+b&c%20 é#/=hunter2"
    with serve(PlainTextResponse("in"), Web(port=0, token=token, edit_token="x+y" * 4)) as links:
        site = urlsplit(links.view), None
        assert "hunter2" not in links.lines() and not links.edit
        for typed in (quote(token), quote_plus(token), "x+y" * 4):
            assert get(site, f"/?token={typed}", token=False) == (200, b"in")
        assert get(site, "/", token=False, Authorization=f"Bearer {token}".encode())[0] == 200


def test_https(tmp_path):
    files = {"certificate": tmp_path / "web.pem", "key": tmp_path / "web.key"}
    with pytest.raises(UsageError, match="cannot be used"), serve(None, Web(port=0, **files)):
        pass
    made = "req -x509 -newkey rsa:2048 -nodes -subj /CN=web -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [program("openssl"), *made.split(), "-out", files["certificate"], "-keyout", files["key"]],
        check=True,
        capture_output=True,
    )
    with serve(PlainTextResponse("in"), Web(port=0, **files)) as links:
        answer = urllib.request.urlopen(
            links.view, context=ssl.create_default_context(cafile=files["certificate"])
        )
        assert answer.read() == b"in" and "Secure" in answer.headers["Set-Cookie"]


def test_recent_events_are_in_the_order_in_which_they_began(site):
    starts = [event["start"] for event in json.loads(get(site, "/state")[1])["events"]]
    assert len(starts) > 3 and starts == sorted(starts, reverse=True)


def test_in_chromium_pictures_move_and_a_stale_one_is_marked(site, browser):
    link, _ = site
    page, asked, errors = browser.new_page(), [], []
    page.on("request", lambda request: asked.append(urlsplit(request.url)))
    page.on("pageerror", errors.append)
    page.goto(link.geturl())
    canvas = page.locator("canvas").first
    wait_for(lambda: canvas.evaluate("canvas => canvas.width") == 320)
    first = canvas.evaluate("canvas => canvas.toDataURL()")
    wait_for(lambda: canvas.evaluate("canvas => canvas.toDataURL()") != first)
    assert page.locator("figcaption b").all_inner_texts() == [NAME, "yard"] and "token" not in page.url
    page.route("**/cameras/1.jpg*", lambda route: route.abort())
    wait_for(lambda: page.locator(".state").all_inner_texts() == ["live", "stale"])
    page.route("**/state*", lambda route: route.abort())
    wait_for(lambda: page.locator(".state").all_inner_texts() == ["stale", "stale"])
    page.click("nav >> text=History")
    for name in (NAME, "yard"):  # One clip is copied, and one encoded.
        page.locator(".card", has_text=name).first.click()
        wait_for(lambda: page.locator("video").evaluate("v => v.videoWidth == 320 && v.currentTime > 1"))
        page.keyboard.press("Escape")
    assert page.locator("img[onerror]").count() == 0 and not errors
    assert {url.netloc for url in asked if url.scheme != "data"} == {link.netloc}
    page.close()
