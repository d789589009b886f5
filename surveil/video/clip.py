"""An event's clip: packets copied where a browser plays them, and otherwise encoded.

Clips are fragmented MP4, flushed as they grow, so that one cut short by a kill or a full disk still plays.
"""

import itertools
import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

from surveil.video.chunks import FileChunks
from surveil.video.clock import seconds
from surveil.video.decoder import ChunkDecoder
from surveil.video.encoder import X264, fit, mp4_file, video_writer
from surveil.video.packets import TICK, Chunk, Coding, PacketRing
from surveil.video.picture import Frame
from surveil.video.reader import VideoFile

# Fragments go by time, since keyframes can be many seconds apart. The header waits for the first fragment,
# which supplies the parameter sets that some cameras send only within the stream.
FRAGMENTED = {
    "movflags": "empty_moov+delay_moov+default_base_moof",
    "frag_duration": "500000",
    "flush_packets": "1",
}
PROMPT_X264 = {**X264, "tune": "zerolatency", "threads": "1", "g": "60"}
ENCODED_HEIGHT = 720
MAX_LEAD_S = 30.0  # A copy starts at a keyframe. From one earlier than this, the clip is encoded instead.
POLL_S = 0.1
MAX_LAG_S = 1.0
SPARSE_STEP_S = 0.25


class Clip(NamedTuple):
    start_s: float
    """The source's time at its first frame."""
    write: Callable[[Path], None]


def file_clip(video: VideoFile, from_s: float, to_s: float) -> Clip:
    video.survey(from_s)
    if anchor := video.anchor_before(from_s):
        for seek in (True, False):  # Where the file's clock restarts, a seek can miss.
            with ExitStack() as stack:
                source = FileChunks(container := stack.enter_context(video.open()), video.view)
                source.coding.layout = video.layout
                if not source.coding.copyable:
                    break
                chunks = source.stamp(container.packets_from(anchor, seek=seek), seconds(anchor.time_ns))
                if (lead := _from_keyframe(chunks, from_s)) and from_s - lead[0].time_s <= MAX_LEAD_S:
                    rest = _until(to_s, chunks, stack.pop_all())
                    return Clip(lead[0].time_s, partial(_copy, source.coding, itertools.chain(lead, rest)))
    return Clip(from_s, partial(_encode, video.frames(from_s, to_s)))


class RingTail:
    """Follows a camera's packet ring until `end_s`, or until it has caught up once that has been set."""

    def __init__(self, ring: PacketRing, from_s: float) -> None:
        self._ring, self._from_s, self.end_s = ring, from_s, math.inf

    def clip(self) -> Clip | None:
        if not (lead := self._ring.since(self._from_s)):
            return None
        first_s, chunks = lead[0][1].time_s, self._chunks(lead)
        if self._ring.coding.copyable:
            return Clip(first_s, partial(_copy, self._ring.coding, chunks))
        return Clip(max(first_s, self._from_s), partial(_encode, self._frames(chunks)))

    def _chunks(self, entries: list[tuple[int, Chunk]]) -> Iterator[Chunk]:
        last = entries[0][0] - 1
        while True:
            for number, chunk in entries:
                if chunk.due_s > self.end_s:
                    return
                last = number
                yield chunk
            if not (ending := self.end_s < math.inf):
                time.sleep(POLL_S)
            # The ring holds whole groups of pictures, so whatever it has let go, this starts at a keyframe.
            if not (entries := self._ring.after(last)) and ending:
                return

    def _frames(self, chunks: Iterator[Chunk]) -> Iterator[Frame]:
        """Fewer of them while encoding is behind, so that the clip reaches the present and stays there."""
        kept_s, allowed_s = -math.inf, self._ring.newest_s - self._from_s + MAX_LAG_S
        began, decoder = time.monotonic(), ChunkDecoder(self._ring.coding)
        for frame in itertools.chain.from_iterable(map(decoder.decode, itertools.chain(chunks, [None]))):
            # The pre-roll is a head start to be worked off, within as long again as it lasts.
            behind = self._ring.newest_s - frame.time_s > max(allowed_s - time.monotonic() + began, MAX_LAG_S)
            if frame.time_s >= self._from_s and (not behind or frame.time_s - kept_s >= SPARSE_STEP_S):
                kept_s = frame.time_s
                yield frame


def _copy(coding: Coding, chunks: Iterable[Chunk], path: Path) -> None:
    """The first chunk is a keyframe, and is shown at 0."""
    with mp4_file(path, FRAGMENTED) as file:
        stream = coding.add_as_shown(file)
        stream.time_base = TICK
        first = last = None
        for chunk in chunks:
            first = first or chunk
            if chunk.pts < first.pts:
                continue  # It refers to pictures from before the keyframe.
            packet = chunk.packet(first.pts)
            packet.stream = stream
            packet.duration = chunk.dts - last.dts if last else 0
            file.mux(packet)
            last = chunk


def _encode(frames: Iterable[Frame], path: Path) -> None:
    with video_writer(path, FRAGMENTED, PROMPT_X264) as writer:
        for frame in frames:
            writer.write(fit(frame.picture.bgr(), ENCODED_HEIGHT), frame.time_s)


def _from_keyframe(chunks: Iterator[Chunk], time_s: float) -> list[Chunk]:
    """Reads up to this time, and gives what came since the last keyframe, unless that is too far back."""
    lead: list[Chunk] = []
    for chunk in chunks:
        if chunk.key and chunk.time_s <= time_s + 1e-3:
            lead = []
        if not lead or time_s - lead[0].time_s <= MAX_LEAD_S:
            lead.append(chunk)
        if chunk.due_s > time_s:
            break
    return lead


def _until(time_s: float, chunks: Iterator[Chunk], source: ExitStack) -> Iterator[Chunk]:
    with source:
        yield from itertools.takewhile(lambda chunk: chunk.due_s <= time_s, chunks)
