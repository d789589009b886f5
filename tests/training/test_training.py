"""`surveil train`, small, on composed pictures."""

import json
from pathlib import Path

import numpy as np
import pytest
from portraits import write_set

from surveil.evaluation.sets import LabelledPicture
from surveil.training.checkpoints import Checkpoints
from surveil.training.dataset import Regions, held_back
from surveil.training.heads.bootstrap import Goal, Rows, bootstrap

SMALL = ("--effort", 0.02)


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sets")
    return (
        write_set(folder / "own-train", 48),
        write_set(folder / "own-test", 8, seed=1),
        write_set(folder / "heads", 48, "head"),
    )


def average_precision(cli, labelled, *flags):
    return json.loads(cli("evaluate", labelled, "--json", "--model", "out", *flags).stdout)["ap"]


def arrays(path):
    with np.load(path) as file:
        return {name: file[name].tolist() for name in file}


def test_an_interrupted_run_goes_on_to_the_same_working_model(cli, sets, monkeypatch):
    words = ("train", "faces", sets[0], "--paper", *SMALL, "--out")
    say = Checkpoints.log

    def interrupt(run, message):
        say(run, message)
        if message.startswith("chain node 1 "):
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoints, "log", interrupt)
        assert cli(*words, "out").exit_code == 130
    assert not Path("out/faces.npz").exists()
    assert all(arrays(path) for path in Path("out/checkpoints").glob("*.*"))  # NumPy refuses pickles.
    resumed = cli(*words, "out")
    assert resumed.exit_code == 0 and "chain node 1 " not in resumed.stderr
    assert average_precision(cli, sets[1], "--paper") > 0.8

    assert cli(*words, "unbroken").exit_code == 0
    assert arrays("out/faces.npz") == arrays("unbroken/faces.npz")
    other = cli(*words, "out", "--seed", 1)
    assert other.exit_code == 2 and "other sets or settings" in other.stderr


def test_heads_train_without_the_verifier(cli, sets):
    assert cli("train", "heads", sets[2], "--paper", *SMALL, "--out", "out").exit_code == 0
    assert average_precision(cli, sets[1], "--detector", "heads", "--paper") > 0.8


def test_the_verifier_trains(cli, sets, monkeypatch, hub_timeout):
    pytest.importorskip("torch", reason="training the verifier needs the train extra")
    monkeypatch.setattr("surveil.training.verifier.task.BATCH", 64)
    if "cannot be reached" in (ran := cli("train", "heads", sets[2], *SMALL, "--out", "out")).stderr:
        pytest.skip("needs the pretrained network from huggingface.co")
    assert ran.exit_code == 0
    assert average_precision(cli, sets[1], "--detector", "heads") > 0.8


def test_what_cannot_be_trained_on_is_refused(cli, sets, tmp_path):
    few = write_set(tmp_path / "few", 2)
    for labelled, status, cause in (
        (sets[1], 2, "for reporting"),
        (sets[2], 1, "labels heads"),
        (few, 1, "Too few"),
    ):
        result = cli("train", "faces", labelled, "--paper", "--out", labelled.name + "-model")
        assert result.exit_code == status and cause in result.stderr


def test_a_model_is_never_overwritten(cli, sets, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/faces.npz").write_text("mine")
    assert "holds a model already" in cli("train", "faces", sets[0], "--paper", "--out", "out").stderr
    assert (tmp_path / "out/faces.npz").read_text() == "mine"


def test_whole_scenes_are_held_back():
    pictures = [
        LabelledPicture(Path(f"{scene}_{n}.png"), *[None] * 6) for n in range(5) for scene in range(24)
    ]
    held = held_back(pictures).reshape(5, 24)
    assert (held == held[0]).all() and held[0].sum() == 3


def test_a_draw_from_few_pictures_keeps_each_rows_weight():
    random = np.random.default_rng(0)
    regions = Regions(np.repeat(np.arange(60), np.resize([1, 9], 60)), np.zeros((300, 5)))
    weights = np.where(np.bincount(regions.samples)[regions.samples] == 1, 6.0, 1.0)
    draws = [regions.draw(weights, 100, 20, random) for _ in range(300)]
    assert np.mean([len(set(regions.samples[rows])) for rows in draws]) < 22
    assert (weights[np.concatenate(draws)] == 6).mean() == pytest.approx(0.4, abs=0.02)


def test_the_bootstraps_rates_are_those_of_rows_that_it_did_not_learn_from():
    """With noise for inputs and few rows, it could separate its own rows perfectly."""
    random = np.random.default_rng(0)
    rows, held = (Rows(random.normal(size=(n, 200)).astype("f4"), np.arange(n) % 2 == 0) for n in (100, 2000))
    assert bootstrap(rows, held, Goal(0.9, 0.1), 1, random).false_rate == pytest.approx(0.9, abs=0.05)
