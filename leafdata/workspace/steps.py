"""Stores what `check`, `dedupe` and `split` have done, each with the settings and the inputs that it had."""

import pandas as pd

from leafdata.core.recipe import Splitting, Training
from leafdata.curate.duplicates.groups import Kinship
from leafdata.curate.split.splitter import Placements
from leafdata.workspace.database import Database


def store_check_size(database: Database, imgsz: int) -> None:
    database.record_step("check", {"imgsz": imgsz}, "")


def store_groups(database: Database, kinship: Kinship, settings: dict[str, list[str]], inputs: str) -> None:
    database.write("kinship", kinship.members.reset_index(names="image_id"))
    for table, pairs in (("links", kinship.links), ("cuts", kinship.cuts)):
        database.delete(table)
        database.write(table, pairs)
    database.record_step("dedupe", settings, inputs)


def store_split(database: Database, placements: Placements, settings: Splitting, inputs: str) -> None:
    for scheme, slots in placements.items():
        database.write("placements", pd.DataFrame({"scheme": scheme, "sha256": slots.index, "slot": slots.to_numpy()}))
    database.record_step("split", settings.model_dump(), inputs)


def forget_split(database: Database, schemes: list[str]) -> None:
    database.delete_each("placements", "scheme", schemes)


def check_size(database: Database) -> int:
    """The training size that `check` was last given."""
    return int(step.settings["imgsz"]) if (step := database.step("check")) else Training().imgsz
