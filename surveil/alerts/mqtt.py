"""Publishes states and alerts over MQTT, beside any other watch on the same topic."""

import json
import re
import ssl
import sys
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from paho.mqtt.client import Client, MQTTMessage, MQTTMessageInfo
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from surveil.alerts.alert import Alert, Health
from surveil.alerts.entities import (
    PROBLEM,
    Entity,
    camera_entities,
    discovery,
    get_state_payloads,
    on_off,
    slugs,
)
from surveil.config.settings import Mqtt
from surveil.core.secrets import expand
from surveil.core.status import Board, State

STATE_EVERY_S = 0.25
KEEPALIVE_S = 20
RETAINED_S = 1.5  # By this long after connecting, the broker has sent what it retains.
ANSWER_S = 3.0
WATCHES = "-watches"  # No camera's slug has a hyphen.
CAMERA_TOPIC = (
    r"/(\w+)/(?:count|occupancy|overloaded|availability|picture|(?:zone|rule)/\w+|line/\w+/\w+(?:/total)?)"
)

Payloads = dict[str, str | bytes]


class MqttSender:
    """A watch lists its cameras on a topic of its own, which a second connection's will clears.

    So each knows when it is the last to leave, and which cameras nobody has any more.
    """

    name, takes_pictures = "mqtt", False
    max_retry_delay_s = 10.0  # A retry only waits for the connection, and sends nothing until there is one.

    def __init__(self, settings: Mqtt, board: Board | None, configured: Sequence[str] = ()) -> None:
        self._settings, self._board, self._topic = settings, board, settings.topic.rstrip("/")
        self.health = Health(f"The MQTT broker at {settings.host}")
        sources = board.sources if board else ()
        names = list(dict.fromkeys([*configured, *(source.name for source in sources)]))
        slug = dict(zip(names, slugs(names), strict=True))
        self._cameras, self._configured = {slug[each.name]: each for each in sources}, set(slug.values())
        self._presence = f"{self._topic}/{WATCHES}/{uuid.uuid4().hex[:12]}"
        self._published: Payloads = {}
        self._held: dict[str, bytes] = {}
        """What the broker retains, as far as it concerns us."""
        self._connected_at, self._swept = 0.0, False
        self._has_connack = False
        self._sent: tuple[str, MQTTMessageInfo] | None = None
        self._closing, self._connected = threading.Event(), threading.Event()
        self._client = self._make_client(f"{self._topic}/availability" if board else None, "offline")
        self._client.on_connect, self._client.on_message = self._on_connect, self._on_message
        self._client.on_disconnect, self._client.on_connect_fail = self._on_disconnect, self._on_connect_fail
        self._clients = [self._client]
        self._thread = threading.Thread(target=self._publish_changes, name="mqtt", daemon=True)
        if board:
            self._clients.append(witness := self._make_client(self._presence, ""))
            witness.on_connect = self._announce
            self._thread.start()
        for client in self._clients:
            client.loop_start()

    def wants(self, alert: Alert) -> bool:
        return alert.programs

    def deliver(self, alert: str, picture: bytes | None) -> bool:
        """Once the client has it, it sends it again after each reconnection by itself."""
        if not self._connected.wait(ANSWER_S):
            return False
        if not self._sent or self._sent[0] != alert or self._sent[1].rc:
            self._sent = alert, self._client.publish(f"{self._topic}/alerts", alert, qos=1)
        return _has_left(self._sent[1])

    def close(self) -> None:
        self._closing.set()
        if self._board:
            self._thread.join()
            # A clean disconnection cancels the wills, so say it ourselves.
            others = self._other_watches()
            last: Payloads = {self._presence: ""}
            last |= {
                f"{self._topic}/{slug}/availability": "offline"
                for slug in set(self._cameras).difference(*others)
            }
            last |= {} if others else {f"{self._topic}/availability": "offline"}
            _has_left([self._client.publish(*each, qos=1, retain=True) for each in last.items()][-1])
        for client in self._clients:
            client.disconnect()
        for client in self._clients:
            client.loop_stop()

    def _make_client(self, will_topic: str | None, will: str) -> Client:
        client, settings = Client(CallbackAPIVersion.VERSION2), self._settings
        assert settings.host
        if settings.username is not None:
            password = settings.password and expand(
                settings.password.get_secret_value(), "[mqtt] password", allow_empty=True
            )
            username = expand(settings.username, "[mqtt] username", allow_empty=True)
            client.username_pw_set(username, password or None)
        if settings.tls:
            client.tls_set()
        if will_topic:
            client.will_set(will_topic, will, qos=1, retain=True)
        client.reconnect_delay_set(1, 10)
        client.connect_timeout = 3
        client.connect_async(settings.host, settings.port or (8883 if settings.tls else 1883), KEEPALIVE_S)
        return client

    def _on_connect(self, client: Client, _data: Any, _flags: Any, reason: ReasonCode, _more: Any) -> None:
        self._has_connack = True
        if reason.is_failure:
            self.health.report(f'it answered "{reason}". Check username and password in [mqtt]')
            return
        self.health.report(None)
        self._published, self._held = {}, {}  # The broker may have lost what it retained.
        self._connected_at = time.monotonic()
        if self._board:
            client.subscribe(f"{self._topic}/#")
        if self._board and self._settings.discovery_topic:
            client.subscribe(f"{self._settings.discovery_topic}/+/+/+/config")
        self._connected.set()

    def _on_connect_fail(self, *_: Any) -> None:
        # Paho passes no error, but calls this from the `except` block that caught it.
        self.health.report(_describe_connect_error(sys.exception()))

    def _on_disconnect(self, *_: Any) -> None:
        self._connected.clear()
        if not self._has_connack and not self._closing.is_set():
            self.health.report("the connection ended before it sent CONNACK. Check port and tls in [mqtt]")
        self._has_connack = False

    def _announce(self, client: Client, *_: Any) -> None:
        client.publish(self._presence, json.dumps(list(self._cameras)), qos=1, retain=True)

    def _on_message(self, client: Client, _data: Any, message: MQTTMessage) -> None:
        topic, payload = message.topic, bytes(message.payload)
        if (
            topic.startswith(f"{self._topic}/")
            or json.dumps(f"{self._topic}/availability").encode() in payload
        ):
            self._held[topic] = payload[: 1 << 12]
        if not payload:
            self._held.pop(topic, None)
        # Another watch has ended, and spoken for us too.
        if payload == b"offline" and self._published.get(topic) == "online" and not self._closing.is_set():
            client.publish(topic, "online", qos=1, retain=True)

    def _publish_changes(self) -> None:
        while not self._closing.wait(STATE_EVERY_S):
            is_known = all(source.has_totals for source in self._cameras.values())
            published, wanted = self._published, dict(self._states())
            gone = {topic: "" for topic, payload in published.items() if payload and topic not in wanted}
            for topic, payload in wanted.items() if self._connected.is_set() else ():
                if published.get(topic) != payload:
                    published[topic] = payload
                    self._client.publish(topic, payload, qos=1, retain=True)
            if is_known and self._connected.is_set() and time.monotonic() - self._connected_at > RETAINED_S:
                for topic, payload in (gone | dict(self._leftovers(wanted))).items():
                    published.pop(topic, None)
                    self._client.publish(topic, payload, qos=1, retain=True)
                self._swept = True

    def _states(self) -> Iterator[tuple[str, str | bytes]]:
        assert self._board
        disk = Entity(
            "binary_sensor", "disk_low", "Disk low", on_off(bool(self._board.disk_warning)), PROBLEM
        )
        yield from self._described([], "surveil", disk)
        for slug, source in self._cameras.items():
            for entity in camera_entities(source, self._settings.picture):
                yield from self._described([slug], source.name, entity)
            yield f"{self._topic}/{slug}/availability", "online" if source.state is State.LIVE else "offline"
        yield f"{self._topic}/availability", "online"

    def _described(self, camera: list[str], device: str, entity: Entity) -> Iterator[tuple[str, str | bytes]]:
        if self._settings.discovery_topic:
            yield discovery(self._settings, camera, device, entity)
        for subtopic, payload in get_state_payloads(entity):
            yield "/".join([self._topic, *camera, subtopic]), payload

    def _leftovers(self, wanted: Payloads) -> Iterator[tuple[str, str]]:
        """A camera that nobody watches is offline. At the start, what the config no longer has is removed."""
        held, watched = self._held.copy(), set().union(*self._other_watches())
        for topic, payload in held.items():
            match = re.fullmatch(re.escape(self._topic) + CAMERA_TOPIC, topic) or re.search(
                re.escape(json.dumps(self._topic)[:-1]) + r'/(\w+)/availability"',
                payload.decode(errors="replace"),
            )
            if (
                not match
                or topic in wanted
                or match[1] in watched
                or f"{self._topic}/{match[1]}/occupancy" not in held
            ):
                continue
            if not self._swept and (match[1] in self._cameras or match[1] not in self._configured):
                yield topic, ""
            elif payload == b"online":
                yield topic, "offline"

    def _other_watches(self) -> list[list[str]]:
        """The cameras of each."""
        return [
            re.findall(r"\w+", payload.decode(errors="replace"))
            for topic, payload in self._held.copy().items()
            if topic.startswith(f"{self._topic}/{WATCHES}/") and topic != self._presence
        ]


def _describe_connect_error(error: BaseException | None) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"its certificate is not trusted: {error.verify_message.rstrip('.')}. Set host in [mqtt] to "
            "a name in the certificate, and SSL_CERT_FILE to the PEM file of a private authority"
        )
    if isinstance(error, ssl.SSLError | ConnectionResetError):
        return "the TLS handshake failed. Check port and tls in [mqtt]"
    return f"it cannot be reached: {getattr(error, 'strerror', None) or 'timed out'}"


def _has_left(message: MQTTMessageInfo) -> bool:
    with suppress(RuntimeError, ValueError):  # Raised when there is no connection, or no room.
        message.wait_for_publish(ANSWER_S)
        return message.is_published()
    return False
