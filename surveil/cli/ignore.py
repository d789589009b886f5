"""`surveil ignore`."""

from typing import TYPE_CHECKING

import click

from surveil.cli.options import configured, parse_track
from surveil.errors import UsageError

if TYPE_CHECKING:
    from surveil.config.settings import Config


@configured(recordings=True)
@click.command("ignore")
@click.argument("track", metavar="[RUN:TRACK]", type=parse_track, required=False)
@click.option("--undo", is_flag=True, help="Count it again.")
def command(config: Config, track: tuple[int, int] | None, undo: bool) -> None:
    """Say that a track is not a person.

    It leaves every count and total, and its camera ignores what looks the same in the same place. With no
    track, this lists what is ignored, including the motionless objects that were learnt automatically.
    `surveil export tracks` gives the numbers.
    """
    from surveil.store.queries.catalogue import Catalogue
    from surveil.store.queries.reader import Reader
    from surveil.store.writing import ignoring
    from surveil.ui.wording import counted, printable

    if undo and not track:
        raise UsageError("Say which to count again, as in `surveil ignore 3:17 --undo`.")
    with Reader(config.recordings) as reader:
        if not track:
            lines = [
                f"{each.run}:{each.track}  {printable(each.camera)}"
                + "  learnt automatically" * each.is_automatic
                for each in ignoring.listed(reader.database)
            ]
            click.echo("\n".join(lines) or "Nothing is ignored.")
        elif undo:
            click.echo(
                f"Counting again: {counted(ignoring.undo(Catalogue(reader, config), *track), 'track')}."
            )
        else:
            thing, others = ignoring.ignore(Catalogue(reader, config), *track)
            later = f"{printable(thing.camera)} now ignores what looks the same in that place."
            later = (
                later
                if thing.likeness.patch
                else "It has no snapshot, so the same thing cannot be known again."
            )
            click.echo(f"Ignored, with {counted(others, 'other track')} like it. {later}")
