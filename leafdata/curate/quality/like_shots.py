"""Tells which of two shots that are nearly the same is the better. Neither alone tells noise from fine detail."""

import cv2
import numpy as np

from leafdata.core.boxes import Floats
from leafdata.core.images import Pixels
from leafdata.curate.duplicates.features import keypoints_of, thumbnail_of
from leafdata.curate.duplicates.verify import align

_MORE_DETAIL = 1.02


def is_sharper(pairs: list[tuple[bytes, bytes]]) -> list[bool]:
    """For the sketches of a grainier shot and a smoother one: whether its grain is detail, and not noise."""
    fits, _ = align(*(np.stack([keypoints_of(pair[side]) for pair in pairs]) for side in (0, 1)))
    gains = (_gain(thumbnail_of(one), thumbnail_of(other), fit) for (one, other), fit in zip(pairs, fits, strict=True))
    return [gain > _MORE_DETAIL for gain in gains]


def _gain(grainy: Pixels, smooth: Pixels, fit: Floats) -> float:
    """How much more strongly it shows the fine detail that the other has too, than it does the coarse."""
    size = smooth.shape[1], smooth.shape[0]
    ours = cv2.warpAffine(
        grainy.astype(np.float32), fit, size, flags=cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_REPLICATE
    )
    covered = cv2.warpAffine(np.ones_like(grainy), fit, size, flags=cv2.INTER_NEAREST)
    shared = cv2.erode(covered, np.ones((13, 13), np.uint8), borderValue=[0]) > 0
    fine, coarse = [], []
    for picture in (ours, smooth.astype(np.float32)):
        levels = [cv2.GaussianBlur(picture, (0, 0), sigma)[shared] for sigma in (0.6, 1.5, 8)]
        fine.append(levels[0] - levels[1])
        coarse.append(levels[1] - levels[2])
    fine_gain, coarse_gain = ((own * other).sum() / ((other * other).sum() + 1) for own, other in (fine, coarse))
    return float(fine_gain / max(coarse_gain, 1e-3))
