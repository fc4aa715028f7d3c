"""Knows the labels that a model proposed when they come back unchanged, so that it is never scored against itself."""

import json
from collections import defaultdict
from collections.abc import Iterable

import pandas as pd

from leafdata.formats.model_labels import Proposal, lasting_name
from leafdata.formats.read.dataset import SourceTables
from leafdata.formats.read.versions import same_boxes
from leafdata.formats.source.annotations import Shape
from leafdata.workspace.database import Database


def remember(database: Database, proposals: Iterable[Proposal]) -> None:
    rows = ((each.pixels, each.name, json.dumps(each.boxes)) for each in proposals)
    database.write_rows("proposals", list(Proposal._fields), rows)


def recognise(database: Database, photos: pd.DataFrame, tables: SourceTables) -> int:
    """Mark those of these new or relabelled `photos` that have a model's boxes, and return how many they are."""
    remember(database, tables.proposals)
    confirm(database, photos.index)
    proposed = defaultdict[str, list[str]](list)
    for pixels, name, boxes in database.read("proposals").to_numpy():
        # A tool may have saved the picture anew. A name says enough only together with some boxes.
        for key in (pixels, *([f"/{name}"] if boxes != "[]" else ())):
            proposed[key].append(boxes)
    own = []
    for image, path, pixels, width, height in (
        photos[["source_path", "pixels", "width", "height"]].itertuples() if proposed else ()
    ):
        drawn = [Shape(row[0], row[1:5]) for row in tables.shapes.get(path) or ()]
        for boxes in map(json.loads, {*proposed.get(pixels, ()), *proposed.get(f"/{lasting_name(path)}", ())}):
            theirs = [Shape(name, (x1 * width, y1 * height, x2 * width, y2 * height)) for name, x1, y1, x2, y2 in boxes]
            own += [image] if same_boxes(drawn, theirs, by_class=True) else []
    database.write_rows("model_labelled", ["image_id"], zip(own, strict=True))
    return len(set(own))


def confirm(database: Database, images: Iterable[str]) -> None:
    """It lasts until their labels change."""
    database.delete_each("model_labelled", "image_id", images)
