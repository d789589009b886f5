"""Decides what to watch, from the command line and the config."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from pydantic import SecretStr

from surveil.config.settings import Camera, Config
from surveil.core.limits import MAX_CAMERAS
from surveil.detectors.spec import DetectorSpec
from surveil.errors import UsageError
from surveil.video.cameras import Address


class Source(NamedTuple):
    name: str
    address: Address
    spec: DetectorSpec


def choose_sources(config: Config, words: Sequence[str]) -> list[Source]:
    """Each word is a configured camera's name or a source. With none: every camera, or else the webcam."""
    for name, uses in Counter(camera.name for camera in config.camera).items():
        if uses > 1:
            raise UsageError(f'Two cameras in the config are named "{name}". Give each its own name.')
    if len(words) > MAX_CAMERAS:
        raise UsageError(f"{len(words)} sources are too many. One command watches up to {MAX_CAMERAS}.")
    configured = {camera.name: camera for camera in config.camera}
    sources: dict[str, Source] = {}
    for number, word in enumerate(words or configured or ["0"], 1):
        camera = configured.get(word) or Camera(name=f"source {number}", source=SecretStr(word))
        address = Address.of(camera)
        name = camera.name if word in configured else _name_of(address, config) or camera.name
        if name in sources and (
            name in configured or (address.kind != "file" and address == sources[name].address)
        ):
            continue  # It was given twice.
        if name in sources:
            name = f"{name} ({number})"
        own = camera.model_dump(include={"model", "paper", "min_size", "min_score"})
        sources[name] = Source(
            name, address, DetectorSpec.of(config.detector.overridden(name=camera.detector, **own))
        )
    return list(sources.values())


def _name_of(address: Address, config: Config) -> str:
    """A configured camera that is given by its address is still that camera."""
    for camera in config.camera if address.kind == "stream" else ():
        with suppress(UsageError):
            if Address.of(camera).label == address.label:
                return camera.name
    return address.label
