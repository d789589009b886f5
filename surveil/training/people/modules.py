"""The person detector's convolutional networks. Each takes BGR bytes, as N x height x width x 3."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from surveil.detectors.people.networks import COARSEST_STRIDE, OUTPUT_COUNT, PADDING, CropGeometry
from surveil.training.layers import Dense, Layer, MobileNet, Residual, last_layer

PIXEL_DEVIATION = 58  # ImageNet's, on which the pretrained weights depend.
CROP_SIZE = 112
CROP_GEOMETRY = CropGeometry(np.full(2, 1.4, np.float32), np.full(2, 0.5, np.float32))


class ProposalModule(nn.Module):
    """Plain convolutions down to stride 32, merged from the top down to stride 8."""

    def __init__(self, middle: int = 96, coarse: int = 160, merged: int = 80) -> None:
        """The arguments are the channel counts at stride 16, at stride 32, and of their merge."""
        super().__init__()
        self.fine = nn.Sequential(Layer(3, 32, 4, 4), Layer(32, 32, 3, 2), Residual(32))
        self.middle = nn.Sequential(Layer(32, middle, 3, 2), Residual(middle), Residual(middle))
        self.coarse = nn.Sequential(
            Layer(middle, coarse, 3, 2), Residual(coarse), Residual(coarse), Layer(coarse, middle, 1)
        )
        self.merged_middle = nn.Sequential(Layer(middle, merged), Layer(merged, 32, 1))
        self.merged_fine = nn.Sequential(Layer(32, 32), Layer(32, 48))
        self.last = last_layer(48, OUTPUT_COUNT, -4)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        fine = self.fine(normalise_images(images))
        middle = self.middle(fine)
        middle = self.merged_middle(middle + functional.interpolate(self.coarse(middle), scale_factor=2))
        fine = self.merged_fine(fine + functional.interpolate(middle, scale_factor=2))
        return apply_in_float32(self.last, fine).permute(0, 2, 3, 1)


class RefinementModule(nn.Module):
    def __init__(self, crop_size: tuple[int, int] = (CROP_SIZE, CROP_SIZE), hidden_width: int = 384) -> None:
        """`crop_size` is the input's width and height."""
        super().__init__()
        self.crop_size, self.body = crop_size, MobileNet(stages=2)
        columns, rows = (math.ceil(side / COARSEST_STRIDE) for side in crop_size)
        self.hidden = Dense(128, hidden_width, (rows, columns))
        self.last = last_layer(hidden_width, OUTPUT_COUNT)

    def forward(self, crops: torch.Tensor) -> torch.Tensor:
        return apply_in_float32(self.last, self.compute_features(crops)).flatten(1)

    def compute_features(self, crops: torch.Tensor) -> torch.Tensor:
        return self.hidden(self.body(normalise_images(crops)))


class DistillationModule(nn.Module):
    """Appends a projection of the `student`'s features to its outputs, to be compared with a teacher's."""

    def __init__(self, student: RefinementModule, teacher_width: int) -> None:
        super().__init__()
        self.projection, self.student = nn.Linear(student.last.in_channels, teacher_width), student

    def forward(self, crops: torch.Tensor) -> torch.Tensor:
        features = self.student.compute_features(crops)
        outputs = apply_in_float32(self.student.last, features).flatten(1)
        return torch.hstack([outputs, self.projection(features.flatten(1))])


class PersonModules(NamedTuple):
    proposal: ProposalModule
    refinement: RefinementModule
    crop_geometry: CropGeometry


def normalise_images(images: torch.Tensor) -> torch.Tensor:
    return ((images.float() - PADDING) / PIXEL_DEVIATION).permute(0, 3, 1, 2)


def apply_in_float32(layer: nn.Module, features: torch.Tensor) -> torch.Tensor:
    """In bfloat16, neighbouring heat map cells tie, and a box's sides are rounded by a pixel or more."""
    with torch.autocast(features.device.type, enabled=False):
        return layer(features.float())
