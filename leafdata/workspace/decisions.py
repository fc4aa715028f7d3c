"""Stores what the user has decided about images: exclusions, picks among copies, and joined or parted groups."""

from collections.abc import Collection, Iterable, Sequence
from typing import Literal

import pandas as pd

from leafdata.core.findings import ABOUT_PIXELS
from leafdata.core.words import counted
from leafdata.workspace.database import Database

_COLUMNS = ["image_id", "finding", "given_by", "reason"]
_SCREENED = "screened out by the recipe"


def exclude(database: Database, exclusions: Iterable[tuple[str, str, str]]) -> None:
    """Each is an image's id, the finding for which it is excluded (none, if it was named) and the reason."""
    database.write_rows("exclusions", _COLUMNS, ((image, finding, "user", why) for image, finding, why in exclusions))


def include(database: Database, images: Collection[str], findings: Collection[str]) -> None:
    """Undo every exclusion of these images and for these findings, and keep any recipe from making it again."""
    rows = database.read("exclusions")
    database.write("inclusions", rows.loc[rows["finding"].isin(findings), ["image_id", "finding"]])
    database.write_rows("inclusions", ["image_id", "finding"], ((image, "") for image in images))
    database.delete_each("exclusions", "image_id", images)
    database.delete_each("exclusions", "finding", findings)


def screen(database: Database, findings: Sequence[str], faults: pd.DataFrame) -> None:
    """Exclude the `faults`, by `image_id` and `finding`, in place of any other recipe's, never against the user."""
    spared = set(database.read("inclusions").itertuples(index=False, name=None))
    database.delete("exclusions", given_by="recipe")
    rows = [
        (image, finding, "recipe", f"{finding}: {_SCREENED}")
        for image, finding in faults[["image_id", "finding"]].to_numpy()
        if spared.isdisjoint([(image, finding), (image, "")])
    ]
    database.write_rows("exclusions", _COLUMNS, rows)
    database.record_step("screen", {"findings": sorted(findings)}, "")


def screened_for(database: Database) -> list[str]:
    """The findings that the last recipe screened out. Format 1 shows only those that it found."""
    step = database.step("screen")
    return step.settings["findings"] if step else sorted(set(database.read("exclusions", given_by="recipe")["finding"]))


def extend_exclusions(
    database: Database, images: pd.DataFrame, new: pd.Index[str], same: Literal["sha256", "photo"]
) -> list[str]:
    """A `new` image is excluded if the user has excluded all earlier ones that are the `same`. Returns a note of any.

    Another copy may lack a finding's fault, and the same bytes may come with better labels.
    """
    rows = database.read("exclusions", given_by="user")
    rows = rows[rows["finding"].isin(["", *(ABOUT_PIXELS if same == "sha256" else ())])]
    earlier = images[~images.index.isin(new)]
    still_used = earlier.loc[~earlier.index.isin(rows["image_id"]) & (earlier["problem"] == ""), same]
    rows = rows.assign(key=rows["image_id"].map(earlier[same]).astype("str")).drop(columns="image_id")
    arrivals = images.loc[new, same][lambda keys: ~keys.isin(still_used)].rename("key").rename_axis("image_id")
    rows = arrivals.reset_index().merge(rows, on="key").drop_duplicates(["image_id", "finding"])
    rows = rows[
        ~rows["image_id"].isin([*database.read("inclusions")["image_id"], *database.read("exclusions")["image_id"]])
    ]
    database.write("exclusions", rows[_COLUMNS])
    number = rows["image_id"].nunique()
    return [f"Excluded too: {counted(number, 'new copy', 'new copies')} of what you have excluded."] if number else []


def pick(database: Database, images: pd.DataFrame, picked: Iterable[str]) -> None:
    """Let each of the `picked` among the `images` stand for its photo, in place of any earlier pick."""
    ids = list(picked)
    database.delete_each("picks", "image_id", images.index[images["photo"].isin(images.loc[ids, "photo"])])
    database.write_rows("picks", ["image_id"], zip(ids, strict=True))


def rule_on_groups(database: Database, images: pd.DataFrame) -> None:
    """Store these images' `joined`, `camp` and `alone`."""
    database.write("rulings", images[["joined", "camp", "alone"]].reset_index(names="image_id"))
