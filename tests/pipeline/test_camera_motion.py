"""The camera's shift between searches, measured on generated frames."""

import numpy as np
import pytest
from skimage import data

from surveil.detectors.spec import DetectorSpec
from surveil.pipeline.planner import Method, Planner
from surveil.video.picture import Frame, Picture

BACKGROUND = data.coffee()[..., ::-1]
WIDTH, HEIGHT = 400, 300


def measure_total_shift(images):
    """Return the sum of the planned camera shifts in pixels, for five frames a second."""
    frames = [
        Frame(index, index / 5, Picture.from_bgr(np.ascontiguousarray(image)))
        for index, image in enumerate(images)
    ]
    steps = [step for batch in Planner(Method(DetectorSpec())).batches(frames) for step in batch.steps]
    return np.sum([step.camera_shift for step in steps], axis=0) * (WIDTH, HEIGHT)


@pytest.mark.parametrize(("step_x", "step_y"), [(30, 0), (0, 15), (4, 3)])
def test_a_pan_is_measured(step_x, step_y):
    images = [BACKGROUND[index * step_y :, index * step_x :][:HEIGHT, :WIDTH] for index in range(6)]
    assert measure_total_shift(images) == pytest.approx([-5 * step_x, -5 * step_y], abs=4)


def test_a_large_moving_object_is_no_camera_shift():
    images = [BACKGROUND[:HEIGHT, :WIDTH].copy() for _ in range(6)]
    for index, image in enumerate(images):
        image[:, 20 * index : 20 * index + 180] = data.astronaut()[:HEIGHT, 130:310]
    assert measure_total_shift(images).tolist() == [0, 0]


def test_a_change_of_exposure_is_no_camera_shift():
    images = [BACKGROUND[:HEIGHT, :WIDTH] // (1 + 3 * (index % 2)) for index in range(6)]
    assert measure_total_shift(images).tolist() == [0, 0]
