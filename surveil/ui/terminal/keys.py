"""Reads single keys from the terminal, without echoing them."""

import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

ARROWS = {
    "\x1b[A": "k",
    "\x1bOA": "k",
    "\x1b[D": "k",
    "\x1b[B": "j",
    "\x1bOB": "j",
    "\x1b[C": "j",
    "\t": "j",
    "\xe0H": "k",
    "\xe0P": "j",
}

Read = Callable[[float], str]
"""Waits up to so many seconds, and gives what was typed. Arrows come as j and k."""


def _named(typed: str) -> str:
    return "".join(
        ARROWS.get(key, key * (len(key) == 1)) for key in re.findall(r"\x1b[\[O][0-9;]*.|\xe0.|.", typed)
    ).lower()


if sys.platform == "win32":
    import msvcrt

    @contextmanager
    def keys() -> Iterator[Read | None]:
        def read(wait_s: float) -> str:
            time.sleep(wait_s)
            return _named("".join(iter(lambda: msvcrt.getwch() if msvcrt.kbhit() else "", "")))

        yield read if sys.stdin.isatty() else None

else:
    import select
    import termios
    import tty

    @contextmanager
    def keys() -> Iterator[Read | None]:
        """`None` unless the terminal is ours. A background job that touched it would be stopped."""

        def is_ours() -> bool:
            with suppress(OSError):
                return sys.stdin.isatty() and os.tcgetpgrp(0) == os.getpgrp()
            return False

        def read(wait_s: float) -> str:
            with suppress(OSError, termios.error):
                if is_ours():
                    tty.setcbreak(0, termios.TCSANOW)  # Again, in case a shell has had it since.
                    if not select.select([0], [], [], wait_s)[0]:
                        return ""
                    if is_ours() and (typed := os.read(0, 64)):
                        return _named(typed.decode("latin-1"))
            time.sleep(wait_s)
            return ""

        before = termios.tcgetattr(0) if is_ours() else None
        try:
            yield read if before else None
        finally:
            with suppress(termios.error):
                if before and is_ours():
                    termios.tcsetattr(0, termios.TCSAFLUSH, before)
