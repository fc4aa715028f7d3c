"""Finds the photos of a source that have just the boxes that a model proposed for them."""

from collections import defaultdict
from collections.abc import Iterable

import pandas as pd

from leafdata.formats.model_labels import Proposal, lasting_name
from leafdata.formats.read.dataset import SourceTables
from leafdata.formats.read.versions import same_boxes
from leafdata.formats.source.annotations import Shape


def as_proposed(photos: pd.DataFrame, tables: SourceTables, proposals: Iterable[Proposal]) -> list[bool]:
    """A photo is known by its pixels or its name, since a tool may save it anew or rename it."""
    for_photo, said = defaultdict[str, list[Proposal]](list), set[str]()
    for each in proposals:
        for key in (each.pixels, f"/{each.name}"):
            for_photo[key].append(each)
        said.update(name for name, *_ in each.boxes)
    shared = said.intersection(tables.labels)

    def shape(name: str, box: Iterable[float]) -> Shape:
        """A class that only one side has may have been respelt."""
        x1, y1, x2, y2 = box
        return Shape(name if name in shared else "", (x1, y1, x2, y2))

    def is_unchanged(path: str, pixels: str, width: int, height: int) -> bool:
        drawn = [shape(row[0], row[1:5]) for row in tables.shapes.get(path) or ()]
        return any(
            same_boxes(
                drawn,
                [
                    shape(name, (x1 * width, y1 * height, x2 * width, y2 * height))
                    for name, x1, y1, x2, y2 in each.boxes
                ],
                by_class=True,
            )
            for each in (*for_photo.get(pixels, ()), *for_photo.get(f"/{lasting_name(path)}", ()))
        )

    rows = photos[["source_path", "pixels", "width", "height"]].itertuples(index=False)
    return [bool(for_photo) and is_unchanged(*row) for row in rows]
