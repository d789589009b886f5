"""Gives a file's frames their true times, and notices where some are missing."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

SECOND = 10**9  # Whole nanoseconds, so that every way of reaching a frame gives it the very same time.
RESTART = 10 * SECOND  # Past this, FFmpeg's players too take a jump in a broadcast stream for a new clock.
LONGEST_LAPSE = 3600 * SECOND
REORDER_FRAMES = 17  # A decoder may show a packet's damage this many frames after it was given the packet.
NEW_RATE_FRAMES = 4
MOST_SPANS_TOLD = 8

Span = tuple[float, float]


def nanoseconds(stamp: int, time_base: Fraction) -> int:
    return stamp * time_base.numerator * SECOND // time_base.denominator


def seconds(time_ns: int) -> float:
    return round(time_ns / SECOND, 6)


def merged(spans: list[Span]) -> list[Span]:
    """In order, with those that touch made one."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1] + 1e-3:
            joined[-1] = joined[-1][0], max(joined[-1][1], end)
        else:
            joined.append((start, end))
    return joined


class Anchor(NamedTuple):
    """A keyframe from which decoding can start, with the number and time that it has in the whole file."""

    time_ns: int
    number: int
    pts: int
    position: int
    offset_ns: int
    step_ns: int


@dataclass
class Extent:
    """What a reading has learnt of its span so far."""

    lost: list[Span] = field(default_factory=list)
    """Where frames are missing or spoilt."""
    lost_lead_s: float = 0.0
    """How much before the file's first frame could not be decoded."""
    end_s: float | None = None
    """The end of the file's last frame, once that has been reached."""

    def lost_between(self, from_s: float, to_s: float) -> list[Span]:
        return merged([(max(a, from_s), min(b, to_s)) for a, b in self.lost if a < to_s and b > from_s])

    def join(self, earlier: Extent, later: Extent) -> None:
        """Become the extent of two readings, one after the other."""
        self.lost, self.end_s = earlier.lost + later.lost, later.end_s
        self.lost_lead_s = earlier.lost_lead_s or later.lost_lead_s


class Clock:
    """Times that start at 0 and always rise, from stamps that may be missing, repeated or set back.

    `broadcast` is for formats such as MPEG-TS, whose clock may restart and which lose frames without a sign.
    """

    def __init__(self, step_ns: int, broadcast: bool) -> None:
        self.step_ns = step_ns
        self.time_ns: int | None = None
        self.offset_ns = 0
        self.news = False
        """Set whenever `lost` may have changed."""
        self._broadcast = broadcast
        self._jitter_ns = 0
        self._suspect = 0
        self._lost: list[Span] = []
        self._long: list[tuple[int, int, bool]] = []
        self._last_hole = (0, 0)
        self._anchor: Anchor | None = None

    def start_at(self, anchor: Anchor) -> None:
        self._anchor, self.offset_ns, self.step_ns = anchor, anchor.offset_ns, anchor.step_ns

    @property
    def end_ns(self) -> int:
        return 0 if self.time_ns is None else self.time_ns + self.step_ns

    @property
    def lost(self) -> list[Span]:
        return self._lost + self._holes()

    def suspect(self) -> None:
        """Something was wrong with the file here, so a gap that follows is damage, not a change of rate."""
        self._suspect = REORDER_FRAMES

    def lose(self, start_ns: int, end_ns: int) -> None:
        self.news = True
        self._lost[-1:] = merged([*self._lost[-1:], (seconds(start_ns), seconds(end_ns))])

    def lose_frame(self, stamp_ns: int | None) -> None:
        """A packet could not be decoded."""
        self.suspect()
        if self.time_ns is not None:
            start = self.end_ns if stamp_ns is None else stamp_ns - self.offset_ns
            start = start if abs(start - self.end_ns) < REORDER_FRAMES * self.step_ns else self.end_ns
            self.lose(start, start + self.step_ns)

    def advance(self, stamp_ns: int | None, duration_ns: int) -> int:
        """The time of the next frame."""
        before = self.time_ns
        if before is None:
            self.time_ns = self._anchor.time_ns if self._anchor else 0
            self.offset_ns = self.offset_ns if self._anchor else stamp_ns or 0
            return self.time_ns
        self.time_ns = before + (duration_ns or self.step_ns)
        if stamp_ns is not None:
            interval = stamp_ns - self.offset_ns - before
            if not before and RESTART < interval <= LONGEST_LAPSE:
                self.step_ns = interval  # A time-lapse, whatever rate its header gives.
            set_back = before + interval < self._sure_of(before) - 3 * self.step_ns
            if set_back or (self._broadcast and interval > max(RESTART, 3 * self.step_ns)):
                self.offset_ns = stamp_ns - self.time_ns
            else:
                self.time_ns = before + (interval if interval > 0 else SECOND // 1000)
        self._judge(before, self.time_ns)
        return self.time_ns

    def _sure_of(self, time_ns: int) -> int:
        """This time, or the start of a hole just before it: the decoder may still hold a frame of that."""
        start, end = self._last_hole
        return start if end and time_ns - end < REORDER_FRAMES * self.step_ns else time_ns

    def _judge(self, before: int, now: int) -> None:
        """Frames are missing where a few intervals are long. Several alike, or many, are a new rate."""
        interval = now - before
        if interval > 1.5 * self.step_ns + 4 * self._jitter_ns:
            self._last_hole = self._sure_of(before), now
            self._long.append((before, now, self._broadcast or self._suspect > 0))
            self.news |= any(damage for _, _, damage in self._long)
            recent = [end - start for start, end, _ in self._long[-NEW_RATE_FRAMES:]]
            steady = len(recent) == NEW_RATE_FRAMES and max(recent) < 1.2 * min(recent)
            if steady or len(self._long) == REORDER_FRAMES:
                self._long, self.step_ns = [], interval
        else:
            if self._long:
                self._lost, self._long = self.lost, []
            self._jitter_ns += (abs(interval - self.step_ns) - self._jitter_ns) // 8
            self.step_ns += (interval - self.step_ns) // 8
        self._suspect -= 1

    def _holes(self) -> list[Span]:
        return [(seconds(start + self.step_ns), seconds(end)) for start, end, damage in self._long if damage]


def damage_note(lost: list[Span], lost_lead_s: float = 0.0) -> str | None:
    """What to tell of a file's damage, if it has any."""
    spans = [f"{start:.2f}-{end:.2f} s" for start, end in merged(lost)]
    spans[MOST_SPANS_TOLD:] = [f"{len(spans) - MOST_SPANS_TOLD} more spans"] * (len(spans) > MOST_SPANS_TOLD)
    spans[:0] = [f"{lost_lead_s:.2f} s before its first frame"] * (lost_lead_s > 0)
    return f"damaged; lost {', '.join(spans)}. All that can be decoded was read." if spans else None
