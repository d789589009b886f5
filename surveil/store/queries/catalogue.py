"""Lists the stored runs by camera, and chooses among them."""

import copy
import logging
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from surveil.analysis.channels import Recording, channel_of, name_cameras
from surveil.config.settings import Config
from surveil.config.shapes import Named, names_source
from surveil.core.secrets import public_address
from surveil.core.times import Ambiguous
from surveil.errors import InputError, UsageError
from surveil.store.folder import track_suffix
from surveil.store.queries.failures import Failure, load_failures
from surveil.store.queries.ownership import owned_spans, recordings_of
from surveil.store.queries.part import Part
from surveil.store.queries.reader import Reader
from surveil.store.queries.run import Run
from surveil.store.queries.timeline import Timeline
from surveil.store.records import ALL_TIME, Span

UNHEARD = logging.Logger("unheard", logging.CRITICAL)

Moment = float | datetime
"""Seconds from the start of each source, or a time by the clock."""

MAX_NAMED = 8
IN_USE_S = 7 * 86400


@dataclass(frozen=True)
class Filters:
    sources: Sequence[str] = ()
    detector: str | None = None
    runs: Sequence[int] = ()
    start: Moment | None = None
    end: Moment | None = None
    superseded: bool = False
    zones: Sequence[str] = ()
    lines: Sequence[str] = ()
    rules: Sequence[str] = ()

    @property
    def has_places(self) -> bool:
        return bool(self.zones or self.lines or self.rules)


