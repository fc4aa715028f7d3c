"""Which images are one photo, and which photos show one subject.

A photo is one exposure with all its copies. A group is all photos of one subject. Splits move whole groups.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leafdata.core.graphs import bounded_merges, components
from leafdata.curate.duplicates import hints
from leafdata.curate.duplicates import matches as grades
from leafdata.curate.duplicates.copies import sort_into_photos

RULES = {
    "bytes": "the same bytes",
    "copy": "a copy, by its pixels",
    "overlap": "a small crop or a collage",
    "shot": "another shot, or a retouched copy",
    "uuid": "one PlantVillage UUID",
    "name": "one name before export or augmentation",
    "leaf": "one PlantVillage leaf or run of shots",
    "video": "frames of one video",
    "burst": "one burst, by capture time",
    "column": "one value of --group-by",
    "user": "joined by the user",
}
COPY_RULES = ("bytes", "copy")  # only these make two images one photo
OPTIONAL_RULES = [rule for rule in RULES if rule not in (*COPY_RULES, "column", "user")]

# `GROUPING_COLUMNS`, where the user has said nothing.
_UNSAID: dict[str, str | bool] = {"column": "", "joined": "", "camp": "", "alone": False}


@dataclass(frozen=True)
class Kinship:
    """Who is kin, and why.

    Attributes:
        members: For each image id its `photo`, `group`, `view` within the photo (0 is the widest) and `padded`.
        links: The reasons: `first`, `second`, `rule` and, for pixels, `likeness`.
        cut: How many matches between shots were left out to keep a long run from becoming one group.
    """

    members: pd.DataFrame
    links: pd.DataFrame
    cut: int


def find_kin(images: pd.DataFrame, matches: pd.DataFrame, without: Collection[str] = ()) -> Kinship:
    """`images` has the hints that `formats` gives; `matches` are between their content hashes."""
    images = images.assign(**{name: value for name, value in _UNSAID.items() if name not in images})
    images = images.sort_values(["sha256", "source", "source_path"])
    matches = matches.sort_values(["likeness", "first", "second"], ascending=[False, True, True], ignore_index=True)
    pixel_links, places = _judged(images, matches)
    links = pd.concat([_chained(images["sha256"], "bytes"), pixel_links[pixel_links["rule"] == "copy"]])
    photo = _named_components(images, links)
    camp = images["camp"].groupby(photo).transform("max")
    others = [_chained(key + "\n" + camp[key.index], rule) for rule, key in hints.keys(images, photo.nunique())]
    within_camps = pixel_links["first"].map(camp) == pixel_links["second"].map(camp)
    others += [pixel_links[within_camps & (pixel_links["rule"] != "copy")]]
    links = pd.concat([links, *others, _chained(images.loc[images["joined"] != "", "joined"], "user")])
    links = links[~links["rule"].isin(without)].reset_index(drop=True)
    kept = _without_chains(images, photo, links)
    members = pd.DataFrame({"photo": "p" + photo, "group": "g" + _named_components(images, links[kept])})
    place = places.reindex(images["sha256"]).set_axis(images.index)
    members = members.assign(view=place["view"].fillna(0).astype(int), padded=place["padded"].eq(True))
    return Kinship(members, links[kept], int((~kept).sum()))


def _judged(images: pd.DataFrame, matches: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A link for each match that means something, and the place in its photo of each hash that has copies."""
    alone = images["alone"].groupby(images["sha256"]).transform("any")
    files = images.assign(lineage=hints.lineage(images), alone=alone)
    files = files.reset_index(names="id").drop_duplicates("sha256").set_index("sha256")
    one, other = (files.loc[matches[side]].reset_index(drop=True) for side in ("first", "second"))
    rule, places = _rules(matches, one, other)
    links = pd.DataFrame({"first": one["id"], "second": other["id"], "rule": rule, "likeness": matches["likeness"]})
    links = links[(rule == "copy") | ~grades.is_backdrop(matches)]

    # Two copies of a photo's widest view may have matched only through a picture that is not one.
    all_copies = _chained(places["photo"].set_axis(files["id"][places.index]).sort_index(), "copy")
    joined = _named_components(images, links[links["rule"] == "copy"])
    return pd.concat([links, all_copies[all_copies["first"].map(joined) != all_copies["second"].map(joined)]]), places


def _rules(matches: pd.DataFrame, one: pd.DataFrame, other: pd.DataFrame) -> tuple[pd.Series[str], pd.DataFrame]:
    """Whether each match, of `one` with `other`, is a copy, an overlap or a shot; and the places of the copies."""
    may_be_one = ~_are_two_exposures(one, other)
    named_alike = ((one["lineage"] == other["lineage"]) & (one["lineage"] != "")).to_numpy()
    faithful = may_be_one & grades.is_copy(matches, named_alike) & ~one["alone"] & ~other["alone"]
    places = sort_into_photos(matches[faithful])
    copy = faithful & (matches["first"].map(places["photo"]) == matches["second"].map(places["photo"]))
    overlap = may_be_one & ~grades.show_the_same(matches) & grades.is_one_exposure(matches) & ~grades.is_panned(matches)
    return pd.Series("shot", matches.index).mask(overlap, "overlap").mask(copy, "copy"), places


def _are_two_exposures(one: pd.DataFrame, other: pd.DataFrame) -> pd.Series[bool]:
    two_frames = (one["video"] == other["video"]) & (one["frame"] != other["frame"]) & (one["video"] != "")
    two_times = (one["taken_at"] != other["taken_at"]) & (one["taken_at"] != "") & (other["taken_at"] != "")
    return two_frames | two_times


def _without_chains(images: pd.DataFrame, photo: pd.Series[str], links: pd.DataFrame) -> NDArray[np.bool_]:
    """Which links to keep: shots that look alike join, the likest first, only up to the length of a run."""
    shots = (links["rule"] == "shot").to_numpy()
    group = pd.Series(components(images.index, links[~shots]), images.index)
    sizes = photo.groupby(group).nunique().tolist()
    pairs = zip(links.loc[shots, "first"].map(group), links.loc[shots, "second"].map(group), strict=True)
    kept = ~shots
    kept[shots] = list(bounded_merges(sizes, pairs, hints.longest_run(photo.nunique())))
    return kept


def _chained(keys: pd.Series[str], rule: str) -> pd.DataFrame:
    """A link from the first image of each key to each of the others."""
    ids = keys.index.to_series().astype("str")
    first = ids.groupby(keys).transform("first")
    return pd.DataFrame({"first": first, "second": ids, "rule": rule, "likeness": np.nan})[first != ids]


def _named_components(images: pd.DataFrame, links: pd.DataFrame) -> pd.Series[str]:
    """Each image's connected component, named by its lowest content hash, so that file names and order play no part."""
    return images["sha256"].str[:12].groupby(components(images.index, links)).transform("first")
