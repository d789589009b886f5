"""A rough measure of skin tone: the individual typology angle of a face's middle. Shade also lowers it."""

import cv2
import numpy as np

from surveil.core.arrays import Array, Image


def typology_angles(image: Image, faces: Array) -> Array:
    """In degrees, for each box. The darker, the lower."""
    angles = np.empty(len(faces))
    for number, (x, y, w, h) in enumerate(faces.tolist()):
        middle = cv2.getRectSubPix(image, (int(w / 2) + 1, int(h / 4) + 1), (x + w / 2, y + 0.55 * h))
        light, _, yellow = np.median(
            cv2.cvtColor(middle.astype(np.float32) / 255, cv2.COLOR_BGR2Lab), axis=(0, 1)
        )
        angles[number] = np.degrees(np.arctan2(light - 50, max(yellow, 10)))
    return angles
