"""Tells people, through any service that Apprise knows."""

import json
import logging
import re
from datetime import datetime
from typing import NamedTuple
from urllib.parse import urlencode

import apprise
from apprise.attachment.memory import AttachMemory
from apprise.plugins.email import NotifyEmail

from surveil.alerts.addresses import parse_receiver_address
from surveil.alerts.alert import MAX_RETRY_DELAY_S, Alert, Health, describe_http_failure, is_permanent_failure
from surveil.config.settings import Notify
from surveil.core.secrets import expand
from surveil.errors import UsageError

TRIES_WITH_PICTURE = 3
MENTION = re.compile(r"@(?=everyone|here|channel|all|room)|(?<=<)[@!]")
# Apprise gives the HTTP status only in its warnings. ntfy appends two digits of its own, as in error=40301.
STATUS_CODE = re.compile(r"\b(?:(?:error|status) ?[=:]|HTTP) ?([345]\d\d)(?:\d\d)?\b")
# An SMTP reply code is only in Apprise's debug log, as the text of smtplib's exception: (550, b'...').
SMTP_REPLY_CODE = re.compile(r"^Socket Exception: .*?\(([45]\d\d), b?['\"]")
SMTP_PARTIAL_REFUSAL = re.compile(r"^SMTP recipient \S+ was refused: ([45]\d\d)")  # The others accepted it.
SMTP_LOGIN_FAILURES = (530, 534, 535)
UNKNOWN_FAILURE = "it cannot be reached, or refuses the message. Check its url"


class SendResult(NamedTuple):
    problem: str | None = None
    """`None` if the message was sent."""
    is_permanent: bool = False
    may_concern_image: bool = False
    """Whether the attachment could be the cause of `problem`."""


class NotifySender:
    """`web_url` is where the web app is reached, if links to it are wanted."""

    max_retry_delay_s = MAX_RETRY_DELAY_S

    def __init__(self, settings: Notify, web_url: str | None) -> None:
        self._own_name, self._web_url = settings.name, web_url
        self.name, self.health = f"notify:{settings.name}", Health(f'The receiver "{settings.name}"')
        # Apprise's log quotes the address. Only its own capture handlers may receive it.
        apprise.logger.propagate = False
        apprise.logger.setLevel(logging.DEBUG)
        # Without its logos, which phones would fetch from a third party.
        asset = apprise.AppriseAsset(app_id="surveil", app_desc="surveil", app_url="", async_mode=False)
        asset.image_url_mask = asset.image_url_logo = ""
        url = expand(settings.url.get_secret_value(), f'url of the receiver "{settings.name}"').strip()
        try:
            service = parse_receiver_address(url, asset)
        except ValueError as error:
            raise UsageError(f'url of the receiver "{settings.name}": {error}.') from None
        self._apprise = apprise.Apprise(service, asset=asset)
        self.takes_pictures = settings.picture and service.attachment_support
        self._is_smtp = isinstance(service, NotifyEmail)
        self._attempt_count = 0

    def wants(self, alert: Alert) -> bool:
        return alert.people is None or self._own_name in alert.people

    def deliver(self, alert: str, picture: bytes | None) -> bool:
        self._attempt_count += 1
        result = self._send(alert, picture)
        if picture and self._should_send_without_image(result):
            result = self._send(alert, None)
        self.health.report(result.problem)
        if is_done := result.problem is None or result.is_permanent:
            self._attempt_count = 0
        return is_done

    def close(self) -> None:
        self._apprise.clear()

    def _should_send_without_image(self, result: SendResult) -> bool:
        """A service may refuse only the attachment. Without a status, that looks like an outage."""
        return result.may_concern_image and (result.is_permanent or self._attempt_count >= TRIES_WITH_PICTURE)

    def _send(self, alert: str, picture: bytes | None) -> SendResult:
        # Users' names are only in the body, which Apprise escapes once it is told that this is plain text.
        result = self._apprise.notify(
            self._message(json.loads(alert)),
            "surveil",
            body_format=apprise.NotifyFormat.TEXT,
            attach=picture and AttachMemory(picture, "alert.jpg", "image/jpeg"),
            log_level=logging.DEBUG if self._is_smtp else logging.WARNING,
        )
        if result:
            return SendResult()
        messages = [entry.message for entry in result.logs()]
        return _parse_smtp_failure(messages) if self._is_smtp else _parse_http_failure(messages)

    def _message(self, alert: dict[str, str]) -> str:
        time = datetime.fromisoformat(alert["time"])
        lines = [MENTION.sub("\\g<0>\N{ZERO WIDTH SPACE}", alert["text"]), f"{time:%a %d %b, %H:%M:%S}"]
        if self._web_url and alert["kind"] == "rule_started":
            moment = urlencode({"camera": alert["camera"], "at": int(time.timestamp())})
            lines.append(f"{self._web_url.rstrip('/')}/history?{moment}")
        return "\n".join(lines)


def _parse_http_failure(log_messages: list[str]) -> SendResult:
    if (status_code := _find_last_code(STATUS_CODE, log_messages)) is None:
        return SendResult(UNKNOWN_FAILURE, may_concern_image=True)
    return SendResult(
        describe_http_failure(status_code),
        is_permanent=is_permanent_failure(status_code),
        may_concern_image=status_code not in (401, 429),
    )


def _parse_smtp_failure(log_messages: list[str]) -> SendResult:
    if reply_code := _find_last_code(SMTP_PARTIAL_REFUSAL, log_messages):
        # A retry would duplicate the message for the recipients that accepted it.
        return SendResult(f"it refused one recipient with SMTP status {reply_code}", is_permanent=True)
    if (reply_code := _find_last_code(SMTP_REPLY_CODE, log_messages)) is None:
        return SendResult(UNKNOWN_FAILURE, may_concern_image=True)
    is_permanent = reply_code >= 500
    consequence = ", so the alert was discarded" if is_permanent else ""
    return SendResult(
        f"it answered with SMTP status {reply_code}{consequence}",
        is_permanent=is_permanent,
        may_concern_image=is_permanent and reply_code not in SMTP_LOGIN_FAILURES,
    )


def _find_last_code(pattern: re.Pattern[str], log_messages: list[str]) -> int | None:
    codes = [int(code) for message in log_messages for code in pattern.findall(message)]
    return codes[-1] if codes else None
