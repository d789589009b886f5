"""Trains the verifier in rounds. Each begins by mining fresh pictures with the networks of the last."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np
import torch

from surveil.detectors.calibration import Calibration, chance
from surveil.detectors.candidates import Candidates
from surveil.detectors.octaves import Framing, Octaves
from surveil.detectors.staged import StagedDetector
from surveil.detectors.verifier import (
    JUDGE_FILE,
    SCREEN_FILE,
    SETTINGS_FILE,
    Network,
    Verifier,
    VerifierSettings,
    shortlist,
)
from surveil.training import mining
from surveil.training.checkpoints import Checkpoints
from surveil.training.dataset import Dataset, Regions
from surveil.training.export import export
from surveil.training.layers import round_weights
from surveil.training.loop import Schedule, fit
from surveil.training.verifier.networks import VerifierNetwork, judge_network, screen_network
from surveil.training.verifier.task import Augmentation, Negatives, VerifierTask

ROUNDS, EXACT_ROUNDS = 5, 3  # In the others, weights are rounded as they will be shipped.
MINED_PICTURES, MOST_MINED, NEAR_MISSES = 4000, 400_000, 100_000
HARD = -4.0  # The screen's log-odds above which a negative is kept for both networks.
EASY_SHARE = 0.04  # Of the rest: following shows the judge plain background too.
UNTRIED = 0.03  # The difficulty of a negative that no network has seen.
JUDGE_THRESHOLD = -4.0  # Log-odds below which a candidate is dropped after the judge's first look.
STRICTEST_SCREEN = -1.0  # A few easy development labels would set it far too high.


@dataclass(frozen=True)
class Learner:
    file: str
    build: Callable[[int], VerifierNetwork]
    schedule: Schedule
    pictures: int
    """That are read for each epoch."""


LEARNERS = (
    Learner(SCREEN_FILE, screen_network, Schedule(200, 0.006), 300),
    Learner(JUDGE_FILE, judge_network, Schedule(520, 0.0025), 550),
)


@dataclass(frozen=True)
class TrainingConfig:
    screen: Augmentation
    judge: Augmentation
    portraits: float
    """What a portrait counts for, beside a label in a scene."""
    screen_loss: float
    """The share of development labels reaching the screen that it may lose."""
    screen_share: float = 0.0


# Wider crops do worse, even where the middle keeps its detail: these small networks need the pixels.
CONFIGS = {
    "face": TrainingConfig(
        Augmentation(
            Framing(24, 1.45), shift=0.11, scale=0.16, roll=17, cut=0.04, harshness=0.8, darkened=0.15
        ),
        Augmentation(Framing(48, 1.8, 0.05), shift=0.09, scale=0.14, roll=11, cut=0.05, darkened=0.18),
        portraits=0.7,
        screen_loss=0.008,
        screen_share=0.25,
    ),
    "head": TrainingConfig(
        Augmentation(
            Framing(24, 1.7, 0.15), shift=0.12, scale=0.19, roll=6, cut=0.05, harshness=0.6, restyled=0.05
        ),
        Augmentation(
            Framing(48, 2.1, 0.3), shift=0.1, scale=0.18, roll=6, cut=0.06, harshness=0.7, restyled=0.08
        ),
        portraits=0.12,
        screen_loss=0.003,
    ),
}


def train_verifier(
    checkpoints: Checkpoints, detector: StagedDetector, training: Dataset, development: Dataset
) -> None:
    """`detector` has the paper's stages at lenient points."""
    config = CONFIGS[detector.kind]
    mined: list[list[Negatives]] = []
    shares, augmentations = training.label_shares(config.portraits), (config.screen, config.judge)
    rounds = min(ROUNDS, checkpoints.scaled(4 * ROUNDS, 2))
    for number in range(1, rounds + 1):
        mine = partial(_mine, checkpoints, detector, training, augmentations if mined else ())
        mined.append(checkpoints.step(f"mining-{number}-of-{rounds}", mine))
        for learner, augmentation, own in zip(LEARNERS, augmentations, zip(*mined, strict=True), strict=True):
            task = VerifierTask(training, shares, own, augmentation, learner.pictures)
            name = f"{learner.file.removesuffix('.onnx')}-{number}-of-{rounds}"
            checkpoints.step(name, partial(_fit, checkpoints, learner, task, number, rounds))
    checkpoints.step("calibrating", lambda _: _calibrate(checkpoints, detector, development))


