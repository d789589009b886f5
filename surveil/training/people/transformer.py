"""The refinement network's teacher: DINOv2-small (Oquab et al.) with a linear head."""

import torch
from torch import nn
from torch.nn import functional

from surveil.detectors.people.networks import OUTPUT_COUNT
from surveil.training.layers import download_weights
from surveil.training.people.modules import CROP_SIZE, apply_in_float32, normalise_images

PRETRAINED = "facebook/dinov2-small"
WIDTH, HEAD_COUNT, BLOCK_COUNT, PATCH_SIZE = 384, 6, 12, 14
GRID_SIZE = CROP_SIZE // PATCH_SIZE
FROZEN_BLOCK_COUNT = 3
FEATURE_WIDTH = 2 * WIDTH


class TransformerBlock(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH, 1e-6), nn.LayerNorm(WIDTH, 1e-6)
        self.qkv, self.projection = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.fc1, self.fc2 = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)
        self.scale1, self.scale2 = nn.Parameter(torch.ones(WIDTH)), nn.Parameter(torch.ones(WIDTH))

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        qkv = self.qkv(self.norm1(tokens)).reshape(-1, GRID_SIZE**2 + 1, 3 * HEAD_COUNT, WIDTH // HEAD_COUNT)
        query, key, value = qkv.transpose(1, 2).split(HEAD_COUNT, dim=1)
        attended = functional.scaled_dot_product_attention(query, key, value).transpose(1, 2)
        tokens = tokens + self.scale1 * self.projection(attended.reshape(-1, GRID_SIZE**2 + 1, WIDTH))
        return tokens + self.scale2 * self.fc2(functional.gelu(self.fc1(self.norm2(tokens))))


class TeacherModule(nn.Module):
    """The head's `FEATURE_WIDTH` inputs follow the outputs."""

    def __init__(self) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, WIDTH, PATCH_SIZE, PATCH_SIZE)
        self.positions = nn.Parameter(torch.zeros(GRID_SIZE**2 + 1, WIDTH))
        """The first row includes the class token."""
        self.blocks = nn.Sequential(*(TransformerBlock() for _ in range(BLOCK_COUNT)))
        self.norm, self.last = nn.LayerNorm(WIDTH, 1e-6), nn.Linear(FEATURE_WIDTH, OUTPUT_COUNT)
        for parameter in self.last.parameters():
            nn.init.zeros_(parameter)
        for frozen in (self.patches, self.positions, self.blocks[:FROZEN_BLOCK_COUNT]):
            frozen.requires_grad_(False)

    def forward(self, crops: torch.Tensor) -> torch.Tensor:
        patches = self.patches(normalise_images(crops)).flatten(2).transpose(1, 2)
        tokens = self.norm(self.blocks(functional.pad(patches, (0, 0, 1, 0)) + self.positions))
        features = torch.cat([tokens[:, 0], tokens[:, 1:].mean(dim=1)], dim=1)
        outputs = apply_in_float32(self.last, features)
        return torch.hstack([outputs, features])

    def load_pretrained(self) -> None:
        weights = {name: tensor.float() for name, tensor in download_weights(PRETRAINED).items()}
        class_position, patch_positions = weights["embeddings.position_embeddings"][0].tensor_split([1])
        side = round(len(patch_positions) ** 0.5)
        grid = functional.interpolate(
            patch_positions.T.reshape(1, WIDTH, side, side), GRID_SIZE, mode="bicubic"
        )
        state = {
            "positions": torch.cat(
                [class_position + weights["embeddings.cls_token"][0], grid[0].flatten(1).T]
            )
        }
        prefixes = {"patches": ["embeddings.patch_embeddings.projection"], "norm": ["layernorm"]}
        for index in range(BLOCK_COUNT):
            block, source = f"blocks.{index}", f"encoder.layer.{index}"
            prefixes[f"{block}.qkv"] = [
                f"{source}.attention.attention.{name}" for name in ("query", "key", "value")
            ]
            prefixes[f"{block}.projection"] = [f"{source}.attention.output.dense"]
            for number in (1, 2):
                prefixes[f"{block}.norm{number}"] = [f"{source}.norm{number}"]
                prefixes[f"{block}.fc{number}"] = [f"{source}.mlp.fc{number}"]
                state[f"{block}.scale{number}"] = weights[f"{source}.layer_scale{number}.lambda1"]
        for prefix, sources in prefixes.items():
            for kind in ("weight", "bias"):
                state[f"{prefix}.{kind}"] = torch.cat([weights[f"{source}.{kind}"] for source in sources])
        state["patches.weight"] = state["patches.weight"].flip(1)  # The pretrained input order is RGB.
        self.load_state_dict(state | self.last.state_dict(prefix="last."))
