"""Leaving spare frames undecoded must change no frame's number or time, and no other frame's picture."""

import subprocess
from itertools import pairwise

import numpy as np
import pytest

from surveil.video.clock import Extent
from surveil.video.reader import VideoFile
from surveil.video.skipping import LONGEST_SKIP_S

X264 = "-c:v libx264 -preset veryfast -g 25 -threads 1 -x264-params b-adapt=0"
SKIPPING = {
    "a.mp4": X264,
    "a.mkv": X264,
    "late.ts": f"{X264} -output_ts_offset 100",
    "open.mp4": f"{X264}:open-gop=1",
    "long-runs.mp4": f"{X264}:bframes=12:b-pyramid=none",
    "hevc.mp4": "-c:v libx265 -preset ultrafast -x265-params keyint=25:log-level=none",
    "mpeg2.ts": "-c:v mpeg2video -bf 2",
}
WHOLE = {
    "camera.mp4": f"{X264}:bframes=0",
    "interlaced.ts": f"{X264}:interlaced=1",
    "slow.mp4": f"{X264} -r 5",
    "raw.h264": X264,
    "a.avi": X264,
}


def make(ffmpeg, path, options):
    source = "-v error -f lavfi -i testsrc2=s=160x128:r=25:d=6 -pix_fmt yuv420p"
    subprocess.run([ffmpeg, *source.split(), *options.split(), path], check=True)
    return VideoFile(path)


@pytest.mark.parametrize("name", SKIPPING | WHOLE)
@pytest.mark.parametrize("span", [(0, None), (2.03, 4.5)])
def test_stand_ins_keep_the_timeline(ffmpeg, tmp_path, name, span):
    video, extent = make(ffmpeg, tmp_path / name, (SKIPPING | WHOLE)[name]), Extent()
    whole, spared = list(video.frames(*span)), list(video.frames(*span, extent, lambda time_s: time_s < 4))
    assert [(each.number, each.time_s) for each in spared] == [(each.number, each.time_s) for each in whole]
    decoded = [(own, true) for own, true in zip(spared, whole, strict=True) if not own.stand_in]
    assert all(np.array_equal(own.picture.bgr(), true.picture.bgr()) for own, true in decoded)
    assert (len(decoded) < len(whole)) == (name in SKIPPING)
    assert not (spared[0].stand_in or spared[-1].stand_in or extent.lost)
    for (before, _), (after, _) in pairwise(decoded):
        skipped = [each.time_s for each in spared if before.time_s < each.time_s < after.time_s]
        assert all(time_s < min(4, before.time_s + LONGEST_SKIP_S) for time_s in skipped)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "late.ts"])
def test_damage_is_still_found(ffmpeg, tmp_path, name):
    data = bytearray(make(ffmpeg, path := tmp_path / name, SKIPPING[name]).path.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 6000] = bytes(6000)
    path.write_bytes(data)
    extents = Extent(), Extent()
    times = [
        [frame.time_s for frame in VideoFile(path).frames(0, None, extent, is_spare)]
        for extent, is_spare in zip(extents, (None, lambda _: True), strict=True)
    ]
    assert times[0] == times[1]
    whole, spared = (np.ravel(extent.lost)[[0, -1]] for extent in extents)
    assert spared == pytest.approx(whole, abs=2 * LONGEST_SKIP_S)
