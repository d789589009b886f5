"""How well `surveil digest --blur` hides people: on the boxed scenes, and against YuNet-n on doorway.mp4.

python benchmarks/blur.py
"""

import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from measure import SAMPLES, SURVEIL, verdict

from surveil.core import boxes
from surveil.core.arrays import Image
from surveil.detectors.spec import DetectorSpec
from surveil.evaluation.scenes import load_scenes
from surveil.evaluation.scoring import centre_fit
from surveil.outputs.blur import COVER
from surveil.video.reader import VideoFile

CODING_ERROR = 12  # Grey levels by which the encoder may change the cover.
WHOLLY = 0.95  # Of an area's pixels. The encoder smears the cover's edge, and the caption lies over it.


def blurred(clip: Path) -> Iterator[tuple[Image, Image]]:
    """Each frame of the clip, and of its digest. A rule that is always met makes that hold every frame."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.toml").write_text("[[rule]]\nname = 'always'\nat_most = 1000")
        subprocess.run([*SURVEIL, "scan", clip, "--no-overlay"], cwd=folder, check=True, capture_output=True)
        started = time.perf_counter()
        digest = "digest", "--rule", "always", "--blur", "--out", "digest.mp4"
        subprocess.run([*SURVEIL, *digest], cwd=folder, check=True, capture_output=True)
        print(f"{clip.name}: blurred in {time.perf_counter() - started:.0f} s")
        for before, after in zip(
            VideoFile(clip).frames(), VideoFile(Path(folder, "digest.mp4")).frames(), strict=True
        ):
            yield before.picture.bgr(), cv2.resize(after.picture.bgr(), before.picture.layout.shown)


def scenes() -> None:
    hidden, shares = [], []
    for scene in load_scenes(SAMPLES / "scenes"):
        if scene.labels is None or not scene.video:
            continue
        own = []
        for number, (_, image) in enumerate(blurred(scene.video)):
            cover = np.abs(image - np.array(COVER)).max(axis=2) <= CODING_ERROR
            own.append(cover.mean())
            tops = scene.labels[(scene.labels[:, 0] == number) & (scene.labels[:, 6] > 0), 2:6] * (
                1,
                1,
                1,
                0.2,
            )
            for x, y, w, h in boxes.clip(tops, *image.shape[1::-1]).round().astype(int):
                hidden += [cover[y : y + h, x : x + w].mean() >= WHOLLY] if w and h else []
        shares.append(np.mean(own))
    verdict(
        "boxes with their top fifth hidden",
        f"{np.mean(hidden):.2%} of {len(hidden)}",
        "99.5%",
        np.mean(hidden) >= 0.995,
    )
    each = ", ".join(f"{share:.0%}" for share in shares)
    verdict("of the picture hidden", f"{np.mean(shares):.0%} ({each})", "under 50%", np.mean(shares) < 0.5)


def doorway() -> None:
    yunet, left = DetectorSpec("yunet", SAMPLES.parent / "peers/yunet_n.onnx").build(), []
    for before, after in blurred(SAMPLES / "doorway.mp4"):
        left += centre_fit(yunet.detect(after).boxes, yunet.detect(before).boxes).any(axis=0).tolist()
    verdict(
        "YuNet-n's faces that it still finds",
        f"{sum(left)} of {len(left)}",
        "under 0.5%",
        np.mean(left) < 0.005,
    )


if __name__ == "__main__":
    scenes()
    doorway()
