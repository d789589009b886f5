"""The two papers' experiments, repeated on our data. Prints the tables of docs/experiments.md.

python benchmarks/experiments.py [--work DIR] [faces] [heads]
"""

import argparse
import sys
import tempfile
from pathlib import Path

import face_experiments
import head_experiments
from measure import SAMPLES, print_table

from surveil.evaluation.sets import load_set
from surveil.training.checkpoints import Checkpoints
from surveil.training.train import staged_datasets

DATA = SAMPLES.parent / "data"
EFFORT = 0.3  # What is trained for a comparison is trained small, on both sides alike.
SETS = {
    "faces": ["scenes", "portraits", "backgrounds"],
    "heads": ["heads", "streets", "scenes", "portraits", "backgrounds"],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--work", type=Path, help="keeps checkpoints, so that a run can go on")
    parser.add_argument("papers", nargs="*", default=list(SETS))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.papers:
            kind, module = (
                name.removesuffix("s"),
                {"faces": face_experiments, "heads": head_experiments}[name],
            )
            sets = [load_set(DATA / f"{each}-train", kind) for each in SETS[name]]
            checkpoints = Checkpoints(
                Path(arguments.work or scratch, name),
                [each.labels_file for each in sets],
                kind,
                0,
                EFFORT,
                lambda text: print(text, file=sys.stderr),
            )
            for table in module.tables(checkpoints, *staged_datasets(checkpoints, sets, name), DATA):
                print_table(*table)


if __name__ == "__main__":
    main()
