"""Stand-ins for each system's webcams, which behave as FFmpeg's source has it."""

import threading
from contextlib import closing, suppress

import av
import pytest
from av.device import DeviceInfo
from standin import visitor, write_clip

from surveil.errors import InputError
from surveil.video import cameras, webcams
from surveil.video.cameras import Address
from surveil.video.chunks import CameraChunks
from surveil.video.live_clock import WatchClock


class Borrowed:
    """A v4l2 packet borrows the device's buffer, and gives it back when it is freed."""

    def __init__(self, packet, device):
        self._packet, self._device = packet, device
        device.lent += 1

    def __getattr__(self, name):
        return getattr(self._packet, name)

    def __bytes__(self):
        return bytes(self._packet)

    def __del__(self):
        self._device.lent -= 1


class Device:
    """Like PyAV's, its `demux` holds the last packet for as long as it is suspended."""

    def __init__(self, path):
        self._file, self.lent = av.open(path), 0
        self.streams, self.format = self._file.streams, self._file.format

    def demux(self):
        for real in self._file.demux():
            packet = Borrowed(real, self)
            yield packet

    def close(self):
        self.lent_at_close = self.lent


@pytest.mark.parametrize("ending", ["stopped", "abandoned", "unplugged"])
def test_no_packet_outlives_the_device(tmp_path, monkeypatch, ending):
    device, over = Device(str(write_clip(tmp_path / "a.mp4", visitor(), 1))), threading.Event()
    monkeypatch.setattr(Address, "open", lambda _: device)
    with (
        suppress(InputError),
        closing(CameraChunks(Address("webcam", "", "0"), WatchClock(), over)) as source,
    ):
        chunks = iter(source)
        for chunk in chunks:
            assert chunk.data
            if ending == "abandoned":
                break
            if ending == "stopped":
                over.set()
    assert device.lent_at_close == 0


def opened(monkeypatch, number, accepts, error=av.error.ArgumentError(22, "Invalid argument"), **options):  # noqa: B008
    """The target and options with which a device that `accepts` only some is opened."""

    def open_input(target, container_options, **_):
        if not accepts(container_options):
            raise error
        return target, {key: value for key, value in container_options.items() if key != "fflags"}

    monkeypatch.setattr(cameras, "open_input", open_input)
    return Address("webcam", "", str(number), options).open()


def test_on_linux_metadata_nodes_are_no_webcams_and_mjpeg_comes_first(tmp_path, monkeypatch):
    for node, index in {0: 0, 1: 1, 2: 0, 3: 1, 10: 0}.items():
        (tmp_path / f"video{node}").mkdir()
        (tmp_path / f"video{node}/index").write_text(f"{index}\n")
        (tmp_path / f"video{node}/name").write_text("Webcam\n")
    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.setattr(webcams, "V4L_DEVICES", tmp_path)
    assert opened(monkeypatch, 1, lambda _: True) == ("/dev/video2", {"input_format": "mjpeg"})
    assert opened(monkeypatch, 2, lambda options: "input_format" not in options) == ("/dev/video10", {})
    with pytest.raises(InputError, match="no such device"):
        opened(monkeypatch, 3, lambda _: True)


def test_on_macos_a_mode_is_found_a_refusal_is_explained_and_a_number_is_never_a_screen(monkeypatch):
    devices = [
        DeviceInfo(str(n), name, False, ["video"]) for n, name in enumerate(["FaceTime", "Capture screen 0"])
    ]
    monkeypatch.setattr("sys.platform", "darwin")
    monkeypatch.setattr("av.device.enumerate_input_devices", lambda _: devices)
    refused, mode = (
        type("EIO", (av.FFmpegError, OSError), {})(5, "Input/output error"),
        {"video_size": "640x480", "framerate": "15"},
    )
    assert opened(monkeypatch, 0, lambda options: mode.items() <= options.items(), refused) == (
        "0:none",
        mode,
    )
    with pytest.raises(InputError, match="Privacy & Security"):
        opened(monkeypatch, 0, lambda _: False, refused)
    with pytest.raises(InputError, match="no such device"):
        opened(monkeypatch, 1, lambda _: True)


def test_on_windows_webcams_are_listed_without_any_audio_input(monkeypatch):
    def list_devices(*_, **__):
        for text in ['"Cam (1)"', " (video", ")", "\n", '  Alternative name "@device_pnp_1"\n']:
            av.logging.log(av.logging.INFO, "dshow", text)
        av.logging.log(av.logging.ERROR, "dshow", "Could not enumerate audio only devices (or none found).\n")
        raise av.error.ExitError(1414092869, "Immediate exit requested")

    monkeypatch.setattr("sys.platform", "win32")
    monkeypatch.setattr(webcams, "open_input", list_devices)
    assert opened(monkeypatch, 0, lambda _: True) == ("video=@device_pnp_1", {})
