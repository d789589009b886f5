"""Lays a `Board` out for a terminal of a given size."""

import itertools
import time
from collections.abc import Sequence
from dataclasses import dataclass

from rich.console import Group, RenderableType
from rich.text import Text

from surveil.core.status import Board, SourceStatus, State
from surveil.ui.terminal import panels
from surveil.ui.terminal.halfblocks import HalfBlocks, fit
from surveil.ui.terminal.panels import line, row

LARGEST_PICTURE, SMALLEST_TILE = (96, 30), (30, 9)
SIDE_COLUMNS, WIDEST_SIDE = 38, 62
LOWER_ROWS = 10  # The cameras go into two columns rather than leave fewer for the rest.
PICTURE_TURN_S = 4.0


@dataclass
class Screen:
    """What the terminal can do, and what the person at it has chosen."""

    disk: str = ""
    graphics: bool = True
    """Whether it has colours and block characters."""
    keys: bool = True
    camera: int | None = None
    statistics: bool = False

    def press(self, key: str, cameras: int) -> None:
        if key == "s":
            self.statistics = not self.statistics
        elif key in "a0":
            self.camera = None
        elif key in "jk" and cameras:
            self.camera = (
                (-(key == "j") if self.camera is None else self.camera) + (1 if key == "j" else -1)
            ) % cameras
        elif key in "123456789" and int(key) <= cameras:
            self.camera = int(key) - 1


def layout(board: Board, screen: Screen, width: int, height: int) -> RenderableType:
    """At most `height` lines."""
    foot = [line(warning, "bold red") for warning in (board.disk_warning, board.config_warning) if warning]
    foot += [Text(f"Web view: {board.link}", no_wrap=True)] * bool(board.link)
    choosing = (
        ("↑↓" if screen.graphics else "j k") + " or 1-9 camera   a all   " if len(board.sources) > 1 else ""
    )
    foot += [
        line(f"{choosing}s {'overview' if screen.statistics else 'statistics'}   q quit", "dim")
    ] * screen.keys
    chosen = next(iter(board.sources[screen.camera :]), None) if screen.camera is not None else None
    top = [panels.header(board, screen.disk), *_sources(board, screen, chosen, width, height - len(foot) - 1)]
    top += [Text()] * (height - len(top) - len(foot) > LOWER_ROWS)
    spare = height - len(top) - len(foot)
    lower = [_lower(board, screen, chosen, width, spare)] if spare >= 2 else []
    return Group(*[*top, *lower, *foot][:height])


def _sources(
    board: Board, screen: Screen, chosen: SourceStatus | None, width: int, height: int
) -> Sequence[RenderableType]:
    sources, most = board.sources, max(height - 1, 1)
    if not sources:
        return []
    if board.title != "watch" or screen.statistics:
        return (panels.rate_rows if board.title == "watch" else panels.file_rows)(
            sources[:most], width, screen.graphics
        )
    if width < 2 * SIDE_COLUMNS or len(sources) <= max(most - LOWER_ROWS, 4):
        return panels.camera_rows(sources[:most], chosen, width, screen.graphics)
    (heading, *rows), half = (
        panels.camera_rows(sources, chosen, width // 2 - 1, screen.graphics),
        -(-len(sources) // 2),
    )
    pairs = [(heading, heading), *itertools.zip_longest(rows[:half], rows[half:], fillvalue=Text())]
    return [left + Text(" ") + right for left, right in pairs][: most + 1]


def _lower(
    board: Board, screen: Screen, chosen: SourceStatus | None, width: int, height: int
) -> RenderableType:
    if screen.statistics:
        return row([(panels.stages(board, height - 1), min(width, WIDEST_SIDE))])
    showing = [
        each
        for each in ([chosen] if chosen else board.sources)
        if each.picture and each.state is not State.OFFLINE
    ]
    room = width - (SIDE_COLUMNS if width < 160 else WIDEST_SIDE) - 2
    pictures, used, shown = _pictures(showing, room, height) if screen.graphics else (Text(), 0, [])
    side_width = min(width - used, WIDEST_SIDE)
    side = _side(board, screen, chosen, shown, side_width, height)
    return row([*[(pictures, used)] * bool(used), (Group(*side), side_width)])


def _side(
    board: Board,
    screen: Screen,
    chosen: SourceStatus | None,
    shown: list[SourceStatus],
    width: int,
    height: int,
) -> list[Text]:
    blocks = []
    if board.title == "watch":
        about = [chosen] if chosen else list(board.sources)
        if (len(about) == 1 or len(shown) == 1) and (
            own := panels.places((about if len(about) == 1 else shown)[0], width)
        ):
            title = (about if len(about) == 1 else shown)[0].name
            blocks.append([panels.cell(title, width, panels.HEADING), *own][: height // 3 + 1])
        if screen.graphics and height >= 7 and width > 20:
            blocks.append(
                panels.chart(
                    about,
                    about[0].name if len(about) == 1 else "all cameras",
                    width,
                    min(max(height // 5, 2) + (height > 12), 8),
                )
            )
    lines = [each for block in blocks for each in [*block, *[Text()] * (height > 14)]]
    return [*lines, *panels.recent(board, width, max(height - len(lines), 2))][:height]


def _pictures(
    sources: list[SourceStatus], width: int, height: int
) -> tuple[RenderableType, int, list[SourceStatus]]:
    """As many as fit, and the columns that they take.

    Where not all do, those with someone in view take turns.
    """
    if not sources or height < 4 or width < 12:
        return Text(), 0, []
    grids = itertools.product(
        range(1, max(width // SMALLEST_TILE[0], 1) + 1), range(1, max(height // SMALLEST_TILE[1], 1) + 1)
    )
    across, down = max(
        grids,
        key=lambda grid: (
            min(grid[0] * grid[1], len(sources)),
            min(width / grid[0] / 8, height / grid[1] / 3),
        ),
    )
    if across * down < len(sources):
        turn = int(time.monotonic() / PICTURE_TURN_S) * across * down
        busy = [each for each in sources if each.count]
        busy = busy if len(busy) >= across * down else sources
        picked = {busy[(turn + step) % len(busy)] for step in range(across * down)}
        sources = [each for each in sources if each in picked]
    most = min(width // across - 1, LARGEST_PICTURE[0]), min(height // down - 1, LARGEST_PICTURE[1])
    tiles = []
    for source in sources:
        assert source.picture
        picture, result = source.picture
        columns, rows = fit(result.width, result.height, *most)
        tiles.append(
            (
                Group(
                    panels.cell(source.name, columns, panels.HEADING),
                    HalfBlocks(picture.bgr(), result, columns, rows),
                ),
                columns + 1,
            )
        )
    widest = max(columns for _, columns in tiles)
    rows_of_tiles = (
        row([(tile, widest) for tile, _ in tiles[at : at + across]]) for at in range(0, len(tiles), across)
    )
    return Group(*rows_of_tiles), widest * min(across, len(tiles)) + 1, sources
