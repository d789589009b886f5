"""`surveil export`: prints stored results."""

import io
import sys
from typing import TYPE_CHECKING

import click

from surveil.cli import warn
from surveil.cli.filters import filtered, selected
from surveil.cli.options import configured
from surveil.errors import UsageError

if TYPE_CHECKING:
    from surveil.config.settings import Config
    from surveil.core.periods import Period
    from surveil.store.queries.catalogue import Filters

TABLES = (
    "totals",
    "alerts",
    "counts",
    "detections",
    "tracks",
    "events",
    "crossings",
    "dwell",
    "gaps",
    "runs",
)


@configured(recordings=True)
@click.command()
@click.argument("table", type=click.Choice(TABLES))
@click.option(
    "--format",
    "form",
    type=click.Choice(["csv", "jsonl", "mot"]),
    default="csv",
    help="mot is MOTChallenge's, for detections. [default: csv]",
)
@click.option(
    "--by", type=click.Choice(["hour", "day", "week"]), help="The period of totals. [default: hour]"
)
@filtered
def command(config: Config, filters: Filters, table: str, form: str, by: Period | None) -> None:
    """Print stored results.

    Totals, alerts, crossings, dwell times and zone counts are worked out from the stored tracks, with the
    zones, lines and rules that the config file has now.
    """
    from surveil.outputs import exports, tables

    if form == "mot" and table != "detections":
        raise UsageError("The MOT format holds boxes. Use it with `surveil export detections`.")
    if by and table != "totals":
        raise UsageError("--by is for `surveil export totals`.")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    with selected(config, filters, one_detector=table in ("totals", "alerts")) as selection:
        shape, parts = {"crossings": "line", "dwell": "zone", "alerts": "rule"}.get(table), selection.parts
        if not parts:
            warn("No stored results fit.")
        elif shape and not any(getattr(part.shapes, shape) for part in parts):
            warn(f"No [[{shape}]] in the config file applies to these sources. Add one; no rescan is needed.")
        if form == "mot":
            tables.write_csv(exports.mot_table(selection), sys.stdout, header=False)
        else:
            rows = (
                exports.totals_table(selection, by or "hour")
                if table == "totals"
                else exports.table(table, selection)
            )
            (tables.write_csv if form == "csv" else tables.write_jsonl)(rows, sys.stdout)
