"""Flags that several commands share. Imports nothing heavy, so that `--help` is quick."""

import functools
import math
import re
from collections.abc import Callable
from fractions import Fraction
from pathlib import Path
from typing import Any

import click

from surveil.core.limits import MAX_WORKERS, SMALLEST_MIN_SIZE
from surveil.detectors.registry import DETECTORS


def parse_aspect(text: str) -> Fraction:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)[:/x](\d+(?:\.\d+)?)", text.strip())
    if match and float(match[2]) > 0 and 0.1 <= float(match[1]) / float(match[2]) <= 10:
        return Fraction(match[1]) / Fraction(match[2])
    raise ValueError(f'"{text}" is not the shape of a picture. Write width:height, such as 16:9.')


def parse_track(text: str) -> tuple[int, int]:
    if match := re.fullmatch(r"([0-9]{1,15}):([0-9]{1,15})", text.strip()):
        return int(match[1]), int(match[2])
    raise ValueError(f'"{text}" is not a track. Write RUN:TRACK, such as 3:17, from `surveil export tracks`.')


def _parse_score(text: str) -> float:
    if math.isfinite(score := float(text)) and 0 <= score <= 1:
        return score
    raise ValueError(f"{text} is not a score. Give a number from 0 to 1.")


rotate_option = click.option(
    "--rotate",
    type=click.Choice([0, 90, 180, 270]),
    default=0,
    help="Turn the picture clockwise, for a camera that is mounted sideways or upside down.",
)


def _flag(*names: str, **settings: Any) -> click.Option:
    return click.Option(names, **settings)


_PATH = click.Path(path_type=Path, readable=False)
_CONFIG = _flag("--config", type=_PATH, metavar="FILE", help="Settings. [default: ./config.toml, if there]")
_RECORDINGS = _flag(
    "--recordings", type=_PATH, metavar="DIR", help="Where results are kept. [default: recordings]"
)
_WORKERS = _flag(
    "--workers",
    type=click.IntRange(1, MAX_WORKERS),
    metavar="N",
    help="Worker processes. [default: one a core]",
)
_DETECTOR = [
    _flag("--detector", "name", type=click.Choice(list(DETECTORS)), help="[default: people]"),
    _flag("--model", type=_PATH, help="A folder from `surveil train`, or the ONNX file of yolo or yunet."),
    _flag("--paper/--no-paper", default=None, help="Use only the paper's stages, without the verifier."),
    _flag(
        "--min-size",
        type=click.IntRange(min=SMALLEST_MIN_SIZE),
        metavar="PX",
        help="Height of the smallest to find. [default: 32 for people, 24 for faces, 20 for heads]",
    ),
    _flag("--min-score", type=_parse_score, metavar="0..1", help="The lowest score that is reported."),
]


def configured(
    *, recordings: bool = False, detector: bool = False, workers: bool = False
) -> Callable[[click.Command], click.Command]:
    """Adds `--config` and the chosen groups of flags. The command gets `config`, with the flags applied.

    @configured(recordings=True)
    @click.command()
    def command(config: Config) -> None: ...
    """
    general = [*[_RECORDINGS] * recordings, *[_WORKERS] * workers]
    detection = _DETECTOR if detector else []

    def decorate(command: click.Command) -> click.Command:
        callback = command.callback
        assert callback is not None

        @functools.wraps(callback)
        def with_config(config: Path | None, **arguments: Any) -> Any:
            from surveil.config.loading import load_config

            def take(flags: list[click.Option]) -> dict[str, Any]:
                values = {str(flag.name): arguments.pop(str(flag.name)) for flag in flags}
                return {name: value for name, value in values.items() if value is not None}

            loaded = load_config(config, DETECTORS)
            changes = {**take(general), "detector": loaded.detector.overridden(**take(detection))}
            return callback(config=loaded.model_copy(update=changes), **arguments)

        command.callback = with_config
        command.params += [*detection, *general, _CONFIG]
        return command

    return decorate
