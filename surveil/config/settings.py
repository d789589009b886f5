"""The sections of config.toml."""

import difflib
import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, SecretStr, ValidationInfo, field_validator, model_validator

from surveil.config.section import Section
from surveil.config.shapes import Name, Shapes
from surveil.core.limits import MAX_CAMERAS, MAX_WORKERS, SMALLEST_MIN_SIZE
from surveil.core.name_times import pattern_regex
from surveil.core.secrets import public_address

MAX_RECEIVERS = 32
WEBCAM = re.compile(r"[0-9]+|/dev/video\d+|/dev/v4l/.+")


def names_file(source: str) -> bool:
    """Whether a camera's source, as written, is the path of a file."""
    return not (WEBCAM.fullmatch(source.strip()) or "://" in source or "${" in source)


def _is_known(name: str, info: ValidationInfo) -> str:
    if info.context and name not in info.context:
        *others, last = map(repr, info.context)
        raise ValueError(f"It should be {', '.join(others)} or {last}")
    return name


def _is_time_pattern(pattern: str) -> str:
    pattern_regex(pattern)
    return pattern


DetectorName = Annotated[str, AfterValidator(_is_known)]
"""Checked against the names that are given as the context of the validation."""


class Camera(Section):
    """One `[[camera]]`. A detector setting that is left out comes from `[detector]`."""

    name: str = Field(min_length=1, max_length=80)
    source: SecretStr
    username: str | None = None
    password: SecretStr | None = None
    certificate: Path | None = None
    transport: Literal["tcp", "udp"] = "tcp"
    webcam_size: str | None = Field(default=None, pattern=r"^\d+x\d+$")
    webcam_fps: float | None = Field(default=None, gt=0)
    loop: bool = False
    rotate: Literal[0, 90, 180, 270] = 0
    detector: DetectorName | None = None
    model: Path | None = None
    paper: bool | None = None
    min_size: int | None = Field(default=None, ge=SMALLEST_MIN_SIZE)
    min_score: float | None = Field(default=None, ge=0, le=1)

    @field_validator("source", "password", mode="before")
    @classmethod
    def _number_as_text(cls, value: object) -> object:
        return str(value) if type(value) is int else value


class Clips(Section):
    enabled: bool = True
    pre_roll_s: float = Field(default=3.0, ge=0, le=30)
    snapshots: bool = True
    min_free_mb: float = Field(default=500, ge=0)


class Web(Section):
    host: str = "127.0.0.1"
    port: int = Field(default=8470, ge=0, le=65535)
    names: tuple[str, ...] = ()
    token: SecretStr | None = None
    edit_token: SecretStr | None = None
    certificate: Path | None = None
    key: Path | None = None
    metrics: bool = False
    url: str | None = Field(default=None, pattern=r"^https?://[^\s?#@]+$")


class Webhook(Section):
    url: SecretStr | None = None


class Notify(Section):
    name: Name
    url: SecretStr
    picture: bool = True


class Mqtt(Section):
    host: str | None = None
    port: int | None = Field(default=None, ge=1, le=65535)
    tls: bool = False
    username: str | None = None
    password: SecretStr | None = None
    topic: str = Field(default="surveil", pattern=r"^[^#+\x00]+$")
    discovery_topic: str = Field(default="homeassistant", pattern=r"^[^#+\x00]*$")
    picture: bool = False

    @field_validator("host")
    @classmethod
    def _is_bare(cls, host: str | None) -> str | None:
        if host is not None and not re.fullmatch(
            r"[\w-]{1,63}(\.[\w-]{1,63})*\.?|[0-9a-fA-F.]*(:[0-9a-fA-F.]*){2,}", host
        ):
            raise ValueError(
                "Give only the broker's name or IP address; port, username and password have keys"
            )
        return host


class DetectorSettings(Section):
    name: DetectorName | None = None
    model: Path | None = None
    paper: bool = False
    min_size: int | None = Field(default=None, ge=SMALLEST_MIN_SIZE)
    min_score: float | None = Field(default=None, ge=0, le=1)

    def is_for(self, name: str) -> bool:
        """Whether they name this detector, or name none and give a model of it."""
        if self.name or not self.model:
            return name == self.name
        return os.path.isfile(self.model / f"{name}.npz")  # noqa: PTH113 - Path's may raise.

    def overridden(self, **changes: Any) -> Self:
        """With each setting that is not `None` replaced. Another detector does not inherit the model."""
        changes = {key: value for key, value in changes.items() if value is not None}
        if "name" in changes and not self.is_for(changes["name"]):
            changes.setdefault("model", None)
        return self.model_copy(update=changes)


class Retention(Section):
    max_age_days: float | None = Field(default=None, gt=0)
    max_size_gb: float | None = Field(default=None, gt=0)


class EventSettings(Section):
    clear_s: float = Field(default=2.0, gt=0, le=3600)
    max_s: float = Field(default=300.0, ge=1, le=86400)


class OverlaySettings(Section):
    enabled: bool = True
    max_height: int = Field(default=720, ge=120, le=4320)


class Config(Shapes):
    recordings: Path = Path("recordings")
    workers: int = Field(default=0, ge=0, le=MAX_WORKERS)
    exhaustive: bool = False
    name_time: Annotated[str, AfterValidator(_is_time_pattern)] | None = None
    detector: DetectorSettings = DetectorSettings()
    overlay: OverlaySettings = OverlaySettings()
    events: EventSettings = EventSettings()
    retention: Retention = Retention()
    clips: Clips = Clips()
    camera: tuple[Camera, ...] = Field(default=(), max_length=MAX_CAMERAS)
    web: Web = Web()
    webhook: Webhook = Webhook()
    mqtt: Mqtt = Mqtt()
    notify: tuple[Notify, ...] = Field(default=(), max_length=MAX_RECEIVERS)
    _file: Path | None = None

    @property
    def file(self) -> Path | None:
        """Where it was read from, or would have been."""
        return self._file

    @model_validator(mode="after")
    def _rules_name_what_there_is(self) -> Self:
        lines, zones = {line.name: line for line in self.line}, {zone.name: zone for zone in self.zone}
        for rule in self.rule:
            _check_named(rule.name, "zone", rule.zone, zones)
            _check_named(rule.name, "line", rule.line, lines)
            _check_named(
                rule.name, "direction", rule.direction, lines[rule.line].directions if rule.line else ()
            )
            for receiver in rule.notify or ():
                _check_named(rule.name, "receiver", receiver, [each.name for each in self.notify])
        return self


def _check_named(rule: str, kind: str, name: str | None, known: Collection[str]) -> None:
    if name is not None and name not in known:
        near = difflib.get_close_matches(name, known, 1)
        way_out = (
            f"Use one of: {', '.join(known)}"
            if known
            else f"Add it as [[{kind.replace('receiver', 'notify')}]]"
        )
        way_out = f'Did you mean "{near[0]}"?' if near else way_out
        raise ValueError(
            f'the rule "{rule}" names the {kind} "{public_address(name)}", but there is none. {way_out}'
        )