def _calibrate(checkpoints: Checkpoints, detector: StagedDetector, development: Dataset) -> None:
    config = CONFIGS[detector.kind]
    screen = Network(checkpoints.model / SCREEN_FILE, config.screen.framing)
    screened = mining.advance(development, mining.development_survey(development, detector.propose), screen)
    threshold = mining.threshold_losing(mining.best_scores(development, screened), config.screen_loss)
    threshold, raw = min(threshold, STRICTEST_SCREEN), Calibration.none()
    settings = VerifierSettings(
        config.screen.framing, config.judge.framing, threshold, JUDGE_THRESHOLD, raw, config.screen_share
    )
    shortlisted = [(number, shortlist(found, threshold)) for number, found in screened]
    judged = mining.advance(development, shortlisted, Verifier(checkpoints.model, settings).judge)
    replace(settings, calibration=mining.calibrate(development, judged, 1)).save(
        checkpoints.model / SETTINGS_FILE
    )


def _fit(
    checkpoints: Checkpoints,
    learner: Learner,
    task: VerifierTask,
    number: int,
    rounds: int,
    random: np.random.Generator,
) -> None:
    torch.manual_seed(checkpoints.seed)
    network = learner.build(task.augmentation.framing.side)
    round_weights(network, number / rounds > EXACT_ROUNDS / ROUNDS)
    schedule = replace(learner.schedule, epochs=checkpoints.scaled(learner.schedule.epochs, rounds))
    fit(checkpoints, learner.file, network, task, schedule, schedule.epochs * number // rounds)
    batches = [crops[:32] for crops, _ in islice(task.epoch(random), 16)]
    export(network, batches, checkpoints.model / learner.file, ("crops", "outputs"))


def _mine(
    checkpoints: Checkpoints,
    detector: StagedDetector,
    dataset: Dataset,
    trained: Sequence[Augmentation],
    random: np.random.Generator,
) -> list[Negatives]:
    """The detector's false candidates: for the screen as they come, and for the judge as they are moved."""
    numbers = dataset.searchable(checkpoints.scaled(MINED_PICTURES, 100), random)
    if not trained:
        false = mining.regions(dataset, mining.survey(dataset, detector.propose, numbers, random), real=False)
        near = mining.near_misses(dataset, checkpoints.scaled(NEAR_MISSES), random)
        both = Regions.join([false.some(MOST_MINED, random), near])
        return [Negatives(both, np.full(len(both), UNTRIED, np.float32))] * 2
    screen, judge = (
        Network(checkpoints.model / learner.file, each.framing)
        for learner, each in zip(LEARNERS, trained, strict=True)
    )
    parts: tuple[list[Negatives], list[Negatives]] = [], []
    for number in numbers:
        image, back = mining.variant(dataset.samples[number].read(), random)
        picture, found = Octaves(image), detector.propose(image)
        screened = screen(picture, found)
        easy = random.random(len(found)) < EASY_SHARE
        kept = easy | (screened.scores > HARD)
        moved = Candidates.join([shortlist(screened, HARD), screened[easy]])
        judged = judge(picture, moved)
        # The judge also looks where it has moved a box itself.
        looks = np.where(random.random((len(moved), 1)) < 0.5, moved.poses, judged.poses)
        shown = (back(found.poses[kept]), screened.scores[kept]), (back(looks), judged.scores)
        for part, (poses, scores) in zip(parts, shown, strict=True):
            wrong = mining.assign(poses, dataset.samples[number]) == mining.MISS
            part.append(Negatives(Regions(np.full(wrong.sum(), number), poses[wrong]), chance(scores[wrong])))
    return [
        Negatives(
            Regions.join([each.regions for each in part]), np.concatenate([each.difficulty for each in part])
        )
        for part in parts
    ]
