"""Routing, the linear pre-filter and the boosting chain over a pyramid, eight windows at a time.

Window (j, i) of a level is centred on its pixel corner (2j, 2i). A block of eight is dropped when its last
window is rejected; until then the rejected ones ride along for nothing, with a score of minus infinity.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from surveil.core.arrays import CELL, Array, Cells, Image
from surveil.detectors.compiled import inlined, inner, kernel
from surveil.detectors.faces.features import NOISE, SIDE, Blocks, Table, add_votes, measure, scatter
from surveil.detectors.faces.integrals import GRID, MARGIN, PITCH, PLANE, TILE, address, integrate
from surveil.detectors.faces.model import BRANCH, TILT, Chain, PreFilter, Router
from surveil.detectors.lanes import WIDTH, bits_above, count_bits, if_above, load, spread, sqrt, store

FLAT = 1.5  # A window whose standard deviation is less holds nothing to judge.
REJECTED = -np.inf
_SKIP, _UPRIGHT, _CLOCKWISE, _ANTICLOCKWISE = range(4)
_WINDOW_CORNERS = (0, SIDE // 2, SIDE * PITCH, SIDE * PITCH + SIDE // 2)

WINDOWS, ROUTED, PREFILTERED, CHAINED, FEATURES = range(5)
"""What `Scanner.counts` counts: windows in, windows after each step, and features that live windows met."""


class _Model(NamedTuple):
    router: Table
    prefilter: Table
    limits: Array
    chain: Table
    ends: Array
    thresholds: Array


class _Scratch(NamedTuple):
    blocks: Blocks
    scores: Array
    spare: Array
    routes: Array
    wanted: Array


class Scanner:
    """With no router every window is taken as upright; with `blind` each is tried at all three rolls."""

    def __init__(
        self, router: Router | None, prefilter: PreFilter, chain: Chain, blind: bool = False
    ) -> None:
        self.counts = np.zeros(5, np.int64)
        self._blind = blind
        # Within a node, like features go together, so that the processor predicts the kernel's branches.
        nodes = np.searchsorted(chain.ends, np.arange(len(chain.features)), side="right")
        features = chain.features[np.lexsort((chain.features.kinds, nodes))]
        self._model = _Model(
            (router.features if router else prefilter.features[:0]).table(address),
            prefilter.features.table(address),
            np.array([prefilter.b1, prefilter.r, prefilter.b2], np.float32),
            features.table(address),
            chain.ends.astype(np.intp),
            chain.thresholds.astype(np.float32),
        )
        windows = GRID * (GRID + WIDTH)
        sums, squares = np.zeros((2, PLANE), np.int32)
        blocks = Blocks(sums, squares, np.zeros(windows // WIDTH, np.intp), np.zeros(windows, np.float32))
        self._scratch = _Scratch(
            blocks,
            np.zeros(windows, np.float32),
            np.zeros((3, windows), np.float32),
            np.zeros((TILE + 2, TILE + 2 + WIDTH), np.uint8),
            np.zeros((GRID, GRID + WIDTH), np.float32),
        )

    def scan(self, level: Image, scale: float, cells: Cells) -> Array:
        """A row for each window that passes: centre x and y in the level's pixels, roll, score."""
        padded = cv2.copyMakeBorder(level, MARGIN, MARGIN, MARGIN, MARGIN, cv2.BORDER_REPLICATE)
        return _scan_level(
            padded, 2 / (scale * CELL), cells, self._model, self._blind, self._scratch, self.counts
        )


@kernel
def _scan_level(
    padded: Image, to_cells: float, cells: Cells, model: _Model, blind: bool, scratch: _Scratch, counts: Array
) -> Array:
    rows, columns = (padded.shape[0] - 2 * MARGIN) // 2, (padded.shape[1] - 2 * MARGIN) // 2
    routing = len(model.router.numbers) > 0 and not blind
    found, size = np.empty((256, 4), np.float32), 0
    for top in range(1, rows, TILE):
        for left in range(1, columns, TILE):
            tile = (left, top, min(left + TILE, columns), min(top + TILE, rows))
            bounds = _mark_cells(cells, to_cells, tile, scratch.routes)
            if bounds[0] >= bounds[2]:
                continue
            for route in range(_UPRIGHT, (_ANTICLOCKWISE if routing or blind else _UPRIGHT) + 1):
                roll = (0.0, 0.0, TILT, -TILT)[route]
                cos, sin = math.cos(math.radians(roll)), math.sin(math.radians(roll))
                x, y, spans = _choose(scratch, tile, bounds, cos, sin, _UPRIGHT if blind else route)
                integrate(padded, cos, sin, x, y, spans, scratch.blocks.sums, scratch.blocks.squares)
                count = _open_blocks(scratch, spans)
                if route == _UPRIGHT:
                    counts[WINDOWS] += _keep_above(scratch, count, REJECTED)[1]
                    if routing:
                        _route(model.router, scratch, count, x - left + 1, y - top + 1)
                count = _filter(model, scratch, count, counts)
                found, size = _collect(scratch, count, x, y, roll, found, size)
    return found[:size]


