"""What names and the user's columns tell of kinship. Images with one key are one group."""

from collections.abc import Iterator

import pandas as pd

_MOST_VERSIONS = 50  # a stem that more files share is a label, such as `leaf_1`, and not one photo's name


def lineage(images: pd.DataFrame) -> pd.Series[str]:
    """A name that the versions of one photo share, or nothing."""
    by_stem = images["source"] + "/" + images["stem"]
    stems = images["rewritten"].groupby(by_stem)
    trusted = stems.transform("any") & (stems.transform("size") <= _MOST_VERSIONS)
    return images["uuid"].where(images["uuid"] != "", by_stem.where(trusted, ""))


def lineage_by_hash(images: pd.DataFrame) -> pd.Series[str]:
    """In order of hash."""
    names = lineage(images).sort_values(ascending=False)
    return names.groupby(images["sha256"]).first()


def keys(images: pd.DataFrame) -> Iterator[tuple[str, pd.Series[str]]]:
    """For each rule, the key of each image that has one."""
    names = lineage(images)
    yield "uuid", names[images["uuid"] != ""]
    yield "name", names[(images["uuid"] == "") & (names != "")]
    yield "leaf", images.loc[images["leaf"] != "", "leaf"]
    yield "column", images.loc[images["column"] != "", "column"]
