"""Where a live source is, and how FFmpeg opens it."""

import errno
import hashlib
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import av
from av.container import InputContainer

from surveil.config.settings import WEBCAM, Camera
from surveil.core.limits import MAX_FRAME_INTERVAL_S
from surveil.core.secrets import (
    AMBIGUOUS_HOST,
    expand,
    has_ambiguous_host,
    host_of,
    public_address,
    scheme_of,
    split_authority,
    with_login,
)
from surveil.errors import InputError, UsageError
from surveil.video.challenge import wants_sha256
from surveil.video.ffmpeg import open_input
from surveil.video.limits import VIDEO
from surveil.video.tls import tls_attempts, untrusted
from surveil.video.view import AS_IT_IS, View
from surveil.video.webcams import MAC_REFUSED, library, webcam_attempts, webcam_target

OPEN_TIMEOUT_S = 20.0  # Opening reads a slow camera's first frames. FFmpeg gives up on connecting after 5 s.
READ_TIMEOUT_S = MAX_FRAME_INTERVAL_S + 1
SCHEMES = ("rtsp", "rtsps", "http", "https", "rtmp", "rtmps", "srt", "udp", "tcp")
SECURE = ("rtsps", "https", "rtmps")

NO_WEBCAM = (
    "Check that it is plugged in and that no other program has it, or try the next one (surveil watch 1), "
    "a network camera (surveil watch rtsp://...), a file (surveil watch clip.mp4) or surveil demo."
)
WRONG_PASSWORD = "wrong or missing user name or password"
STALLED = "no picture arrives (timed out)"
NOT_VIDEO = "what arrives is not video: check the address"
SHA_DIGEST = (
    "it wants SHA-256 digest authentication, which FFmpeg lacks. In its settings, set the digest to MD5"
)
REASONS: dict[type[Exception], str] = {
    av.error.HTTPUnauthorizedError: WRONG_PASSWORD,
    av.error.HTTPForbiddenError: "access refused: check the user name and password, and that user's rights",
    av.error.HTTPNotFoundError: "no stream at that path",
    av.error.HTTPBadRequestError: "the camera refused the request: check the path",
    av.error.ExitError: STALLED,
    av.error.InvalidDataError: NOT_VIDEO,
    av.error.ArgumentError: "it cannot be opened with these settings, or is a playlist over https",
    FileNotFoundError: "no such device",
    PermissionError: "permission denied: let this user or terminal use the camera",
    av.error.HTTPServerError: "the camera reports an error of its own, perhaps too many viewers",
    TimeoutError: "no answer: check the address, and that the camera is on",
    ConnectionRefusedError: "connection refused: check the address and port",
}


def is_unmeasured_end(error: Exception) -> bool:
    """FFmpeg takes the end of an HTTP answer that has no Content-Length for an I/O error."""
    return isinstance(error, OSError) and error.errno == errno.EIO


def reason(error: Exception) -> str:
    """Why a source failed. PyAV's own text holds the whole address, so only `strerror` is ever used."""
    if isinstance(error, InputError):
        return str(error).rstrip(".")
    known = (text for kind, text in REASONS.items() if isinstance(error, kind))
    return next(known, str(getattr(error, "strerror", None) or type(error).__name__).lower())


