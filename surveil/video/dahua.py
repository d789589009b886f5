"""The true times of the frames in a Dahua recording.

Each frame's header has the time to the second, and a counter of milliseconds that wraps. FFmpeg starts each
second afresh at its first frame, which leaves holes and overlaps of up to a second.
"""

import re
import struct
from pathlib import Path

import av

COUNTER = struct.Struct("<20xH")
WRAP_MS = 1 << 16
AGREES_MS = 5000  # Further from the clock than this, the counter has been restarted.
FIRST_FRAMES = re.compile(rb"DHAV[\xfc\xfd].{15}(..)", re.DOTALL)


class DahuaClock:
    def __init__(self, path: Path, first_ms: int) -> None:
        self._file, self.first_ms = path.open("rb"), first_ms
        counters = [int.from_bytes(each, "little") for each in FIRST_FRAMES.findall(self._file.read(1 << 21))]
        self._counter = counters[0] if len(set(counters)) > 1 else None  # Some recorders leave it at 0.

    def close(self) -> None:
        self._file.close()

    def restamp(self, packet: av.Packet) -> None:
        if self._counter is None or packet.pos is None or packet.pts is None:
            return
        self._file.seek(packet.pos)
        if (header := self._file.read(COUNTER.size)).startswith(b"DHAV") and len(header) == COUNTER.size:
            by_counter = self.first_ms + COUNTER.unpack(header)[0] - self._counter
            off_ms = (by_counter - packet.pts + WRAP_MS // 2) % WRAP_MS - WRAP_MS // 2
            packet.pts = packet.dts = packet.pts + (off_ms if abs(off_ms) < AGREES_MS else 0)
