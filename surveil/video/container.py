"""Opens a video file, and reads its packets past any damage."""

import itertools
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.format import Flags
from av.stream import Disposition
from av.video.stream import VideoStream

from surveil.core.closing import Closing
from surveil.core.times import Start
from surveil.errors import InputError
from surveil.video.clock import SECOND, Anchor, nanoseconds
from surveil.video.dahua import DahuaClock
from surveil.video.ffmpeg import open_input, to_fraction
from surveil.video.limits import MAX_PIXELS, TOO_LARGE, check_readable

TEXT_CODECS = ("ansi", "bintext", "xbin", "idf")  # FFmpeg would play a text file as a scrolling terminal.
MAX_READ_ERRORS = 100
SKIPPED_BYTES = 256  # More than Matroska's own headers ever put between two packets.
SEEK_EARLY_S = 2
MARK_STEP = 1.02
PROBED_PACKETS = 3000
EARLIEST_YEAR, DAHUA_EPOCH = 1990, 2000  # Recorders with no clock write the start of some epoch.


class Container(Closing):
    """One pass over one of a file's video tracks, which count from 1."""

    def __init__(self, path: Path, track: int = 1) -> None:
        check_readable(path)
        _refuse_photograph(path)
        self.path = path
        self.file = _open(path)
        try:
            self.tracks = _tracks(self.file, path)
            self.stream = _checked(self.tracks, track, path)
        except InputError:
            self.file.close()
            raise
        self.kind = self.file.format.name.partition(",")[0]
        flags: Any = self.file.format.flags  # A number, whatever PyAV's stubs say.
        self.broadcast = bool(flags & Flags.ts_discont.value) and self.kind != "dhav"
        self.unstamped = bool(flags & Flags.no_timestamps.value)
        self.in_stored_order = self.kind in ("avi", "dhav")
        """Whether its times count the packets, and so say nothing of the order of display."""
        self.time_base = to_fraction(self.stream.time_base) or Fraction(1, 90000)
        rate = self.stream.guessed_rate or self.stream.average_rate or 25
        self.step_ns = round(SECOND / rate)
        self._ends: dict[int, int] = {}
        self._dahua = DahuaClock(path, self._first_stamp()) if self.kind == "dhav" else None

    def close(self) -> None:
        self.file.close()
        if self._dahua:
            self._dahua.close()

    @property
    def duration_s(self) -> float | None:
        """What the file says of itself, which may be wrong."""
        if self.stream.duration:
            return float(self.stream.duration * self.time_base)
        return self.file.duration / av.time_base if self.file.duration else None

    def start(self) -> Start | None:
        """When the recording began, if the file says so."""
        if self._dahua:  # Local time, which FFmpeg passes on as if it were UTC.
            time = datetime.fromtimestamp(self._dahua.first_ms / 1000, UTC).replace(tzinfo=None)
            return Start(time.astimezone(), "recorder's clock") if time.year > DAHUA_EPOCH else None
        tags = {key.lower(): value for key, value in (self.file.metadata | self.stream.metadata).items()}
        tag = _time_of(tags.get("creation_time"))
        # An iPhone's creation_time is that of the last copy or trim.
        if taken := _time_of(tags.get("com.apple.quicktime.creationdate")):
            return Start(taken, "metadata", tag)
        is_end = "com.android.version" in tags
        return (
            Start(tag - timedelta(seconds=(self.duration_s or 0) * is_end), "metadata", tag) if tag else None
        )

    def marks(self) -> bytes:
        """Checksums of ever longer beginnings of the video.

        Those of a file that has grown start with its old ones.
        """
        marks, checksum, due = [], 0, 1.0
        for number, packet in enumerate(self.packets(), 1):
            checksum = zlib.crc32(packet, checksum)
            if number >= due:
                marks.append((number, checksum))
                due = number * MARK_STEP
        # The last packets of a file that is being written may be cut short.
        return b"".join(mark.to_bytes(4) for at, mark in marks if at <= number - 2)

    def aspects(self) -> Callable[[av.VideoFrame], Fraction | None]:
        """Gives each frame's pixel aspect. The stream's, which a container may set, is for its first size."""
        stream, context = self.stream, self.stream.codec_context
        first = context.width, context.height
        return lambda frame: to_fraction(
            (stream if (frame.width, frame.height) == first else context).sample_aspect_ratio
        )

    def nanoseconds(self, stamp: int) -> int:
        return nanoseconds(stamp, self.time_base)

    def missing_ns(self) -> int:
        """After the last packet: how much shorter the file is than its header says."""
        if self.kind not in ("mov", "matroska", "avi") or not self.file.duration:
            return 0
        bases = [to_fraction(stream.time_base) or self.time_base for stream in self.file.streams]
        end = max((nanoseconds(end, bases[index]) for index, end in self._ends.items()), default=0)
        # Some count their duration from 0 and some from their start; the shorter reading is the safe one.
        start = 0 if self.kind == "matroska" else self.file.start_time or 0
        return (start + self.file.duration) * (SECOND // av.time_base) - end

    def packets(self, suspect: Callable[[], None] = lambda: None) -> Iterator[av.Packet]:
        """The video's packets. `suspect` is called wherever part of the file was passed over."""
        next_byte = None
        for packet in self._all_packets(suspect):
            if packet.pts is not None:
                end = packet.pts + (packet.duration or 0)
                self._ends[packet.stream_index] = max(self._ends.get(packet.stream_index, end), end)
            if self.kind == "matroska" and packet.pos is not None:
                if next_byte is not None and packet.pos - next_byte > SKIPPED_BYTES:
                    suspect()
                next_byte = packet.pos + packet.size
            if packet.stream_index == self.stream.index:
                if self._dahua:
                    self._dahua.restamp(packet)
                yield packet

    def packets_from(
        self, anchor: Anchor, suspect: Callable[[], None] = lambda: None, seek: bool = True
    ) -> Iterator[av.Packet]:
        """Those from the anchor's on; none if the seek misses it, as it may where the clock restarts."""
        if seek and not self.unstamped:
            try:
                self.file.seek(anchor.pts - round(SEEK_EARLY_S / self.time_base), stream=self.stream)
            except av.FFmpegError:
                return
        packets = self.packets(suspect)
        for packet in packets:
            if packet.pos == anchor.position and (self.unstamped or packet.pts == anchor.pts):
                yield packet
                yield from packets
            elif (packet.pos or 0) > anchor.position:
                return

    def _first_stamp(self) -> int:
        """FFmpeg does not know it at a frame a second."""
        if self.stream.start_time is None:
            with _open(self.path) as file, suppress(av.FFmpegError):
                return next(file.demux(file.streams[self.stream.index])).pts or 0
        return self.stream.start_time or 0

    def _all_packets(self, suspect: Callable[[], None]) -> Iterator[av.Packet]:
        errors = 0
        while errors < MAX_READ_ERRORS:
            try:
                for packet in self.file.demux():
                    errors = 0
                    if packet.size:
                        yield packet
                return
            except OSError as error:
                # Not the file's fault, but its disk's or share's: the rest may be readable another time.
                raise InputError(f"{self.path}: cannot read the file: {error.strerror}.") from error
            except av.FFmpegError:
                errors += 1
                suspect()


def _open(path: Path) -> InputContainer:
    # The name is no protocol ("cam:1.mp4") and no pattern ("img%d.png"), and a playlist reaches no network.
    plain = {"protocol_whitelist": "file", "pattern_type": "none"}
    try:
        return open_input(
            f"file:{path.absolute()}",
            container_options=plain,
            options={"max_pixels": str(MAX_PIXELS)},
        )
    except (av.FFmpegError, OSError) as error:
        with path.open("rb") as file:
            if file.read(8)[4:] == b"ftyp":
                raise InputError(
                    f"{path}: the file has no usable index, so the recording was probably cut off. "
                    "Export it again from the recorder."
                ) from error
        raise InputError(
            f"{path}: this is not video, or its start is damaged. Export it again, as MP4 if you can."
        ) from error


def _refuse_photograph(path: Path) -> None:
    """FFmpeg would play one tile of it."""
    with path.open("rb") as file:
        if file.read(12)[4:] in (b"ftypheic", b"ftypheix", b"ftypmif1", b"ftypavif"):
            raise InputError(f"{path}: this is a photograph. Use `surveil detect` for it.")


def _time_of(tag: str | None) -> datetime | None:
    """FFmpeg gives times in UTC."""
    try:
        time = datetime.fromisoformat(tag or "")
    except ValueError:
        return None
    return None if time.year < EARLIEST_YEAR else time if time.tzinfo else time.replace(tzinfo=UTC)


def _tracks(file: InputContainer, path: Path) -> list[VideoStream]:
    """Without cover pictures, thumbnails, and what a transport stream announces but never sends."""
    streams = [stream for stream in file.streams.video if not stream.disposition & Disposition.attached_pic]
    if not streams:
        raise InputError(f"{path}: the file has {'only sound' if file.streams.audio else 'no video in it'}.")
    sized = [stream for stream in streams if stream.codec_context and stream.codec_context.width]
    return [stream for stream in sized if len(sized) == 1 or _moves(stream, path)] or sized[:1] or streams[:1]


def _moves(stream: VideoStream, path: Path) -> bool:
    if stream.disposition & (Disposition.timed_thumbnails | Disposition.still_image) or stream.frames:
        return stream.frames > 1 and not stream.disposition & Disposition.timed_thumbnails
    with _open(path) as file, suppress(av.FFmpegError):  # Few formats count their frames.
        first = itertools.islice(file.demux(), PROBED_PACKETS)
        return sum(packet.size > 0 and packet.stream_index == stream.index for packet in first) > 1
    return True


def _checked(tracks: list[VideoStream], track: int, path: Path) -> VideoStream:
    if not 1 <= track <= len(tracks):
        raise InputError(f"{path}: it has no video track {track}, only {len(tracks)}.")
    stream = tracks[track - 1]
    if stream.codec_context is None:
        raise InputError(f"{path}: FFmpeg has no decoder for this video. Export it again as H.264.")
    if stream.codec_context.name in TEXT_CODECS:
        raise InputError(f"{path}: this is text, not video.")
    if stream.codec_context.width * stream.codec_context.height > MAX_PIXELS:
        raise InputError(f"{path}: {TOO_LARGE}")
    return stream
