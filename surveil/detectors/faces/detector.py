"""The face detector: the three steps of fig. 1, on windows routed by roll, and then the verifier."""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from surveil.core.arrays import Cells
from surveil.core.cells import all_cells
from surveil.core.detections import Kind
from surveil.detectors.candidates import Candidates, group
from surveil.detectors.faces import scan
from surveil.detectors.faces.colour import SWATCH, colour_cast
from surveil.detectors.faces.features import WINDOW
from surveil.detectors.faces.model import MODEL_FILE, Chain, FaceModel, PreFilter
from surveil.detectors.faces.scan import Scanner
from surveil.detectors.faces.wavelet_svm import sub_bands
from surveil.detectors.octaves import Octaves
from surveil.detectors.pyramid import pyramid
from surveil.detectors.registry import DETECTORS
from surveil.detectors.spec import DetectorSpec, shipped_model
from surveil.detectors.staged import Stage, StagedDetector
from surveil.detectors.verifier import Verifier

ASPECT = 0.78  # A face's width over its height.
STEP, PAPER_STEP = 1.33, 1.08
"""From one level to the next. Without the verifier, more windows must agree on a face."""


class FaceDetector(StagedDetector):
    """Finds faces that are turned as far as profile and tilted by up to 45 degrees.

    >>> faces = FaceDetector().detect(cv2.imread("queue.jpg"))
    """

    kind: Kind = "face"

    def __init__(
        self,
        model: str | Path | None = None,
        *,
        paper: bool = False,
        min_size: int = DETECTORS["faces"].min_size,
        min_score: float | None = None,
        verify: bool = True,
    ) -> None:
        folder = Path(model or shipped_model("faces"))
        self.model = FaceModel.load(folder / MODEL_FILE)
        self._point = self.model.strict if paper else self.model.lenient
        self._step = PAPER_STEP if paper else STEP
        filters = [(self.model.prefilter, self.model.chain.cut(self._point.nodes))]
        if paper:  # The chain is not symmetric, so its mirror image is a second opinion.
            filters.append((_mirrored(filters[0][0]), _mirrored(filters[0][1])))
        self.scanners = [Scanner(self.model.router, *each) for each in filters]
        stages: dict[str, Stage] = {
            "grouping": lambda _, windows: merge(windows, paper),
            "colour filter": self._colour,
            "SVM filter": self._svm,
        }
        score = DetectorSpec("faces", paper=paper, min_score=min_score).score
        verifier = Verifier(folder) if verify and not paper else None
        super().__init__(stages, verifier, min_size, score)

    def scan(self, picture: Octaves, cells: Cells) -> Candidates:
        started = time.perf_counter()
        for scanner in self.scanners:
            scanner.counts[:] = 0
        candidates = search(self.scanners, picture, cells, self.min_size, self._step)
        counts = np.sum([scanner.counts for scanner in self.scanners], axis=0)
        # The three run fused in one kernel, so the chain is charged for all.
        self.log.add("routing", int(counts[scan.WINDOWS]), int(counts[scan.ROUTED]), 0)
        self.log.add("pre-filter", int(counts[scan.ROUTED]), int(counts[scan.PREFILTERED]), 0)
        self.log.add("chain", int(counts[scan.PREFILTERED]), len(candidates), time.perf_counter() - started)
        return candidates

    def scan_steps(self, picture: Octaves) -> Iterator[tuple[str, Candidates]]:
        router, prefilter, no_chain = self.model.router, self.model.prefilter, self.model.chain.cut(0)
        steps = {
            "routing": [Scanner(router, replace(prefilter, b1=-np.inf, b2=-np.inf), no_chain)],
            "pre-filter": [Scanner(router, prefilter, no_chain)],
            "chain": self.scanners,
        }
        for name, scanners in steps.items():
            yield name, search(scanners, picture, all_cells(picture[0]), self.min_size, self._step)

    def _colour(self, picture: Octaves, candidates: Candidates) -> Candidates:
        colour = self.model.colour
        scores = colour.scores(picture.crops(candidates.poses, SWATCH), colour_cast(picture[0]))
        return candidates[scores > colour.threshold]

    def _svm(self, picture: Octaves, candidates: Candidates) -> Candidates:
        scores = self.model.svm.scores(sub_bands(picture.grey.crops(candidates.poses, WINDOW)))
        weighed = self._point.calibration(candidates.judged(scores))
        return weighed[weighed.scores > self._point.threshold]


def search(scanners: list[Scanner], picture: Octaves, cells: Cells, min_size: int, step: float) -> Candidates:
    """Every window that passes a scanner, on every level."""
    first = min_size * step**0.5  # So that the smallest face is as far from a level as any other can be.
    levels = [
        (scale, scanner.scan(level, scale, cells))
        for scale, level in pyramid(picture, WINDOW, first, step)
        for scanner in scanners
    ]
    rows = np.concatenate([np.zeros((0, 4), np.float32), *(found for _, found in levels)])
    pixel = np.repeat([1 / scale for scale, _ in levels], [len(found) for _, found in levels])[:, None]
    size = np.array([ASPECT, 1]) * WINDOW.side / WINDOW.context
    return Candidates.from_rows([np.hstack([rows[:, :2] * pixel, size * pixel, rows[:, 2:]])])


def merge(windows: Candidates, paper: bool = False) -> Candidates:
    """With no verifier to correct a box, it is the mean of more windows."""
    if not paper:
        return group(windows, overlap=0.45, sharpness=0.7)
    groups = group(windows, overlap=0.37, sharpness=0.3)
    groups.evidence[:, -2] -= np.log(2)  # How many agree, for each of the two scanners.
    return groups


def _mirrored[Filter: (PreFilter, Chain)](part: Filter) -> Filter:
    return replace(part, features=part.features.mirrored())
