"""Measures the quality of a photo where it matters: inside its boxes."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from leafdata.core.boxes import Floats
from leafdata.core.images import Pixels

SIDE = 320

_CORE = 0.4  # from a box's centre, in its sides: the rim of a box is mostly background
_LEAST_REACH = 12  # pixels, so that a tiny lesion is judged with the leaf around it
_HIGHLIGHTS = 0.1


class Measures(NamedTuple):
    """Of the labelled region, or of the whole photo if it has no boxes.

    Attributes:
        sharpness: The log of fine detail over coarser detail, which contrast and exposure leave alone.
        brightness: The mean grey level.
        burnt: The share of pixels that are nearly white.
        red, blue: The log of that channel over green.
        highlight_red, highlight_blue: The same for the brightest tenth of the whole photo.
    """

    sharpness: float
    brightness: float
    burnt: float
    red: float
    blue: float
    highlight_red: float
    highlight_blue: float


def measure(pixels: Pixels, boxes: Floats) -> Measures:
    """`boxes` are in shares of the sides."""
    region = _region(pixels.shape[:2], boxes)
    left, top, width, height = cv2.boundingRect(region)
    window = np.s_[top : top + height, left : left + width]
    grey, mask = cv2.cvtColor(pixels[window], cv2.COLOR_RGB2GRAY), region[window]
    colour = cv2.mean(pixels[window], mask)
    brightness, burnt = cv2.mean(grey, mask)[0], cv2.mean((grey > 240).view(np.uint8), mask)[0]
    sparse = np.ascontiguousarray(pixels[::6, ::6]).reshape(-1, 3)
    levels, darker = sparse.sum(axis=1, dtype=np.int16), int(len(sparse) * (1 - _HIGHLIGHTS))
    highlights = sparse[levels >= np.partition(levels, darker)[darker]].mean(axis=0)
    return Measures(
        _sharpness(np.asarray(grey, np.uint8), mask), brightness, burnt, *_tint(*colour[:3]), *_tint(*highlights)
    )


def _region(shape: tuple[int, ...], boxes: Floats) -> NDArray[np.uint8]:
    height, width = shape
    region = np.full(shape, not len(boxes), np.uint8)
    for x1, y1, x2, y2 in (boxes * [width, height, width, height]).tolist():
        x, across = (x1 + x2) / 2, max((x2 - x1) * _CORE, _LEAST_REACH)
        y, down = (y1 + y2) / 2, max((y2 - y1) * _CORE, _LEAST_REACH)
        region[max(0, int(y - down)) : int(y + down), max(0, int(x - across)) : int(x + across)] = 1
    return region


def _sharpness(grey: Pixels, mask: NDArray[np.uint8]) -> float:
    """Curvature at one pixel against curvature at a few, in whichever direction is softer, as shake blurs only one."""
    level = grey.astype(np.float32)
    smooth = cv2.blur(level, (5, 5))
    ratios = []
    for order in ((2, 0), (0, 2)):
        fine, coarse = (cv2.norm(cv2.Sobel(each, -1, *order), cv2.NORM_L2, mask) for each in (level, smooth))
        ratios.append((fine + 1) / (coarse + 1))
    return math.log(min(ratios))


def _tint(red: float, green: float, blue: float) -> tuple[float, float]:
    return math.log((red + 8) / (green + 8)), math.log((blue + 8) / (green + 8))
