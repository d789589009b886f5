"""What `surveil evaluate` draws: curves, and contact sheets of mistakes."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure

from surveil.core import boxes
from surveil.core.arrays import Array, Image
from surveil.detectors.octaves import Framing, Octaves
from surveil.evaluation.pictures import Evaluation, ScoredPicture, altered
from surveil.evaluation.scoring import FALSE

TILE = Framing(96, context=2.2)
COLUMNS, MOST_TILES = 14, 140


def plot_curves(detectors: Mapping[str, Sequence[Evaluation]], path: Path) -> None:
    """A row for each set, with every detector on the same axes."""
    sets = len(next(iter(detectors.values())))
    figure = Figure(figsize=(10, 3.6 * sets), layout="constrained")
    axes = figure.subplots(sets, 2, squeeze=False)
    for detector, evaluations in detectors.items():
        for (left, right), evaluation in zip(axes, evaluations, strict=True):
            curve = evaluation.curve
            left.plot(curve.recall, curve.precision, label=f" {detector} (AP {curve.average_precision:.3f})")
            right.plot(curve.false, curve.recall)
            left.set_title(evaluation.name, parse_math=False)
    for left, right in axes:
        left.set(xlabel="share found", ylabel="precision", xlim=(0, 1), ylim=(0, 1.01))
        right.set(
            xlabel="false detections over the set",
            ylabel="share found",
            xscale="symlog",
            xlim=(0, 1000),
            ylim=(0, 1),
        )
        for text in left.legend(loc="lower left").get_texts():
            text.set_parse_math(False)
        left.grid(alpha=0.3)
        right.grid(alpha=0.3)
    figure.savefig(path, dpi=100)


def contact_sheets(evaluation: Evaluation, min_score: float) -> dict[str, Image]:
    """The largest misses and the surest false detections, where there are any."""
    misses, false = [], []
    for scored in evaluation.scored_pictures:
        picture, found = scored.picture, scored.found
        for box in picture.boxes[picture.counted & ~scored.detected(min_score)]:
            misses.append((box[3], f"{box[3]:.0f} px", scored, box))
        for row in np.flatnonzero((scored.claims == FALSE) & (found.scores >= min_score)):
            false.append((found.scores[row], f"{found.scores[row]:.2f}", scored, found.boxes[row]))
    sheets = {}
    for name, mistakes in (("misses", misses), ("false", false)):
        worst = sorted(mistakes, key=lambda mistake: -mistake[0])[:MOST_TILES]
        if tiles := [_tile(scored, box, caption, evaluation.alteration) for _, caption, scored, box in worst]:
            tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % COLUMNS)
            sheets[name] = np.vstack(
                [np.hstack(tiles[at : at + COLUMNS]) for at in range(0, len(tiles), COLUMNS)]
            )
    return sheets


def _tile(scored: ScoredPicture, box: Array, caption: str, alteration: str) -> Image:
    image = np.array(altered(scored.picture, alteration)[1])
    pose = np.array([[*boxes.centres(box[None])[0], box[2], max(box[2:]), 0]], np.float32)
    tile = Octaves(image).crops(pose, TILE)[0]
    half = box[2:] / max(box[2:]) * TILE.side / TILE.context / 2
    corners = (np.array([-half, half]) + TILE.side / 2).round().astype(int).tolist()
    cv2.rectangle(tile, corners[0], corners[1], (0, 220, 255))
    tile[:14, :46] = 0
    cv2.putText(tile, caption, (2, 11), cv2.FONT_HERSHEY_SIMPLEX, 0.4, (255, 255, 255))
    return tile
