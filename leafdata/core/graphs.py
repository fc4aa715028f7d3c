"""Joins things that are linked."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray


def components(names: pd.Index[str], links: pd.DataFrame) -> NDArray[np.int64]:
    """For each name the number, from 0, of its connected set. A link joins its `first` and its `second`."""
    from scipy.sparse import coo_array, csgraph

    ends = names.get_indexer(pd.Index(links["first"])), names.get_indexer(pd.Index(links["second"]))
    graph = coo_array((np.ones(len(links)), ends), shape=(len(names), len(names)))
    return csgraph.connected_components(graph, directed=False)[1].astype(np.int64)


def bounded_merges(sizes: list[int], pairs: Iterable[tuple[int, int, int]]) -> list[int]:
    """Merge the two sets of each pair in turn, unless that would pass the pair's limit. Returns where each set ends."""
    parent, sizes = list(range(len(sizes))), sizes.copy()

    def root(member: int) -> int:
        while parent[member] != member:
            member = parent[member]
        return member

    for *pair, limit in pairs:
        small, large = sorted(map(root, pair), key=sizes.__getitem__)
        if small != large and sizes[small] + sizes[large] <= limit:
            parent[small], sizes[large] = large, sizes[small] + sizes[large]
    return list(map(root, range(len(sizes))))


def chained(keys: pd.Series[str]) -> pd.DataFrame:
    """A link from the first name of each key to each of the others."""
    names = keys.index.to_series().astype("str")
    first = names.groupby(keys).transform("first")
    return pd.DataFrame({"first": first, "second": names})[first != names]


def both_ways(links: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([links, links.rename(columns={"first": "second", "second": "first"})], ignore_index=True)
