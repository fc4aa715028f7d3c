"""VIA's CSV export: a row for each region, with JSON in its cells."""

import json
from collections.abc import Iterator
from typing import Any

from leafdata.core.tables import Table
from leafdata.formats import via
from leafdata.formats.source.annotations import Annotation
from leafdata.formats.source.columns import columns_of
from leafdata.formats.source.context import SourceContext


def recognises(table: Table) -> bool:
    return {"filename", "regionshapeattributes"} <= columns_of(table.header).keys()


def read(source: SourceContext, path: str, table: Table) -> Iterator[Annotation]:
    found, entries = columns_of(table.header), dict[str, dict[str, Any]]()
    photo, holders = found["filename"], [found.get(f"{name}attributes") for name in ("file", "regionshape", "region")]
    for where, row in table.rows():
        try:
            of_photo, shape, said = (json.loads((name and row[name]) or "{}") for name in holders)
        except ValueError as error:
            raise ValueError(f"{where} has a cell that is not JSON") from error
        entry = entries.setdefault(row[photo], {"filename": row[photo], "file_attributes": of_photo, "regions": []})
        entry["regions"] += [{"shape_attributes": shape, "region_attributes": said}] if shape else []
    return via.read(source, path, entries)
