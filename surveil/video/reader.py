"""Decodes a video file the way a player shows it, from any point, and says what was lost."""

import bisect
import itertools
import math
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from fractions import Fraction
from functools import cached_property
from pathlib import Path

import av

from surveil.core.name_times import name_time
from surveil.core.times import Start
from surveil.errors import InputError
from surveil.video.clock import RESTART, SECOND, Anchor, Clock, Extent, Span, seconds
from surveil.video.container import Container
from surveil.video.decoder import Decoder
from surveil.video.limits import MAX_PIXELS
from surveil.video.picture import Frame, Layout, Picture
from surveil.video.skipping import LONGEST_SKIP_S, Skipper
from surveil.video.view import AS_IT_IS, View

ANCHOR_EVERY = 2 * SECOND
SURVEY_FROM = 12 * SECOND  # Nearer than this to a known keyframe, decoding from it is quick enough.
SHORT_BY = SECOND // 2  # A sound file's header may overstate its length by this much.


class VideoFile:
    """Raises `InputError` for a file that cannot be played at all. It holds no file open by itself.

    >>> for frame in VideoFile(path).frames(from_s=60):
    ...     image = frame.picture.bgr()
    """

    files: Sequence[Path] = ()
    """For a folder of frames."""

    def __init__(self, path: Path, view: View = AS_IT_IS, pattern: str | None = None) -> None:
        """`pattern` is the config's `name_time`."""
        self.path, self.view, self.pattern = path, view, pattern
        self.anchors: list[Anchor] = []
        self._lock = threading.RLock()
        self.duration_s, self.start = self._describe()

    def _describe(self) -> tuple[float | None, Start | None]:
        with self.open() as container:
            duration_s, own = container.duration_s, container.start()
        # A recorder's clock is surest. Metadata is often the time of the export, so the name comes before it.
        if (named := name_time(self.path.resolve().as_posix(), self.pattern)) and (
            not own or own.origin == "metadata"
        ):
            return duration_s, Start(named.time, "name", own and own.tag)
        return duration_s, own

    def open(self) -> Container:
        return Container(self.path, self.view.track)

    def marks(self) -> bytes:
        with self.open() as container:
            return container.marks()

    @cached_property
    def layout(self) -> Layout:
        """Of its first picture."""
        return self.picture_at().layout

    def frames(
        self,
        from_s: float = 0.0,
        to_s: float | None = None,
        extent: Extent | None = None,
        is_spare: Callable[[float], bool] | None = None,
    ) -> Generator[Frame]:
        """Those with `from_s <= time_s < to_s`, numbered and timed as in a reading of the whole file.

        It keeps `extent` up to date as it goes. At a time that `is_spare`, a frame may be a stand-in.
        """
        span = from_s, math.inf if to_s is None else to_s
        return _Reading(self, span, extent or Extent(), is_spare).frames()

    def keyframes(self, anchors: Sequence[Anchor]) -> Generator[Frame]:
        """The frames at these anchors, less any that cannot be decoded alone. Nothing else is decoded."""
        waiting = {(anchor.position, anchor.pts): anchor for anchor in anchors}
        with self.open() as container:
            decoder = Decoder(container.stream.codec_context)
            aspect = container.aspects()
            for packet in container.packets_from(anchors[0]):
                if anchor := waiting.pop((packet.pos or 0, packet.pts or 0), None):
                    for frame in (decoder.decode(packet) + decoder.decode(None))[:1]:
                        yield Frame(
                            anchor.number, seconds(anchor.time_ns), self.picture_of(frame, aspect(frame))
                        )
                if not waiting:
                    return

    def picture_of(self, frame: av.VideoFrame, pixel_aspect: Fraction | None) -> Picture:
        try:
            return Picture.of(frame, pixel_aspect, self.view)
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from error

    def picture_at(self, time_s: float = 0.0) -> Picture:
        with closing(self.frames(time_s)) as frames:
            for frame in frames:
                return frame.picture
        raise InputError(f"{self.path}: the video ends before {time_s:g} s.")

    def anchor_before(self, time_s: float) -> Anchor | None:
        """The last of the keyframes met so far that is not after this time."""
        with self._lock:
            index = bisect.bisect_right(self.anchors, time_s, key=lambda anchor: seconds(anchor.time_ns))
            return self.anchors[index - 1] if index else None

    def anchor_for(self, time_s: float) -> Anchor | None:
        """Where to start decoding: just before, so that a gap which ends at a keyframe is seen."""
        if time_s > 0:
            self.survey(time_s)
        return self.anchor_before(time_s - 1e-3)

    def lead_in_s(self, time_s: float) -> float:
        """How much must be decoded to reach this time."""
        return time_s - (seconds(anchor.time_ns) if (anchor := self.anchor_for(time_s)) else 0)

    def remember(self, anchor: Anchor) -> None:
        with self._lock:
            before = self.anchor_before(seconds(anchor.time_ns))
            if before is None or anchor.time_ns - before.time_ns >= ANCHOR_EVERY:
                bisect.insort(self.anchors, anchor)

    def survey(self, until_s: float) -> None:
        """Learn of the keyframes up to this time from the packets alone, for as long as they are regular."""
        if self.anchor_before(until_s) is None:
            with closing(self.frames(0, min(until_s, seconds(SURVEY_FROM)))) as frames:
                any(self.anchor_before(frame.time_s) for frame in frames)
        start = self.anchor_before(until_s)
        if start and until_s - seconds(start.time_ns) > seconds(SURVEY_FROM):
            for seek in (True, False):
                with self.open() as container:
                    if self._survey_from(start, container, until_s, seek):
                        return

    def _survey_from(self, start: Anchor, container: Container, until_s: float, seek: bool) -> bool:
        """Whether it found `start`."""
        if container.unstamped or (container.in_stored_order and container.stream.codec_context.has_b_frames):
            return True  # Its packets do not say when they are shown.
        number, stamps, key, last_ns = start.number, list[int](), None, None
        for packet in container.packets_from(start, seek=seek):
            if packet.pts is None or packet.is_corrupt:
                return True
            time_ns = container.nanoseconds(packet.pts) - start.offset_ns
            decoded_ns = None if packet.dts is None else container.nanoseconds(packet.dts)
            if last_ns is not None and decoded_ns is not None and not 0 < decoded_ns - last_ns < RESTART:
                return True
            last_ns = decoded_ns
            if packet.is_keyframe and packet.pos is not None:
                # Frames that are shown before a keyframe may be stored after it: count them a keyframe later.
                if key:
                    number += sum(stamp < key.pts for stamp in stamps)
                    stamps = [stamp for stamp in stamps if stamp >= key.pts]
                    self.remember(key._replace(number=number))
                if seconds(time_ns) > until_s or (key and packet.pts <= key.pts):
                    return True
                key = start._replace(time_ns=time_ns, pts=packet.pts, position=packet.pos)
            if packet.pts >= start.pts and not packet.is_discard:
                stamps.append(packet.pts)
        return key is not None


