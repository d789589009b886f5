"""The trained parts of the face detector. Equations and figures are those of Xiao, Li and Zhang."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from surveil.core.arrays import Array
from surveil.detectors.calibration import Calibration
from surveil.detectors.faces.colour import ColourFilter
from surveil.detectors.faces.features import Features
from surveil.detectors.faces.wavelet_svm import HybridSvm
from surveil.detectors.modelfile import Stored

MODEL_FILE = "faces.npz"
BRANCH = 6
TILT = 30.0


@dataclass(frozen=True, eq=False)
class Router(Stored):
    """The roll estimator (section III-A).

    The first feature's sign picks a branch, anticlockwise or clockwise. That branch's six features then
    vote on whether the window is tilted by over 15 degrees (a sum above 0) or upright.
    """

    features: Features

    def is_sound(self) -> bool:
        return len(self.features) == 1 + 2 * BRANCH


@dataclass(frozen=True, eq=False)
class PreFilter(Stored):
    """Eq. 3: a window passes if f1 > b1 and f1 + r f2 > b2. The features carry the signs."""

    features: Features
    b1: float
    r: float
    b2: float

    def is_sound(self) -> bool:
        return len(self.features) == 2


@dataclass(frozen=True, eq=False)
class Chain(Stored):
    """Fig. 7: one running score, which must stay above a threshold at the end of each node."""

    features: Features
    ends: Array
    thresholds: Array

    shapes: ClassVar = {"ends": ("nodes",), "thresholds": ("nodes",)}

    def is_sound(self) -> bool:
        return bool((np.diff(self.ends, prepend=0) > 0).all() and (self.ends <= len(self.features)).all())

    def cut(self, nodes: int) -> Chain:
        return Chain(self.features, self.ends[:nodes], self.thresholds[:nodes])


@dataclass(frozen=True, eq=False)
class OperatingPoint(Stored):
    nodes: int
    """How much of the chain runs."""
    calibration: Calibration
    """Weighs the SVM's score with the chain's, and with how many windows agree: alone it is a poor judge."""
    threshold: float

    def is_sound(self) -> bool:
        return self.nodes >= 0


@dataclass(frozen=True, eq=False)
class FaceModel(Stored):
    router: Router
    prefilter: PreFilter
    chain: Chain
    colour: ColourFilter
    svm: HybridSvm
    lenient: OperatingPoint
    """For when the verifier follows."""
    strict: OperatingPoint
    """For the paper's stages alone."""
