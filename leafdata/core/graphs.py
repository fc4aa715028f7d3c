"""Joins things that are linked."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray


def components(names: pd.Index[str], links: pd.DataFrame) -> NDArray[np.int64]:
    """For each name the number, from 0, of its connected set. A link joins its `first` and its `second`."""
    from scipy.sparse import coo_array, csgraph

    ends = names.get_indexer(pd.Index(links["first"])), names.get_indexer(pd.Index(links["second"]))
    graph = coo_array((np.ones(len(links)), ends), shape=(len(names), len(names)))
    return csgraph.connected_components(graph, directed=False)[1].astype(np.int64)


def bounded_merges(sizes: list[int], pairs: Iterable[tuple[int, int]], limit: int) -> Iterator[bool]:
    """Merge the sets of each pair in turn, unless that would pass the limit, and say whether they are one."""
    parent, sizes = list(range(len(sizes))), sizes.copy()

    def root(member: int) -> int:
        while parent[member] != member:
            member = parent[member]
        return member

    for pair in pairs:
        small, large = sorted(map(root, pair), key=sizes.__getitem__)
        allowed = small == large or sizes[small] + sizes[large] <= limit
        if allowed and small != large:
            parent[small], sizes[large] = large, sizes[small] + sizes[large]
        yield allowed
