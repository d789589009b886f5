"""`people` on views that are made from the sample scenes: rotated, in a fisheye, and empty but disturbed.

    python benchmarks/views.py [--clips DIR] [--model DIR] [rotated] [empty]

With --clips, the generated videos are kept in that directory and reused.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from measure import SAMPLES, ffmpeg, verdict

from surveil.detectors.spec import DetectorSpec
from surveil.evaluation.scenes import Scene
from surveil.pipeline.planner import Method
from surveil.pipeline.workers.pool import Pool

# Each shows one person in every frame: the file, the start and the duration in seconds.
OCCUPIED_CLIPS = (("scenes/office.mp4", 14, 5), ("hard/pacing.mp4", 0, 4), ("visits.mp4", 24, 5))
EMPTY_SCENES = ("wind", "leaves", "road-shadows", "deer-at-night")
ROTATION = "scale=480:-2,rotate={angle}*PI/180:ow=hypot(iw\\,ih):oh=ow,scale=600:600"
# The source fills a sector of a 180-degree lens that points down, with people's feet towards the centre.
FISHEYE = "v360=flat:fisheye:ih_fov=70:iv_fov=55:h_fov=180:v_fov=180:pitch=-50:roll={angle}:w=800:h=800"
DISTURBANCES = {
    **{f"from-{start_s}s": f"trim=start={start_s},setpts=PTS-STARTPTS" for start_s in (1, 2, 3, 5)},
    **{f"{rate}-fps": f"fps={rate}" for rate in (5, 12, 30)},
    "shaken": "crop=iw*0.94:ih*0.94:(iw-ow)*(0.5+0.4*sin(11*t)):(ih-oh)*(0.5+0.4*sin(17*t))",
    "nudged": "crop=iw*0.88:ih*0.88:(iw-ow)*gt(t\\,4):(ih-oh)*gt(t\\,4)",
}


def create_clip(path: Path, source: str, filters: str, *input_options: object) -> Path:
    if not path.exists():
        filters += ",crop=trunc(iw/2)*2:trunc(ih/2)*2,setsar=1"
        ffmpeg(*input_options, "-i", SAMPLES / source, "-vf", filters, "-preset", "veryfast", path)
    return path


def create_rotated_clips(directory: Path, name: str, template: str, angle: int) -> Iterator[Path]:
    for source, start_s, duration_s in OCCUPIED_CLIPS:
        path = directory / f"{Path(source).stem}-{name}-{angle}.mp4"
        yield create_clip(path, source, template.format(angle=angle), "-ss", start_s, "-t", duration_s)


def scan_counts(path: Path, method: Method, pool: Pool) -> np.ndarray:
    return np.array([result.count for result in Scene(path.stem, path, None).results(method, pool)])


def measure_rotated(directory: Path, method: Method, pool: Pool) -> None:
    for name, template in (("rotated", ROTATION), ("fisheye", FISHEYE)):
        for angle in range(-135, 181, 45):
            counts = [
                scan_counts(path, method, pool)
                for path in create_rotated_clips(directory, name, template, angle)
            ]
            found, exact = (
                np.mean([test(clip, 1).mean() for clip in counts]) for test in (np.greater_equal, np.equal)
            )
            verdict(
                f"{name}, {angle} degrees", f"found in {found:.0%}, once in {exact:.0%}", "90%", found >= 0.9
            )


def measure_empty(directory: Path, method: Method, pool: Pool) -> None:
    clips = [
        create_clip(directory / f"{scene}-{name}.mp4", f"scenes/{scene}.mp4", filters)
        for scene in EMPTY_SCENES
        for name, filters in DISTURBANCES.items()
    ]
    failed = [path.stem for path in clips if scan_counts(path, method, pool).any()]
    verdict("empty clips with a false person", f"{len(failed)} of {len(clips)} {failed}", "none", not failed)


def main() -> None:
    parts = {"rotated": measure_rotated, "empty": measure_empty}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--clips", type=Path, metavar="DIR")
    parser.add_argument("--model", type=Path, metavar="DIR")
    parser.add_argument("parts", nargs="*", default=list(parts))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary, Pool() as pool:
        for name in options.parts:
            parts[name](options.clips or Path(temporary), Method(DetectorSpec(model=options.model)), pool)


if __name__ == "__main__":
    main()
