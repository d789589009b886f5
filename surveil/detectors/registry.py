"""The detectors that `--detector` can name. Imports nothing heavy."""

from typing import Literal, NamedTuple


class Entry(NamedTuple):
    factory: str
    """As `module:name` within this package. It takes a model, `min_size`, `min_score` and maybe `paper`."""
    kind: Literal["person", "face", "head"]
    min_size: int
    min_score: float
    shipped: bool = True
    """Whether we have a model for it. Otherwise the user gives an ONNX file."""
    has_paper: bool = False
    follows: bool = False
    sure_score: float = 0.0
    """The score that a box needs if it never moves."""


DETECTORS = {
    "people": Entry("people.detector:PersonDetector", "person", 32, 0.5, sure_score=0.96),
    "faces": Entry("faces.detector:FaceDetector", "face", 24, 0.8, has_paper=True, follows=True),
    "heads": Entry(
        "heads.detector:HeadDetector", "head", 20, 0.2, has_paper=True, follows=True, sure_score=0.97
    ),
    "yolo": Entry("yolo:Yolo", "person", 32, 0.4, shipped=False, sure_score=0.8),
    "yunet": Entry("yunet:YuNet", "face", 24, 0.6, shipped=False),
}
