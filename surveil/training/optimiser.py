"""Muon (Jordan et al.) for a network's hidden matrices, and Adam for its other parameters."""

from collections import defaultdict

import torch
from torch import nn

from surveil.core.arrays import Array
from surveil.training.devices import supports_bfloat16

WEIGHT_DECAY, MOMENTUM = 0.05, 0.95
NEWTON_SCHULZ_COEFFICIENTS, NEWTON_SCHULZ_STEPS = (3.4445, -4.775, 2.0315), 5
ADAM_UPDATE_RMS = 0.2  # Muon's updates are scaled to it, so that both take one learning rate.


class Optimiser:
    """`torch.optim.Muon` always computes in bfloat16, which a CPU without it emulates six times slower."""

    def __init__(self, network: nn.Module, use_muon: bool) -> None:
        trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
        matrices = [parameter for parameter in trained if parameter.ndim > 1 and parameter.shape[1] > 1]
        hidden = matrices[1:-1] if use_muon else []
        by_shape: dict[torch.Size, list[torch.Tensor]] = defaultdict(list)
        for parameter in hidden:
            by_shape[parameter.shape].append(parameter)
        self._groups = list(by_shape.values())
        self._momenta = [torch.zeros_like(torch.stack(group).flatten(2)) for group in self._groups]
        others = [parameter for parameter in trained if not any(parameter is matrix for matrix in hidden)]
        self._adam = torch.optim.Adam(others, betas=(0.9, 0.98), fused=True)
        self._dtype = torch.bfloat16 if supports_bfloat16(trained[0].device) else torch.float32

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        for group, momenta in zip(self._groups, self._momenta, strict=True):
            gradients = torch.stack([parameter.grad for parameter in group]).flatten(2)  # type: ignore[misc]
            momenta.lerp_(gradients, 1 - MOMENTUM)
            updates = _orthogonalise(gradients.lerp(momenta, MOMENTUM).to(self._dtype))
            step_size = learning_rate * ADAM_UPDATE_RMS * max(updates.shape[1:]) ** 0.5
            for parameter, update in zip(group, updates, strict=True):
                parameter.mul_(1 - learning_rate * WEIGHT_DECAY)
                parameter.sub_(update.reshape(parameter.shape), alpha=step_size)
        self._adam.param_groups[0]["lr"] = learning_rate
        self._adam.step()

    def get_state(self) -> tuple[list[Array], list[dict[str, Array]]]:
        adam_states = [to_arrays(state) for state in self._adam.state_dict()["state"].values()]
        return [momenta.cpu().numpy() for momenta in self._momenta], adam_states

    def set_state(self, saved_momenta: list[Array], adam_states: list[dict[str, Array]]) -> None:
        for momenta, saved in zip(self._momenta, saved_momenta, strict=True):
            momenta.copy_(torch.from_numpy(saved))
        states = dict(enumerate(map(to_tensors, adam_states)))
        for parameter, state in zip(self._adam.param_groups[0]["params"], states.values(), strict=True):
            for name in ("exp_avg", "exp_avg_sq"):  # The fused step needs the parameter's memory layout.
                state[name] = torch.empty_like(parameter).copy_(state[name])
        self._adam.load_state_dict(self._adam.state_dict() | {"state": states})


def to_arrays(tensors: dict[str, torch.Tensor]) -> dict[str, Array]:
    return {name: tensor.cpu().numpy() for name, tensor in tensors.items()}


def to_tensors(arrays: dict[str, Array]) -> dict[str, torch.Tensor]:
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


def _orthogonalise(matrices: torch.Tensor) -> torch.Tensor:
    """Move each matrix's singular values towards 1, by Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalise(matrices.mT).mT
    linear, cubic, quintic = NEWTON_SCHULZ_COEFFICIENTS
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=linear)
    return matrices
