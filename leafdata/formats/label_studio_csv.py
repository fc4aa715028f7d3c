"""Label Studio's CSV: the tasks of JSON-MIN as rows, with each tag's regions as JSON in a cell."""

import json
from collections.abc import Iterator

from leafdata.core.tables import Table
from leafdata.formats import label_studio
from leafdata.formats.source.annotations import Annotation
from leafdata.formats.source.columns import columns_of
from leafdata.formats.source.context import SourceContext


def recognises(table: Table) -> bool:
    return {"annotationid", "annotator", "leadtime"} <= columns_of(table.header).keys()


def read(source: SourceContext, path: str, table: Table) -> Iterator[Annotation]:
    for where, row in table.rows():
        try:
            task = {
                key.replace(" ", "_"): json.loads(cell) if cell.startswith(("[", "{")) else cell
                for key, cell in row.items()
            }
        except ValueError as error:
            raise ValueError(f"{where} has a cell that is not JSON") from error
        yield from label_studio.read(source, path, task)
