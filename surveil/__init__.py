"""Finds and counts people, faces and heads in video.

>>> import surveil
>>> surveil.PersonDetector().detect(bgr).boxes
>>> [result.count for result in surveil.scan("door.mp4")]
"""

import importlib
import os
from typing import TYPE_CHECKING, Any

from surveil.errors import SurveilError

if TYPE_CHECKING:
    from surveil.app.api import scan, watch
    from surveil.core.detections import Detections
    from surveil.core.results import FrameResult
    from surveil.detectors.faces.detector import FaceDetector
    from surveil.detectors.heads.detector import HeadDetector
    from surveil.detectors.people.detector import PersonDetector

# ONNX Runtime reads this once, when it is imported. Without it, it writes a device id and calls its maker.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__all__ = [
    "Detections",
    "FaceDetector",
    "FrameResult",
    "HeadDetector",
    "PersonDetector",
    "SurveilError",
    "scan",
    "watch",
]

# Imported on first use: Numba alone takes longer to load than `surveil --help` may.
_HOMES = {
    "Detections": "core.detections",
    "FaceDetector": "detectors.faces.detector",
    "FrameResult": "core.results",
    "HeadDetector": "detectors.heads.detector",
    "PersonDetector": "detectors.people.detector",
    "scan": "app.api",
    "watch": "app.api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'surveil' has no attribute {name!r}")
    return getattr(importlib.import_module(f"surveil.{_HOMES[name]}"), name)
