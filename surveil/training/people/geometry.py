"""Random homographies that imitate a camera's distance, pitch and roll, and their effect on labels."""

import numpy as np

from surveil.core import boxes
from surveil.core.arrays import Array

MIN_LENGTH, MAX_LENGTH = 20, 280  # The longer side of the box that a region is scaled for, in pixels.
MAX_ENLARGEMENT = 2.0
BACKGROUND_PROBABILITY = 0.12  # That a region is centred anywhere, although its image has people.
STEEP_PROBABILITY, MAX_KEYSTONE = 0.2, 0.0025  # The keystone is the change of scale per pixel of height.
ROLL_PROBABILITIES = (0.64, 0.08, 0.08, 0.2)  # Upright, a right angle, tilted, and any angle.

# A rotated box's corners overstate a person, so a label is transformed as this superellipse in its box.
OUTLINE_EXPONENT = 1.8
_CIRCLE = np.exp(2j * np.pi * np.arange(24) / 24).view(float).reshape(-1, 2)
OUTLINE = np.sign(_CIRCLE) * np.abs(_CIRCLE) ** (2 / OUTLINE_EXPONENT) / 2


def sample_homographies(
    image_sizes: Array, people: Array, regions: Array, is_overhead: Array, random: np.random.Generator
) -> tuple[Array, Array]:
    """Return the homography that maps each image into its box of `regions`, and that mapping's scale.

    Each mapping keeps the image's box of `people` in the region, unless that box is NaN.
    """
    count, region_sizes = len(regions), regions[:, 2:]
    scales, focuses = _sample_scales(image_sizes, people, region_sizes, random)
    is_steep = random.random(count) < STEEP_PROBABILITY
    stretches = np.exp(random.normal(0, 0.1, count) + is_steep * random.uniform(0, 0.3, count))
    axis_scales = scales[:, None] * np.column_stack(
        [stretches * random.choice([-1, 1], count), 1 / stretches]
    )
    radii = region_sizes / 2 / np.abs(axis_scales)
    centres = focuses + random.uniform(-0.85, 0.85, (count, 2)) * radii
    centres = np.clip(centres, np.minimum(radii, image_sizes - radii), np.maximum(radii, image_sizes - radii))

    scaling, keystone, rotation = np.tile(np.eye(3), (3, count, 1, 1))
    scaling[:, [0, 1], [0, 1]], scaling[:, :2, 2] = axis_scales, -centres * axis_scales
    keystone[:, 2, 1] = is_steep * random.uniform(0, MAX_KEYSTONE, count)
    rolls = np.radians(_sample_rolls(is_overhead, random))
    rotation[:, 0, 0] = rotation[:, 1, 1] = np.cos(rolls)
    rotation[:, 0, 1], rotation[:, 1, 0] = -np.sin(rolls), np.sin(rolls)
    rotation[:, :2, 2] = boxes.centres(regions)
    return rotation @ keystone @ scaling, scales


def transform_boxes(homographies: Array, labelled: Array) -> Array:
    """Return the bounding box of each transformed outline."""
    outlines = boxes.centres(labelled)[:, None] + OUTLINE * labelled[:, None, 2:]
    points = _transform_points(homographies, outlines)
    low = points.min(axis=2)
    return np.hstack([low, points.max(axis=2) - low])


def transform_heads(homographies: Array, heads: Array) -> Array:
    """`heads` are centre x, centre y and size."""
    transformed = transform_boxes(homographies, boxes.around(heads[:, :2], heads[:, [2, 2]]))
    return np.column_stack([boxes.centres(transformed), np.sqrt(boxes.areas(transformed))])


def _transform_points(homographies: Array, points: Array) -> Array:
    """Map N x points x 2 to N x 2 x points. A point beyond the horizon lands far outside the view."""
    projected = homographies[..., :2] @ points.mT + homographies[..., 2:]
    depths = projected[:, 2:]
    return np.where(depths > 0.05, projected[:, :2] / np.maximum(depths, 0.05), projected[:, :2] * 1e3)


def _sample_scales(
    image_sizes: Array, people: Array, region_sizes: Array, random: np.random.Generator
) -> tuple[Array, Array]:
    """Return each image's scale, and the point of it that stays in view."""
    count, fitting_scales = len(people), region_sizes / image_sizes
    lengths = people[:, 2:].max(axis=1)
    max_scales = np.minimum(np.minimum(MAX_LENGTH, 1.5 * region_sizes.max(axis=1)) / lengths, MAX_ENLARGEMENT)
    # Below 0.6 of the scale that fits the image into the region, most of the region is padding.
    min_scales = np.minimum(np.maximum(MIN_LENGTH / lengths, 0.6 * fitting_scales.min(axis=1)), max_scales)
    person_scales = min_scales * (max_scales / min_scales) ** random.random(count)
    covering_scales = np.minimum(fitting_scales.max(axis=1), 1)
    background_scales = covering_scales * (MAX_ENLARGEMENT / covering_scales) ** random.uniform(
        -0.2, 0.6, count
    )
    is_background = np.isnan(lengths) | (random.random(count) < BACKGROUND_PROBABILITY)
    return (
        np.where(is_background, background_scales, person_scales),
        np.where(is_background[:, None], random.uniform(0, image_sizes), boxes.centres(people)),
    )


def _sample_rolls(is_overhead: Array, random: np.random.Generator) -> Array:
    """Return angles in degrees. An overhead image has no upright direction."""
    count = len(is_overhead)
    upright, right_angles = random.normal(0, 2, count), 90 * random.integers(1, 4, count)
    tilted, any_angles = random.uniform(-50, 50, count), random.uniform(0, 360, count)
    kinds = random.choice(len(ROLL_PROBABILITIES), count, p=ROLL_PROBABILITIES)
    # At right angles a box stays exact, so half of the overhead regions keep to them.
    overhead = np.where(random.random(count) < 0.5, 90 * random.integers(0, 4, count), any_angles)
    return np.where(is_overhead, overhead, np.choose(kinds, [upright, right_angles, tilted, any_angles]))
