"""Finds the tiles that were cut from one photo, by their names and by the pixels that they share."""

import pandas as pd

from leafdata.core.graphs import components
from leafdata.curate.duplicates.runs import longest_run

_CAMERA = r"(?:img|image|images|dsc[fn]?|dji|pxl|gopr|photo|pic|picture)"
_DATE = r"(?:19|20)\d\d[-_.]?(?:0[1-9]|1[0-2])[-_.]?[0-3]\d"
_INDEX = r"(?:[_-]+\d{1,3}|(?:[_-]+\d{1,5}){2,5})"
_NAMED_TILES = [
    r"(.+?)[_-]+(?:(?:tile|patch)[_-]?)?(?:r(?:ow)?|c(?:ol)?|x|y)[_-]?\d+[_-]*(?:r(?:ow)?|c(?:ol)?|x|y)[_-]?\d+",
    r"(.+?)[_-]+(?:tile|patch|slice|chip)[_-]*\d+(?:[_-]+\d+)+",
    r"(.*\d.*?)[_-]+(?:tile|patch|slice|chip)[_-]*\d+",  # without a digit it may be a class, as in `brown_patch_7`
    rf"(?:.*/)?({_CAMERA}[_-]?\d+)/(?:tile|patch|slice|chip)?[_-]*\d+(?:[_-]+\d+)*",
]
# A bare index counts after what only a photo would be called. A class's, a day's or a year's number is no such name.
_NUMBERED_PHOTO = (
    rf"(.*?(?:(?<![a-z]){_CAMERA}[_-]?(?!{_DATE})\d+|(?<!\d)(?!{_DATE}(?!\d)|20[0-3]\d(?!\d))(?:(?<=.)\d{{3}}|\d{{4}})\d*))"
    rf"{_INDEX}"
)
_MOST_TILES = 400
_MOST_OF_ALL = 0.35  # more that hang together are a map or a pan, which is cut as any run is


def tile_keys(images: pd.DataFrame, shifted: pd.DataFrame) -> tuple[pd.Series[str], pd.Series[bool]]:
    """The photo that each tile's name tells, and which of the `shifted` pairs are tiles of one photo.

    Those are the links between pictures of which one is the other moved aside, pixel for pixel.
    """
    stills = images[(images["video"] == "") & (images["uuid"] == "")]
    stem, source = stills["stem"], stills["source"] + "/"
    in_folder = stills["source_path"].str.lower().str.replace(r"[^/]*$", "", regex=True) + stem
    named = pd.Series(None, stills.index, "str")
    for pattern in _NAMED_TILES:
        named = named.fillna(_whole(in_folder if "/" in pattern else stem, pattern))
    numbered = (source + _whole(stem, _NUMBERED_PHOTO)).dropna()
    numbered = numbered[_overlap(numbered, shifted) | _is_small(numbered, images, 0.5, _MOST_TILES)]
    # Any other name needs the pixels to bear it out, and `IMG_1` and `IMG_2` are two photos even then.
    other = (source + _whole(stem, rf"(?!{_CAMERA}[_-]+\d+$)(.+?)[_-]+\d{{1,3}}")).dropna()
    other = other[_overlap(other, shifted) & _is_small(other, images, _MOST_OF_ALL, _MOST_TILES)]
    keys = (source + named).fillna(numbered).fillna(other)
    whole_photos = (source + stem)[lambda names: names.isin(keys.dropna())]
    mosaic = pd.Series(components(images.index, shifted), images.index).astype("str")
    is_tile = shifted["first"].map(_is_small(mosaic, images, _MOST_OF_ALL, len(images)))
    return keys.fillna(whole_photos).dropna(), is_tile.astype(bool)


def _whole(names: pd.Series[str], pattern: str) -> pd.Series[str]:
    ending_in_a_number = names[names.str.contains(r"[_/-][a-z]*\d{1,5}$")]
    return ending_in_a_number.str.extract(f"^{pattern}$", expand=False).reindex(names.index)


def _overlap(keys: pd.Series[str], shifted: pd.DataFrame) -> pd.Series[bool]:
    """Whether half of those with its key share pixels with another of them."""
    within = shifted[shifted["first"].map(keys) == shifted["second"].map(keys)]
    sharing = pd.Series(keys.index.isin([*within["first"], *within["second"]]), keys.index)
    return sharing.groupby(keys).transform("mean") >= 0.5


def _is_small(keys: pd.Series[str], images: pd.DataFrame, share: float, most: int) -> pd.Series[bool]:
    photos = images["photo"].nunique()
    sizes: pd.Series[int] = images.loc[keys.index, "photo"].groupby(keys).transform("nunique")
    return sizes <= max(longest_run(photos), min(share * photos, most))
