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
from leafdata.core.text import read_rows
from leafdata.formats.source.annotations import Annotation, Shape, box_of, label_of, stated_size
from leafdata.formats.source.context import SourceContext, attached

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


def read(source: SourceContext) -> Iterator[Annotation]:
    for path in source.files(".csv"):
        listing = posixpath.join(posixpath.dirname(path), "images.csv")
        if posixpath.basename(path) == "boxes.csv" and listing in source.tree.files:
            source.consulted.add(listing)
            for annotation in _annotations(source, listing, path):
                yield from attached(annotation, source.finder.for_name(annotation.wanted, path))


def _annotations(source: SourceContext, listing: str, path: str) -> list[Annotation]:
    annotations = {
        row["id"]: Annotation(
            None, path, "leafdata CSV", stated_size=stated_size(row["width"], row["height"]), wanted=row["source_path"]
        )
        for _, row in _rows(source, listing, ["id", "source_path", "width", "height"])
    }
    for line, row in _rows(source, path, _BOX_HEADER[:-1]):
        unlisted = Annotation(None, path, "leafdata CSV", wanted=f"image id {row['image_id']}")
        annotation, where = annotations.setdefault(row["image_id"], unlisted), f"line {line}"
        try:
            box, derived = box_of(row[name] for name in CORNERS), row.get("derived", "").lower() in ("true", "1")
            annotation.shapes.append(Shape(label_of(row["class"]), box, where, derived=derived))
        except ValueError as error:
            annotation.add_fault(where, error)
    return [annotation for annotation in annotations.values() if annotation.wanted]  # a variant has no file


def _rows(source: SourceContext, path: str, required: list[str]) -> Iterator[tuple[int, dict[str, str]]]:
    try:
        for line, row in read_rows(source.tree.vital_text(path), required):
            yield line, {name: _FORMULA_GUARD.sub("", cell) for name, cell in row.items()}
    except ValueError as error:
        raise LeafdataError(f"{source.tree.root / path} cannot be read: {error}.") from error
