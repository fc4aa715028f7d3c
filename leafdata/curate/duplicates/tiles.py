"""Finds the tiles that were cut from one photo, by their names and by the pixels that they share."""

import pandas as pd

from leafdata.core.graphs import components
from leafdata.curate.duplicates.runs import longest_run

_CAMERA = r"(?:img|image|images|dsc[fn]?|dji|pxl|gopr|photo|pic|picture)"
_DATE = r"(?:19|20)\d\d[-_.]?(?:0[1-9]|1[0-2])[-_.]?[0-3]\d"
_AND, _NUMBER = r"[ _-]+", r"[ _-]*\d+[ _-]*"
_INDEX = rf"(?:_[a-z])?(?:[._]jpe?g|[._]png)?(?:{_AND}\d{{1,3}}|(?:{_AND}\d{{1,5}}){{2,5}})"
# Each pattern captures the photo's name. These say that they are tiles.
_NAMED = [
    rf"(.+?){_AND}(?:tile[ _-]?)?(?:r(?:ow)?{_NUMBER}c(?:ol)?|col{_NUMBER}row|x{_NUMBER}y|y{_NUMBER}x)[ _-]*\d+",
    rf"(.+?){_AND}tile[ _-]*\d+(?:{_AND}\d+)+",
    rf"(.*\d.*?){_AND}tile[ _-]*\d+",  # without a digit it may be a class, as in `rust_tile_7`
    rf"tile[ _-]*\d+(?:{_AND}\d+)?{_AND}([a-z].*\d)",
]
_IN_ITS_FOLDER = rf"(?:.*/)?({_CAMERA}[_-]?\d+)/(?:tile|patch|slice|chip|crop)?[ _-]*\d+(?:{_AND}\d+)*"
# An index after a camera's name for a photo, or after the second at which it was taken.
_OF_A_PHOTO = [
    rf"(.*?(?:(?<![a-z]){_CAMERA}[_-]?(?!{_DATE})\d+|{_DATE}[_-]?\d{{6,9}}(?:_\d{{4}}(?=_[a-z]))?))"
    rf"(?:{_AND}(?:patch|slice|chip|crop))?{_INDEX}",
]
# These may just as well be a day, a plot or a class with a counter, so they count only in small sets.
_PERHAPS = [
    rf"(.+?)(?:{_AND}\d{{1,5}}){{2}}(?:{_AND}\d{{3,5}}){{2}}",
    rf"(.*\d){_AND}(?:patch|slice|chip|crop)[ _-]*\d+(?:{_AND}\d+)*",
    rf"(.*?(?<!\d)(?!{_DATE}(?!\d)|20[0-3]\d(?!\d))(?:(?<=.)\d{{3}}|\d{{4}})\d*)(?:{_INDEX}|{_AND}0\d{{3}})",
    rf"({_CAMERA}[_-]?\d{{4}}){_AND}0\d{{3}}",
]
_ANY = [rf"(?!{_CAMERA}{_AND}\d+$)(.+?){_AND}\d{{1,3}}"]  # `IMG_1` and `IMG_2` are two photos, whatever they show
_MOST_TILES = 400
_MOST_OF_ALL = 0.35  # more that hang together are a map or a pan, which is cut as any run is


def tile_keys(images: pd.DataFrame, shifted: pd.DataFrame) -> tuple[pd.Series[str], pd.Series[bool]]:
    """The photo that each tile's name tells, and which of the `shifted` pairs are tiles of one photo.

    Those are the links between pictures of which one is the other moved aside, pixel for pixel.
    """
    stills = images[(images["video"] == "") & (images["uuid"] == "")]
    stems = stills.loc[stills["stem"].str.contains(r"[ _-][a-z]*\d{1,5}$|^(?:[a-z]*\d+$|tile)"), "stem"]
    folders = stills.loc[stems.index, "source_path"].str.lower().str.replace(r"[^/]*$", "", regex=True)
    of_a_photo, perhaps, other = (_photo_in(stems, patterns) for patterns in (_OF_A_PHOTO, _PERHAPS, _ANY))
    other = stills.loc[other.index, "source"] + "/" + other
    surest_first = [
        _photo_in(stems, _NAMED),
        _photo_in(folders + stems, [_IN_ITS_FOLDER]),
        of_a_photo[_overlap(of_a_photo, shifted) | _is_small(of_a_photo, images, 0.5, _MOST_TILES)],
        perhaps[_overlap(perhaps, shifted) | _is_small(perhaps, images, 0, 0)],
        other[_overlap(other, shifted) & _is_small(other, images, _MOST_OF_ALL, _MOST_TILES)],
    ]
    keys = pd.concat(surest_first)
    keys = pd.concat([keys, stills.loc[stills["stem"].isin(keys), "stem"]])  # the whole photo may be there too
    mosaic = pd.Series(components(images.index, shifted), images.index).astype("str")
    is_tile = shifted["first"].map(_is_small(mosaic, images, _MOST_OF_ALL, len(images)))
    return keys[~keys.index.duplicated()], is_tile.astype(bool)


def _photo_in(names: pd.Series[str], patterns: list[str]) -> pd.Series[str]:
    """By the first pattern that fits, for each name that one does."""
    found: pd.Series[str] = pd.concat(names.str.extract(f"^{pattern}$", expand=False).dropna() for pattern in patterns)
    return found[~found.index.duplicated()]


def _overlap(keys: pd.Series[str], shifted: pd.DataFrame) -> pd.Series[bool]:
    """Whether half of those with its key share pixels with another of them."""
    within = shifted[shifted["first"].map(keys) == shifted["second"].map(keys)]
    sharing = pd.Series(keys.index.isin([*within["first"], *within["second"]]), keys.index)
    return sharing.groupby(keys).transform("mean") >= 0.5


def _is_small(keys: pd.Series[str], images: pd.DataFrame, share: float, most: int) -> pd.Series[bool]:
    photos = images["photo"].nunique()
    sizes: pd.Series[int] = images.loc[keys.index, "photo"].groupby(keys).transform("nunique")
    return sizes <= max(longest_run(photos), min(share * photos, most))
