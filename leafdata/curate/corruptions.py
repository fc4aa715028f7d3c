"""What the field does to a photo, at three strengths. Each is decided by the photo alone, so all models meet it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from leafdata.core import images
from leafdata.core.boxes import Floats
from leafdata.core.fingerprint import seed_from
from leafdata.core.images import Pixels

STRENGTHS = ("mild", "medium", "strong")

_GAMMA = 2.2
_STATED_FOR = 640  # the side of the photo for which lengths are given


class Corruption(NamedTuple):
    """`apply` takes the pixels, the amount, a generator and the true boxes in shares. `unit` shows an amount."""

    amounts: tuple[float, float, float]
    unit: str
    apply: Callable[[Pixels, float, np.random.Generator, Floats], Pixels]


def corrupted(pixels: Pixels, kind: str, strength: int, photo: str, boxes: Floats) -> tuple[Pixels, Floats]:
    """The altered picture, and the corners in it of the whole photo, as shares. The strengths share their draws."""
    corruption, random = CORRUPTIONS[kind], np.random.default_rng(seed_from(photo, kind))
    altered = corruption.apply(pixels, corruption.amounts[strength], random, boxes)
    sides, own = np.array(pixels.shape[1::-1]), np.array(altered.shape[1::-1])
    left, top = start = (sides - own) // 2
    if (own != sides).any():  # it lies in the middle of a backdrop of its rim's colour
        canvas = np.full_like(
            pixels, np.median(np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]]), 0)
        )
        canvas[top : top + own[1], left : left + own[0]] = altered
        altered = canvas
    return altered, np.r_[start, start + own] / np.tile(sides, 2)


def _as_pixels(values: np.ndarray) -> Pixels:
    return np.asarray(values.clip(0, 255).round(), np.uint8)


def _dim(pixels: Pixels, light: float, *_: object) -> Pixels:
    return _as_pixels(np.arange(256) * light ** (1 / _GAMMA))[pixels]


def _glare(pixels: Pixels, whiteness: float, random: np.random.Generator, _: Floats) -> Pixels:
    down, across = (
        np.exp(-(((np.arange(side, dtype=np.float32) - side * random.uniform(0.25, 0.75)) / (0.3 * side)) ** 2) / 2)
        for side in pixels.shape[:2]
    )
    return _as_pixels(pixels + (255 - pixels) * (whiteness * np.outer(down, across))[..., None])


def _blur(pixels: Pixels, sigma: float, *_: object) -> Pixels:
    import cv2

    return np.asarray(cv2.GaussianBlur(pixels, (0, 0), sigma * max(pixels.shape) / _STATED_FOR), np.uint8)


def _noise(pixels: Pixels, levels: float, random: np.random.Generator, _: Floats) -> Pixels:
    return _as_pixels(pixels + levels * random.standard_normal(pixels.shape, np.float32))


def _jpeg(pixels: Pixels, quality: float, *_: object) -> Pixels:
    return images.load(images.encode(pixels, quality=int(quality)))


def _occlusion(pixels: Pixels, share: float, random: np.random.Generator, boxes: Floats) -> Pixels:
    """Each true box is hidden from one side, by the photo's usual colour, so that no object vanishes wholly."""
    altered, colour = pixels.copy(), np.median(pixels[::4, ::4], (0, 1))
    for box in boxes * np.tile(pixels.shape[1::-1], 2):
        kept = random.integers(4)
        box[kept - 2] = box[kept] + share * (box[kept - 2] - box[kept])
        x1, y1, x2, y2 = box.round().astype(int)
        altered[y1:y2, x1:x2] = colour
    return altered


def _distance(pixels: Pixels, times: float, *_: object) -> Pixels:
    import cv2

    size = [max(1, round(side / times)) for side in pixels.shape[1::-1]]
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), np.uint8)


CORRUPTIONS = {
    "dim light": Corruption((1 / 4, 1 / 10, 1 / 25), "{:.0%} of the light", _dim),
    "glare": Corruption((0.4, 0.65, 0.9), "{:.0%} white", _glare),
    "blur": Corruption((1.5, 3, 6), f"SD {{:g}} px in {_STATED_FOR}", _blur),
    "noise": Corruption((8, 16, 32), "SD {:g} levels", _noise),
    "JPEG": Corruption((40, 20, 8), "quality {:g}", _jpeg),
    "occlusion": Corruption((0.15, 0.3, 0.5), "{:.0%} of each box", _occlusion),
    "distance": Corruption((1.5, 2, 3), "{:g} times as far", _distance),
}
