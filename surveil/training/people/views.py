"""Renders batches of augmented, labelled views on the training device."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch

from surveil.core import boxes
from surveil.core.arrays import Array
from surveil.detectors.people.networks import PADDING, encode_heads
from surveil.training.dataset import Dataset
from surveil.training.devices import compile_for, to_device
from surveil.training.people.atlas import OCTAVE_COUNT, ImageAtlas, sample_bilinear
from surveil.training.people.geometry import sample_homographies, transform_boxes, transform_heads
from surveil.training.people.labels import LabelTable
from surveil.training.people.photometry import apply_photometry, sample_photometry

VIEW_SIZE = 256
MAX_LABEL_COUNT = 64  # In a view. Counted labels come first.
MIN_COUNTED_LENGTH, MIN_COUNTED_WIDTH, MIN_VISIBLE_FRACTION = 16, 5, 0.25  # Other labels are ignored.
SPLIT_PROBABILITIES = (0.5, 0.3)  # That a view is split between images into columns, and into rows.
OCCLUSION_PROBABILITY = 0.2
GPU_IMAGE_REUSE = 10  # Regions per loaded image, after which a GPU's atlas is refilled.


class ViewBatch(NamedTuple):
    images: torch.Tensor
    """N x `VIEW_SIZE` x `VIEW_SIZE` x 3: BGR, from 0 to 255."""
    boxes: torch.Tensor
    """N x `MAX_LABEL_COUNT` x 4. Unused rows are neither counted nor ignored."""
    counted: torch.Tensor
    ignored: torch.Tensor
    heads: torch.Tensor
    """As `encode_heads` gives them, or NaN."""


class ViewSampler:
    """A view is a mosaic of up to four regions, each a random homography of one image."""

    def __init__(self, dataset: Dataset, overhead_sources: set[int], device: torch.device) -> None:
        self.device = device
        # A set that is named twice adds to its images' probabilities, and is loaded once.
        paths = [str(sample.picture.path) for sample in dataset.samples]
        _, first_indices, unique_indices = np.unique(paths, return_index=True, return_inverse=True)
        self._samples = [dataset.samples[index] for index in first_indices]
        self._probabilities = np.bincount(unique_indices, dataset.picture_shares)
        self._is_overhead = np.array([sample.source in overhead_sources for sample in self._samples])
        self._labels = LabelTable([sample.picture for sample in self._samples])
        self._atlas = ImageAtlas(device)
        self._loaded_indices, self._cumulative_weights = np.zeros(0, np.intp), np.zeros(0)
        self._region_count = 0
        self._render, self._augment = (
            compile_for(device, _render_views),
            compile_for(device, apply_photometry),
        )

    def generate_batches(self, batch_size: int, random: np.random.Generator) -> Iterator[ViewBatch]:
        """Yield batches without end. On a CPU they depend on `random` alone, so a resume repeats them."""
        torch.manual_seed(random.integers(2**31))
        self._refill_atlas(random.spawn(1)[0])
        while True:
            yield self._sample_batch(batch_size, random)

    def _refill_atlas(self, random: np.random.Generator) -> None:
        """Load all images if they fit, or else a priority sample (Duffield, Lund and Thorup) of them."""
        loaded_count = len(self._loaded_indices)
        is_fresh = self.device.type != "cpu" and self._region_count < GPU_IMAGE_REUSE * loaded_count
        if is_fresh or loaded_count == len(self._samples):
            return
        priorities = self._probabilities / (1 - random.random(len(self._samples)))
        order = np.argsort(-priorities)
        self._atlas.load([self._samples[index] for index in order])
        loaded, excluded = np.split(order, [len(self._atlas.layouts)])
        weights = np.maximum(self._probabilities[loaded], priorities[excluded].max(initial=0))
        by_index = np.argsort(loaded)
        self._loaded_indices, self._atlas.layouts = loaded[by_index], self._atlas.layouts[by_index]
        self._cumulative_weights, self._region_count = np.cumsum(weights[by_index]) / weights.sum(), 0

    def _sample_batch(self, batch_size: int, random: np.random.Generator) -> ViewBatch:
        seams, regions = _sample_mosaics(batch_size, random)
        slots = np.flatnonzero(boxes.areas(regions) > 0)
        self._region_count += len(slots)
        positions = np.searchsorted(self._cumulative_weights[:-1], random.random(len(slots)))
        image_indices, layouts = self._loaded_indices[positions], self._atlas.layouts[positions]
        homographies, scales = sample_homographies(
            layouts[:, 0, 1:],
            self._labels.sample_people(image_indices, random),
            regions[slots],
            self._is_overhead[image_indices],
            random,
        )
        labels = self._transform_labels(image_indices, homographies, regions[slots], slots // 4, batch_size)
        octaves = np.clip(np.log2(1.2 / scales), 0, OCTAVE_COUNT - 1).astype(np.intp)
        inverses, octave_layouts = np.zeros((batch_size, 4, 3, 3)), np.zeros((batch_size, 4, 3), np.int64)
        inverses[np.divmod(slots, 4)] = np.linalg.inv(homographies)
        inverses[*np.divmod(slots, 4), :2] /= 2.0 ** octaves[:, None, None]
        octave_layouts[np.divmod(slots, 4)] = layouts[np.arange(len(slots)), octaves]
        fills = random.choice([PADDING, PADDING, 0], batch_size).astype(float)
        occluders = _sample_occluders(labels[0][:, 0], labels[1][:, 0], random)
        parameters = to_device(self.device, seams, inverses, octave_layouts, fills, occluders)
        planes = self._render(self._atlas.pixels, *parameters)
        images = self._augment(planes, *to_device(self.device, *sample_photometry(batch_size, random)))
        return ViewBatch(images, *to_device(self.device, *labels))

    def _transform_labels(
        self, image_indices: Array, homographies: Array, regions: Array, view_indices: Array, batch_size: int
    ) -> tuple[Array, Array, Array, Array]:
        """Return the padded label arrays of a `ViewBatch`. The array arguments have one row per region."""
        rows, owners = self._labels.select_rows(image_indices)
        whole = transform_boxes(homographies[owners], self._labels.boxes[rows])
        low, high = regions[owners, :2], regions[owners, :2] + regions[owners, 2:]
        corners = np.clip(whole[:, :2], low, high)
        visible = np.hstack([corners, np.clip(whole[:, :2] + whole[:, 2:], low, high) - corners])
        counted = self._labels.counted[rows] & (
            boxes.areas(visible) >= MIN_VISIBLE_FRACTION * boxes.areas(whole)
        )
        counted &= visible[:, 2:].max(axis=1) >= MIN_COUNTED_LENGTH
        counted &= visible[:, 2:].min(axis=1) >= MIN_COUNTED_WIDTH

        kept = np.flatnonzero(boxes.areas(visible) > 0)
        kept = kept[np.lexsort([-boxes.areas(visible[kept]), ~counted[kept], view_indices[owners[kept]]])]
        views = view_indices[owners[kept]]
        ranks = np.arange(len(kept)) - np.searchsorted(views, views)
        kept, views, ranks = (values[ranks < MAX_LABEL_COUNT] for values in (kept, views, ranks))
        heads = transform_heads(homographies[owners[kept]], self._labels.heads[rows[kept]])
        heads[((heads[:, :2] < low[kept]) | (heads[:, :2] > high[kept])).any(axis=1)] = np.nan

        def pad_rows(values: Array, fill: float) -> Array:
            padded = np.full((batch_size, MAX_LABEL_COUNT, *values.shape[1:]), fill, values.dtype)
            padded[views, ranks] = values
            return padded

        return (
            pad_rows(visible[kept], 1),
            pad_rows(counted[kept], False),
            pad_rows(~counted[kept], False),
            pad_rows(encode_heads(visible[kept], heads), np.nan),
        )


def _sample_mosaics(batch_size: int, random: np.random.Generator) -> tuple[Array, Array]:
    """Return each view's x and y seam, and the boxes of all views' four regions, some of them empty."""
    is_split = random.random((batch_size, 2)) < SPLIT_PROBABILITIES
    seams = np.where(
        is_split, random.integers(VIEW_SIZE // 3, 2 * VIEW_SIZE // 3, (batch_size, 2)), VIEW_SIZE
    )
    is_after_seam = np.array([[0, 0], [1, 0], [0, 1], [1, 1]])
    corners = is_after_seam * seams[:, None]
    sizes = np.where(is_after_seam, VIEW_SIZE - seams[:, None], seams[:, None])
    return seams, np.concatenate([corners, sizes], axis=2).reshape(-1, 4).astype(float)


def _sample_occluders(people: Array, counted: Array, random: np.random.Generator) -> Array:
    """Return a pole or a sign in front of some of `people`, as a centre and a size. Labels stay whole."""
    count = len(people)
    poles = random.uniform((0.1, 1.5), (0.4, 1.5), (count, 2))
    signs = random.uniform(0.2, (1.2, 0.4), (count, 2))
    sizes = np.where(random.random((count, 1)) < 0.5, poles, signs) * people[:, 2:]
    centres = people[:, :2] + random.uniform((0, 0.3), (1, 0.8), (count, 2)) * people[:, 2:]
    is_occluded = counted & (random.random(count) < OCCLUSION_PROBABILITY)
    return np.hstack([centres, sizes * is_occluded[:, None]])


def _render_views(
    pixels: torch.Tensor,
    seams: torch.Tensor,
    inverses: torch.Tensor,
    layouts: torch.Tensor,
    fills: torch.Tensor,
    occluders: torch.Tensor,
) -> torch.Tensor:
    """Return 3 x views x height x width. `inverses` and `layouts` map each region into the atlas `pixels`."""
    x = torch.arange(VIEW_SIZE, device=pixels.device) + 0.5
    y = x[:, None]
    is_right, is_below = x > seams[:, 0, None, None], y > seams[:, 1, None, None]

    def select_by_region(values: torch.Tensor) -> torch.Tensor:
        """Map views x 4 x columns to columns x views x height x width."""
        upper_left, upper_right, lower_left, lower_right = values.permute(1, 2, 0).contiguous()[
            ..., None, None
        ]
        upper, lower = (
            torch.where(is_right, upper_right, upper_left),
            torch.where(is_right, lower_right, lower_left),
        )
        return torch.where(is_below, lower, upper)

    matrices, layouts = select_by_region(inverses.flatten(2)).unflatten(0, (3, 3)), select_by_region(layouts)
    u, v, w = matrices[:, 0] * x + matrices[:, 1] * y + matrices[:, 2]
    u, v = u / w, v / w
    is_inside = (u >= 0) & (v >= 0) & (u <= layouts[1]) & (v <= layouts[2])
    planes = torch.where(is_inside, sample_bilinear(pixels, layouts, u, v), fills[:, None, None])
    centre_x, centre_y, width, height = occluders.T[..., None, None]
    is_occluded = ((x - centre_x).abs() < width / 2) & ((y - centre_y).abs() < height / 2)
    return torch.where(is_occluded, planes.roll(1, dims=1), planes)
