"""One camera's way through the pipeline, for as long as it is watched."""

import math
from concurrent.futures import CancelledError
from contextlib import closing

from surveil.alerts.alert import Send
from surveil.alerts.announcer import Announcer
from surveil.alerts.places import ANY_EVENT, Places
from surveil.analysis.events import EventFinder
from surveil.analysis.likeness import Likeness
from surveil.analysis.tracking.people import PersonTracker
from surveil.app.feed import Feed, next_pause
from surveil.app.sources import Source
from surveil.app.supervisor import Supervisor
from surveil.config.settings import Config
from surveil.core.arrays import Image
from surveil.core.limits import MAX_FRAME_INTERVAL_S
from surveil.core.results import FrameResult
from surveil.core.status import SourceStatus, State, Viewable
from surveil.errors import SurveilError
from surveil.outputs.clips import ClipRecorder
from surveil.outputs.drawing import draw
from surveil.outputs.snapshots import jpeg
from surveil.pipeline.flow import observe
from surveil.pipeline.loop import tracker_for
from surveil.pipeline.planner import Method, Planner
from surveil.store.writing.index import method_columns
from surveil.store.writing.live import LiveIndex
from surveil.video.picture import Frame

RING_SLACK_S = 5.0  # Beyond the pre-roll: an event is known a little after its frames came in.


class CameraWatch:
    """`run` it on a thread of its own. `failure` is why it is not giving pictures, if it is not."""

    def __init__(
        self,
        source: Source,
        status: SourceStatus,
        supervisor: Supervisor[LiveIndex],
        send: Send,
        batch_s: float,
    ) -> None:
        config, self._supervisor = supervisor.config, supervisor
        keep_s = config.clips.pre_roll_s + RING_SLACK_S if config.clips.enabled else None
        self._feed = Feed(source.address, status, supervisor.stop, keep_s)
        self.source, self.status, self.clock = source, status, self._feed.clock
        self.failure: str | None = None
        method = Method(source.spec, config.shapes_for((source.name, None)), config.exhaustive)
        self._planner = Planner(method, batch_s, math.inf, self._feed.is_behind)
        stored = method_columns(source.spec, config.events, method.settings())
        self.writer = supervisor.index.begin_camera(source.name, stored, start := lambda: self.clock.start)
        self._clips = ClipRecorder(
            self.writer, lambda: self._feed.connection.ring, supervisor.disk, config.clips.pre_roll_s
        )
        self.announcer = Announcer(status, start, self._clips.clip_of, send)
        self.places = Places(
            supervisor.board, status, start, config.events.clear_s, self._alert_picture, send
        )
        tracker = tracker_for(method, live=True)
        events = EventFinder(config.events, max_silence_s=2 * MAX_FRAME_INTERVAL_S)
        sinks = [*[self._clips] * config.clips.enabled, self.announcer, self.places]
        self._loop = supervisor.loop(self.writer, status, tracker, events, *sinks)
        self.configure(config)

    def configure(self, config: Config, ignored: tuple[Likeness, ...] = ()) -> None:
        """Any thread may call it, while the camera runs."""
        shapes = config.shapes_for((self.source.name, None))
        self._planner.method = method = self._planner.method._replace(shapes=shapes, ignored=ignored)
        self.writer.method = method_columns(method.spec, config.events, method.settings())
        if isinstance(self._loop.tracker, PersonTracker):
            self._loop.tracker.shapes = shapes
        tells_all = config.notify and not config.rule
        self.places.shapes = shapes.model_copy(update={"rule": (ANY_EVENT,)}) if tells_all else shapes
        self.places.show()

    def draw(self, picture: Viewable, result: FrameResult) -> Image:
        return draw(
            picture, result, self.places.shapes, self.clock.start, self._supervisor.config.overlay.max_height
        )

    def _alert_picture(self, frame: Frame, result: FrameResult) -> bytes | None:
        config = self._supervisor.config
        wanted = config.mqtt.picture or any(receiver.picture for receiver in config.notify)
        return jpeg(self.draw(frame.picture, result)) if wanted else None

    def run(self) -> None:
        pause_s = 0.0
        with closing(self._clips):
            while True:
                began_s = self.clock.now()
                was_analysable, address = self._watch_connection(), self.source.address
                if self._supervisor.stop.is_set() or (
                    address.kind == "file" and (was_analysable or not address.loop)
                ):
                    break
                pause_s = next_pause(pause_s, self.status.time_s - began_s, self.failure or "")
                if not self._sit_out(pause_s):
                    break
            self._record_outage()
        if not self.failure:
            self.status.state = State.ENDED

    def _watch_connection(self) -> bool:
        """False if it was the workers that failed."""
        frames, was_analysable = self._feed.connect(), True
        try:
            for _ in self._loop.run(observe(frames, self._supervisor.pool, self._planner, ahead=1)):
                self.failure = None
        except SurveilError as error:  # The pool's: this camera's frames keep killing workers.
            self._feed.connection.failure, was_analysable = str(error).rstrip("."), False
        except CancelledError:  # The pool was closed, because we are stopping.
            pass
        finally:
            self._loop.finish()
        self.status.count = 0
        if failure := self._feed.connection.failure:
            self.failure = failure
            self._record_outage()
            self.announcer.offline(failure)
        return was_analysable

    def _record_outage(self) -> None:
        if self.failure:
            self.writer.outage(
                self.status.time_s + 0.001 * bool(self.status.time_s), self.clock.now(), self.failure
            )

    def _sit_out(self, pause_s: float) -> bool:
        """Waits, and keeps the outage in the index up to date in case of a kill. False when told to stop."""
        until_s = self.clock.now() + pause_s
        while (left_s := until_s - self.clock.now()) > 0:
            if self._supervisor.stop.wait(min(left_s, 1.0)):
                return False
            self._record_outage()
        return True
