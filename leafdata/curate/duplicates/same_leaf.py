"""Links the photos of leaves that look alike enough to be one leaf, shot from several sides."""

import numpy as np
import pandas as pd

from leafdata.curate.duplicates.neighbours import NEIGHBOURS, nearest

_OTHER_SHOTS = 3
_FARTHEST = 176  # eleven times what two shots of a leaf differ by in one number


def largest_group(photos: int) -> int:
    """The most photos that likeness alone may join. A small set needs smaller groups, or its parts come out uneven."""
    return min(30, max(photos // 40, min(6, photos // 10)))


def alike_leaves(signatures: pd.Series[str]) -> pd.DataFrame:
    """Links between these images, with a `likeness` from 0 to 1. Each signature is a leaf's, in hexadecimal.

    A distance counts against the usual one among the two leaves' neighbours, since healthy leaves are all much alike.
    """
    if len(signatures) <= NEIGHBOURS:
        return pd.DataFrame({"first": signatures.index[:0], "second": signatures.index[:0], "likeness": np.zeros(0)})
    points = np.frombuffer(bytes.fromhex("".join(signatures)), np.int8).reshape(len(signatures), -1)
    neighbours, distances = nearest(points)
    usual = distances.mean(axis=1) + 1
    relative = distances / np.sqrt(usual[:, None] * usual[neighbours])
    own, best = np.arange(len(points))[:, None], np.argsort(relative, axis=1, kind="stable")[:, :_OTHER_SHOTS]
    neighbours, distances, relative = neighbours[own, best], distances[own, best], relative[own, best]
    mutual = (neighbours[neighbours] == own[..., None]).any(axis=2)
    # Any picture has a nearest, so that counts only if it lies among that one's own neighbours.
    linked = (mutual | (np.arange(_OTHER_SHOTS) == 0) & (distances < usual[neighbours])) & (distances < _FARTHEST)
    ends = np.sort(np.c_[np.nonzero(linked)[0], neighbours[linked]], axis=1)
    first, second = signatures.index[ends[:, 0]], signatures.index[ends[:, 1]]
    links = pd.DataFrame({"first": first, "second": second, "likeness": (1 - relative[linked]).clip(0).round(3)})
    return links.drop_duplicates(["first", "second"]).sort_values("likeness", ascending=False, kind="stable")
