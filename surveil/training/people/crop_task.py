"""The crops, targets and losses of the refinement network and its teacher."""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from surveil.core.arrays import Array
from surveil.detectors.people.networks import OUTPUT_COUNT, PADDING
from surveil.training.devices import autocast, compile_for, to_device
from surveil.training.loop import EPOCH, known_errors
from surveil.training.people.modules import PersonModules
from surveil.training.people.proposal_task import decode_distances, get_cell_centres
from surveil.training.people.views import VIEW_SIZE, ViewBatch, ViewSampler

CROPS_PER_VIEW, PEAKS_PER_VIEW = 2, 10
NEGATIVE_IOU, POSITIVE_IOU = 0.3, 0.55  # Between them a proposal's target rises from 0 to 1.
MIN_PEAK_SCORE = 0.04
TEACHER_WEIGHT = 0.6  # The teacher's part in the refinement network's target probability.


class CropTask:
    """Crops of the proposal network's own right and wrong proposals, mined from every batch of views.

    With a `teacher`, the network also learns the teacher's probability and features, which follow the
    first `OUTPUT_COUNT` outputs of both.
    """

    def __init__(
        self, views: ViewSampler, batch_size: int, modules: PersonModules, teacher: nn.Module | None = None
    ) -> None:
        self.state: dict[str, Array] = {}
        self._views, self._batch_size = views, batch_size
        self._proposer = compile_for(views.device, modules.proposal.eval())
        self._crop_size, geometry = modules.refinement.crop_size, modules.crop_geometry
        self._teacher = compile_for(views.device, teacher.eval()) if teacher else None
        self._context, self._min_aspect = to_device(views.device, geometry.context, geometry.min_aspect)
        self._mine = compile_for(views.device, self._mine_proposals)
        self._crop = compile_for(views.device, extract_crops)

    def epoch(self, random: np.random.Generator) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        for batch in islice(
            self._views.generate_batches(math.ceil(self._batch_size / CROPS_PER_VIEW), random), EPOCH
        ):
            with torch.no_grad():
                with autocast(self._views.device):
                    outputs = self._proposer(batch.images).float()
                view_indices, centres, sizes, targets = self._mine(outputs, batch)
                crops = self._crop(
                    batch.images, view_indices, centres, sizes * self._context, self._crop_size
                )
                if self._teacher:
                    with autocast(self._views.device):
                        targets = torch.hstack([targets, self._teacher(crops).float()])
            yield crops, targets

    def losses(self, outputs: torch.Tensor, targets: torch.Tensor) -> list[torch.Tensor]:
        probabilities, feature_losses = targets[:, 0], []
        if self._teacher:
            taught, features = targets[:, OUTPUT_COUNT].sigmoid(), targets[:, 2 * OUTPUT_COUNT :]
            probabilities = torch.where(
                probabilities.isnan(), taught, probabilities.lerp(taught, TEACHER_WEIGHT)
            )
            similarities = functional.cosine_similarity(
                outputs[:, OUTPUT_COUNT:], features - features.mean(dim=0)
            )
            feature_losses.append(1 - similarities.mean())
        entropies = functional.binary_cross_entropy_with_logits(
            outputs[:, 0], probabilities.nan_to_num(), reduction="none"
        )
        errors = known_errors(outputs[:, 1:OUTPUT_COUNT], targets[:, 1:OUTPUT_COUNT], 0.05).mean(dim=0)
        return [
            (entropies * probabilities.isfinite()).mean(),
            1.5 * errors[:4].sum(),
            0.25 * errors[4:].sum(),
            *feature_losses,
        ]

    def _mine_proposals(self, outputs: torch.Tensor, batch: ViewBatch) -> tuple[torch.Tensor, ...]:
        """Return the view index, centre, reference size and targets of a weighted sample of proposals."""
        peak_boxes, peak_scores = _decode_peaks(outputs)
        synthetic_boxes, synthetic_weights = _synthesise_proposals(batch)
        proposed = torch.cat([peak_boxes, synthetic_boxes], dim=1)
        centres = proposed[..., :2] + proposed[..., 2:] / 2
        sizes = torch.maximum(proposed[..., 2:], self._min_aspect * proposed[..., 2:].flip(-1))
        targets = _compute_targets(proposed, centres, sizes, batch)
        # The proposal network's uncertain positives and confident negatives are the informative samples.
        probabilities = targets[:, :PEAKS_PER_VIEW, 0]
        peak_weights = torch.where(
            probabilities > 0.5, 1.1 - peak_scores, (peak_scores / 0.25).square().clamp(max=2)
        )
        weights = torch.cat([peak_weights * (peak_scores > MIN_PEAK_SCORE), synthetic_weights], dim=1)
        weights = weights * torch.where(targets[..., 0].isnan(), 0.1 if self._teacher else 0.0, 1.0)
        rows = (
            (weights / -torch.rand_like(weights).clamp(1e-6, 1 - 1e-6).log())
            .flatten()
            .topk(self._batch_size)[1]
        )
        return rows // proposed.shape[1], *(
            values.flatten(0, 1)[rows] for values in (centres, sizes, targets)
        )


