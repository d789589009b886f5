"""The head detector: a cascade of three SVMs, a bag of fourteen that votes, and then the verifier."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from surveil.core.arrays import Array, Cells
from surveil.core.cells import all_cells
from surveil.core.detections import Kind
from surveil.detectors.candidates import Candidates, group
from surveil.detectors.heads.channels import SURROUNDINGS, WINDOW, describe
from surveil.detectors.heads.model import MODEL_FILE, Basis, HeadModel, Svms
from surveil.detectors.heads.scan import search
from surveil.detectors.octaves import Octaves
from surveil.detectors.registry import DETECTORS
from surveil.detectors.spec import DetectorSpec, shipped_model
from surveil.detectors.staged import Stage, StagedDetector
from surveil.detectors.verifier import Verifier

LOOKS = np.array(
    [(0, 0, 1), (0.08, 0, 1), (-0.08, 0, 1), (0, 0.08, 1), (0, -0.08, 1), (0, 0, 1.15), (0, 0, 0.87)],
    np.float32,
)
"""Shifts in heights, and a factor for the size."""


class HeadDetector(StagedDetector):
    """Finds heads from every side, from 20 pixels tall.

    >>> heads = HeadDetector().detect(cv2.imread("classroom.jpg"))
    """

    kind: Kind = "head"

    def __init__(
        self,
        model: str | Path | None = None,
        *,
        paper: bool = False,
        min_size: int = DETECTORS["heads"].min_size,
        min_score: float | None = None,
        verify: bool = True,
    ) -> None:
        folder = Path(model or shipped_model("heads"))
        self.model = HeadModel.load(folder / MODEL_FILE)
        second, third, bag = self.model.lenient.tolist()
        stages: dict[str, Stage] = {
            "grouping": self._group,
            "second SVM": partial(self._layer, self.model.second, second),
            "third SVM": partial(self._layer, self.model.third, third),
            "bag": partial(self._vote if paper else self._bag, bag),
        }
        if paper:
            stages["ranking"] = lambda _, candidates: self.model.calibration(candidates)
        score = DetectorSpec("heads", paper=paper, min_score=min_score).score
        verifier = Verifier(folder) if verify and not paper else None
        super().__init__(stages, verifier, min_size, score)

    def scan(self, picture: Octaves, cells: Cells) -> Candidates:
        started = time.perf_counter()
        candidates, tried = search(
            self.model.linear, self.model.linear_threshold, picture, cells, self.min_size
        )
        self.log.add("linear SVM", tried, len(candidates), time.perf_counter() - started)
        return candidates

    def scan_steps(self, picture: Octaves) -> Iterator[tuple[str, Candidates]]:
        yield "linear SVM", self.scan(picture, all_cells(picture[0]))

    def _group(self, picture: Octaves, windows: Candidates) -> Candidates:
        """Each group is cut again where it centres. Its embedding leads its evidence from here on."""
        groups = merge(windows)
        embedded = self.model.basis.embed(describe(picture.grey.crops(groups.poses, WINDOW)))
        return Candidates(groups.poses, np.hstack([embedded, groups.evidence]))

    def _layer(self, svm: Svms, threshold: float, _: Octaves, candidates: Candidates) -> Candidates:
        basis = self.model.basis
        margins = svm.mean_margins(basis, candidates.evidence[:, : basis.vectors.shape[1]])
        return candidates[margins > threshold].judged(margins[margins > threshold])

    def _bag(self, threshold: float, picture: Octaves, candidates: Candidates) -> Candidates:
        judged = candidates.judged(self.model.bag.mean_margins(*self.for_bag(picture, candidates.poses)))
        return judged[judged.scores > threshold]

    def _vote(self, threshold: float, picture: Octaves, candidates: Candidates) -> Candidates:
        """With no verifier to follow, the bag looks at each candidate from several places."""
        poses = np.repeat(candidates.poses[None], len(LOOKS), axis=0)
        poses[..., :2] += LOOKS[:, None, :2] * poses[..., 3:4]
        poses[..., 2:4] *= LOOKS[:, None, 2:]
        margins = np.mean([self.model.bag.margins(*self.for_bag(picture, each)) for each in poses], axis=0)
        return candidates.judged(margins.mean(axis=0))[majority(margins - threshold)]

    def for_bag(self, picture: Octaves, poses: Array) -> tuple[Basis, Array]:
        basis = self.model.wide_basis or self.model.basis
        framings = (WINDOW, SURROUNDINGS) if self.model.wide_basis else (WINDOW,)
        return basis, basis.embed(np.hstack([describe(picture.grey.crops(poses, each)) for each in framings]))


def merge(windows: Candidates) -> Candidates:
    return group(windows, overlap=0.5, sharpness=3.0)


def majority(margins: Array) -> Array:
    return (margins > 0).mean(axis=0) >= 0.5
