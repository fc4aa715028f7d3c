"""Whether two pictures are versions of one, even if flipped, turned, cropped or recoloured."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leafdata.core import images
from leafdata.core.parallel import in_threads
from leafdata.core.progress import Progress

_SIDE = 160
_KEYPOINTS = 150
_NEIGHBOURS = 12
_LEAST_CORRELATION = 0.4


@dataclass(frozen=True)
class _View:
    detail: NDArray[np.float32]  # the grey picture, band-passed
    points: NDArray[np.float32]
    descriptors: NDArray[np.float32]
    colours: NDArray[np.float32]


def agreeing_pairs(buckets: Sequence["pd.Series[str]"], progress: Progress) -> list[tuple[str, str]]:
    """The pairs of ids, within each series of paths, whose pictures agree."""
    return [pair for pairs in in_threads(_within, buckets, "Comparing namesakes", progress) for pair in pairs]


def _within(paths: "pd.Series[str]") -> list[tuple[str, str]]:
    """Each picture is compared with those nearest in colour, so that the cost grows with their number alone."""
    views = [_view(Path(path)) for path in paths]
    colours = np.stack([view.colours for view in views])
    candidates = {
        (min(index, int(other)), max(index, int(other)))
        for index, own in enumerate(colours)
        for other in np.argsort(-(colours @ own), kind="stable")[: _NEIGHBOURS + 1]
        if other != index
    }
    return [(paths.index[a], paths.index[b]) for a, b in sorted(candidates) if _agree(views[a], views[b])]


def _view(path: Path) -> _View:
    pixels = cv2.medianBlur(cv2.resize(images.load(path, 2 * _SIDE), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA), 3)
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    keypoints, descriptors = cv2.SIFT.create(_KEYPOINTS, contrastThreshold=0.01).detectAndCompute(grey, None)
    descriptors = np.zeros((0, 128), np.float32) if descriptors is None else descriptors
    colours = cv2.calcHist([cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV)], [0, 1], None, [18, 4], [0, 180, 0, 256]).ravel()
    level = grey.astype(np.float32)
    return _View(
        np.asarray(cv2.GaussianBlur(level, (0, 0), 1.5) - cv2.GaussianBlur(level, (0, 0), 5), np.float32),
        np.array([keypoint.pt for keypoint in keypoints], np.float32).reshape(-1, 2),
        np.sqrt(descriptors / descriptors.sum(axis=1, keepdims=True).clip(1), dtype=np.float32),
        np.sqrt(colours / colours.sum(), dtype=np.float32),
    )


def _agree(first: _View, second: _View) -> bool:
    # In a mirror image, a descriptor's rows and its angles run the other way.
    mirrored = np.roll(first.descriptors.reshape(-1, 4, 4, 8)[:, ::-1, :, ::-1], 1, axis=3).reshape(-1, 128)
    fits = (_fit(first, descriptors, second) for descriptors in (first.descriptors, mirrored))
    return any(fit is not None and _correlation(first, second, fit) > _LEAST_CORRELATION for fit in fits)


def _fit(first: _View, descriptors: NDArray[np.float32], second: _View) -> NDArray[np.float64] | None:
    """The affine map that most mutual best matches agree on; with too few keypoints, the identity."""
    if min(len(descriptors), len(second.descriptors)) < 8:
        return np.eye(2, 3)
    likeness = descriptors @ second.descriptors.T
    best = likeness.argmax(axis=1)
    mutual = likeness.argmax(axis=0)[best] == np.arange(len(best))
    if mutual.sum() < 6:
        return None
    fit, inliers = cv2.estimateAffine2D(first.points[mutual], second.points[best[mutual]], maxIters=500)
    return None if fit is None or inliers.sum() < 6 else np.asarray(fit, np.float64)


def _correlation(first: _View, second: _View, fit: NDArray[np.float64]) -> float:
    if np.linalg.cond(fit[:, :2]) > 3:
        return 0
    moved = cv2.warpAffine(first.detail, fit, (_SIDE, _SIDE), borderValue=[np.nan])
    shared = np.isfinite(moved)
    ours, theirs = moved[shared], second.detail[shared]
    return float(ours @ theirs / (np.linalg.norm(ours) * np.linalg.norm(theirs) + 1e-6)) if shared.mean() > 0.15 else 0
