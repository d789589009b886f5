"""Packs a block of results into two small blobs. docs/formats.md gives the layout."""

import zlib

import numpy as np

from surveil.analysis.block import LEVEL_STEPS, Block, Frames
from surveil.core.arrays import Array
from surveil.core.detections import Detections, Kind

FRAME_COLUMNS = 4


def pack(columns: list[Array]) -> bytes:
    """Each column's steps from row to row are small, so their high bytes are zeros that cost nothing."""
    table = np.array([np.rint(column) if column.dtype.kind == "f" else column for column in columns])
    steps: Array = np.diff(table.astype(np.int64), prepend=0)
    folded = ((steps << 1) ^ (steps >> 63)).astype("<u8").ravel()
    planes = max(1, (int(folded.max(initial=0)).bit_length() + 7) // 8)
    return bytes([planes]) + zlib.compress(folded.view(np.uint8).reshape(-1, 8).T[:planes].tobytes())


def unpack(blob: bytes, columns: int, rows: int = -1) -> Array:
    """One of the counts `columns` and `rows` may be -1, and then follows from the other."""
    planes = np.frombuffer(zlib.decompress(blob[1:]), np.uint8).reshape(blob[0], -1)
    folded: Array = np.zeros(planes.shape[1], np.int32 if len(planes) < 4 else np.int64)
    for place, plane in enumerate(planes):
        folded |= plane.astype(folded.dtype) << (8 * place)
    return np.cumsum(((folded >> 1) ^ -(folded & 1)).reshape(columns, rows), axis=1, dtype=np.int64)


def pack_frames(frames: Frames) -> bytes:
    return pack([frames.numbers, frames.times * 1000, frames.counts, frames.looks])


def unpack_frames(blob: bytes) -> Frames:
    numbers, milliseconds, counts, looks = unpack(blob, FRAME_COLUMNS)
    return Frames(numbers, milliseconds / 1000, counts, looks)


def pack_boxes(block: Block) -> bytes:
    found = block.detections
    columns = [block.tracks, block.rows, *found.boxes.T, found.scores * 1000, found.rolls]
    if found.faces is not None:
        # From the person's corner, which changes less than the place does. No face is all zeros.
        columns += [*np.nan_to_num(found.faces - np.pad(found.boxes[:, :2], ((0, 0), (0, 3)))).T]
    if found.body_levels is not None:
        columns += [*np.nan_to_num(1 + LEVEL_STEPS * found.body_levels).T]  # Unknown is zero.
    return pack(columns)


def unpack_block(packed_frames: bytes, packed_boxes: bytes, width: int, height: int, kind: Kind) -> Block:
    frames = unpack_frames(packed_frames)
    if not (box_count := int(frames.counts.sum())):
        return Block(width, height, frames, Detections.empty(kind), *np.zeros((2, 0), np.int64))
    columns = unpack(packed_boxes, -1, box_count)
    values, faces, body_levels = columns[2:].astype(np.float32), None, None
    if kind == "person":
        values[6:8] += values[:2]
        faces = np.where(values[8] > 0, values[6:11], np.nan).T
        levels = values[11:] if len(values) > 11 else np.zeros_like(values[:2])  # Format 2 has no levels.
        body_levels = np.where(levels > 0, (levels - 1) / LEVEL_STEPS, np.nan).T
    detections = Detections(values[:4].T, values[4] / 1000, values[5], kind, faces, body_levels)
    return Block(width, height, frames, detections, columns[0], columns[1])
