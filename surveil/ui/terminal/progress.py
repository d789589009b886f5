"""Says on stderr how far a long piece of work has come. Short work says nothing."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from surveil.ui.wording import printable

QUIET_S, REDRAW_S, LINES_S = 1.0, 0.2, 5.0
CLEAR = "\r\x1b[K"


@contextmanager
def progress() -> Iterator[Callable[[str, float], None]]:
    """One line that is rewritten on a terminal, and now and then a new one elsewhere."""
    due, in_place, shown = time.monotonic() + QUIET_S, sys.stderr.isatty(), False

    def tell(what: str, share: float) -> None:
        nonlocal due, shown
        if time.monotonic() >= due:
            due, shown = time.monotonic() + (REDRAW_S if in_place else LINES_S), True
            line = f"{printable(what)[:70]}: {min(share, 1):.0%}"
            print(
                f"{CLEAR}{line}\r" if in_place else line,
                end="" if in_place else "\n",
                file=sys.stderr,
                flush=True,
            )

    try:
        yield tell
    finally:
        if shown and in_place:
            print(CLEAR, end="", file=sys.stderr, flush=True)
