"""Runs `surveil` and measures it from outside. The scan benchmarks share this."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

SAMPLES = Path(__file__).resolve().parents[2] / "shared" / "video"
SURVEIL = [sys.executable, "-c", "from surveil.cli import main; main()"]
# As in an ordinary install, Python compiles each module once and not at every start.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

Table = tuple[str, list[str], list[list[str]]]
"""A title, a header and rows."""


class Scan(NamedTuple):
    seconds: float
    peak_mb: float
    lines: list[dict[str, Any]]
    messages: str


def scan(*words: object, memory: bool = False) -> Scan:
    """`surveil scan --json`, start-up included. Memory is PSS over all its processes, and needs Linux."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        started, peak = time.perf_counter(), 0
        # In an empty folder, so that no config.toml changes the defaults.
        with tempfile.TemporaryDirectory() as empty:
            process = psutil.Popen(
                [*SURVEIL, "scan", *map(str, words), "--json"], stdout=out, stderr=err, cwd=empty
            )
            while memory and process.poll() is None:
                with suppress(psutil.Error):
                    peak = max(
                        peak, sum(p.memory_full_info().pss for p in [process, *process.children(True)])
                    )
                time.sleep(0.2)
            process.wait()
        seconds = time.perf_counter() - started
        out.seek(0)
        err.seek(0)
        result = Scan(seconds, peak / 1e6, [json.loads(line) for line in out], err.read())
    if not result.lines:
        sys.exit(result.messages)
    return result


def ffmpeg(*words: object) -> None:
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", *map(str, words)], check=True)


def verdict(label: str, figure: str, target: str, met: bool) -> bool:
    print(f"{label:<44}{figure:<34}{target:<20}{'met' if met else 'MISSED'}", flush=True)
    return met


def print_table(title: str, header: list[str], rows: list[list[str]]) -> None:
    lines = [header, ["---"] * len(header), *rows]
    print(f"\n{title}\n", *("| " + " | ".join(line) + " |" for line in lines), sep="\n", flush=True)
