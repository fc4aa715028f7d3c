"""Tables with a row for each photo: its classes in a cell, or a column of 0 and 1 for each class."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator

from leafdata.core.classes import class_key
from leafdata.core.errors import LeafdataError
from leafdata.core.tables import Table
from leafdata.formats.class_folders import class_of
from leafdata.formats.source import columns
from leafdata.formats.source.annotations import Annotation, score_of
from leafdata.formats.source.class_lists import is_class_list
from leafdata.formats.source.columns import Row, columns_of, key_of
from leafdata.formats.source.context import SourceContext
from leafdata.formats.source.paths import IMAGE_SUFFIXES, suffix_of

_NO_VALUE = re.compile(r"|nan?|n/a|#n/a|null|-|\?", re.IGNORECASE)
_SURE = (*columns.CLASS[:7], "disease", "diseases", "diagnosis", "target", "tags", "classid", "labelid")
_NO_FLAG = (*columns.PHOTO, *columns.PART, "", "unlabeled", "fold", "kfold", "isvalid", "valid", "istrain", "istest")
_PLURAL = ("labels", "classes", "categories", "diseases", "tags")


def recognises(table: Table) -> bool:
    if (photo := columns.photo_column(table)) is None or columns.drawn_column(table):
        return False
    keys = [key for key, name in columns_of(table.header).items() if name != photo]
    return any(map(columns.may_name_classes, keys)) or len(_flag_columns(table, columns.first_rows(table))) > 1


def _flag_columns(table: Table, rows: list[Row]) -> list[str]:
    """Those that hold 0 and 1. Some other text in one is a fault of its row, but another number makes it a count."""

    def holds_flags(cells: list[str]) -> bool:
        others = [cell for cell in cells if columns.flag_of(cell) is None]
        return 0 < len(cells) >= 2 * len(others) and all(score_of(cell) is None for cell in others)

    names = (name for name in table.header if key_of(name) not in _NO_FLAG)
    return [name for name in names if holds_flags([row[name.lower()] for row in rows if row[name.lower()]])]


def read(source: SourceContext, path: str, table: Table) -> Iterator[Annotation]:
    photo, label = columns.photo_column(table) or "", columns.class_column(table, source.class_column)
    rows, is_sure = list(table.rows()), key_of(label or "") in (*_SURE, key_of(source.class_column or _SURE[0]))
    photos = {row[photo]: source.finder.for_name(row[photo], path) for _, row in rows}
    flags = _flag_columns(table, [row for _, row in rows]) if not is_sure else []
    if label is None or flags[1:]:
        classes = [[name for name in flags if columns.flag_of(row[name.lower()])] for _, row in rows]
        may_be_metadata = not all(classes)
    else:
        flags, cells = [], {row[label] for _, row in rows}
        meanings = {cell: _classes_in(cell, cells, key_of(label) in _PLURAL) for cell in cells}
        classes, may_be_metadata = [meanings[row[label]] for _, row in rows], not is_sure
    folders = [class_of(photos[row[photo]][0]) if photos[row[photo]] else "" for _, row in rows]
    twins = _twin_folders(classes, folders)
    has_rival = may_be_metadata and not twins and len(set(folders) - {""}) > 1 and not source.labelled
    if has_rival and path != source.metadata_file:
        raise _two_readings(source, path)
    names_files = any(suffix_of(name) in IMAGE_SUFFIXES for name in photos)
    if has_rival or (not names_files and (is_class_list(path) or not any(photos.values()))):
        source.consulted.discard(path)  # it is metadata, or its ids are not those of photos
        return
    used = {name for own in classes for name in own}
    names = columns.names_of_ids(source, path, used) or {name: twins[name] for name in twins if columns.class_id(name)}
    part, annotations = columns.first_of(columns_of(table.header), columns.PART), dict[str, Annotation]()
    found = defaultdict[str, list[str]](list)
    for (where, row), own in zip(rows, classes, strict=True):
        if own or flags:  # an empty cell says nothing, and a row of zeros that the photo shows none of them
            new = Annotation(None, path, "table of classes", wanted=row[photo], part=row[part] if part else "")
            annotation = annotations.setdefault(row[photo], new)
            found[row[photo]] += [names.get(name, name) for name in own]
            for cell in (row[name.lower()] for name in flags if columns.flag_of(row[name.lower()] or "0") is None):
                annotation.add_fault(where, f"{cell[:40]!r} is neither 0 nor 1")
    for name, annotation in annotations.items():
        annotation.add_classes(f"the row of {name}", dict.fromkeys(found[name]))
        annotation.whole_photo = True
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
                f"{cell[:40]!r} could be one class or several. Part classes with ; or call the column `class`"
            )
    return [] if _NO_VALUE.fullmatch(cell) else [cell]


def _twin_folders(classes: list[list[str]], folders: list[str]) -> dict[str, str]:
    """The folder of each class, if the table says just what the folders do."""
    pairs = {(";".join(own), folder) for own, folder in zip(classes, folders, strict=True) if folder}
    is_one_to_one = len(pairs) == len(dict(pairs)) == len({class_key(folder) for _, folder in pairs}) > 1
    return dict(pairs) if is_one_to_one else {}


def _two_readings(source: SourceContext, path: str) -> LeafdataError:
    return LeafdataError(
        f"{source.tree.root / path} could give the photos' classes, and so could their folders. If the table does, "
        f"name its column with --class-column. If it holds other facts, pass it as --metadata."
    )
