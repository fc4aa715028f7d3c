"""Tables of boxes, such as TensorFlow's CSV: a box in four columns, or any number of them in one cell."""

import ast
import itertools
import re
from collections.abc import Iterator

from leafdata.core.tables import Table
from leafdata.formats.source import columns, shapes
from leafdata.formats.source.annotations import Annotation, Shape, box_of, label_of, numbers, score_of, stated_size
from leafdata.formats.source.box_columns import box_columns
from leafdata.formats.source.box_formats import as_corners, fitting_format
from leafdata.formats.source.columns import Row, columns_of, first_of, is_set, key_of
from leafdata.formats.source.context import SourceContext, attached
from leafdata.formats.source.paths import own_words

_NO_BOX = re.compile(r"[\s\[\]()]*|no[ _]?box(es)?|nan?|none|null", re.IGNORECASE)
_ANGLE = ("angle", "rotation", "theta")


def recognises(table: Table) -> bool:
    if (layout := box_columns(table.header)) and layout.box == ["annotations"]:  # which may as well be remarks
        return any(row["annotations"].startswith("[") for row in columns.first_rows(table))
    return layout is not None


def read(source: SourceContext, path: str, table: Table) -> Iterator[Annotation]:
    photo, label = columns.photo_column(table), columns.class_column(table, source.class_column, "name")
    reader, annotations = _RowReader(table, label), dict[str, Annotation]()
    if label is None and path == source.metadata_file and reader.formats == ("xywh", "cxcywh"):
        source.consulted.discard(path)  # a place in the field, and the picture's size
        return
    for where, row in table.rows():
        if (name := "" if photo is None else row[photo]) not in annotations:
            annotations[name] = Annotation(None, path, reader.name, wanted=name, part=row.get(reader.part, ""))
            annotations[name].hint = own_words(path.rpartition("/")[2].rpartition(".")[0])
            annotations[name].stated_size = reader.size(row)
        if photo is not None and not name:
            raise ValueError(f"{where} names no photo")
        annotations[name].add(where, reader.shapes, row)
    if reader.is_blank and photo is not None:
        return  # a competition's test photos, whose boxes are not given
    placed = [
        each
        for annotation in annotations.values()
        for each in (source.by_name(annotation) if photo is not None else _of_own_photo(source, annotation))
    ]
    names = columns.names_of_ids(source, path, {shape.label for each in placed for shape in each.shapes} - {""})
    if reader.may_be_percent and all(max(shape.box) <= 100.5 for each in placed for shape in each.shapes):
        reader.formats = ("xywh",)
        for each in placed:
            each.in_fractions = True
            each.shapes = [shape._replace(box=box_of(at / 100 for at in shape.box)) for shape in each.shapes]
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
        found, layout = columns_of(table.header), box_columns(table.header)
        assert layout
        self._layout, self._label, self.formats = layout, label, layout.formats
        self.name = "TensorFlow CSV" if layout.box == ["xmin", "ymin", "xmax", "ymax"] else "table of boxes"
        # Label Studio's own words, for its percentages.
        self.may_be_percent = layout.size[0] == "original_width" and layout.box == ["x", "y", "width", "height"]
        self.is_blank = True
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
        self.is_blank &= not label and not any(cells)
        if all(map(_NO_BOX.fullmatch, cells)):
            if len(cells) > 1 and not _NO_BOX.fullmatch(label) and not _is_background(label):
                raise ValueError("a number is missing")
            return []
        if score_of(row.get(self._angle)):
            raise ValueError("the box is turned, and the table does not say how. Give its corners as x1, y1 to x4, y4")
        found = self._in_columns(cells) if len(cells) > 1 else list(self._in_cell(cells[0]))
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

    def _in_columns(self, cells: list[str]) -> list[Shape]:
        if len(cells) == 3:
            return [shapes.ellipse("", *box_of([*cells, cells[2]]))]
        return [shapes.polygon("", cells) if len(cells) == 8 else Shape("", box_of(cells))]

    def _in_cell(self, cell: str) -> Iterator[Shape]:
        if key_of(self._layout.box[0]) == "predictionstring":  # a confidence before each box
            for five in itertools.batched(numbers(cell.replace(";", " ").split()), 5):
                yield Shape("", box_of(five[1:]), score=five[0])
            return
        if "{" not in cell:
            pieces = (re.findall(r"[^\s,\[\]()]+", piece) for piece in re.split(r";|[\])]\s*,?\s*[\[(]", cell))
            yield from (Shape("", box_of(piece)) for piece in pieces if piece)
            return
        for entry in _literal(cell if cell.startswith("[") else f"[{cell}]"):
            if not isinstance(entry, dict) or not (layout := box_columns(list(entry))) or len(layout.box) != 4:
                raise ValueError("a box in this cell does not name its four numbers")
            self.formats, own = layout.formats, {name.lower(): value for name, value in entry.items()}
            named = first_of(columns_of(own), [*columns.CLASS, "name"])
            box, score = box_of(own[name] for name in layout.box), score_of(*map(own.get, columns.SCORE))
            yield Shape(label_of(own[named]) if named else "", box, score=score)


def _is_background(label: str) -> bool:
    return key_of(label) in ("healthy", "background", "negative", "normal", "nofinding", "empty")


def _literal(cell: str) -> list[object]:
    try:
        return list(ast.literal_eval(cell))
    except (SyntaxError, ValueError, MemoryError, RecursionError) as error:
        raise ValueError(f"{cell[:40]!r} is not a list") from error
