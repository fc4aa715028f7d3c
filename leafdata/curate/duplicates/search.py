"""Finds the pairs of pictures that share pixels. Only new pictures are searched for."""

from collections.abc import Callable, Collection, Iterator
from itertools import batched, chain
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leafdata.core.cache import DiskCache
from leafdata.core.dataset import rows
from leafdata.core.graphs import components
from leafdata.core.images import Source
from leafdata.core.parallel import in_processes
from leafdata.core.progress import Progress
from leafdata.curate.duplicates import features
from leafdata.curate.duplicates import matches as grades
from leafdata.curate.duplicates.candidates import DescriptorIndex, Indices, candidates
from leafdata.curate.duplicates.groups import Kinship, find_kin
from leafdata.curate.duplicates.hints import lineage_by_hash
from leafdata.curate.duplicates.seams import across_seams
from leafdata.curate.duplicates.verify import compare

_MOST_ROUNDS, _CANDIDATES = 6, 4
_PAIRS_AT_ONCE = 24
_NAME_VOTES = 20


def search(
    sketches: DiskCache, lineage: pd.Series[str], new: Collection[str], known: pd.DataFrame, progress: Progress
) -> pd.DataFrame:
    """The `known` matches, and those of the `new` pictures among all.

    `sketches` and `lineage` are by hash. Pictures of one lineage are compared whether or not they vote for each other.
    """
    names = lineage.index
    descriptors = np.empty((len(names), features.KEYPOINTS, 2 * features.HALF), np.int8)
    for row, name in enumerate(names.tolist()):
        descriptors[row] = features.keypoints_of(sketches[name])["descriptor"]
    index, tried = DescriptorIndex(descriptors), np.empty(0, np.int64)
    is_new, matches, kin = names.isin(new), known, _kin(names, known)
    votes = pd.concat([index.votes(is_new, kin), _namesakes(lineage, is_new)], ignore_index=True)
    # A picture's closest copies take all its votes, so it asks again without them, until nothing more joins.
    for _ in range(_MOST_ROUNDS):
        # The likeliest first: that joins most copies, which spares comparing each with all the others.
        for most in (1, _CANDIDATES):
            chosen = candidates(votes, components(names, matches[grades.is_plain_copy(matches)]), most)
            codes = np.setdiff1d(np.sort(chosen, axis=1) @ [len(names), 1], tried)
            pairs, tried = np.c_[np.divmod(codes, len(names))], np.r_[tried, codes]
            found = grades.as_table(_compare(sketches, names.to_numpy()[pairs].tolist(), progress))
            matches = pd.concat([matches, found], ignore_index=True)
        before, kin = kin, _kin(names, matches)
        asking = is_new & (np.bincount(kin)[kin] > np.bincount(before)[before])
        if not asking.any():
            break
        votes = pd.concat([votes[~asking[votes["own"]]], index.votes(asking, kin)], ignore_index=True)
    return pd.concat([matches, grades.as_table(across_seams(sketches, names, matches))], ignore_index=True)


def kin_among(
    images: pd.DataFrame,
    sketches: DiskCache,
    fetch: Callable[[dict[str, Any]], Source],
    progress: Progress,
    without: Collection[str] = (),
) -> Kinship:
    """The kinship of some images on their own. `fetch` gives the file for a row, which has its `id`."""
    by_hash = {row["sha256"]: row for row in rows(images.reset_index(names="id"))}
    sketches.fill(by_hash, fetch, features.sketch, "Sketching", progress)
    matches = search(sketches, lineage_by_hash(images), by_hash, grades.as_table(), progress)
    signatures = {name: features.signature_of(sketches[name]) for name in by_hash}
    return find_kin(images.assign(signature=images["sha256"].map(signatures)), matches, without)


def _namesakes(lineage: pd.Series[str], is_new: NDArray[np.bool_]) -> pd.DataFrame:
    own = pd.Series(np.arange(len(lineage), dtype=np.int32))[(lineage != "").to_numpy()]
    first = own.groupby(lineage.to_numpy()[own]).transform("first")
    return pd.DataFrame({"own": own, "other": first, "votes": np.int32(_NAME_VOTES)})[is_new[own] | is_new[first]]


def _kin(names: pd.Index[str], matches: pd.DataFrame) -> Indices:
    return components(names, matches[grades.is_one_exposure(matches)])


def _compare(sketches: DiskCache, pairs: list[list[str]], progress: Progress) -> Iterator[tuple[object, ...]]:
    fetched = (
        [(sketches[first], sketches[second]) for first, second in batch] for batch in batched(pairs, _PAIRS_AT_ONCE)
    )
    results = chain.from_iterable(in_processes(compare, fetched, len(pairs), batch=2))
    for number, (pair, match) in enumerate(zip(pairs, results, strict=True), 1):
        progress.update("Comparing", number, len(pairs))
        if match:
            yield *pair, *match
