"""Reads the true boxes that predictions are scored against: a COCO file, or any folder that `ingest` reads."""

from collections.abc import Sequence
from operator import attrgetter
from pathlib import Path

import msgspec
import pandas as pd

from leafdata.core.errors import LeafdataError
from leafdata.formats.read.predictions import Box, Key, coco_boxes, looked_up, parse_json


class _Image(msgspec.Struct):
    id: int | str
    file_name: str = ""
    width: float | None = None
    height: float | None = None


class _Category(msgspec.Struct):
    id: int
    name: str | int | None = None
    supercategory: str | None = None


class _Annotation(Box, gc=False):
    area: float | None = None
    iscrowd: int | bool | None = 0
    difficult: int | bool | None = 0


class _Document(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]


def read_truth(path: Path, classes: Sequence[str] | None, encoding: str | None) -> tuple[pd.DataFrame, Key, list[str]]:
    """The boxes as `match` takes them, the key to predictions' ids, and all the classes. `classes` is YOLO's order."""
    if not path.exists():
        raise LeafdataError(f"{path} does not exist.")
    files = [path] if path.suffix.lower() == ".json" else list(path.glob("*annotations*.json"))
    truth, key = _read_coco(files[0], classes, encoding) if len(files) == 1 else _read_source(path, classes, encoding)
    return (
        truth,
        key,
        list(dict.fromkeys([*key.categories.values(), *truth["class"].unique(), *filter(None, key.classes)])),
    )


def _read_coco(path: Path, classes: Sequence[str] | None, encoding: str | None) -> tuple[pd.DataFrame, Key]:
    """The boxes stay exactly as given, as pycocotools takes them."""
    document = parse_json(path, _Document, "a COCO dataset", encoding)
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
    boxes = coco_boxes(document.annotations, categories, path)
    stated = pd.DataFrame(
        map(attrgetter("area", "iscrowd", "difficult"), document.annotations), columns=range(3), dtype=float
    )
    truth = boxes.assign(
        image_id=looked_up((str(box.image_id) for box in document.annotations), positions.get, path, "image id"),
        size=stated[0].fillna(boxes["width"] * boxes["height"]),
        crowd=stated[1] > 0,
        difficult=stated[2] > 0,
    )
    return truth, Key(images, categories, classes or list(categories.values()))


def _read_source(path: Path, classes: Sequence[str] | None, encoding: str | None) -> tuple[pd.DataFrame, Key]:
    from leafdata.formats import yolo
    from leafdata.formats.read import ledger
    from leafdata.formats.read.dataset import SHAPE_COLUMNS, ReadOptions, read_source

    root = path.resolve().parent if path.resolve().name in ("labels", "images") else path
    order = list(classes or yolo.class_order(root, encoding) or ())
    with read_source(
        root, ReadOptions(encoding=encoding, classes=order or None, unlabelled="background"), lambda *_: None
    ) as read:
        for _, file in ledger.set_aside(read.ledger).iterrows():
            raise LeafdataError(
                f"{root / file['path']}: {file['detail'] or file['reason']}. A score needs the whole truth."
            )
        images = read.photos.rename(columns={"source_path": "file_name"})
        if (parts := sorted(set(images["published_part"]) - {""}))[1:]:
            raise LeafdataError(f"{root} holds the parts {', '.join(parts)}. Name the folder of the one to score.")
        rows = [
            (number, *shape) for number, name in enumerate(images["file_name"]) for shape in read.shapes.get(name) or ()
        ]
    if not order and read.labels[1:]:
        raise LeafdataError(f"{root} does not say which class has which id. Give them in order: --classes first,second")
    truth = pd.DataFrame(rows, columns=["image_id", "class", *SHAPE_COLUMNS[1:]]).astype(
        {"difficult": bool, "crowd": bool}
    )
    order = order or read.labels
    return truth, Key(images, {number: name for number, name in enumerate(order, 1) if name}, order)
