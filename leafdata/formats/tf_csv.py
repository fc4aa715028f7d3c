"""TensorFlow CSV: a row for each box, with `filename, class, xmin, ymin, xmax, ymax` in pixels."""

import re
from collections.abc import Iterator

from leafdata.core import limits
from leafdata.core.errors import LeafdataError
from leafdata.core.text import read_rows
from leafdata.formats.source.annotations import Annotation, Shape, box_of, label_of, stated_size
from leafdata.formats.source.context import SourceContext, attached
from leafdata.formats.source.files import UnreadableFileError

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_HAS_CORNERS = re.compile(rb"x\0?m\0?i\0?n", re.IGNORECASE)


def read(source: SourceContext) -> Iterator[Annotation]:
    for path in source.files(".csv", ".tsv"):
        try:
            # Other tables are none of our business, whatever their encoding.
            if _HAS_CORNERS.search(source.tree.read(path, limits.DATASET_FILE_BYTES), 0, 2**16):
                yield from _read_file(source, path)
        except (UnreadableFileError, ValueError) as error:
            raise LeafdataError(f"{source.tree.root / path} cannot be read: {error}.") from error


def _read_file(source: SourceContext, path: str) -> Iterator[Annotation]:
    annotations: dict[str, Annotation] = {}
    for line, row in read_rows(source.tree.text(path, limits.DATASET_FILE_BYTES), ["filename", "class", *_CORNERS]):
        name, where = row["filename"], f"line {line}"
        if name not in annotations:
            size = stated_size(row.get("width"), row.get("height"))
            annotations[name] = Annotation(None, path, "TensorFlow CSV", stated_size=size, wanted=name)
        if not any(row[column] for column in ("class", *_CORNERS)):
            continue  # a background
        try:
            annotations[name].shapes.append(Shape(label_of(row["class"]), box_of(row[key] for key in _CORNERS), where))
        except ValueError as error:
            annotations[name].add_fault(where, error)
    source.consulted.add(path)
    for name, annotation in annotations.items():
        yield from attached(annotation, source.finder.for_name(name, path))
