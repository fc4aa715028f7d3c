"""Which images are one photo, and which photos show one subject.

A photo is one exposure with all its copies. A group is all photos of one subject. Splits move whole groups.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from leafdata.core.progress import SILENT, Progress

RULES = {
    "bytes": "the same bytes",
    "uuid": "one PlantVillage UUID",
    "name": "one name before export or augmentation",
    "namesake": "one name, and the pixels agree",
    "leaf": "one PlantVillage leaf or run of shots",
}
COPY_RULES = ("bytes",)  # only these make two images one photo; they cannot be turned off
LINK_COLUMNS = ["first", "second", "rule"]

_MOST_VERSIONS = 50  # a stem that more files share is a label, such as `leaf_1`, and not one photo's name


@dataclass(frozen=True)
class Kinship:
    """`members` has the `photo` and `group` of each image id, and `links` the reasons: `first`, `second`, `rule`."""

    members: pd.DataFrame
    links: pd.DataFrame


def find_kin(images: pd.DataFrame, without: Collection[str] = (), progress: Progress = SILENT) -> Kinship:
    images = images.sort_values(["sha256", "source_path"])
    found = [
        _chained(keys).assign(rule=rule) for rule, keys in _keys(images) if rule not in without or rule in COPY_RULES
    ]
    links = pd.concat(found, ignore_index=True)
    if "namesake" not in without:
        links = pd.concat([links, _namesakes(images, _components(images, links), progress)], ignore_index=True)
    photos = _components(images, links[links["rule"].isin(COPY_RULES)])
    return Kinship(pd.DataFrame({"photo": "p" + photos, "group": "g" + _components(images, links)}), links)


def _keys(images: pd.DataFrame) -> Iterator[tuple[str, "pd.Series[str]"]]:
    """For each rule, a key that the images which it joins have in common."""
    yield "bytes", images["sha256"]
    yield "uuid", images.loc[images["uuid"] != "", "uuid"]
    by_stem = images["source"] + "/" + images["stem"]
    trusted = images["rewritten"].groupby(by_stem).transform("any") & (images["uuid"] == "")
    yield "name", by_stem[trusted & (by_stem.groupby(by_stem).transform("size") <= _MOST_VERSIONS)]
    yield "leaf", (images["source"] + "/" + images["leaf"])[images["leaf"] != ""]


def _chained(keys: "pd.Series[str]") -> pd.DataFrame:
    """A link from the first image of each key to each of the others."""
    ids = keys.index.to_series()
    first = ids.groupby(keys).transform("first")
    return pd.DataFrame({"first": first, "second": ids})[first != ids]


def _namesakes(images: pd.DataFrame, groups: "pd.Series[str]", progress: Progress) -> pd.DataFrame:
    """Links between files that share only a stem, in any source, where their pixels agree."""
    undecided = images[groups.groupby(images["stem"]).transform("nunique") > 1].drop_duplicates(["stem", "sha256"])
    pairs: list[tuple[str, str]] = []
    if len(undecided):
        from leafdata.curate.pixel_check import agreeing_pairs

        pairs = agreeing_pairs([bucket["path"] for _, bucket in undecided.groupby("stem")], progress)
    return pd.DataFrame([(*pair, "namesake") for pair in pairs], columns=LINK_COLUMNS)


def _components(images: pd.DataFrame, links: pd.DataFrame) -> "pd.Series[str]":
    """Each image's connected component, named by its lowest content hash, so that file names and order play no part."""
    ends = images.index.get_indexer(pd.Index(links["first"])), images.index.get_indexer(pd.Index(links["second"]))
    _, component = connected_components(coo_array((np.ones(len(links)), ends), shape=(len(images),) * 2), False)
    return images["sha256"].str[:12].groupby(component).transform("first")
