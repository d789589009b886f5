"""Reads and writes still pictures."""

import os
import warnings
from datetime import datetime
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
from PIL import ExifTags, ImageOps, UnidentifiedImageError
from PIL import Image as Pillow

from surveil.core.arrays import Image
from surveil.errors import InputError
from surveil.video.limits import MAX_PIXELS, TOO_LARGE, check_readable

# Pillow would also hand PostScript to Ghostscript.
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF", "PPM", "JPEG2000")

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)


def read_picture(path: Path) -> Image:
    """As a viewer shows it, in 8-bit BGR: turned by its EXIF tag, on white where it is clear."""
    check_readable(path)
    try:
        with warnings.catch_warnings(action="ignore"), Pillow.open(path, formats=FORMATS) as picture:
            if picture.width * picture.height > MAX_PIXELS:
                raise InputError(f"{path}: {TOO_LARGE}")
            ImageOps.exif_transpose(picture, in_place=True)
            return np.asarray(cv2.cvtColor(np.asarray(_rgb(picture)), cv2.COLOR_RGB2BGR))
    except Pillow.DecompressionBombError as error:
        raise InputError(f"{path}: {TOO_LARGE}") from error
    except UnidentifiedImageError as error:
        raise InputError(
            f"{path}: this is not a picture that surveil reads. Use JPEG, PNG, WebP, HEIC, TIFF or BMP; "
            "for video, use `surveil scan`."
        ) from error
    except (OSError, EOFError, RuntimeError, SyntaxError, ValueError) as error:
        raise InputError(f"{path}: the picture is damaged or cut short. Copy or save it again.") from error


def taken_at(path: Path) -> datetime | None:
    """By its EXIF tag, which is local time."""
    try:
        with Pillow.open(path, formats=FORMATS) as picture:
            tag = picture.getexif().get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal]
        return datetime.strptime(tag, "%Y:%m:%d %H:%M:%S").astimezone()
    except OSError, KeyError, TypeError, ValueError, Pillow.DecompressionBombError:
        return None


def _rgb(picture: Pillow.Image) -> Pillow.Image:
    if picture.mode.startswith(("I", "F")):
        # Pillow would clip deep grey to 255 rather than scale it.
        white = 1 if picture.mode == "F" else 65535
        picture = Pillow.fromarray(
            np.clip(np.asarray(picture) * (255 / white) + 0.5, 0, 255).astype(np.uint8)
        )
    if picture.has_transparency_data:
        picture = Pillow.alpha_composite(Pillow.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    return picture.convert("RGB")


def save_copy(image: Image, source: Path, folder: Path) -> Path:
    """Save it in `folder` under the source's name, numbered if that is taken: no file is ever replaced."""
    suffix = source.suffix if source.suffix.lower() in (".jpg", ".jpeg") else ".png"
    folder.mkdir(parents=True, exist_ok=True)
    path, number = folder / f"{source.stem}{suffix}", 1
    while os.path.lexists(path):
        number += 1
        path = folder / f"{source.stem}-{number}{suffix}"
    with path.open("xb") as file:
        file.write(cv2.imencode(suffix, image)[1].tobytes())
    return path
