"""Tells a leaf from a plain backdrop."""

import functools

import cv2
import numpy as np

from leafdata.core.images import Pixels

_RIM = 0.04  # of the longer side


@functools.lru_cache(maxsize=64)
def rim_of(shape: tuple[int, ...]) -> Pixels:
    """1 along the edges. Callers share it."""
    rim, width = np.ones(shape[:2], np.uint8), max(1, round(_RIM * max(shape[:2])))
    rim[width:-width, width:-width] = 0
    return rim


def leaf_mask(pixels: Pixels) -> Pixels:
    """1 where the colour is unlike the rim's. It is meant for pictures of some 100 px."""
    lab = cv2.cvtColor(cv2.blur(pixels, (3, 3)), cv2.COLOR_RGB2LAB)
    # Colour alone, since a shadow differs from the backdrop in lightness as much as the leaf does.
    green_red, blue_yellow = (lab[..., channel] - np.float32(128) for channel in (1, 2))
    rim = lab.reshape(-1, 3).take(np.flatnonzero(rim_of(lab.shape)), axis=0)
    lit = rim[rim[:, 0] > 12]
    rim = lit if len(lit) > 0.1 * len(rim) else rim
    _, a, b = (np.sort(rim, axis=0, kind="stable")[len(rim) // 2] - 128.0).tolist()
    # A shadow keeps the backdrop's hue and fades towards grey.
    fade = ((green_red * a + blue_yellow * b) / (a * a + b * b + 1e-6)).clip(0, 1.5)
    levels = (4 * cv2.magnitude(green_red - fade * a, blue_yellow - fade * b)).clip(0, 255).astype(np.uint8)
    otsu, _ = cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU)
    mask = (levels > max(12, 0.6 * otsu)).astype(np.uint8)
    return np.asarray(cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)), np.uint8)
