"""Photometric augmentation of a batch of views: blur, lighting, colour and sensor noise."""

import math

import numpy as np
import torch
from torch.nn import functional

from surveil.core.arrays import Array

LUMA_WEIGHTS = np.array([0.114, 0.587, 0.299])  # BGR.
BLURRED_FRACTION, BLUR_RADIUS = 0.3, 5


def sample_photometry(count: int, random: np.random.Generator) -> tuple[Array, Array, Array]:
    """Return the blur kernels, colour matrices and tone parameters that `apply_photometry` takes."""

    def sample_mask(probability: float) -> Array:
        return np.less(random.random(count), probability)

    is_grey, is_tinted = sample_mask(0.15), sample_mask(0.1)
    saturations = (
        np.where(is_tinted, random.uniform(0, 0.6, count), random.uniform(0.6, 1.5, count)) * ~is_grey
    )
    colour_matrices = saturations[:, None, None] * (np.eye(3) - LUMA_WEIGHTS) + LUMA_WEIGHTS
    # Exchanged channels vary the few clothes and floors of the small sets, and imitate infrared colour.
    channel_orders = np.where(sample_mask(0.1)[:, None], random.random((count, 3)).argsort(), np.arange(3))
    colour_matrices = np.take_along_axis(colour_matrices, channel_orders[..., None], axis=1)
    cast_deviations = np.where(is_tinted, 0.22, 0.08 * sample_mask(0.5)) * ~is_grey
    exposures = np.where(sample_mask(0.2), random.uniform(0.2, 0.7, count), random.uniform(0.75, 1.35, count))
    gains = exposures[:, None] * np.exp(random.normal(0, cast_deviations[:, None], (count, 3)))
    gammas = np.exp(random.normal(0.05, 0.4, count) * sample_mask(0.6))
    black_levels = random.uniform(-0.25, 0.4, count) * sample_mask(0.25)
    light_slopes = random.normal(0, 0.5, (2, count)) * sample_mask(0.3)
    noise_deviations = random.uniform(1, 8, count) * sample_mask(0.25) * np.sqrt(exposures)
    return (
        _sample_blur_kernels(math.ceil(BLURRED_FRACTION * count), random),
        colour_matrices * gains[..., None],
        np.column_stack([gammas, black_levels, *light_slopes, noise_deviations]),
    )


def apply_photometry(
    planes: torch.Tensor, blur_kernels: torch.Tensor, colour_matrices: torch.Tensor, tones: torch.Tensor
) -> torch.Tensor:
    """Map 3 x N x side x side, from 0 to 255, to N x side x side x 3. The first views are blurred."""
    blurred_count = len(blur_kernels)
    padded = functional.pad(planes[:, :blurred_count], (BLUR_RADIUS,) * 4, "replicate")
    blurred = functional.conv2d(padded, blur_kernels[:, None], groups=blurred_count)
    planes = torch.cat([blurred, planes[:, blurred_count:]], dim=1)
    gammas, black_levels, x_slopes, y_slopes, noise_deviations = tones.T[..., None, None]
    planes = ((planes / 255).clamp(min=1e-4).log() * gammas).exp()
    blue, green, red = (planes * (1 - black_levels) + black_levels).clamp(min=0)
    weights = 255 * colour_matrices.permute(2, 1, 0).contiguous()[..., None, None]
    planes = weights[0] * blue + weights[1] * green + weights[2] * red
    ramp = torch.linspace(-0.5, 0.5, planes.shape[-1], device=planes.device)
    lighting = (1 + x_slopes * ramp + y_slopes * ramp[:, None]).clamp(min=0.2)
    planes = (planes * lighting + noise_deviations * torch.randn_like(lighting)).clamp(0, 255)
    return planes.permute(1, 2, 3, 0).contiguous()


def _sample_blur_kernels(count: int, random: np.random.Generator) -> Array:
    """Rotated Gaussians: round ones imitate defocus, and elongated ones motion blur."""
    minor = random.uniform(0.4, 1.2, (count, 1, 1))
    major = minor + random.uniform(0, 3, minor.shape) * (random.random(minor.shape) < 0.4)
    taps = np.arange(-BLUR_RADIUS, BLUR_RADIUS + 1)
    rotated = (taps + 1j * taps[:, None]) * np.exp(1j * random.uniform(0, np.pi, minor.shape))
    kernels = np.exp(-0.5 * ((rotated.real / major) ** 2 + (rotated.imag / minor) ** 2))
    return kernels / kernels.sum(axis=(1, 2), keepdims=True)
