import base64
import contextlib
import json
import re
import socket
import subprocess
import sys

import pytest
from jinja2 import Template
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from servers import PASSWORD, free_port, program, running, wait_for, webhook_receiver

from surveil.alerts import outbox
from surveil.alerts.alert import Alert
from surveil.alerts.entities import slugs
from surveil.alerts.mqtt import MqttSender
from surveil.alerts.outbox import Outbox
from surveil.alerts.webhook import WebhookSender
from surveil.config.settings import Mqtt, Retention
from surveil.core.status import Board, SourceStatus, State
from surveil.errors import UsageError

ALERT = Alert("event_started", "Someone is at the door.", "door", peak_count=1)


@contextlib.contextmanager
def outbox_for(receiver):
    with contextlib.closing(receiver), Outbox([receiver], [], Retention()) as made:
        yield made


def test_a_webhook_gets_json_and_its_login():
    with (
        webhook_receiver() as (port, posts),
        outbox_for(WebhookSender(f"http://me:p%40ss@127.0.0.1:{port}/hook/ü x?key=a%20b")) as sender,
    ):
        sender.send(ALERT)
    [(path, headers, body)] = posts
    assert path == "/hook/%C3%BC%20x?key=a%20b"
    assert base64.b64decode(headers["Authorization"].split()[1]) == b"me:p@ss"
    assert (body["kind"], body["camera"], body["peak_count"], body["id"]) == (
        "event_started",
        "door",
        1,
        ALERT.id,
    )


@pytest.mark.parametrize(("status", "tries"), [(503, 2), (404, 1), (302, 1)])
def test_only_a_passing_failure_is_tried_again(status, tries, caplog):
    with (
        webhook_receiver([status]) as (port, posts),
        outbox_for(
            WebhookSender(f"http://me:{PASSWORD}@127.0.0.1:{port}/{PASSWORD}?token={PASSWORD}")
        ) as sender,
    ):
        sender.send(ALERT)
        sender.send(Alert("disk_low", "last"))
        wait_for(lambda: posts and posts[-1][2]["text"] == "last")
    assert len(posts) == tries + 1
    assert f"status {status}" in caplog.text
    assert PASSWORD not in caplog.text


def test_a_receiver_that_never_answers_holds_nothing_up_and_the_outbox_is_bounded(monkeypatch, caplog):
    monkeypatch.setattr(outbox, "CLOSE_S", 0.01)
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        outbox_for(WebhookSender(f"http://127.0.0.1:{silent.getsockname()[1]}/")) as sender,
    ):
        for number in range(outbox.MAX_WAITING + 5):
            sender.send(Alert("disk_low", str(number)))
        assert [
            json.loads(letter.alert)["text"] for letter in sender._waiting()[:: outbox.MAX_WAITING - 1]
        ] == ["5", "1004"]
    assert caplog.text.count("the oldest are lost") == 1


@pytest.mark.parametrize(
    "url",
    [
        f"ftp://127.0.0.1/{PASSWORD}",
        f"http://me:{PASSWORD}/x@127.0.0.1/",
        f"http://me:12/{PASSWORD}@127.0.0.1/",
        f"http://me:a@{PASSWORD}#1@127.0.0.1/",
        PASSWORD,
    ],
)
def test_a_bad_webhook_address_is_refused_without_being_quoted(url):
    with pytest.raises(UsageError) as refusal:
        WebhookSender(url)
    assert PASSWORD not in str(refusal.value)


def broker(folder, port):
    passwords = folder / "passwords"
    subprocess.run([program("mosquitto_passwd"), "-b", "-c", passwords, "me", PASSWORD], check=True)
    config = folder / "mosquitto.conf"
    # Started by root, it would otherwise become a user who cannot read this folder.
    config.write_text(f"user root\nlistener {port} 127.0.0.1\npassword_file {passwords}\nlog_dest none\n")
    return running([program("mosquitto"), "-c", config], port)


class Seen(dict):
    def __init__(self):
        self.every = []

    def add(self, topic, payload):
        self[topic] = payload
        self.every.append((topic, payload))


@contextlib.contextmanager
def subscriber(port):
    seen = Seen()
    client = Client(CallbackAPIVersion.VERSION2)
    client.username_pw_set("me", PASSWORD)
    client.on_connect = lambda *_: client.subscribe("#")
    client.on_message = lambda _, __, message: seen.add(
        message.topic, message.payload.decode(errors="replace")
    )
    client.connect("127.0.0.1", port)
    client.loop_start()
    yield seen
    client.disconnect()
    client.loop_stop()


def test_mqtt_describes_itself_and_survives_a_broker_that_comes_late_and_restarts(tmp_path, monkeypatch):
    monkeypatch.setenv("MQTT_PASSWORD", PASSWORD)
    port, board = free_port(), Board("watch", tmp_path)
    [door] = board.sources = (SourceStatus("Front door/#1", State.LIVE, count=2, in_event=True),)
    sender = MqttSender(Mqtt(host="127.0.0.1", port=port, username="me", password="${MQTT_PASSWORD}"), board)
    with broker(tmp_path, port), subscriber(port) as seen:
        wait_for(lambda: seen.get("surveil/availability") == "online")
        config = json.loads(seen["homeassistant/sensor/surveil_front_door_1/count/config"])
        assert config["device"]["name"] == "Front door/#1"
        assert seen[config["state_topic"]] == "2"
        assert [seen[entry["topic"]] for entry in config["availability"]] == ["online", "online"]
        assert seen["surveil/front_door_1/occupancy"] == "ON"
        assert sender.deliver(ALERT.to_json(), None)
        assert json.loads(wait_for(lambda: seen.get("surveil/alerts")))["kind"] == "event_started"
    door.state = State.OFFLINE
    with broker(tmp_path, port), subscriber(port) as seen:
        wait_for(lambda: seen.get("surveil/availability") == "online")
        assert seen["surveil/front_door_1/availability"] == "offline"
        assert "homeassistant/binary_sensor/surveil/disk_low/config" in seen
        sender.close()
        wait_for(lambda: seen["surveil/availability"] == "offline")


