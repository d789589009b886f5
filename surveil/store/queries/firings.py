"""What a rule would have sent, by the stored results."""

import logging
from dataclasses import replace

import numpy as np

from surveil.analysis.rules import Firing, RuleFinder
from surveil.config.shapes import Rule
from surveil.store.queries.ledger import Ledger
from surveil.store.queries.tally import ANALYSED_S, FRAMES
from surveil.store.queries.timeline import Timeline

LEAD_S = 3600.0  # A cooldown depends on the alerts before it, so it is worked out from well before.
BLIND = -1

log = logging.getLogger(__name__)


def firings(timeline: Timeline, rule: Rule, ledger: Ledger, clear_s: float) -> list[Firing]:
    """Those that reach into what is asked for, with times on the axis."""
    if rule.hours and not timeline.dated:
        log.warning('The rule "%s" has hours, but the start of %r is unknown.', rule.name, timeline.name)
        return []
    whole, finder = timeline.widened(LEAD_S + rule.for_s + 2 * rule.cooldown_s), RuleFinder(rule, clear_s)
    found: list[Firing] = []
    if line := next((each for each in timeline.lines if each.name == rule.line), None):
        for time_s, way in zip(*(each.tolist() for each in ledger.trace(whole, line)), strict=True):
            found += finder.cross(time_s, line.directions[way])
    elif whole.parts:
        zone = next((each for each in timeline.zones if each.name == rule.zone), None)
        analysed_s, frames = ledger.hours(whole, None).figures[:, [ANALYSED_S, FRAMES]].sum(axis=0)
        for time_s, count in _steps(replace(whole, unbroken=True), rule, *ledger.trace(whole, zone)):
            found += finder.update(time_s, None if count == BLIND else count, analysed_s / max(frames, 1))
    asked = np.array([(span.start_s, span.end_s) for span in timeline.places.values()]).reshape(-1, 2)
    ended = (each for each in [*found, *finder.finish()] if each.ended)
    return [
        each for each in ended if ((asked[:, 0] <= each.end_s + 1e-3) & (each.start_s < asked[:, 1])).any()
    ]


def _steps(timeline: Timeline, rule: Rule, times: np.ndarray, counts: np.ndarray) -> list[tuple[float, int]]:
    """With the gaps, and without the changes from one count that does not meet the rule to another."""
    if not len(times):
        return []
    ending = max(span.end_s for span in timeline.places.values())
    edges = np.array([edge for span in timeline.blind() for edge in (span.start_s, span.end_s)] + [ending])
    edges = np.maximum.accumulate(edges)
    every = np.union1d(times, edges[edges > times[0]])
    seen = np.where(
        np.searchsorted(edges, every, "right") % 2,
        BLIND,
        counts[np.searchsorted(times, every + 1e-3, "right") - 1],
    )
    met = np.isin(seen, [count for count in np.unique(counts).tolist() if rule.is_met(count)])
    kept = met | np.roll(met, 1)
    return list(zip(every[kept].tolist(), seen[kept].tolist(), strict=True))
