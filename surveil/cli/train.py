"""`surveil train`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from surveil.cli import warn
from surveil.cli.options import configured
from surveil.detectors.spec import shipped_model

if TYPE_CHECKING:
    from surveil.config.settings import Config


@configured()
@click.command("train")
@click.argument("name", metavar="people|faces|heads", type=click.Choice(["people", "faces", "heads"]))
@click.argument("sets", metavar="SET...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="The model's folder.",
)
@click.option("--paper", is_flag=True, help="Train only the paper's stages, which needs no PyTorch.")
@click.option(
    "--from",
    "start",
    metavar="DIR|shipped",
    help="Start from this person model, which takes minutes instead of days.",
)
@click.option(
    "--device",
    type=click.Choice(["cpu", "cuda"]),
    default="cpu",
    show_default=True,
    help="Where the person networks are trained.",
)
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
@click.option(
    "--effort",
    type=click.FloatRange(0.01, 2),
    default=1.0,
    show_default=True,
    help="Scales samples and steps: 0.1 is a quick trial.",
)
def command(
    config: Config,
    name: str,
    sets: tuple[Path, ...],
    out: Path,
    paper: bool,
    start: str | None,
    device: str,
    seed: int,
    effort: float,
) -> None:
    """Train a detector on COCO-format sets. Run again, it goes on where it stopped."""
    from surveil.training.train import train

    model = shipped_model(name) if start == "shipped" else Path(start) if start else None
    train(name, sets, out, paper=paper, start=model, device=device, seed=seed, effort=effort, log=warn)
