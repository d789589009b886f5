"""Trains a whole detector."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from surveil.core.detections import PLURALS
from surveil.detectors.faces.detector import FaceDetector
from surveil.detectors.heads.detector import HeadDetector
from surveil.detectors.people.detector import PersonDetector
from surveil.detectors.registry import DETECTORS
from surveil.errors import InputError, UsageError
from surveil.evaluation.sets import LabelledSet, load_set
from surveil.training.checkpoints import Checkpoints
from surveil.training.dataset import Dataset, open_datasets
from surveil.training.faces.tones import emphasis_on_dark
from surveil.training.faces.trainer import train_faces, tune_to_verifier
from surveil.training.heads.trainer import train_heads
from surveil.training.heads.views import as_heads

SMALLEST_LEARNT = 0.66  # Of the default `min_size`. Enlarged, such labels are like a poor camera's.


def train(
    name: str,
    paths: Sequence[Path],
    out: Path,
    *,
    paper: bool,
    start: Path | None,
    device: str,
    seed: int,
    effort: float,
    log: Callable[[str], None],
) -> None:
    """Train `people`, `faces` or `heads` into `out`. The model appears there only when it is whole."""
    kind = DETECTORS[name].kind
    if paper and kind == "person":
        raise UsageError("The people detector is from neither paper. Use --paper with faces or heads.")
    if start and kind != "person":
        raise UsageError("Only the people detector can start from a trained model. Leave --from out.")
    if device != "cpu" and kind != "person":
        raise UsageError(f"--device {device}: {name} are trained on the CPU only. Leave --device out.")
    if not paper and not all(map(find_spec, ("torch", "onnx"))):
        raise UsageError('Training a network needs PyTorch. Install it with pip install ".[train]".')
    if start:
        PersonDetector(start, faces=False)  # A bad model is told before anything is written.
    sets = [load_set(path, kind) for path in paths]
    for each in sets:
        if each.name.endswith("-test"):
            raise UsageError(f"{each.name}: a *-test set is for reporting. Train on other sets.")
        if each.kind not in (kind, "face" if kind == "head" else kind):
            raise InputError(f"{each.name}: it labels {PLURALS[each.kind]}, not {name}. Leave it out.")
    inputs = [*(each.labels_file for each in sets), *(sorted(start.glob("*.onnx")) if start else ())]
    checkpoints = Checkpoints(out, inputs, kind, seed, effort, log)
    if kind == "person":
        from surveil.training.people.trainer import train_people

        train_people(checkpoints, sets, start, device)
    else:
        _train_staged(checkpoints, sets, name, paper)
    shutil.copytree(checkpoints.model, out, dirs_exist_ok=True)
    flags = f"--detector {name} --model {out}{' --paper' * paper}"
    checkpoints.log(f"Done. Use it with {flags}. You can delete {checkpoints.folder}.")


def _train_staged(checkpoints: Checkpoints, sets: Sequence[LabelledSet], name: str, paper: bool) -> None:
    training, development = staged_datasets(checkpoints, sets, name)
    trainer, kind = (train_heads, HeadDetector) if name == "heads" else (train_faces, FaceDetector)
    checkpoints.step(name, lambda _: trainer(checkpoints, training, development))
    if not paper:
        from surveil.training.verifier.trainer import train_verifier

        train_verifier(checkpoints, kind(checkpoints.model, verify=False), training, development)
        if name == "faces":
            checkpoints.step("tuning-the-SVM-filter", lambda _: tune_to_verifier(checkpoints, development))


def staged_datasets(
    checkpoints: Checkpoints, sets: Sequence[LabelledSet], name: str
) -> tuple[Dataset, Dataset]:
    """To train `faces` or `heads` on, and to choose their thresholds on."""
    training, development = open_datasets(sets, checkpoints.random("portraits"))
    if name == "heads":
        training, development = as_heads(training), as_heads(development)
    smallest = DETECTORS[name].min_size
    datasets = training.counting_from(SMALLEST_LEARNT * smallest), development.counting_from(smallest)
    for dataset in datasets:
        if not any(sample.exhaustive and sample.picture.counted.any() for sample in dataset.samples):
            raise InputError(
                "Too few labelled pictures to train on and hold some back. Give at least 20 pictures "
                f"in which all {name} are labelled, with some that are {smallest} pixels tall or more."
            )
    if name == "heads":
        return datasets
    emphases = checkpoints.step("weighing-skin-tones", lambda _: list(map(emphasis_on_dark, datasets)))
    return replace(datasets[0], emphasis=emphases[0]), replace(datasets[1], emphasis=emphases[1])
