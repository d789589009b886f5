"""Drives `watch` and `scan` through 200 faults, and checks that nothing is lost or counted twice.

Needs Linux.

python benchmarks/endurance.py [--faults N] [--seed N]
"""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from faults import run_faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        done, frames = run_faults(Path(folder), options.seed, options.faults)
    print(
        *(f"{fault}: {count};" for fault, count in done.items()), f"all {frames:,} frames are accounted for"
    )


if __name__ == "__main__":
    main()