@inner
def _mark_cells(cells: Cells, to_cells: float, tile: tuple, routes: Array) -> tuple:
    """Route the tile's windows that are centred in a true cell upright, and return their bounds.

    `routes` keeps a border of skipped windows, on which lookups from beyond the tile land.
    """
    left, top, right, bottom = tile
    routes[:] = _SKIP
    x0, y0, x1, y1 = right, bottom, left, top
    last_row, any_in_row = -1, False
    for i in range(top, bottom):
        row = min(int(i * to_cells), cells.shape[0] - 1)
        if row == last_row:
            for j in range(routes.shape[1]):
                routes[i - top + 1, j] = routes[i - top, j]
        else:
            last_row, any_in_row = row, False
            for j in range(left, right):
                if cells[row, min(int(j * to_cells), cells.shape[1] - 1)]:
                    routes[i - top + 1, j - left + 1] = _UPRIGHT
                    x0, x1, any_in_row = min(x0, j), max(x1, j + 1), True
        if any_in_row:
            y0, y1 = min(y0, i), i + 1
    return x0, y0, x1, y1


@inner
def _choose(scratch: _Scratch, tile: tuple, bounds: tuple, cos: float, sin: float, route: int) -> tuple:
    """Mark the windows of the turned level whose nearest upright window has this route.

    Returns the number of the grid's first window, and the span of marked windows in each row.
    """
    routes, wanted = scratch.routes, scratch.wanted
    x0, y0, x1, y1 = bounds[0] - 0.5, bounds[1] - 0.5, bounds[2] - 0.5, bounds[3] - 0.5
    left = math.ceil(x0 * cos + min(y0 * sin, y1 * sin))
    right = math.ceil(x1 * cos + max(y0 * sin, y1 * sin))
    top = math.ceil(y0 * cos - max(x0 * sin, x1 * sin))
    bottom = math.ceil(y1 * cos - min(x0 * sin, x1 * sin))
    spans = np.empty((bottom - top, 2), np.intp)
    step_x, step_y = round(cos * 65536), round(sin * 65536)
    for i in range(bottom - top):
        # Where this row of the turned grid crosses the bounds.
        down = top + i
        low, high = (x0 + down * sin) / cos, (x1 + down * sin) / cos
        if step_y != 0:
            a, b = (y0 - down * cos) / sin, (y1 - down * cos) / sin
            low, high = max(low, min(a, b)), min(high, max(a, b))
        first, end = max(math.floor(low) - left, 0), min(math.ceil(high) + 1, right) - left
        x = (left + first) * step_x - down * step_y + 32768 - ((tile[0] - 1) << 16)
        y = (left + first) * step_y + down * step_x + 32768 - ((tile[1] - 1) << 16)
        marks = wanted[i]
        for j in range(first, end):
            row, column = (
                min(np.uintp(y >> 16), np.uintp(TILE + 1)),
                min(np.uintp(x >> 16), np.uintp(TILE + 1)),
            )
            marks[np.uintp(j)] = routes[row, column] == route
            x, y = x + step_x, y + step_y
        while first < end and marks[first] == 0:
            first += 1
        while first < end and marks[end - 1] == 0:
            end -= 1
        spans[i, 0], spans[i, 1] = (first, end) if first < end else (GRID, 0)
        store(marks, max(end, 0), spread(0))
    return left, top, spans


@inner
def _open_blocks(scratch: _Scratch, spans: Array) -> int:
    """List the blocks that hold a marked window that is not flat. Returns how many."""
    sums, squares, starts, norms = scratch.blocks
    area, count = spread(SIDE * SIDE), 0
    for i in range(len(spans)):
        for j in range(spans[i, 0], spans[i, 1], WIDTH):
            start = 2 * i * PITCH + j
            variance = scatter(sums, squares, start, _WINDOW_CORNERS, area) * spread(1 / SIDE**4)
            live = variance * load(scratch.wanted, i * (GRID + WIDTH) + j)
            starts[np.uintp(count)] = start
            store(norms, count * WIDTH, spread(1) / sqrt(variance + spread(NOISE)))
            store(scratch.scores, count * WIDTH, if_above(live, spread(FLAT**2), spread(0), spread(REJECTED)))
            count += bits_above(live, spread(FLAT**2)) != 0
    return count


