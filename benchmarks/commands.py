"""Times each command and page that reads results, on results that are there already.

python benchmarks/commands.py FOLDER [FILTERS]

FOLDER holds `recordings`, and perhaps `config.toml`. `totals.py --keep` and `index.py --keep` make large
ones. Track 1:1 is ignored for a moment.
"""

import argparse
import re
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from measure import SURVEIL

from surveil.cli.export import TABLES

PATIENCE_S = 120
PAGES = "history", "totals", "totals?over=week", "totals.csv", "heat.jpg", "setup", "setup.json", "state"


def command_time(folder: Path, *words: str) -> str:
    """Start-up included."""
    started = time.perf_counter()
    try:
        done = subprocess.run(
            [*SURVEIL, *words],
            cwd=folder,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=PATIENCE_S,
        )
    except subprocess.TimeoutExpired:
        return f"over {PATIENCE_S} s"
    return f"{time.perf_counter() - started:.1f} s" + " (refused)" * bool(done.returncode)


@contextmanager
def served(folder: Path) -> Iterator[tuple[str, str]]:
    """The web app's address and token."""
    with subprocess.Popen([*SURVEIL, "serve"], cwd=folder, stderr=subprocess.PIPE, text=True) as server:
        assert server.stderr
        try:
            yield re.findall(r"(http\S+/)\?token=(\S+)", server.stderr.readline())[0]
        finally:
            server.terminate()


def page_seconds(site: str, token: str, page: str) -> float:
    """The median of three."""
    request, times = urllib.request.Request(site + page, headers={"Authorization": f"Bearer {token}"}), []
    for _ in range(3):
        started = time.perf_counter()
        urllib.request.urlopen(request).read()
        times.append(time.perf_counter() - started)
    return sorted(times)[1]


def times_of(folder: Path, filters: list[str]) -> Iterator[tuple[str, str]]:
    for table in TABLES:
        yield f"export {table}", command_time(folder, "export", table, *filters)
    yield "ignore", command_time(folder, "ignore", "1:1")
    yield "ignore --undo", command_time(folder, "ignore", "1:1", "--undo")
    with tempfile.TemporaryDirectory() as out:
        yield "report", command_time(folder, "report", *filters, "--out", f"{out}/report")
        yield "digest", command_time(folder, "digest", *filters, "--out", f"{out}/digest.mp4")
    with served(folder) as address:
        for page in PAGES:
            yield f"/{page}", f"{page_seconds(*address, page):.2f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    options, filters = parser.parse_known_args()
    for name, taken in times_of(options.folder, filters):
        print(f"{name:<20}{taken}", flush=True)


if __name__ == "__main__":
    main()