class Catalogue:
    """Every run, with the recording and the camera that it belongs to."""

    def __init__(self, reader: Reader, config: Config, wanted: Callable[[Run], bool] | None = None) -> None:
        self.config, self.database, self.runs = config, reader.database, list(filter(wanted, reader.runs()))
        self._recordings = recordings_of(reader.database, self.runs)
        self._channels = {
            run: channel_of(run.path, config.name_time, track_suffix(run.track))
            for run in self.runs
            if run.start and run.path
        }
        longest = {
            self._recordings[run.id]: run
            for run in sorted(self._channels, key=lambda run: run.extent().end_s)
        }
        files = [
            Recording(key, run.name, self._channels[run], run.origin, run.origin + run.extent().end_s)
            for key, run in longest.items()
        ]
        named = name_cameras(files, {run.name for run in self.runs if run.is_camera})
        self.cameras = {run: named[self._recordings[run.id]] for run in self._channels}
        self._all_runs = self.runs
        self._failure_filter: Callable[[Failure], bool] | None = None

    def only(
        self, run_filter: Callable[[Run], bool], failure_filter: Callable[[Failure], bool] | None = None
    ) -> Self:
        """With some of the runs and unreadable files. Cameras keep their names."""
        (narrower := copy.copy(self)).runs = list(filter(run_filter, self.runs))
        narrower._failure_filter = failure_filter or self._failure_filter
        return narrower

    def names(self) -> Iterator[Named]:
        """All that a pattern in `sources` may fit."""
        return iter({name for run in self.runs for name in self.names_of(run)})

    def camera(self, run: Run) -> str:
        return self.cameras.get(run, run.name)

    def select(self, filters: Filters, one_detector: bool = False, quietly: bool = False) -> list[Timeline]:
        """Says on the log what it leaves out that the user may have expected."""
        log = UNHEARD if quietly else logging.getLogger(__name__)
        runs = self._matching(filters)
        _check_moments(filters, runs)
        whole = filters.superseded or bool(filters.runs)
        owned = (
            {run.id: [ALL_TIME] for run in runs}
            if whole
            else owned_spans(runs, self._recordings, one_detector)
        )
        shown = {(self._recordings[run.id], run.detector) for run in runs if owned[run.id]}
        hidden = Counter(
            (self._recordings[run.id], run.detector) in shown or run.detector
            for run in runs
            if not owned[run.id]
        )
        if superseded := hidden.pop(True, 0):
            log.info("Left out %d superseded run(s) of the same recordings; --all includes them.", superseded)
        if hidden:
            log.info(
                "Each source counts once, so results of %s were left out; --detector chooses.",
                ", ".join(map(str, hidden)),
            )
        by_clock = any(isinstance(moment, datetime) for moment in (filters.start, filters.end))
        if by_clock and (undated := [run for run in runs if run.start is None]):
            log.warning(
                "Left out, as the start time is unknown: %s. Give it with `scan --start`.", _list(undated)
            )
            runs = [run for run in runs if run.start]
        groups: dict[Hashable, list[Part]] = defaultdict(list)
        for run in runs:
            key = run.id if whole else self.camera(run) if run.start else self._recordings[run.id]
            groups[key, one_detector or run.detector] += [
                self.part(run, _span(run, filters), owns) for owns in owned[run.id]
            ]
        timelines = [_timeline(parts, filters, whole) for parts in groups.values() if parts]
        timelines = [each for each in timelines if each.parts or self._is_missed(each, filters)]
        _warn_of_scans((part for each in timelines for part in each.parts), log)
        return sorted(timelines, key=lambda each: (each.name, each.latest.run.detector))

    def _is_missed(self, timeline: Timeline, filters: Filters) -> bool:
        """A camera that was in use but not being watched is worth saying. A file from another day is not."""
        first, last, span = timeline.every[0].run, timeline.every[-1].run, timeline.span
        if not (span and (last.is_camera or (filters.sources and timeline.unbroken))):
            return False
        is_configured = any(camera.name == timeline.name for camera in self.config.camera)
        is_recent = span.start_s - last.origin - last.extent().end_s < IN_USE_S
        return bool(filters.sources) or (first.origin < span.end_s and (is_configured or is_recent))

    def names_of(self, run: Run) -> list[Named]:
        channel = self._channels.get(run)
        return [run.named, (self.camera(run), None), *([channel.named] if channel else [])]

    def part(self, run: Run, asked: Span = ALL_TIME, owns: Span = ALL_TIME) -> Part:
        return Part(run, self.camera(run), self.config.shapes_for(*self.names_of(run)), asked, owns)

    def match_failures(self, filters: Filters) -> list[Failure]:
        """The unreadable files of `filters.sources`, at any time. None belongs to one of `filters.runs`."""
        if filters.runs:
            return []
        cameras = {run: self.camera(run) for run in self._all_runs}
        loaded = load_failures(self.database, cameras, self._channels, self.config.name_time)
        exact_names = set(filters.sources) & set(cameras.values())
        patterns = set(filters.sources) - exact_names
        return [
            failure
            for failure in filter(self._failure_filter, loaded)
            if not filters.sources
            or failure.camera in exact_names
            or any(names_source(pattern, *name) for pattern in patterns for name in failure.source_names)
        ]

    def _find_camera_runs(self, name: str) -> list[Run]:
        """The runs of the camera with exactly this name. A live camera wins over an undated file."""
        runs = [run for run in self.runs if self.camera(run) == name]
        return [run for run in runs if run.is_camera] or runs

    def _matching(self, filters: Filters) -> list[Run]:
        chosen = dict.fromkeys([] if filters.sources else self.runs)
        for source in filters.sources:
            names = {run: run.name_for(source) for run in self.runs}
            fits = self._find_camera_runs(source) or [
                run for run in self.runs if names[run] or names_source(source, self.camera(run))
            ]
            if not fits:
                known = _list(self.runs, self.cameras)
                raise InputError(
                    f"No stored source fits {public_address(source)!r}. The sources are: {known}."
                )
            _check_unambiguous(source, {self.camera(run) for run in fits})
            for run in (each for each in fits if each not in chosen):
                run.name = names[run] or run.name  # A copy of a file goes by the name that was asked for.
                chosen[run] = None
        if missing := set(filters.runs) - {run.id for run in chosen}:
            raise InputError(f"There is no run {min(missing)}. `surveil export runs --all` lists them.")
        runs = [run for run in chosen if not filters.runs or run.id in filters.runs]
        if runs and filters.detector and not any(run.detector == filters.detector for run in runs):
            used = ", ".join(sorted({run.detector for run in runs}))
            raise InputError(
                f"No results are from the detector {filters.detector!r}. There are some from: {used}."
            )
        return [run for run in runs if filters.detector in (None, run.detector)]


