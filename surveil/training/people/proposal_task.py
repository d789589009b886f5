"""The proposal network's targets and losses."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import torch
from torch.nn import functional

from surveil.core.arrays import Array
from surveil.detectors.people.networks import DISTANCE_UNIT, MAX_LOG_DISTANCE, STRIDE
from surveil.training.devices import compile_for
from surveil.training.loop import EPOCH, known_errors
from surveil.training.people.views import VIEW_SIZE, ViewBatch, ViewSampler

PEAK_WIDTH, MIN_PEAK_WIDTH = 0.1, 3.5  # A peak's standard deviation: per box side, and in pixels.
MIN_REGRESSION_HEAT = 0.15


class ProposalTask:
    """A heat map with a Gaussian peak on each person, and near each peak the distances to the box's sides."""

    def __init__(self, views: ViewSampler, batch_size: int) -> None:
        self.state: dict[str, Array] = {}
        self._views, self._batch_size = views, batch_size
        self.losses = compile_for(views.device, _compute_losses)

    def epoch(self, random: np.random.Generator) -> Iterator[tuple[torch.Tensor, ViewBatch]]:
        for batch in islice(self._views.generate_batches(self._batch_size, random), EPOCH):
            yield batch.images, batch


def get_cell_centres(device: torch.device) -> torch.Tensor:
    """Return the x and y of each heat map cell, in pixels of the view: rows x columns x 2."""
    coordinates = (torch.arange(VIEW_SIZE // STRIDE, device=device) + 0.5) * STRIDE
    return torch.stack(torch.meshgrid(coordinates, coordinates, indexing="xy"), dim=-1)


def decode_distances(outputs: torch.Tensor) -> torch.Tensor:
    """Return each cell's distances to the left, top, right and bottom of its box, in pixels."""
    return outputs[..., 1:5].clamp(max=MAX_LOG_DISTANCE).exp() * DISTANCE_UNIT


def _compute_losses(outputs: torch.Tensor, batch: ViewBatch) -> list[torch.Tensor]:
    cells = get_cell_centres(outputs.device)
    sizes = batch.boxes[:, :, None, None, 2:]
    offsets = cells - (batch.boxes[:, :, None, None, :2] + sizes / 2)
    exponents = -0.5 * (offsets / (PEAK_WIDTH * sizes).clamp(min=MIN_PEAK_WIDTH)).square().sum(dim=-1)
    peaks = (exponents - exponents.amax(dim=(2, 3), keepdim=True)).exp() * batch.counted[..., None, None]
    heat, owners = peaks.max(dim=1)
    is_near_peak = heat > MIN_REGRESSION_HEAT
    is_within_box = (offsets.abs() < 0.4 * sizes + STRIDE / 2).all(dim=-1)
    is_ignored = (is_within_box & batch.ignored[..., None, None]).any(dim=1) & ~is_near_peak
    entropies = functional.binary_cross_entropy_with_logits(outputs[..., 0], heat, reduction="none")
    focal_loss = (entropies * (outputs[..., 0].sigmoid() - heat).square() * ~is_ignored).sum()

    views = torch.arange(len(outputs), device=outputs.device)[:, None, None]
    # A large person has many cells. Dividing by the root of their sum keeps small people's weight up.
    weights = heat * is_near_peak / peaks.sum(dim=(2, 3)).clamp(min=1).sqrt()[views, owners]
    weights = weights / weights.sum().clamp(min=1)
    owner_boxes = batch.boxes[views, owners]
    near_sides = cells - owner_boxes[..., :2]
    distances = torch.cat([near_sides, owner_boxes[..., 2:] - near_sides], dim=-1)
    box_errors = 1 - _compute_generalised_iou(decode_distances(outputs), distances)
    head_errors = known_errors(outputs[..., 5:], batch.heads[views, owners], 0.05).sum(dim=-1)
    return [
        4 * focal_loss / heat.sum().clamp(min=len(outputs)),
        2 * (box_errors * weights).sum(),
        0.1 * (head_errors * weights).sum(),
    ]


def _compute_generalised_iou(predicted: torch.Tensor, expected: torch.Tensor) -> torch.Tensor:
    """The boxes are given as distances from one point to the left, top, right and bottom."""

    def compute_area(distances: torch.Tensor) -> torch.Tensor:
        sides = (distances[..., :2] + distances[..., 2:]).clamp(min=0)
        return sides[..., 0] * sides[..., 1]

    intersection = compute_area(torch.minimum(predicted, expected))
    hull = compute_area(torch.maximum(predicted, expected))
    union = compute_area(predicted) + compute_area(expected) - intersection
    return intersection / (union + 1e-6) - (hull - union) / (hull + 1e-6)
