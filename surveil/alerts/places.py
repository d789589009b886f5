"""Keeps a camera's zone counts, line totals and rules up to date, and tells when a rule starts or ends."""

import logging
from collections import Counter, deque
from collections.abc import Callable
from datetime import date, datetime, timedelta

from surveil.alerts.alert import Alert, Send
from surveil.analysis.block import Block
from surveil.analysis.lines import Crossing, CrossingFinder
from surveil.analysis.rules import Firing, RuleFinder
from surveil.analysis.tracking.people import OCCLUSION_TIMEOUT_S
from surveil.analysis.zones import counts_by_frame
from surveil.config.shapes import Rule, Shapes
from surveil.core.results import FrameResult
from surveil.core.status import Board, EventStatus, SourceStatus
from surveil.core.times import spoken
from surveil.pipeline.loop import Sink
from surveil.video.picture import Frame

EVERY_S = 0.15  # Frames are taken a few at a time, as arrays.
RECENT, RECENT_EVERY_S = 8, 0.7  # Frames with people, since a crossing is known some seconds after it.
ANY_EVENT = Rule(name="Someone is there")
"""What people are told if the config has no rules."""

Today = Counter[tuple[str, str]]
"""Crossings by line and direction."""

log = logging.getLogger(__name__)


class Places(Sink):
    """`jpeg` draws a frame for an alert. Other threads may set `shapes` and `earlier`."""

    def __init__(
        self,
        board: Board,
        status: SourceStatus,
        start: Callable[[], datetime],
        clear_s: float,
        jpeg: Callable[[Frame, FrameResult], bytes | None],
        send: Send,
    ) -> None:
        self._board, self._status, self._start, self._clear_s = board, status, start, clear_s
        self._jpeg, self._send = jpeg, send
        self.shapes = self._shapes = Shapes()
        self.earlier: tuple[float, Today] = 0.0, Today()
        """A Unix time, and that day's stored crossings before it."""
        self._recent: deque[tuple[FrameResult, Frame | None]] = deque(maxlen=RECENT)
        self._crossed: list[tuple[float, str, str]] = []
        self._lines: list[CrossingFinder] = []
        self._rules: list[RuleFinder] = []
        self._seen: dict[int, float] = {}
        self._listed: dict[str, EventStatus] = {}
        self._waiting: list[tuple[FrameResult, Frame | None]] = []
        self._last: FrameResult | None = None
        self._done_s, self._interval_s = 0.0, 0.0

    def write(self, result: FrameResult, frame: Frame | None) -> None:
        if last := self._last:
            interval_s = (result.time_s - last.time_s) / max(result.frame - last.frame, 1)
            broken = result.frame > last.frame + 1 or (
                self._interval_s and interval_s > 3 * self._interval_s + 1
            )
            if broken or (result.width, result.height) != (last.width, last.height):
                self._look_away()
            self._interval_s = interval_s
        self._last = result
        self._waiting.append((result, frame))
        if result.time_s - self._done_s >= EVERY_S:
            self._take()

    def flush(self) -> None:
        """The camera has stopped. That is not "nobody there"."""
        self._look_away()
        self._count(self._end_tracks(float("inf")))
        for finder in self._rules:
            self._tell(finder.rule, finder.finish())
        self._last, self._status.zones = None, dict.fromkeys(self._status.zones, 0)
        self.show()

    def show(self) -> None:
        (until, stored), shapes = self.earlier, self.shapes
        self._status.day_start = day_start = datetime.combine(date.today(), datetime.min.time()).astimezone()
        midnight = day_start.timestamp()
        totals = Today((line, way) for time, line, way in self._crossed if time >= max(until, midnight))
        totals.update(stored if until >= midnight else ())
        firing = {finder.rule.name for finder in self._rules if finder.firing}
        self._status.zones = {zone.name: self._status.zones.get(zone.name, 0) for zone in shapes.zone}
        self._status.lines = {
            line.name: {way: totals[line.name, way] for way in line.directions} for line in shapes.line
        }
        self._status.rules = {rule.name: rule.name in firing for rule in shapes.rule if rule is not ANY_EVENT}
        self._status.has_totals = until > 0

    def _look_away(self) -> None:
        self._take()
        for finder in self._rules if self._last else ():
            self._tell(finder.rule, finder.update(self._done_s + self._interval_s, None, self._interval_s))

    def _take(self) -> None:
        if self.shapes is not self._shapes:
            self._reshape(self.shapes)
        if not self._waiting:
            return
        self._done_s = self._waiting[-1][0].time_s
        if self._shapes.zone or self._lines or self._rules:
            self._analyse(Block.of([result for result, _ in self._waiting]))
        self._waiting = []

    def _analyse(self, block: Block) -> None:
        counts = {zone.name: counts_by_frame(zone, block).tolist() for zone in self._shapes.zone}
        self._status.zones = {name: each[-1] for name, each in counts.items()}
        times, origin = block.frames.times.tolist(), self._start().timestamp()
        for finder in self._rules:
            finder.origin, rule = origin, finder.rule
            own = (
                [None] * len(times)
                if rule.line
                else counts[rule.zone]
                if rule.zone
                else block.frames.counts.tolist()
            )
            for time_s, count, seen in zip(times, own, self._waiting, strict=True):
                self._tell(rule, finder.update(time_s, count, self._interval_s), seen)
        for line in self._lines:
            line.add(block)
        is_due = not self._recent or times[-1] - self._recent[-1][0].time_s >= RECENT_EVERY_S
        if is_due and self._waiting[-1][0].count and any(each.rule.line for each in self._rules):
            self._recent.append(self._waiting[-1])
        self._seen |= dict.fromkeys(block.tracks.tolist(), times[-1])
        settled = [crossing for line in self._lines for crossing in line.take_settled()]
        self._count(settled + self._end_tracks(times[-1] - OCCLUSION_TIMEOUT_S - self._interval_s))

    def _end_tracks(self, until_s: float) -> list[Crossing]:
        ended = [track for track, seen_s in self._seen.items() if seen_s < until_s]
        self._seen = {track: seen_s for track, seen_s in self._seen.items() if seen_s >= until_s}
        return [crossing for track in ended for line in self._lines for crossing in line.take(track)]

    def _count(self, crossings: list[Crossing]) -> None:
        for crossing in sorted(crossings, key=lambda each: each.time_s):
            time = self._start().timestamp() + crossing.time_s
            recent = [each for each in self._crossed if each[0] >= max(self.earlier[0], time - 25 * 3600)]
            self._crossed = [*recent, (time, crossing.line, crossing.direction)]
            for finder in (each for each in self._rules if each.rule.line == crossing.line):
                firings = finder.cross(crossing.time_s, crossing.direction)
                seen = min(
                    [*self._recent, *self._waiting],
                    key=lambda each: abs(each[0].time_s - crossing.time_s),
                    default=None,
                )
                self._tell(finder.rule, firings, seen, crossing.direction)

    def _reshape(self, shapes: Shapes) -> None:
        """A line or rule that is as it was goes on."""
        rules, lines = {each.rule: each for each in self._rules}, {each.line: each for each in self._lines}
        for finder in (each for each in self._rules if each.rule not in shapes.rule):
            self._tell(finder.rule, finder.finish())
        self._rules = [rules.get(rule) or RuleFinder(rule, self._clear_s) for rule in shapes.rule]
        self._lines = [lines.get(line) or CrossingFinder(line) for line in shapes.line]
        self._shapes = shapes

    def _tell(
        self,
        rule: Rule,
        firings: list[Firing],
        seen: tuple[FrameResult, Frame | None] | None = None,
        way: str = "",
    ) -> None:
        name, is_own = self._status.name, rule is not ANY_EVENT
        for firing in firings:
            time, length_s = (
                self._start() + timedelta(seconds=firing.end_s),
                round(firing.end_s - firing.start_s, 1),
            )
            if firing.ended:
                self._listed.pop(rule.name).end_s = firing.end_s
                text = f"{rule.name}: over at {name}, after {spoken(length_s)}."
                alert = Alert(
                    "rule_ended",
                    text,
                    name,
                    time,
                    firing.peak_count,
                    length_s,
                    rule=rule.name,
                    programs=is_own,
                )
            else:
                picture = self._jpeg(seen[1], seen[0]) if seen and seen[1] else None
                text = f"{rule.name}: {_what(rule, firing.peak_count, way)} at {name}."
                audience = {"picture": picture, "programs": is_own, "people": rule.notify}
                alert = Alert("rule_started", text, name, time, firing.peak_count, rule=rule.name, **audience)  # type: ignore[arg-type]
                self._listed[rule.name] = EventStatus(
                    name, firing.start_s, firing.peak_count, None, time, rule.name
                )
                self._board.alerts.extend([self._listed[rule.name]] * is_own)
                self._status.alert_picture = picture or self._status.alert_picture
            if is_own:
                log.info("%s", alert.text)
            self._send(alert)


def _what(rule: Rule, count: int, way: str) -> str:
    if rule.line:
        return f"someone crossed {rule.line} ({way})"
    who = {0: "nobody", 1: "1 person"}.get(count, f"{count} people")
    return f"{who} in {rule.zone or 'view'}" + f" for {spoken(rule.for_s)}" * bool(rule.for_s)
