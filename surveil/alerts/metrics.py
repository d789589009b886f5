"""The board as Prometheus metrics."""

from collections.abc import Callable, Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from surveil.core.status import Board, SourceStatus, State

_Table = dict[str, tuple[str, Callable[[SourceStatus], float | None]]]

GAUGES: _Table = {
    "camera_up": ("1 while frames arrive", lambda source: source.state is State.LIVE),
    # No sample while the camera is down: "nobody there" differs from "was not looking".
    "in_view": (
        "People, faces or heads in view",
        lambda source: source.count if source.state is State.LIVE else None,
    ),
    "camera_overloaded": ("1 while over a tenth of the frames are dropped", lambda source: source.overloaded),
    "delay_seconds": ("95th percentile of the recent delays", lambda source: source.delay_s(0.95)),
}
COUNTERS: _Table = {
    "frames_read": ("Frames received", lambda source: source.read.total),
    "frames_analysed": ("Frames analysed", lambda source: source.analysed.total),
    "frames_dropped": ("Frames dropped to keep up", lambda source: source.dropped),
    "events": ("Events begun", lambda source: source.events),
    "outages": ("Times that the camera was lost", lambda source: source.outages),
}


class BoardCollector(Collector):
    def __init__(self, board: Board) -> None:
        self._board = board

    def collect(self) -> Iterator[Metric]:
        for table, kind in ((GAUGES, GaugeMetricFamily), (COUNTERS, CounterMetricFamily)):
            for name, (meaning, read) in table.items():
                family = kind(f"surveil_{name}", meaning, labels=["camera"])
                for source in self._board.sources:
                    if (value := read(source)) is not None:
                        family.add_metric([source.name], value)
                yield family
        zones = GaugeMetricFamily("surveil_in_zone", "People in the zone", labels=["camera", "zone"])
        lines = GaugeMetricFamily(
            "surveil_crossings_today", "Since midnight", labels=["camera", "line", "direction"]
        )
        rules = GaugeMetricFamily(
            "surveil_rule_firing", "1 from a rule's start to its end", labels=["camera", "rule"]
        )
        for source in self._board.sources:
            for zone, count in source.zones.items() if source.state is State.LIVE else ():
                zones.add_metric([source.name, zone], count)
            for line, totals in source.lines.items():
                for direction, total in totals.items():
                    lines.add_metric([source.name, line, direction], total)
            for rule, firing in source.rules.items():
                rules.add_metric([source.name, rule], firing)
        yield from (zones, lines, rules)
        yield GaugeMetricFamily(
            "surveil_disk_low",
            "1 while clips are paused or results cannot be stored",
            bool(self._board.disk_warning),
        )
