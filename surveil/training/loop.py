"""The one loop that fits every network."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from surveil.core.arrays import Array
from surveil.training.checkpoints import Checkpoints
from surveil.training.devices import autocast, compile_for
from surveil.training.optimiser import Optimiser, to_arrays, to_tensors

EPOCH = 50  # Batches.
EPOCHS_PER_CHECKPOINT = 10


@dataclass(frozen=True)
class Schedule:
    epochs: int
    learning_rate: float
    use_muon: bool = True

    def get_learning_rate(self, step: int) -> float:
        """A short warm-up, a plateau, and a linear decay to zero."""
        progress = step / (self.epochs * EPOCH)
        return self.learning_rate * min(progress / 0.02, 1, (1 - progress) / 0.7)


class Task(Protocol):
    """A network's training inputs and loss."""

    state: dict[str, Array]
    """What the task learns during training. It is checkpointed with the network."""

    def epoch(self, random: np.random.Generator) -> Iterator[tuple[Array | torch.Tensor, Any]]:
        """The inputs and the targets of `EPOCH` batches."""

    @property
    def losses(self) -> Callable[[torch.Tensor, Any], list[torch.Tensor]]:
        """Maps the network's outputs and the targets to the terms of the loss."""


def fit(
    checkpoints: Checkpoints,
    name: str,
    network: nn.Module,
    task: Task,
    schedule: Schedule,
    until: int | None = None,
) -> None:
    """Train on the network's device from the checkpoint `name`, if any, to the epoch `until` or the last."""
    network.to(memory_format=torch.channels_last)
    device = next(network.parameters()).device
    optimiser, finished_epochs, losses = Optimiser(network, schedule.use_muon), 0, []
    if saved := checkpoints.load(name):
        finished_epochs, weights, optimiser_state, task.state = saved
        network.load_state_dict(to_tensors(weights))
        optimiser.set_state(*optimiser_state)
    forward, last_epoch = compile_for(device, network), until or schedule.epochs
    for epoch in range(finished_epochs + 1, last_epoch + 1):
        batches = task.epoch(checkpoints.random(f"{name} {epoch}"))
        for step, (inputs, targets) in enumerate(batches, (epoch - 1) * EPOCH + 1):
            with autocast(device):
                outputs = forward(torch.as_tensor(inputs)).float()
            terms = torch.stack(task.losses(outputs, targets))
            network.zero_grad()
            terms.sum().backward()
            optimiser.step(schedule.get_learning_rate(step))
            losses.append(terms.detach())
        if epoch % EPOCHS_PER_CHECKPOINT == 0 or epoch == last_epoch:
            checkpoints.save(
                name, (epoch, to_arrays(network.state_dict()), optimiser.get_state(), task.state)
            )
            means = ", ".join(f"{mean:.3f}" for mean in torch.stack(losses).mean(dim=0).tolist())
            checkpoints.log(f"{name}: {epoch / schedule.epochs:.0%}, losses {means}")
            losses.clear()


def known_errors(predicted: torch.Tensor, expected: torch.Tensor, beta: float) -> torch.Tensor:
    """Smooth L1 for each value, and 0 where `expected` is NaN."""
    errors = functional.smooth_l1_loss(predicted, expected.nan_to_num(0, 0, 0), reduction="none", beta=beta)
    return errors * expected.isfinite()
