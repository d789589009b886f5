"""Shows a `Board` on stderr while a command runs: a dashboard on a terminal, plain lines elsewhere."""

import logging
import queue
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from logging.handlers import QueueHandler, QueueListener

from rich.console import Console
from rich.filesize import decimal
from rich.live import Live
from rich.text import Text

from surveil.core.status import Board
from surveil.errors import SurveilError
from surveil.ui import wording
from surveil.ui.terminal.keys import Read, keys
from surveil.ui.terminal.layout import Screen, layout

REFRESH_S, SLOWEST_S = 0.25, 2.0
KEY_S = 0.05
DRAWING_SHARE = 0.03  # Of one core: a large terminal is redrawn less often instead.
DISK_EVERY_S = 5.0
FIRST_LINES_S = 10.0
LINES_EVERY_S = 60.0

log = logging.getLogger(__name__)


class _Lines(logging.Handler):
    """Prints the product's messages, above the dashboard if there is one."""

    def __init__(self, console: Console, timed: bool) -> None:
        super().__init__()
        self._console = console
        self.setFormatter(
            logging.Formatter("%(asctime)s %(message)s" if timed else None, "%Y-%m-%d %H:%M:%S")
        )

    def emit(self, record: logging.LogRecord) -> None:
        text = "\n".join(map(wording.printable, self.format(record).split("\n")))
        style = "yellow" if record.levelno >= logging.WARNING else ""
        with suppress(OSError):  # A closed terminal or a log on a full disk must not stop the counting.
            self._console.print(Text(text, style), soft_wrap=True)


@contextmanager
def _messages_to(handler: logging.Handler) -> Iterator[None]:
    logger = logging.getLogger("surveil")
    before = logger.handlers, logger.propagate, logger.level
    # Through a queue, so that a terminal which is paused, or a pipe that nobody reads, holds up no camera.
    listener = QueueListener(waiting := queue.SimpleQueue[logging.LogRecord](), handler)
    listener.start()
    logger.handlers, logger.propagate = [QueueHandler(waiting)], False
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.handlers, logger.propagate = before[:2]
        logger.setLevel(before[2])
        listener.stop()


def disk_use(board: Board) -> str:
    try:
        free = f"{decimal(shutil.disk_usage(board.recordings).free)} free"
        return f"{decimal(board.stored_bytes())} stored, {free}" if board.stored_bytes else free
    except OSError, SurveilError:
        return ""


def _draw(
    board: Board, live: Live, read: Read | None, stop: Callable[[], object], stopped: threading.Event
) -> None:
    console = live.console
    graphics = console.color_system is not None and not console.no_color and not console.options.ascii_only
    screen, disk_due, due = Screen(graphics=graphics, keys=read is not None), 0.0, 0.0
    while not stopped.wait(0 if read else KEY_S):
        typed = read(KEY_S) if read else ""
        for key in typed:
            stop() if key == "q" else screen.press(key, len(board.sources))
        if (now := time.monotonic()) >= disk_due:
            screen.disk = disk_use(board)
            disk_due = now + max(DISK_EVERY_S, (time.monotonic() - now) / DRAWING_SHARE)
        if typed or now >= due:
            started = time.thread_time()
            with suppress(OSError):
                live.update(layout(board, screen, console.width, console.height - 1), refresh=True)
            due = now + min(max(REFRESH_S, (time.thread_time() - started) / DRAWING_SHARE), SLOWEST_S)


def _report(board: Board, stopped: threading.Event) -> None:
    pause = FIRST_LINES_S
    while not stopped.wait(pause):
        if board.files_total > 1:
            log.info("%d of %d files done", board.files_done, board.files_total)
        for source in board.sources:
            log.info("%s: %s", source.name, wording.summary(source))
        pause = min(2 * pause, LINES_EVERY_S)


@contextmanager
def _running(work: Callable[[threading.Event], None]) -> Iterator[None]:
    stopped = threading.Event()
    thread = threading.Thread(target=work, args=(stopped,), name="dashboard", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()


@contextmanager
def dashboard(
    board: Board, console: Console | None = None, stop: Callable[[], object] = lambda: None
) -> Iterator[None]:
    """While this lasts, it also prints what the product logs. The key q calls `stop`."""
    console = console or Console(stderr=True)
    with ExitStack() as stack:
        stack.enter_context(_messages_to(_Lines(console, timed=board.title == "watch")))
        if console.is_interactive:
            # Data on a piped stdout must stay there; on the same terminal it goes above the dashboard.
            live = Live(
                console=console, auto_refresh=False, transient=True, redirect_stdout=sys.stdout.isatty()
            )
            stack.enter_context(live)
            read = stack.enter_context(keys())
            stack.enter_context(_running(lambda stopped: _draw(board, live, read, stop, stopped)))
        else:
            stack.enter_context(_running(lambda stopped: _report(board, stopped)))
        yield
