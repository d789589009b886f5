"""What a worker does with a batch for people: search it, and note what the tracker needs from the pixels."""

from dataclasses import replace

import numpy as np

from surveil.core.appearance import appearances
from surveil.core.arrays import Array
from surveil.core.cells import cells_under
from surveil.core.detections import Detections, Observations
from surveil.detectors.protocol import Detector, glances
from surveil.detectors.spec import DetectorSpec
from surveil.pipeline.follow import Step
from surveil.pipeline.motion import SAMPLES
from surveil.pipeline.workers.buffer import Images

WEAK = 0.3  # Boxes down to this share of `min_score` may continue a track.
STIRRING = 5  # The mean change of detail in the middle of a box, on `Motion`'s scale.


def with_weak_boxes(spec: DetectorSpec) -> DetectorSpec:
    return replace(spec, min_score=WEAK * spec.score) if spec.kind == "person" else spec


def observe_people(detector: Detector, images: Images, steps: list[Step]) -> list[Detections]:
    observed: list[Detections] = []
    for index, step in enumerate(steps):
        assert step.search is not None
        image, cells = images[index], None if step.search.all() else step.search
        found = (
            detector.glance(image, cells, step.glanced)
            if glances(detector)
            else detector.detect(image, cells)
        )
        stirs = np.array(
            [step.difference is not None and _stirs(box, step.difference) for box in found.boxes], bool
        )
        observed.append(Observations(**vars(found), appearances=appearances(image, found.boxes), stirs=stirs))
    return observed


def _stirs(box: Array, difference: Array) -> bool:
    """Leaves in the wind and a lamp that comes on change the surroundings as much."""
    middle, whole, wider = (difference[cells_under(box * SAMPLES, margin)] for margin in (-0.25, 0.1, 0.6))
    around = (wider.sum(dtype=int) - whole.sum(dtype=int)) / max(wider.size - whole.size, 1)
    return bool(middle.mean() >= max(STIRRING, 2 * around))
