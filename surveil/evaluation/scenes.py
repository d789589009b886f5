"""Labelled video: a folder with a `scenes.json`, or sequences in MOTChallenge's layout."""

import configparser
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel, NonNegativeInt, TypeAdapter, ValidationError, field_validator, model_validator

from surveil.analysis.events import EventFinder
from surveil.app.inputs import VIDEO
from surveil.config.settings import EventSettings
from surveil.config.shapes import Line, Point
from surveil.core.arrays import Array
from surveil.core.results import FrameResult
from surveil.errors import InputError
from surveil.pipeline.flow import observe
from surveil.pipeline.local import Local
from surveil.pipeline.loop import Loop, tracker_for
from surveil.pipeline.planner import Method, Planner
from surveil.pipeline.segments import read_file
from surveil.pipeline.workers.pool import Pool
from surveil.video.clock import Extent
from surveil.video.picture import Frame, Picture
from surveil.video.reader import VideoFile
from surveil.video.stills import read_picture

SCENES_FILE, MOT_LABELS = "scenes.json", "gt/gt.txt"
PEDESTRIANS, DISTRACTORS = (1, -1), (2, 7, 8, 12)  # MOTChallenge's classes. Its others are cars and the like.


class _Entry(BaseModel, extra="forbid"):
    boxes: str | None = None
    present: list[tuple[int, int]] = []
    absent: list[tuple[int, int]] = []
    people: NonNegativeInt | None = None
    line: tuple[Point, Point] | None = None
    crossings: NonNegativeInt | None = None

    @model_validator(mode="after")
    def _check_line(self) -> Self:
        if (self.line is None) != (self.crossings is None):
            raise ValueError("line and crossings must be given together")
        if self.line and self.line[0] == self.line[1]:
            raise ValueError("the two points of line must differ")
        return self

    @field_validator("present", "absent")
    @classmethod
    def _in_order(cls, spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
        if not all(0 <= first <= last for first, last in spans):
            raise ValueError("a span is [first frame, last frame], counted from 0")
        return spans


@dataclass(frozen=True, eq=False)
class Scene:
    name: str
    video: Path | None
    """Or else `pictures` are its frames."""
    labels: Array | None
    """A row for each box: its frame from 0, track, x, y, w, h, and whether it is counted."""
    present: Sequence[tuple[int, int]] = ()
    absent: Sequence[tuple[int, int]] = ()
    pictures: Sequence[Path] = ()
    rate: float = 0.0
    people: int | None = None
    """The count in every frame."""
    line: Line | None = None
    crossings: int | None = None
    """Of `line`, in both directions together."""

    def results(self, method: Method, pool: Pool) -> list[FrameResult]:
        """As a scan gives them."""
        if self.video:
            seen = read_file(Local(pool), VideoFile(self.video), method, (0, math.inf), Extent())
        else:
            frames = (
                Frame(n, n / self.rate, Picture.from_bgr(read_picture(path)))
                for n, path in enumerate(self.pictures)
            )
            seen = observe(frames, pool, Planner(method))
        loop = Loop(tracker_for(method), EventFinder(EventSettings()))
        return [*loop.run(seen), *loop.finish()]


def load_scenes(folder: Path) -> list[Scene]:
    """Empty if the folder holds no labelled video."""
    if (folder / SCENES_FILE).is_file():
        try:
            entries = TypeAdapter(dict[str, _Entry]).validate_json(
                (folder / SCENES_FILE).read_text("utf-8-sig", "replace")
            )
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"])) or "the file"
            raise InputError(f"{folder / SCENES_FILE}: in {where}: {first['msg']}.") from error
        if not entries:
            raise InputError(f"{folder / SCENES_FILE}: it lists no scene.")
        return [_listed(folder, name, entry) for name, entry in entries.items()]
    return [
        _sequence(path.parents[1])
        for path in sorted([*folder.glob(MOT_LABELS), *folder.glob(f"*/{MOT_LABELS}")])
    ]


def _listed(folder: Path, name: str, entry: _Entry) -> Scene:
    videos = [
        path
        for path in sorted(folder.iterdir())
        if path.stem == name and VIDEO.fullmatch(path.suffix.lower())
    ]
    if not videos:
        raise InputError(f"{folder / SCENES_FILE}: the scene {name} has no video. Put {name}.mp4 beside it.")
    return Scene(
        name,
        videos[0],
        _labels(folder / entry.boxes) if entry.boxes else None,
        entry.present,
        entry.absent,
        people=entry.people,
        line=entry.line and Line(name=name, points=entry.line),
        crossings=entry.crossings,
    )


def _sequence(folder: Path) -> Scene:
    settings = configparser.ConfigParser(interpolation=None)
    try:
        settings.read(folder / "seqinfo.ini", "utf-8-sig")
        rate, frames = (
            settings.getfloat("Sequence", "frameRate"),
            folder / settings.get("Sequence", "imDir", fallback="img1"),
        )
    except (configparser.Error, ValueError) as error:
        raise InputError(f"{folder}: it needs a seqinfo.ini, with frameRate in [Sequence].") from error
    pictures = sorted(
        (path for path in frames.glob("*.*") if path.stem.isdigit()), key=lambda path: int(path.stem)
    )
    if not pictures or not rate > 0:
        raise InputError(f"{folder}: it needs numbered frames in {frames.name}, and a frameRate above 0.")
    return Scene(folder.resolve().name, None, _labels(folder / MOT_LABELS), pictures=pictures, rate=rate)


def _labels(path: Path) -> Array:
    try:
        with warnings.catch_warnings(action="ignore"):  # Of an empty file.
            rows = np.loadtxt(path, delimiter=",", ndmin=2, encoding="utf-8-sig")
        labels = np.column_stack([rows[:, :6] - (1, 0, 1, 1, 0, 0), rows[:, 6] > 0])
    except (OSError, ValueError, IndexError) as error:
        raise InputError(
            f"{path}: it is missing, or its rows are not frame,track,x,y,w,h,counted."
        ) from error
    # From MOT16 on, a row has nine columns, and the eighth is a class.
    return labels[np.isin(rows[:, 7], PEDESTRIANS + DISTRACTORS)] if rows.shape[1] == 9 else labels
