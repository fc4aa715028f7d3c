"""COCO: one JSON file for many images, with `x, y, width, height` in pixels.

`read` serves `ingest`, and forgives a fault by setting its photo aside. `read_truth` and `read_predictions` serve
`score`, which must take millions of boxes quickly and can forgive none.
"""

import json
from array import array
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, count
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from leafdata.core import boxes, limits
from leafdata.core.boxes import CORNERS
from leafdata.core.dataset import Dataset
from leafdata.core.errors import LeafdataError
from leafdata.core.text import decode, read_bytes
from leafdata.core.words import listed
from leafdata.formats.source.annotations import Annotation, Shape, box_of, label_of, numbers, stated_size
from leafdata.formats.source.context import SourceContext, attached
from leafdata.formats.source.truth_ids import TruthIds, looked_up
from leafdata.formats.write_images import outline_of, write_pictures


def recognises(document: object) -> bool:
    return isinstance(document, dict) and {"images", "annotations", "categories"} <= document.keys()


def compacted(entry: dict[str, Any]) -> dict[str, Any]:
    """For the JSON parser: packs each polygon as it arrives, since lists of floats take four times the memory."""
    pieces = entry.get("segmentation")
    with suppress(TypeError, OverflowError):  # anything but numbers is looked at, and named, later
        if isinstance(pieces, list):
            entry["segmentation"] = [array("d", piece) for piece in pieces]
    return entry


def read(source: SourceContext, path: str, document: dict[str, Any]) -> Iterator[Annotation]:
    """Ids mean something only within one file. A category that no box uses never becomes a class."""
    names, images = _by_id(document["categories"], "categories"), _by_id(document["images"], "images")
    entries_of: dict[str, list[dict[str, Any]]] = {image_id: [] for image_id in images}
    for entry in document["annotations"]:
        entries_of.setdefault(_id(entry["image_id"]), []).append(entry)
    source.consulted.add(path)
    for image_id, entries in entries_of.items():
        image = images.get(image_id, {"file_name": f"image id {image_id}"})
        size = stated_size(image.get("width"), image.get("height"))
        annotation = Annotation(None, path, "COCO", stated_size=size, wanted=image["file_name"])
        for entry in entries:
            where = f"annotation {entry.get('id', 'without an id')}"
            try:
                annotation.shapes.append(_shape(entry, names, where))
            except (ValueError, TypeError) as error:
                annotation.add_fault(where, error)
        yield from attached(annotation, source.finder.for_name(annotation.wanted, path))


def _id(value: object) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _by_id(entries: list[dict[str, Any]], kind: str) -> dict[str, dict[str, Any]]:
    by_id: dict[str, dict[str, Any]] = {}
    for entry in entries:
        if by_id.setdefault(_id(entry["id"]), entry) != entry:
            raise ValueError(f"two {kind} have the id {entry['id']}")
    return by_id


def _shape(entry: dict[str, Any], categories: dict[str, dict[str, Any]], where: str) -> Shape:
    category = categories.get(_id(entry.get("category_id")))
    if category is None:
        raise ValueError(f"category {entry.get('category_id')} is not listed")
    pieces = entry.get("segmentation")
    polygons = (
        [numbers(piece) for piece in pieces if isinstance(piece, list | array)] if isinstance(pieces, list) else []
    )
    points = tuple(value for piece in polygons if len(piece) >= 6 and len(piece) % 2 == 0 for value in piece)
    if points and not entry.get("bbox"):
        box = boxes.around(points)
    else:
        x, y, width, height = box_of(entry.get("bbox") or ())
        box = x, y, x + width, y + height
    difficult, crowd = (entry.get(flag) in (1, "1") for flag in ("difficult", "iscrowd"))
    return Shape(label_of(category.get("name")), box, where, points, difficult, crowd)


class _Box(msgspec.Struct, gc=False):
    """What COCO's annotations and its results share."""

    image_id: int | str
    category_id: int
    bbox: tuple[float, float, float, float]


class _Detection(_Box, gc=False):
    score: float
    file_name: str = ""  # Ultralytics adds it, and its `image_id` is then no COCO id


class _Results(msgspec.Struct):
    annotations: list[_Detection]


class _Image(msgspec.Struct):
    id: int | str
    file_name: str = ""
    width: float | None = None
    height: float | None = None


class _Category(msgspec.Struct):
    id: int
    name: str | int | None = None
    supercategory: str | None = None


class _TrueBox(_Box, gc=False):
    area: float | None = None
    iscrowd: int | bool | None = 0
    difficult: int | bool | None = 0


class _Truth(msgspec.Struct):
    images: list[_Image]
    annotations: list[_TrueBox]
    categories: list[_Category]


