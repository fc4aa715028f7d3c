"""Each derived thing records a fingerprint of just its own inputs, which tells whether it is out of date."""

from typing import Literal, TypeAlias

import pandas as pd

from leafdata.core.dataset import Dataset
from leafdata.core.fingerprint import fingerprint
from leafdata.curate.kinship import RULES
from leafdata.workspace.database import Database

State: TypeAlias = Literal["not done", "out of date", "up to date"]


def _of_columns(table: pd.DataFrame, *columns: str) -> str:
    return fingerprint([table[column].tolist() for column in columns])


def dedupe_inputs(images: pd.DataFrame) -> str:
    return fingerprint(list(RULES), _of_columns(images.reset_index(names="id"), "id", "sha256", "stem", "leaf"))


def split_inputs(dataset: Dataset) -> str:
    originals = dataset.images[dataset.images["parent"] == ""]
    return _of_columns(originals.assign(used=originals["excluded"] == ""), "sha256", "group", "used", "scored")


def without_variants(dataset: Dataset) -> pd.DataFrame:
    """The photos in use that have no variant."""
    images = dataset.images
    return images[(images["parent"] == "") & (images["excluded"] == "") & ~images.index.isin(images["parent"])]


def state(database: Database, step: str, inputs: str) -> State:
    last = database.step(step)
    return "not done" if last is None else "up to date" if last.inputs == inputs else "out of date"


def states(database: Database, dataset: Dataset) -> dict[str, State]:
    dedupe = state(database, "dedupe", dedupe_inputs(dataset.images[dataset.images["parent"] == ""]))
    augment: State = "out of date" if len(without_variants(dataset)) else "up to date"
    return {
        "dedupe": dedupe,
        "split": state(database, "split", split_inputs(dataset) if dedupe == "up to date" else ""),
        "augment": augment if database.step("augment") else "not done",
    }
