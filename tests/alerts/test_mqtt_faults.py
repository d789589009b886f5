"""The causes of a failed MQTT connection, and daily totals that decrease."""

import contextlib
import json
import socketserver
import subprocess
import threading
import time
from datetime import date, datetime

import pytest
from servers import free_port, program, running, wait_for

from surveil.alerts import places
from surveil.alerts.alert import Alert
from surveil.alerts.entities import camera_entities, get_state_payloads
from surveil.alerts.mqtt import MqttSender
from surveil.config.settings import Mqtt
from surveil.config.shapes import Shapes
from surveil.core.status import Board, SourceStatus


def open_sender(port, tls=False):
    return contextlib.closing(MqttSender(Mqtt(host="127.0.0.1", port=port, tls=tls), None))


def get_connection_problem(port, tls=False):
    with open_sender(port, tls) as sender:
        return wait_for(lambda: sender.health.problem)


@pytest.fixture
def tls_broker(tmp_path):
    """Yields the port and the self-signed certificate."""
    port, certificate, key = free_port(), tmp_path / "broker.pem", tmp_path / "broker.key"
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", certificate]
    names = ["-subj", "/CN=broker", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([program("openssl"), *request, *names], check=True, capture_output=True)
    (config := tmp_path / "mosquitto.conf").write_text(
        f"user root\nlistener {port} 127.0.0.1\ncertfile {certificate}\nkeyfile {key}\n"
        "allow_anonymous true\nlog_dest none\n"
    )
    with running([program("mosquitto"), "-c", config], port):
        yield port, certificate


def test_a_closed_port_is_unreachable():
    assert "cannot be reached" in get_connection_problem(free_port())


@pytest.mark.parametrize(
    ("tls", "expected_cause"), [(False, "before it sent CONNACK"), (True, "TLS handshake")]
)
def test_a_server_that_closes_the_connection_is_reported(tls, expected_cause):
    with socketserver.TCPServer(("127.0.0.1", 0), socketserver.BaseRequestHandler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        problem = get_connection_problem(server.server_address[1], tls)
        server.shutdown()
    assert expected_cause in problem


def test_a_tls_broker_is_reported_without_tls_or_trust_and_works_with_both(tls_broker, monkeypatch):
    port, certificate = tls_broker
    assert "before it sent CONNACK" in get_connection_problem(port)
    assert "certificate is not trusted: self-signed" in get_connection_problem(port, tls=True)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with open_sender(port, tls=True) as sender:
        wait_for(lambda: sender.deliver(Alert("test", "text").to_json(), None))
    assert sender.health.problem is None


def test_last_reset_changes_at_midnight_and_not_with_a_recount(monkeypatch, zone):
    zone("Europe/Berlin")
    status = SourceStatus("door")
    evaluator = places.Places(Board("watch", ""), status, datetime.now, 2, None, None)
    evaluator.shapes = Shapes(line=[{"name": "gate", "points": [[0, 0], [1, 1]]}])

    def get_total(today, stored_count):
        monkeypatch.setattr(places, "date", type("FixedDate", (date,), {"today": lambda: today}))
        evaluator.earlier = time.mktime((2026, 3, 29, 12, 0, 0, 0, 0, -1)), {("gate", "in"): stored_count}
        evaluator.show()
        payloads = dict(
            pair for entity in camera_entities(status, False) for pair in get_state_payloads(entity)
        )
        return json.loads(payloads["line/gate/in/total"])

    assert get_total(date(2026, 3, 29), 9) == {"count": 9, "last_reset": "2026-03-29T00:00:00+01:00"}
    assert get_total(date(2026, 3, 29), 7) == {"count": 7, "last_reset": "2026-03-29T00:00:00+01:00"}
    assert get_total(date(2026, 3, 30), 7) == {"count": 0, "last_reset": "2026-03-30T00:00:00+02:00"}
