"""Loads the files that could not be read, with the camera and time span that their paths imply."""

import os
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from surveil.analysis.channels import Channel, channel_of
from surveil.config.shapes import Named
from surveil.store.database import Database
from surveil.store.queries.run import Run
from surveil.store.records import Span

MAX_DURATION_S = 3600.0  # Assumed, unless the camera's next file starts sooner. Recorders split by the hour.


@dataclass(frozen=True)
class Failure:
    path: Path
    name: str
    problem: str
    channel: Channel
    camera: str | None
    """`None` if no file of its camera has been scanned."""
    span: Span | None
    """In Unix time. `None` if its path holds no start time."""

    @property
    def source_names(self) -> list[Named]:
        """The names that a source pattern is matched against."""
        camera_names: list[Named] = [(self.camera, None)] if self.camera else []
        return [(self.name, self.path), self.channel.named, *camera_names]


def load_failures(
    database: Database, cameras: Mapping[Run, str], channels: Mapping[Run, Channel], time_pattern: str | None
) -> list[Failure]:
    """`cameras` holds every run, `channels` the dated files. `time_pattern` is the config's `name_time`."""
    rows = database.rows("SELECT path, name, problem, start FROM failures ORDER BY name")
    camera_by_path = {path: camera for run, camera in cameras.items() for path in run.names}
    camera_by_numbered = {channel.numbered: cameras[run] for run, channel in channels.items()}
    cameras_by_parts = defaultdict(set)
    for run, channel in channels.items():
        cameras_by_parts[channel.parts].add(cameras[run])

    failures = []
    for encoded_path, name, problem, start in rows:
        path = Path(os.fsdecode(encoded_path))
        channel = channel_of(path, time_pattern)
        camera = camera_by_path.get(path) or camera_by_numbered.get(channel.numbered)
        if camera is None and len(candidates := cameras_by_parts[channel.parts]) == 1:
            [camera] = candidates
        span = None if start is None else Span(start, start + MAX_DURATION_S)
        failures.append(Failure(path, name, problem, channel, camera, span))
    return list(_end_at_next_file(failures, {run: cameras[run] for run in channels}))


def _end_at_next_file(failures: list[Failure], cameras: Mapping[Run, str]) -> Iterator[Failure]:
    """Shorten each span to the start of the same camera's next file, whether that is readable or not."""
    start_times: dict[Hashable, list[float]] = defaultdict(list)
    for run, camera in cameras.items():
        start_times[camera].append(run.origin)
    for failure in failures:
        if failure.span:
            start_times[failure.camera or failure.channel].append(failure.span.start_s)
    for times in start_times.values():
        times.sort()

    for failure in failures:
        times = start_times[failure.camera or failure.channel]
        if failure.span and (next_index := bisect_right(times, failure.span.start_s)) < len(times):
            yield replace(failure, span=failure.span & Span(failure.span.start_s, times[next_index]))
        else:
            yield failure
