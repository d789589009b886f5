"""Files as recorders and phones write them, made with the ffmpeg program and compared with what it shows."""

import struct
import subprocess
import zlib
from datetime import UTC, datetime
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image as Pillow
from standin import paint, visitor, write_clip

from surveil.errors import InputError
from surveil.video.clock import SECOND, Clock, Extent
from surveil.video.picture import Picture
from surveil.video.reader import VideoFile
from surveil.video.stills import read_picture
from surveil.video.view import View

X264 = "-c:v libx264 -preset veryfast -g 25 -threads 1"


@pytest.fixture(scope="module")
def make(ffmpeg, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reader")

    def make(name, arguments):
        subprocess.run(
            [ffmpeg, "-v", "error", "-y", *arguments.split(), f"file:{name}"], cwd=folder, check=True
        )
        return folder / name

    make("base.mp4", f"-f lavfi -i testsrc2=s=160x120:r=25:d=4 {X264} -pix_fmt yuv420p -movflags faststart")
    make("long.mp4", "-stream_loop 9 -i base.mp4 -c copy")
    return make


def read(path, *span, **settings):
    extent = Extent()
    return list(VideoFile(path, **settings).frames(*span, extent=extent)), extent


def times(frames):
    return [frame.time_s for frame in frames]


WHOLE = {
    "rot90.mp4": ("-c copy -metadata:s:v rotate=90", None),
    "rot180.mp4": ("-c copy -metadata:s:v rotate=180", None),
    "rot270.mp4": ("-c copy -metadata:s:v rotate=270", None),
    "start100.ts": ("-c copy -output_ts_offset 100", (160, 120)),
    "start100.mkv": ("-c copy -output_ts_offset 100", (160, 120)),
    "raw.h264": ("-c copy", (160, 120)),
    "b-frames.avi": (X264, (160, 120)),
    "10bit.mp4": (f"{X264} -pix_fmt yuv420p10le", (160, 120)),
    "grey.mkv": ("-c:v ffv1 -pix_fmt gray", (160, 120)),
    "rgb.avi": ("-c:v rawvideo -pix_fmt bgr24", (160, 120)),
    "full-range.avi": ("-c:v mjpeg -q:v 2 -pix_fmt yuvj420p", (160, 120)),
    "mjpeg422.avi": ("-c:v mjpeg -q:v 2 -pix_fmt yuvj422p", (160, 120)),
    "bt709.mp4": (f"{X264} -vf scale=out_color_matrix=bt709 -colorspace bt709", (160, 120)),
    "odd.mkv": ("-vf scale=161:121,setsar=1 -c:v ffv1", (161, 121)),
    "wide-pixels.mp4": (f"-vf scale=80:120,setsar=2 {X264}", (160, 120)),
    "cam:1 %d 門.mp4": ("-c copy", (160, 120)),
}


@pytest.mark.parametrize("name", WHOLE)
def test_a_sound_file_is_read_as_a_player_shows_it(make, name):
    arguments, size = WHOLE[name]
    path = make("plain" + name[name.rindex(".") :], f"-i base.mp4 {arguments}")
    if name.startswith("rot") and read(path)[0][0].picture.layout.turn == (False, False, False):
        make(path.name, f"-display_rotation {name[3:-4]} -i base.mp4 -c copy")  # FFmpeg 6 and later.
    scale = f"-vf scale={size[0]}:{size[1]}" if size else ""
    shown = read_picture(make("shown.png", f"-i {path.name} -frames:v 1 {scale} -pix_fmt rgb24"))
    frames, extent = read(path.replace(path.with_name(name)))
    assert times(frames) == pytest.approx(np.arange(100) / 25)
    assert extent == Extent(end_s=4.0)
    assert frames[0].picture.bgr().shape == shown.shape
    assert np.abs(frames[0].picture.bgr().astype(int) - shown).mean() < 5


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_a_variable_rate_has_true_times_and_is_no_damage(make, suffix):
    frames, extent = read(
        make(f"vfr.{suffix}", f"-i base.mp4 -vf select=lt(n\\,50)+not(mod(n\\,5)) -vsync vfr {X264}")
    )
    assert times(frames) == pytest.approx([n / 25 for n in range(100) if n < 50 or n % 5 == 0])
    assert not extent.lost


def joined(make, name, *parts):
    data = b"".join(make("part.ts", part).read_bytes() for part in parts)
    path = make(name, "-i base.mp4 -c copy")
    path.write_bytes(data)
    return path


def test_joined_recordings_run_on_through_a_new_clock_and_size(make):
    frames, extent = read(joined(make, "joined.ts", "-i base.mp4 -c copy", f"-i base.mp4 -s 320x240 {X264}"))
    assert times(frames) == pytest.approx(np.arange(200) / 25)
    assert [frame.picture.width for frame in frames] == [160] * 100 + [320] * 100
    assert not extent.lost


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
@pytest.mark.parametrize("harm", ["cut", "overwritten"])
def test_damage_is_located_and_the_rest_is_read(make, suffix, harm):
    path = make(f"{harm}.{suffix}", "-i base.mp4 -c copy -movflags faststart")
    data = bytearray(path.read_bytes())
    at, length = len(data) * 2 // 5, len(data) // 20
    data[at:] = b"" if harm == "cut" else b"\xff" * length + data[at + length :]
    path.write_bytes(data)
    frames, extent = read(path)
    assert extent.lost and 0.9 < extent.lost[0][0] < 2
    assert 30 < len(frames) < 100
    if harm == "overwritten":
        assert times(frames)[-50:] == pytest.approx(np.arange(50, 100) / 25)


LONG = {
    "span.mp4": "-c copy",
    "span.mkv": "-c copy",
    "span.ts": "-c copy",
    "span.h264": "-c copy",
    "span.avi": X264,
    "open-gop.mp4": f"{X264} -x264-params open-gop=1:b-adapt=0",
    "span.mpg": "-c:v mpeg2video -bf 2",
    "clock-restarts.ts": None,
}


@pytest.mark.parametrize("name", LONG)
def test_a_span_is_the_same_as_that_part_of_the_whole(make, name):
    path = (
        make(name, f"-i long.mp4 {LONG[name]}")
        if LONG[name]
        else joined(make, name, *["-i long.mp4 -t 16 -c copy"] * 3)
    )
    video = VideoFile(path)
    whole = [frame for frame in video.frames() if 33.3 <= frame.time_s < 35]
    for part in (list(video.frames(33.3, 35)), read(path, 33.3, 35)[0]):
        assert [(f.number, f.time_s) for f in part] == [(f.number, f.time_s) for f in whole] != []
        assert (part[0].picture.bgr() == whole[0].picture.bgr()).all()


def test_interlaced_motion_shows_no_combs(make):
    path = make(
        "i.mp4", f"-i base.mp4 -vf geq=lum=16+200*mod(Y\\,2):cb=128:cr=128 -flags +ilme+ildct -t 0.2 {X264}"
    )
    assert np.ptp(read(path)[0][0].picture.bgr()[:-1]) < 20


def test_aspect_mends_a_squeezed_picture(make):
    picture = VideoFile(make("squeezed.mp4", "-i base.mp4 -c copy"), View(Fraction(16, 9))).picture_at()
    assert picture.bgr().shape == (120, 213, 3)


@pytest.mark.parametrize(
    ("tag", "start"),
    [
        ("2026-03-01T14:30:00Z", datetime(2026, 3, 1, 14, 30, tzinfo=UTC)),
        ("1970-01-01T00:00:05Z", None),
        (None, None),
    ],
)
def test_the_start_comes_from_metadata_or_stays_unknown(tmp_path, tag, start):
    path = write_clip(tmp_path / "a.mp4", visitor(), 0.2, metadata={"creation_time": tag} if tag else {})
    assert getattr(VideoFile(path).start, "time", None) == start


def giant_png(path, side):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    path.write_bytes(
        b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(99))) + chunk(b"IEND", b"")
    )
    return path


