"""Stores what the user has decided about images: exclusions, picks among copies, and joined or parted groups."""

from collections.abc import Iterable

import pandas as pd

from leafdata.workspace.database import Database


def exclude(database: Database, exclusions: Iterable[tuple[str, str, str]]) -> None:
    """Each is an image's id, the finding for which it is excluded (none, if it was named) and the reason."""
    database.write_rows("exclusions", ["image_id", "finding", "reason"], exclusions)


def drop_exclusions(
    database: Database, *, images: Iterable[str] = (), findings: Iterable[str] = (), reasons: Iterable[str] = ()
) -> None:
    """All those of these images, for these findings, or with these reasons."""
    for column, values in (("image_id", images), ("finding", findings), ("reason", reasons)):
        database.delete_each("exclusions", column, values)


def pick(database: Database, images: pd.DataFrame, picked: Iterable[str]) -> None:
    """Let each of the `picked` among the `images` stand for its photo, in place of any earlier pick."""
    ids = list(picked)
    database.delete_each("picks", "image_id", images.index[images["photo"].isin(images.loc[ids, "photo"])])
    database.write_rows("picks", ["image_id"], zip(ids, strict=True))


def rule_on_groups(database: Database, images: pd.DataFrame) -> None:
    """Store these images' `joined`, `camp` and `alone`."""
    database.write("rulings", images[["joined", "camp", "alone"]].reset_index(names="image_id"))
