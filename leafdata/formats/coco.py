"""COCO: one JSON file for many images, with `x, y, width, height` in pixels."""

import json
from array import array
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from leafdata.core import boxes
from leafdata.core.dataset import Dataset
from leafdata.formats.source.annotations import Annotation, Shape, box_of, label_of, numbers, stated_size
from leafdata.formats.source.context import SourceContext, attached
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
