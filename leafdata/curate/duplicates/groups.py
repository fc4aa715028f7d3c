"""Which images are one photo, and which photos show one subject.

A photo is one exposure with all its copies. A group is all photos of one subject. Splits move whole groups.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from leafdata.core.errors import UsageError
from leafdata.core.graphs import bounded_merges, chained, components
from leafdata.core.words import listed
from leafdata.curate.duplicates import hints, runs, same_leaf
from leafdata.curate.duplicates import matches as grades
from leafdata.curate.duplicates.copies import sort_into_photos
from leafdata.curate.duplicates.plantvillage import numbered_shots
from leafdata.curate.duplicates.tiles import tile_keys

RULES = {
    "bytes": "the same bytes",
    "copy": "a copy, by its pixels",
    "overlap": "a small crop or a collage",
    "tile": "tiles of one photo",
    "shot": "another shot, or a retouched copy",
    "uuid": "one PlantVillage UUID",
    "name": "one name before export or augmentation",
    "leaf": "one PlantVillage leaf or run of shots",
    "video": "frames of one video",
    "burst": "one burst, by capture time",
    "look": "one leaf, by its colours and outline",
    "column": "one value of --group-by",
    "user": "joined by the user",
}
COPY_RULES = ("bytes", "copy")  # only these make two images one photo
OPTIONAL_RULES = [rule for rule in RULES if rule not in (*COPY_RULES, "column", "user")]

# `GROUPING_COLUMNS`, where the user has said nothing.
_UNSAID: dict[str, str | bool] = {"column": "", "joined": "", "camp": "", "alone": False}
_ENDS, _LINK = ["first", "second"], ["first", "second", "rule", "likeness"]


@dataclass(frozen=True)
class Kinship:
    """Who is kin, and why.

    Attributes:
        members: For each image id its `photo`, `group`, `view` within the photo (0 is the widest), `padded` and
            `beside_cut`.
        links: The reasons: `first`, `second`, `rule` and, for pixels, `likeness`.
        cuts: The pairs that lie in two groups only because one group would have been too large, as `links`.
    """

    members: pd.DataFrame
    links: pd.DataFrame
    cuts: pd.DataFrame


def require_optional(rules: Collection[str]) -> None:
    for rule in set(rules) - set(OPTIONAL_RULES):
        raise UsageError(f"--without {rule}: the rules that can be turned off are {listed(OPTIONAL_RULES, 20)}.")


def find_kin(
    images: pd.DataFrame, matches: pd.DataFrame, without: Collection[str] = (), earlier_cuts: pd.DataFrame | None = None
) -> Kinship:
    """`images` has the hints that `formats` gives, and each `signature`. `matches` are between their content hashes.

    Runs are cut where they were before, so that a new frame does not move a stored split.
    """
    images = images.assign(**{name: value for name, value in _UNSAID.items() if name not in images})
    images = images.sort_values(["sha256", "source", "source_path"])
    matches = matches.sort_values(["likeness", "first", "second"], ascending=[False, True, True], ignore_index=True)
    matched, places = _judged(images, matches)
    copies = pd.concat([chained(images["sha256"]).assign(rule="bytes"), matched[matched["rule"] == "copy"]])
    images["photo"] = _named(images, components(images.index, copies))
    images["camp"] = images["camp"].groupby(images["photo"]).transform("max")
    matched = matched[(matched["rule"] != "copy") & _within(matched, images["camp"])]
    numbered = numbered_shots(images.iloc[:0] if "leaf" in without else images)
    sequences = [each for each in runs.runs_in(images, numbered) if each.rule not in without]

    found = pd.concat([copies, *_links(images, matched, numbered, sequences, without)], ignore_index=True)
    found = found[~found["rule"].isin(without)]
    group = _grouped(images, found, found.iloc[:0] if earlier_cuts is None else earlier_cuts)
    links, shots = found.drop_duplicates([*_ENDS, "rule"]), found[found["rule"] == "shot"]
    kept = _within(links, group)
    cuts = pd.concat(
        [
            links.assign(beside=links["rule"] != "look")[~kept],
            *(each.across_cuts(group) for each in sequences),
            runs.overlaps_across_cuts(shots, group).assign(rule="shot", beside=False),
        ]
    )
    beside = images.loc[cuts.loc[cuts["beside"].astype(bool), _ENDS].to_numpy().ravel(), "photo"]
    place = places.reindex(images["sha256"]).set_axis(images.index)
    members = pd.DataFrame({"photo": "p" + images["photo"], "group": "g" + group}).assign(
        view=place["view"].fillna(0).astype(int),
        padded=place["padded"].eq(True),
        beside_cut=images["photo"].isin(beside),
    )
    return Kinship(members, links.loc[kept, _LINK], cuts[_LINK].drop_duplicates([*_ENDS, "rule"]))


def _links(
    images: pd.DataFrame,
    matched: pd.DataFrame,
    numbered: pd.DataFrame,
    sequences: list[runs.Runs],
    without: Collection[str],
) -> Iterator[pd.DataFrame]:
    """All but those between copies, the surest first. A link with a `limit` joins no more photos than that."""
    camp, photos = images["camp"], images["photo"].nunique()
    tiles, is_tile = tile_keys(images, matched[matched["shifted"].eq(True)])
    if "tile" not in without:
        matched = matched.assign(rule=matched["rule"].mask(is_tile.reindex(matched.index, fill_value=False), "tile"))
    for rule, key in (*hints.keys(images), ("leaf", numbered["key"]), ("tile", tiles)):
        yield chained(key + "\n" + camp[key.index]).assign(rule=rule)
    yield chained(images.loc[images["joined"] != "", "joined"]).assign(rule="user")
    yield matched[matched["rule"] != "shot"]
    steps = [each.steps().assign(limit=each.limit) for each in sequences if each.limit]
    yield from steps
    yield matched[matched["rule"] == "shot"].assign(limit=runs.longest_run(photos))
    # The few shots that are left at the end of a run are not worth a cut.
    yield from (each.assign(limit=each["limit"] * 3 // 2) for each in steps)
    leaves = images[images["signature"] != ""].drop_duplicates("photo")
    alike = same_leaf.alike_leaves(leaves["signature"].iloc[: 0 if "look" in without else None])
    # Names tell better, where both have one.
    by_name = [*numbered.index, *images.index[(images["leaf"] != "") & ("leaf" not in without)]]
    alike = alike[_within(alike, camp) & ~alike[_ENDS].isin(by_name).all(axis="columns")]
    yield alike.assign(rule="look", limit=same_leaf.largest_group(photos))


def _grouped(images: pd.DataFrame, links: pd.DataFrame, earlier_cuts: pd.DataFrame) -> pd.Series[str]:
    bounded = links.dropna(subset="limit")
    bounded = bounded[~pd.MultiIndex.from_frame(bounded[_ENDS]).isin(pd.MultiIndex.from_frame(earlier_cuts[_ENDS]))]
    sure = pd.Series(components(images.index, links[links["limit"].isna()]), images.index)
    pairs = zip(bounded["first"].map(sure), bounded["second"].map(sure), bounded["limit"], strict=True)
    merged = pd.Series(bounded_merges(images["photo"].groupby(sure).nunique().tolist(), pairs))
    return _named(images, sure.map(merged))


def _within(links: pd.DataFrame, sets: pd.Series[str]) -> pd.Series[bool]:
    return links["first"].map(sets) == links["second"].map(sets)


def _judged(images: pd.DataFrame, matches: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A link for each match that means something, and the place in its photo of each hash that has copies."""
    alone = images["alone"].groupby(images["sha256"]).transform("any")
    files = images.assign(lineage=hints.lineage(images), alone=alone)
    files = files.reset_index(names="id").drop_duplicates("sha256").set_index("sha256")
    one, other = (files.loc[matches[side]].reset_index(drop=True) for side in ("first", "second"))
    rule, places = _rules(matches, one, other)
    shifted = (rule == "shot") & grades.is_next_tile(matches) & ~_are_two_exposures(one, other)
    links = matches[["likeness", *grades.FIT]].assign(first=one["id"], second=other["id"], rule=rule, shifted=shifted)
    links = links[(rule == "copy") | ~grades.is_backdrop(matches)]

    # Two copies of a photo's widest view may have matched only through a picture that is not one.
    all_copies = chained(places["photo"].set_axis(files["id"][places.index]).sort_index()).assign(rule="copy")
    joined = _named(images, components(images.index, links[links["rule"] == "copy"]))
    return pd.concat([links, all_copies[~_within(all_copies, joined)]], ignore_index=True), places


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


def _named(images: pd.DataFrame, sets: ArrayLike) -> pd.Series[str]:
    """Each image's set, named by its lowest content hash, so that file names and order play no part."""
    return images["sha256"].str[:12].groupby(np.asarray(sets)).transform("first")
