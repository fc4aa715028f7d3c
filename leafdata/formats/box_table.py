"""Tables of boxes, such as TensorFlow's CSV: a box in four columns, or any number of them in one cell."""

import ast
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from leafdata.core.tables import Table
from leafdata.formats.source import columns, shapes
from leafdata.formats.source.annotations import Annotation, Shape, label_of, numbers, score_of, stated_size
from leafdata.formats.source.box_formats import as_corners, fitting_format
from leafdata.formats.source.columns import Row, columns_of, first_of, is_set
from leafdata.formats.source.context import BoxFormat, SourceContext, attached
from leafdata.formats.source.paths import own_words

_CORNERS = [
    *("x1 y1 x2 y2 x3 y3 x4 y4", "xmin ymin xmax ymax", "minx miny maxx maxy", "x1 y1 x2 y2", "x0 y0 x1 y1"),
    *("left top right bottom", "xtl ytl xbr ybr", "topleftx toplefty bottomrightx bottomrighty"),
]
_CENTRES = ["xcenter ycenter", "xcentre ycentre", "centerx centery", "centrex centrey", "cx cy", "xc yc"]
_TOP_LEFTS = ["xmin ymin", "left top", "x1 y1", "x0 y0", "topleftx toplefty", "xtopleft ytopleft"]
_ANY: tuple[BoxFormat, ...] = ("xywh", "xyxy", "cxcywh")
# The columns that can hold a box, and what their numbers may mean.
_LAYOUTS: dict[str, tuple[BoxFormat, ...]] = {
    **dict.fromkeys(_CORNERS, ("xyxy",)),
    **{f"{at} {size}": ("cxcywh",) for at in _CENTRES for size in ("w h", "width height")},
    **{f"{at} {size}": ("xywh",) for at in _TOP_LEFTS for size in ("w h", "width height")},
    **dict.fromkeys(["x y w h", "x y width height"], ("xywh", "cxcywh")),
    "boxesstring": ("xyxy",),
    "xyxy": ("xyxy",),
    "xywh": ("xywh",),
    "cxcywh": ("cxcywh",),
    **dict.fromkeys(["bbox", "bboxes", "box", "boxes", "boundingbox", "boundingboxes", "annotations"], _ANY),
}
_OF_THE_BOX = re.compile(r"^(b?box|boundingbox|bndbox|bb|rect)(?=[xywhltrc]|bottom)")
_NO_BOX = re.compile(r"[\s\[\]()]*|no[ _]?box(es)?|nan?|none|null", re.IGNORECASE)
_ANGLE = ("angle", "rotation", "theta")


@dataclass(frozen=True)
class _Layout:
    """The columns of a box, what they may mean, and those of the picture's size."""

    box: list[str]
    formats: tuple[BoxFormat, ...]
    size: tuple[str | None, str | None]


def _layout(names: list[str]) -> _Layout | None:
    plain = columns_of(names)
    found = plain | {short: name for key, name in plain.items() if (short := _OF_THE_BOX.sub("", key)) != key}
    for keys, formats in _LAYOUTS.items():
        if found.keys() >= set(keys.split()):
            box = [found[key] for key in keys.split()]
            others = {key: name for key, name in plain.items() if name not in box}
            width, height = (first_of(others, [f"image{side}", f"img{side}", side]) for side in ("width", "height"))
            return _Layout(box, formats, (width, height))
    return None


def recognises(table: Table) -> bool:
    if (layout := _layout(table.header)) and layout.box == ["annotations"]:  # which may as well be remarks
        return any(row["annotations"].startswith("[") for row in columns.first_rows(table))
    return layout is not None


def read(source: SourceContext, path: str, table: Table) -> Iterator[Annotation]:
    photo, label = columns.photo_column(table), columns.class_column(table, [*columns.CLASS, "name"])
    reader, annotations = _RowReader(table, label), dict[str, Annotation]()
    for where, row in table.rows():
        if (name := "" if photo is None else row[photo]) not in annotations:
            annotations[name] = Annotation(None, path, reader.name, wanted=name, part=row.get(reader.part, ""))
            annotations[name].hint = own_words(path.rpartition("/")[2].rpartition(".")[0])
            annotations[name].stated_size = reader.size(row)
        if photo is not None and not name:
            raise ValueError(f"{where} names no photo")
        annotations[name].add(where, reader.shapes, row)
    placed = [
        each
        for annotation in annotations.values()
        for each in (source.by_name(annotation) if photo is not None else _of_own_photo(source, annotation))
    ]
    names = columns.names_of_ids(source, path, {shape.label for each in placed for shape in each.shapes} - {""})
    meaning = fitting_format(source, path, placed, reader.formats)
    for annotation in placed:
        annotation.shapes = [
            shape._replace(label=names.get(shape.label, shape.label), box=as_corners(shape.box, meaning))
            for shape in annotation.shapes
        ]
    yield from placed


