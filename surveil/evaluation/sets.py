"""Labelled pictures in COCO format."""

import math
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, BeforeValidator, Field, FiniteFloat, ValidationError

from surveil.core.arrays import Array, Image
from surveil.core.detections import PLURALS
from surveil.errors import InputError
from surveil.video.limits import as_file
from surveil.video.stills import read_picture

# Ours, Label Studio's and CVAT's names for the labels file.
LABEL_FILES = ("labels.json", "result.json", "annotations/instances_*.json")


# Tools write one id as 7 in one place and as "7" in another.
_Id = Annotated[
    str,
    BeforeValidator(
        lambda value: (
            f"{value:.0f}"
            if isinstance(value, float) and value.is_integer()
            else str(value)
            if type(value) is int
            else value
        )
    ),
]


class _Label(BaseModel):
    image_id: _Id
    category_id: _Id | None = None
    bbox: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    iscrowd: bool = False
    keypoints: list[float] = []
    yaw: float | None = None
    pitch: float | None = None
    roll: float | None = None
    view: str | None = None


class _Image(BaseModel):
    id: _Id
    file_name: str


class _Category(BaseModel):
    id: _Id
    name: str


class _Info(BaseModel):
    exhaustive: bool = True
    match: Literal["iou", "centre"] = "iou"


class _Coco(BaseModel):
    info: _Info = _Info()
    images: list[_Image] = Field(min_length=1)
    annotations: list[_Label] = []
    categories: list[_Category] = []


@dataclass(frozen=True, eq=False)
class LabelledPicture:
    """A picture and its labels, as parallel arrays. An angle that is not known is NaN."""

    path: Path
    boxes: Array
    counted: Array
    """False for a label that is neither a positive nor a negative."""
    yaws: Array
    pitches: Array
    rolls: Array
    heads: Array
    """In a set of people: the boxes of its counted heads, if it has any."""

    def read(self) -> Image:
        return read_picture(self.path)


@dataclass(frozen=True, eq=False)
class LabelledSet:
    name: str
    kind: str
    """What its boxes show: `person`, `face` or `head`."""
    pictures: list[LabelledPicture]
    exhaustive: bool
    """Whether everything of that kind is labelled, so that the rest can serve as negatives."""
    match: Literal["iou", "centre"]
    labels_file: Path


def load_set(path: Path, kind: str) -> LabelledSet:
    """Read a set from its folder or its labels file, taking the boxes of `kind` where it has several."""
    file = _labels_file(as_file(path))
    try:
        coco = _Coco.model_validate_json(file.read_text("utf-8-sig"))
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"{file}: cannot be read as UTF-8 text. Export the labels again.") from error
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the file"
        raise InputError(f"{file}: not a COCO labels file. In {where}: {first['msg']}.") from error
    root = file.parent.parent if file.parent.name == "annotations" else file.parent
    for what, entries in (("picture", coco.images), ("category", coco.categories)):
        for repeated, _ in (pair for pair in Counter(each.id for each in entries).items() if pair[1] > 1):
            raise InputError(f"{file}: the {what} id {repeated} is used more than once. Give each its own.")
    kind, wanted = _categories(coco, kind, file)
    labels: dict[str, list[_Label]] = {image.id: [] for image in coco.images}
    for label in coco.annotations:
        if label.image_id not in labels:
            raise InputError(f"{file}: a label names the picture {label.image_id}, which is not listed.")
        if min(label.bbox[2:]) > 0:
            labels[label.image_id].append(label)
    heads = _named(coco, "head") if kind == "person" else set()
    pictures = [
        _picture(
            _locate(root, image.file_name, file),
            [each for each in labels[image.id] if wanted is None or each.category_id in wanted],
            [each for each in labels[image.id] if each.category_id in heads and not each.iscrowd],
        )
        for image in coco.images
    ]
    return LabelledSet(root.resolve().name, kind, pictures, coco.info.exhaustive, coco.info.match, file)


def _labels_file(path: Path) -> Path:
    if path.is_file():
        return path
    for pattern in LABEL_FILES:
        found = sorted(path.glob(pattern))
        if len(found) > 1:
            raise InputError(f"{path}: it holds several labels files. Name one, such as {found[0]}.")
        if found:
            return found[0]
    raise InputError(f"{path}: no labels.json there. Give a COCO set's folder, or its labels file.")


def _categories(coco: _Coco, kind: str, file: Path) -> tuple[str, set[str] | None]:
    """What the set shows, and which categories to take (None for all)."""
    for name in (kind, "face", "head", "person"):
        if ids := _named(coco, name):
            return name, ids
    if len(coco.categories) > 1:
        raise InputError(f'{file}: it has several categories and none is "{kind}". Rename the one to use.')
    return kind, None


def _named(coco: _Coco, kind: str) -> set[str]:
    return {each.id for each in coco.categories if each.name.strip().lower() in (kind, PLURALS[kind])}


def _locate(root: Path, name: str, file: Path) -> Path:
    """CVAT names pictures from below `images/`; Label Studio gives the path on its own server."""
    name = name.replace("\\", "/")
    subset = file.stem.removeprefix("instances_")
    for place in (name, f"images/{name}", f"images/{subset}/{name}", f"images/{name.rpartition('/')[2]}"):
        if (root / place).is_file():
            return root / place
    raise InputError(f"{file}: the picture {name} is missing. Export the set with its images.")


def _picture(path: Path, labels: list[_Label], heads: list[_Label]) -> LabelledPicture:
    yaws, pitches, rolls = np.array([_angles(label) for label in labels], np.float32).reshape(-1, 3).T
    return LabelledPicture(
        path,
        _boxes(labels),
        np.array([not label.iscrowd for label in labels], bool),
        yaws,
        pitches,
        rolls,
        _boxes(heads),
    )


def _boxes(labels: list[_Label]) -> Array:
    return np.array([label.bbox for label in labels], np.float32).reshape(-1, 4)


def _angles(label: _Label) -> tuple[float, float, float]:
    """Yaw, pitch and roll: as given, or else roughly from the eyes, nose and mouth corners."""
    yaw = pitch = roll = math.nan
    if len(label.keypoints) == 15 and all(label.keypoints[2::3]):
        points = np.array(label.keypoints[0::3]) + 1j * np.array(label.keypoints[1::3])
        eyes, mouth = points[:2].mean(), points[3:].mean()
        if down := mouth - eyes:
            # The eyes' line is short, and so counts for little, in profile, where it misleads.
            roll = math.degrees(np.angle(points[1] - points[0] + points[4] - points[3] - 1j * down))
            nose = (points[2] - eyes) / down
            yaw = (
                math.copysign(90, -nose.imag)
                if label.view == "profile"
                else math.degrees(math.atan(-2.5 * nose.imag))
            )
            pitch = (0.55 - nose.real) * 120
    given = (label.yaw, label.pitch, label.roll)
    yaw, pitch, roll = (
        guess if known is None else known for known, guess in zip(given, (yaw, pitch, roll), strict=True)
    )
    return yaw, pitch, roll
