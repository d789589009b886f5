"""A cascade of two networks finds people, and the face detector then searches their heads."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from surveil.core import boxes
from surveil.core.arrays import Array, Cells, Image
from surveil.core.cells import in_cells
from surveil.core.detections import Detections, Kind, People
from surveil.core.stages import StageLog
from surveil.detectors.calibration import chance
from surveil.detectors.inputs import as_bgr, check_settings, large_enough
from surveil.detectors.octaves import Octaves
from surveil.detectors.people.faces import FaceFinder
from surveil.detectors.people.model import MODEL_FILE, PersonModel
from surveil.detectors.people.networks import (
    PROPOSAL_FILE,
    REFINEMENT_FILE,
    STRIDE,
    ProposalNetwork,
    Proposals,
    RefinementNetwork,
)
from surveil.detectors.people.search import plan_searches, search_window
from surveil.detectors.registry import DETECTORS
from surveil.detectors.spec import shipped_model

MAX_PROPOSAL_IOU, MAX_PERSON_IOU = 0.5, 0.55
MAX_PROPOSAL_COUNT = 200
# The proposal network takes dogs for people, so the refinement network caps the logit of a box without a
# face: at its own logit where that is negative, and otherwise at this multiple of it.
REFINEMENT_CAP = 3


class PersonDetector:
    """Finds whole people from 32 pixels long, and with `faces` the face of each.

    >>> people = PersonDetector().detect(cv2.imread("shop.jpg"))
    """

    kind: Kind = "person"

    def __init__(
        self,
        model: str | Path | None = None,
        *,
        min_size: int = DETECTORS["people"].min_size,
        min_score: float = DETECTORS["people"].min_score,
        faces: bool = True,
    ) -> None:
        check_settings(min_size, min_score)
        directory = Path(model or shipped_model("people"))
        self.min_size, self.min_score, self.log = min_size, min_score, StageLog()
        self._model = PersonModel.load(directory / MODEL_FILE)
        self._proposer = ProposalNetwork(directory / PROPOSAL_FILE)
        self._refiner = RefinementNetwork(directory / REFINEMENT_FILE, self._model.crop_geometry)
        self._face_finder = FaceFinder(self.log) if faces else None

    def detect(self, image: Image, cells: Cells | None = None) -> Detections:
        """Find everyone in a BGR or grey image, or only those who are centred in the true `cells`."""
        return self.glance(image, cells, None)

    def glance(self, image: Image, cells: Cells | None, changed: Cells | None) -> Detections:
        """See `Glancer`."""
        pyramid = Octaves(as_bgr(image, cells))
        people, evidence = self.propose(pyramid, cells, changed)
        scores = chance(logits := self._model.calibration.weigh(evidence))
        capped_scores = chance(np.minimum(logits, np.maximum(people.logits, REFINEMENT_CAP * people.logits)))
        rows = np.flatnonzero(scores >= self.min_score)
        rows = rows[boxes.best_apart(people.boxes[rows], capped_scores[rows], MAX_PERSON_IOU)]
        faces = self._face_finder(pyramid, people[rows]) if self._face_finder else None
        detections = Detections.of_people(
            people.boxes[rows], capped_scores[rows], faces, estimate_body_levels(people[rows])
        )
        detections = People(**vars(detections), heads=people.heads[rows])
        detections.scores[detections.has_face] = scores[rows[detections.has_face]]
        order = np.argsort(-detections.scores, kind="stable")
        return detections[order[: np.count_nonzero(detections.scores >= self.min_score)]]

    def propose(
        self, pyramid: Octaves, cells: Cells | None = None, changed: Cells | None = None
    ) -> tuple[Proposals, Array]:
        """Return the refined proposals, and for each the logits of the two networks."""
        started_s, searches = time.perf_counter(), list(plan_searches(pyramid, self.min_size, changed))
        proposals = Proposals.join([search_window(self._proposer, pyramid, *search) for search in searches])
        if cells is not None:
            proposals = proposals[in_cells(boxes.centres(proposals.boxes), cells)]
        rows = boxes.best_apart(proposals.boxes, chance(proposals.logits), MAX_PROPOSAL_IOU)
        proposals, searched_s = proposals[rows[:MAX_PROPOSAL_COUNT]], time.perf_counter()
        pixel_count = sum(level.scale**2 * w * h for level, (_, _, w, h) in searches)
        self.log.add("searcher", round(pixel_count / STRIDE**2), len(proposals), searched_s - started_s)
        people = self._refiner(pyramid, proposals.boxes)
        self.log.add(
            "confirmer", len(people), int((people.logits > 0).sum()), time.perf_counter() - searched_s
        )
        people = replace(people, boxes=boxes.clip(people.boxes, pyramid.width, pyramid.height))
        # A person may lie in any direction, so the longer side stands for the height.
        is_large = large_enough(np.hstack([people.boxes[:, :2], np.sort(people.boxes[:, 2:])]), self.min_size)
        return people[is_large], np.column_stack([proposals.logits, people.logits])[is_large]


def estimate_body_levels(people: Proposals) -> Array:
    """Return `Detections.body_levels`.

    The feet are opposite the head. A head in the top quarter of its vertical range puts them at the box's
    bottom, and a centred head, as seen from straight above, at its centre.
    """
    _, tops, _, heights = people.boxes.T
    head_depths, head_sizes = people.heads[:, 1] - tops, people.heads[:, 2]
    head_positions = (head_depths - head_sizes / 2) / np.maximum(heights - head_sizes, heights / 2)
    return np.column_stack([head_depths / heights, 1.5 - 2 * head_positions]).clip(0, 1)