class _Reading:
    """One pass over a span of a file."""

    def __init__(
        self, video: VideoFile, span: Span, extent: Extent, is_spare: Callable[[float], bool] | None
    ) -> None:
        self._video, (self._from_s, self._to_s), self._extent = video, span, extent
        self._is_spare = is_spare
        self._clock = Clock(SECOND, False)

    def frames(self) -> Generator[Frame]:
        anchor = self._video.anchor_for(self._from_s)
        for start, seek in [(anchor, True), (anchor, False), (None, False)][0 if anchor else 2 :]:
            with self._video.open() as container:
                yield from self._read(container, start, seek)
            if self._clock.time_ns is not None:
                return
        raise InputError(
            f"{self._video.path}: no frame can be decoded. The video is damaged, encrypted, or has over "
            f"{MAX_PIXELS // 1_000_000} megapixels. Export it again from the recorder."
        )

    def _read(self, container: Container, anchor: Anchor | None, seek: bool) -> Iterator[Frame]:
        clock = self._clock = Clock(container.step_ns, container.broadcast)
        if anchor:
            clock.start_at(anchor)
        packets = (
            container.packets_from(anchor, clock.suspect, seek)
            if anchor
            else container.packets(clock.suspect)
        )
        keyframes: dict[int, int] = {}
        aspect = container.aspects()
        number = anchor.number if anchor else 0
        skipper = Skipper(container, self._can_do_without)
        picture = None
        for frame in self._decode(container, packets, keyframes, anchor, skipper):
            for pts in skipper.skipped_before(frame):
                time_s = seconds(clock.advance(container.nanoseconds(pts), 0))
                if picture and time_s < self._to_s:
                    yield Frame(number, time_s, picture, stand_in=True)
                number += 1
            # AVI stores no times of display. Frames leave the decoder in order, at the pace of the packets.
            stamp = frame.dts if container.in_stored_order else frame.pts
            stamp_ns = None if stamp is None or container.unstamped else container.nanoseconds(stamp)
            duration = 0 if container.in_stored_order else frame.duration or 0
            time_ns = clock.advance(stamp_ns, container.nanoseconds(duration))
            if frame.pts in keyframes and frame.key_frame and not frame.is_corrupt:
                position = keyframes.pop(frame.pts)
                self._video.remember(
                    Anchor(time_ns, number, frame.pts, position, clock.offset_ns, clock.step_ns)
                )
            if frame.is_corrupt:
                clock.lose(time_ns, clock.end_ns)
            if clock.news:
                self._publish()
            if seconds(time_ns) >= self._to_s:
                return
            if seconds(time_ns) >= self._from_s:
                picture = self._video.picture_of(frame, aspect(frame))
                yield Frame(number, seconds(time_ns), picture)
            number += 1
        if (missing_ns := container.missing_ns()) > max(SHORT_BY, 2 * clock.step_ns):
            clock.lose(clock.end_ns, clock.end_ns + missing_ns)
        if clock.time_ns is not None:
            self._publish()
            self._extent.end_s = seconds(clock.end_ns)

    def _can_do_without(self, stamp_ns: int) -> bool:
        """The span's first and last frames are decoded."""
        time_s = seconds(stamp_ns - self._clock.offset_ns)
        at_an_end = min(abs(time_s - self._from_s), abs(time_s - self._to_s)) <= LONGEST_SKIP_S
        return self._is_spare is not None and not at_an_end and self._is_spare(time_s)

    def _publish(self) -> None:
        self._clock.news = False
        self._extent.lost = Extent(self._clock.lost).lost_between(self._from_s, self._to_s)

    def _decode(
        self,
        container: Container,
        packets: Iterator[av.Packet],
        keyframes: dict[int, int],
        anchor: Anchor | None,
        skipper: Skipper,
    ) -> Iterator[av.VideoFrame]:
        """All that can be decoded; after a seek, nothing unless the anchor's frame is the first."""
        clock, first_ns = self._clock, None

        def stamp_ns(packet: av.Packet | None) -> int | None:
            return (
                None
                if packet is None or packet.pts is None or container.unstamped
                else container.nanoseconds(packet.pts)
            )

        def damaged(packet: av.Packet | None) -> None:
            clock.lose_frame(stamp_ns(packet))
            skipper.lose(packet)

        decoder = Decoder(container.stream.codec_context, damaged)
        for packet in itertools.chain(packets, [None]):
            if packet is not None:
                first_ns = stamp_ns(packet) if first_ns is None and not packet.is_discard else first_ns
                if container.unstamped:
                    packet.pts = packet.pos  # No time, but a label by which to know its frame.
                if packet.is_keyframe and packet.pts is not None and packet.pos is not None:
                    keyframes[packet.pts] = packet.pos
            for frame in decoder.decode(packet, packet is not None and skipper.allows(packet)):
                if clock.time_ns is None and anchor and frame.pts != anchor.pts:
                    if frame.key_frame:
                        return
                    continue
                if clock.time_ns is None and first_ns is not None and frame.pts is not None:
                    lead_s = seconds(container.nanoseconds(frame.pts) - first_ns)
                    self._extent.lost_lead_s = 0 if self._from_s else max(lead_s, 0)
                yield frame
