"""Which pictures are worth comparing: each keypoint votes for the picture that has its nearest likeness."""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from leafdata.core.parallel import in_threads
from leafdata.curate.pixels.sketch import HALF, KEYPOINTS, likeness

Indices: TypeAlias = NDArray[np.int64]

_CANDIDATES, _LEAST_VOTES = 4, 2
_CELL, _MOST_BRANCHES = 640, 96
_TREES = 2
_AT_ONCE = 8192


class LookIndex:
    """Sorts looks into cells of similar ones, and compares only within a cell, so the cost is near-linear."""

    def __init__(self, looks: NDArray[np.int8]) -> None:
        """`looks` is (pictures, `KEYPOINTS`, length)."""
        self._looks = looks.reshape(-1, 2 * HALF)
        real = np.flatnonzero(self._looks.any(axis=1))
        trees = in_threads(lambda seed: list(self._split(real, np.random.default_rng(seed))), range(_TREES))
        self._cells = [cell for tree in trees for cell in tree]

    def votes(self, asking: NDArray[np.bool_], kin: Indices) -> pd.DataFrame:
        """The `votes` that each asking picture, `own`, gives each `other` outside its `kin`."""
        with threadpool_limits(1):  # the cells are already spread over the cores
            cast = [np.empty((0, 2), np.int64), *in_threads(lambda cell: self._votes(cell, asking, kin), self._cells)]
        ballots = np.unique(np.concatenate(cast) @ [len(kin), 1])  # two trees may give one vote twice
        pairs, votes = np.unique(ballots // (len(kin) * KEYPOINTS) * len(kin) + ballots % len(kin), return_counts=True)
        return pd.DataFrame({"own": pairs // len(kin), "other": pairs % len(kin), "votes": votes}, dtype=np.int32)

    def _votes(self, cell: Indices, asking: NDArray[np.bool_], kin: Indices) -> Indices:
        voters = cell[asking[cell // KEYPOINTS]]
        if not len(voters):
            return np.empty((0, 2), np.int64)
        alike, _ = likeness(self._looks[voters].astype(np.float32), self._looks[cell].astype(np.float32))
        alike[kin[voters // KEYPOINTS, None].astype(np.int32) == kin[cell // KEYPOINTS].astype(np.int32)] = 0
        nearest = alike.argmax(axis=1)
        cast = alike[np.arange(len(voters)), nearest] > 0
        return np.column_stack([voters[cast], cell[nearest[cast]] // KEYPOINTS])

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
        """The half of each look that a mirror leaves alone."""
        return self._looks[members, :HALF].astype(np.float32)


def candidates(votes: pd.DataFrame, kin: Indices) -> Indices:
    """Pairs of pictures from the kin that each kin votes for most. Copies pool the votes that they give and get."""
    pooled = votes.assign(ours=kin[votes["own"]], theirs=kin[votes["other"]]).query("ours != theirs")
    pooled["total"] = pooled.groupby(["ours", "theirs"])["votes"].transform("sum")
    ranked = pooled[pooled["total"] >= _LEAST_VOTES].sort_values(["total", "votes"], ascending=False, kind="stable")
    return (
        ranked.drop_duplicates(["ours", "theirs"])
        .groupby("ours")
        .head(_CANDIDATES)[["own", "other"]]
        .to_numpy(np.int64)
    )


def _centres(sample: NDArray[np.float32], number: int) -> NDArray[np.float32]:
    """Three rounds of spherical k-means, in whole numbers so that every system gets the same."""
    centres = sample[:number]
    for _ in range(3):
        sums = (np.arange(number)[:, None] == (sample @ centres.T).argmax(axis=1)) @ sample.astype(np.float64)
        centres = np.round(127 * sums / (np.sqrt((sums**2).sum(axis=1, keepdims=True)) + 1)).astype(np.float32)
    return centres