@dataclass(frozen=True)
class Address:
    kind: Literal["webcam", "stream", "file"]
    label: str
    """Safe to show."""
    target: str = field(repr=False)
    options: dict[str, str] = field(default_factory=dict)
    loop: bool = False
    certificate: Path | None = None
    view: View = AS_IT_IS

    @classmethod
    def of(cls, camera: Camera) -> Address:
        return replace(cls._of(camera), view=View(rotate=camera.rotate))

    @classmethod
    def _of(cls, camera: Camera) -> Address:
        source = expand(camera.source.get_secret_value(), f"{camera.name}: source").strip()
        if scheme_of(source):
            return cls._stream(source, camera)
        if WEBCAM.fullmatch(source):
            options = {"video_size": camera.webcam_size, "framerate": camera.webcam_fps}
            return cls("webcam", f"webcam {source}", source, {k: str(v) for k, v in options.items() if v})
        # A missing video file is an outage, since its disk may be mounted later. Any other missing path
        # could be an address with a secret in it.
        is_video_path = VIDEO.fullmatch(Path(source).suffix.lower()) and public_address(source) == source
        if not is_video_path and not os.path.lexists(source):
            raise UsageError(
                f"{camera.name}: the source is neither an existing file nor an address with a scheme. "
                "Start an address with rtsp:// or http://, or check the path or camera name."
            )
        return cls("file", Path(source).name, source, loop=camera.loop)

    @classmethod
    def _stream(cls, source: str, camera: Camera) -> Address:
        scheme, rest = scheme_of(source), source.partition("://")[2]
        if scheme not in SCHEMES:
            raise UsageError(f"{camera.name}: cannot watch {scheme}://. Use one of {', '.join(SCHEMES)}.")
        if scheme == "srt" and not _has_srt():
            raise UsageError(
                f"{camera.name}: this build of PyAV has no SRT; its wheels lack it. Use the camera's rtsp:// "
                "address, or relay the stream with a program such as MediaMTX."
            )
        if has_ambiguous_host(source):
            raise UsageError(f"{camera.name}: {AMBIGUOUS_HOST}. Or set password in [[camera]].")
        if not host_of(f"{scheme}://{split_authority(source)[0]}"):
            raise UsageError(
                f"{camera.name}: the address has no proper host and port. If its password holds / ? or #, "
                "write them as %2F %3F %23, or give it as password in [[camera]]."
            )
        username = camera.username and expand(camera.username, f"{camera.name}: username", allow_empty=True)
        password = camera.password and expand(
            camera.password.get_secret_value(), f"{camera.name}: password", allow_empty=True
        )
        # Probing for the rate would hold back the first seconds, and frames carry their own times.
        options = {"fpsprobesize": "0", "analyzeduration": "1000000"}
        if scheme in ("rtsp", "rtsps"):
            options |= {"rtsp_transport": camera.transport, "allowed_media_types": "video"}
        if scheme == "https":  # FFmpeg 9 ignores ca_file for a playlist's segments, and accepts http ones.
            options["format_whitelist"] = ",".join(av.formats_available - {"hls", "dash"})
        tls_attempts(camera.certificate)  # A bad file is told at the start.
        target = with_login(f"{scheme}://{rest}", username, password or None)
        return cls(
            "stream",
            _label(source),
            target,
            options,
            certificate=camera.certificate,
        )

    def open(self) -> InputContainer:
        """For a webcam or a stream. Reading from it times out, so that a stall is noticed."""
        if self.kind == "webcam":
            return self._open_webcam()
        for tls in tls_attempts(self.certificate):
            try:
                return self._open_stream(self.options | tls)
            except av.error.HTTPUnauthorizedError:
                raise InputError(SHA_DIGEST if wants_sha256(self.target) else WRONG_PASSWORD) from None
            except OSError as error:
                # FFmpeg has no error of its own for a failed handshake.
                if error.errno != errno.EIO or scheme_of(self.target) not in SECURE:
                    raise
        raise InputError(untrusted(self.certificate))

    def describe_error(self, error: Exception) -> str:
        """Return the cause of `error` without a file's path, since it is stored, published and reported."""
        cause = reason(error)
        return cause.removeprefix(f"{Path(self.target)}: ") if self.kind == "file" else cause

    @property
    def is_http(self) -> bool:
        return scheme_of(self.target) in ("http", "https")

    def _open_stream(self, options: dict[str, str]) -> InputContainer:
        try:
            container = _open(self.target, None, options)
            if not self.is_http or container.format.name not in ("mpjpeg", "image2") or _has_size(container):
                return container
            container.close()
        except av.FFmpegError as error:
            is_garbled = isinstance(error, av.error.InvalidDataError | av.error.EOFError)
            if not (self.is_http and (is_garbled or is_unmeasured_end(error))):
                raise
        # MJPEG whose first boundary is missing is still a row of JPEG pictures.
        if not _has_size(container := _open(self.target, "mjpeg", options)):
            container.close()
            raise InputError(NOT_VIDEO)
        return container

    def _open_webcam(self) -> InputContainer:
        target, (*others, last) = webcam_target(self.target), webcam_attempts(self.options)
        for options in others:
            with suppress(av.FFmpegError):
                return _open(target, library(), options)
        try:
            return _open(target, library(), last)
        except OSError as error:
            # AVFoundation gives this one error for a denied permission and for a mode that the device lacks.
            raise InputError(
                MAC_REFUSED if library() == "avfoundation" and error.errno == errno.EIO else reason(error)
            ) from None


def _label(source: str) -> str:
    """The host, and a digest of what tells its channels apart.

    A secret can be neither read nor tried from it.
    """
    host, path = host_of(source) or "camera", re.sub(r"^\w+://(?:[^/]*@)?[^/?#]*", "", source)
    path = re.sub(
        r"(?i)(user|usr|pass|pwd|pas\b|token|auth|(?<!stream)key|secret|account)\w*=[^&/]*?(?=[&/]|[_;]\w+=|$)",
        "",
        path,
    )
    if not (channel := path.strip("/?&")):
        return host
    digest = hashlib.scrypt(os.fsencode(channel), salt=host.encode(), n=1 << 14, r=8, p=1, dklen=3)
    return f"{host}~{digest.hex()}"


def _open(target: str, form: str | None, options: dict[str, str]) -> InputContainer:
    # To fill in missing times, FFmpeg would hold packets back.
    options = {"fflags": "-genpts", **options}
    return open_input(
        target, format=form, container_options=options, timeout=(OPEN_TIMEOUT_S, READ_TIMEOUT_S)
    )


def _has_size(container: InputContainer) -> bool:
    return any(stream.codec_context and stream.codec_context.width for stream in container.streams.video)


def _has_srt() -> bool:
    """With no host, nothing is sent."""
    try:
        open_input("srt://").close()
    except av.FFmpegError as error:
        return not isinstance(error, av.error.ProtocolNotFoundError)
    return True