@inner
def _route(router: Table, scratch: _Scratch, count: int, left: int, top: int) -> None:
    """Estimate each upright window's roll, and note its route.

    It is tried upright too. That is nearly free, as its block is open, and makes up for the router's
    mistakes.
    """
    blocks, scores = scratch.blocks, scratch.scores
    side, anticlockwise, clockwise = scratch.spare[0], scratch.spare[1], scratch.spare[2]
    measure(router, 0, blocks, count, side)
    anticlockwise[: count * WIDTH] = 0
    clockwise[: count * WIDTH] = 0
    add_votes(router, 1, 1 + BRANCH, blocks, count, anticlockwise)
    add_votes(router, 1 + BRANCH, 1 + 2 * BRANCH, blocks, count, clockwise)
    zero = spread(0)
    for n in range(count):
        at = n * WIDTH
        tilt = if_above(load(side, at), zero, load(clockwise, at), load(anticlockwise, at)) + load(scores, at)
        tilted, positive = bits_above(tilt, zero), bits_above(load(side, at), zero)
        row, column = top + blocks.starts[n] // (2 * PITCH), left + blocks.starts[n] % PITCH
        for lane in range(WIDTH if tilted else 0):
            scratch.routes[np.uintp(row), np.uintp(column + lane)] += (tilted >> lane & 1) * (
                2 - (positive >> lane & 1)
            )


@inlined
def _keep_above(scratch: _Scratch, count: int, threshold: float) -> tuple:
    """Reject the windows at or below a threshold. Returns how many blocks and windows are left."""
    starts, norms, scores = scratch.blocks.starts, scratch.blocks.norms, scratch.scores
    limit, kept, windows = spread(threshold), 0, 0
    for n in range(count):
        score = load(scores, n * WIDTH)
        live = bits_above(score, limit)
        starts[np.uintp(kept)] = starts[n]
        store(norms, kept * WIDTH, load(norms, n * WIDTH))
        store(scores, kept * WIDTH, if_above(score, limit, score, spread(REJECTED)))
        kept += live != 0
        windows += count_bits(live)
    return kept, windows


@inner
def _filter(model: _Model, scratch: _Scratch, count: int, counts: Array) -> int:
    """The pre-filter, then the chain. Returns how many blocks are left."""
    blocks, scores, first, second = scratch.blocks, scratch.scores, scratch.spare[0], scratch.spare[1]
    count, windows = _keep_above(scratch, count, REJECTED)
    counts[ROUTED] += windows
    counts[FEATURES] += 2 * windows
    measure(model.prefilter, 0, blocks, count, first)
    measure(model.prefilter, 1, blocks, count, second)
    b1, r, b2 = spread(model.limits[0]), spread(model.limits[1]), spread(model.limits[2])
    for at in range(0, count * WIDTH, WIDTH):
        score = if_above(load(first, at), b1, load(scores, at), spread(REJECTED))
        store(scores, at, if_above(load(first, at) + r * load(second, at), b2, score, spread(REJECTED)))
    count, windows = _keep_above(scratch, count, REJECTED)
    counts[PREFILTERED] += windows
    start = 0
    for node in range(len(model.ends)):
        if count == 0:
            break
        counts[FEATURES] += windows * (model.ends[node] - start)
        add_votes(model.chain, start, model.ends[node], blocks, count, scores)
        count, windows = _keep_above(scratch, count, model.thresholds[node])
        start = model.ends[node]
    counts[CHAINED] += windows
    return count


@inner
def _collect(
    scratch: _Scratch, count: int, left: int, top: int, roll: float, found: Array, size: int
) -> tuple:
    if size + count * WIDTH > len(found):
        grown = np.empty((2 * (size + count * WIDTH), 4), np.float32)
        for at in range(4 * size):
            grown[at // 4, at % 4] = found[at // 4, at % 4]
        found = grown
    cos, sin = math.cos(math.radians(roll)), math.sin(math.radians(roll))
    for at in range(count * WIDTH):
        if scratch.scores[at] > REJECTED:
            start = scratch.blocks.starts[at // WIDTH]
            x, y = 2 * (left + start % PITCH + at % WIDTH), 2 * top + start // PITCH
            found[size, 0], found[size, 1] = x * cos - y * sin, x * sin + y * cos
            found[size, 2], found[size, 3] = roll, scratch.scores[at]
            size += 1
    return found, size
