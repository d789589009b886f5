"""Zones, masks, lines and the rules on them, as config.toml gives them.

Points are x, y fractions of the frame.
"""

import re
from collections import Counter
from fnmatch import fnmatchcase
from itertools import combinations
from pathlib import PurePath, PurePosixPath
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from surveil.config.section import Section
from surveil.core.hours import Hours

MAX_SHAPES = 128
MAX_CORNERS = 100
CHANNEL_OF_HOST = re.compile(r"^(.+)~[0-9a-f]{6}$")  # A host's name stands for each of its channels.


def _fraction(value: float) -> float:
    if not 0 <= value <= 1:
        raise ValueError("points are fractions of the frame from 0 to 1, not pixels. See `surveil grid`")
    return value


Fraction = Annotated[float, AfterValidator(_fraction)]
Anchor = Literal["feet", "centre", "head"]
Point = tuple[Fraction, Fraction]
Name = Annotated[str, Field(min_length=1, max_length=80)]
Several = Annotated[
    tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]
Named = tuple[str, PurePath | None]
"""What a source or its camera is called, with its absolute path if it has one."""


def names_source(pattern: str, name: str, path: PurePath | None = None) -> bool:
    """Whether `pattern` is a source's name or a glob for it. With a slash, it can name a file's folders."""
    parts = [PurePosixPath(name).parts, *([path.parts] if path and "/" in pattern else [])]
    tails = ["/".join(part[first:]).replace("//", "/") for part in parts for first in range(len(part))]
    tails += CHANNEL_OF_HOST.findall(name)
    # The plain comparison is for names with brackets, which a glob reads as a set.
    return any(tail == pattern or fnmatchcase(tail, pattern) for tail in [name, *tails])


def _turn(a: Point, b: Point, c: Point) -> float:
    return (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])


class ForSources(Section):
    sources: Several = ()

    def applies_to(self, *names: Named) -> bool:
        return not self.sources or any(names_source(each, *name) for each in self.sources for name in names)


class Shape(ForSources):
    anchor: Anchor | None = None
    """The point of a box that counts. By default the feet of people, and the centre of faces and heads."""


class Area(Shape):
    points: tuple[Point, ...]

    @field_validator("points")
    @classmethod
    def _encloses_something(cls, points: tuple[Point, ...]) -> tuple[Point, ...]:
        if not 3 <= len(points) <= MAX_CORNERS:
            raise ValueError(f"give 3 to {MAX_CORNERS} corners, in order around the edge")
        edges = list(zip(points, points[1:] + points[:1], strict=True))
        for (a, b), (c, d) in combinations(edges, 2):
            if _turn(a, b, c) * _turn(a, b, d) < 0 and _turn(c, d, a) * _turn(c, d, b) < 0:
                raise ValueError("two edges cross. Give the corners in order around the edge")
        if abs(sum(_turn(points[0], a, b) for a, b in edges)) < 1e-9:
            raise ValueError("the corners lie on one line. Give corners that enclose an area")
        return points


class Zone(Area):
    name: Name


class Mask(Area):
    name: Name = "mask"
    anchor: Anchor = "centre"


class Line(Shape):
    name: Name
    points: tuple[Point, Point]
    directions: tuple[Name, Name] = ("in", "out")
    """What to call a crossing to the line's right and to its left, looking from its first point."""

    @field_validator("points", "directions")
    @classmethod
    def _differ(cls, pair: tuple[object, object], info: ValidationInfo) -> tuple[object, object]:
        if pair[0] == pair[1]:
            raise ValueError(f"give two different {info.field_name}")
        return pair


class Rule(ForSources):
    name: Name
    zone: str | None = None
    line: str | None = None
    direction: str | None = None
    at_least: int | None = Field(default=None, ge=1)
    at_most: int | None = Field(default=None, ge=0)
    for_s: float = Field(default=0, ge=0, le=86400)
    hours: Several = ()
    cooldown_s: float = Field(default=60, ge=0, le=7 * 86400)
    notify: Several | None = None

    @field_validator("hours")
    @classmethod
    def _can_be_read(cls, hours: tuple[str, ...]) -> tuple[str, ...]:
        Hours(hours)
        return hours

    @model_validator(mode="after")
    def _asks_one_thing(self) -> Self:
        if self.line is not None and (
            others := self.model_fields_set & {"zone", "at_least", "at_most", "for_s"}
        ):
            raise ValueError(
                f"each crossing meets a rule on a line, so it takes no {min(others)}. Remove that"
            )
        if self.line is None and self.direction is not None:
            raise ValueError('a direction needs a line. Add line = "NAME"')
        if self.at_least is not None and self.at_most is not None:
            raise ValueError("give at_least or at_most, not both")
        return self

    def is_met(self, count: int) -> bool:
        return count >= (self.at_least or 1) if self.at_most is None else count <= self.at_most


class Shapes(Section):
    zone: tuple[Zone, ...] = Field(default=(), max_length=MAX_SHAPES)
    mask: tuple[Mask, ...] = Field(default=(), max_length=MAX_SHAPES)
    line: tuple[Line, ...] = Field(default=(), max_length=MAX_SHAPES)
    rule: tuple[Rule, ...] = Field(default=(), max_length=MAX_SHAPES)

    @field_validator("zone", "line", "rule", "notify", check_fields=False)
    @classmethod
    def _names_differ(cls, entries: tuple[Any, ...]) -> tuple[Any, ...]:
        for name, uses in Counter(entry.name for entry in entries).items():
            if uses > 1:
                raise ValueError(f'the name "{name}" is used twice. Give each its own')
        return entries

    def shapes_for(self, *names: Named) -> Shapes:
        """Those that apply to a source that goes by these names. A rule needs its zone or line there."""
        own: dict[str, Any] = {
            kind: tuple(each for each in getattr(self, kind) if each.applies_to(*names))
            for kind in Shapes.model_fields
        }
        zones, lines = ({None, *(shape.name for shape in own[kind])} for kind in ("zone", "line"))
        own["rule"] = tuple(rule for rule in own["rule"] if rule.zone in zones and rule.line in lines)
        return Shapes.model_construct(**own)

    def mask_settings(self) -> dict[str, Any]:
        """The part of the shapes that changes what is detected, as JSON holds it."""
        masks = sorted(([list(point) for point in mask.points], mask.anchor) for mask in self.mask)
        anchors = [anchor for _, anchor in masks]
        return {"masks": [points for points, _ in masks]} | (
            {"mask_anchors": anchors} if set(anchors) - {"centre"} else {}
        )
