"""Shows HDR pictures (ITU-R BT.2100) in ordinary colours."""

import functools

import cv2
import numpy as np

from surveil.core.arrays import Array, Image

PQ, HLG = 16, 18  # As FFmpeg numbers transfer characteristics.
TRANSFERS = (PQ, HLG)
WHITE_NITS, PEAK_NITS = 100, 1000
KNEE = 0.7  # Light is kept up to this share of white. All that is brighter shares the rest.
TO_BT709 = np.array(
    [[1.1187, -0.1006, -0.0182], [-0.0083, 1.1329, -0.1246], [-0.0728, -0.5876, 1.6605]]
)  # BGR.


def to_sdr(image: Image, transfer: int) -> Image:
    light: Array = cv2.transform(cv2.LUT(image, _to_light(transfer)), TO_BT709)
    return _to_signal().take(light)


@functools.cache
def _to_light(transfer: int) -> Array:
    """In 16 bits, up to the peak."""
    signal = np.linspace(0, 1, 256)
    if transfer == PQ:
        root = signal ** (1 / 78.84375)
        nits = 10000 * (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (
            1 / 0.1593017578125
        )
    else:
        scene = np.where(
            signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        )
        nits = PEAK_NITS * scene**1.2
    return np.rint(np.minimum(nits / PEAK_NITS, 1) * 65535).astype(np.uint16)


@functools.cache
def _to_signal() -> Array:
    light = np.linspace(0, PEAK_NITS / WHITE_NITS, 65536)
    over = np.maximum(light - KNEE, 0) / (1 - KNEE)
    return np.rint(255 * (np.minimum(light, KNEE) + (1 - KNEE) * over / (1 + over)) ** (1 / 2.4)).astype(
        np.uint8
    )
