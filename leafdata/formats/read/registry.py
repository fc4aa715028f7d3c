"""Every format that is read, by the kind of file that it comes in. A new one is a module, and its name in a line here.

A module has `recognises`, which is shown the parsed file, and `read`. The first that recognises a file reads it.
"""

from collections.abc import Iterator
from typing import Any, Protocol

from lxml.etree import _Element

from leafdata.core.tables import Table
from leafdata.formats import (
    box_table,
    class_table,
    coco,
    createml,
    cvat,
    dota,
    label_studio,
    label_studio_csv,
    labelme,
    leafdata_csv,
    via,
    via_csv,
    voc,
    yolo,
)
from leafdata.formats.source.annotations import Annotation
from leafdata.formats.source.context import SourceContext, TextFile


class Format[Shown, Given](Protocol):
    def recognises(self, shown: Shown, /) -> bool: ...

    def read(self, source: SourceContext, path: str, given: Given, /) -> Iterator[Annotation]: ...


XML: list[Format[_Element, _Element]] = [voc, cvat]
JSON: list[Format[Any, Any]] = [coco, labelme, label_studio, createml, via]
# The last also takes any table that has the user's --class-column.
TABLES: list[Format[Table, Table]] = [leafdata_csv, via_csv, label_studio_csv, box_table, class_table]
# These are given a folder, and its files. The last also takes any other text that is named after a photo.
TEXT: list[Format[str, list[TextFile]]] = [dota, yolo]
