"""What a watch does beside its cameras: retention, hourly totals, static objects, and taking up changes.

Each has a thread.
"""

import logging
import math
import time
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError
from contextlib import suppress
from datetime import datetime, timedelta

from surveil.alerts.places import Today
from surveil.app.camera import CameraWatch
from surveil.app.supervisor import Supervisor
from surveil.config.reloading import LiveConfig
from surveil.core.times import parse_time
from surveil.errors import SurveilError
from surveil.store.queries.catalogue import Catalogue, Filters
from surveil.store.queries.ledger import Ledger
from surveil.store.queries.reader import Reader
from surveil.store.queries.timeline import Timeline
from surveil.store.writing import ignoring
from surveil.store.writing.live import LiveIndex
from surveil.store.writing.static_objects import update_live_camera

CHANGES_EVERY_S = 0.5
RETENTION_EVERY_S, FULL_EVERY_S = 60.0, 3.0
TOTALS_EVERY_S = 60.0
STATIC_OBJECTS_INTERVAL_S = 2.0
STORED_S = 10.0  # Crossings that are older than this are in the index.
REST = 5  # After working out totals it rests so many times as long, to leave the cameras their share.

log = logging.getLogger(__name__)


class Upkeep:
    def __init__(
        self, supervisor: Supervisor[LiveIndex], config: LiveConfig, cameras: Mapping[str, CameraWatch]
    ) -> None:
        self._supervisor, self._config, self._cameras, self._stop = (
            supervisor,
            config,
            cameras,
            supervisor.stop,
        )
        self._ignored: list[ignoring.Ignored] = []
        self._applied = self._config.current, self._ignored
        self._configure_cameras()  # Before they start, so that their first frames are filtered too.

    def jobs(self) -> list[Callable[[], None]]:
        return [self._take_up_changes, self._apply_retention, self._keep_totals, self._learn_static_objects]

    def _take_up_changes(self) -> None:
        while True:
            self._config.refresh()
            self._supervisor.board.config_warning = self._config.problem
            self._configure_cameras()
            if self._stop.wait(CHANGES_EVERY_S):
                return

    def _configure_cameras(self) -> None:
        with suppress(SurveilError), Reader(self._config.current.recordings) as reader:
            self._ignored = ignoring.listed(reader.database)
        if (now := (self._config.current, self._ignored)) != self._applied:
            for name, camera in self._cameras.items():
                kind = camera.source.spec.kind
                entries = (entry for entry in self._ignored if (entry.camera, entry.kind) == (name, kind))
                camera.configure(now[0], tuple(entry.likeness for entry in entries))
            self._applied = now

    def _learn_static_objects(self) -> None:
        while not self._stop.wait(STATIC_OBJECTS_INTERVAL_S):
            for writer in (camera.writer for camera in self._cameras.values()):
                if writer.begun and (index := self._supervisor.index.index):
                    with suppress(SurveilError):  # `LiveIndex.problem` reports storage errors.
                        update_live_camera(index.database, writer.name, writer.id)

    def _apply_retention(self) -> None:
        live, due, told = self._supervisor.index, 0.0, ""
        while True:
            if (index := live.index) and (time.monotonic() >= due or live.is_full):
                due = time.monotonic() + RETENTION_EVERY_S
                try:
                    index.apply_retention(self._config.current.retention)
                    index.recover()
                except SurveilError as error:
                    if told != (told := str(error)):
                        log.warning("Old results could not be removed. %s", error)
            if self._stop.wait(min(FULL_EVERY_S, RETENTION_EVERY_S)):
                return

    def _keep_totals(self) -> None:
        """After a change, all of them: today's first, and then further and further back."""
        done, due = None, 0.0
        days: list[int | None] = []
        while not self._stop.wait(CHANGES_EVERY_S):
            if done is not self._applied:
                done, due, days = self._applied, 0.0, [9, 40, None]
            with suppress(SurveilError, CancelledError):
                if time.monotonic() >= due:
                    due = time.monotonic() + TOTALS_EVERY_S
                    self._fill(1)
                elif days:
                    # Where this takes long, it is broken off for today's, and goes on from what it has kept.
                    self._fill(days[0], due)
                    del days[0]

    def _fill(self, days: int | None, until: float = math.inf) -> None:
        applied = self._applied
        config, resumed = applied[0], time.thread_time()

        def rest(*_: object) -> None:
            nonlocal resumed
            if (
                self._stop.wait(REST * (time.thread_time() - resumed) * (days != 1))
                or time.monotonic() > until
                or applied is not self._applied
            ):
                raise CancelledError
            resumed = time.thread_time()

        since = (
            None
            if days is None
            else (datetime.now() - timedelta(days)).replace(minute=0, second=0, microsecond=0).astimezone()
        )
        with (
            Reader(config.recordings) as reader,
            Ledger(rest, stale_s=1 if days == 1 else TOTALS_EVERY_S) as ledger,
        ):
            catalogue = Catalogue(reader, config, lambda run: run.is_camera and run.name in self._cameras)
            for timeline in catalogue.select(Filters(start=since), one_detector=True, quietly=True):
                ledger.fill(timeline)
                if days == 1 and not self._supervisor.index.problem:
                    self._count_today(timeline, ledger)
        for camera in self._cameras.values() if days == 1 else ():
            if not camera.places.earlier[0]:  # Nothing is stored of it yet.
                camera.places.earlier = camera.clock.start.timestamp(), Today()

    def _count_today(self, timeline: Timeline, ledger: Ledger) -> None:
        places, today = self._cameras[timeline.name].places, Today()
        until, midnight = (
            max(time.time() - STORED_S, self._cameras[timeline.name].clock.start.timestamp()),
            parse_time("today").timestamp(),
        )
        for line in timeline.lines:
            times, ways = ledger.trace(timeline, line)
            today.update(
                (line.name, line.directions[way])
                for way in ways[(times >= midnight) & (times < until)].tolist()
            )
        places.earlier = until, today
