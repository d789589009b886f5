"""`surveil serve`."""

import threading
from typing import TYPE_CHECKING

import click

from surveil.cli import warn
from surveil.cli.options import configured
from surveil.cli.streams import on_stop_signals, outlasting_readers
from surveil.detectors.registry import DETECTORS

if TYPE_CHECKING:
    from surveil.config.settings import Config

CHANGES_EVERY_S = 0.5


@configured(recordings=True)
@click.command()
@outlasting_readers()
def command(config: Config) -> None:
    """Open the web app on a recordings folder, until stopped.

    For the live cameras too, use `surveil watch --web`.
    """
    from surveil.config.reloading import LiveConfig
    from surveil.ui.web.app import web_app
    from surveil.ui.web.server import serve

    stop, live_config = threading.Event(), LiveConfig(config, DETECTORS)
    with on_stop_signals(stop.set), web_app(live_config, None) as app, serve(app, config.web) as links:
        warn(links.lines())
        while not stop.wait(CHANGES_EVERY_S):
            live_config.refresh()
