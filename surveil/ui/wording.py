"""How the dashboard, its log lines and the web view put a `Board` into words."""

from surveil.core.status import EventStatus, SourceStatus, State
from surveil.core.times import clock


def printable(text: str) -> str:
    """A name or message without the control characters that would steer a terminal."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def event_start(event: EventStatus) -> str:
    """Local time where it is known, else the time into the file."""
    return f"{event.start.astimezone():%H:%M:%S}" if event.start else clock(event.start_s)


def event_length(event: EventStatus) -> str:
    return "now" if event.end_s is None else f"{event.end_s - event.start_s:.0f} s"


def state(source: SourceStatus) -> str:
    """A camera that is connected but gives no results is not live, whatever holds them up."""
    if source.state is not State.LIVE:
        return str(source.state)
    return "stalled" if source.is_stale else "overloaded" if source.overloaded else "live"


def delay(source: SourceStatus) -> str:
    seconds = source.delay_s()
    return "-" if seconds is None else f"{seconds * 1000:.0f} ms"


def time_left(source: SourceStatus) -> str:
    return "-" if source.left_s is None else clock(source.left_s)


def summary(source: SourceStatus) -> str:
    """One source's state in a line, without its name."""
    counts = f"count {source.count}, peak {source.peak}"
    if source.state is State.SCANNING:
        done = clock(source.time_s) if source.progress is None else f"{source.progress:.0%}"
        return f"{done}, {source.analysed.rate:.0f} frames/s, time left {time_left(source)}, {counts}"
    if source.state is not State.LIVE or source.is_stale:
        return f"{state(source)}: {source.detail}" if source.detail else state(source)
    return (
        f"{state(source)}, {source.read.rate:.1f} frames/s in, {source.analysed.rate:.1f} analysed, "
        f"delay {delay(source)}, {source.dropped} dropped, {counts}"
    )


def counted(number: float, thing: str) -> str:
    return f"{number:,.0f} {thing}{'' if number == 1 else 's'}"
