"""Whether `surveil scan` keeps up with real time, and how its time and memory grow with a file's length.

python benchmarks/scan.py [--quick] [FLAGS FOR SURVEIL SCAN]
"""

import argparse
import sys
import tempfile
from pathlib import Path

from measure import SAMPLES, ffmpeg, scan, verdict

MOST_GROWTH = 1.03


def real_time(folder: Path, flags: list[str], quick: bool) -> list[bool]:
    run = scan(SAMPLES / "doorway.mp4", *flags, *["--to", "4"] * quick, "--recordings", folder / "doorway")
    [line] = run.lines
    counts = [int(row.split(",")[2]) for row in Path(line["counts_csv"]).read_text().splitlines()[1:]]
    pace = len(counts) / 30 / run.seconds
    return [
        verdict("doorway.mp4: rows", str(len(counts)), "806", len(counts) == 806),
        verdict(
            "  detections in the 100 empty frames",
            str(sum(counts[:100])),
            "at most 2",
            sum(counts[:100]) <= 2,
        ),
        verdict(
            "  with overlay and start-up", f"{run.seconds:.1f} s, {pace:.1f} x real time", "8", pace >= 8
        ),
    ]


def growth(folder: Path, flags: list[str], quick: bool) -> list[bool]:
    runs = []
    for loops in (1, 2) if quick else (3, 30):
        clip = folder / f"walkers-{loops}.mp4"
        ffmpeg("-stream_loop", loops - 1, "-i", SAMPLES / "walkers-1080p.mp4", "-c", "copy", clip)
        runs.append(
            scan(clip, *flags, "--no-overlay", "--workers", 2, "--recordings", folder / "growth", memory=True)
        )
    short, long = runs
    times, memory = long.seconds / short.seconds, long.peak_mb / short.peak_mb
    return [
        verdict(
            f"1080p, {short.lines[0]['frames']} frames, 2 workers: PSS",
            f"{short.peak_mb:.0f} MB",
            "under 800",
            short.peak_mb < 800,
        ),
        verdict(
            f"  {long.lines[0]['frames']} frames: PSS",
            f"{long.peak_mb:.0f} MB, {memory:.2f} x",
            f"at most {MOST_GROWTH} x",
            memory <= MOST_GROWTH,
        ),
        verdict("  time", f"{long.seconds:.1f} s, {times:.1f} x", "at most 11 x", times <= 11),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only check that it runs")
    arguments, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        scan(SAMPLES / "webcam.mkv", *flags, "--to", 0.5, "--recordings", folder / "compile")
        met = real_time(folder, flags, arguments.quick) + growth(folder, flags, arguments.quick)
    sys.exit(not (all(met) or arguments.quick))


if __name__ == "__main__":
    main()
