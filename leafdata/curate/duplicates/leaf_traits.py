"""Describes a leaf on a plain backdrop by what stays the same from one shot of it to the next."""

import functools
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.typing import NDArray

from leafdata.core import images
from leafdata.core.boxes import Floats
from leafdata.core.images import Pixels
from leafdata.core.leaf_mask import leaf_mask, rim_of

SIDE, LENGTH = 64, 32
METRIC_FILE = Path(__file__).with_name("leaf_metric.txt")

_MOST_ROUGHNESS, _SMOOTHEST = 4, 100
_LEAST_SHARE, _MOST_OF_THE_RIM, _MOST_CLUTTER = 0.04, 0.35, 0.06
_QUANTILES = np.array([0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98])
_BLURS, _HARMONICS = (3, 5, 11), 8
_LOG = np.log(np.arange(256, dtype=np.float32) + 12)
_TO_TINTS = np.array([[1, -1, 0], [0, -1, 1], [0, 1, 0]], np.float32)  # red and blue against green, and the light


def signature(file: images.Source, thumbnail: MatLike) -> bytes:
    """`LENGTH` signed bytes, which lie close for two shots of one leaf; or zeros if this is no leaf on a backdrop.

    The grey thumbnail spares most field photos a second decoding.
    """
    small = cv2.resize(thumbnail, (36, 36), interpolation=cv2.INTER_AREA).astype(np.int16)
    steps = abs(np.diff([small[0], small[-1], small[:, 0], small[:, -1]])).ravel()
    if np.sort(steps)[:_SMOOTHEST].mean() > _MOST_ROUGHNESS or (found := traits(images.load(file, SIDE))) is None:
        return bytes(LENGTH)
    return projected(found, _metric())


def projected(found: Floats, metric: Floats) -> bytes:
    return bytes(np.round(metric[1:] @ (found - metric[0])).clip(-127, 127).astype(np.int8))


@functools.cache
def _metric() -> Floats:
    """The mean of the traits, and then the mixtures of them that best tell leaves apart."""
    return np.loadtxt(METRIC_FILE)


def traits(pixels: Pixels) -> Floats | None:
    """The leaf's colours, texture and outline. None depends on a turn or a mirror."""
    outlines, _ = cv2.findContours(leaf_mask(pixels), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    if not outlines:
        return None
    outline, mask = max(outlines, key=len), np.zeros(pixels.shape[:2], np.uint8)
    cv2.drawContours(mask, [outline], 0, [1], cv2.FILLED)
    inner, rim = cv2.erode(mask, np.ones((3, 3), np.uint8)), rim_of(mask.shape)
    if cv2.countNonZero(inner) < _LEAST_SHARE * mask.size or cv2.mean(mask, rim)[0] > _MOST_OF_THE_RIM:
        return None
    tints = cv2.transform(cv2.LUT(pixels, _LOG), _TO_TINTS)
    backdrop = rim & ~mask
    lit = backdrop & (tints[..., 2] >= cv2.mean(tints, backdrop)[2] - 0.01)  # the rest may be the leaf's shadow
    light, clutter = cv2.meanStdDev(tints, mask=lit)
    if clutter[:2].max() > _MOST_CLUTTER:
        return None
    return np.concatenate([light.ravel(), *_surface(tints, mask, inner), *_shape(tints, mask, outline)], dtype=float)


def _surface(tints: MatLike, mask: MatLike, inner: MatLike) -> list[NDArray[np.floating]]:
    """How the colours are spread, and how much detail there is at each scale."""
    values = np.sort(tints.reshape(-1, 3).take(np.flatnonzero(inner), axis=0).T)
    mean, spread = cv2.meanStdDev(tints, mask=inner)
    level = np.full_like(tints, mean.ravel())
    cv2.copyTo(tints, mask, level)  # so that the leaf's edge is no detail
    levels = [level, *(cv2.blur(level, (side, side)) for side in _BLURS)]
    details = [cv2.mean(cv2.absdiff(finer, coarser), inner)[:3] for finer, coarser in pairwise(levels)]
    quantiles = values[:, (_QUANTILES * values.shape[1]).astype(int)]
    return [quantiles.ravel().astype(float), np.log(np.append(spread, details) + 1e-4)]


def _shape(tints: MatLike, mask: MatLike, outline: MatLike) -> list[NDArray[np.floating]]:
    """Taken after stretching the leaf to be as wide as it is long, which undoes a slanted view."""
    at, moments = np.flatnonzero(mask)[::2], cv2.moments(mask)
    size, centre = moments["m00"], complex(moments["m10"], moments["m01"]) / moments["m00"]
    # The second moments, as the spread in all directions and the complex number of its lean towards one.
    spread = (moments["mu20"] + moments["mu02"]) / size + 1 / 6
    lean = complex(moments["mu20"] - moments["mu02"], 2 * moments["mu11"]) / size
    product = (spread**2 - abs(lean) ** 2) ** 0.5
    down, across = np.divmod(at, mask.shape[1])
    places = np.concatenate([across + 1j * down, outline[:, 0, 0] + 1j * outline[:, 0, 1]]) - centre
    places = ((spread + product) * places - lean * places.conj()) / (product * (spread + product) ** 0.5)
    places, border = places[: len(at)].astype(np.complex64), places[len(at) :].astype(np.complex64).view(("f4", 2))
    hull, area, length = cv2.convexHull(border), cv2.contourArea(border), cv2.arcLength(border, True)
    ratios = area / cv2.contourArea(hull), length**2 / area, area, length / cv2.arcLength(hull, True)
    radii = abs(places)
    turns = np.broadcast_to(places / (radii + 1e-6), (_HARMONICS, len(at))).cumprod(axis=0)
    colours = tints.reshape(-1, 3).take(at, axis=0).T.copy()
    colours = (colours - colours.mean(axis=1, keepdims=True)) * (radii / len(at))
    return [
        np.log([*ratios, size / mask.size, (spread + abs(lean)) / (spread - abs(lean))]),
        np.sqrt(abs(np.einsum("ij,j", turns, radii**2)) / len(at)),
        colours.sum(axis=1),
        np.log(abs(np.einsum("ik,jk", turns[:2], colours)) + 0.003).ravel(),
    ]
