"""leafdata's own two tables, `images.csv` and `boxes.csv`. Laid beside the photos, they are labels like any other."""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from leafdata.core.boxes import CORNERS
from leafdata.core.dataset import Dataset
from leafdata.core.errors import LeafdataError
from leafdata.core.files import write_csv
from leafdata.core.tables import Table, tables_in
from leafdata.core.words import listed
from leafdata.formats.source.annotations import Annotation, Shape, box_of, label_of, stated_size
from leafdata.formats.source.columns import Row, columns_of, is_set
from leafdata.formats.source.context import SourceContext

_IMAGE_HEADER = [
    "id", "source", "source_path", "width", "height", "photo", "group", "part", "fold", "scored", "parent", "excluded",
]  # fmt: skip
_BOX_HEADER = ["image_id", "class", *CORNERS, "derived"]

_FORMULA_GUARD = re.compile(r"^'(?=[=+\-@])")


def write(dataset: Dataset, metadata: pd.DataFrame, out: Path) -> None:
    """`metadata` is indexed by image id. Its columns follow the fixed ones."""
    images = dataset.images.reset_index(names="id")[_IMAGE_HEADER]
    own = metadata.reindex(images["parent"].where(images["parent"] != "", images["id"])).reset_index(drop=True)
    own = own.rename(
        columns=lambda name: f"metadata_{name}" if name in _IMAGE_HEADER or not name[0].isalnum() else name
    )
    write_csv(out / "images.csv", images.join(own))
    write_csv(out / "boxes.csv", dataset.boxes[_BOX_HEADER])


def recognises(table: Table) -> bool:
    """`images.csv`, which leads to `boxes.csv` beside it."""
    return {"id", "sourcepath", "width", "height"} <= columns_of(table.header).keys()


def read(source: SourceContext, listing: str, table: Table) -> Iterator[Annotation]:
    if (path := posixpath.join(posixpath.dirname(listing), "boxes.csv")) not in source.tree.files:
        source.consulted.discard(listing)
        return
    source.consulted.add(path)
    annotations = {
        row["id"]: Annotation(
            None, path, "leafdata CSV", stated_size=stated_size(row["width"], row["height"]), wanted=row["source_path"]
        )
        for _, row in _rows(table)
    }
    try:
        for where, row in _rows(_boxes_table(source.tree.vital_text(path))):
            unlisted = Annotation(None, path, "leafdata CSV", wanted=f"image id {row['image_id']}")
            annotations.setdefault(row["image_id"], unlisted).add(where, _shape, row)
    except ValueError as error:
        raise LeafdataError(f"{source.tree.root / path} cannot be read: {error}.") from error
    for annotation in annotations.values():
        if annotation.wanted:  # a variant has no file
            yield from source.by_name(annotation)


def _boxes_table(text: str) -> Table:
    if not (tables := tables_in(text, lambda names: set(_BOX_HEADER[:-1]) <= set(names))):
        raise ValueError(f"no line names the columns {listed(_BOX_HEADER[:-1], 9)}")
    return tables[0]


def _shape(row: Row) -> Shape:
    return Shape(label_of(row["class"]), box_of(row[name] for name in CORNERS), derived=is_set(row.get("derived")))


def _rows(table: Table) -> Iterator[tuple[str, Row]]:
    for where, row in table.rows():
        yield where, {name: _FORMULA_GUARD.sub("", cell) for name, cell in row.items()}
