"""The one decoder, for files, cameras and clips."""

import math
from collections.abc import Callable, Iterator

import av

from surveil.video.limits import MAX_PIXELS
from surveil.video.packets import TICK, Chunk, Coding
from surveil.video.picture import Frame, Picture

LEAST_STEP_S = 0.002


class Decoder:
    def __init__(
        self, context: av.VideoCodecContext, damaged: Callable[[av.Packet | None], None] | None = None
    ) -> None:
        self._context, self._damaged = context, damaged
        # Threads would hide errors, drop the last frames of a cut file, and mend damage differently each run.
        context.thread_count = 1
        context.options = {"max_pixels": str(MAX_PIXELS)}

    def decode(self, packet: av.Packet | None, spare: bool = False) -> list[av.VideoFrame]:
        """A damaged packet costs its own picture. `None` drains it, and it can then start at any keyframe.

        A `spare` packet is passed over unless others refer to it.
        """
        self._context.skip_frame = "NONREF" if spare else "DEFAULT"
        try:
            return self._context.decode(packet)
        except av.FFmpegError:
            if self._damaged:
                self._damaged(packet)
            return []
        finally:
            if packet is None:
                self._context.flush_buffers()


class ChunkDecoder:
    """Gives a live source's frames the times of their chunks, which always rise. They have no numbers yet."""

    def __init__(self, coding: Coding, context: av.VideoCodecContext | None = None) -> None:
        self._coding, self._decoder = coding, Decoder(context or coding.new_context())
        self._last: Chunk | None = None
        self._time_s = -math.inf

    def decode(self, chunk: Chunk | None) -> Iterator[Frame]:
        if not (last := chunk or self._last):
            return
        self._last = chunk
        for frame in self._decoder.decode(chunk.packet() if chunk else None):
            self._coding.learn(frame)
            # A decoder that reorders gives out an earlier picture than the chunk's own.
            lead = last.pts - frame.pts if self._coding.ordered and frame.pts is not None else 0
            self._time_s = max(last.time_s - float(lead * TICK), self._time_s + LEAST_STEP_S)
            picture = Picture.of(frame, self._coding.pixel_aspect, self._coding.view)
            self._coding.layout = self._coding.layout or picture.layout
            yield Frame(0, self._time_s, picture)
