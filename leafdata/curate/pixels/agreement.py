"""How far two thumbnails agree, once one is laid over the other."""

from typing import NamedTuple

import cv2
import numpy as np
from cv2.typing import MatLike

from leafdata.core.boxes import Floats
from leafdata.core.images import Pixels

_MOST_STRETCH, _MOST_ZOOM = 2.6, 5.5
_LEAST_PIXELS = 600
_MIDDLE_WEIGHT = 1.6
_BLACK, _WHITE, _BURNT_SHARE = 16, 248, 0.2
_FAINT, _PLAIN = 1.0, 24.0  # energies of detail, in squared grey levels: what compression leaves, and what anyone sees


class Agreement(NamedTuple):
    """Of the fine detail in the overlap.

    Attributes:
        likeness: The correlation, less a penalty if the middle agrees less, as it does on a shared backdrop. Each part
            weighs alike whatever its contrast, so that a bold border or watermark cannot outvote the leaf.
        unlike: The share of it where one picture plainly shows something that the other does not.
    """

    likeness: float
    unlike: float


NONE = Agreement(0, 1)


def agreement(first: Pixels, second: Pixels, fit: Floats) -> Agreement:
    """`fit` maps pixels of the first to the second."""
    longest, shortest = np.linalg.svd(fit[:, :2], compute_uv=False).tolist()
    if longest >= min(_MOST_STRETCH * shortest, _MOST_ZOOM) or shortest <= 1 / _MOST_ZOOM:
        return NONE
    zoom = (longest * shortest) ** 0.5
    if zoom > 1:  # compare at the coarser of the two scales
        first, second, fit, zoom = second, first, np.asarray(cv2.invertAffineTransform(fit), np.float64), 1 / zoom
    size = second.shape[1], second.shape[0]
    covered = cv2.warpAffine(_content(first, second), fit, size, flags=cv2.INTER_NEAREST)
    shared = cv2.erode(cv2.min(covered, _content(second, first)), np.ones((11, 11), np.uint8), borderValue=[0])
    if cv2.countNonZero(shared) < _LEAST_PIXELS:
        return NONE
    finer = cv2.GaussianBlur(first, (0, 0), 0.5 / zoom) if zoom < 0.7 else first
    moved = cv2.warpAffine(finer, fit, size, borderMode=cv2.BORDER_REPLICATE)
    left, top, width, height = cv2.boundingRect(shared)
    window = np.s_[top : top + height, left : left + width]
    ours, theirs = (_detail(picture)[window] * shared[window] for picture in (moved, second))
    return _of_details(ours, theirs, shared[window])


def _of_details(ours: MatLike, theirs: MatLike, shared: MatLike) -> Agreement:
    ours = ours * ((cv2.norm(theirs, cv2.NORM_L1) + 1) / (cv2.norm(ours, cv2.NORM_L1) + 1))
    energy, both = cv2.blur((ours * ours + theirs * theirs) / 2, (9, 9)), cv2.blur(ours * theirs, (9, 9))
    energy, both, inside = energy[::2, ::2], both[::2, ::2], shared[::2, ::2] > 0
    agreed, possible = both / (energy + _FAINT), energy / (energy + _FAINT)
    middle = tuple(slice(side // 4, -side // 4) for side in energy.shape)
    overall, inner = (agreed[part].sum() / (possible[part].sum() + 1) for part in (..., middle))
    likeness = overall - _MIDDLE_WEIGHT * max(0, overall - inner)
    residue = (energy - both)[inside]
    plain = max(_PLAIN / 2, 6 * np.partition(residue, len(residue) // 2)[len(residue) // 2])  # noise is everywhere
    return Agreement(float(likeness), float(((residue > plain) & (residue > 0.7 * energy[inside])).mean()))


def _detail(picture: MatLike) -> MatLike:
    levels = picture.astype(np.float32)
    return cv2.GaussianBlur(levels, (7, 7), 1.2) - cv2.blur(levels, (9, 9))


def _content(thumbnail: Pixels, other: Pixels) -> MatLike:
    """1, except on what may be padding or a cutout (black, or white away from the middle) or has been burnt out."""
    content = thumbnail < _WHITE
    if np.count_nonzero(content) / content.size > np.count_nonzero(other < _WHITE) / other.size - _BURNT_SHARE:
        content[tuple(slice(side // 5, -side // 5) for side in thumbnail.shape)] = True
    content &= thumbnail > min(_BLACK, int(cv2.mean(thumbnail)[0]) // 3)
    return cv2.morphologyEx(content.view(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))


def blank_rim(thumbnail: Pixels) -> float:
    """The share of the rim that has one grey level, as padding does."""
    rim = np.concatenate([thumbnail[0], thumbnail[-1], thumbnail[:, 0], thumbnail[:, -1]])
    return float(np.convolve(np.bincount(rim), np.ones(4)).max() / len(rim))
