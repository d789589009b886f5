"""A person model's parameters besides its networks."""

from dataclasses import dataclass

import numpy as np

from surveil.detectors.calibration import Calibration
from surveil.detectors.modelfile import Stored
from surveil.detectors.people.networks import CropGeometry

MODEL_FILE = "people.npz"
FORMAT_3_CROP_GEOMETRY = CropGeometry(np.array([1.6, 1.3], np.float32), np.array([0.33, 0], np.float32))


@dataclass(frozen=True, eq=False)
class PersonModel(Stored):
    calibration: Calibration
    """Weighs the logits of the proposal network and the refinement network."""
    crop_geometry: CropGeometry = FORMAT_3_CROP_GEOMETRY

    def is_sound(self) -> bool:
        return len(self.calibration.weights) == 2
