"""Which pictures are worth comparing: each keypoint votes for the picture that has its nearest likeness."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from leafdata.core.parallel import in_threads
from leafdata.curate.duplicates.features import HALF, KEYPOINTS, likeness

type Indices = NDArray[np.int64]

_LEAST_VOTES = 2
_CELL, _MOST_BRANCHES = 1024, 96
_TREES, _DESCRIPTORS_FOR_ONE_MORE = 2, 2_000_000  # a deeper tree more often parts two that are alike
_SAMPLE, _WHITENING, _NOISE = 20_000, 0.3, 9
_AT_ONCE, _KIN_AT_ONCE = 2048, 5000


class DescriptorIndex:
    """Sorts descriptors into cells of similar ones, and compares only within a cell, so the cost is near-linear."""

    def __init__(self, descriptors: NDArray[np.int8]) -> None:
        """`descriptors` is (pictures, `KEYPOINTS`, length). The index takes it over, and changes it."""
        self._descriptors = descriptors.reshape(-1, 2 * HALF)
        real = np.flatnonzero(self._descriptors.view(np.int64)[:, :2].any(axis=1))  # the rest is padding
        _whiten(self._descriptors, real)
        seeds = range(_TREES + (len(real) > _DESCRIPTORS_FOR_ONE_MORE))
        trees = _side_by_side(lambda seed: list(self._split(real, np.random.default_rng(seed))), seeds)
        self._cells = [cell for tree in trees for cell in tree]

    def votes(self, asking: NDArray[np.bool_], kin: Indices) -> pd.DataFrame:
        """The `votes` that each asking picture, `own`, gives each `other` outside its `kin`."""
        ballots = np.concatenate(_side_by_side(lambda cell: self._ballots(cell, asking, kin), self._cells))
        ballots = _counted(ballots)[0]  # two trees may give one vote twice
        pairs, votes = _counted(ballots // KEYPOINTS)
        own, other = np.divmod(pairs, len(kin))
        return pd.DataFrame({"own": own.astype(np.int32), "other": other.astype(np.int32), "votes": votes}, copy=False)

    def _ballots(self, cell: Indices, asking: NDArray[np.bool_], kin: Indices) -> Indices:
        """Each vote as one number: its picture, the picture that it chose, and its keypoint."""
        pictures, keypoints = np.divmod(cell, KEYPOINTS)
        voters = np.flatnonzero(asking[pictures])
        if not len(voters):
            return voters
        descriptors, families = self._descriptors.take(cell, axis=0).astype(np.float32), kin[pictures].astype(np.int32)
        alike, _ = likeness(descriptors[voters], descriptors)
        alike[families[voters, None] == families] = 0
        nearest = alike.argmax(axis=1)
        ballots: Indices = (pictures[voters] * len(kin) + pictures[nearest]) * KEYPOINTS + keypoints[voters]
        return ballots.compress(alike[np.arange(len(voters)), nearest] > 0)

    def _split(self, members: Indices, random: np.random.Generator) -> Iterator[Indices]:
        if len(members) <= _CELL:
            yield members
            return
        branches = min(_MOST_BRANCHES, 3 * len(members) // _CELL)
        centres = _centres(self._symmetric(random.choice(members, 24 * branches)), branches)
        pieces = np.array_split(members, len(members) // _AT_ONCE + 1)
        branch = np.concatenate([(self._symmetric(piece) @ centres.T).argmax(axis=1) for piece in pieces])
        sizes = np.bincount(branch)
        if sizes.max() > 0.9 * len(members):  # all alike, so any cut will do
            yield from np.array_split(members, len(members) // _CELL + 1)
            return
        for own in np.split(members[np.argsort(branch.astype(np.uint8), kind="stable")], sizes.cumsum()[:-1]):
            yield from self._split(own, random)

    def _symmetric(self, members: Indices) -> NDArray[np.float32]:
        """The half of each descriptor that a mirror leaves alone."""
        return self._descriptors.take(members, axis=0)[:, :HALF].astype(np.float32)


def _whiten(descriptors: NDArray[np.int8], real: Indices) -> None:
    """Play down what all these descriptors share, so that what sets one apart decides its cell and its nearest."""
    if len(real) < _SAMPLE // 4:
        return
    sample = descriptors[real[:: len(real) // _SAMPLE + 1]].astype(np.float64)
    centre, weights = np.zeros(2 * HALF, np.float32), np.zeros((2 * HALF, 2 * HALF), np.float32)
    centre[:HALF] = sample[:, :HALF].mean(axis=0).round()
    for half in (slice(0, HALF), slice(HALF, None)):  # apart, so that a mirror still only negates the second
        spreads, axes = np.linalg.eigh(np.cov(sample[:, half].T))
        weights[half, half] = (256 * axes * (spreads + _NOISE) ** -_WHITENING @ axes.T).round()

    def apply(rows: Indices) -> None:
        changed = (descriptors.take(rows, axis=0) - centre) @ weights
        lengths = np.sqrt(np.einsum("ij,ij->i", changed, changed, dtype=np.float64)).astype(np.float32)
        descriptors[rows] = np.rint(changed * (127 / (lengths + 1))[:, None])

    _side_by_side(apply, np.array_split(real, len(real) // _AT_ONCE + 1))


def _side_by_side[Item, Result](work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    with threadpool_limits(1):  # or the threads of each product of matrices would fight ours
        return list(in_threads(work, items))


def _counted(numbers: Indices) -> tuple[Indices, NDArray[np.int32]]:
    """As `np.unique`, but sorting in place: there may be twenty million."""
    numbers.sort()
    starts = np.flatnonzero(np.r_[len(numbers) > 0, numbers[1:] != numbers[:-1]])
    return numbers[starts], np.diff(starts, append=len(numbers)).astype(np.int32)


def candidates(votes: pd.DataFrame, kin: Indices, most: int) -> Indices:
    """Pairs of pictures from the kin that each kin votes for most. Copies pool the votes that they give and get."""
    has_kin = np.bincount(kin)[kin] > 1
    votes = votes[(votes["votes"] >= _LEAST_VOTES) | has_kin[votes["own"]] | has_kin[votes["other"]]]
    pieces = votes.groupby(kin[votes["own"]] // _KIN_AT_ONCE)
    return np.concatenate([np.empty((0, 2), np.int64), *(_most_voted(piece, kin, most) for _, piece in pieces)])


def _most_voted(votes: pd.DataFrame, kin: Indices, most: int) -> Indices:
    pooled = votes.assign(ours=kin[votes["own"]], theirs=kin[votes["other"]])
    pooled["total"] = pooled.groupby(["ours", "theirs"], sort=False)["votes"].transform("sum")
    pooled = pooled[(pooled["total"] >= _LEAST_VOTES) & (pooled["ours"] != pooled["theirs"])]
    ranked = pooled.sort_values(["total", "votes"], ascending=False, kind="stable").drop_duplicates(["ours", "theirs"])
    return ranked.groupby("ours").head(most)[["own", "other"]].to_numpy(np.int64)


def _centres(sample: NDArray[np.float32], number: int) -> NDArray[np.float32]:
    """Three rounds of spherical k-means, in whole numbers so that every system gets the same."""
    centres = sample[:number]
    for _ in range(3):
        members = np.arange(number)[:, None] == (sample @ centres.T).argmax(axis=1)
        sums = (members.astype(np.float32) @ sample).astype(np.float64)
        centres = np.round(127 * sums / (np.sqrt((sums**2).sum(axis=1, keepdims=True)) + 1)).astype(np.float32)
    return centres
