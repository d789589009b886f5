"""Compiles kernels with Numba and keeps them between runs. Importing this module is cheap."""

import contextlib
import functools
import hashlib
import logging
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import platformdirs

from surveil.detectors.spec import DetectorSpec

log = logging.getLogger(__name__)


@functools.cache
def cache_folder() -> Path:
    """Named after every kernel's source, because Numba misses a change to a callee in another file."""
    digest = hashlib.sha256(str(Path(__file__).parent).encode())
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        source = path.read_bytes()
        if re.search(rb"\n@(kernel|inner|inlined|intrinsic)", source):
            digest.update(source)
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("surveil")
    return Path(root) / f"kernels-{digest.hexdigest()[:12]}"


def announce_compiling(spec: DetectorSpec) -> None:
    """Unless this detector has been compiled before, and so will start at once."""
    kernels = "heads" if spec.kind == "head" else "faces"  # The person detector runs the face detector's.
    if spec.entry.shipped and not any(cache_folder().glob(f"{kernels}_*/*.nbc")):
        log.warning(
            "Compiling the detector for this CPU. That takes a quarter of a minute, on the first run only."
        )


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    import numba

    config: Any = numba.config
    compiled = numba.njit(function, nogil=True, error_model="numpy")
    others_folder, config.CACHE_DIR = config.CACHE_DIR, str(cache_folder())
    # Numba raises where no folder is writable; then each start compiles anew.
    with contextlib.suppress(RuntimeError):
        compiled.enable_caching()
    config.CACHE_DIR = others_folder
    return compiled


def inner(function: Callable[..., Any], inline: bool = False) -> Callable[..., Any]:
    """A part of a kernel. With no way in from Python, it compiles sooner."""
    import numba

    options: Any = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": not inline}
    return numba.njit(forceinline=inline, error_model="numpy", **options)(function)


inlined = functools.partial(inner, inline=True)
"""For a piece of an inner loop."""
