"""The dashboard's parts. Each is a list of lines, or a table."""

import time
from collections.abc import Sequence

from rich.console import RenderableType
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from surveil.core.status import CHART_MINUTES, Board, SourceStatus, State
from surveil.core.times import clock
from surveil.ui import wording

SPARKS = "▁▂▃▄▅▆▇█"
STATE_STYLES = {"live": "green", "scanning": "green", "offline": "bold red"}
HEADING = "bold dim"


def sparkline(counts: Sequence[int | None], width: int) -> str:
    """The lowest mark is kept for nobody, so that one person in a crowded history still shows.

    Unseen is blank.
    """
    shown = list(counts)[-width:] if width > 0 else []
    top = max([*filter(None, shown), 1])
    return "".join(" " if count is None else SPARKS[-(-count * (len(SPARKS) - 1) // top)] for count in shown)


def line(text: str, style: str = "") -> Text:
    return Text(wording.printable(text), style, no_wrap=True, overflow="ellipsis")


def cell(text: str, width: int, style: str = "") -> Text:
    (made := line(text, style)).truncate(max(width, 1), overflow="ellipsis", pad=True)
    return made


def shortened(name: str, width: int) -> str:
    """In the middle, since names often differ only at their ends."""
    return name if len(name) <= width or width < 5 else f"{name[: (width - 1) // 2]}…{name[-(width // 2) :]}"


def row(cells: Sequence[tuple[RenderableType, int]]) -> Table:
    grid = Table.grid(*(Column(width=width, no_wrap=True) for _, width in cells))
    grid.add_row(*(each for each, _ in cells))
    return grid


def header(board: Board, disk: str) -> Text:
    parts = [clock(time.monotonic() - board.started), disk]
    if board.files_total > 1:
        parts.insert(0, f"{board.files_done} of {board.files_total} files")
    if board.title == "watch":
        live = [source for source in board.sources if wording.state(source) in ("live", "overloaded")]
        parts = [
            time.strftime("%H:%M:%S"),
            f"{len(live)} of {len(board.sources)} live",
            f"{sum(each.count for each in live)} in view",
            disk,
        ]
    return line(f"surveil {board.title}", "bold cyan").append("   " + "   ".join(parts), "not bold default")


def last_hour(sources: Sequence[SourceStatus], columns: int) -> list[int | None]:
    """The peak in each of so many equal parts of it, summed over the cameras."""
    now, peaks = int(time.time() // 60), []
    for column in range(columns):
        first = column * CHART_MINUTES // columns
        minutes = range(
            now + 1 - CHART_MINUTES + first,
            now + 1 - CHART_MINUTES + max((column + 1) * CHART_MINUTES // columns, first + 1),
        )
        own = [max((each.minutes.get(minute, -1) for minute in minutes), default=-1) for each in sources]
        peaks.append(sum(peak for peak in own if peak > 0) if max(own, default=-1) >= 0 else None)
    return peaks


def camera_rows(
    sources: Sequence[SourceStatus], chosen: SourceStatus | None, width: int, graphics: bool
) -> list[Text]:
    names = min(max(8, *(line(source.name).cell_len + 2 for source in sources)), max(width // 3, 8))
    crossings = 10 * any(source.lines for source in sources)
    rest = width - names - 16 - crossings
    spark = min(max(rest // 3, min(rest, 12)), CHART_MINUTES) * (graphics and rest > 3)
    titles = (
        f"  {'camera':{names - 1}}{'state':10}{'now':>4}{'in/out' * bool(crossings):>{crossings}} "
        f"{'last hour' * (spark > 8)}"
    )
    rows = [cell(titles, width, HEADING)]
    for number, source in enumerate(sources, 1):
        state, firing = wording.state(source), [name for name, is_on in source.rules.items() if is_on]
        text = Text() + cell(">" if source is chosen else str(number) * (number < 10), 2, "cyan")
        text += cell(shortened(source.name, names - 2), names - 2, "bold red" * bool(firing))
        text += cell(f" {state}", 11, STATE_STYLES.get(state, "yellow"))
        if source.state is State.OFFLINE:
            text += line(source.detail)
        elif source.state is not State.CONNECTING:
            ways = [sum(list(totals.values())[way] for totals in source.lines.values()) for way in (0, 1)]
            text.append(f"{source.count:4}", "bold").append(
                f"{f'{ways[0]}/{ways[1]}' * bool(source.lines):>{crossings}} "
            )
            text.append(sparkline(last_hour([source], spark), spark), "cyan")
            text += line("".join(f"  {name}" for name in firing), "bold red")
            text += line("".join(f"  {name} {count}" for name, count in source.zones.items()))
        text.rstrip()
        text.truncate(width, overflow="ellipsis", pad=True)
        rows.append(text)
    return rows


def places(source: SourceStatus, width: int) -> list[Text]:
    """One camera's rules, zones and lines. A rule that is firing comes first."""
    rules = sorted(source.rules.items(), key=lambda rule: not rule[1])
    entries = [(name, "FIRING", "bold red") for name, is_on in rules if is_on]
    entries += [(name, f"{count} now", "bold" * bool(count)) for name, count in source.zones.items()]
    entries += [
        (name, ", ".join(f"{total} {way}" for way, total in totals.items()) + " today", "")
        for name, totals in source.lines.items()
    ]
    entries += [(name, "quiet", "dim") for name, is_on in rules if not is_on]
    return [
        cell(name, width - line(value).cell_len - 1, style) + line(f" {value}", style)
        for name, value, style in entries
    ]


def chart(sources: Sequence[SourceStatus], title: str, width: int, height: int) -> list[Text]:
    """The last hour as bars, with a heading."""
    peaks = last_hour(sources, width)
    top = max([*filter(None, peaks), 1])
    eighths = [None if peak is None else max(-(-peak * 8 * (height - 1) // top), 1) for peak in peaks]
    rows = [
        cell(f"last hour, {title}", width - 9, HEADING)
        + line(f"peak {max(peak or 0 for peak in peaks)}".rjust(9), HEADING)
    ]
    for level in reversed(range(height - 1)):
        marks = (
            ("·" if level == 0 else " ") if bar is None else f" {SPARKS}"[min(max(bar - 8 * level, 0), 8)]
            for bar in eighths
        )
        rows.append(line("".join(marks), "cyan"))
    return rows


def recent(board: Board, width: int, height: int) -> list[Text]:
    """Alerts and events, newest first. Events never push the alerts out."""
    alerts = list(board.alerts.copy())[-max(height // 2, height - 1 - len(board.events), 1) :]
    listed = [*alerts, *list(board.events.copy())[::-1][: max(height - 1 - len(alerts), 0)]]
    if board.title == "watch":
        listed.sort(
            key=lambda each: (each.start.timestamp() if each.start else 0, bool(each.rule)), reverse=True
        )
    rows = [
        cell("recent alerts and events" if alerts else "recent events", width - 12, HEADING)
        + line("length  peak", HEADING)
    ]
    for each in listed:
        style = "bold red" if each.rule else "green" * (each.end_s is None)
        when, room = wording.event_start(each), width - 13 - len(wording.event_start(each))
        place = shortened(each.source, max(room - len(each.rule) - 2, room // 2) if each.rule else room)
        what = (
            f"{when} {shortened(each.rule, room - len(place) - 2)}, {place}"
            if each.rule
            else f"{when} {place}"
        )
        rows.append(
            cell(what, width - 12, style) + line(f"{wording.event_length(each):>6}{each.peak_count:6}", style)
        )
    return (rows if listed else [*rows, line("none yet", "dim")])[:height]


def rate_rows(sources: Sequence[SourceStatus], width: int, graphics: bool) -> list[RenderableType]:
    names = min(max(6, *(line(source.name).cell_len for source in sources)), max(width // 5, 6))
    figures = "{:>6}{:>10}{:>9}{:>9}{:>5}{:>5} "
    titles = figures.format("in/s", "analysed", "delay", "dropped", "now", "peak")
    rest = max(width - names - 12, 1)
    rows: list[RenderableType] = [line(f"{'camera':{names}}  {'state':10}{titles}", HEADING)]
    for source in sources:
        if source.state in (State.OFFLINE, State.CONNECTING):
            body = line(source.detail)
        else:
            rates = f"{source.read.rate:.1f}", f"{source.analysed.rate:.1f}"
            body = line(
                figures.format(*rates, wording.delay(source), source.dropped, source.count, source.peak)
            )
            body.append(sparkline(source.history.copy(), rest - len(titles) if graphics else 0), "cyan")
        state = line(f"  {source.state}", STATE_STYLES.get(str(source.state), "yellow"))
        rows.append(row([(line(source.name), names), (state, 12), (body, rest)]))
    return rows


def file_rows(sources: Sequence[SourceStatus], width: int, graphics: bool) -> list[RenderableType]:
    names, bar = max(width // 4, 4), max(width // 7, 4)
    figures = "{:>5}{:>10}{:>9}{:>5}{:>5} "
    titles = figures.format("", "frames/s", "left", "now", "peak")
    rest = max(width - names - bar - 1, 1)
    rows: list[RenderableType] = [line(f"{'file':{names + 1}}{'progress':{bar}}{titles}", HEADING)]
    for source in sources:
        done = "" if source.progress is None else f"{source.progress:.0%}"
        rate = f"{source.analysed.rate:.0f}"
        body = line(figures.format(done, rate, wording.time_left(source), source.count, source.peak))
        body.append(sparkline(source.history.copy(), rest - len(titles) if graphics else 0), "cyan")
        progress = ProgressBar(1 if done else None, source.progress or 0, width=bar)
        rows.append(row([(line(source.name), names), ("", 1), (progress, bar), (body, rest)]))
    return rows


def _short(number: float) -> str:
    for unit, size in (("M", 1e6), ("k", 1e3)):
        if number >= size:
            return f"{number / size:.1f}{unit}"
    return f"{number:.0f}" if number >= 100 else f"{number:.1f}"


def stages(board: Board, rows: int) -> Table:
    """Costs are per analysed frame, so that a stage which seldom runs shows as cheap."""
    frames = max(board.frames, 1)
    figures = (Column(title, justify="right", no_wrap=True) for title in ("windows", "pass", "ms"))
    first = Column("stage, a frame", no_wrap=True, ratio=1)
    table = Table(first, *figures, box=None, expand=True, pad_edge=False, header_style=HEADING)
    for name, cost in list(board.stages.stages.copy().items())[:rows]:
        windows = _short(cost.entered / frames), _short(cost.survived / frames)
        table.add_row(line(name), *windows, f"{cost.seconds / frames * 1000:.2f}")
    return table
