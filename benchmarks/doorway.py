"""Counts the people in doorway.mp4 with the mask and the line of docs/zones.md, also at low frame rates.

    python benchmarks/doorway.py [SCAN FLAGS]

About 25 people pass (a model-labelled count).
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import SAMPLES, SURVEIL, ffmpeg, verdict

ROOT = Path(__file__).resolve().parents[1]
VIDEO = SAMPLES / "doorway.mp4"


def surveil(folder: str, *words: object) -> list[dict]:
    command = [*SURVEIL, *map(str, words)]
    output = subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout
    return [json.loads(line) for line in output.splitlines()]


def count(rate: int | None) -> tuple[int, int]:
    """Tracks and crossings."""
    example = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/zones.md").read_text("utf-8"), re.DOTALL)[-1]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.toml").write_text(example)
        clip = Path(folder, "slow.mp4") if rate else VIDEO
        if rate:
            ffmpeg("-i", VIDEO, "-vf", f"fps={rate}", clip)
        surveil(folder, "scan", clip, "--no-overlay", "--json", *sys.argv[1:])
        tracks, crossings = (
            surveil(folder, "export", table, "--format", "jsonl") for table in ("tracks", "crossings")
        )
    return len(tracks), len(crossings)


def main() -> None:
    tracks, full = count(None)
    met = [verdict("30 frames a second", f"{full} crossings, {tracks} tracks", "22 to 28", 22 <= full <= 28)]
    for rate, share in ((5, 0.1), (2, 0.2)):
        tracks, crossings = count(rate)
        figure = f"{crossings} crossings, {tracks} tracks"
        met.append(
            verdict(
                f"{rate} frames a second",
                figure,
                f"within {share:.0%}",
                abs(crossings - full) <= share * full,
            )
        )
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
