"""Rules, from the frame to the phone."""

import email
import email.policy
import io
import logging
import subprocess
import tomllib
from pathlib import Path

import cv2
import numpy as np
import pytest
from prometheus_client import generate_latest
from servers import PASSWORD, free_port, ntfy_server, program, wait_for, webhook_receiver
from standin import write_clip
from stored import rows
from watching import mjpeg_camera, watching

from surveil.alerts import announcer
from surveil.alerts.alert import Alert
from surveil.alerts.metrics import BoardCollector
from surveil.alerts.notify import NotifySender
from surveil.config.settings import Notify
from surveil.core.status import Board, SourceStatus, State

CONFIG = """
[[zone]]
name = "<b>till"
points = [[0, 0], [0.45, 0], [0.45, 1], [0, 1]]
[[line]]
name = "door"
points = [[0.5, 0], [0.5, 1]]
[[rule]]
name = "Queue & wait"
zone = "<b>till"
for_s = 0.5
notify = ["phone"]
[[rule]]
name = "Came in"
line = "door"
direction = "in"
notify = []
[[notify]]
name = "phone"
url = "ntfy://127.0.0.1:{port}/topic"
[[notify]]
name = "other"
url = "ntfy://127.0.0.1:{port}/other"
"""


def test_watch_sends_what_export_alerts_says_it_would_have(cli, tmp_path):
    clip = write_clip(Path("a.mp4"), lambda t: [(250 - 70 * t, 100, 32)] * (t < 3.3), 6)
    with ntfy_server() as (port, published), webhook_receiver() as (hook, posts):
        Path("config.toml").write_text(config := CONFIG.format(port=port))
        settings = tomllib.loads(config) | {
            "webhook": {"url": f"http://127.0.0.1:{hook}"},
            "web": {"url": "https://shop.test/", "token": PASSWORD},
        }
        with watching(tmp_path / "recordings", {"Front door": clip}, **settings) as monitor:
            monitor.running.result(60)
    [(message, picture)], [door] = published, monitor.board.sources
    assert message.startswith("Queue & wait: 1 person in <b>till for 0.5 s at Front door.")
    assert "\nhttps://shop.test/history?camera=Front+door&at=" in message and PASSWORD not in message
    assert cv2.imdecode(np.frombuffer(picture, np.uint8), 1).shape == (240, 320, 3)
    assert door.lines == {"door": {"in": 1, "out": 0}}
    sent = {
        body["rule"]: (body["duration_s"], body["peak_count"])
        for *_, body in posts
        if body["kind"] == "rule_ended"
    }
    stored = {
        row["rule"]: (round(float(row["end_s"]) - float(row["start_s"]), 1), int(row["peak_count"]))
        for row in rows(cli("export", "alerts"))
    }
    assert sent == stored and len(sent) == 2


def test_without_rules_events_and_a_long_outage_are_told_and_an_outage_is_not_nobody(tmp_path, monkeypatch):
    monkeypatch.setattr(announcer, "PEOPLE_AFTER_S", 0.5)
    with ntfy_server() as (port, published), mjpeg_camera() as camera:
        phone = [{"name": "phone", "url": f"ntfy://127.0.0.1:{port}/topic", "picture": False}]
        with watching(tmp_path / "a", {"door": camera.url}, notify=phone, events={"max_s": 1}) as monitor:
            wait_for(lambda: monitor.board.sources[0].events > 2)
        assert [(message.split("\n")[0], picture) for message, picture in published] == [
            ("Someone is there: 1 person in view at door.", None)
        ]
        with watching(
            tmp_path / "b",
            {"door": camera.url},
            notify=phone,
            rule=[{"name": "Unmanned", "at_most": 0, "for_s": 2}],
        ) as monitor:
            wait_for(lambda: monitor.board.sources[0].analysed.total > 12)
            camera.stalled = True
            wait_for(lambda: len(published) == 2)
            camera.stalled = False
            wait_for(lambda: len(published) == 3)
    assert "has been offline" in published[1][0] and "back online" in published[2][0] and len(published) == 3


def test_e_mail_carries_the_picture_and_names_as_text():
    controller = pytest.importorskip("aiosmtpd.controller")
    letters = []

    class Handler:
        async def handle_DATA(self, server, session, envelope):
            letters.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    (server := controller.Controller(Handler(), "127.0.0.1", free_port())).start()
    sender = NotifySender(
        Notify(
            name="mail", url=f"mailto://127.0.0.1:{server.port}?from=a@shop.test&to=b@shop.test&format=html"
        ),
        None,
    )
    assert sender.deliver(Alert("rule_started", "<script>x</script>\r\nBcc: c@shop.test").to_json(), b"jpeg")
    server.stop()
    [letter] = letters
    assert "&lt;script&gt;" in letter.get_body(["html"]).get_content() and not letter["Bcc"]
    assert [part.get_content() for part in letter.iter_attachments()] == [b"jpeg"]


@pytest.fixture
def root_log():
    """What reaches the root logger. `caplog` also has the records of loggers that do not propagate."""
    handler = logging.StreamHandler(io.StringIO())
    logging.root.addHandler(handler)
    yield handler.stream
    logging.root.removeHandler(handler)


def test_check_sends_a_test_and_never_shows_an_address(cli, root_log):
    receiver = "[[notify]]\nname='{}'\nurl='{}'\n".format
    with ntfy_server() as (port, published):
        Path("config.toml").write_text(
            receiver("good", f"ntfy://127.0.0.1:{port}/a")
            + receiver("dead", f"ntfy://me:{PASSWORD}@127.0.0.1:{free_port()}/{PASSWORD}")
        )
        assert cli("check").exit_code == 0 and not published
        output = cli("check", "--notify")
    assert (
        output.exit_code == 1
        and '"good": a test was sent' in output.stdout
        and '"dead": FAILED' in output.stdout
    )
    Path("config.toml").write_text(receiver("odd", f"nosuch://{PASSWORD}"))
    assert (refused := cli("check")).exit_code == 2 and len(published) == 1
    assert PASSWORD not in output.output + refused.output + root_log.getvalue()


def test_promtool_accepts_the_metrics(tmp_path):
    door = SourceStatus(
        'a"b', State.LIVE, zones={"till": 2}, lines={"door": {"in": 3}}, rules={"Queue": True}
    )
    text = generate_latest(BoardCollector(Board("watch", tmp_path, (door,))))
    assert b'zone="till"} 2.0' in text and b'line="door"} 3.0' in text and b'rule="Queue"} 1.0' in text
    subprocess.run([program("promtool"), "check", "metrics"], input=text, check=True)
