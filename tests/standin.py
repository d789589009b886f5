"""A cheap detector for tests of the plumbing, and clips for it. It finds bright squares. Also two probes."""

import csv
from dataclasses import dataclass
from fractions import Fraction

import av
import cv2
import numpy as np
import psutil

from surveil.core import boxes
from surveil.core.cells import in_cells
from surveil.core.detections import Detections
from surveil.core.stages import StageLog
from surveil.detectors.spec import DetectorSpec

WHITE = 250
GREY = 175  # Following sees a square of this shade, but a search does not.


def _squares(image, brightness):
    bright = (image[..., 1] > brightness).astype(np.uint8)
    found = cv2.connectedComponentsWithStats(bright)[2][1:, :4].astype(np.float32)
    return found[(found[:, 2:].min(axis=1) >= 8) & (found[:, 2] < image.shape[1] / 2)]


class SquareFinder:
    kind = "face"

    def __init__(self, min_score=0.5):
        self.min_score = min_score
        self.log = StageLog()

    def detect(self, image, cells=None):
        found = _squares(image, 200)
        if cells is not None:
            found = found[in_cells(boxes.centres(found), cells)]
        area = -(-image.shape[0] // 16) * -(-image.shape[1] // 16) if cells is None else int(cells.sum())
        self.log.add("cells", area, len(found), 0.0)
        return Detections(
            found, np.full(len(found), 0.9, np.float32), np.zeros(len(found), np.float32), "face"
        )


class SquareFollower(SquareFinder):
    follows = True

    def follow(self, image, known):
        squares, moved, scores = _squares(image, 150), known.boxes.copy(), np.zeros(len(known), np.float32)
        for row, centre in enumerate(boxes.centres(known.boxes)):
            distances = np.abs(boxes.centres(squares) - centre).max(axis=1)
            if len(squares) and distances.min() <= known.boxes[row, 3] / 3:
                moved[row], scores[row] = squares[distances.argmin()], 0.9
        return Detections(moved, scores, known.rolls, "face")


class SquarePeople(SquareFinder):
    """A white square is surely a person, and a dimmer one perhaps. Those on the right have a face."""

    kind = "person"

    def detect(self, image, cells=None):
        found = super().detect(image, cells).boxes
        x, y = boxes.centres(found).astype(int).T
        faces = np.column_stack([found[:, :2] + 4, np.full((len(found), 3), (12, 14, 20))])
        faces[x < image.shape[1] / 2 + 10] = np.nan
        return Detections.of_people(found, np.where(image[y, x, 1] > 235, 0.99, 0.7), faces)


@dataclass(frozen=True)
class SquareSpec(DetectorSpec):
    """With `paper=True` it cannot follow."""

    name: str = "faces"

    def fingerprint(self):
        return f"squares-{self.paper}-{self.size}-{self.score}"

    def build(self):
        if self.kind == "person":
            return SquarePeople(self.score)
        return (SquareFollower if self.follows else SquareFinder)(self.score)


def squares_for(settings):
    """In place of `DetectorSpec.of`."""
    return SquareSpec(**dict(settings) | {"name": settings.name or "faces"})


def paint(squares, size=(320, 240), background=60):
    """A picture with a square for each (x, y, side) or (x, y, side, shade)."""
    image = np.full((size[1], size[0], 3), background, np.uint8)
    for x, y, side, *shade in squares:
        image[int(y) : int(y) + side, int(x) : int(x) + side] = shade[0] if shade else WHITE
    return image


def write_clip(path, squares_at, seconds, fps=10, size=(320, 240), keyframe_s=1.0, metadata=None):
    """An H.264 clip in which `squares_at(time_s)` are painted."""
    with av.open(f"file:{path}", "w") as container:
        container.metadata.update(metadata or {})
        options = {"preset": "superfast", "crf": "18", "g": str(round(keyframe_s * fps)), "threads": "1"}
        stream = container.add_stream("libx264", Fraction(fps), options, width=size[0], height=size[1])
        for number in range(round(seconds * fps)):
            frame = av.VideoFrame.from_ndarray(paint(squares_at(number / fps), size), "bgr24")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def visitor(*spans):
    """For `write_clip`: a square that walks to and fro during each (from_s, to_s)."""
    return lambda t: [(40 + abs(30 * t % 400 - 200), 100, 32) for start, end in spans if start <= t < end]


def exported(cli, recordings):
    """The stored rows, without the number of the run, which depends on which file was begun first."""
    tables = []
    for kind in ("counts", "detections", "tracks", "events"):
        rows = csv.DictReader(cli("export", kind, "--recordings", recordings).stdout.splitlines())
        tables.append(
            sorted([v for k, v in row.items() if k not in ("run", "clip", "snapshot")] for row in rows)
        )
    assert all(tables)
    return tables


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
