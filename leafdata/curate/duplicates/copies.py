"""Sorts pictures whose pixels match into photos: one exposure, with the copies that show most of it."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from leafdata.core.boxes import Floats
from leafdata.curate.duplicates.matches import MOST_OF_IT, fits, share_inside

# The least share of a picture that lies inside a wider one, and the least ratio of their areas.
_ONE_PHOTO = 0.65, MOST_OF_IT
_ONE_VIEW = 0.93, 0.92
_PADDING, _BACKDROP = 0.25, 0.5  # shares of a rim that are blank


def sort_into_photos(copies: pd.DataFrame) -> pd.DataFrame:
    """For each hash in these matches: its `photo` (a hash), its `view` (0 is the widest) and whether it is `padded`.

    Every member is a copy of the photo's widest view itself, so a chain of overlapping crops never becomes one photo.
    """
    members = []
    for placed in _laid_out(copies):
        for photo in _around_the_widest(placed, *_ONE_PHOTO):
            views = _around_the_widest({name: placed[name] for name in photo}, *_ONE_VIEW)
            members += [(name, min(photo), rank) for rank, view in enumerate(views) for name in view]
    table = pd.DataFrame(members, columns=["sha256", "photo", "view"]).set_index("sha256")
    rims = {name: rim for side in ("first", "second") for name, rim in copies[[side, f"{side}_rim"]].to_numpy()}
    rim = pd.Series(rims, dtype=float).reindex(table.index)
    least = rim.groupby(table["photo"]).transform("min")
    return table.assign(padded=(rim > least + _PADDING) & (least < _BACKDROP))


def _laid_out(copies: pd.DataFrame) -> Iterator[dict[str, Floats]]:
    """For each connected set of pictures, the map of each into the frame of the first."""
    maps, neighbours = fits(copies), defaultdict(list)
    for first, second, there, back in zip(copies["first"], copies["second"], maps, np.linalg.inv(maps), strict=True):
        neighbours[first].append((second, back))
        neighbours[second].append((first, there))
    for root in sorted(neighbours):
        if root not in neighbours:
            continue
        placed, queue = {root: np.eye(3)}, [root]
        for name in queue:
            for other, into_this in neighbours.pop(name):
                if other not in placed:
                    placed[other] = placed[name] @ into_this
                    queue.append(other)
        yield placed


def _around_the_widest(placed: dict[str, Floats], least_inside: float, least_area: float) -> Iterator[list[str]]:
    names, maps = np.array(list(placed)), np.stack(list(placed.values()))
    areas = abs(np.linalg.det(maps))
    left = np.argsort(-areas, kind="stable")
    while len(left):
        widest, rest = left[0], left[1:]
        near = areas[rest] >= least_area * areas[widest]
        if near.any():
            near &= share_inside(np.linalg.inv(maps[widest]) @ maps[rest]) >= least_inside
        yield names[np.r_[widest, rest[near]]].tolist()
        left = rest[~near]
