"""What the face and head detectors share: a scan that proposes, then stages that judge."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

import numpy as np

from surveil.core import boxes
from surveil.core.arrays import Cells, Image
from surveil.core.cells import all_cells, in_cells
from surveil.core.detections import Detections, Kind
from surveil.core.stages import StageLog
from surveil.detectors.calibration import chance
from surveil.detectors.candidates import Candidates, suppress
from surveil.detectors.inputs import as_bgr, check_settings, large_enough
from surveil.detectors.octaves import Octaves
from surveil.detectors.verifier import Verifier
from surveil.errors import UsageError

Stage = Callable[[Octaves, Candidates], Candidates]

MAX_OVERLAP, MAX_INSIDE = 0.3, 0.7


class StagedDetector(ABC):
    """`paper=True` runs the paper's stages alone. Training passes `verify=False` for the candidates that the
    verifier will meet, before there is one."""

    kind: Kind

    def __init__(
        self, stages: dict[str, Stage], verifier: Verifier | None, min_size: int, min_score: float
    ) -> None:
        check_settings(min_size, min_score)
        self.min_size, self.min_score = min_size, min_score
        self.log = StageLog()
        self.stages = stages | ({"screen": verifier.screen, "judge": verifier.judge} if verifier else {})
        self._verifier, self.follows = verifier, verifier is not None

    @abstractmethod
    def scan(self, picture: Octaves, cells: Cells) -> Candidates:
        """The windows that pass the stages which run over the whole pyramid. It logs those stages."""

    @abstractmethod
    def scan_steps(self, picture: Octaves) -> Iterator[tuple[str, Candidates]]:
        """What is left after each of those stages. Slow: for evaluation."""

    def detect(self, image: Image, cells: Cells | None = None) -> Detections:
        """Find everything in a BGR or grey picture, or only what is centred in the true `cells`."""
        picture = Octaves(as_bgr(image, cells))
        candidates = self.scan(
            picture, all_cells(image) if cells is None else np.array(cells, bool, order="C")
        )
        for name, stage in self.stages.items():
            started, entered = time.perf_counter(), len(candidates)
            if not entered:
                return Detections.empty(self.kind)
            candidates = stage(picture, candidates)
            self.log.add(name, entered, len(candidates), time.perf_counter() - started)
        found = self._report(picture, suppress(candidates, MAX_OVERLAP, MAX_INSIDE))
        found = found[(found.scores >= self.min_score) & (found.scores > 0)]
        return found if cells is None else found[in_cells(boxes.centres(found.boxes), cells)]

    def propose(self, image: Image, until: str | None = None) -> Candidates:
        """The candidates after the stage of that name, or after the last, before overlaps are suppressed."""
        picture = Octaves(as_bgr(image))
        candidates = self.scan(picture, all_cells(image))
        for name, stage in self.stages.items():
            candidates = stage(picture, candidates)
            if name == until:
                break
        return candidates

    def trace(self, image: Image) -> Iterator[tuple[str, Candidates]]:
        """What is left after each stage."""
        picture = Octaves(as_bgr(image))
        for name, candidates in self.scan_steps(picture):
            yield name, candidates
        for name, stage in self.stages.items():
            candidates = stage(picture, candidates)
            yield name, candidates

    def follow(self, image: Image, known: Detections) -> Detections:
        """See `Follower`."""
        if self._verifier is None:
            raise UsageError("Following takes the verifier, which paper=True leaves out.")
        started, picture = time.perf_counter(), Octaves(as_bgr(image))
        # A box that the picture's edge has cut short is still about as tall as it is wide.
        heights = known.boxes[:, 2:].max(axis=1)
        poses = np.column_stack([boxes.centres(known.boxes), known.boxes[:, 2], heights, known.rolls])
        looked = self._verifier.follow(picture, Candidates(poses.astype(np.float32), known.scores[:, None]))
        found = self._report(picture, looked)
        self.log.add(
            "follow", len(known), int((found.scores >= self.min_score).sum()), time.perf_counter() - started
        )
        return found

    def _report(self, picture: Octaves, candidates: Candidates) -> Detections:
        """Row for row. What is too small, or lies mostly outside the picture, scores 0."""
        whole = candidates.boxes
        inside = boxes.clip(whole, picture.width, picture.height)
        sound = large_enough(whole, self.min_size) & (boxes.areas(inside) > 0.25 * boxes.areas(whole))
        return Detections(inside, chance(candidates.scores) * sound, candidates.poses[:, 4].copy(), self.kind)
