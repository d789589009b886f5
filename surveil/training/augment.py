"""Makes training crops vary as cameras make them vary."""

import cv2
import numpy as np

from surveil.core.arrays import Array
from surveil.detectors.compiled import kernel
from surveil.training.dataset import Regions


def jitter(regions: Regions, random: np.random.Generator, shift: float, scale: float, roll: float) -> Regions:
    """Moved by up to `shift` heights, resized by up to the factor `scale`, turned by up to `roll` degrees."""
    poses = np.nan_to_num(regions.poses)
    spread = random.uniform(-1, 1, (len(regions), 4))
    poses[:, :2] += spread[:, :2] * shift * poses[:, 3:4]
    poses[:, 2:4] *= scale ** spread[:, 2:3]
    poses[:, 4] += spread[:, 3] * roll
    return Regions(regions.samples, poses)


def mirror(crops: Array, random: np.random.Generator) -> Array:
    """Flip half of the crops in place, and say which."""
    flipped: Array = random.uniform(size=len(crops)) < 0.5
    for n in np.flatnonzero(flipped):
        cv2.flip(crops[n], 1, crops[n])
    return flipped


def dye_hair(crops: Array, ellipses: Array, random: np.random.Generator, share: float) -> None:
    """Lighten what is dark inside a share of the heads, given as centre x, y and radii in crop pixels.

    Nearly all hair in the head sets is black.
    """
    rows = np.flatnonzero(random.random(len(ellipses)) < share)
    pixels = crops[rows].astype(np.float32)
    grey = pixels @ np.full(3, 1 / 3, np.float32)
    cover = _inside(ellipses[rows], crops.shape[1]) * np.clip((110 - grey) / 60, 0, 1)
    tint = 1 + random.uniform(0, 0.35, (len(rows), 1, 1, 1)) * np.array([-1, -0.1, 0.7])  # Grey to golden.
    dyed = (grey[..., None] * 0.8 + random.uniform(15, 90, (len(rows), 1, 1, 1))) * tint
    crops[rows] = np.clip(pixels + cover[..., None] * (dyed - pixels), 0, 255)


def darken_skin(crops: Array, ellipses: Array, random: np.random.Generator, share: float) -> None:
    """Darken a share of the faces, and not what is around them. Highlights stay, as they do on dark skin."""
    rows = np.flatnonzero(random.random(len(ellipses)) < share)
    for n, inside in zip(rows, _inside(ellipses[rows] * (1, 1, 1.25, 1.25), crops.shape[1]), strict=True):
        depth = random.random()
        tones = (np.arange(256) / 255) ** (1 + depth * random.uniform(0, 1.2)) * 255 * (0.8 - 0.5 * depth)
        dark = cv2.LUT(crops[n], (tones + random.uniform(0, 20)).astype(np.uint8))
        crops[n] = cv2.blendLinear(dark, crops[n], inside, 1 - inside)


def _inside(ellipses: Array, side: int) -> Array:
    """A mask with a soft edge for each."""
    ys, xs = np.indices((side, side), np.float32, sparse=True)
    x, y, across, down = ellipses.astype(np.float32).T[..., None, None]
    distances = np.sqrt(((xs + 0.5 - x) / across) ** 2 + ((ys + 0.5 - y) / down) ** 2)
    return np.clip((1.05 - distances) * 5, 0, 1)


def darken_below(crops: Array, random: np.random.Generator, share: float, line: float) -> None:
    """Dim a share of the crops from about this fraction of their height down, as a dark coat does."""
    rows = np.flatnonzero(random.random(len(crops)) < share)
    depth = (np.arange(crops.shape[1]) + 0.5) / crops.shape[1] - random.normal(line, 0.03, (len(rows), 1))
    gains = 1 - np.clip(depth * 12, 0, 1) * random.uniform(0.3, 0.8, (len(rows), 1))
    crops[rows] = crops[rows] * gains.astype(np.float32)[..., None, None]


