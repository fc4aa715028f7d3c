"""Decides whether two sketches match."""

import numpy as np

from leafdata.core.boxes import Floats
from leafdata.core.images import Pixels
from leafdata.curate.pixels.agreement import agreement, blank_rim
from leafdata.curate.pixels.alignment import align
from leafdata.curate.pixels.sketch import keypoints_of, thumbnail_of

# The more keypoints fit, the less the pixels need to agree, as on a leaf that was lit from another side.
_LIKENESS_NEEDED = {18: 0.25, 11: 0.4, 7: 0.55}


def compare(pairs: list[tuple[bytes, bytes]]) -> list[list[float]]:
    """For each pair the measures of its match, as `matches.COLUMNS` lists them, or nothing."""
    fits, fitted = align(*(np.stack([keypoints_of(pair[side]) for pair in pairs]) for side in (0, 1)))
    return [_match(*pair, fit, int(keypoints)) for pair, fit, keypoints in zip(pairs, fits, fitted, strict=True)]


def _match(first: bytes, second: bytes, fit: Floats, keypoints: int) -> list[float]:
    needed = [likeness for least, likeness in _LIKENESS_NEEDED.items() if keypoints >= least]
    if not needed:
        return []
    ours, theirs = thumbnail_of(first), thumbnail_of(second)
    likeness, unlike = agreement(ours, theirs, fit)
    if likeness < min(needed):
        return []
    in_shares = np.linalg.solve(_to_pixels(theirs), np.vstack([fit, [0, 0, 1]]) @ _to_pixels(ours))
    measures = likeness, unlike, blank_rim(ours), blank_rim(theirs), *in_shares[:2].ravel().tolist()
    return [round(measure, 3) for measure in measures]


def _to_pixels(thumbnail: Pixels) -> Floats:
    height, width = thumbnail.shape
    return np.array([[width, 0, (width - 1) / 2], [0, height, (height - 1) / 2], [0, 0, 1]])
