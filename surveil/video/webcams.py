"""Finds each system's webcams, and the settings with which FFmpeg opens them. See ffmpeg-devices(1)."""

import itertools
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import av
import av.device

from surveil.errors import InputError
from surveil.video.ffmpeg import open_input

V4L_DEVICES = Path("/sys/class/video4linux")
MAC_SIZES = ("1280x720", "640x480", "1920x1080")
MAC_RATES = ("30", "25", "29.97", "24", "20", "15", "60", "10")
MAC_REFUSED = (
    "macOS refused it. Allow this terminal under Privacy & Security > Camera; if it is allowed, "
    "the webcam lacks this webcam_size or webcam_fps"
)


class Webcam(NamedTuple):
    name: str
    target: str


def library() -> str:
    return {"darwin": "avfoundation", "win32": "dshow"}.get(sys.platform, "v4l2")


def webcams() -> list[Webcam]:
    """In the order of their numbers."""
    if library() == "v4l2":
        # Each has a second node for its metadata, which FFmpeg lists like the first.
        nodes = sorted(V4L_DEVICES.glob("video*"), key=lambda node: int(node.name.removeprefix("video")))
        firsts = [node for node in nodes if (node / "index").read_text().strip() == "0"]
        return [
            Webcam((node / "name").read_text("utf-8", "replace").strip(), f"/dev/{node.name}")
            for node in firsts
        ]
    if library() == "dshow":
        return _dshow_webcams()
    # AVFoundation numbers the screens after the cameras, and FFmpeg names them "Capture screen N".
    devices = [
        each for each in av.device.enumerate_input_devices("avfoundation") if "video" in each.media_types
    ]
    cameras = [each for each in devices if not each.description.startswith("Capture screen")]
    return [Webcam(each.description, f"{number}:none") for number, each in enumerate(cameras)]


def webcam_target(source: str) -> str:
    if not source.isdigit() and library() == "v4l2":
        return source
    if not source.isdigit() or int(source) >= len(found := webcams()):
        raise InputError("no such device")
    return found[int(source)].target


def webcam_attempts(asked: dict[str, str]) -> list[dict[str, str]]:
    """The options to try in turn.

    Raw video over USB 2 is 10 frames a second at 720p, so MJPEG comes first.
    """
    if library() == "avfoundation":
        # Without a size it takes the last that the device lists. A rate must be one of the device's exactly.
        sizes = [asked["video_size"]] if "video_size" in asked else MAC_SIZES
        rates = [asked["framerate"]] if "framerate" in asked else MAC_RATES
        tries = [{"video_size": size, "framerate": rate} for size, rate in itertools.product(sizes, rates)]
        return tries + [asked | {"framerate": rate} for rate in rates if "video_size" not in asked]
    return [asked | {"input_format": "mjpeg"}, asked] if library() == "v4l2" else [asked]


def _dshow_webcams() -> list[Webcam]:
    """From FFmpeg's log. Its proper listing fails as a whole where there is no audio input."""
    level = av.logging.get_level()
    av.logging.set_level(av.logging.INFO)
    try:
        with av.logging.Capture() as lines, suppress(av.FFmpegError):  # It always ends with an error.
            open_input("dummy", format="dshow", container_options={"list_devices": "true"})
    finally:
        av.logging.set_level(level)
    listed = re.findall(
        r'"(.*)" \(.*video.*\)\s*Alternative name "(.*)"', "".join(text for *_, text in lines)
    )
    return [Webcam(name, f"video={unique}") for name, unique in listed]