def _of_own_photo(source: SourceContext, annotation: Annotation) -> Iterator[Annotation]:
    if not (photos := source.finder.for_label_file(annotation.file)):
        raise ValueError("no column names the photos. Call that one `filename`")
    annotation.hint = ""
    return attached(annotation, photos)


class _RowReader:
    """Gives a box's four numbers as they stand, since only the whole table tells what they mean."""

    def __init__(self, table: Table, label: str | None) -> None:
        found, layout = columns_of(table.header), _layout(table.header)
        assert layout
        self._layout, self._label, self.formats = layout, label, layout.formats
        self.name = "TensorFlow CSV" if layout.box == ["xmin", "ymin", "xmax", "ymax"] else "table of boxes"
        self.part, self._score, self._angle, self._difficult, self._crowd = (
            first_of(found, keys) or "\n"
            for keys in (columns.PART, columns.SCORE, _ANGLE, ["difficult"], ["iscrowd", "isgroupof"])
        )

    def size(self, row: Row) -> tuple[float, float] | None:
        size = stated_size(*(row[name] if name else None for name in self._layout.size))
        if size and len(self._layout.box) == 4 and self.formats == ("xyxy",):
            x1, y1, x2, y2 = (score_of(row[name]) or 0 for name in self._layout.box)
            if abs(x2 - x1 - size[0]) <= 1 and abs(y2 - y1 - size[1]) <= 1 and max(x1, y1) > 1:
                return None  # they are the box's own sides
        return size

    def shapes(self, row: Row) -> list[Shape]:
        cells, label = [row[name] for name in self._layout.box], row[self._label] if self._label else ""
        if all(map(_NO_BOX.fullmatch, cells)):
            if len(cells) > 1 and not _NO_BOX.fullmatch(label) and not _is_background(label):
                raise ValueError("a number is missing")
            return []
        if score_of(row.get(self._angle)):
            raise ValueError("the box is turned, and the table does not say how. Give its corners as x1, y1 to x4, y4")
        found = [Shape("", numbers(cells))] if len(cells) > 1 else list(self._in_cell(cells[0]))  # type: ignore[arg-type]
        if len(cells) == 8:
            found = [shapes.polygon("", cells)]
        labels = [label] * len(found) if len(cells) > 1 or not label.startswith("[") else _literal(label)
        if len(labels) != len(found):
            raise ValueError(f"it has {len(labels)} classes for {len(found)} boxes")
        score, difficult, crowd = score_of(row.get(self._score)), row.get(self._difficult), row.get(self._crowd)
        return [
            shape._replace(
                label=shape.label or (label_of(name) if self._label else ""),
                score=score if shape.score is None else shape.score,
                difficult=is_set(difficult),
                crowd=is_set(crowd),
            )
            for shape, name in zip(found, labels, strict=True)
        ]

    def _in_cell(self, cell: str) -> Iterator[Shape]:
        if "{" not in cell:
            for piece in re.split(r";|[\])]\s*,?\s*[\[(]", cell):
                if len(values := numbers(re.findall(r"[^\s,\[\]()]+", piece))) not in (0, 4):
                    raise ValueError(f"a box has 4 numbers, not {len(values)}")
                yield from (Shape("", box) for box in itertools.batched(values, 4))  # type: ignore[arg-type]
            return
        for entry in _literal(cell if cell.startswith("[") else f"[{cell}]"):
            if not isinstance(entry, dict) or not (layout := _layout(list(entry))) or len(layout.box) != 4:
                raise ValueError("a box in this cell does not name its four numbers")
            self.formats, own = layout.formats, {name.lower(): value for name, value in entry.items()}
            named = first_of(columns_of(own), [*columns.CLASS, "name"])
            box, score = numbers(own[name] for name in layout.box), score_of(*map(own.get, columns.SCORE))
            yield Shape(label_of(own[named]) if named else "", box, score=score)  # type: ignore[arg-type]


def _is_background(label: str) -> bool:
    return columns.key_of(label) in ("healthy", "background", "negative", "normal", "nofinding", "empty")


def _literal(cell: str) -> list[object]:
    try:
        return list(ast.literal_eval(cell))
    except (SyntaxError, ValueError, MemoryError, RecursionError) as error:
        raise ValueError(f"{cell[:40]!r} is not a list") from error
