"""`surveil evaluate`."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from surveil.cli import warn
from surveil.cli.options import configured
from surveil.core.limits import SMALLEST_MIN_SIZE
from surveil.detectors.spec import DetectorSpec
from surveil.errors import UsageError

if TYPE_CHECKING:
    from surveil.config.settings import Config
    from surveil.evaluation.pictures import Evaluation
    from surveil.evaluation.scenes import Scene
    from surveil.evaluation.sets import LabelledSet

_PATH = click.Path(path_type=Path)


@configured(detector=True, recordings=True, workers=True)
@click.command("evaluate")
@click.argument("sets", metavar="SET...", nargs=-1, required=True, type=_PATH)
@click.option(
    "--plot", is_flag=True, help="Draw the curves, as evaluation/curves.png in the recordings folder."
)
@click.option(
    "--peer", "peers", multiple=True, type=_PATH, metavar="FILE", help="A YuNet file to score and plot too."
)
@click.option(
    "--mistakes", type=_PATH, metavar="DIR", help="Save contact sheets of misses and false detections."
)
@click.option(
    "--alter",
    type=click.Choice(["none", "mirror", "grey", "dark"]),
    default="none",
    help="Change each picture first.",
)
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON a set, without the stages.")
def command(
    config: Config,
    sets: tuple[Path, ...],
    plot: bool,
    peers: tuple[Path, ...],
    mistakes: Path | None,
    alter: str,
    as_json: bool,
) -> None:
    """Score a detector on COCO-format sets, or on labelled video.

    A folder with a scenes.json, or in MOTChallenge's layout, is scored as video.
    """
    from surveil.config.settings import DetectorSettings
    from surveil.core.detections import PLURALS
    from surveil.evaluation import tables
    from surveil.evaluation.sets import load_set
    from surveil.store.folder import make_marked_folder

    spec = DetectorSpec.of(config.detector)
    from surveil.evaluation.scenes import load_scenes

    if any(scenes := [load_scenes(path) for path in sets]):
        if not all(scenes) or plot or peers or mistakes or alter != "none":
            raise UsageError(
                "Score video by itself: without sets of pictures, --plot, --peer, --mistakes or --alter."
            )
        _score_video([scene for part in scenes for scene in part], spec, config, as_json)
        return
    # Unless told otherwise YuNet keeps its smallest faces, since a small head's face is smaller still.
    peer_size = spec.min_size or SMALLEST_MIN_SIZE
    spec = replace(spec, min_size=peer_size) if spec.name == "yunet" else spec
    labelled = [load_set(path, spec.kind) for path in sets]
    if (
        config.detector == DetectorSettings(min_size=spec.min_size, min_score=spec.min_score)
        and labelled[0].kind != "person"
    ):
        spec = replace(spec, name="faces")  # No detector was named, and these sets show no whole people.
    for one in labelled:
        if (one.kind == "person") != (spec.kind == "person"):
            right = PLURALS[one.kind]
            raise UsageError(
                f"{one.name}: it labels {right}, which {spec.name} does not find. Add --detector {right}."
            )
    name = spec.name + " --paper" * spec.paper
    specs = {name: spec} | {str(peer): DetectorSpec("yunet", peer, min_size=peer_size) for peer in peers}
    for each in specs.values():
        each.model_path()
    results = {label: _run(each, labelled, alter, stages=not as_json) for label, each in specs.items()}
    for label, evaluations in results.items():
        _show(label, evaluations, specs[label].score, as_json)

    folder = make_marked_folder(config.recordings, "evaluation")
    tables.write_frames(results[name], spec.score, folder / "frames.csv")
    warn(f"Each picture's counts: {folder / 'frames.csv'}")
    if plot:
        from surveil.evaluation.plots import plot_curves

        plot_curves({Path(label).name: each for label, each in results.items()}, folder / "curves.png")
        warn(f"Curves: {folder / 'curves.png'}")
    if mistakes:
        _save_mistakes(results[name], spec.score, mistakes)


def _score_video(scenes: list[Scene], spec: DetectorSpec, config: Config, as_json: bool) -> None:
    from rich.console import Console

    from surveil.evaluation.tables import scene_table
    from surveil.evaluation.video import overall, score_scene
    from surveil.pipeline.planner import Method
    from surveil.pipeline.workers.pool import Pool

    spec.model_path()
    scores = []
    with Pool(config.workers) as pool:
        for number, scene in enumerate(scenes, 1):
            warn(f"{scene.name}: scene {number} of {len(scenes)}")
            scores.append(score_scene(scene, scene.results(Method(spec, exhaustive=config.exhaustive), pool)))
    if as_json:
        for row in [*(score._asdict() for score in scores), {"scene": None, **overall(scores)}]:
            click.echo(json.dumps({"detector": spec.name, **row}))
    else:
        Console().print(scene_table(spec.name, scores))


def _run(spec: DetectorSpec, sets: list[LabelledSet], alter: str, stages: bool) -> list[Evaluation]:
    from rich.console import Console
    from rich.progress import track

    from surveil.detectors.compiled import announce_compiling
    from surveil.evaluation.pictures import evaluate

    announce_compiling(spec)
    detector, console = replace(spec, min_score=0).build(), Console(stderr=True)
    progress = partial(
        track, description=spec.name, console=console, transient=True, disable=not console.is_terminal
    )
    return [evaluate(detector, each, alter, stages, progress) for each in sets]


def _show(label: str, evaluations: list[Evaluation], min_score: float, as_json: bool) -> None:
    from rich.console import Console
    from rich.text import Text

    from surveil.evaluation import tables
    from surveil.ui.wording import printable

    rows = [tables.figures(each, min_score) for each in evaluations]
    if as_json:
        click.echo("\n".join(json.dumps({"detector": label, **row}) for row in rows))
        return
    Console().print(
        Text(printable(label), "bold"),
        tables.curve_table(rows),
        tables.count_table(rows),
        *(tables.yaw_table(row) for row in rows if row["recall_by_yaw_at_10_false"]),
        *(tables.stage_table(each) for each in evaluations if each.covered),
    )


def _save_mistakes(evaluations: list[Evaluation], min_score: float, folder: Path) -> None:
    import cv2

    from surveil.evaluation.plots import contact_sheets
    from surveil.store.folder import safe_stem

    folder.mkdir(parents=True, exist_ok=True)
    for evaluation in evaluations:
        for name, sheet in contact_sheets(evaluation, min_score).items():
            path = folder / f"{safe_stem(evaluation.name)}-{name}.png"
            path.write_bytes(cv2.imencode(".png", sheet)[1].tobytes())
            warn(f"Mistakes: {path}")
