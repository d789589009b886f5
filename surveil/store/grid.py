"""The images that `surveil grid` writes to the recordings directory, where users also keep their own.

The directory's marker file is a manifest, with a line "SHA256 NAME" for each image that was written.
"""

import hashlib
from pathlib import Path

from surveil.store.folder import GRID, MARKER, create_private, make_marked_folder, safe_stem


def save_grid_image(recordings: Path, source_name: str, png: bytes) -> Path:
    directory = make_marked_folder(recordings, GRID)
    path = directory / f"{safe_stem(source_name)}.png"
    with (directory / MARKER).open("a", encoding="utf-8") as manifest:
        manifest.write(f"{_format_entry(path, png)}\n")
    create_private(path)
    path.write_bytes(png)
    return path


def is_generated(path: Path) -> bool:
    """Whether `save_grid_image` wrote this file, and it has not been edited or replaced since."""
    entries = (path.parent / MARKER).read_text("utf-8", errors="replace").splitlines()
    is_listed = any(entry.partition(" ")[2] == path.name for entry in entries)
    return is_listed and _format_entry(path, path.read_bytes()) in entries


def _format_entry(path: Path, content: bytes) -> str:
    return f"{hashlib.sha256(content).hexdigest()} {path.name}"
