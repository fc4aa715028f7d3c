"""Decides whether two sketches match: lays one over the other by their keypoints, and compares their pixels."""

from typing import NamedTuple

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.typing import NDArray

from leafdata.core.boxes import Floats
from leafdata.core.images import Pixels
from leafdata.curate.duplicates.features import Keypoints, keypoints_of, likeness, thumbnail_of

# The more keypoints fit, the less the pixels need to agree, as on a leaf that was lit from another side.
_LIKENESS_NEEDED = {18: 0.25, 11: 0.4, 7: 0.55}

_MATCHES = 40
_TOLERANCES = (8, 5, 3, 2, 2)  # in pixels, one for each round of fitting
_ON_TARGET = 2.5

_MOST_STRETCH, _MOST_ZOOM = 2.6, 5.5
_LEAST_PIXELS = 600
_MIDDLE_WEIGHT = 1.6
_BLACK, _WHITE, _BURNT_SHARE = 16, 248, 0.2
_FAINT, _PLAIN = 1.0, 24.0  # energies of detail, in squared grey levels: what compression leaves, and what anyone sees


def compare(pairs: list[tuple[bytes, bytes]]) -> list[list[float]]:
    """For each pair the measures of its match, as `matches.COLUMNS` lists them, or nothing."""
    fits, fitted = align(*(np.stack([keypoints_of(pair[side]) for pair in pairs]) for side in (0, 1)))
    return [_match(*pair, fit, int(keypoints)) for pair, fit, keypoints in zip(pairs, fits, fitted, strict=True)]


def _match(first: bytes, second: bytes, fit: Floats, keypoints: int) -> list[float]:
    needed = [likeness for least, likeness in _LIKENESS_NEEDED.items() if keypoints >= least]
    return measured(thumbnail_of(first), thumbnail_of(second), fit, min(needed)) if needed else []


def measured(ours: Pixels, theirs: Pixels, fit: Floats, least_likeness: float) -> list[float]:
    """The measures of two thumbnails that `fit` lays one over the other, or nothing if they agree too little."""
    likeness, unlike = agreement(ours, theirs, fit)
    if likeness < least_likeness:
        return []
    in_shares = np.linalg.solve(_to_pixels(theirs), np.vstack([fit, [0, 0, 1]]) @ _to_pixels(ours))
    measures = likeness, unlike, blank_rim(ours), blank_rim(theirs), *in_shares[:2].ravel().tolist()
    return [round(measure, 3) for measure in measures]


def _to_pixels(thumbnail: Pixels) -> Floats:
    height, width = thumbnail.shape
    return np.array([[width, 0, (width - 1) / 2], [0, height, (height - 1) / 2], [0, 0, 1]])


class _Matches(NamedTuple):
    """Each array is (pairs, matches)."""

    ours: Keypoints
    theirs: Keypoints
    mirrored: NDArray[np.bool_]
    mutual: NDArray[np.bool_]


def align(first: Keypoints, second: Keypoints) -> tuple[Floats, NDArray[np.int64]]:
    """For each pair the (2, 3) affine map from the first thumbnail to the second, and how many keypoints it fits."""
    matches = _best_matches(first, second)
    ours, theirs = matches.ours["place"], matches.theirs["place"]
    basis = np.stack([ours.real, ours.imag, np.ones(ours.shape)], axis=2)
    target = np.stack([theirs.real, theirs.imag], axis=2)
    slack = np.sqrt(abs(matches.theirs["heading"])) + 1e-3  # a coarse keypoint is placed less exactly
    consensus = _consensus(matches)
    weights = consensus.astype(np.float64)
    for tolerance in _TOLERANCES:
        weighted = basis.swapaxes(1, 2) * weights[:, None]
        fits = np.linalg.solve(weighted @ basis + 1e-3 * np.eye(3), weighted @ target)
        errors = np.linalg.norm(basis @ fits - target, axis=2) / slack
        weights = (matches.mutual & (consensus | (errors < tolerance))) / (slack * (1 + (errors / tolerance) ** 2)) ** 2
    return fits.swapaxes(1, 2), ((errors < _ON_TARGET) & matches.mutual).sum(axis=1)


def _best_matches(first: Keypoints, second: Keypoints) -> _Matches:
    alike, handed = likeness(first["descriptor"].astype(np.float32), second["descriptor"].astype(np.float32))
    pair, own = np.ogrid[: len(first), : first.shape[1]]
    partner = alike.argmax(axis=2)
    best = alike[pair, own, partner]
    mutual = (best >= alike.max(axis=1)[pair, partner]) & (best > 0)
    chosen = np.argsort(-best * mutual, axis=1, kind="stable")[:, :_MATCHES]
    partner = partner[pair, chosen]
    return _Matches(first[pair, chosen], second[pair, partner], handed[pair, chosen, partner] < 0, mutual[pair, chosen])


def _consensus(matches: _Matches) -> NDArray[np.bool_]:
    """One match implies a turn, a zoom and a shift. These are the matches that agree with the best such guess."""
    ours, theirs, mirrored, mutual = matches
    place, heading = (np.where(mirrored, ours[name].conj(), ours[name]) for name in ("place", "heading"))
    turn = theirs["heading"] / (heading + 1e-6)
    guess = turn[..., None]
    expected = guess * (place[:, None] - place[..., None])
    # The margins leave room for shear and stretch.
    agree = abs(expected - (theirs["place"][:, None] - theirs["place"][..., None])) < 3 + 0.4 * abs(expected)
    agree &= (abs(turn[:, None] - guess) < 0.55 * abs(guess)) & (mirrored[:, None] == mirrored[..., None])
    agree &= mutual[:, None] & mutual[..., None]
    return np.asarray(agree[np.arange(len(agree)), agree.sum(axis=2).argmax(axis=1)])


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
