"""Decides when a rule starts and ends. Live results and stored ones go through the same steps.

A count holds until the next is given, so giving only its changes has the same outcome as giving every
frame's.
"""

import math
from dataclasses import dataclass, replace

from surveil.config.shapes import Rule
from surveil.core.hours import Hours

LAPSE_S, LAPSE_FRAMES = 2.0, 1.5  # A lapse that is shorter than either does not restart `for_s`.
SETTLE_S = 0.5  # For so short a time, too few in view are a miss, or a tracker that has just begun.


@dataclass(frozen=True)
class Firing:
    """`end_s` is the last moment at which the rule was met."""

    rule: str
    start_s: float
    end_s: float
    peak_count: int
    ended: bool = False


class RuleFinder:
    """For one rule and one source. Each call gives the firings that have started or ended since the last.

    `origin` is the Unix time at which the times that it is given are 0.
    """

    def __init__(self, rule: Rule, clear_s: float, origin: float = 0.0) -> None:
        self.rule, self.origin, self._clear_s, self._hours = rule, origin, clear_s, Hours(rule.hours)
        self.firing: Firing | None = None
        self._now_s = self._met_s = self._free_s = -math.inf
        self._since_s: float | None = None
        self._count: int | None = None
        self._lapse_s = 0.0

    def update(self, time_s: float, count: int | None, interval_s: float = 0.0) -> list[Firing]:
        """The count from this time on, or `None` when nothing is being seen.

        Frames are `interval_s` apart.
        """
        changes: list[Firing] = []
        while self._now_s < time_s:
            changes += self._step(time_s)
        self._count = count
        self._lapse_s = max(min(self._clear_s, LAPSE_S), LAPSE_FRAMES * interval_s)
        return changes + self._step(self._now_s)

    def cross(self, time_s: float, direction: str) -> list[Firing]:
        """A crossing of the rule's line. It is known only a little after its time."""
        if self.rule.direction not in (None, direction) or not self._hours.at(self.origin + time_s)[0]:
            return []
        changes = self.finish() if time_s - self._met_s >= self._clear_s else []
        if self.firing:
            self._met_s = max(self._met_s, time_s)
            self.firing = replace(self.firing, end_s=self._met_s, peak_count=self.firing.peak_count + 1)
        elif time_s >= self._free_s:
            self._met_s = time_s
            changes.append(self._start(time_s, 1))
        return changes

    def finish(self) -> list[Firing]:
        firing, self.firing = self.firing, None
        return [replace(firing, ended=True)] if firing else []

    def _step(self, until_s: float) -> list[Firing]:
        """Goes on with the present count, to that time or to the next at which the hours may change."""
        from_s, count, rule = self._now_s, self._count, self.rule
        is_met = count is not None and rule.is_met(count)
        if is_met:
            is_met, edge = self._hours.at(self.origin + from_s + 1e-6)
            until_s = min(until_s, edge - self.origin)
        self._now_s = until_s
        if count is None or not is_met:
            # While nothing was seen, the rule may have been unmet for all that we know.
            if until_s - self._met_s >= self._lapse_s:
                self._since_s = None
            return self.finish() if until_s - self._met_s >= max(self._clear_s, self._lapse_s) else []
        if self._since_s is None:
            self._since_s = from_s
        self._met_s, changes = until_s, []
        start_s = max(self._since_s + rule.for_s, self._free_s)
        sure_s = self._since_s + SETTLE_S * (rule.at_most is not None)
        if (
            not self.firing
            and max(start_s, sure_s, from_s) <= until_s
            and (start_s < until_s or from_s == until_s)
        ):
            changes.append(
                self._start(start_s if start_s < sure_s and from_s <= sure_s else max(start_s, from_s), count)
            )
        if self.firing:
            self.firing = replace(self.firing, end_s=until_s, peak_count=max(self.firing.peak_count, count))
        return changes

    def _start(self, time_s: float, count: int) -> Firing:
        self.firing, self._free_s = (
            Firing(self.rule.name, time_s, time_s, count),
            time_s + self.rule.cooldown_s,
        )
        return self.firing
