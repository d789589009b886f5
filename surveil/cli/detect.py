"""`surveil detect`."""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING

import click

from surveil.cli import warn
from surveil.cli.options import configured
from surveil.detectors.spec import DetectorSpec
from surveil.errors import InputError

if TYPE_CHECKING:
    from surveil.config.settings import Config
    from surveil.core.detections import Detections


@configured(detector=True)
@click.command("detect")
@click.argument("pictures", metavar="PICTURE...", nargs=-1, required=True)
@click.option(
    "--draw", type=click.Path(file_okay=False, path_type=Path), metavar="DIR", help="Save drawn copies."
)
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON a picture.")
def command(config: Config, pictures: tuple[str, ...], draw: Path | None, as_json: bool) -> None:
    """Find people, faces or heads in still pictures."""
    from surveil.app.stills import detect_pictures
    from surveil.outputs.drawing import draw_boxes
    from surveil.video.stills import save_copy

    failed = False
    for source, job in detect_pictures(pictures, DetectorSpec.of(config.detector), config.workers):
        try:
            image, found = job.result()
            click.echo(
                json.dumps({"source": source, "detections": _rows(found)})
                if as_json
                else _text(source, found)
            )
            if draw:
                draw_boxes(image, found)
                warn(f"Drawn: {save_copy(image, Path(source), draw)}")
        except InputError as error:
            warn(error)
            failed = True
    if failed:
        raise SystemExit(1)


def _rows(found: Detections) -> list[dict[str, object]]:
    from surveil.core.detections import FACE_COLUMNS

    rows: list[dict[str, object]] = []
    for (x, y, w, h), score, roll in zip(
        found.boxes.tolist(), found.scores.tolist(), found.rolls.tolist(), strict=True
    ):
        # To quarters, which floats hold exactly: a box at the edge stays inside the picture when added up.
        left, top, right, bottom = (round(edge * 4) / 4 for edge in (x, y, x + w, y + h))
        box = {"x": left, "y": top, "w": right - left, "h": bottom - top}
        rows.append({**box, "score": round(score, 6), "kind": found.kind, "roll": round(roll, 1)})
    for row, face in zip(rows, [] if found.faces is None else found.faces.tolist(), strict=False):
        row |= {
            name: None if math.isnan(value) else round(value, 1)
            for name, value in zip(FACE_COLUMNS, face, strict=True)
        }
    return rows


def _text(source: str, found: Detections) -> str:
    from surveil.core.detections import PLURALS
    from surveil.ui.wording import printable

    line = "  x {x:.0f}, y {y:.0f}, {w:.0f} x {h:.0f}, score {score:.2f}, roll {roll:.0f}"
    face = ", face at x {face_x:.0f}, y {face_y:.0f}, {face_w:.0f} x {face_h:.0f}, roll {face_roll:.0f}"
    heading = f"{printable(source)}: {len(found)} {found.kind if len(found) == 1 else PLURALS[found.kind]}"
    line = line.removesuffix(", roll {roll:.0f}") if found.kind == "person" else line
    return "\n".join(
        [heading, *((line + face * bool(row.get("face_w"))).format(**row) for row in _rows(found))]
    )
