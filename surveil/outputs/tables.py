"""Writes tables as CSV or JSON lines."""

import csv
import functools
import io
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from surveil.analysis.block import Block
from surveil.analysis.zones import counts_by_frame
from surveil.config.shapes import Zone
from surveil.core.results import Look
from surveil.store.database import explained
from surveil.store.folder import COUNTS_LOG
from surveil.store.writing.file_writer import FileWriter

LOOKS = [look.name.lower() for look in Look]
COUNT_COLUMNS = ("frame", "time_s", "count", "look")
CONTROL, FORMULA = re.compile(r"[\x00-\x1f\x7f-\x9f]"), re.compile(r"(^|;)(?=\s*[=+\-@])")

Columns = dict[str, Any]
"""Some rows, by column: a list with a value for each row, or one value for all. Left out means empty."""


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    chunks: Iterable[Columns]


def write_csv(table: Table, file: TextIO, *, header: bool = True) -> None:
    if header:
        file.write(_csv_row(table.columns))
    for chunk in table.chunks:
        values = [chunk.get(column) for column in table.columns]
        # Quoting once what all rows share halves the time. The lists hold no users' text.
        row = _csv_row(["%s" if isinstance(value, list) else _literal(value) for value in values])
        lists = [_without_none(value) for value in values if isinstance(value, list)]
        file.write("".join(map(row.__mod__, zip(*lists, strict=True) if lists else [()])))
        file.flush()


def write_jsonl(table: Table, file: TextIO) -> None:
    for chunk in table.chunks:
        values = [chunk.get(column) for column in table.columns]
        length = max((len(value) for value in values if isinstance(value, list)), default=1)
        columns = (value if isinstance(value, list) else [value] * length for value in values)
        for row in zip(*columns, strict=True):
            file.write(json.dumps(dict(zip(table.columns, row, strict=True))) + "\n")
        file.flush()


def save_csv(table: Table, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        write_csv(table, file)


@functools.lru_cache
def as_cell(text: str) -> str:
    """Text that steers no terminal and is no formula, even to a spreadsheet that splits at semicolons."""
    text = CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)
    return FORMULA.sub(lambda match: f"{match[0]}'", text)


def zone_column(zone: Zone) -> str:
    return f"zone:{zone.name}"


def count_columns(block: Block, zones: Sequence[Zone]) -> Columns:
    frames = block.frames
    return {
        "frame": frames.numbers.tolist(),
        "time_s": frames.times.tolist(),
        "count": frames.counts.tolist(),
        "look": [LOOKS[look] for look in frames.looks.tolist()],
        "faces": None
        if block.detections.kind == "head"
        else np.bincount(block.rows[block.detections.has_face], minlength=len(frames)).tolist(),
    } | {zone_column(zone): counts_by_frame(zone, block).tolist() for zone in zones}


def save_counts_log(writer: FileWriter, zones: Sequence[Zone]) -> None:
    """Of the committed rows, unless it is there with these zones."""
    run, noted = (
        writer.run,
        json.dumps([(zone.name, zone.points, zone.anchor) for zone in zones] + sorted(writer.run.ignored)),
    )
    if noted != writer.log_zones or not run.file(COUNTS_LOG):
        writer.log_zones = None  # So that the next scan writes it again, if it is cut short.
        table = Table(
            [*COUNT_COLUMNS, "faces", *map(zone_column, zones)],
            (count_columns(b, zones) for b in run.blocks()),
        )
        with explained(writer.folder / COUNTS_LOG):
            save_csv(table, writer.new_file(COUNTS_LOG))
        writer.log_zones = noted


def _csv_row(values: Sequence[Any]) -> str:
    cells = [as_cell(value) if isinstance(value, str) else value for value in values]
    csv.writer(text := io.StringIO(), lineterminator="\n").writerow(cells)
    return text.getvalue()


def _without_none(cells: list[Any]) -> list[Any]:
    return ["" if cell is None else cell for cell in cells] if None in cells else cells


def _literal(value: Any) -> Any:
    return value.replace("%", "%%") if isinstance(value, str) else value
