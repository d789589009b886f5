"""`surveil digest`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from surveil.cli import warn
from surveil.cli.filters import blurrable, blurring, filtered, selected
from surveil.cli.options import configured
from surveil.cli.streams import interrupt, on_stop_signals
from surveil.core.times import spoken
from surveil.errors import UsageError

if TYPE_CHECKING:
    from surveil.config.settings import Config
    from surveil.store.queries.catalogue import Filters


@configured(recordings=True, workers=True)
@click.command()
@filtered
@click.option(
    "--out",
    type=click.Path(path_type=Path, dir_okay=False),
    required=True,
    metavar="FILE.mp4",
    help="A new file.",
)
@click.option("--boxes", is_flag=True, help="Draw the tracks.")
@blurrable
def command(
    config: Config, filters: Filters, out: Path, boxes: bool, blur: bool, keep: tuple[tuple[int, int], ...]
) -> None:
    """Make one video of only the moments that match."""
    from surveil.outputs.digest import write_digest

    if out.suffix.lower() != ".mp4":
        raise UsageError(f"{out}: give --out a name that ends in .mp4.")
    with (
        on_stop_signals(interrupt),
        selected(config, filters) as selection,
        blurring(selection, blur, keep) as hider,
    ):
        length_s = write_digest(selection, out, boxes, hider, selection.ledger.progress)
    warn(f"The digest lasts {spoken(length_s)}.")
    click.echo(out)
