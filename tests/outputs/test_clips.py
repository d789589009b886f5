import subprocess
from fractions import Fraction

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from standin import SquareFinder, SquareSpec, write_clip
from watching import played, square_times

from surveil.analysis.events import EventFinder
from surveil.analysis.tracking.faces import FaceTracker
from surveil.config.settings import EventSettings
from surveil.core.results import FrameResult, Look
from surveil.outputs.clips import cut_clips
from surveil.outputs.disk import DiskGuard
from surveil.outputs.snapshots import Snapshots
from surveil.pipeline.loop import Loop
from surveil.store.writing.index import Index, method_columns
from surveil.video.clip import file_clip
from surveil.video.live import Backlog
from surveil.video.live_clock import Offset, Stamper
from surveil.video.packets import TICK, Chunk, PacketRing
from surveil.video.reader import VideoFile
from surveil.video.view import View

COPY = ["-c", "copy"]
FORMATS = {
    "b-frames.mp4": (COPY, True),
    "a.mkv": (COPY, True),
    "late-clock.ts": ([*COPY, "-output_ts_offset", "5000"], True),
    "open-gop.mp4": (["-x264-params", "keyint=10:open-gop=1", "-preset", "veryfast"], True),
    "raw.h264": (COPY, False),
    "h264.avi": (["-preset", "veryfast"], False),
    "mpeg4.avi": (["-c:v", "mpeg4", "-q", "3"], False),
    "ten-bit.mkv": (["-pix_fmt", "yuv420p10le", "-preset", "ultrafast"], False),
    "prores.mov": (["-c:v", "prores"], False),
}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    square = lambda t: [(40, 40, 24)] * (17 <= t < 18)  # noqa: E731
    return write_clip(tmp_path_factory.mktemp("clips") / "a.mp4", square, 21, size=(160, 120))


def cut_clip(path, *span):
    (clip := file_clip(*span)).write(path)
    return clip.start_s


def convert(ffmpeg, source, path, options):
    subprocess.run([ffmpeg, "-v", "error", "-i", source, *options, path], check=True)
    return path


@pytest.mark.parametrize("name", FORMATS)
def test_a_clip_holds_its_span_at_the_time_that_it_claims(tmp_path, ffmpeg, source, name):
    options, copied = FORMATS[name]
    video, clip = VideoFile(convert(ffmpeg, source, tmp_path / name, options)), tmp_path / "clip.mp4"
    start_s = cut_clip(clip, video, 15.5, 19)
    frames = played(clip)
    assert (start_s < 15.5) == copied
    assert start_s + frames[-1][0] == pytest.approx(19, abs=0.45)
    assert start_s + np.array(square_times(frames)) == pytest.approx(np.arange(17, 18, 0.1), abs=0.02)


def test_a_clip_after_a_restart_of_the_clock(tmp_path, ffmpeg, source):
    part = convert(ffmpeg, source, tmp_path / "part.ts", COPY).read_bytes()
    (tmp_path / "twice.ts").write_bytes(part + part)
    start_s = cut_clip(tmp_path / "clip.mp4", VideoFile(tmp_path / "twice.ts"), 20, 40)
    assert start_s + square_times(played(tmp_path / "clip.mp4"))[0] == pytest.approx(38, abs=0.35)


def test_a_copy_keeps_rotation_and_takes_the_given_aspect(tmp_path, ffmpeg, source):
    turned = convert(ffmpeg, source, tmp_path / "turned.mp4", [*COPY, "-metadata:s:v", "rotate=90"])
    for video in (
        VideoFile(turned),
        VideoFile(source, View(Fraction(16, 9))),
        VideoFile(turned, View(rotate=90)),
        VideoFile(source, View(rotate=270)),
    ):
        cut_clip(tmp_path / "clip.mp4", video, 0, 1)
        assert np.array_equal(VideoFile(tmp_path / "clip.mp4").picture_at().bgr(), video.picture_at().bgr())