def cut_off(crops: Array, random: np.random.Generator, share: float, reach: float, drop: float = 0) -> None:
    """Put a share of the crops at a picture's edge, which lies up to `reach` sides from what they show."""
    side = crops.shape[1]
    for n in np.flatnonzero(random.random(len(crops)) < share):
        turns = random.choice([0, 0, 1, 2, 3])  # The top edge cuts the most heads.
        centre = 0.5 + (-drop, 0, drop, 0)[turns]
        turned = np.rot90(crops[n], turns)
        edge = max(0, round(side * (centre - reach * random.uniform(0.15, 1))))
        turned[:edge] = turned[edge]


def degrade(
    crops: Array, random: np.random.Generator, strength: float, span: int = 0, cover: float = 0.12
) -> None:
    """Partial cover, blur, colour casts, back light, darkness, grey, noise and compression, in place.

    `strength` scales how often each happens. Cover and blur suit a subject of about `span` pixels, or of
    the crop's size.
    """
    count, side = crops.shape[:2]
    span = span or side

    def some(share: float) -> Array:
        return np.less(random.random(count), share * strength)

    for n in np.flatnonzero(some(cover)):
        width, height = random.integers(span // 5, span // 2, 2)
        x, y = random.integers(side - width + 1), random.integers(side - height + 1)
        crops[n, y : y + height, x : x + width] = crops[random.integers(count), -height:, :width]
    for n in np.flatnonzero(some(0.3)):
        across, down = random.uniform(0.4, 0.5 + span / 45) * random.uniform(0.7, 1.3, 2)
        crops[n] = cv2.GaussianBlur(crops[n], (5, 5), sigmaX=across, sigmaY=down)
    gains = np.exp(random.normal(0, 0.1, (count, 3)) * some(0.5)[:, None])
    gains *= np.where(some(0.25), random.uniform(0.2, 0.7, count), random.uniform(0.8, 1.2, count))[:, None]
    colour = np.where(some(0.22), 0, random.uniform(0.6, 1.3, count))
    gains[colour == 0] = gains[colour == 0, :1]
    gamma = np.exp(random.normal(0.05, 0.35, count) * some(0.6))
    haze = random.uniform(0, 0.5, count) * some(0.15)
    slopes = random.normal(0, 0.5 / side, (count, 2)) * some(0.3)[:, None]
    noise = random.uniform(1, 7, count) * some(0.25) * np.sqrt(gains[:, 0])
    grain = np.zeros(side * side + count, np.float32)
    if count > 1:
        grain[:] = random.standard_normal(len(grain))
    elif noise.any():  # A single picture is a large one, for which the drawing takes a while.
        random.standard_normal(dtype=np.float32, out=grain)
    _relight(crops, gains, colour, gamma, haze, slopes, noise, grain)
    if len(rows := np.flatnonzero(some(0.2))):
        _compress(crops, rows, random)


@kernel
def _relight(
    crops: Array,
    gains: Array,
    colour: Array,
    gamma: Array,
    haze: Array,
    slopes: Array,
    noise: Array,
    grain: Array,
) -> None:
    side = crops.shape[1]
    tones = np.empty(256, np.float32)
    for n in range(len(crops)):
        for level in range(256):
            tone = level if gamma[n] == 1 else 255 * (level / 255) ** gamma[n]
            tones[level] = tone * (1 - haze[n]) + 200 * haze[n]
        for y in range(side):
            for x in range(side):
                light = 1 + slopes[n, 0] * (x - side / 2) + slopes[n, 1] * (y - side / 2)
                blue, green, red = (
                    tones[crops[n, y, x, 0]],
                    tones[crops[n, y, x, 1]],
                    tones[crops[n, y, x, 2]],
                )
                grey = 0.114 * blue + 0.587 * green + 0.299 * red
                speck = noise[n] * grain[n + y * side + x] + 0.5
                for channel, tone in enumerate((blue, green, red)):
                    value = (grey + colour[n] * (tone - grey)) * gains[n, channel] * light + speck
                    crops[n, y, x, channel] = min(max(value, 0), 255)


def _compress(crops: Array, rows: Array, random: np.random.Generator) -> None:
    for part in np.array_split(rows, len(rows) // 32 + 1):
        strip = crops[part].reshape(-1, crops.shape[2], 3)
        packed = cv2.imencode(".jpg", strip, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(35, 90))])[1]
        crops[part] = np.reshape(np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR)), (-1, *crops.shape[1:]))
