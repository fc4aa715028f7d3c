"""Finds the nearest neighbours of short vectors, at a cost that grows only as their number does."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

type _Points = NDArray[np.float32]
type _Indices = NDArray[np.int64]

NEIGHBOURS = 10
_CELL, _CELLS_OF_A_POINT, _MOST_IN_A_CELL = 500, 3, 4000


def nearest(vectors: NDArray[np.int8]) -> tuple[_Indices, NDArray[np.float64]]:
    """Each one's `NEIGHBOURS` nearest others, and how far they are. Without as many in reach, they are very far."""
    points = vectors.astype(np.float32)
    neighbours, distances = np.zeros((len(points), NEIGHBOURS), np.int64), np.full((len(points), NEIGHBOURS), 1e6)
    for asking, members in _cells(points):
        # One whole number for both, so that every system breaks ties alike.
        coded = _squared_distances(points[asking], points[members]).astype(np.int64) * len(points) + members
        coded[asking[:, None] == members] = np.iinfo(np.int64).max
        squares, neighbours[asking] = np.divmod(np.sort(np.partition(coded, NEIGHBOURS)[:, :NEIGHBOURS]), len(points))
        distances[asking] = np.sqrt(squares)
    return neighbours, distances


def _cells(points: _Points) -> Iterator[tuple[_Indices, _Indices]]:
    """Those nearest to each of some centres, and all for whom it is among the nearest."""
    centres = points[::_CELL]
    ranked = np.argsort(_squared_distances(points, centres), axis=1, kind="stable")[:, :_CELLS_OF_A_POINT]
    for cell in range(len(centres)):
        members = np.flatnonzero((ranked == cell).any(axis=1))
        for piece in np.array_split(members, len(members) // _MOST_IN_A_CELL + 1):
            if len(piece) > NEIGHBOURS:
                yield piece[ranked[piece, 0] == cell], piece


def _squared_distances(points: _Points, others: _Points) -> _Points:
    return np.asarray((points**2).sum(axis=1)[:, None] - 2 * points @ others.T + (others**2).sum(axis=1))
