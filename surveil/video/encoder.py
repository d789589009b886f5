"""Writes pictures as an H.264 MP4 that a browser plays."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import cv2
from av.container import OutputContainer
from av.video.reformatter import ColorRange
from av.video.stream import VideoStream

from surveil.core.arrays import Image

TIME_BASE = Fraction(1, 90000)
BT601 = 6  # AVCOL_SPC_SMPTE170M, which is how OpenCV converts. Untagged HD would be shown as BT.709.
# The cheapest preset, with the two tools that keep its files as small as the next one's.
X264 = {"preset": "ultrafast", "crf": "26", "g": "120", "x264-params": "cabac=1:deblock=0,0"}
FASTSTART = {"movflags": "+faststart"}


def fitted_size(width: int, height: int, max_height: int) -> tuple[int, int]:
    """No larger than 16:9 video of that height, lying or standing, with the even sides that H.264 needs."""
    scale = min(1, max_height / min(width, height), max_height * 16 / 9 / max(width, height))
    return max(round(width * scale / 2) * 2, 2), max(round(height * scale / 2) * 2, 2)


def fit(image: Image, max_height: int) -> Image:
    size = fitted_size(image.shape[1], image.shape[0], max_height)
    return image if size == image.shape[1::-1] else cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)


def scaled_into(image: Image, size: tuple[int, int]) -> Image:
    """It keeps its shape."""
    scale = min(size[0] / image.shape[1], size[1] / image.shape[0])
    fitting = [
        min(max(round(side * scale), 1), most) for side, most in zip(image.shape[1::-1], size, strict=True)
    ]
    return image if scale == 1 else cv2.resize(image, fitting, interpolation=cv2.INTER_LINEAR)


def padded(image: Image, size: tuple[int, int]) -> Image:
    across, down = size[0] - image.shape[1], size[1] - image.shape[0]
    edges = down // 2, down - down // 2, across // 2, across - across // 2
    return cv2.copyMakeBorder(image, *edges, cv2.BORDER_CONSTANT) if across or down else image


@contextmanager
def mp4_file(path: Path, muxing: Mapping[str, str]) -> Iterator[OutputContainer]:
    """Whatever goes wrong in writing it is an `OSError`."""
    try:
        with av.open(f"file:{path.absolute()}", "w", "mp4", container_options=dict(muxing)) as file:
            yield file
    except av.FFmpegError as error:
        raise OSError(error.errno, error.strerror) from None


@contextmanager
def video_writer(
    path: Path, muxing: Mapping[str, str] = FASTSTART, x264: Mapping[str, str] = X264
) -> Iterator[VideoWriter]:
    with mp4_file(path, muxing) as file:
        yield (writer := VideoWriter(file, x264))
        writer.finish()


class VideoWriter:
    """Times count from the first frame's. Its size, which must be even, is that of all: others get bars."""

    def __init__(self, file: OutputContainer, x264: Mapping[str, str]) -> None:
        self._file = file
        self._first: tuple[float, int, int] | None = None
        self._x264 = dict(x264)
        self._stream: VideoStream | None = None
        self._waiting: av.VideoFrame | None = None
        self._durations: dict[int | None, int] = {}
        self._duration = 3600

    def finish(self) -> None:
        self._encode_waiting()
        self._encode(None)

    def write(self, image: Image, time_s: float) -> None:
        first_s, height, width = self._first = self._first or (time_s, image.shape[0], image.shape[1])
        image = padded(scaled_into(image, (width, height)), (width, height))
        frame = av.VideoFrame.from_numpy_buffer(cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420), "yuv420p")  # type: ignore[arg-type]
        frame.pts, frame.time_base = round((time_s - first_s) / TIME_BASE), TIME_BASE
        if self._waiting is not None and self._waiting.pts is not None:
            self._duration = max(frame.pts - self._waiting.pts, 1)
            frame.pts = self._waiting.pts + self._duration
        self._encode_waiting()
        self._waiting = frame

    def _encode_waiting(self) -> None:
        """A frame waits for the next, which gives its duration; the first also gives the rate."""
        if (frame := self._waiting) is None:
            return
        if self._stream is None:
            rate = Fraction(min(max(round(1 / (self._duration * TIME_BASE)), 1), 120))
            stream = self._file.add_stream(
                "libx264", rate, self._x264, width=frame.width, height=frame.height
            )
            assert isinstance(stream, VideoStream)
            stream.time_base = stream.codec_context.time_base = TIME_BASE
            stream.codec_context.colorspace, stream.codec_context.color_range = BT601, ColorRange.MPEG
            # Threads that each take a frame are the faster kind, but they hold frames back.
            stream.codec_context.thread_type = "SLICE" if self._x264.get("tune") == "zerolatency" else "FRAME"
            self._stream = stream
        self._durations[frame.pts] = self._duration
        self._encode(frame)

    def _encode(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame) if self._stream else ():
            packet.duration = self._durations.pop(packet.pts, self._duration)
            self._file.mux(packet)
