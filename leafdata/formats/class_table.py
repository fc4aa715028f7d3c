"""Tables with a row for each photo: its classes in a cell, or a column of 0 and 1 for each class."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator

from leafdata.core.classes import class_key
from leafdata.core.errors import LeafdataError
from leafdata.core.tables import Table
from leafdata.formats.class_folders import class_of
from leafdata.formats.source import columns
from leafdata.formats.source.annotations import Annotation
from leafdata.formats.source.class_lists import is_class_list
from leafdata.formats.source.columns import Row, columns_of, key_of
from leafdata.formats.source.context import SourceContext
from leafdata.formats.source.paths import IMAGE_SUFFIXES, suffix_of

_FLAG = re.compile(r"[01](\.0*)?|true|false|yes|no|", re.IGNORECASE)
_PLURAL = ("labels", "classes", "categories", "diseases", "tags")


def recognises(table: Table) -> bool:
    if any(map(columns.DRAWN.fullmatch, columns_of(table.header))) or columns.photo_column(table) is None:
        return False
    return columns.class_column(table) is not None or len(_flag_columns(table, columns.first_rows(table))) > 1


def _flag_columns(table: Table, rows: list[Row]) -> list[str]:
    names = (name for name in table.header if key_of(name) not in (*columns.PHOTO, *columns.PART, "", "unlabeled"))
    flags = [name for name in names if all(_FLAG.fullmatch(row[name.lower()]) for row in rows)]
    return [name for name in flags if any(row[name.lower()] for row in rows)]


def read(source: SourceContext, path: str, table: Table) -> Iterator[Annotation]:
    photo, label, rows = columns.photo_column(table) or "", columns.class_column(table), list(table.rows())
    photos = {row[photo]: source.finder.for_name(row[photo], path) for _, row in rows}
    names_files = any(suffix_of(name) in IMAGE_SUFFIXES for name in photos)
    if not names_files and (is_class_list(path) or not any(photos.values())):
        source.consulted.discard(path)  # its ids are not those of photos
        return
    flags = _flag_columns(table, [row for _, row in rows]) if label is None or key_of(label) == "species" else []
    if len(flags) > 1 or label is None:
        classes = [[name for name in flags if columns.is_set(row[name.lower()])] for _, row in rows]
    else:
        cells = {row[label] for _, row in rows}
        meanings = {cell: _classes_in(cell, cells, key_of(label) in _PLURAL) for cell in cells}
        classes = [meanings[row[label]] for _, row in rows]
    folders = [class_of(photos[row[photo]][0]) if photos[row[photo]] else "" for _, row in rows]
    twins = _twin_folders(classes, folders)
    may_be_metadata = not all(classes) if len(flags) > 1 else label is None or key_of(label) == "species"
    if (
        may_be_metadata
        and not twins
        and len(set(folders) - {""}) > 1
        and not source.labelled.issuperset(source.finder.images)
    ):
        if path != source.metadata_file:
            raise _two_readings(source, path)
        source.consulted.discard(path)
        return
    used = {name for own in classes for name in own}
    names = columns.names_of_ids(source, path, used) or {name: twins[name] for name in twins if columns.class_id(name)}
    part, by_photo = columns.first_of(columns_of(table.header), columns.PART), defaultdict[str, dict[str, str]](dict)
    for (where, row), own in zip(rows, classes, strict=True):
        if own or len(flags) > 1:  # an empty cell says nothing, and a row of zeros that the photo shows none of them
            by_photo[row[photo]] |= {names.get(name, name): where for name in own}
    parts = {row[photo]: row[part] for _, row in rows} if part else {}
    for name, places in by_photo.items():
        annotation = Annotation(None, path, "table of classes", wanted=name, whole_photo=True, part=parts.get(name, ""))
        annotation.add_classes(next(iter(places.values()), ""), places)
        yield from source.by_name(annotation)


def _classes_in(cell: str, cells: Collection[str], is_plural: bool) -> list[str]:
    """A space or a comma may part two classes, or be within one name. It parts those that also stand alone."""
    if "{" in cell:
        raise ValueError(f"{cell[:40]!r} is not a class")
    if cell.startswith("[") or re.search(r"[;|]", cell):
        return list(filter(None, (name.strip(" '\"") for name in re.split(r"[;|,]", cell.strip("[]")))))
    for pieces in ([piece.strip() for piece in cell.split(",")], cell.split()):
        alone = [piece in cells or bool(columns.class_id(piece)) for piece in pieces]
        if len(pieces) > 1 and (all(alone) or (is_plural and "," in cell and ",_" not in cell)):
            return list(filter(None, pieces))
        if len(pieces) > 1 and is_plural and any(piece in cells for piece in pieces):
            raise ValueError(
                f"{cell[:40]!r} could be one class or several. Part classes with ; or name the column `class`"
            )
    return [cell] if cell else []


def _twin_folders(classes: list[list[str]], folders: list[str]) -> dict[str, str]:
    """The folder of each class, if the table says just what the folders do."""
    pairs = {(";".join(own), folder) for own, folder in zip(classes, folders, strict=True) if folder}
    is_one_to_one = len(pairs) == len(dict(pairs)) == len({class_key(folder) for _, folder in pairs}) > 1
    return dict(pairs) if is_one_to_one else {}


def _two_readings(source: SourceContext, path: str) -> LeafdataError:
    return LeafdataError(
        f"{source.tree.root / path} could give the photos' classes, and so could their folders. If the table does, "
        f"name its column `class`. If it holds other facts, pass it as --metadata."
    )