@pytest.mark.parametrize("frames_seen", ["all", "none", "resumed"])
def test_a_file_gets_its_clips_and_best_snapshots_however_it_was_scanned(tmp_path, frames_seen):
    largest_at_two = lambda t: [(100, 100, 40 if t == 2 else 24)] * (1 <= t < 4)  # noqa: E731
    path = write_clip(tmp_path / "a.mp4", largest_at_two, 5)
    with (
        Index(tmp_path / "out") as index,
        index.begin_file(path, "a", method_columns(SquareSpec(), EventSettings(), None)) as writer,
    ):
        disk, events = DiskGuard(tmp_path, 0), EventFinder(EventSettings())
        loop = Loop(FaceTracker("face"), events, [writer, Snapshots(writer, disk)])
        for frame in VideoFile(path).frames():
            found = SquareFinder().detect(frame.picture.bgr())
            result = FrameResult(
                frame.number, frame.time_s, 320, 240, found, np.ones(len(found), int), Look(0)
            )
            loop.write(result, None if frames_seen == "none" else frame)
            if frames_seen == "resumed" and frame.number == 25:
                loop.flush()
                writer.checkpoint(b"")
                loop = Loop(
                    FaceTracker("face"), events, [writer, Snapshots(writer, disk, writer.run.tracks())]
                )
        loop.finish()
        writer.checkpoint(b"")
        Snapshots(writer, disk).fill_in(VideoFile(path), writer.run.tracks())
        cut_clips(writer, VideoFile(path), disk, 3)
        [event], [track] = writer.run.events(), writer.run.tracks()
        assert len(square_times(played(index.folder / event.clip))) == 30
        snapshot = cv2.imread(str(index.folder / track.snapshot), cv2.IMREAD_GRAYSCALE)
    assert snapshot.shape == (80, 80)
    assert (snapshot > 200).mean() == pytest.approx(0.25, abs=0.02)


def chunk(number, gop=10):
    return Chunk(number / 10, number, number, number % gop == 0, bytes(100))


def test_the_ring_starts_at_a_keyframe_and_is_bounded():
    by_time, by_bytes = PacketRing(None, keep_s=2), PacketRing(None, keep_s=100, max_bytes=2500)
    for number in range(3, 96):
        by_time.add(chunk(number))
        by_bytes.add(chunk(number))
    assert [entry.pts for _, entry in by_time.since(0)] == list(range(70, 96))
    assert [entry.pts for _, entry in by_time.since(8.5)] == list(range(80, 96))
    assert [entry.pts for _, entry in by_bytes.after(0)] == list(range(80, 96))


def test_a_decoder_that_is_behind_skips_to_a_keyframe():
    backlog = Backlog()
    for number in range(83):
        backlog.put(chunk(number, gop=80), number / 10)
    assert len(backlog) == 3
    assert backlog.get(0) == (chunk(80, gop=80), 8.0, 80)


@given(st.lists(st.tuples(*[st.none() | st.integers(-(2**33), 2**33)] * 2)), st.booleans())
def test_any_timestamps_become_ones_that_a_muxer_takes(times, reorders):
    stamper = Stamper(reorders, 4)
    stamped = [stamper.stamp(pts, dts, 3000) for pts, dts in times]
    assert all(pts >= dts for pts, dts in stamped)
    assert all(np.diff([dts for _, dts in stamped]) > 0)


@pytest.mark.parametrize("pace", [0.99, 1.01])
def test_a_drifting_camera_stays_on_our_clock_through_jitter(pace):
    offset, jitter = Offset(), np.random.default_rng(0).uniform(0, 0.3, 6000) * (np.arange(6000) % 5 > 0)
    errors = [offset.place(round(n / 10 * pace / TICK), n / 10 + jitter[n]) - n / 10 for n in range(6000)]
    assert np.abs(errors).max() < 0.06
