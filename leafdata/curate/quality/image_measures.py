"""Measures the quality of a photo where it matters: inside its boxes."""

import math
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.typing import NDArray

from leafdata.core.boxes import Floats
from leafdata.core.images import Pixels, load

_SIDE = 320

_CORE = 0.4  # from a box's centre, in its sides: the rim of a box is mostly background
_LEAST_REACH = 12  # pixels, so that a tiny lesion is judged with the leaf around it
_HIGHLIGHTS = 0.1
BACKDROP_MEASURES, _LEAST_BACKDROP, _RIM = 12, 20, 0.1
_SECOND_DIFFERENCE = np.array([1, -2, 1], np.float32)


class Measures(NamedTuple):
    """Of the labelled region, or of the whole photo if it has no boxes.

    Attributes:
        sharpness: The log of fine detail over coarser detail, which contrast and exposure leave alone.
        grain: The energy at the very finest scale against the contrast. Noise raises it, and so does focus.
        brightness: The mean grey level.
        lights: The grey level that a twentieth of the pixels lie above.
        burnt: The share of pixels with a channel at its limit.
        red, blue: The log of that channel over green.
        highlight_red, highlight_blue: The same for the brightest tenth of the whole photo.
    """

    sharpness: float
    grain: float
    brightness: float
    lights: float
    burnt: float
    red: float
    blue: float
    highlight_red: float
    highlight_blue: float


def measure_file(photo: tuple[Path, Floats]) -> bytes:
    """The `Measures` of a file with these boxes, and then those of its backdrop, as doubles."""
    file, boxes = photo
    pixels = load(file, _SIDE)
    return np.concatenate([measure(pixels, boxes), backdrop(pixels, boxes)]).tobytes()


def backdrop(pixels: Pixels, boxes: Floats) -> Floats:
    """The quartiles of lightness, colour and grain along the edges; or NaN, if the boxes leave too little there.

    Further in, there is leaf around a lesion's box and none around a whole leaf's, so the boxes would tell the class.
    """
    lab = cv2.cvtColor(np.ascontiguousarray(pixels[3::6, 3::6]), cv2.COLOR_RGB2LAB)
    outside = np.ones(lab.shape[:2], bool)
    down, across = (max(1, round(_RIM * side)) for side in outside.shape)
    outside[down:-down, across:-across] = False
    sides = np.tile(pixels.shape[1::-1], 2) / 6
    for x1, y1, x2, y2 in (boxes * sides + [-0.5, -0.5, 1, 1]).clip(0).astype(int).tolist():
        outside[y1:y2, x1:x2] = False
    if len(at := np.flatnonzero(outside)) < _LEAST_BACKDROP:
        return np.full(BACKDROP_MEASURES, np.nan)
    grain = cv2.absdiff(pixels[3::6, 3::6, 1], pixels[2:-1:6, 2:-1:6, 1])
    values = np.sort(np.dstack([lab, grain]).reshape(-1, 4).take(at, axis=0).T, kind="stable")
    return values[:, len(at) * np.arange(1, 4) // 4].ravel().astype(np.float64)


def measure(pixels: Pixels, boxes: Floats) -> Measures:
    """`boxes` are in shares of the sides."""
    region = _region(pixels.shape[:2], boxes)
    left, top, width, height = cv2.boundingRect(region)
    window = np.s_[top : top + height, left : left + width]
    grey, mask = cv2.cvtColor(pixels[window], cv2.COLOR_RGB2GRAY), region[window]
    colour = cv2.mean(pixels[window], mask)
    up_to = cv2.calcHist([grey], [0], mask, [256], [0, 256]).cumsum() / cv2.countNonZero(mask)
    unburnt = cv2.mean(cv2.inRange(pixels[window], np.zeros(3), np.full(3, 248.0)), mask)[0] / 255
    exposure = float(256 - up_to.sum()), float(np.searchsorted(up_to, 0.95)), 1 - unburnt
    sparse = np.ascontiguousarray(pixels[::6, ::6]).reshape(-1, 3)
    levels, darker = sparse.sum(axis=1, dtype=np.int16), int(len(sparse) * (1 - _HIGHLIGHTS))
    highlights = sparse[levels >= np.partition(levels, darker)[darker]].mean(axis=0)
    return Measures(*_sharpness(np.asarray(grey, np.uint8), mask), *exposure, *_tint(*colour[:3]), *_tint(*highlights))


def _region(shape: tuple[int, ...], boxes: Floats) -> NDArray[np.uint8]:
    height, width = shape
    region = np.full(shape, not len(boxes), np.uint8)
    for x1, y1, x2, y2 in (boxes * [width, height, width, height]).tolist():
        x, across = (x1 + x2) / 2, max((x2 - x1) * _CORE, _LEAST_REACH)
        y, down = (y1 + y2) / 2, max((y2 - y1) * _CORE, _LEAST_REACH)
        region[max(0, int(y - down)) : int(y + down), max(0, int(x - across)) : int(x + across)] = 1
    return region


def _sharpness(grey: Pixels, mask: NDArray[np.uint8]) -> tuple[float, float]:
    """Fine edges against coarse ones, and the grain. The fine ones are the softest direction's, as shake blurs one."""
    coarse = cv2.blur(grey, (5, 5))
    fine, contrast = cv2.addWeighted(grey, 1, coarse, -1, 128), math.sqrt(math.prod(_edge_strengths(coarse, mask)))
    finest = cv2.sepFilter2D(grey, cv2.CV_16S, _SECOND_DIFFERENCE, _SECOND_DIFFERENCE)
    grain = (
        cv2.norm(finest, cv2.NORM_L2SQR, mask)
        / cv2.countNonZero(mask)
        / cv2.meanStdDev(coarse, mask=mask)[1].clip(1).item() ** 2
    )
    return math.log(_edge_strengths(fine, mask)[0] / contrast), grain


def _edge_strengths(grey: MatLike, mask: NDArray[np.uint8]) -> tuple[float, float]:
    """The typical slope in the weakest direction and in the strongest, from the structure tensor."""
    across, down = cv2.spatialGradient(grey)
    area = cv2.countNonZero(mask)
    xx, yy, both = (cv2.norm(slope, cv2.NORM_L2SQR, mask) / area for slope in (across, down, across + down))
    mean, gap = (xx + yy) / 2 + 0.05, math.hypot(xx - yy, both - xx - yy) / 2
    return math.sqrt(mean - gap), math.sqrt(mean + gap)


def _tint(red: float, green: float, blue: float) -> tuple[float, float]:
    return math.log((red + 8) / (green + 8)), math.log((blue + 8) / (green + 8))
