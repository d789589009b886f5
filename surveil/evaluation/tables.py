"""What `surveil evaluate` prints and saves."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

from surveil.evaluation.pictures import Evaluation
from surveil.evaluation.video import SceneScore, overall
from surveil.outputs.tables import as_cell
from surveil.ui.wording import printable


def figures(evaluation: Evaluation, min_score: float) -> dict[str, Any]:
    curve, tally = evaluation.curve, evaluation.tally(min_score)
    return {
        "set": evaluation.name,
        "pictures": len(evaluation.scored_pictures),
        "ap": curve.average_precision,
        "recall_at_10_false": curve.recall_at(10),
        "recall_at_65_false": curve.recall_at(65),
        "recall_by_yaw_at_10_false": evaluation.recall_by_yaw(10),
        "min_score": min_score,
        "person_number": tally.people,
        "detected": tally.detected,
        "false_detections": tally.false,
        "rate": tally.rate,
        "precision": tally.precision,
        "mean_count_error": evaluation.count_error(min_score),
    }


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    made = Table(
        title=Text(printable(title)), title_justify="left", box=box.SIMPLE_HEAD, collapse_padding=True
    )
    for number, name in enumerate(header):
        made.add_column(name, justify="right" if number else "left", overflow="fold")
    for row in rows:
        made.add_row(*(Text(printable(cell)) for cell in row))
    return made


def _filled(title: str, columns: dict[str, str], rows: Iterable[dict[str, Any]]) -> Table:
    return table(title, list(columns), ([cell.format(**row) for cell in columns.values()] for row in rows))


def curve_table(rows: list[dict[str, Any]]) -> Table:
    columns = {
        "set": "{set}",
        "AP": "{ap:.3f}",
        "found at 10 false": "{recall_at_10_false:.1%}",
        "found at 65 false": "{recall_at_65_false:.1%}",
    }
    return _filled("Over all scores", columns, rows)


def count_table(rows: list[dict[str, Any]]) -> Table:
    """Table 2 of Wang and Ji, with the precision and the error of the per-frame count."""
    columns = {
        "sequence": "{set}",
        "person\nnumber": "{person_number}",
        "detected": "{detected}",
        "false\ndetections": "{false_detections}",
        "rate": "{rate:.1%}",
        "precision": "{precision:.1%}",
        "mean count\nerror": "{mean_count_error:.2f}",
    }
    return _filled(f"At a score of {rows[0]['min_score']:g}", columns, rows)


def yaw_table(row: dict[str, Any]) -> Table:
    bands = row["recall_by_yaw_at_10_false"].items()
    return table(
        f"{row['set']} by yaw",
        ["degrees", "found at 10 false"],
        ([band, f"{found:.1%}"] for band, found in bands),
    )


def stage_table(evaluation: Evaluation) -> Table:
    rows, before = [], evaluation.curve.labels
    for name, cost in evaluation.log.stages.items():
        left, pictures = evaluation.covered[name], len(evaluation.scored_pictures)
        rejected = 1 - cost.survived / max(cost.entered, 1)
        rows.append(
            [name, f"{cost.entered / pictures:,.0f}", f"{rejected:.1%}", str(before - left), str(left)]
        )
        before = left
    header = ["stage", "candidates a picture", "rejected", "labels lost", "labels left"]
    return table(f"{evaluation.name} stage by stage", header, rows)


def scene_table(title: str, scores: Sequence[SceneScore]) -> Table:
    """A column without any value is left out."""

    def format_cells(template: str, field: str) -> list[str]:
        values = [*(getattr(score, field) for score in scores), means.get(field)]
        return ["" if value is None else template.format(value) for value in values]

    means = overall(scores)
    columns = {
        "scene": [*(score.scene for score in scores), "mean"],
        "F1": format_cells("{:.3f}", "f1"),
        "IDF1": format_cells("{:.3f}", "idf1"),
        "seen": format_cells("{:.1%}", "seen"),
        "count\naccuracy": format_cells("{:.1%}", "count_accuracy"),
        "crossings": [
            *("" if s.crossings is None else f"{s.crossings} of {s.expected_crossings}" for s in scores),
            "" if means["crossing_error"] is None else f"error {means['crossing_error']:.2f}",
        ],
        "false frames": [*format_cells("{}", "false_frames")[:-1], f"in {len(means['false_scenes'])} scenes"],
        "tracks": format_cells("{}", "tracks"),
    }
    filled = {name: cells for name, cells in columns.items() if any(cells[:-1])}
    return table(title, list(filled), zip(*filled.values(), strict=True))


def write_frames(evaluations: Iterable[Evaluation], min_score: float, path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8", errors="replace") as file:
        writer = csv.writer(file)
        writer.writerow(
            ["sequence", "frame", "person_number", "detected", "false_detections", "rate", "count_error"]
        )
        for evaluation in evaluations:
            for scored in evaluation.scored_pictures:
                tally, names = (
                    scored.tally(min_score),
                    map(as_cell, (evaluation.name, scored.picture.path.name)),
                )
                rate = f"{tally.rate:.4f}" if tally.people else ""
                writer.writerow([*names, tally.people, tally.detected, tally.false, rate, tally.count_error])
