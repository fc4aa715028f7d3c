"""Finds the one leaf in a photo that was taken against a plain backdrop."""

import numpy as np

from leafdata.core import images
from leafdata.core.boxes import Box

_SIDE = 128
_RIM = 5


def find_leaf(data: bytes) -> tuple[Box, bool]:
    """A box around the leaf, in shares of the sides, and whether it is doubtful."""
    import cv2

    lab = cv2.cvtColor(cv2.blur(images.load(data, _SIDE), (3, 3)), cv2.COLOR_RGB2LAB).astype(np.float32)
    height, width = lab.shape[:2]
    rim = np.ones((height, width), bool)
    rim[_RIM:-_RIM, _RIM:-_RIM] = False
    # Colour alone, since a shadow differs from the backdrop in lightness as much as the leaf does.
    colour = lab[..., 1:] - 128
    rim_colour = colour[rim & (lab[..., 0] > 12)] if (lab[rim, 0] > 12).mean() > 0.1 else colour[rim]
    backdrop = np.median(rim_colour, axis=0)
    # A shadow keeps the backdrop's hue and fades towards grey.
    fade = ((colour @ backdrop) / (backdrop @ backdrop + 1e-6)).clip(0, 1.5)
    distance = np.linalg.norm(colour - fade[..., None] * backdrop, axis=2)
    levels = (distance * 4).clip(0, 255).astype(np.uint8)
    otsu, _ = cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU)
    mask = (levels > max(12, 0.6 * otsu)).astype(np.uint8)
    mask = np.asarray(cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)), np.uint8)
    count, _, blobs, _ = cv2.connectedComponentsWithStats(mask)
    if count < 2:
        return (0, 0, 1, 1), True
    x, y, blob_width, blob_height, area = blobs[1 + blobs[1:, cv2.CC_STAT_AREA].argmax()].tolist()
    doubtful = area < 0.05 * mask.size or area < 0.7 * mask.sum() or mask[rim].mean() > 0.35
    return (x / width, y / height, (x + blob_width) / width, (y + blob_height) / height), bool(doubtful)