def test_the_broker_says_offline_for_a_killed_sender(tmp_path):
    port = free_port()
    script = (
        "import time; from surveil.alerts.mqtt import *;"
        f"settings = Mqtt(host='127.0.0.1', port={port}, username='me', password='{PASSWORD}');"
        "MqttSender(settings, Board('', '')); time.sleep(600)"
    )
    with broker(tmp_path, port), subscriber(port) as seen:
        with running([sys.executable, "-c", script]):
            wait_for(lambda: seen.get("surveil/availability") == "online")
        wait_for(lambda: seen["surveil/availability"] == "offline")


def test_a_wrong_mqtt_password_says_so(tmp_path, caplog):
    port = free_port()
    with broker(tmp_path, port):
        settings = Mqtt(host="127.0.0.1", port=port, username="me", password="notThePW")
        sender = MqttSender(settings, Board("watch", tmp_path))
        wait_for(lambda: "Check username and password" in caplog.text)
        sender.close()
    assert "notThePW" not in caplog.text


def test_every_camera_has_a_topic_of_its_own():
    made = slugs(["Door", "a b", "a+b", "門", "庭"])
    assert made[0] == "door"
    assert len(set(made)) == 5


@pytest.mark.parametrize(
    ("name", "value"), [("ALL_PROXY", "socks://127.0.0.1:1"), ("SSL_CERT_FILE", "gone.pem")]
)
def test_settings_for_other_programs_do_not_stop_the_webhook(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with (
        webhook_receiver() as (port, posts),
        contextlib.closing(WebhookSender(f"http://127.0.0.1:{port}")) as sender,
    ):
        assert sender.deliver(ALERT.to_json(), None)
        assert wait_for(lambda: posts)[0][2]["kind"] == "event_started"


def watch_of(port, *names, configured=(), **settings):
    board = Board("watch", "", tuple(SourceStatus(name, State.LIVE) for name in names))
    return MqttSender(
        Mqtt(host="127.0.0.1", port=port, username="me", password=PASSWORD, **settings), board, configured
    )


def test_a_second_watch_leaves_the_first_online_and_a_removed_camera_leaves_home_assistant(tmp_path):
    with broker(tmp_path, port := free_port()), subscriber(port) as seen:
        with contextlib.closing(watch_of(port, "door", "old")) as first:
            with contextlib.closing(watch_of(port, "yard")) as second:
                wait_for(lambda: first._swept and second._swept)
            wait_for(lambda: seen["surveil/yard/availability"] == "offline")
            assert ("surveil/availability", "offline") not in seen.every and seen[
                "surveil/door/availability"
            ] == "online"
        wait_for(lambda: seen["surveil/availability"] == "offline")
        with contextlib.closing(watch_of(port, "door", configured=["yard"])):
            wait_for(lambda: not any(payload for topic, payload in seen.copy().items() if "old" in topic))
            assert (
                seen["homeassistant/sensor/surveil_yard/count/config"]
                and seen["surveil/yard/availability"] == "offline"
            )


def test_zones_lines_and_rules_are_entities_for_as_long_as_they_are_there(tmp_path):
    with (
        broker(tmp_path, port := free_port()),
        subscriber(port) as seen,
        contextlib.closing(watch_of(port, "door", picture=True)) as sender,
    ):
        [door] = sender._board.sources
        door.zones, door.lines, door.rules, door.alert_picture = (
            {"Till #1": 2},
            {"gate": {"in": 5, "out": 3}},
            {"Queue": True},
            b"jpeg",
        )
        wait_for(lambda: seen.get("surveil/door/picture") == "jpeg")
        configs = {
            topic: json.loads(payload)
            for topic, payload in seen.copy().items()
            if topic.startswith("homeassistant")
        }
        # Home Assistant's own pattern for a discovery topic.
        assert all(
            re.fullmatch(r"homeassistant/\w+/[a-zA-Z0-9_-]+/[a-zA-Z0-9_-]+/config", topic)
            for topic in configs
        )
        states = {
            each["name"]: seen[each.get("state_topic") or each["image_topic"]] for each in configs.values()
        }
        assert {
            "Till #1": "2",
            "Queue": "ON",
            "Last alert": "jpeg",
        }.items() <= states.items()
        total_config = configs["homeassistant/sensor/surveil_door/line-gate-in/config"]
        assert total_config["state_class"] == "total" and seen["surveil/door/line/gate/in"] == "5"
        total = json.loads(states["gate in today"])
        assert [
            Template(total_config[key]).render(value_json=total)
            for key in ("value_template", "last_reset_value_template")
        ] == ["5", door.day_start.isoformat()]
        door.zones, door.lines = {}, {}
        wait_for(lambda: seen["surveil/door/line/gate/in"] == seen[total_config["state_topic"]] == "")
        wait_for(
            lambda: (
                seen["homeassistant/sensor/surveil_door/zone-till_1/config"]
                == seen["surveil/door/zone/till_1"]
                == ""
            )
        )