def test_unusable_files_name_their_cause(make, tmp_path):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "notes.txt").write_text("Camera 3 is out of order.\n" * 99)
    (tmp_path / "cut.mp4").write_bytes(make("no-index.mp4", "-i base.mp4 -c copy").read_bytes()[:9000])
    (tmp_path / "giant.y4m").write_bytes(b"YUV4MPEG2 W9000 H9000 F25:1 C420\nFRAME\n")
    causes = {
        tmp_path / "gone.mp4": "no such file",
        tmp_path / "empty.mp4": "is empty",
        tmp_path / "notes.txt": "not video",
        tmp_path / "cut.mp4": "cut off",
        tmp_path / "giant.y4m": "64 megapixels",
        giant_png(tmp_path / "giant.png", 9000): "64 megapixels",
        make("sound.m4a", "-f lavfi -i sine=d=0.2"): "only sound",
    }
    for path, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            read(path)


@pytest.mark.parametrize(
    ("name", "frames", "size"),
    [
        ("streamio_sideways_movie.mov", 25, (480, 640)),
        ("streamio_weird_aspect.small.mpg", 36, (501, 288)),
        ("mediabunny_sar_2x1.mp4", 150, (1280, 360)),
        ("mediabunny_no-initial-keyframe.ts", 15, (626, 352)),
        ("openh264_men_whisper.264", 9, (640, 320)),
    ],
)
def test_files_from_the_wild(shared, name, frames, size):
    sizes = [frame.picture.layout.shown for frame in VideoFile(shared / "video" / "formats" / name).frames()]
    assert sizes == [size] * frames