def extract_crops(
    images: torch.Tensor,
    view_indices: torch.Tensor,
    centres: torch.Tensor,
    sizes: torch.Tensor,
    crop_size: tuple[int, int],
) -> torch.Tensor:
    """The batched equivalent of `RefinementNetwork.extract_crops`, for regions of up to four crop sizes."""
    steps = [(torch.arange(side, device=images.device) + 0.5) / side - 0.5 for side in crop_size]
    unit_grid = torch.stack(torch.meshgrid(*steps, indexing="xy"), dim=-1)
    grids = (centres[:, None, None] + unit_grid * sizes[:, None, None]) * (2 / VIEW_SIZE) - 1
    planes = images.permute(0, 3, 1, 2) - PADDING
    fine, coarse = (
        functional.grid_sample(octave[view_indices], grids, align_corners=False)
        for octave in (planes, functional.avg_pool2d(planes, 2))
    )
    is_coarse = sizes[:, 0] * sizes[:, 1] >= 4 * crop_size[0] * crop_size[1]
    return (
        torch.where(is_coarse[:, None, None, None], coarse, fine).permute(0, 2, 3, 1) + PADDING
    ).contiguous()


def _decode_peaks(outputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the boxes and scores of each view's `PEAKS_PER_VIEW` highest local maxima."""
    heat = outputs[..., 0].sigmoid()
    scores, cells = (heat * (heat >= functional.max_pool2d(heat, 3, 1, 1))).flatten(1).topk(PEAKS_PER_VIEW)
    distances = decode_distances(outputs)
    corners = get_cell_centres(outputs.device) - distances[..., :2]
    decoded = torch.cat([corners, distances[..., :2] + distances[..., 2:]], dim=-1)
    return decoded.flatten(1, 2).take_along_dim(cells[..., None], dim=1), scores


def _synthesise_proposals(batch: ViewBatch) -> tuple[torch.Tensor, torch.Tensor]:
    """Return two boxes a view, with their sampling weights.

    One is a jittered label, for the people whom the proposal network misses. The other is a part of a
    person, as a fine pyramid level proposes for someone who is too large for it.
    """
    is_counted, rows = (torch.rand_like(batch.boxes[..., 0]) * batch.counted).max(dim=1)
    people = batch.boxes.take_along_dim(rows[:, None, None], dim=1)
    corners, sizes = people[..., :2], people[..., 2:]
    jittered_sizes = sizes * (0.2 * torch.randn_like(sizes)).exp()
    jittered_corners = corners + (sizes - jittered_sizes) / 2 + 0.12 * sizes * torch.randn_like(sizes)
    part_sizes = sizes * (0.25 + 0.4 * torch.rand_like(sizes))
    part_corners = corners + (sizes - part_sizes) * torch.rand_like(sizes)
    jittered, parts = (
        torch.cat([jittered_corners, jittered_sizes], -1),
        torch.cat([part_corners, part_sizes], -1),
    )
    weights = torch.stack(
        [0.45 * (is_counted > 0), 0.15 * (sizes.amax(dim=(1, 2)) > 80) * (is_counted > 0)], dim=1
    )
    return torch.cat([jittered, parts], dim=1), weights


def _compute_targets(
    proposed: torch.Tensor, centres: torch.Tensor, sizes: torch.Tensor, batch: ViewBatch
) -> torch.Tensor:
    """Return the expected outputs for each proposal. Values that are unknown or irrelevant are NaN."""
    first, second = proposed[:, :, None], batch.boxes[:, None]
    low = torch.maximum(first[..., :2], second[..., :2])
    high = torch.minimum(first[..., :2] + first[..., 2:], second[..., :2] + second[..., 2:])
    intersections, areas = (high - low).clamp(min=0).prod(dim=-1), first[..., 2:].prod(dim=-1)
    ious = intersections / (areas + second[..., 2:].prod(dim=-1) - intersections)
    best_ious, owners = (ious * batch.counted[:, None]).max(dim=2)
    ignored_ious = (ious * batch.ignored[:, None]).amax(dim=2)
    is_within_ignored = ((intersections > 0.6 * areas) & batch.ignored[:, None]).any(dim=2)
    is_unknown = (best_ious < POSITIVE_IOU) & (is_within_ignored | (ignored_ious > NEGATIVE_IOU))
    is_unknown |= (ignored_ious > best_ious + 0.1) & (ignored_ious > POSITIVE_IOU)

    people, heads = (values.take_along_dim(owners[..., None], dim=1) for values in (batch.boxes, batch.heads))
    shifts = (people[..., :2] + people[..., 2:] / 2 - centres) / sizes
    regression = torch.cat([shifts, (people[..., 2:] / sizes).log(), heads], dim=-1)
    regression = torch.where((best_ious > NEGATIVE_IOU)[..., None], regression, torch.nan)
    probabilities = ((best_ious - NEGATIVE_IOU) / (POSITIVE_IOU - NEGATIVE_IOU)).clamp(0, 1)
    return torch.where(
        is_unknown[..., None], torch.nan, torch.cat([probabilities[..., None], regression], dim=-1)
    )
