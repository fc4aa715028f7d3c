"""Reads predictions through the readers that `ingest` uses, with the truth's photos in place of a source's own."""

import posixpath
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd

from leafdata.core.boxes import CORNERS
from leafdata.core.classes import class_key
from leafdata.core.errors import LeafdataError
from leafdata.formats.read.label_files import annotations_in
from leafdata.formats.read.unread import refuse_unread
from leafdata.formats.source.annotations import Annotation, stated_size
from leafdata.formats.source.box_formats import in_shares
from leafdata.formats.source.context import SourceContext
from leafdata.formats.source.files import lone_file, open_source
from leafdata.formats.source.paths import ImageFinder
from leafdata.formats.source.truth_ids import TruthIds


class _TruthFinder(ImageFinder):
    """Its images are positions in the truth."""

    def __init__(self, ids: TruthIds) -> None:
        super().__init__([])
        self._ids = ids
        self._numbered = {str(number): at for at, number in enumerate(ids.images.get("coco_id", ()))}

    def for_label_file(self, label_file: str, stated_name: str = "") -> list[str]:
        return self.for_name(posixpath.splitext(label_file)[0], "") or self.for_name(stated_name, "")

    def for_name(self, stated_name: str, label_file: str) -> list[str]:
        """A table's `image_id` may be the truth's COCO id, or a file's name."""
        named = self._ids.position_of(stated_name) if stated_name else None
        found = {named, self._numbered.get(stated_name) if label_file else None} - {None}
        if len(found) > 1:
            raise LeafdataError(
                f"{label_file}: image {stated_name} is the id of one photo in the truth, and the name of another. "
                "Give the names with their suffix."
            )
        return [str(at) for at in found]


def read_scored_labels(path: Path, ids: TruthIds, encoding: str | None) -> pd.DataFrame:
    sizes = {str(at): stated_size(*size) for at, size in enumerate(ids.images[["width", "height"]].to_numpy())}
    is_one_file = path.is_file() and path.suffix.lower() != ".zip"
    with nullcontext(lone_file(path, encoding)) if is_one_file else open_source(path, encoding) as tree:
        given = list(ids.classes) if ids.in_users_order else None
        source = SourceContext(tree, _TruthFinder(ids), sizes.get, given_classes=given, are_predictions=True)
        rows, files = list[tuple[object, ...]](), dict[tuple[str | None, str], str]()
        for annotation in annotations_in(source):
            _require_sound(annotation, tree.root, ids)
            for key in {(annotation.image, class_key(shape.label)) for shape in annotation.shapes}:
                if key in files:
                    raise LeafdataError(
                        f"{path} has two sets of predictions for one photo, in {files[key]} and {annotation.file}."
                    )
                files[key] = annotation.file
            rows += _rows(annotation, sizes[annotation.image or ""], tree.root)
        refuse_unread(source)
        if not source.consulted:
            raise LeafdataError(f"{path} holds no predictions in a format that leafdata reads, such as COCO or YOLO.")
    table = pd.DataFrame(rows, columns=["image_id", "class", *CORNERS, "score"])
    table = table.astype({"image_id": "int", "class": "str", **dict.fromkeys([*CORNERS, "score"], "float")})
    return table.assign(
        image_id=ids.images.index[table["image_id"].to_numpy()], **{"class": _classes(table, ids, path)}
    )


def _require_sound(annotation: Annotation, root: Path, ids: TruthIds) -> None:
    if annotation.faults:
        raise LeafdataError(f"{root / annotation.faults[0]}.")
    if annotation.image is None:
        name = annotation.wanted or Path(annotation.file).stem
        raise LeafdataError(f"{root / annotation.file} has the image {name}, which the truth lacks.{ids.if_unknown}")


def _rows(annotation: Annotation, size: tuple[float, float] | None, root: Path) -> Iterator[tuple[object, ...]]:
    """Boxes stay as they are, but for the scale of the picture that they were found on."""
    drawn_on = (1, 1) if in_shares(annotation) else annotation.stated_size
    if annotation.shapes and drawn_on == (1, 1) and not size:
        raise LeafdataError(f"{root / annotation.file} is in shares of the sides, and the truth does not give sizes.")
    scale = np.divide(size, drawn_on) if size and drawn_on else np.ones(2)
    for shape in (shape for shape in annotation.shapes if not shape.mark):
        if shape.score is None:
            raise LeafdataError(f"{root / annotation.file}, {shape.where}: a prediction needs a box and a confidence.")
        (x1, x2), (y1, y2) = (sorted(side * scale[axis] for side in shape.box[axis::2]) for axis in (0, 1))
        yield int(annotation.image or 0), shape.label, x1, y1, x2, y2, shape.score


def _classes(table: pd.DataFrame, ids: TruthIds, path: Path) -> pd.Series[str]:
    given, known = list(table["class"].unique()), {*ids.other_classes, *filter(None, ids.classes)}
    if given == [""] and len(known) == 1:
        return table["class"].map({"": min(known)})
    if "" in given:
        raise LeafdataError(f"{path} does not say what class its boxes are, and the truth has several.")
    if given and all(map(str.isdecimal, given)) and not known.issuperset(given):
        if path.is_file() and "category_id" in lone_file(path, None).start(path.name).partition("\n")[0]:
            known_ids = {str(number): name for number, name in ids.categories.items()}
            if known_ids.keys() >= set(given):
                return table["class"].map(known_ids)
        raise LeafdataError(f"{path} gives classes by id. Give their names in order, from id 0: --classes first,second")
    return table["class"].map(dict(zip(given, ids.classes_named(given, path), strict=True)))
