"""The report's folder. A new report replaces the files of the last one, and no others."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from surveil.errors import InputError
from surveil.store.folder import KEPT, MARKER, MEDIA, REPORT, create_private, numbered, size_of

PAGE = "index.html"
DRAFT = ".draft"
LOCK = ".lock"
SPARE_BYTES = 100 * 10**6  # A camera that is being watched needs the disk more.


class ReportFolder:
    """Collects the files of a report. Their names are relative, as the page links them."""

    def __init__(self, draft: Path, recordings: Path) -> None:
        self._draft, self._recordings = draft, recordings
        self.media = MEDIA + uuid.uuid4().hex[:6]
        """Its folder of pictures and clips.

        No two reports share one, so each is whole while it is replaced.
        """
        self.names: list[str] = []

    def new(self, name: str) -> Path:
        create_private(path := self._place(name))
        self.names.append(name)
        return path

    def write(self, name: str, content: bytes) -> str:
        self.new(name).write_bytes(content)
        return name

    def include(self, stored: str | None) -> str | None:
        """Copies a clip or snapshot. With a hard link, editing the report's file would alter the original."""
        if stored is None or not _stays_within(stored):
            return None
        source, target = self._recordings / stored, self._place(name := f"{self.media}/{numbered(stored)}")
        if target.exists():
            return name
        try:
            self.need(source.stat().st_size)
            create_private(target)
            source.copy(target)
        except FileNotFoundError:  # Retention has just removed it.
            target.unlink(missing_ok=True)
            return None
        self.names.append(name)
        return name

    def need(self, size: int) -> None:
        if shutil.disk_usage(self._draft).free < size + SPARE_BYTES:
            raise InputError(
                f"{self._draft.parent}: too little free space for the report. "
                "Write it to another disk with --out, or narrow it with --source, --from and --to."
            )

    def _place(self, name: str) -> Path:
        return _with_folders(self._draft, name)


@contextmanager
def report_folder(out: Path, recordings: Path, kept: bool) -> Iterator[ReportFolder]:
    """The last report stays as it is until the new one is whole.

    Retention leaves one that is `kept` alone.
    """
    out.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not size_of(out / MARKER) and {entry.name for entry in out.iterdir()} - {MARKER, DRAFT, LOCK}:
        raise InputError(f"{out}: this folder holds other files. Give a new or empty one with --out.")
    create_private(out / MARKER)
    with FileLock(out / LOCK, mode=0o600):
        shutil.rmtree(out / DRAFT, ignore_errors=True)
        (out / DRAFT).mkdir(mode=0o700)
        try:
            old = _listed(out)
            folder = ReportFolder(out / DRAFT, recordings)
            if kept and out.resolve() == (recordings / REPORT).resolve():
                folder.new(KEPT)
            yield folder
            _publish(out, old, folder.names)
        finally:
            shutil.rmtree(out / DRAFT, ignore_errors=True)


def _listed(out: Path) -> list[str]:
    """The marker lists the files of the last report."""
    names = (out / MARKER).read_text("utf-8").splitlines()
    return [name for name in names if _stays_within(name)]


def _publish(out: Path, old: list[str], new: list[str]) -> None:
    """The page is the last of the new files, and until it is moved the old one has all its pictures."""
    _list(out, old + new)
    for name in new:
        (out / DRAFT / name).replace(_with_folders(out, name))
    for name in (stale := set(old) - set(new)):
        (out / name).unlink(missing_ok=True)
    for folder in sorted({parent for name in stale for parent in Path(name).parents[:-1]}, reverse=True):
        with suppress(OSError):
            (out / folder).rmdir()
    _list(out, new)


def _list(out: Path, names: list[str]) -> None:
    create_private(draft := out / DRAFT / MARKER)
    draft.write_text("".join(f"{name}\n" for name in names), "utf-8")
    draft.replace(out / MARKER)


def _with_folders(root: Path, name: str) -> Path:
    path = root / name
    if not path.parent.is_dir():
        for folder in reversed(Path(name).parents[:-1]):  # `parents=True` would leave these open to all.
            (root / folder).mkdir(mode=0o700, exist_ok=True)
    return path


def _stays_within(name: str) -> bool:
    return bool(name) and not Path(name).anchor and ".." not in Path(name).parts
