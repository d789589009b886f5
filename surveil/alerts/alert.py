"""What receivers are told."""

import json
import logging
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal, Protocol

AlertKind = Literal[
    "event_started",
    "event_ended",
    "rule_started",
    "rule_ended",
    "camera_offline",
    "camera_online",
    "camera_overloaded",
    "camera_keeping_up",
    "disk_low",
    "disk_ok",
    "test",
]
SENT = ("kind", "text", "camera", "time", "peak_count", "duration_s", "clip", "rule", "id")
MAX_RETRY_DELAY_S = 300.0  # Services ban an IP address that repeats failing requests quickly.

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Alert:
    kind: AlertKind
    text: str
    camera: str | None = None
    time: datetime = field(default_factory=lambda: datetime.now(UTC))
    peak_count: int | None = None
    duration_s: float | None = None
    clip: str | None = None
    rule: str | None = None
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    picture: bytes | None = None
    programs: bool = True
    """Whether it is for the webhook and MQTT."""
    people: tuple[str, ...] | None = ()
    """The `[[notify]]` receivers that it is for. `None` is all of them."""

    def to_json(self) -> str:
        time = self.time.astimezone().isoformat(timespec="seconds")
        return json.dumps({name: getattr(self, name) for name in SENT} | {"time": time})


Send = Callable[[Alert], None]


class Receiver(Protocol):
    name: str
    """What the outbox knows it by."""
    takes_pictures: bool
    max_retry_delay_s: float
    health: Health

    def wants(self, alert: Alert) -> bool: ...

    def deliver(self, alert: str, picture: bytes | None) -> bool:
        """One try, with the alert as JSON. True if it is done with: delivered, or refused for good."""

    def close(self) -> None: ...


def is_permanent_failure(status_code: int) -> bool:
    """Return whether a request that got this HTTP status would fail again if repeated unchanged."""
    return 300 <= status_code < 500 and status_code not in (408, 429)


def describe_http_failure(status_code: int) -> str:
    consequence = ", so the alert was discarded" if is_permanent_failure(status_code) else ""
    return f"it answered with status {status_code}{consequence}"


class Health:
    """Logs when a receiver fails and when it works again, and not each try between."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.problem: str | None = None

    def report(self, problem: str | None) -> None:
        if problem and problem != self.problem:
            log.warning("%s failed: %s.", self.name, problem)
        elif self.problem and not problem:
            log.info("%s works again.", self.name)
        self.problem = problem
