"""Scans many files, several at once. No file's trouble stops the others."""

import hashlib
import logging
import threading
from collections.abc import Generator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from pathlib import Path

from surveil.app.file_scan import FileScan, ScanOptions, names_of
from surveil.app.inputs import Input
from surveil.app.supervisor import Supervisor
from surveil.config.patterns import check_patterns
from surveil.config.settings import Config, Retention
from surveil.core.name_times import name_time
from surveil.core.status import Board
from surveil.detectors.spec import DetectorSpec
from surveil.errors import InputError, SurveilError, UsageError
from surveil.outputs.tables import save_counts_log
from surveil.store.database import StoreError
from surveil.store.queries.catalogue import Catalogue, Filters
from surveil.store.queries.ledger import Ledger
from surveil.store.queries.reader import Reader
from surveil.store.records import ScanResult
from surveil.store.writing import ignoring
from surveil.store.writing.file_writer import FileWriter
from surveil.store.writing.index import Index
from surveil.store.writing.retention import GB
from surveil.store.writing.static_objects import update_file_cameras
from surveil.video.limits import check_readable

OVER_LIMIT = (
    "The results take %.3g GB, which is over max_size_gb (%g). Those of this scan were kept; "
    "the next scan or watch will delete some. Raise the limit to keep them."
)

log = logging.getLogger(__name__)


def scan_files(
    inputs: Sequence[Input], config: Config, options: ScanOptions, board: Board
) -> Generator[ScanResult]:
    """What became of each input, in their order. Closing this stops all work at the last checkpoints."""
    if options.start and len(paths := {item.source for item in inputs}) > 1:
        raise UsageError(
            f"--start gives one time, but these are {len(paths)} files. For a recorder whose "
            "clock is off, use "
            "--shift=-1h. For times in their names, set name_time in the config. Or scan them one at a time."
        )
    check_patterns(
        config,
        [name for item in inputs for name in names_of(item, item.name + item.suffix, config.name_time)],
    )
    copies: dict[bytes, threading.Lock] = {}

    def scan(item: Input) -> ScanResult:
        try:
            if item.problem:
                raise InputError(item.problem)
            # A copy of a file that is being scanned waits for it, and then finds its results.
            with copies.setdefault(_glimpse(item.path), threading.Lock()):
                return FileScan(item, options, supervisor).run()
        except UsageError, CancelledError:
            raise
        except Exception as error:
            if supervisor.stop.is_set():
                raise CancelledError from error
            log.error("%s", problem := item.problem or _explained(item, error))
            if not isinstance(error, StoreError):
                _note_failure(supervisor.index, item, problem, config.name_time)
            return ScanResult(item.source + item.suffix, item.name + item.suffix, "failed", error=problem)
        finally:
            board.file_done()

    limits, open_index = config.retention, partial(Index, config.recordings, config.retention)
    with Supervisor(
        config, board, [DetectorSpec.of(config.detector)], open_index, options.cluster
    ) as supervisor:
        # What is too old goes first, or it would be skipped as done and then deleted.
        supervisor.index.apply_retention(
            limits if supervisor.disk.is_low() else Retention(max_age_days=limits.max_age_days)
        )
        runs, fresh = set(), set()
        for future in supervisor.start(
            [partial(scan, item) for item in inputs], supervisor.engine.files_at_once
        ):
            runs.add((result := future.result()).run or 0)
            fresh.add(result.run if result.status != "skipped" else None)
            yield result
        _apply_ignoring(config, supervisor.index, runs, fresh_runs := set(filter(None, fresh)))
        _sum_up(config, fresh_runs)
        supervisor.index.apply_retention(limits, spared=runs)
        if limits.max_size_gb and (stored_gb := supervisor.index.stored_bytes() / GB) > limits.max_size_gb:
            log.warning(OVER_LIMIT, stored_gb, limits.max_size_gb)


def _apply_ignoring(config: Config, index: Index, runs: set[int], fresh_runs: set[int]) -> None:
    """`runs` includes the skipped files, since an interrupted command may have stopped before this step."""
    with Reader(config.recordings) as reader:
        catalogue = Catalogue(reader, config)
        ignoring.apply_to(catalogue, index.database, fresh_runs)
        changed_runs = update_file_cameras(catalogue, index.database, runs)
        for run in (run for run in catalogue.runs if run.id in changed_runs and run.complete):
            if not run.is_camera:
                save_counts_log(FileWriter(index.database, run.id, run.name), catalogue.part(run).shapes.zone)


def _sum_up(config: Config, runs: set[int]) -> None:
    """Keeps their hourly totals for later questions."""
    with Reader(config.recordings) as reader, Ledger() as ledger:
        for timeline in (
            Catalogue(reader, config).select(Filters(), one_detector=True, quietly=True) if runs else ()
        ):
            ledger.fill(timeline, runs)


def _glimpse(path: Path) -> bytes:
    if path.is_dir():
        return bytes(path.resolve())
    check_readable(path)
    with path.open("rb") as file:
        return hashlib.sha256(b"%d %b" % (path.stat().st_size, file.read(1 << 16))).digest()


def _note_failure(index: Index, item: Input, problem: str, pattern: str | None) -> None:
    """A mistyped path or an empty folder is no recording."""
    with suppress(StoreError, OSError):
        if item.path.is_file():
            named = name_time(item.path.resolve().as_posix(), pattern)
            reason = problem.replace(f"{item.path}: ", "").replace(str(item.path), item.name)
            index.note_failure(item.path, item.name + item.suffix, reason, named and named.time)


def _explained(item: Input, error: Exception) -> str:
    if isinstance(error, SurveilError):
        return str(error) if str(item.path) in str(error) else f"{item.path}: {error}"
    log.debug("%s failed", item.path, exc_info=error)
    return f"{item.path}: {getattr(error, 'strerror', None) or repr(error)}."
