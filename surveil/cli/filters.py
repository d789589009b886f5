"""The flags with which `export`, `report` and `digest` choose among stored results."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

import click

from surveil.cli import warn
from surveil.cli.options import parse_track
from surveil.core.times import parse_moment
from surveil.errors import UsageError

if TYPE_CHECKING:
    from surveil.config.settings import Config
    from surveil.outputs.blur import Blur
    from surveil.store.queries.catalogue import Filters
    from surveil.store.queries.selection import Selection

_FLAGS = [
    click.option(
        "--source",
        "sources",
        multiple=True,
        metavar="NAME",
        help="A camera, a file or a pattern. Can be repeated.",
    ),
    click.option(
        "--from",
        "start",
        type=parse_moment,
        metavar="WHEN",
        help=(
            'A time ("2026-03-01 14:30", "yesterday 18:00", "2h ago"), or an offset into each source '
            "(90, 1h30m)."
        ),
    ),
    click.option(
        "--to", "end", type=parse_moment, metavar="WHEN", help="Up to, but without, this time or offset."
    ),
    click.option("--zone", "zones", multiple=True, metavar="NAME", help="Only when someone is in this zone."),
    click.option("--line", "lines", multiple=True, metavar="NAME", help="Only when this line is crossed."),
    click.option("--rule", "rules", multiple=True, metavar="NAME", help="Only when this rule is met."),
    click.option("--detector", metavar="NAME", help="Only the results of this detector."),
    click.option("--run", "runs", type=int, multiple=True, metavar="N", help="One run of `export runs`."),
    click.option("--all", "superseded", is_flag=True, help="Also the runs that a later scan has superseded."),
]


def filtered(callback: Callable[..., None]) -> Callable[..., None]:
    """Adds the flags. The command gets them as `filters`."""

    @functools.wraps(callback)
    def with_filters(**arguments: Any) -> None:
        from surveil.store.queries.catalogue import Filters

        filters = Filters(**{name: arguments.pop(name) for name in Filters.__dataclass_fields__})
        callback(filters=filters, **arguments)

    return functools.reduce(lambda command, flag: flag(command), reversed(_FLAGS), with_filters)


@contextmanager
def selected(config: Config, filters: Filters, **manner: bool) -> Iterator[Selection]:
    """With progress on stderr for whatever takes a while."""
    from surveil.config.patterns import check_patterns
    from surveil.store.queries.catalogue import Catalogue
    from surveil.store.queries.ledger import Ledger
    from surveil.store.queries.reader import Reader
    from surveil.store.queries.selection import Selection
    from surveil.ui.terminal.progress import progress

    with Reader(config.recordings) as reader, progress() as told, Ledger(told) as ledger:
        catalogue = Catalogue(reader, config)
        check_patterns(config, list(catalogue.names()))
        yield Selection(catalogue, filters, ledger, **manner)


def blurrable(callback: Callable[..., None]) -> Callable[..., None]:
    blur = click.option("--blur", is_flag=True, help="Hide people, so that it can be handed on.")
    keep = click.option(
        "--keep",
        type=parse_track,
        multiple=True,
        metavar="RUN:TRACK",
        help="With --blur: leave this one visible.",
    )
    return blur(keep(callback))


@contextmanager
def blurring(selection: Selection, blur: bool, keep: Sequence[tuple[int, int]]) -> Iterator[Blur | None]:
    from surveil.outputs.blur import WATCH_IT, Blur
    from surveil.store.queries.run import Run

    if keep and not blur:
        raise UsageError("--keep says whom --blur leaves visible. Add --blur.")
    for run, track in keep:
        Run.load(selection.catalogue.database, run).track_numbered(track)
    with Blur(keep, selection.catalogue.config.workers) if blur else nullcontext() as hider:
        yield hider
    if blur:
        warn(WATCH_IT)
