"""Watches several cameras at once, and looks after what they share."""

import logging
import math
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack, closing
from functools import partial

from surveil.alerts.alert import Alert
from surveil.alerts.outbox import Outbox
from surveil.alerts.receivers import receivers
from surveil.app.camera import CameraWatch
from surveil.app.demo import demo_frame
from surveil.app.feed import batch_length
from surveil.app.sources import Source
from surveil.app.supervisor import Supervisor
from surveil.app.upkeep import Upkeep
from surveil.config.patterns import check_patterns
from surveil.config.reloading import LiveConfig
from surveil.config.settings import Config
from surveil.core.arrays import Image
from surveil.core.results import FrameResult
from surveil.core.status import Board, Links, SourceStatus, Viewable
from surveil.detectors.registry import DETECTORS
from surveil.detectors.spec import DetectorSpec
from surveil.errors import InputError
from surveil.pipeline.flow import warm_up
from surveil.store.writing.live import LiveIndex
from surveil.video.cameras import NO_WEBCAM

TICK_S = 0.1
CLOSE_S = 30.0

log = logging.getLogger(__name__)


class Monitor(ExitStack):
    """
    >>> with Monitor(config, sources) as monitor:
    ...     monitor.run(duration_s=60)
    """

    _supervisor: Supervisor[LiveIndex]
    _outbox: Outbox

    def __init__(self, config: Config, sources: Sequence[Source]) -> None:
        super().__init__()
        check_patterns(config, names := [(source.name, None) for source in sources])
        self.live_config = LiveConfig(config, DETECTORS, names)
        self._config, self._sources = config, sources
        self.board = Board(
            "watch",
            config.recordings,
            tuple(SourceStatus(source.name, has_totals=False) for source in sources),
        )
        self.cameras: dict[str, CameraWatch] = {}

    def run(self, duration_s: float | None = None, told_to_stop: Callable[[], bool] = lambda: False) -> None:
        """Until the time is up, it is told to stop, or only files were watched and they have ended."""
        config, specs = self._config, {source.spec for source in self._sources}
        made = [self.enter_context(closing(receiver)) for receiver in receivers(config, self.board)]
        names = [each.name for each in self._sources] + [each.name for each in config.camera]
        self._outbox = self.enter_context(Outbox(made, names, config.retention))
        open_index = partial(
            LiveIndex, config.recordings, config.retention, self._outbox.changed, self._outbox.rows
        )
        self._supervisor = Supervisor(config, self.board, specs, open_index)
        with self._supervisor:
            self._supervisor.callback(self._outbox.close)  # Before the index, which keeps what is left.
            if not self._warm_up(specs, told_to_stop):
                return
            batch_s = batch_length(len(self._sources), self._supervisor.pool.size)
            self.cameras = {
                source.name: CameraWatch(source, status, self._supervisor, self._outbox.send, batch_s)
                for source, status in zip(self._sources, self.board.sources, strict=True)
            }
            end = time.monotonic() + (math.inf if duration_s is None else duration_s)
            upkeep = Upkeep(self._supervisor, self.live_config, self.cameras)
            jobs = [*(camera.run for camera in self.cameras.values()), *upkeep.jobs()]
            started = self._supervisor.start(jobs, len(jobs), CLOSE_S)
            while (
                time.monotonic() < end
                and not told_to_stop()
                and _goes_on(started[: len(self.cameras)], started)
            ):
                self._check_disk()
                self._check_webcam()
                for camera in self.cameras.values():
                    camera.announcer.tick()
                    camera.places.show()
                time.sleep(TICK_S)
        for future in started:
            future.result()

    def serve(self, editable: bool = True) -> Links:
        """Starts the web app."""
        from surveil.alerts.metrics import BoardCollector
        from surveil.ui.web.app import web_app
        from surveil.ui.web.live import Live
        from surveil.ui.web.server import serve

        live = Live(self.board, self.draw, BoardCollector(self.board) if self._config.web.metrics else None)
        links = self.enter_context(
            serve(self.enter_context(web_app(self.live_config, live)), self._config.web, editable)
        )
        self.board.link = links.view
        return links

    def draw(self, name: str, picture: Viewable, result: FrameResult) -> Image:
        return self.cameras[name].draw(picture, result)

    def has_failed(self) -> bool:
        """An outage is part of watching. An unplayable file is not, nor a run without any picture."""
        cameras = self.cameras.values()
        bad_file = any(camera.failure and camera.source.address.kind == "file" for camera in cameras)
        return bad_file or not any(camera.status.read.total for camera in cameras)

    def _warm_up(self, specs: Iterable[DetectorSpec], told_to_stop: Callable[[], bool]) -> bool:
        """Frames that came while the detectors load would all be dropped."""
        jobs = [job for spec in specs for job in warm_up(self._supervisor.pool, spec, demo_frame())]
        while wait(jobs, TICK_S).not_done:
            if told_to_stop():
                return False
        for job in jobs:
            job.result()
        self.board.stages.take()
        return True

    def _check_disk(self) -> None:
        disk, before = self._supervisor.disk, self.board.disk_warning
        warning = self._supervisor.index.problem or (disk.warning if disk.is_low() else "")
        if warning != before:
            self.board.disk_warning = warning
            ok = "The disk has room again." if before == disk.warning else "Results are being stored again."
            # A disk that stays low and fills up now and then is one piece of news to a person.
            people = () if warning and before else None
            alert = Alert("disk_low" if warning else "disk_ok", warning or ok, people=people)
            log.log(logging.WARNING if warning else logging.INFO, "%s", alert.text)
            self._outbox.send(alert)

    def _check_webcam(self) -> None:
        """Someone who is trying surveil out with no webcam needs advice, not an endless wait."""
        camera, *others = self.cameras.values()
        unnamed = camera.source.address.kind == "webcam" and camera.source.name == camera.source.address.label
        if unnamed and not others and camera.failure and not camera.status.read.total:
            raise InputError(f"{camera.source.name} cannot be opened: {camera.failure}. {NO_WEBCAM}")


def _goes_on(cameras: list[Future], every: list[Future]) -> bool:
    crashed = any(future.done() and future.exception() for future in every)
    return not crashed and not all(future.done() for future in cameras)
