"""The rows of the index, as values. Paths in them are relative to the recordings folder."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Literal, NamedTuple


class Gap(StrEnum):
    """Why some time was not analysed."""

    DAMAGED = "damaged"  # The file cannot be decoded there.
    OUTAGE = "outage"  # The camera sent nothing.
    MISSED = "missed"  # Frames were dropped, or their rows could not be stored.
    SAMPLED = "sampled"  # A quick scan looked at its keyframes alone.
    NOT_ANALYSED = "not analysed"  # Before or after the results that are stored.


@dataclass(frozen=True)
class Span:
    """From `start_s` up to, but without, `end_s`."""

    start_s: float = -math.inf
    end_s: float = math.inf

    def __bool__(self) -> bool:
        return self.start_s < self.end_s

    def __and__(self, other: Span) -> Span:
        return Span(max(self.start_s, other.start_s), min(self.end_s, other.end_s))

    def __contains__(self, time_s: float) -> bool:
        return self.start_s <= time_s < self.end_s

    @property
    def length_s(self) -> float:
        return max(self.end_s - self.start_s, 0)

    def shifted(self, by_s: float) -> Span:
        return Span(self.start_s + by_s, self.end_s + by_s)

    def without(self, others: Iterable[Span | StoredGap]) -> list[Span]:
        left, reached = [], self.start_s
        for other in sorted(others, key=lambda other: other.start_s):
            left.append(Span(reached, min(other.start_s, self.end_s)))
            reached = max(reached, other.end_s)
        return [span for span in [*left, Span(reached, self.end_s)] if span]


ALL_TIME = Span()


def joined(spans: Iterable[Span], within_s: float = 0.0) -> list[Span]:
    """In order, with those that touch or are nearer than that made one."""
    merged: list[Span] = []
    for span in sorted(spans, key=lambda span: span.start_s):
        if merged and (span.start_s <= merged[-1].end_s or span.start_s - merged[-1].end_s < within_s):
            span = Span(merged[-1].start_s, max(merged.pop().end_s, span.end_s))
        merged.append(span)
    return merged


@dataclass(frozen=True)
class StoredGap:
    start_s: float
    end_s: float
    kind: Gap
    reason: str = ""


@dataclass(frozen=True)
class StoredEvent:
    number: int
    start_s: float
    end_s: float
    peak_count: int
    ended: bool
    clip: str | None
    clip_start_s: float | None


@dataclass(frozen=True)
class Track:
    id: int
    first_s: float
    last_s: float
    frames: int
    best_s: float
    best_box: tuple[float, float, float, float]
    best_score: float
    quality: float
    snapshot: str | None


@dataclass(frozen=True)
class Summary:
    frames: int
    frames_with_people: int
    detections: int
    peak: int
    tracks: int
    events: int
    damaged_s: float
    unanalysed_s: float
    """Time without results for any other reason than damage."""
    duration_s: float
    width: int
    height: int
    counts_csv: Path | None


TrackKey = tuple[int, int]
"""A run's id and a track's id."""

Status = Literal["ok", "damaged", "skipped", "failed"]


@dataclass(frozen=True)
class ScanResult:
    """What became of one input: `source` as it was given, under the `name` that results call it."""

    source: str
    name: str
    status: Status
    summary: Summary | None = None
    overlay: Path | None = None
    error: str | None = None
    run: int | None = None


class Letter(NamedTuple):
    """An alert that waits for one receiver."""

    id: str
    receiver: str
    camera: str | None
    stored: float
    alert: str
    picture: bytes | None