def read_truth(path: Path, classes: Sequence[str] | None, encoding: str | None) -> tuple[pd.DataFrame, TruthIds]:
    """For `score`: the boxes stay exactly as given, as pycocotools takes them."""
    document = _parsed(path, _Truth, "a COCO dataset", encoding)
    in_order = sorted(document.images, key=lambda image: (isinstance(image.id, str), image.id))
    images = pd.DataFrame(map(msgspec.structs.astuple, in_order), columns=["coco_id", "file_name", "width", "height"])
    positions = {str(image.id): position for position, image in enumerate(in_order)}
    for kind, entries in (("images", in_order), ("categories", document.categories)):
        if (ids := pd.Index([str(entry.id) for entry in entries])).has_duplicates:
            raise LeafdataError(f"{path}: two {kind} have the id {ids[ids.duplicated()][0]}.")
    # Roboflow lists the project itself as a first category, which is no class.
    used, parents = (
        {box.category_id for box in document.annotations},
        {each.supercategory for each in document.categories if each.supercategory != each.name},
    )
    categories = {each.id: str(each.name or each.id) for each in sorted(document.categories, key=attrgetter("id"))}
    categories = {number: name for number, name in categories.items() if number in used or name not in parents}
    table = _boxes_table(document.annotations, categories, path)
    stated = pd.DataFrame(
        map(attrgetter("area", "iscrowd", "difficult"), document.annotations), columns=range(3), dtype=float
    )
    truth = table.assign(
        image_id=looked_up((str(box.image_id) for box in document.annotations), positions.get, path, "image id"),
        size=stated[0].fillna(table["width"] * table["height"]),
        crowd=stated[1] > 0,
        difficult=stated[2] > 0,
    )
    return truth, TruthIds(images, categories, classes or list(categories.values()))


def read_predictions(path: Path, ids: TruthIds, encoding: str | None) -> pd.DataFrame:
    """For `score`: a results file."""
    parsed = _parsed(path, list[_Detection] | _Results, "a COCO results file", encoding)  # type: ignore[arg-type]
    entries = parsed.annotations if isinstance(parsed, _Results) else parsed
    if all(map(attrgetter("file_name"), entries)):
        images = ids.images_named(map(attrgetter("file_name"), entries), path)
    else:
        images = ids.images_numbered(map(attrgetter("image_id"), entries), path)
    scores = np.fromiter(map(attrgetter("score"), entries), np.float64, len(entries))
    if not np.isfinite(scores).all():
        raise LeafdataError(f"{path}: the score of entry {np.argmin(np.isfinite(scores)) + 1} is not a number.")
    return _boxes_table(entries, ids.categories, path).assign(image_id=ids.images.index[images], score=scores)


def _parsed[Parsed](path: Path, kind: type[Parsed], what: str, encoding: str | None) -> Parsed:
    data = read_bytes(path, limits.PREDICTIONS_FILE_BYTES)
    try:
        return msgspec.json.decode(decode(data, encoding or json.detect_encoding(data), path), type=kind, strict=False)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise LeafdataError(f"{path} is not {what}: {error}.") from error


def _boxes_table(entries: Sequence[_Box], categories: Mapping[int, str], path: Path) -> pd.DataFrame:
    """`class`, corners, and the `width` and `height` as they were given."""
    names = list(dict.fromkeys(categories.values()))
    codes = {number: names.index(name) for number, name in categories.items()}
    known = f" The truth has {listed((f'{number} ({name})' for number, name in categories.items()), 8)}."
    classes = looked_up(map(attrgetter("category_id"), entries), codes.get, path, "category id", known)
    given = np.fromiter(chain.from_iterable(map(attrgetter("bbox"), entries)), np.float64).reshape(-1, 4)
    if len(bad := np.flatnonzero(~np.isfinite(given).all(1) | (given[:, 2:] < 0).any(1))):
        raise LeafdataError(f"{path}: box {bad[0] + 1} is {given[bad[0]].tolist()}, which is not x, y, width, height.")
    table = pd.DataFrame(
        np.c_[given[:, :2], given[:, :2] + given[:, 2:], given[:, 2:]], columns=[*CORNERS, "width", "height"]
    )
    return table.assign(**{"class": pd.Categorical.from_codes(classes, pd.Index(names))})


def write(parts: Mapping[str, Dataset], out: Path) -> None:
    """A folder for each part, with its pictures and `annotations.json`."""
    for part, dataset in parts.items():
        names = write_pictures(dataset, out / part)
        category_id = {name: index for index, name in enumerate(dataset.classes, 1)}
        images: list[dict[str, Any]] = []
        annotations: list[dict[str, Any]] = []
        for image_id, (image, image_boxes) in zip(image_ids(dataset), dataset.records(), strict=True):
            size = {"width": image["width"], "height": image["height"]}
            images.append({"id": image_id, "file_name": names[image["id"]], **size})
            for box in image_boxes:
                ids = {"id": len(annotations) + 1, "image_id": image_id, "category_id": category_id[box["class"]]}
                annotations.append(ids | _geometry(box))
        categories = [{"id": index, "name": name} for name, index in category_id.items()]
        document = {"info": {}, "licenses": [], "categories": categories, "images": images, "annotations": annotations}
        (out / part / "annotations.json").write_text(json.dumps(document), encoding="ascii")


def image_ids(dataset: Dataset) -> list[int]:
    """From the pictures' bytes, so that predictions for another part or fold are refused, not scored."""
    taken: dict[int, None] = {}
    for sha256 in dataset.images["sha256"]:
        taken[next(number for number in count(int(sha256[:7], 16) + 1) if number not in taken)] = None
    return list(taken)


def _geometry(box: Mapping[str, Any]) -> dict[str, Any]:
    width, height = box["x2"] - box["x1"], box["y2"] - box["y1"]
    return {
        "bbox": [box["x1"], box["y1"], width, height],
        "area": width * height,
        "segmentation": [outline_of(box)] if box["outline"] else [],
        "iscrowd": int(box["crowd"]),
    } | ({"difficult": 1} if box["difficult"] else {})
