"""The shared memory through which pictures reach a worker.

Each worker has a buffer of its own, and the buffers fill in turn. They have no name in the file system, so
nothing leaks when a process is killed, and a small /dev/shm (64 MB in Docker) does not limit them.
"""

import mmap
import os
import sys
import tempfile
import uuid
from collections.abc import Callable, Sequence

import numpy as np

from surveil.core.arrays import Array, Image
from surveil.video.picture import Layout, Picture

ALIGN = 64  # Also the slack after each picture, since FFmpeg's vector code may read a little past the end.


class Buffer:
    """One side of a shared buffer. The parent makes it; the worker opens it by its `handle`."""

    def __init__(self, handle: str | None = None) -> None:
        self.handle = handle or _create()
        self._memory = np.zeros(0, np.uint8)

    @property
    def descriptors(self) -> list[int]:
        """What the worker must inherit."""
        return [] if sys.platform == "win32" else [int(self.handle)]

    def write(self, pictures: Sequence[Picture]) -> None:
        for picture, slot in zip(pictures, self._slots([p.layout for p in pictures]), strict=True):
            picture.pack(slot)

    def read(self, layouts: Sequence[Layout]) -> Images:
        slots = self._slots(layouts)
        return Images(lambda index: layouts[index].unpack(slots[index]))

    def close(self) -> None:
        self._memory = np.zeros(0, np.uint8)
        for descriptor in self.descriptors:
            os.close(descriptor)

    def _slots(self, layouts: Sequence[Layout]) -> list[Array]:
        starts = [0]
        for layout in layouts:
            starts.append(starts[-1] + (layout.nbytes // ALIGN + 2) * ALIGN)
        # Both sides see the same jobs, so they grow to the same sizes.
        if starts[-1] > len(self._memory):
            self._memory = np.frombuffer(_map(self.handle, starts[-1]), np.uint8)
        return [self._memory[at : at + layout.nbytes] for at, layout in zip(starts, layouts, strict=False)]


class Images:
    """A job's pictures. Each is converted to colour when it is asked for, and only one is kept."""

    def __init__(self, convert: Callable[[int], Image]) -> None:
        self._convert = convert
        self._last: tuple[int, Image] | None = None

    def __getitem__(self, index: int) -> Image:
        if self._last is None or self._last[0] != index:
            self._last = index, self._convert(index)
        return self._last[1]


def _create() -> str:
    if sys.platform == "win32":
        return uuid.uuid4().hex
    if hasattr(os, "memfd_create"):
        return str(os.memfd_create("surveil-frames"))
    with tempfile.TemporaryFile() as file:
        return str(os.dup(file.fileno()))


def _map(handle: str, size: int) -> mmap.mmap:
    if sys.platform == "win32":
        return mmap.mmap(-1, size, tagname=f"surveil-{handle}-{size}")
    if os.fstat(int(handle)).st_size < size:
        os.ftruncate(int(handle), size)
    return mmap.mmap(int(handle), size)
