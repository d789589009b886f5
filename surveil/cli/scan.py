"""`surveil scan`."""

import _thread
import shlex
from collections.abc import Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any

import click

from surveil.cli import warn
from surveil.cli.options import configured, parse_aspect, rotate_option
from surveil.cli.streams import interrupt, on_stop_signals, outlasting_readers
from surveil.core.times import parse_offset, parse_shift, parse_time
from surveil.errors import UsageError

if TYPE_CHECKING:
    from surveil.app.file_scan import ScanOptions
    from surveil.config.settings import Config
    from surveil.store.records import ScanResult


@configured(recordings=True, detector=True, workers=True)
@click.command("scan")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option("--overlay/--no-overlay", default=None, help="Write a video with boxes. [default: overlay]")
@click.option("--exhaustive/--no-exhaustive", default=None, help="Search every frame in full.")
@click.option("--quick", is_flag=True, help="Look at keyframes first. It can miss a visit between two.")
@click.option("--aspect", type=parse_aspect, metavar="W:H", help="The true shape of a squeezed picture.")
@rotate_option
@click.option(
    "--start", type=parse_time, metavar="TIME", help='Local time of the first frame: "2026-03-01 14:30".'
)
@click.option(
    "--shift", "shift_s", type=parse_shift, metavar="TIME", help="Correct a recorder's clock: --shift=-1h."
)
@click.option(
    "--from", "from_s", type=parse_offset, metavar="OFFSET", help="Begin this far in: 90, 1:30, 1h30m."
)
@click.option("--to", "to_s", type=parse_offset, metavar="OFFSET", help="End this far in.")
@click.option("--cluster", metavar="ADDRESS", help="Spread the work over this Dask scheduler's workers.")
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON a file instead of the table.")
@outlasting_readers()
def command(
    config: Config,
    paths: tuple[str, ...],
    overlay: bool | None,
    exhaustive: bool | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Analyse recorded files and folders.

    Run again, it skips what is done and resumes what is half done.
    """
    from surveil.app.file_scan import ScanOptions

    options = ScanOptions(**{name: value for name, value in flags.items() if value is not None})
    if options.to_s is not None and options.to_s <= options.from_s:
        raise UsageError("--to must be later than --from. Both count from the start of the file.")
    if options.start and options.shift_s is not None:
        raise UsageError(
            "--start gives the time itself, and --shift corrects the file's own. Use one of them."
        )
    if options.quick and (options.cluster or exhaustive):
        raise UsageError("--quick goes with neither --cluster nor --exhaustive. Leave one out.")
    if overlay is not None:
        config = config.model_copy(update={"overlay": config.overlay.model_copy(update={"enabled": overlay})})
    if exhaustive is not None:
        config = config.model_copy(update={"exhaustive": exhaustive})
    if any(result.status == "failed" for result in scan_and_show("scan", paths, config, options, as_json)):
        raise SystemExit(1)


def scan_and_show(
    title: str, paths: Sequence[str], config: Config, options: ScanOptions, as_json: bool = False
) -> list[ScanResult]:
    from rich.console import Console

    from surveil.app.inputs import find_inputs
    from surveil.app.scan import scan_files
    from surveil.core.status import Board
    from surveil.ui.terminal.dashboard import dashboard
    from surveil.ui.terminal.summary import json_line, print_table

    inputs, results = find_inputs(paths), []
    board = Board(title, config.recordings, files_total=len(inputs))
    with (
        on_stop_signals(interrupt),
        dashboard(board, stop=_thread.interrupt_main),
        closing(scan_files(inputs, config, options, board)) as scanned,
    ):
        for result in scanned:
            results.append(result)
            if as_json:
                print(json_line(result), flush=True)
    if not as_json and (len(results) > 1 or results[0].summary):
        print_table(results, Console())
    if any(result.summary for result in results):
        warn(_next_steps(config))
    return results


def _next_steps(config: Config) -> str:
    where = "".join(
        f" --{flag} {shlex.quote(str(given))}"
        for flag in ("config", "recordings")
        if (given := click.get_current_context().params.get(flag))
    )
    steps = {
        "serve": "look through them in a browser",
        "report": "a page to hand over",
        "digest --out digest.mp4": "one video of the moments with people",
        "export totals": "figures by the hour",
    }
    width = max(map(len, steps)) + len(where)
    lines = (f"  surveil {step + where:{width}}  # {meaning}" for step, meaning in steps.items())
    return "\n".join([f"\nThe results, with clips and snapshots, are in {config.recordings}. Next:", *lines])
