"""Keeps a long command whole when its terminal, or the reader of its output, goes away."""

import errno
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO


def open_closed_streams() -> None:
    """Otherwise the next file to be opened would get a closed one's number, and all that is printed."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, os.O_RDWR), number)
            os.set_inheritable(number, True)
            setattr(sys, name, os.fdopen(number, "w" if number else "r"))


class _Outlasting:
    """A stream that, once it fails, swallows what it is given."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError as error:
            if error.errno != errno.ENOSPC:
                os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
            elif self._stream is sys.__stdout__:
                raise
        return len(text)

    def flush(self) -> None:
        self.write("")


@contextmanager
def outlasting_readers() -> Iterator[None]:
    out: Any = _Outlasting(sys.stdout)
    err: Any = _Outlasting(sys.stderr)
    with redirect_stdout(out), redirect_stderr(err):
        yield


@contextmanager
def on_stop_signals(handler: Callable[[], object]) -> Iterator[None]:
    """A closed terminal counts as one, unless under nohup."""
    with ExitStack() as stack:
        for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):
            if (number := getattr(signal, name, None)) and not (
                name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN
            ):
                stack.callback(signal.signal, number, signal.signal(number, lambda *_: handler()))
        yield


def interrupt() -> None:
    raise KeyboardInterrupt