@pytest.mark.parametrize(
    ("stamps_ms", "times_ms"),
    [
        ([500, 540, 540, 620], [0, 40, 41, 120]),
        ([500, 540, 2500, 580, 2540, 2580], [0, 40, 2000, 2001, 2040, 2080]),
        ([500, None, 580], [0, 40, 80]),
        ([500, 540, 3_600_000, 3_600_040], [0, 40, 80, 120]),
    ],
)
def test_times_always_rise(stamps_ms, times_ms):
    clock, ms = Clock(SECOND // 25, broadcast=True), SECOND // 1000
    assert [clock.advance(stamp and stamp * ms, 0) // ms for stamp in stamps_ms] == times_ms


def test_a_jittery_stream_is_no_damage():
    clock, jitter = Clock(SECOND // 25, broadcast=True), np.random.default_rng(0).integers(0, 19_000_000, 999)
    for number, late in enumerate(jitter.tolist()):
        clock.advance(number * SECOND // 25 + late, 0)
    assert not clock.lost


def test_stills_are_read_as_a_viewer_shows_them(tmp_path):
    bgr = paint([(8, 8, 16)], (64, 48))
    grey, exif = Pillow.fromarray(bgr[..., 0]), Pillow.Exif()
    exif[0x0112] = 6
    grey.transpose(Pillow.Transpose.ROTATE_90).convert("RGB").save(
        tmp_path / "turned.jpg", exif=exif, quality=95
    )
    grey.save(tmp_path / "grey.png")
    grey.convert("CMYK").save(tmp_path / "cmyk.tif")
    Pillow.fromarray(bgr[..., 0].astype(np.uint16) * 257).save(tmp_path / "deep 門.png")
    Pillow.fromarray(np.dstack([np.full_like(bgr, 60), 255 * (bgr[..., 0] == 60)]).astype(np.uint8)).save(
        tmp_path / "clear.png"
    )
    for path in tmp_path.iterdir():
        assert np.abs(read_picture(path).astype(int) - bgr).max() <= 6, path.name


@pytest.mark.parametrize("side", [9000, 30000])
def test_a_giant_still_is_refused(tmp_path, side):
    with pytest.raises(InputError, match="64 megapixels"):
        read_picture(giant_png(tmp_path / "giant.png", side))


def test_metadata_that_is_not_utf8_does_no_harm(tmp_path):
    path = write_clip(tmp_path / "a.mkv", visitor(), 0.2, metadata={"title": "marker"})
    path.write_bytes(path.read_bytes().replace(b"marker", b"caf\xe9\xff\xfe"))
    assert len(list(VideoFile(path).frames())) == 2


@given(
    st.integers(0, 150),
    st.integers(0, 110),
    st.integers(1, 10),
    st.integers(1, 10),
    st.sampled_from([0, 180]),
)
def test_a_part_of_a_picture_is_that_part_of_the_whole(x, y, w, h, rotate):
    noise = np.random.default_rng(0).integers(0, 256, (120, 160, 3), np.uint8)
    picture = Picture.from_bgr(noise, View(rotate=rotate))
    assert np.abs(picture.part(x, y, w, h).astype(int) - picture.bgr()[y : y + h, x : x + w]).max() <= 3
