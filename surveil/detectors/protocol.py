"""What the rest of the product may ask of a detector."""

from typing import Protocol, TypeGuard

from surveil.core.arrays import Cells, Image
from surveil.core.detections import Detections, Kind
from surveil.core.stages import StageLog


class Detector(Protocol):
    """Results depend on the arguments alone, never on earlier calls. An instance serves one thread."""

    kind: Kind
    min_score: float
    log: StageLog

    def detect(self, image: Image, cells: Cells | None = None) -> Detections:
        """Everything that scores at least `min_score`, best first, with boxes inside the picture.

        With `cells`, only what is centred in a true cell. For faces and heads the work shrinks with the area.
        """


class Follower(Detector, Protocol):
    """A detector that can also find a known box again, at a small fraction of a search's cost."""

    def follow(self, image: Image, known: Detections) -> Detections:
        """Row for row, where each of `known` (from a frame nearby) is now.

        It reaches about a third of a box's height. No row is dropped: what has gone scores low.
        """


class Glancer(Detector, Protocol):
    """A person detector that can spare itself work between two full searches."""

    def glance(self, image: Image, cells: Cells | None, changed: Cells | None) -> Detections:
        """As `detect`, but it may miss whoever is not in or near the `changed` cells."""


def glances(detector: Detector) -> TypeGuard[Glancer]:
    return hasattr(detector, "glance")


def follows(detector: Detector) -> TypeGuard[Follower]:
    """That depends on the instance: with `paper`, there is no verifier to follow with."""
    return getattr(detector, "follows", False)
