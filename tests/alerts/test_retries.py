"""What the outbox does when an HTTP service or SMTP server refuses an alert."""

import contextlib
import email
import email.policy
import json
import logging
from http.server import BaseHTTPRequestHandler

import pytest
from servers import PASSWORD, free_port, http_server, wait_for

from surveil.alerts import outbox
from surveil.alerts.alert import Alert
from surveil.alerts.notify import NotifySender
from surveil.alerts.webhook import WebhookSender
from surveil.config.settings import Notify, Retention

SENDERS = {
    "ntfy": lambda port: NotifySender(Notify(name="phone", url=f"ntfy://127.0.0.1:{port}/{PASSWORD}"), None),
    "json": lambda port: NotifySender(Notify(name="phone", url=f"json://127.0.0.1:{port}/{PASSWORD}"), None),
    "webhook": lambda port: WebhookSender(f"http://127.0.0.1:{port}/{PASSWORD}"),
}


@contextlib.contextmanager
def run_service(status_codes):
    """Answers with each of `status_codes` in ntfy's format, then with 200. Yields the port and the bodies."""
    bodies, remaining_codes = [], iter(status_codes)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(status_code := next(remaining_codes, 200))
            self.end_headers()
            self.wfile.write(json.dumps({"code": status_code * 100 + 1, "error": PASSWORD}).encode())

    with http_server(Handler) as server:
        yield server.server_port, bodies


@pytest.fixture
def delays(monkeypatch):
    """The delays that the outbox requests. It does not wait for them."""
    requested_delays, wait_for_next = [], outbox._Queue._wait_for_next

    def record_delay(queue, delay_s):
        requested_delays.append(delay_s)
        return wait_for_next(queue, 0)

    monkeypatch.setattr(outbox._Queue, "_wait_for_next", record_delay)
    return requested_delays


def send_alerts(sender, texts, image=None):
    with contextlib.closing(sender), outbox.Outbox([sender], [], Retention()) as alert_outbox:
        for text in texts:
            alert_outbox.send(Alert("test", text, picture=image, people=None))
        wait_for(lambda: not alert_outbox._waiting())


@pytest.mark.parametrize("service", SENDERS)
@pytest.mark.parametrize(
    ("status_code", "expected_attempts"), [(400, 1), (401, 1), (403, 1), (408, 2), (429, 2), (503, 2)]
)
def test_only_a_transient_failure_is_retried_and_the_status_is_logged(
    delays, caplog, service, status_code, expected_attempts
):
    with run_service([status_code]) as (port, bodies):
        send_alerts(SENDERS[service](port), ["first", "second"])
    assert [b"first" in body for body in bodies] == [True] * expected_attempts + [False]
    [warning] = [
        message
        for name, level, message in caplog.record_tuples
        if name.startswith("surveil") and level == logging.WARNING
    ]
    assert f"status {status_code}" in warning and PASSWORD not in warning
    assert ("discarded" in warning) == (expected_attempts == 1)


@pytest.mark.parametrize("service", ["ntfy", "webhook"])
@pytest.mark.parametrize(("status_code", "alert_count"), [(429, 2), (403, 14)])
def test_the_delay_doubles_to_five_minutes_and_a_success_resets_it(delays, service, status_code, alert_count):
    with run_service([status_code] * 12) as (port, _):
        send_alerts(SENDERS[service](port), ["alert"] * alert_count)
    assert delays[:14] == [0, 0.5, 1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300, 0]


@pytest.mark.parametrize(
    ("status_codes", "expected_has_image"),
    [([413], [True, False]), ([401], [True]), ([429] * 3, [True] * 4), ([500] * 3, [True] * 3 + [False])],
)
def test_an_alert_whose_image_is_refused_is_sent_as_text(delays, status_codes, expected_has_image):
    with run_service(status_codes) as (port, bodies):
        send_alerts(SENDERS["ntfy"](port), ["alert"], image=b"jpeg")
    assert [body == b"jpeg" for body in bodies] == expected_has_image


@contextlib.contextmanager
def run_smtp_server(command, reply_codes):
    """Answers `command` with each of `reply_codes`, then accepts. Yields the address and the messages."""
    controller, smtp = pytest.importorskip("aiosmtpd.controller"), pytest.importorskip("aiosmtpd.smtp")
    messages, remaining_codes = [], iter(reply_codes)

    def get_refusal(current_command):
        reply_code = next(remaining_codes, None) if current_command == command else None
        return reply_code and f"{reply_code} {PASSWORD}"

    def authenticate(server, session, envelope, mechanism, credentials):
        refusal = get_refusal("AUTH")
        return smtp.AuthResult(success=not refusal, handled=False, message=refusal)

    class Handler:
        async def handle_MAIL(self, server, session, envelope, address, options):
            if refusal := get_refusal("MAIL"):
                return refusal
            envelope.mail_from = address
            return "250 OK"

        async def handle_RCPT(self, server, session, envelope, address, options):
            if refusal := get_refusal("RCPT"):
                return refusal
            envelope.rcpt_tos.append(address)
            return "250 OK"

        async def handle_DATA(self, server, session, envelope):
            if refusal := get_refusal("DATA"):
                return refusal
            messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    server = controller.Controller(
        Handler(),
        "127.0.0.1",
        free_port(),
        authenticator=authenticate,
        auth_require_tls=False,
        auth_exclude_mechanism=["LOGIN"],  # After a refusal, smtplib would try this second mechanism.
    )
    server.start()
    try:
        query = "from=a@shop.test&to=b@shop.test&mode=insecure"
        yield f"mailto://me:{PASSWORD}@127.0.0.1:{server.port}?{query}", messages
    finally:
        server.stop()


def summarise_emails(messages):
    """Return each message's alert text, and whether it has an attachment."""
    return [
        (
            "first" if "first" in message.get_body().get_content() else "second",
            bool(list(message.iter_attachments())),
        )
        for message in messages
    ]


@pytest.mark.parametrize(
    ("command", "reply_code"),
    [("AUTH", 535), ("MAIL", 553), ("RCPT", 550), ("DATA", 554), ("AUTH", 454), ("RCPT", 450), ("DATA", 451)],
)
def test_only_a_transient_smtp_failure_is_retried(delays, caplog, command, reply_code):
    with run_smtp_server(command, [reply_code]) as (address, messages):
        send_alerts(NotifySender(Notify(name="mail", url=address), None), ["first", "second"])
    is_permanent = reply_code >= 500
    assert [text for text, _ in summarise_emails(messages)] == ["first", "second"][is_permanent:]
    warning = next(message for name, _, message in caplog.record_tuples if name.startswith("surveil"))
    assert f"SMTP status {reply_code}" in warning and PASSWORD not in warning
    assert ("discarded" in warning) == is_permanent


@pytest.mark.parametrize(
    ("command", "reply_code", "options", "expected_emails"),
    [
        ("DATA", 552, "", [("first", False)]),
        ("AUTH", 535, "", []),
        ("RCPT", 550, "&cc=c@shop.test", [("first", True)]),
    ],
)
def test_a_refused_email_is_resent_as_text_only_if_the_image_may_be_the_cause(
    delays, command, reply_code, options, expected_emails
):
    with run_smtp_server(command, [reply_code]) as (address, messages):
        send_alerts(NotifySender(Notify(name="mail", url=address + options), None), ["first"], image=b"jpeg")
    assert summarise_emails(messages) == expected_emails
