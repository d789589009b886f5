"""Leaves undecoded the frames that no other refers to.

They are a third of the work in most files that have any.
"""

import math
from collections.abc import Callable

import av

from surveil.video.clock import SECOND
from surveil.video.container import Container

LONGEST_SKIP_S = 0.125  # A decoded frame lies at most this far before each skipped one.
PROGRESSIVE = 1  # AV_FIELD_PROGRESSIVE. With two fields, a packet need not be a frame.


class Skipper:
    """Chooses the packets that the decoder may pass over, and tells afterwards which it did.

    `is_spare` is asked about a frame's stamp, in nanoseconds.
    """

    def __init__(self, container: Container, is_spare: Callable[[int], bool]) -> None:
        self._container, self._is_spare = container, is_spare
        timed = not (container.unstamped or container.in_stored_order)
        self._possible = timed and container.stream.codec_context.field_order == PROGRESSIVE
        self._earlier = self._latest = -math.inf
        self._shown = math.inf
        self._allowed: set[int] = set()

    def allows(self, packet: av.Packet) -> bool:
        """Only one that is shown between two frames which were stored before it, and so are decoded."""
        if not self._possible or packet.pts is None:
            return False
        stamp_ns = self._container.nanoseconds(packet.pts)
        if packet.is_keyframe or stamp_ns > self._latest:
            self._earlier, self._latest = self._latest, stamp_ns
            return False
        near = 0 < stamp_ns - self._earlier <= LONGEST_SKIP_S * SECOND
        if allowed := near and not (packet.is_corrupt or packet.is_discard) and self._is_spare(stamp_ns):
            self._allowed.add(packet.pts)
        return allowed

    def lose(self, packet: av.Packet | None) -> None:
        """It could not be decoded, which is not the same as passing it over."""
        if packet is not None and packet.pts is not None:
            self._allowed.discard(packet.pts)

    def skipped_before(self, frame: av.VideoFrame) -> list[int]:
        """The stamps between the decoder's last frame and this one that it has passed over."""
        if (pts := frame.pts) is None:
            return []
        skipped = sorted(each for each in self._allowed if self._shown < each < pts)
        self._allowed, self._shown = {each for each in self._allowed if each > pts}, pts
        return skipped
