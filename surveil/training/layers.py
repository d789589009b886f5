"""What the networks are built from."""

from contextlib import nullcontext

import torch
from torch import nn
from torch.nn import functional

from surveil.errors import UsageError

WEIGHT_LEVELS = 64  # On each side of zero, as `training.export` rounds them.
PRETRAINED = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
INVERTED_BLOCKS = (
    # Inputs, outputs, the first depthwise kernel, the second, its stride, and the expansion.
    ((64, 96, 5, 5, 2, 3), *[(96, 96, 0, 3, 1, 2)] * 4, (96, 96, 3, 0, 1, 4)),
    (
        (96, 128, 3, 3, 2, 6),
        (128, 128, 5, 5, 1, 4),
        (128, 128, 0, 5, 1, 4),
        (128, 128, 0, 5, 1, 3),
        *[(128, 128, 0, 3, 1, 4)] * 2,
    ),
)


class Layer(nn.Module):
    def __init__(
        self, inputs: int, outputs: int, kernel: int = 3, stride: int = 1, groups: int = 1, relu: bool = True
    ) -> None:
        super().__init__()
        padding = kernel // 2 if kernel % 2 else 0
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, padding, groups=groups, bias=False)
        self.bn = nn.BatchNorm2d(outputs)
        self.relu, self.rounds_weights = relu, False

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        conv, weights = self.conv, self.conv.weight
        if self.rounds_weights:
            # The gradient passes straight through, so the network learns to do without the lost bits.
            step = weights.detach().abs().amax(dim=(1, 2, 3), keepdim=True).clamp(min=1e-12) / WEIGHT_LEVELS
            weights = weights + ((weights / step).round() * step - weights).detach()
        # On a CPU, PyTorch's depthwise gradients can be 100 times slower in bfloat16.
        exact = conv.groups > 1 and features.is_cpu
        with torch.autocast("cpu", enabled=False) if exact else nullcontext():
            features = features.float() if exact else features
            features = functional.conv2d(
                features, weights, None, conv.stride, conv.padding, groups=conv.groups
            )
        features = self.bn(features)
        return features.relu_() if self.relu else features


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(Layer(width, width), Layer(width, width, relu=False))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return (features + self.layers(features)).relu_()


class Inverted(nn.Module):
    """MobileNetV4's universal inverted bottleneck, with the names that its weights have."""

    def __init__(
        self, inputs: int, outputs: int, first: int, second: int, stride: int, expansion: int
    ) -> None:
        super().__init__()
        wide = inputs * expansion
        self.dw_start = Layer(inputs, inputs, first, groups=inputs, relu=False) if first else nn.Identity()
        self.pw_exp = Layer(inputs, wide, 1)
        self.dw_mid = Layer(wide, wide, second, stride, groups=wide) if second else nn.Identity()
        self.pw_proj = Layer(wide, outputs, 1, relu=False)
        self.skip = inputs == outputs

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        change = self.pw_proj(self.dw_mid(self.pw_exp(self.dw_start(features))))
        return features + change if self.skip else change


class Dense(Layer):
    """Takes in a whole feature map, and so knows each feature's place."""

    def __init__(self, inputs: int, outputs: int, shape: tuple[int, int]) -> None:
        super().__init__(inputs, outputs, 1)
        self.conv = nn.Conv2d(inputs, outputs, shape, bias=False)


class MobileNet(nn.Module):
    """The body of MobileNetV4-small (Qin et al.), with one or both of its stages of inverted blocks."""

    def __init__(self, stages: int) -> None:
        super().__init__()
        self.stem = Layer(3, 32, 3, 2)
        self.blocks = nn.Sequential(
            nn.Sequential(Layer(32, 32, 3, 2), Layer(32, 32, 1)),
            nn.Sequential(Layer(32, 96, 3, 2), Layer(96, 64, 1)),
            *(nn.Sequential(*(Inverted(*block) for block in stage)) for stage in INVERTED_BLOCKS[:stages]),
        )
        # Edges and colours are alike in any task, and these layers are the dearest to train.
        for frozen in (self.stem, self.blocks[0]):
            frozen.requires_grad_(False).eval()

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        return self.blocks(self.stem(pictures))

    def load_pretrained(self) -> None:
        weights = download_weights(PRETRAINED)
        weights["stem.conv.weight"] = weights["conv_stem.weight"].flip(1)  # It learnt from RGB.
        named = {
            ("stem." * key.startswith("bn1") + key).replace("bn1", "bn"): weights[key] for key in weights
        }
        self.load_state_dict({key: named[key] for key in self.state_dict()})


def download_weights(repository: str) -> dict[str, torch.Tensor]:
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    try:
        return load_file(hf_hub_download(repository, "model.safetensors"))
    except OSError as error:
        raise UsageError(
            f"Training from scratch needs {repository} from huggingface.co, which cannot be reached. "
            "Connect this machine. People can also start from a trained model, with --from."
        ) from error


def round_weights(network: nn.Module, rounded: bool) -> None:
    """Whether it computes with its weights as they will be in 7 bits."""
    for layer in network.modules():
        if isinstance(layer, Layer):
            layer.rounds_weights = rounded


def last_layer(inputs: int, outputs: int, log_odds: float = 0) -> nn.Conv2d:
    """Its first output starts at these log-odds, and the others at 0."""
    last = nn.Conv2d(inputs, outputs, 1)
    with torch.no_grad():
        last.weight *= 0.1
        last.get_parameter("bias").zero_()[0] = log_odds
    return last
