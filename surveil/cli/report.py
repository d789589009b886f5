"""`surveil report`: writes a folder with a page that opens offline."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from surveil.cli.filters import blurrable, blurring, filtered, selected
from surveil.cli.options import configured

if TYPE_CHECKING:
    from surveil.config.settings import Config
    from surveil.store.queries.catalogue import Filters


@configured(recordings=True, workers=True)
@click.command()
@filtered
@click.option(
    "--out",
    type=click.Path(path_type=Path, file_okay=False),
    metavar="DIR",
    help="Where to write it. [default: report in the recordings folder]",
)
@blurrable
def command(
    config: Config, filters: Filters, out: Path | None, blur: bool, keep: tuple[tuple[int, int], ...]
) -> None:
    """Write a report that opens offline in a browser.

    The folder holds everything that the page shows and nothing else, so it can be handed to someone else.
    """
    from surveil.ui.web.report.page import write_report

    with selected(config, filters, cut=True) as selection, blurring(selection, blur, keep) as hider:
        page = write_report(selection, out, hider)
    click.echo(page)
