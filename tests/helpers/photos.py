"""Photos of a leaf, good and poor."""

import numpy as np
from PIL import Image, ImageFilter

from helpers.datasets import encoded, texture, voc, write

SIDE, LEAF = 400, (100, 100, 300, 300)


def scene(seed):
    """A veined leaf on a grey backdrop, both with a fine grain."""
    random = np.random.default_rng(seed)
    pixels = np.full((SIDE, SIDE, 3), random.uniform(145, 165))
    pixels[100:300, 100:300] = np.asarray(texture(seed, (200, 200))) / 3 + [40, 85, 25]
    return Image.fromarray((pixels + random.normal(0, 7, (SIDE, SIDE, 1))).clip(0, 255).astype(np.uint8))


def blurred(picture):
    return picture.filter(ImageFilter.GaussianBlur(3))


def source(changes, usual=lambda picture: picture, name="source"):
    pictures = {f"good{n}": usual(scene(n)) for n in range(24)}
    pictures |= {stem: change(scene(100 + n)) for n, (stem, change) in enumerate(changes.items())}
    files = {}
    for stem, picture in pictures.items():
        box = [at * picture.width / SIDE for at in LEAF]
        files |= {f"{stem}.jpg": encoded(picture, quality=90), f"{stem}.xml": voc(("rust", *box), size=picture.size)}
    return write(name, files)


def painted(pixels, channel):
    return pixels[..., channel].astype(int) - np.delete(pixels, channel, axis=2).max(axis=2) > 75


def painted_box(pixels, channel):
    return Image.fromarray(np.uint8(painted(pixels, channel))).getbbox()
