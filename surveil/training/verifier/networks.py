"""The verifier's two networks. Widths are multiples of 16, which ONNX Runtime's convolutions work in."""

import math

import torch
from torch import nn

from surveil.detectors.verifier import OUTPUTS
from surveil.training.layers import Dense, Layer, MobileNet, last_layer


class VerifierNetwork(nn.Module):
    def __init__(self, body: nn.Module, width: int, side: int, hidden: int) -> None:
        """`body` gives `width` features at `side` x `side` places."""
        super().__init__()
        self.body, self.hidden = body, Dense(width, hidden, (side, side))
        self.last = last_layer(hidden, OUTPUTS)

    def forward(self, crops: torch.Tensor) -> torch.Tensor:
        return self.last(self.hidden(self.body(crops))).flatten(1)


def screen_network(side: int) -> VerifierNetwork:
    body = nn.Sequential(Layer(3, 16, 3, 2), Layer(16, 32, 3, 2), Layer(32, 32), Layer(32, 64, 3, 2))
    return VerifierNetwork(body, 64, math.ceil(side / 8), 96)


def judge_network(side: int) -> VerifierNetwork:
    (body := MobileNet(stages=1)).load_pretrained()
    body.blocks.requires_grad_(True).train()  # In so small a crop, even the early layers have much to learn.
    for layer in body.modules():
        if isinstance(layer, nn.Conv2d) and layer.kernel_size == (5, 5):
            layer.requires_grad_(False)  # These two would take a sixth of the training's time.
    return VerifierNetwork(body, 96, math.ceil(side / 16), 192)
