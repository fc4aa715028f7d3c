"""What a match of pixels means. A match is a row of `COLUMNS` about two content hashes."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leafdata.core.boxes import Floats
from leafdata.core.graphs import components

# The affine map from the first picture to the second, in shares of their sides from their centres.
FIT = ["xx", "xy", "x0", "yx", "yy", "y0"]
COLUMNS = ["first", "second", "likeness", "unlike", "first_rim", "second_rim", *FIT]

MOST_OF_IT = 0.55  # half is a collage of two
ONE_EXPOSURE = 0.75  # two shots of one leaf stay below this likeness
_ONE_EXPOSURE_IF_NAMED_SO = 0.4
_UNTOUCHED = 0.004  # a larger unlike share may be another insect on the same leaf
_STILL, _MOVED_ON, _SAME_ZOOM, _SAME_TILE_SIZE = 0.012, 0.12, 0.04, 0.1  # of a side
_RETOUCHED, _MOST_RETOUCHED = 0.4, 5

_LINE = (np.arange(16) + 0.5) / 16 - 0.5
_GRID = np.array([np.tile(_LINE, 16), _LINE.repeat(16), np.ones(256)], np.float32)


def as_table(matches: Iterable[tuple[object, ...]] = ()) -> pd.DataFrame:
    types = {name: "str" if name in ("first", "second") else "float64" for name in COLUMNS}
    return pd.DataFrame(list(matches), columns=COLUMNS).astype(types)


def fits(matches: pd.DataFrame) -> Floats:
    """(matches, 3, 3)."""
    return np.hstack([matches[FIT].to_numpy(), np.tile([0, 0, 1], (len(matches), 1))]).reshape(-1, 3, 3)


def share_inside(maps: NDArray[np.floating]) -> Floats:
    """How much of a picture each map puts inside the other."""
    pieces = np.array_split(maps[:, :2].astype(np.float32), len(maps) // 4096 + 1)
    return np.concatenate([(abs(piece @ _GRID) <= 0.5).all(axis=1).mean(axis=1) for piece in pieces])


def is_one_exposure(matches: pd.DataFrame) -> pd.Series[bool]:
    return (matches["likeness"] >= ONE_EXPOSURE) & ((matches["unlike"] < _UNTOUCHED) | ~_is_still(matches))


def is_plain_copy(matches: pd.DataFrame) -> pd.Series[bool]:
    """Whether the pixels alone say so. In doubt they do not, since that loses no photo."""
    moved_on = is_panned(matches, _SAME_ZOOM) & (matches[["x0", "y0"]].abs().max(axis="columns") > _MOVED_ON)
    return (matches["likeness"] >= ONE_EXPOSURE) & (matches["unlike"] < _UNTOUCHED) & ~moved_on & show_the_same(matches)


def is_copy(matches: pd.DataFrame, named_alike: NDArray[np.bool_]) -> pd.Series[bool]:
    """Where the names agree too, the pixels need agree less."""
    likely = (matches["likeness"] >= _ONE_EXPOSURE_IF_NAMED_SO) & named_alike & show_the_same(matches)
    return likely | is_plain_copy(matches)


def show_the_same(matches: pd.DataFrame) -> NDArray[np.bool_]:
    """Whether each picture shows most of the other, unlike a small crop or a collage."""
    maps = fits(matches)
    return np.minimum(share_inside(maps), share_inside(np.linalg.inv(maps))) >= MOST_OF_IT


def is_panned(matches: pd.DataFrame, tolerance: float = 0.2) -> pd.Series[bool]:
    """Whether one picture is the other shifted, like the next tile of a map or the next shot along a row."""
    return (matches[["xx", "xy", "yx", "yy"]] - [1, 0, 0, 1]).abs().max(axis="columns") < tolerance


def is_next_tile(matches: pd.DataFrame) -> pd.Series[bool]:
    """Whether one picture is the other moved aside, with the very same pixels where they overlap."""
    moved_on = is_panned(matches, _SAME_TILE_SIZE) & (matches[["x0", "y0"]].abs().max(axis="columns") > _MOVED_ON)
    return moved_on & (matches["likeness"] >= ONE_EXPOSURE)


def is_backdrop(matches: pd.DataFrame) -> pd.Series[bool]:
    """Whether what agrees is a watermark, border or backdrop: it keeps its place in the frame while the rest changes.

    A retouched copy does so too. But it agrees nearly everywhere, and a photo has few of them.
    """
    same = is_one_exposure(matches)
    doubtful = ~same & _is_still(matches)
    hashes = pd.Index(pd.concat([matches["first"], matches["second"]]).unique())
    exposure, crowd = (pd.Series(components(hashes, matches[which]), hashes) for which in (same, same | doubtful))
    crowded = matches["first"].map(exposure.groupby(crowd).transform("nunique")) > _MOST_RETOUCHED
    faint = matches["likeness"] - matches["unlike"] < _RETOUCHED
    return (doubtful & (crowded | faint)) | (faint & is_panned(matches))


def _is_still(matches: pd.DataFrame) -> NDArray[np.bool_]:
    """Whether frame lies on frame, flipped or turned by quarters at most."""
    fit = matches[FIT].to_numpy()
    linear, shift = abs(fit[:, [0, 1, 3, 4]]), abs(fit[:, [2, 5]])
    return np.asarray(np.c_[np.minimum(linear, abs(linear - 1)) / 2, shift].max(axis=1, initial=0) < _STILL)