def _check_unambiguous(source: str, cameras: set[str]) -> None:
    """Refuse a name without wildcards that is the last part of several cameras' names."""
    if len(matches := sorted(camera for camera in cameras if camera.endswith(f"/{source}"))) > 1:
        raise InputError(
            f"{source!r} fits several cameras: {', '.join(matches)}. "
            f'Give the full name of one, or "*/{source}" for all.'
        )


def _timeline(parts: list[Part], filters: Filters, whole: bool) -> Timeline:
    parts.sort(key=lambda part: (part.run.origin + max(part.owns.start_s, 0), part.run.id))
    moments = [moment for moment in (filters.start, filters.end) if moment is not None]
    if whole or not all(isinstance(moment, datetime) for moment in moments):
        return Timeline(parts, unbroken=False)
    start, end = (
        moment.timestamp() if isinstance(moment, datetime) else otherwise
        for moment, otherwise in ((filters.start, ALL_TIME.start_s), (filters.end, ALL_TIME.end_s))
    )
    return Timeline(parts, Span(start, min(end, time.time()) if moments and parts[0].run.is_camera else end))


def _check_moments(filters: Filters, runs: Sequence[Run]) -> None:
    start, end = filters.start, filters.end
    for flag, moment in (("--from", start), ("--to", end)):
        if isinstance(moment, Ambiguous) and any(run.start for run in runs):
            units = zip(reversed(moment.text.split(":")), "smh", strict=False)
            offset = "".join(reversed([f"{int(part)}{unit}" for part, unit in units if int(part)])) or "0"
            raise UsageError(
                f"{flag} {moment.text} could be a time of day or an offset. For the time, write "
                f'{flag} "today '
                f'{moment.text}" or "{max(run.start for run in runs if run.start).astimezone():%Y-%m-%d} '
                f'{moment.text.zfill(5)}". For the offset into each source, write {flag} {offset}.'
            )
    comparable = (
        start is not None and end is not None and isinstance(start, datetime) == isinstance(end, datetime)
    )
    if comparable and start >= end:  # type: ignore[operator]
        raise UsageError("--to must be later than --from.")


def _span(run: Run, filters: Filters) -> Span:
    def seconds(moment: Moment | None, otherwise: float) -> float:
        if isinstance(moment, datetime):
            assert run.start
            return (moment - run.start).total_seconds()
        return otherwise if moment is None else float(moment)

    return Span(seconds(filters.start, ALL_TIME.start_s), seconds(filters.end, ALL_TIME.end_s))


def _warn_of_scans(parts: Iterable[Part], log: logging.Logger) -> None:
    files = [part for part in parts if not part.run.is_camera]
    if unfinished := [part.run for part in files if not part.run.complete]:
        log.warning("Only partly scanned so far: %s.", _list(unfinished))
    masked = (part for part in files if part.shapes.mask)
    if others := [
        part.run for part in masked if part.shapes.mask_settings()["masks"] != part.run.settings.get("masks")
    ]:
        log.warning("Scanned with other masks than the config has: %s. Scan again.", _list(others))


def _list(runs: Sequence[Run], cameras: dict[Run, str] | None = None) -> str:
    names = list(dict.fromkeys(map(repr, [*(cameras or {}).values(), *(run.name for run in runs)])))
    more = f" and {len(names) - MAX_NAMED} more" if len(names) > MAX_NAMED else ""
    return (", ".join(names[:MAX_NAMED]) or "none") + more
