"""Lays one picture over another by their keypoints, for many pairs at once."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from leafdata.core.boxes import Floats
from leafdata.curate.pixels.sketch import Keypoints, likeness

_MATCHES = 40
_TOLERANCES = (8, 5, 3, 2, 2)  # in pixels, one for each round of fitting
_ON_TARGET = 2.5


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
    alike, handed = likeness(first["look"].astype(np.float32), second["look"].astype(np.float32))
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
