"""Writes changed shapes and rules into the config file, and leaves all else in it as it was typed."""

import codecs
import errno
import hashlib
import os
import shutil
import tempfile
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit

from surveil.config.shapes import Shapes
from surveil.errors import UsageError

PLACE = "_place"  # In an entry: where it stands in the file's list. A new one has none.

Entries = Mapping[str, Sequence[Mapping[str, Any]]]


def stamp_of(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def entries_of(text: str) -> dict[str, list[dict[str, Any]]]:
    """As they are typed, with no defaults filled in."""
    table = tomlkit.parse(text).unwrap()
    return {
        kind: [each | {PLACE: n} for n, each in enumerate(table.get(kind, []))]
        for kind in Shapes.model_fields
    }


def edited(text: str, entries: Entries) -> str:
    if others := set(entries) - set(Shapes.model_fields):
        raise UsageError(f'Only shapes and rules can be changed here, not "{min(others)}".')
    sections, added = _sections(text), []
    top = tomlkit.parse(sections[0])
    for kind, wanted in entries.items():
        inline: Any = top.get(kind)  # As in `zone = [{...}]`.
        places = [
            at for at, each in enumerate(sections) if at and isinstance(tomllib.loads(each).get(kind), list)
        ]
        count = len(places if inline is None else inline)
        kept = {each[PLACE]: each for each in wanted if each.get(PLACE) in range(count)}
        for place in reversed(range(count)):
            if inline is None:
                sections[places[place]] = _section(sections[places[place]], kind, kept.get(place))
            elif place in kept:
                _update(inline[place], _keys(kept[place]))
            else:
                del inline[place]
        for new in (_keys(each) for each in wanted if not any(each is own for own in kept.values())):
            if inline is None:
                added.append(lines_for({kind: [new]}))
            else:
                inline.append(new)
    return "\n".join(["".join([tomlkit.dumps(top), *sections[1:]]).rstrip("\n") + "\n", *added]).lstrip("\n")


def lines_for(entries: Entries) -> str:
    """To paste into the file."""
    return "\n".join(
        f"[[{kind}]]\n"
        + "".join(
            f"{tomlkit.key(key).as_string()} = {_value(value).as_string()}\n"
            for key, value in _keys(each).items()
        )
        for kind, own in entries.items()
        for each in own
    )


def write_config(path: Path, text: str) -> None:
    """All at once, keeping the file's mode, owner and line ends, and any symlink to it. Raises `OSError`."""
    path = path.resolve()
    old = path.read_bytes() if path.exists() else None
    if old is not None and not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    text = text.replace("\n", "\r\n") if old and b"\r\n" in old else text
    descriptor, name = tempfile.mkstemp(prefix=f".{path.name}.", dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(codecs.BOM_UTF8 * bool(old and old.startswith(codecs.BOM_UTF8)) + text.encode())
            file.flush()
            os.fsync(descriptor)
        if old is not None:
            if hasattr(os, "chown"):
                os.chown(name, path.stat().st_uid, path.stat().st_gid)
            shutil.copymode(path, name)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)


def _keys(entry: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in entry.items() if key != PLACE and value is not None}


def _value(value: Any) -> Any:
    if isinstance(value, dict) or (
        isinstance(value, list) and any(each is None or isinstance(each, dict) for each in value)
    ):
        raise UsageError("A shape or rule holds only texts, numbers and lists of them.")
    return tomlkit.item([_value(each) for each in value] if isinstance(value, list) else value)


def _update(table: Any, keys: dict[str, Any]) -> None:
    for key in set(table) - set(keys):
        del table[key]
    for key, value in keys.items():
        old = table.get(key)
        if isinstance(old, list) and isinstance(value, list) and len(old) == len(value):
            for at in (at for at in range(len(old)) if old[at] != value[at]):
                old[at] = _value(value[at])
        elif old != value:
            table[key] = _value(value)


def _sections(text: str) -> list[str]:
    """The keys at the top, and each table. Parsed whole, tables of one kind would be moved together."""
    sections = [""]
    for line in text.splitlines(keepends=True):
        with suppress(tomllib.TOMLDecodeError):  # Then the line is inside a list or a string.
            if line.lstrip().startswith("[") and tomllib.loads(sections[-1]) is not None:
                sections.append("")
        sections[-1] += line
    return sections


def _section(text: str, kind: str, entry: Mapping[str, Any] | None) -> str:
    """The comments after its last key are about what follows. They stay, and stay last."""
    lines = text.splitlines(keepends=True)
    end = 1 + max(at for at, line in enumerate(lines) if line.strip()[:1] not in ("", "#"))
    document: Any = tomlkit.parse("".join(lines[:end]).rstrip("\n") + "\n")
    if entry is not None:
        _update(document[kind][0], _keys(entry))
    return (tomlkit.dumps(document) if entry is not None else "") + "".join(lines[end:])
