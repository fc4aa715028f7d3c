"""The usual names of the columns in a table of labels, and what its cells mean."""

import itertools
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress

from leafdata.core.tables import Table
from leafdata.formats.source.annotations import score_of
from leafdata.formats.source.context import SourceContext
from leafdata.formats.source.paths import IMAGE_SUFFIXES, narrowed, suffix_of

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
_SURE = CLASS[:7]
_OF_CLASSES = re.compile(r"(class|label|disease|pathogen|diagnosis|symptom|pest)(es|s)?(type|name)?$")
_A_PLACE = re.compile(r"(?<![a-z])([xy]|row|col|left|top|right|bottom|bbox)(?![a-z])")
_POINTS = re.compile(r"[\[(]\s*-?[\d.]+([\s,\[\]()]+-?[\d.]+){5}|[\[(](\s*-?\d+\.\d+,?){4}")
_SAMPLE, _MANY = 50, 100_000

type Row = dict[str, str]


def key_of(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.lower())


def is_header(names: list[str]) -> bool:
    return any(key in PHOTO or may_name_classes(key) or DRAWN.fullmatch(key) for key in map(key_of, names))


def columns_of(names: Iterable[str], lower: bool = True) -> dict[str, str]:
    """The name that a row has each cell under, by its key."""
    return {key_of(name): name.lower() if lower else name for name in names}


def first_of(columns: dict[str, str], keys: Iterable[str]) -> str | None:
    return next((columns[key] for key in keys if key in columns), None)


def first_rows(table: Table, most: int = _SAMPLE) -> list[Row]:
    """For a look at the table. Its faults are named when it is read."""
    rows: list[Row] = []
    with suppress(ValueError):
        rows.extend(row for _, row in itertools.islice(table.rows(), most))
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


def class_column(table: Table, wanted: str | None = None, *also: str) -> str | None:
    """`also` are the keys of further columns that may be it. Raises ValueError if several could be."""
    photo, keys = photo_column(table), {*also, key_of(wanted or "")} - {""}
    names = [
        name
        for key, name in columns_of(table.header).items()
        if name != photo and (key in keys or may_name_classes(key))
    ]
    rows = first_rows(table, _MANY if names[1:] else 1)
    cells = {name: [row[name] for row in rows] for name in names}
    return class_among(cells, wanted, *also)


def may_name_classes(key: str) -> bool:
    return key in CLASS or bool(_OF_CLASSES.search(key))


def class_among(cells: Mapping[str, Sequence[str]], wanted: str | None, *also: str) -> str | None:
    """Of some columns or attributes with their values: one that varies, and names rather than ids."""
    found = columns_of(cells, lower=False)
    if wanted and key_of(wanted) in found:
        return found[key_of(wanted)]
    usual = [found[key] for key in (*CLASS, *also) if key in found]
    rivals = narrowed(
        list(dict.fromkeys([*usual, *(name for key, name in found.items() if may_name_classes(key))])),
        lambda name: any(cells[name]),
        lambda name: key_of(name) in _SURE or len(set(cells[name]) - {""}) > 1,
    )
    if not rivals:
        return None
    best = narrowed(rivals, lambda name: key_of(name) in _SURE)
    alike = [
        name
        for name in rivals
        if len(set(zip(cells[name], cells[best[0]], strict=True))) == len(set(cells[name])) == len(set(cells[best[0]]))
    ]
    if key_of(best[0]) not in _SURE and len(alike) < len(rivals):
        raise ValueError(f"the class could be in {' or '.join(rivals)}. Say which with --class-column")
    return narrowed(alike, lambda name: any(cell and not class_id(cell) for cell in cells[name]))[0]


def drawn_column(table: Table) -> str | None:
    """One that tells that the table holds more than classes."""
    found, rows = columns_of(table.header), first_rows(table)
    places = [name for name in found.values() if _A_PLACE.search(name)]
    with_points = (name for name in found.values() if any(_POINTS.search(row[name]) for row in rows))
    named_so = (name for key, name in found.items() if DRAWN.fullmatch(key))
    return next(itertools.chain(named_so, places if places[3:] else (), with_points), None)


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
