"""surveil watch"""

import logging
import threading
from contextlib import ExitStack
from typing import TYPE_CHECKING

import click

from surveil.cli.options import configured
from surveil.cli.streams import on_stop_signals, outlasting_readers
from surveil.core.times import parse_offset

if TYPE_CHECKING:
    from surveil.config.settings import Config

log = logging.getLogger(__name__)


@configured(recordings=True, detector=True, workers=True)
@click.command()
@click.argument("sources", nargs=-1, metavar="[SOURCE]...")
@click.option("--duration", type=parse_offset, metavar="S", help="Stop after this many seconds.")
@click.option("--web", is_flag=True, help="Serve the web app, with the live cameras.")
@outlasting_readers()
def command(config: Config, sources: tuple[str, ...], duration: float | None, web: bool) -> None:
    """Monitor cameras until stopped.

    A SOURCE is a webcam's number, a stream's address (rtsp://..., http://...), a file to replay at its own
    pace, or the name of a [[camera]] in the config. With none, it watches every [[camera]], or else webcam 0.
    """
    stop = threading.Event()
    with on_stop_signals(stop.set), ExitStack() as stack:
        from surveil.app.sources import choose_sources
        from surveil.app.watch import Monitor
        from surveil.ui.terminal.dashboard import dashboard

        monitor = stack.enter_context(Monitor(config, choose_sources(config, sources)))
        stack.enter_context(dashboard(monitor.board, stop=stop.set))
        if web or config.web.metrics:
            log.info("%s", monitor.serve(editable=web).lines())
        monitor.run(duration, stop.is_set)
        for source in monitor.board.sources:
            totals = (
                source.name,
                source.analysed.total,
                source.dropped,
                source.events,
                source.outages,
                source.peak,
            )
            log.info("%s: %d frames analysed, %d dropped; events: %d, outages: %d, peak count: %d.", *totals)
        log.info("The results are in %s.", config.recordings)
        if not stop.is_set() and monitor.has_failed():
            raise click.exceptions.Exit(1)
