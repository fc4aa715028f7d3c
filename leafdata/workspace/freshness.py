"""Each derived thing records a fingerprint of just its own inputs, which tells whether it is out of date."""

from typing import Literal

import pandas as pd

from leafdata.core.dataset import Dataset
from leafdata.core.fingerprint import fingerprint
from leafdata.curate.duplicates.groups import RULES
from leafdata.workspace import variants, view
from leafdata.workspace.database import Database
from leafdata.workspace.store import Workspace

type State = Literal["not done", "out of date", "up to date"]


def _of_columns(table: pd.DataFrame, *columns: str) -> str:
    return fingerprint([table[column].tolist() for column in columns])


def dedupe_inputs(images: pd.DataFrame) -> str:
    """`images` are as `view.for_kinship` gives them."""
    columns = ["id", "sha256", "stem", "leaf", "video", "taken_at", "column", "joined", "camp", "alone"]
    return fingerprint(list(RULES), _of_columns(images.reset_index(names="id"), *columns))


def split_inputs(dataset: Dataset) -> str:
    originals = dataset.images[dataset.images["parent"] == ""]
    return _of_columns(
        originals.assign(used=originals["excluded"] == ""), "sha256", "group", "used", "unscored", "held_out"
    )


def state(database: Database, step: str, inputs: str) -> State:
    last = database.step(step)
    return "not done" if last is None else "up to date" if last.inputs == inputs else "out of date"


def states(workspace: Workspace, database: Database, dataset: Dataset) -> dict[str, State]:
    dedupe = state(
        database,
        "dedupe",
        dedupe_inputs(view.for_kinship(workspace, database, view.dedupe_settings(database)["group_by"])),
    )
    augment: State = (
        "out of date" if len(variants.lacking(database, dataset, view.augment_settings(database))) else "up to date"
    )
    return {
        "dedupe": dedupe,
        "split": state(database, "split", split_inputs(dataset) if dedupe == "up to date" else ""),
        "augment": augment if database.step("augment") else "not done",
    }
