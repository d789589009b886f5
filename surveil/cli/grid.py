"""`surveil grid`: shows where coordinates fall."""

import threading
from contextlib import closing, suppress
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

import click

from surveil.cli.options import configured, parse_aspect, rotate_option
from surveil.core.times import parse_offset
from surveil.errors import InputError, UsageError

if TYPE_CHECKING:
    from surveil.config.settings import Config
    from surveil.core.arrays import Image
    from surveil.video.view import View

SIDE = 1280
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg")


@configured(recordings=True)
@click.command()
@click.argument("source")
@click.option(
    "--at", type=parse_offset, default="0", metavar="OFFSET", help="Which moment of a video to show."
)
@click.option("--aspect", type=parse_aspect, metavar="W:H", help="The true shape of a squeezed video.")
@rotate_option
@click.option(
    "--out",
    type=click.Path(path_type=Path, dir_okay=False),
    metavar="FILE",
    help="A PNG or JPEG to write. [default: grid/NAME.png in the recordings folder]",
)
def command(
    config: Config, source: str, at: float, aspect: Fraction | None, rotate: int, out: Path | None
) -> None:
    """Draw a grid and your zones, masks and lines on a frame.

    SOURCE is a video, a picture, a camera's name, a webcam's number or a stream's address.
    """
    import cv2

    from surveil.analysis.channels import channel_of
    from surveil.core.name_times import name_time
    from surveil.outputs.shapes import draw_grid, draw_shapes
    from surveil.store.folder import create_private
    from surveil.store.grid import save_grid_image
    from surveil.video.view import View

    if out and out.suffix.lower() not in PICTURE_SUFFIXES:
        raise UsageError(f"{out}: give --out a name that ends in .png or .jpg.")
    if out and out.exists() and Path(source).exists() and out.samefile(source):
        raise UsageError(f"{out}: that is the source itself. Give --out another name.")
    path = (
        Path(source).resolve()
        if Path(source).exists()
        and not Path(source).is_char_device()
        and source not in (each.name for each in config.camera)
        else None
    )
    if path:
        name, image = Path(source).name, _from_file(Path(source), at, View(aspect, rotate))
    else:
        name, image = _from_camera(config, source)
    scale = SIDE / max(image.shape[:2])
    size = [max(1, round(side * scale)) for side in image.shape[1::-1]]
    image = cv2.resize(image, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)
    draw_grid(image)
    draw_shapes(
        image,
        config.shapes_for(
            (name, path),
            *(
                [channel_of(path, config.name_time).named]
                if path and name_time(path.as_posix(), config.name_time)
                else []
            ),
        ),
    )
    encoded = cv2.imencode(out.suffix if out else ".png", image)[1].tobytes()
    if out:
        create_private(out)
        out.write_bytes(encoded)
    else:
        out = save_grid_image(config.recordings, name, encoded)
    click.echo(out)


def _from_file(path: Path, at: float, view: View) -> Image:
    from surveil.video.sequence import open_video
    from surveil.video.stills import read_picture
    from surveil.video.view import Turn

    with suppress(InputError):
        return Turn().rotated(view.rotate).apply(read_picture(path))
    return open_video(path, view).picture_at(at).bgr()


def _from_camera(config: Config, word: str) -> tuple[str, Image]:
    from surveil.app.sources import choose_sources
    from surveil.video.live import Connection
    from surveil.video.live_clock import WatchClock

    [source] = choose_sources(config, [word])
    connection = Connection(source.address, WatchClock(), threading.Event())
    with closing(iter(connection)) as frames:
        for frame in frames:
            return source.name, frame.picture.bgr()
    raise InputError(f"{source.name}: {connection.failure or 'no picture came'}.")
