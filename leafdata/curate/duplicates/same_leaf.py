"""Links the photos of leaves that look alike enough to be one leaf, shot from several sides."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

type _Signatures = NDArray[np.float32]
type _Indices = NDArray[np.int64]

_OTHER_SHOTS, _CROWD = 3, 10
_FARTHEST = 176  # eleven times what two shots of a leaf differ by in one number
_CELL, _CELLS_OF_A_PHOTO, _MOST_IN_A_CELL = 500, 3, 6000


def largest_group(photos: int) -> int:
    """The most photos that likeness alone may join. A small set needs smaller groups, or its parts come out uneven."""
    return min(30, max(photos // 40, min(6, photos // 10)))


def alike_leaves(signatures: pd.Series[str]) -> pd.DataFrame:
    """Links between these images, with a `likeness` from 0 to 1. Each signature is a leaf's, in hexadecimal.

    A distance counts against the usual one among the two leaves' neighbours, since healthy leaves are all much alike.
    """
    if len(signatures) <= _CROWD:
        return pd.DataFrame({"first": signatures.index[:0], "second": signatures.index[:0], "likeness": np.zeros(0)})
    points = np.frombuffer(bytes.fromhex("".join(signatures)), np.int8).reshape(len(signatures), -1)
    neighbours, distances = _nearest(points.astype(np.float32))
    usual = distances.mean(axis=1) + 1
    relative = distances / np.sqrt(usual[:, None] * usual[neighbours])
    own, best = np.arange(len(points))[:, None], np.argsort(relative, axis=1, kind="stable")[:, :_OTHER_SHOTS]
    neighbours, distances, relative = neighbours[own, best], distances[own, best], relative[own, best]
    mutual = (neighbours[neighbours] == own[..., None]).any(axis=2)
    linked = (mutual | (np.arange(_OTHER_SHOTS) == 0)) & (distances < _FARTHEST)
    ends = np.sort(np.c_[np.nonzero(linked)[0], neighbours[linked]], axis=1)
    first, second = signatures.index[ends[:, 0]], signatures.index[ends[:, 1]]
    links = pd.DataFrame({"first": first, "second": second, "likeness": (1 - relative[linked]).clip(0).round(3)})
    return links.drop_duplicates(["first", "second"]).sort_values("likeness", ascending=False, kind="stable")


def _nearest(points: _Signatures) -> tuple[_Indices, NDArray[np.float64]]:
    """Each one's `_CROWD` nearest others, and how far they are."""
    neighbours, distances = np.zeros((len(points), _CROWD), np.int64), np.full((len(points), _CROWD), 1e6)
    for asking, members in _cells(points):
        # One whole number for both, so that every system breaks ties alike.
        coded = _squared_distances(points[asking], points[members]).astype(np.int64) * len(points) + members
        coded[asking[:, None] == members] = np.iinfo(np.int64).max
        squares, neighbours[asking] = np.divmod(np.sort(np.partition(coded, _CROWD)[:, :_CROWD]), len(points))
        distances[asking] = np.sqrt(squares)
    return neighbours, distances


def _cells(points: _Signatures) -> Iterator[tuple[_Indices, _Indices]]:
    """Those nearest to each of some centres, and all for whom it is among the nearest. That keeps the cost linear."""
    centres = points[::_CELL]
    ranked = np.argsort(_squared_distances(points, centres), axis=1, kind="stable")[:, :_CELLS_OF_A_PHOTO]
    for cell in range(len(centres)):
        members = np.flatnonzero((ranked == cell).any(axis=1))
        for piece in np.array_split(members, len(members) // _MOST_IN_A_CELL + 1):
            if len(piece) > _CROWD:
                yield piece[ranked[piece, 0] == cell], piece


def _squared_distances(points: _Signatures, others: _Signatures) -> _Signatures:
    return np.asarray((points**2).sum(axis=1)[:, None] - 2 * points @ others.T + (others**2).sum(axis=1))
