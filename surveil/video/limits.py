"""What every input file must be, checked before a decoder sees it."""

import os
import re
import stat
from pathlib import Path

from surveil.core.secrets import public_path, scheme_of
from surveil.errors import InputError

MAX_PIXELS = 64_000_000
TOO_LARGE = f"the picture has more than {MAX_PIXELS // 1_000_000} megapixels. Scale it down first."
# A file with one of these endings is named if it cannot be read. Others have to prove that they are video.
VIDEO = re.compile(
    r"\.(h?26[45]|3g[2p]|asf|avi|dav|divx|dv|flv|hevc|m2ts|m[24]v|mjpe?g|mkv|mov|mp4|mpe?g|m?ts"
    r"|mxf|ogv|vob|webm|wmv)"
)


def as_file(source: str | os.PathLike[str]) -> Path:
    """The path that a user gave. A stream's address is refused, with nothing of it quoted but its host."""
    if not isinstance(source, str | os.PathLike):
        raise InputError("Give the path of a file. For a webcam's number, use `surveil.watch`.")
    if (shown := public_path(source)) != os.fspath(source) or scheme_of(shown):
        raise InputError(f"{shown}: this is a stream. Use `surveil watch` for it.")
    return Path(source)


def check_readable(path: Path) -> None:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{path}: this is a folder, pipe or device. Give the path of a file.")
        path.open("rb").close()
    except FileNotFoundError as error:
        raise InputError(f"{path}: no such file. Check the path.") from error
    except OSError as error:
        raise InputError(f"{path}: cannot read the file: {error.strerror}.") from error
    if status.st_size == 0:
        raise InputError(f"{path}: the file is empty. Copy or export it again.")
