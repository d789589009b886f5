"""The one loader: labels in memory, and pictures read from disk as they are needed."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from surveil.core import boxes
from surveil.core.arrays import Array, Image, Parallel
from surveil.detectors.octaves import Framing, Octaves
from surveil.evaluation.sets import LabelledPicture, LabelledSet
from surveil.training.portraits import Surroundings, grounds, room_around

HELD_BACK = 8  # One scene in so many.
PARTS = 40  # What a set is cut into when its file names tell no scenes apart.


@dataclass(frozen=True, eq=False)
class Sample:
    """A labelled picture in a dataset."""

    source: int
    """The number of its set."""
    kind: str
    picture: LabelledPicture
    exhaustive: bool
    room: float = np.inf
    """For a portrait: face heights from the face's centre to the nearest edge."""
    surroundings: Surroundings | None = None

    def read(self) -> Image:
        image = self.picture.read()
        return self.surroundings.around(image) if self.surroundings else image

    @cached_property
    def poses(self) -> Array:
        """As in `Candidates`. A roll that is not known is NaN."""
        labels = self.picture.boxes
        return np.column_stack([boxes.centres(labels), labels[:, 2:], self.picture.rolls])

    def relabelled(self, **labels: Array) -> Sample:
        return replace(self, picture=replace(self.picture, **labels))  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False)
class Regions(Parallel):
    """Places in a dataset's pictures."""

    samples: Array
    poses: Array

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return super().join([cls(np.zeros(0, np.intp), np.zeros((0, 5), np.float32)), *parts])

    def some(self, most: int, random: np.random.Generator) -> Regions:
        return self[random.permutation(len(self))[:most]]

    def by_picture(self) -> Iterator[tuple[int, Array]]:
        """Each picture's number, with the rows that lie in it."""
        order = np.argsort(self.samples, kind="stable")
        numbers, firsts = np.unique(self.samples[order], return_index=True)
        return zip(numbers.tolist(), np.split(order, firsts[1:]), strict=False)

    def draw(self, weights: Array, count: int, pictures: int, random: np.random.Generator) -> Array:
        """Rows in proportion to their weights, but from only about so many pictures, as each must be read.

        A picture's rows make up for its chance of being left out.
        """
        chances = np.sqrt(np.bincount(self.samples, np.square(weights, dtype=float)))
        chances = np.minimum(chances * pictures / chances.sum(), 1)
        rows = np.flatnonzero((random.random(len(chances)) < chances)[self.samples])
        shares = weights[rows] / chances[self.samples[rows]]
        return random.choice(rows, count, p=shares / shares.sum())


@dataclass(frozen=True, eq=False)
class Dataset:
    """A set counts by the square root of its size, since a small one from another camera matters."""

    samples: list[Sample]
    emphasis: Array | float = 1.0
    """A factor on each label's share."""

    @cached_property
    def labels(self) -> Regions:
        """Every counted label."""
        poses = (sample.poses[sample.picture.counted] for sample in self.samples)
        return Regions.join([Regions(np.full(len(own), n), own) for n, own in enumerate(poses)])

    @cached_property
    def picture_shares(self) -> Array:
        """How often to draw each picture."""
        return _tempered(np.array([sample.source for sample in self.samples]))

    def label_shares(self, portraits: float) -> Array:
        """How often to draw each label. A portrait, being easier, counts for less than a scene's face."""
        weights = np.array([portraits if sample.surroundings else 1.0 for sample in self.samples])
        sources = np.array([sample.source for sample in self.samples])
        shares = _tempered(sources[self.labels.samples]) * weights[self.labels.samples] * self.emphasis
        return shares / shares.sum()

    def searchable(self, most: int, random: np.random.Generator) -> list[int]:
        """Some of the pictures in which whatever has no label is a negative, in random order."""
        shares = self.picture_shares * [sample.exhaustive for sample in self.samples]
        count = min(most, int(np.count_nonzero(shares)))
        return random.choice(len(shares), count, replace=False, p=shares / shares.sum()).tolist()

    def counting_from(self, height: float) -> Dataset:
        """Smaller labels become neither positives nor negatives."""
        return Dataset(
            [
                sample.relabelled(counted=sample.picture.counted & (sample.picture.boxes[:, 3] >= height))
                for sample in self.samples
            ]
        )

    def crops(self, regions: Regions, *framings: Framing) -> Array:
        """Those that a detector would cut, with each framing's below the last. Each picture is read once."""
        crops = np.empty((len(regions), len(framings) * framings[0].side, framings[0].side, 3), np.uint8)
        for number, rows in regions.by_picture():
            picture = Octaves(self.samples[number].read())
            crops[rows] = np.hstack(
                [picture.crops(regions.poses[rows].astype(np.float32), each) for each in framings]
            )
        return crops


def open_datasets(
    sets: Sequence[LabelledSet], random: np.random.Generator, hold_back: bool = True
) -> tuple[Dataset, Dataset]:
    """The training and the development dataset."""
    training: list[Sample] = []
    development: list[Sample] = []
    for number, each in enumerate(sets):
        for picture, held in zip(each.pictures, held_back(each.pictures) & hold_back, strict=True):
            (development if held else training).append(Sample(number, each.kind, picture, each.exhaustive))
    empty = [each.picture for each in training if each.exhaustive and not len(each.picture.boxes)]
    if empty and any(map(_is_portrait, training)):
        behind = grounds(empty, random)
        for samples in (training, development):
            samples[:] = [
                _surrounded(each, behind, random) if _is_portrait(each) else each for each in samples
            ]
    return Dataset(training), Dataset(development)


def held_back(pictures: Sequence[LabelledPicture]) -> Array:
    """Which pictures are for development. Like names mean a like scene, so they go together."""
    order = sorted(range(len(pictures)), key=lambda n: pictures[n].path)
    prefixes = [re.split(r"[_\-]", pictures[n].path.stem)[0] for n in order]
    scenes = np.array([0, *itertools.accumulate(a != b for a, b in itertools.pairwise(prefixes))])
    if not 2 * HELD_BACK <= scenes[-1] + 1 <= len(order) / 2:
        scenes = np.arange(len(order)) * min(PARTS, len(order)) // len(order)
    held = np.zeros(len(order), bool)
    held[order] = scenes % HELD_BACK == HELD_BACK // 2
    return held


def _tempered(sources: Array) -> Array:
    weights = np.bincount(sources)[sources] ** -0.5
    return weights / weights.sum()


def _is_portrait(sample: Sample) -> bool:
    return sample.kind != "person" and not sample.exhaustive and len(sample.picture.boxes) == 1


def _surrounded(portrait: Sample, behind: Sequence[Image], random: np.random.Generator) -> Sample:
    room, labels = room_around(portrait.picture), portrait.picture.boxes
    surroundings = Surroundings.choose(behind, room, labels[0, 3], random)
    moved = portrait.relabelled(boxes=labels + np.array([1, 1, 0, 0], np.float32) * surroundings.pad)
    return replace(moved, room=room, surroundings=surroundings)
