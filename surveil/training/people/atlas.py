"""Decoded training images in one flat tensor, from which a whole batch is sampled in one operation."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import batched

import cv2
import numpy as np
import torch

from surveil.core.arrays import Array
from surveil.detectors.octaves import Octaves
from surveil.training.dataset import Sample

OCTAVE_COUNT = 4
CPU_CAPACITY = 2**27  # Pixels: 512 MB, or about 1,000 images.
GPU_MEMORY_FRACTION = 0.7
IMAGES_PER_TASK = 16


class ImageAtlas:
    """Holds each image's first `OCTAVE_COUNT` octaves, with one BGRA pixel in each int32."""

    def __init__(self, device: torch.device) -> None:
        capacity = CPU_CAPACITY
        if device.type == "cuda":
            capacity = int(GPU_MEMORY_FRACTION * torch.cuda.mem_get_info(device)[1]) // 4
        self.pixels = torch.empty(capacity, dtype=torch.int32, device=device)
        self.layouts: Array = np.zeros((0, OCTAVE_COUNT, 3), np.int64)
        """For each loaded image and octave: the offset in `pixels`, the width and the height."""

    def load(self, samples: Sequence[Sample]) -> None:
        """Replace the contents with the longest prefix of `samples` that fits."""
        layouts: list[Array] = []
        offset, thread_count = 0, torch.get_num_threads()
        with ThreadPoolExecutor(thread_count) as executor:
            for images in executor.map(
                _decode_images, batched(samples, IMAGES_PER_TASK, strict=False), buffersize=2 * thread_count
            ):
                for pixels, layout in images:
                    if offset + len(pixels) > len(self.pixels):
                        self.layouts = np.array(layouts)
                        return
                    self.pixels[offset : offset + len(pixels)] = pixels
                    layouts.append(layout + np.array([offset, 0, 0]))
                    offset += len(pixels)
        self.layouts = np.array(layouts)


def sample_bilinear(
    pixels: torch.Tensor, layouts: torch.Tensor, x: torch.Tensor, y: torch.Tensor
) -> torch.Tensor:
    """Return the B, G and R planes at the coordinates `x` and `y`, each in the image of its `layouts`."""
    offsets, widths, heights = layouts
    x, y = (
        torch.minimum((x - 0.5).clamp(min=0), widths - 1),
        torch.minimum((y - 0.5).clamp(min=0), heights - 1),
    )
    left, top = torch.minimum(x.long(), widths - 2), torch.minimum(y.long(), heights - 2)
    indices = offsets + top * widths + left

    def read_pixels(step: torch.Tensor | int) -> torch.Tensor:
        packed = pixels.take(indices + step)
        return torch.stack([(packed >> shift) & 255 for shift in (0, 8, 16)]).float()

    upper = torch.lerp(read_pixels(0), read_pixels(1), x - left)
    lower = torch.lerp(read_pixels(widths), read_pixels(widths + 1), x - left)
    return torch.lerp(upper, lower, y - top)


def _decode_images(samples: Sequence[Sample]) -> list[tuple[torch.Tensor, Array]]:
    decoded = []
    for sample in samples:
        pyramid = Octaves(cv2.cvtColor(sample.read(), cv2.COLOR_BGR2BGRA))
        octaves = [pyramid[octave].view(np.int32) for octave in range(OCTAVE_COUNT)]
        offsets = np.cumsum([0, *(octave.size for octave in octaves[:-1])])
        layout = np.column_stack([offsets, [octave.shape[1::-1] for octave in octaves]])
        decoded.append((torch.from_numpy(np.concatenate(octaves, axis=None)), layout))
    return decoded
