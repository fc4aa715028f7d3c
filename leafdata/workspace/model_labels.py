"""Knows the labels that a model proposed when they come back unchanged, so that it is never scored against itself."""

import json
from collections.abc import Iterable

import pandas as pd

from leafdata.formats.model_labels import Proposal
from leafdata.formats.read.dataset import SourceTables
from leafdata.formats.read.proposed import as_proposed
from leafdata.workspace.database import Database


def remember(database: Database, proposals: Iterable[Proposal]) -> None:
    rows = ((each.pixels, each.name, json.dumps(each.boxes)) for each in proposals)
    database.write_rows("proposals", list(Proposal._fields), rows)


def recognise(database: Database, photos: pd.DataFrame, tables: SourceTables) -> int:
    """Mark those of these new or relabelled `photos` that have a model's boxes, and return how many they are."""
    remember(database, tables.proposals)
    confirm(database, photos.index)
    stored = (
        Proposal(pixels, name, json.loads(boxes)) for pixels, name, boxes in database.read("proposals").to_numpy()
    )
    own = photos.index[as_proposed(photos, tables, stored)]
    database.write_rows("model_labelled", ["image_id"], zip(own, strict=True))
    return len(own)


def confirm(database: Database, images: Iterable[str]) -> None:
    """It lasts until their labels change."""
    database.delete_each("model_labelled", "image_id", images)
