"""A picture reduced to what recognises it again: a grey thumbnail, its keypoints and any leaf's signature.

Keypoints are blobs of the Hessian at five scales, described by the slopes around them, much as in SURF.
"""

import functools
from typing import Any

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.typing import NDArray

from leafdata.core import images
from leafdata.core.images import Pixels
from leafdata.curate.duplicates import leaf_traits

type Points = NDArray[np.complex64]  # x + iy
type Keypoints = NDArray[np.void]

HALF = 32
# `heading` is as long as the keypoint's scale. `descriptor` has length 127, and a mirror negates its second half.
KEYPOINT = np.dtype([("place", "<c8"), ("heading", "<c8"), ("descriptor", "i1", 2 * HALF)])
KEYPOINTS = 96

_SIGNATURE = slice(KEYPOINTS * KEYPOINT.itemsize, KEYPOINTS * KEYPOINT.itemsize + leaf_traits.LENGTH)
_DECODED_SIDE, _SIDE = 256, 144
_SCALES = 2 ** (np.arange(5) / 2)
_MARGIN = 5
_PATCH, _SPACING, _CELLS = 10, 2, 4
_FAINT_SLOPE, _SKEW_TRUSTED, _MOST_SKEW = 8, 0.8, 0.3


def sketch(file: images.Source) -> bytes:
    """The keypoints, padded with zeros, then the signature, and then the thumbnail as a JPEG file."""
    thumbnail = _thumbnail(images.load_grey(file, _DECODED_SIDE))
    pyramid = _pyramid_for(thumbnail.shape)
    levels = pyramid.stacked(thumbnail)
    places, level = _blobs(levels, pyramid.level_at)
    keypoints = np.zeros(KEYPOINTS, KEYPOINT)
    if len(places):
        found, skew = keypoints[: len(places)], _skew(levels[: len(thumbnail)])
        headings = _headings(levels, places, skew)
        directions = _skewed(headings, skew)
        found["place"] = pyramid.in_thumbnail(places, level)
        found["heading"] = directions / abs(directions) * _SCALES[level]
        found["descriptor"] = _descriptors(levels, places[:, None] + _skewed(headings[:, None] * _PATCH_GRID, skew))
    small_file = cv2.imencode(".jpg", thumbnail, [cv2.IMWRITE_JPEG_QUALITY, 90])[1]
    return keypoints.tobytes() + leaf_traits.signature(file, thumbnail) + small_file.tobytes()


def keypoints_of(sketch: bytes) -> Keypoints:
    return np.frombuffer(sketch, KEYPOINT, KEYPOINTS)


def signature_of(sketch: bytes) -> str:
    """In hexadecimal; or nothing, if it shows no leaf on a plain backdrop."""
    signature = sketch[_SIGNATURE]
    return signature.hex() if any(signature) else ""


def thumbnail_of(sketch: bytes) -> Pixels:
    file = np.frombuffer(sketch, np.uint8, offset=_SIGNATURE.stop)
    return np.asarray(cv2.imdecode(file, cv2.IMREAD_GRAYSCALE), np.uint8)


def _thumbnail(grey: Pixels) -> MatLike:
    """Half-way to square, so that it is as near to a stretched copy as to a padded or cropped one."""
    stretch = min(max(grey.shape[1] / grey.shape[0], 1 / 8), 8) ** 0.25
    width, height = round(_SIDE * stretch / 8) * 8, round(_SIDE / stretch / 8) * 8
    despeckled = cv2.resize(cv2.medianBlur(grey, 3), (2 * width, 2 * height))
    return cv2.resize(despeckled, (width, height), interpolation=cv2.INTER_AREA)


