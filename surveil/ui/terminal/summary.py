"""What a scan prints about each file."""

import json
from collections import Counter
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from surveil.core.times import clock
from surveil.store.records import ScanResult, Summary
from surveil.ui.wording import printable

STYLES = {"ok": "green", "damaged": "yellow", "skipped": "dim", "failed": "red"}
HEADINGS = ("Frames", "With\npeople", "Peak", "Tracks", "Events", "Damaged", "Not\nanalysed")


def json_line(result: ScanResult) -> str:
    summary = result.summary

    def of(name: str) -> object:
        value = getattr(summary, name) if summary else None
        return round(value, 3) if isinstance(value, float) else value

    fields = {"source": result.source, "status": result.status, "frames": of("frames") or 0}
    fields |= {name: of(name) for name in ("duration_s", "width", "height")}
    fields |= {
        "detections": of("detections") or 0,
        "counts_csv": of("counts_csv"),
        "overlay": result.overlay,
    }
    more = "frames_with_people", "peak", "tracks", "events", "damaged_s", "unanalysed_s"
    return json.dumps(fields | {name: of(name) for name in more} | {"error": result.error}, default=str)


def print_table(results: Sequence[ScanResult], console: Console) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=0)
    table.add_column("File", overflow="fold")
    table.add_column("Status", no_wrap=True)
    for heading in HEADINGS:
        table.add_column(heading, justify="right", no_wrap=True)
    for result in results:
        figures = _figures([result.summary]) if result.summary else []
        table.add_row(Text(printable(result.name)), Text(result.status, STYLES[result.status]), *figures)
    if len(results) > 1:
        # Copies of a file share one set of results.
        summaries = {result.summary.counts_csv: result.summary for result in results if result.summary}
        table.add_row("Total", "", *_figures(list(summaries.values())), style="bold")
    if not console.is_terminal:
        console.width = 4096  # In a log or a pipe, a file's row stays on one line.
    console.print(table)
    for line in _footer(results):
        console.print(Text(printable(line)), soft_wrap=True)


def _figures(summaries: Sequence[Summary]) -> list[str]:
    def total(name: str) -> float:
        return sum(getattr(summary, name) for summary in summaries)

    peak = max((summary.peak for summary in summaries), default=0)
    counts = total("frames"), total("frames_with_people"), peak, total("tracks"), total("events")
    times = total("damaged_s"), total("unanalysed_s")
    return [*map(str, counts), *("-" if not s else f"{s:.2g} s" if s < 10 else clock(s) for s in times)]


def _footer(results: Sequence[ScanResult]) -> list[str]:
    if len(results) > 1:
        tally: Counter[str] = Counter(result.status for result in results)
        return [
            "",
            f"{len(results)} files: " + ", ".join(f"{tally[s]} {s}" for s in STYLES if tally[s]) + ".",
        ]
    summary, overlay = results[0].summary, results[0].overlay
    paths = {"Counts": summary.counts_csv if summary else None, "Overlay": overlay}
    return ["", *(f"{name}: {path}" for name, path in paths.items() if path)]
