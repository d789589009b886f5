"""Knows a file, or a folder's frames, by what they hold."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from surveil.errors import InputError
from surveil.store.database import Database


def sha256_of(database: Database, path: Path, files: Sequence[Path], remember: bool) -> str:
    """Reads them only if they have changed since the index last did."""
    try:
        # The change time gives away a file that was swapped for one of the same size and date.
        statuses = [
            (each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in map(Path.stat, files or [path])
        ]
        stamp = " ".join(str(sum(column)) for column in zip(*statuses, strict=True))
        if known := database.value(
            "SELECT sha256 FROM hashes WHERE path = ? AND stamp = ?", os.fsencode(path), stamp
        ):
            return known
        whole = hashlib.sha256()
        for part in files or [path]:
            with part.open("rb") as file:
                hashlib.file_digest(file, lambda: whole)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path and its permissions.") from error
    if remember:
        database.put("hashes", (os.fsencode(path), stamp, whole.hexdigest()))
    return whole.hexdigest()