class _Pyramid:
    """The thumbnail at every scale, one below the other, so that each filter runs once."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self._sizes = np.round(np.array(shape[::-1]) / _SCALES[:, None]).astype(int)
        self._tops = np.r_[0, self._sizes[:-1, 1].cumsum()]
        self.level_at = np.full((self._sizes[:, 1].sum(), shape[1]), -1, np.int8)
        for level, ((width, height), top) in enumerate(zip(self._sizes, self._tops, strict=True)):
            self.level_at[top + _MARGIN : top + height - _MARGIN, _MARGIN : width - _MARGIN] = level

    def stacked(self, thumbnail: MatLike) -> MatLike:
        levels = np.empty(self.level_at.shape, np.float32)
        picture: MatLike = thumbnail.astype(np.float32)
        for (width, height), top in zip(self._sizes.tolist(), self._tops.tolist(), strict=True):
            levels[top : top + height, :width] = picture = cv2.resize(picture, (width, height))
            levels[top : top + height, width:] = picture[:, -1:]
        return cv2.GaussianBlur(levels, (9, 9), 1.5)

    def in_thumbnail(self, places: Points, level: NDArray[np.int8]) -> Points:
        across, down = (self._sizes[0] / self._sizes[level]).T
        x, y = (places.real + 0.5) * across - 0.5, (places.imag - self._tops[level] + 0.5) * down - 0.5
        return np.asarray(x + 1j * y, np.complex64)


_pyramid_for = functools.cache(_Pyramid)


def _blobs(levels: MatLike, level_at: NDArray[np.int8]) -> tuple[Points, NDArray[np.int8]]:
    xx, yy, xy = (cv2.Sobel(levels, -1, *order) for order in ((2, 0), (0, 2), (1, 1)))
    strength = xx * yy - xy * xy
    is_peak = (strength == cv2.dilate(strength, np.ones((5, 5), np.uint8))) & (strength > 0.5) & (level_at >= 0)
    peaks, strengths = np.flatnonzero(is_peak), strength.ravel()
    level = level_at.ravel()[peaks]
    # Against their surroundings, or a watermark's letters would take every place.
    salience = strengths[peaks] / (cv2.blur(cv2.absdiff(xx, -yy), (15, 15)).ravel()[peaks] + 2)
    peaks = peaks[np.lexsort((-salience, level))]
    rank = np.arange(1, len(peaks) + 1) - np.searchsorted(level, level)
    chosen = np.argsort(rank * _SCALES[level], kind="stable")[:KEYPOINTS]
    peaks, width = peaks[chosen], levels.shape[1]

    def between_pixels(step: int) -> NDArray[np.float32]:
        before, after = strengths[peaks - step], strengths[peaks + step]
        return np.asarray((after - before) / (2 * (2 * strengths[peaks] - before - after) + 1e-6))

    places = peaks % width + between_pixels(1) + 1j * (peaks // width + between_pixels(width))
    return places.astype(np.complex64), level[chosen]


def _grid(side: int) -> Points:
    line = (np.arange(side) - (side - 1) / 2) * _SPACING
    return np.asarray(line + 1j * line[:, None], np.complex64).ravel()


def _cell_weights() -> NDArray[np.float32]:
    """How much each sample of a patch counts in each cell."""
    line, reach = np.arange(_PATCH)[:, None] - (_PATCH - 1) / 2, _PATCH / (_CELLS + 0.5)
    tents = (1 - abs(line / reach - np.arange(_CELLS) + (_CELLS - 1) / 2)).clip(0)
    return np.kron(tents, tents).astype(np.float32)


_AROUND, _PATCH_GRID, _IN_CELLS = _grid(7), _grid(_PATCH + 1), _cell_weights()
_PULL = (_AROUND * np.exp(-((abs(_AROUND) / 3.4) ** 2) / 2)).astype(np.complex64)


def _sampled(levels: MatLike, at: Points) -> MatLike:
    pairs = at.view(np.float32).reshape(*at.shape, 2)
    no_second_map: Any = None  # which OpenCV 4's type hints do not allow, and 5 needs
    return cv2.remap(levels, pairs, no_second_map, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _skew(picture: MatLike) -> complex:
    """How far its edges favour one direction, and which. A shear or a stretch changes that, and patches follow it."""
    across, down = cv2.Sobel(picture, -1, 1, 0), cv2.Sobel(picture, -1, 0, 1)
    weights = 1 / (across * across + down * down + _FAINT_SLOPE**2)  # a bold border counts as any other edge
    xx, yy, xy = (cv2.mean(a * b * weights)[0] for a, b in ((across, across), (down, down), (across, down)))
    skew = _SKEW_TRUSTED * complex(xx - yy, 2 * xy) / (xx + yy + 1e-9)
    return skew / max(1, abs(skew) / _MOST_SKEW)


def _skewed(offsets: Points, skew: complex) -> Points:
    return np.asarray((offsets - skew * offsets.conj()) / (1 - abs(skew) ** 2) ** 0.5, np.complex64)


def _headings(levels: MatLike, places: Points, skew: complex) -> Points:
    """Towards the lighter side."""
    pull = (_sampled(levels, places[:, None] + _skewed(_AROUND, skew)) * _PULL).sum(axis=1) + 1e-6
    return np.asarray(pull / abs(pull), np.complex64)


def _descriptors(levels: MatLike, grids: Points) -> NDArray[np.int8]:
    """In each cell, the rising and the falling slopes along both diagonals. A mirror swaps the diagonals."""
    patches = _sampled(levels, grids).reshape(-1, _PATCH + 1, _PATCH + 1)
    one, other = patches[:, 1:, 1:] - patches[:, :-1, :-1], patches[:, :-1, 1:] - patches[:, 1:, :-1]
    steepness = np.sqrt(one * one + other * other) + 1  # direction counts, and contrast hardly does
    one, other = one / steepness, other / steepness
    slopes = np.maximum(np.stack([one, -one, other, -other], axis=1), 0).reshape(-1, 4, _PATCH**2)
    cells = np.sqrt(slopes @ _IN_CELLS).reshape(-1, 4, _CELLS, _CELLS)
    cells -= cells.mean(axis=(1, 2, 3), keepdims=True)
    own, mirrored = cells[:, :2].reshape(-1, HALF), cells[:, 2:, ::-1].reshape(-1, HALF)
    descriptors = np.hstack([own + mirrored, own - mirrored])
    return np.asarray(
        np.round(127 * descriptors / (np.linalg.norm(descriptors, axis=1, keepdims=True) + 1e-6)), np.int8
    )


def likeness(
    descriptors: NDArray[np.float32], others: NDArray[np.float32]
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Of each descriptor with each other, mirrored or not, and a number that is negative where mirrored is better.

    The sums are of small whole numbers, so every system gets the same.
    """
    others = others.swapaxes(-1, -2)
    alike, handed = descriptors[..., :HALF] @ others[..., :HALF, :], descriptors[..., HALF:] @ others[..., HALF:, :]
    alike += abs(handed)
    return alike, handed
