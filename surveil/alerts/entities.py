"""What MQTT shows of a board: each state's topic, and how Home Assistant is told of it."""

import json
import re
import zlib
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from surveil.config.settings import Mqtt
from surveil.core.status import SourceStatus

PROBLEM = {"device_class": "problem"}
COUNT = {"state_class": "measurement"}
# A recount can lower a daily total. With `total_increasing`, Home Assistant would take that for a new cycle.
DAILY_TOTAL = {
    "state_class": "total",
    "value_template": "{{ value_json.count }}",
    "last_reset_value_template": "{{ value_json.last_reset }}",
}


class Entity(NamedTuple):
    component: str
    key: str
    """Its topic, below its camera's."""
    name: str
    state: str | bytes | None
    details: dict[str, str]
    last_reset: datetime | None = None
    """The start of the period that a total covers."""

    @property
    def state_subtopic(self) -> str:
        """Home Assistant reads `last_reset` from the state's message, so a total has a JSON topic too."""
        return f"{self.key}/total" if self.last_reset else self.key


def get_state_payloads(entity: Entity) -> Iterator[tuple[str, str | bytes]]:
    """Yield each topic below the camera's, with its payload."""
    if entity.state is None:
        return
    yield entity.key, entity.state
    if entity.last_reset:
        total = {"count": int(entity.state), "last_reset": entity.last_reset.isoformat()}
        yield entity.state_subtopic, json.dumps(total)


def slugs(names: Sequence[str]) -> list[str]:
    """A distinct topic level for each name, in the letters that Home Assistant allows."""
    plain = [re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_") for name in names]
    return [
        slug
        if slug and name.isascii() and plain.count(slug) == 1
        else f"{slug}_{zlib.crc32(name.encode()):x}"
        for name, slug in zip(names, plain, strict=True)
    ]


def on_off(state: bool) -> str:
    return "ON" if state else "OFF"


def camera_entities(source: SourceStatus, picture: bool) -> Iterator[Entity]:
    yield Entity("sensor", "count", "Count", str(source.count), COUNT)
    yield Entity(
        "binary_sensor", "occupancy", "Occupancy", on_off(source.in_event), {"device_class": "occupancy"}
    )
    yield Entity("binary_sensor", "overloaded", "Overloaded", on_off(source.overloaded), PROBLEM)
    zones, lines, rules = source.zones, source.lines, source.rules
    day_start = source.day_start  # Read after `lines`: see `SourceStatus.day_start`.
    for slug, (name, count) in zip(slugs(list(zones)), zones.items(), strict=True):
        yield Entity("sensor", f"zone/{slug}", name, str(count), COUNT)
    for slug, (name, totals) in zip(slugs(list(lines)), lines.items(), strict=True):
        for way, (direction, total) in zip(slugs(list(totals)), totals.items(), strict=True):
            state = str(total) if source.has_totals else None
            yield Entity(
                "sensor", f"line/{slug}/{way}", f"{name} {direction} today", state, DAILY_TOTAL, day_start
            )
    for slug, (name, firing) in zip(slugs(list(rules)), rules.items(), strict=True):
        yield Entity("binary_sensor", f"rule/{slug}", name, on_off(firing), {})
    if picture:
        yield Entity("image", "picture", "Last alert", source.alert_picture, {"content_type": "image/jpeg"})


def discovery(settings: Mqtt, camera: list[str], device: str, entity: Entity) -> tuple[str, str]:
    """The topic and payload. `camera` is its slug, or empty for surveil's own entities."""
    topic, key = settings.topic.rstrip("/"), entity.key.replace("/", "-")
    node, base = "_".join([*slugs([topic]), *camera]), "/".join([topic, *camera])
    config = {
        "name": entity.name,
        "unique_id": f"{node}_{key}",
        "image_topic" if entity.component == "image" else "state_topic": f"{base}/{entity.state_subtopic}",
        "availability": [{"topic": f"{each}/availability"} for each in sorted({topic, base})],
        "availability_mode": "all",
        "device": {"identifiers": [node], "name": device, "model": "surveil"},
    }
    return f"{settings.discovery_topic}/{entity.component}/{node}/{key}/config", json.dumps(
        config | entity.details
    )
