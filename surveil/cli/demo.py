"""`surveil demo`."""

import sys
from typing import TYPE_CHECKING

import click

from surveil.cli import warn
from surveil.cli.options import configured
from surveil.cli.scan import scan_and_show
from surveil.cli.streams import outlasting_readers
from surveil.detectors.spec import DetectorSpec

if TYPE_CHECKING:
    from surveil.config.settings import Config


@configured(recordings=True, detector=True, workers=True)
@click.command("demo")
@outlasting_readers()
def command(config: Config) -> None:
    """Try it all on a built-in clip, with no camera and no download."""
    from surveil.app.demo import write_demo_clip
    from surveil.app.file_scan import ScanOptions
    from surveil.store.folder import MARKER, create_private

    DetectorSpec.of(config.detector).fingerprint()  # A missing model is told before anything is written.
    clip = config.recordings / "demo-source" / "demo.mp4"
    for folder in (config.recordings, clip.parent):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for path in (clip.parent / MARKER, clip):
        create_private(path)
    warn(f"Composing {clip} from a public-domain portrait.")
    write_demo_clip(clip)
    # On a terminal it plays at its own pace, or the dashboard would be gone before it was seen.
    options = ScanOptions(again=True, paced=sys.stderr.isatty())
    [result] = scan_and_show("demo", [str(clip)], config, options)
    if result.summary is None or result.summary.counts_csv is None:
        raise SystemExit(1)
    warn("Then try your own: `surveil scan YOUR-VIDEO.mp4`, or `surveil watch`.")
