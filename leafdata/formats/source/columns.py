"""The usual names of the columns in a table of labels, and what its cells mean."""

import itertools
import re
from collections.abc import Collection, Iterable
from contextlib import suppress

from leafdata.core.tables import Table
from leafdata.formats.source.annotations import score_of
from leafdata.formats.source.context import SourceContext
from leafdata.formats.source.paths import IMAGE_SUFFIXES, suffix_of

# Each in order of trust, and as `key_of` spells them.
PHOTO = (
    *("filename", "file", "filepath", "sourcepath", "path", "imagepath", "imagename", "imagefile", "imagefilename"),
    *("image", "imageid", "img", "imgname", "imgpath", "imgid", "photo", "picture", "fname", "fileid", "name", "id"),
)
CLASS = (
    *("classname", "labelname", "categoryname", "class", "classes", "label", "labels", "category", "categories"),
    *(
        "disease",
        "diseases",
        "diagnosis",
        "pest",
        "target",
        "tags",
        "species",
        "classid",
        "labelid",
        "categoryid",
        "cls",
    ),
)
PART = ("split", "set", "subset", "part", "partition", "dataset")
SCORE = ("score", "confidence", "conf", "probability", "prob")

# One of these is enough to tell that a table holds more than classes.
DRAWN = re.compile(
    r"(b?box|boundingbox|bndbox|rect)(es|s)?(string|[xywh].*|left|top)?|[xy](min|max|cent(er|re)|tl|br|[0-4])|"
    r"(min|max|cent(er|re))[xy]|xywh|xyxy|cxcywh|polygons?|points|segmentation|rle|encodedpixels|predictionstring|"
    r"regionshapeattributes"
)
_SAMPLE = 50

type Row = dict[str, str]


def key_of(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.lower())


def is_header(names: list[str]) -> bool:
    return any(key in PHOTO or key in CLASS or DRAWN.fullmatch(key) for key in map(key_of, names))


def columns_of(names: Iterable[str]) -> dict[str, str]:
    """The name that a row has each cell under, by its key."""
    return {key_of(name): name.lower() for name in names}


def first_of(columns: dict[str, str], keys: Iterable[str]) -> str | None:
    return next((columns[key] for key in keys if key in columns), None)


def first_rows(table: Table) -> list[Row]:
    """For a look at the table. Its faults are named when it is read."""
    rows: list[Row] = []
    with suppress(ValueError):
        rows.extend(row for _, row in itertools.islice(table.rows(), _SAMPLE))
    return rows


def photo_column(table: Table) -> str | None:
    """One that holds pictures' names, and among several or failing that, the one that is usually called so."""
    columns, rows = columns_of(table.header), first_rows(table)
    usual = [columns[key] for key in PHOTO if key in columns]
    with_pictures = (
        name
        for name in (*usual, *columns.values())
        if "mask" not in name and any(suffix_of(row[name]) in IMAGE_SUFFIXES for row in rows)
    )
    return next(itertools.chain(with_pictures, usual), None)


def class_column(table: Table, keys: Iterable[str] = CLASS) -> str | None:
    """Names are preferred to ids."""
    columns, rows, photo = columns_of(table.header), first_rows(table), photo_column(table)
    found = [columns[key] for key in keys if key in columns and columns[key] != photo]
    named = (name for name in found if any(row[name] and not class_id(row[name]) for row in rows))
    return next(itertools.chain(named, found), None)


def class_id(cell: str) -> str:
    """The id that a cell holds, which pandas writes as `1.0` where a column has gaps. Empty if it holds none."""
    return str(int(found[1])) if (found := re.fullmatch(r"([0-9]{1,9})(\.0*)?", cell)) else ""


def names_of_ids(source: SourceContext, path: str, cells: Collection[str]) -> dict[str, str]:
    """The class of each cell, if they are all ids and there is a list. Otherwise they are their own names."""
    if not cells or not all(ids := {cell: class_id(cell) for cell in cells}.values()):
        return {}
    listing = source.class_lists.nearest(path.rpartition("/")[0], any_kind=True)
    if not listing.origin or set(cells) <= set(listing.names.values()):
        return {}
    names = listing.for_ids(ids, source.tree.root)
    if unnamed := dict.fromkeys(set(ids) - names.keys(), path):
        raise listing.lacks(unnamed, source.tree.root)
    return {cell: names[class_id(cell)] for cell in cells}


def flag_of(cell: str) -> bool | None:
    """None if it says neither yes nor no."""
    said = {"true": 1, "yes": 1, "false": 0, "no": 0}.get(cell.lower(), score_of(cell))
    return bool(said) if said in (0, 1) else None


def is_set(cell: str | None) -> bool:
    return bool(cell and cell != "0" and flag_of(cell))
