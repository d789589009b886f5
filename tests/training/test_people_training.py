"""`surveil train people` and its parts, on small composed sets."""
# ruff: noqa: E402

import json

import cv2
import numpy as np
import pytest
from portraits import PORTRAITS, write_set

torch = pytest.importorskip("torch", reason="training people needs the train extra")

from surveil.core import boxes
from surveil.detectors.octaves import Octaves
from surveil.detectors.people.networks import REFINEMENT_FILE, RefinementNetwork
from surveil.detectors.spec import shipped_model
from surveil.evaluation.sets import LabelledPicture
from surveil.training.checkpoints import Checkpoints
from surveil.training.dataset import Dataset, Sample
from surveil.training.loop import Schedule
from surveil.training.people import atlas, crop_task, trainer, views
from surveil.training.people.export import load_modules

MODEL = shipped_model("people")


@pytest.fixture
def short_epochs(monkeypatch):
    for module in ("loop", "people.proposal_task", "people.crop_task"):
        monkeypatch.setattr(f"surveil.training.{module}.EPOCH", 8)
    monkeypatch.setattr(trainer, "QUANTISATION_BATCH_COUNT", 2)


def evaluate_ap(cli, labelled, *flags):
    return json.loads(cli("evaluate", labelled, "--json", *flags).stdout)["ap"]


def test_fine_tuning_resumes_and_learns_new_labels(cli, tmp_path, monkeypatch, short_epochs):
    # These labels are the face alone, which the shipped model does not take for the whole person.
    training, testing = (write_set(tmp_path / name, 24, "person", seed) for seed, name in enumerate("ab"))
    arguments = ("train", "people", training, "--from", "shipped", "--effort", 0.5, "--out", "out")
    log = Checkpoints.log

    def interrupt_training(checkpoints, message):
        log(checkpoints, message)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoints, "log", interrupt_training)
        assert cli(*arguments).exit_code == 130
    resumed = cli(*arguments)
    assert resumed.exit_code == 0 and "proposal network" not in resumed.stderr
    assert evaluate_ap(cli, testing, "--model", "out") > max(evaluate_ap(cli, testing) + 0.2, 0.8)


def test_training_from_the_pretrained_networks(cli, tmp_path, monkeypatch, short_epochs, hub_timeout):
    config = trainer.TrainingConfig(6, 12, Schedule(14, 0.004), Schedule(5, 0.0015), Schedule(1, 1e-4, False))
    monkeypatch.setattr(trainer, "FROM_SCRATCH", config)
    training = write_set(tmp_path / "own", 32, "person")
    result = cli("train", "people", training, "--out", "out")
    if "cannot be reached" in result.stderr:
        pytest.skip("needs the pretrained networks from huggingface.co")
    assert evaluate_ap(cli, training, "--model", "out") > 0.8


@pytest.mark.parametrize(("name", "cause"), [("people", "finds no CUDA GPU"), ("faces", "on the CPU only")])
def test_an_unusable_device_is_refused(cli, tmp_path, monkeypatch, name, cause):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    result = cli("train", name, write_set(tmp_path / "own", 32, "person"), "--device", "cuda", "--out", "out")
    assert result.exit_code == 2 and cause in result.stderr


def test_training_sees_the_crops_and_logits_that_detection_does():
    modules = load_modules(MODEL)
    image = cv2.resize(PORTRAITS[0][0], (views.VIEW_SIZE,) * 2, interpolation=cv2.INTER_AREA)
    proposed, geometry = np.float32([[10, 8, 172, 248], [190, 10, 50, 125]]), modules.crop_geometry
    network = RefinementNetwork(MODEL / REFINEMENT_FILE, geometry)
    regions = boxes.centres(proposed), geometry.get_reference_sizes(proposed) * geometry.context
    crops = crop_task.extract_crops(
        torch.from_numpy(image)[None].float(),
        torch.zeros(2, dtype=int),
        *map(torch.from_numpy, regions),
        modules.refinement.crop_size,
    )
    assert np.abs(crops.numpy() - network.extract_crops(Octaves(image), proposed)).mean() < 1
    logits = modules.refinement(crops)[:, 0].detach().numpy()
    assert logits == pytest.approx(network(Octaves(image), proposed).logits, abs=1)


@pytest.mark.parametrize("capacity", [2**20, 2**18])
def test_labels_follow_their_pixels_through_every_transformation(tmp_path, monkeypatch, capacity):
    """The smaller `capacity` holds only some of the images."""
    monkeypatch.setattr(atlas, "CPU_CAPACITY", capacity)
    monkeypatch.setattr(views, "OCCLUSION_PROBABILITY", 0)
    monkeypatch.setattr(views, "SPLIT_PROBABILITIES", (0, 0))
    monkeypatch.setattr(views, "apply_photometry", lambda planes, *_: planes.permute(1, 2, 3, 0))
    samples = []
    for index in range(6):
        box = np.float32([[30 + 25 * index, 40, 40, 100]])
        image = cv2.ellipse(
            np.zeros((200, 300, 3), np.uint8), (boxes.centres(box)[0].tolist(), (40, 100), 0), (0, 0, 255), -1
        )
        cv2.imwrite(str(path := tmp_path / f"{index}.png"), image)
        labelled = LabelledPicture(path, box, np.ones(1, bool), *np.zeros((3, 1)), np.zeros((0, 4)))
        samples.append(Sample(index % 2, "person", labelled, exhaustive=True))
    sampler = views.ViewSampler(Dataset(samples), {1}, torch.device("cpu"))
    batch = next(sampler.generate_batches(32, np.random.default_rng(0)))
    ious = [
        boxes.iou(np.float32([cv2.boundingRect(np.uint8(image[..., 2] > 160))]), labels[:1])[0, 0]
        for image, labels, counted in zip(
            batch.images.numpy(), batch.boxes.numpy(), batch.counted, strict=True
        )
        if counted[0]
    ]
    assert len(ious) > 24 and np.median(ious) > 0.9 and min(ious) > 0.6
