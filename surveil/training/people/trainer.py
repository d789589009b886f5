"""Trains the proposal network, then a teacher on its proposals, then the refinement network from both."""

import math
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import nn

from surveil.core.arrays import Array
from surveil.detectors.people.model import MODEL_FILE
from surveil.detectors.people.networks import PROPOSAL_FILE, REFINEMENT_FILE
from surveil.errors import InputError
from surveil.evaluation.sets import LabelledSet
from surveil.training.checkpoints import Checkpoints
from surveil.training.dataset import open_datasets
from surveil.training.devices import open_device
from surveil.training.layers import round_weights
from surveil.training.loop import Schedule, Task, fit
from surveil.training.people.calibration import calibrate_model
from surveil.training.people.crop_task import CropTask
from surveil.training.people.export import export_in_8_bits, load_modules
from surveil.training.people.modules import (
    CROP_GEOMETRY,
    DistillationModule,
    PersonModules,
    ProposalModule,
    RefinementModule,
)
from surveil.training.people.proposal_task import ProposalTask
from surveil.training.people.transformer import FEATURE_WIDTH, TeacherModule
from surveil.training.people.views import ViewSampler


@dataclass(frozen=True)
class TrainingConfig:
    view_batch_size: int
    crop_batch_size: int
    proposal: Schedule
    refinement: Schedule
    teacher: Schedule | None = None


FROM_SCRATCH = TrainingConfig(
    256, 512, Schedule(600, 0.004), Schedule(300, 0.0015), Schedule(100, 4e-5, use_muon=False)
)
FINE_TUNING = TrainingConfig(16, 32, Schedule(8, 0.0003), Schedule(6, 0.0002))
MIN_IMAGE_COUNT = 20
OVERHEAD_PREFIX = "overhead"
QUANTISATION_BATCH_COUNT, QUANTISATION_BATCH_SIZE = 16, 16


def train_people(
    checkpoints: Checkpoints, sets: Sequence[LabelledSet], start: Path | None, device_name: str
) -> None:
    """With the trained model `start`, its calibration is kept, and no image is held back."""
    training, development = open_datasets(sets, checkpoints.random("portraits"), hold_back=start is None)
    if sum(bool(sample.picture.counted.any()) for sample in training.samples) < MIN_IMAGE_COUNT:
        raise InputError(
            "Too few pictures with people to train on. Give at least "
            f"{MIN_IMAGE_COUNT}{'' if start else ' besides one in eight'}."
        )
    overhead_sources = {
        index for index, labelled in enumerate(sets) if labelled.name.startswith(OVERHEAD_PREFIX)
    }
    views = ViewSampler(training, overhead_sources, open_device(device_name))
    torch.manual_seed(checkpoints.seed)
    modules, teacher = (load_modules(start), None) if start else create_modules()
    fit_modules(checkpoints, modules, teacher, views, FINE_TUNING if start else FROM_SCRATCH)
    checkpoints.step("exporting", partial(export_modules, checkpoints.model, modules, views))
    if start:
        shutil.copy(start / MODEL_FILE, checkpoints.model)
    else:
        checkpoints.step("calibrating", partial(calibrate_model, checkpoints.model, development))


def create_modules() -> tuple[PersonModules, TeacherModule]:
    refinement, teacher = RefinementModule(), TeacherModule()
    refinement.body.load_pretrained()
    refinement.body.requires_grad_(True).train()
    teacher.load_pretrained()
    return PersonModules(ProposalModule(), refinement, CROP_GEOMETRY), teacher


def fit_modules(
    checkpoints: Checkpoints,
    modules: PersonModules,
    teacher: TeacherModule | None,
    views: ViewSampler,
    config: TrainingConfig,
) -> None:
    """The effort scales the number of batches and their size by equal factors."""
    scale = math.sqrt(checkpoints.effort)

    def fit_module(name: str, module: nn.Module, task: Task, schedule: Schedule) -> None:
        scaled_schedule = replace(schedule, epochs=math.ceil(scale * schedule.epochs))
        round_weights(module, True)
        fit(checkpoints, name, module.to(views.device), task, scaled_schedule)

    view_count, crop_count = (
        math.ceil(scale * size) for size in (config.view_batch_size, config.crop_batch_size)
    )
    fit_module("proposal network", modules.proposal, ProposalTask(views, view_count), config.proposal)
    student: nn.Module = modules.refinement
    if teacher and config.teacher:
        fit_module("teacher", teacher, CropTask(views, crop_count, modules), config.teacher)
        student = DistillationModule(modules.refinement, FEATURE_WIDTH)
    fit_module(
        "refinement network", student, CropTask(views, crop_count, modules, teacher), config.refinement
    )


def export_modules(
    directory: Path, modules: PersonModules, views: ViewSampler, random: np.random.Generator
) -> None:
    view_batches = _sample_inputs(ProposalTask(views, QUANTISATION_BATCH_SIZE), random)
    crop_batches = _sample_inputs(CropTask(views, 2 * QUANTISATION_BATCH_SIZE, modules), random)
    export_in_8_bits(modules.proposal.cpu(), view_batches, directory / PROPOSAL_FILE, free_axes=(0, 1, 2))
    export_in_8_bits(modules.refinement.cpu(), crop_batches, directory / REFINEMENT_FILE, free_axes=(0,))


def _sample_inputs(task: ProposalTask | CropTask, random: np.random.Generator) -> list[Array]:
    batches = islice(task.epoch(random), QUANTISATION_BATCH_COUNT)
    return [inputs.round().clamp(0, 255).byte().cpu().numpy() for inputs, _ in batches]
