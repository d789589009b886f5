"""Reads config.toml. The file of that name in the repository is the annotated example."""

import difflib
import itertools
import os
import re
import tomllib
import typing
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from surveil.config.settings import Config, names_file
from surveil.core.invisible import describe_character, is_invisible, reveal_invisible
from surveil.core.secrets import public_path
from surveil.errors import UsageError

DEFAULT_FILE = Path("config.toml")
MAX_BYTES = 1_000_000
CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")
PATH_KEYS = ("recordings", "model", "certificate", "key", "source", "sources", "name_time")
LOGIN_KEYS = ("username", "password", "token", "edit_token")
TOML_ESCAPES = {
    "\b": r"\b as a backspace",
    "\t": r"\t as a tab",
    "\n": r"\n as a newline",
    "\f": r"\f as a form feed",
    "\r": r"\r as a carriage return",
}

Place = tuple[int | str, ...]


def load_config(path: Path | None, detectors: Iterable[str]) -> Config:
    """The settings in `path`, or else in the working folder's config.toml, or else the defaults."""
    file = path or DEFAULT_FILE
    return config_from(read_text(file) if path or file.exists() else "", file, detectors)


def config_from(text: str, path: Path, detectors: Iterable[str]) -> Config:
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        if (character := error.doc[error.pos : error.pos + 1]) and is_invisible(character):
            raise UsageError(
                f"{path}: line {error.lineno}, column {error.colno} has the invisible character "
                f"{describe_character(character)}, which is not valid TOML. Delete it, or type a plain space."
            ) from None
        raise UsageError(
            f'{path}: this is not valid TOML: {error}. Write each setting once, as key = 0.5, true or "text" '
            "in straight quotes, and a Windows path in single quotes: 'C:\\videos'."
        ) from None
    _check_escapes(table, path)
    for holder, key in _paths(table):
        holder[key] = str(path.parent / os.path.expanduser(holder[key]))  # noqa: PTH111 - Path's may raise.
    config = parse_config(table, detectors, f"{path}: ")
    config._file = path.absolute()
    return config


def parse_config(table: dict[str, Any], detectors: Iterable[str], origin: str = "") -> Config:
    try:
        return Config.model_validate(table, context=list(detectors))
    except ValidationError as error:
        raise UsageError("\n".join(origin + reveal_invisible(line) for line in _explain(error))) from None


def read_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise UsageError(f"{path}: over {MAX_BYTES:,} characters is too long for a config file.")
        return text
    except OSError as error:
        raise UsageError(f"{public_path(path)}: cannot read the config file: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError(f'{path}: the file is not UTF-8. Save it again with the encoding "UTF-8".') from None


def _check_escapes(table: dict[str, Any], config_path: Path) -> None:
    """Reject control characters in paths, patterns and logins, without quoting what may hold a password."""
    for location, value in _walk_strings(table):
        key = next(part for part in reversed(location) if isinstance(part, str))
        if key in LOGIN_KEYS and CONTROL_CHARACTER.search(value):
            raise UsageError(
                f"{config_path}: {_name(location)} contains a control character. In double quotes, TOML "
                "reads a backslash as the start of an escape. Write the value in single quotes."
            )
        if key in PATH_KEYS and (match := CONTROL_CHARACTER.search(value)):
            escape = TOML_ESCAPES.get(match[0], "a backslash as the start of an escape")
            raise UsageError(
                f"{config_path}: {_name(location)} contains the control character U+{ord(match[0]):04X}. "
                f"In double quotes, TOML reads {escape}. Write a Windows path in single quotes: 'D:\\temp'."
            )


def _walk_strings(value: object, location: Place = ()) -> Iterator[tuple[Place, str]]:
    if isinstance(value, str):
        yield location, value
    elif isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _walk_strings(child, (*location, key))


def _paths(table: dict[str, Any]) -> Iterator[tuple[dict[str, Any], str]]:
    """The settings that are paths. They count from the file's folder, wherever the command is run."""
    cameras = table["camera"] if isinstance(table.get("camera"), list) else []
    places = [
        (table, "recordings"),
        (table.get("detector"), "model"),
        *itertools.product([table.get("web")], ("certificate", "key")),
    ]
    for holder, key in [*places, *itertools.product(cameras, ("model", "certificate", "source"))]:
        value = holder.get(key) if isinstance(holder, dict) else None
        if isinstance(holder, dict) and isinstance(value, str) and (key != "source" or names_file(value)):
            yield holder, key


def _explain(error: ValidationError) -> Iterator[str]:
    problems = error.errors()
    for problem in problems:
        place, kind = problem["loc"], problem["type"]
        if any(other["loc"][: len(place)] == place != other["loc"] for other in problems) and place:
            continue  # A list is also "too short" once a bad item has been left out of it.
        reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "It should").rstrip(".")
        if kind == "extra_forbidden":
            yield f"unknown key {_name(place)}. {_suggestion(place)}"
        elif kind == "missing":
            yield f"{_name(place)} is missing or incomplete. Add it."
        elif kind == "tuple_type" and len(place) == 1:
            yield f"write [[{place[0]}]] with double brackets, once for each {place[0]}."
        elif kind == "model_type":
            yield f'"{place[0]}" is a section. Write [{place[0]}] on its own line, and its keys below it.'
        else:
            yield (f"bad value for {_name(place)}. {reason}." if place else f"{reason}.").replace("?.", "?")


def _name(place: Place) -> str:
    """Such as `"min_score" in [detector]`, or `"points" in [[zone]] number 2`."""
    section, *rest = place
    if not rest:
        return f'"{section}"'
    if isinstance(rest[0], str):
        return f'"{rest[0]}" in [{section}]'
    entry = f"[[{section}]] number {rest[0] + 1}"
    return f'"{rest[1]}" in {entry}' if rest[1:] else entry


def _sections() -> dict[str, list[str]]:
    """The keys of each section; those above the first are under ""."""
    sections = {"": list(Config.model_fields)}
    for name, field in Config.model_fields.items():
        model = (typing.get_args(field.annotation) or [field.annotation])[0]
        if isinstance(model, type) and issubclass(model, BaseModel):
            sections[name] = list(model.model_fields)
    return sections


def _suggestion(place: Place) -> str:
    sections, key = _sections(), str(place[-1])
    keys = sections[str(place[0]) if len(place) > 1 else ""]
    if close := difflib.get_close_matches(key.lower(), keys, n=1, cutoff=0.7):
        return f'Did you mean "{close[0]}"?'
    for section, others in sections.items():
        if key in others:
            return f"It belongs in [{section}]." if section else "It belongs above the first section."
    return f"The keys here are: {', '.join(keys)}."
