"""COCO: one JSON file for many images, with `x, y, width, height` in pixels."""

import json
import math
from array import array
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from leafdata.core import boxes
from leafdata.core.boxes import Box
from leafdata.core.dataset import Dataset
from leafdata.formats.source import shapes
from leafdata.formats.source.annotations import Annotation, Shape, box_of, label_of, numbers, score_of, stated_size
from leafdata.formats.source.context import SourceContext
from leafdata.formats.write_images import outline_of, write_pictures


def recognises(document: Any) -> bool:
    return isinstance(document, dict) and {"images", "annotations", "categories"} <= document.keys()


def compacted(entry: dict[str, Any]) -> dict[str, Any]:
    """For the JSON parser: packs each polygon as it arrives, since lists of floats take four times the memory."""
    pieces = entry.get("segmentation")
    with suppress(TypeError, OverflowError):  # anything but numbers is looked at, and named, later
        if isinstance(pieces, list):
            entry["segmentation"] = [array("d", piece) for piece in pieces]
    return entry


def read(source: SourceContext, path: str, document: Any) -> Iterator[Annotation]:
    """Ids mean something only within one file. A category that no box uses never becomes a class."""
    names, images = _by_id(document["categories"], "categories"), _by_id(document["images"], "images")
    entries_of: dict[str, list[dict[str, Any]]] = {image_id: [] for image_id in images}
    for entry in document["annotations"]:
        entries_of.setdefault(_id(entry["image_id"]), []).append(entry)
    all_crowds = all(entry.get("iscrowd") for entry in document["annotations"])
    is_boxed = any("bbox" in entry or "segmentation" in entry for entry in document["annotations"])
    for image_id, entries in entries_of.items():
        image = images.get(image_id, {"file_name": f"image id {image_id}"})
        size = stated_size(image.get("width"), image.get("height"))
        annotation = Annotation(None, path, "COCO", stated_size=size, wanted=image["file_name"])
        for entry in entries if is_boxed else ():
            annotation.add(f"annotation {entry.get('id', 'without an id')}", _shape, entry, names, all_crowds)
        if not is_boxed:  # as iNaturalist's
            annotation.add_classes(annotation.wanted, (_class_of(entry, names) for entry in entries))
        yield from source.by_name(annotation)


def _id(value: object) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _by_id(entries: list[dict[str, Any]], kind: str) -> dict[str, dict[str, Any]]:
    by_id: dict[str, dict[str, Any]] = {}
    for entry in entries:
        if by_id.setdefault(_id(entry["id"]), entry) != entry:
            raise ValueError(f"two {kind} have the id {entry['id']}")
    return by_id


def _shape(entry: dict[str, Any], categories: dict[str, dict[str, Any]], all_crowds: bool) -> Shape:
    label = _class_of(entry, categories)
    return geometry_of(entry)._replace(
        label=label,
        difficult=entry.get("difficult") in (1, "1"),
        crowd=is_crowd(entry, all_crowds),
        score=score_of(entry.get("score")),
    )


def _class_of(entry: dict[str, Any], categories: dict[str, dict[str, Any]]) -> str:
    if (category := categories.get(_id(entry.get("category_id")))) is None:
        raise ValueError(f"category {entry.get('category_id')} is not listed")
    return label_of(category.get("name"))


def geometry_of(entry: dict[str, Any]) -> Shape:
    pieces, stated = entry.get("segmentation"), entry.get("bbox") or ()
    polygons = (
        [numbers(piece) for piece in pieces if isinstance(piece, list | array)] if isinstance(pieces, list) else []
    )
    points = tuple(value for piece in polygons if len(piece) >= 6 and len(piece) % 2 == 0 for value in piece)
    if not any(stated) and (points or isinstance(pieces, dict)):
        return Shape("", boxes.around(points) if points else _around_mask(entry["segmentation"]), outline=points)
    x, y, width, height = box_of(stated)
    box = x, y, x + width, y + height
    return Shape("", box, outline=points) if points else shapes.turned("", box, turn_of(entry))


def _around_mask(mask: dict[str, Any]) -> Box:
    """Its runs go column by column."""
    if isinstance(mask["counts"], str):
        from pycocotools.mask import toBbox

        x, y, width, height = toBbox(
            {"counts": mask["counts"], "size": [max(1, side) for side in mask["size"]]}
        ).tolist()
        return x, y, x + width, y + height
    top, left, bottom, right = shapes.box_of_runs(mask["counts"], int(mask["size"][0]))
    return left, top, right, bottom


def _attributes(entry: dict[str, Any]) -> dict[str, Any]:
    return entry["attributes"] if isinstance(entry.get("attributes"), dict) else {}


def turn_of(entry: dict[str, Any]) -> float:
    """In radians. CVAT gives a box as it was before its turn, but a turned ellipse as a mask with the box around it."""
    degrees = _attributes(entry).get("rotation")
    return math.radians(numbers([degrees])[0]) if degrees and not entry.get("segmentation") else 0


def is_crowd(entry: dict[str, Any], all_crowds: bool) -> bool:
    """CVAT, known by its attribute `occluded`, and some converters set `iscrowd` to say that a shape is a mask."""
    if entry.get("iscrowd") not in (1, "1"):
        return False
    said = _attributes(entry)
    if isinstance(entry.get("segmentation"), dict) and (all_crowds or "occluded" in said):
        return said.get("is_crowd") is True
    return True


def write(parts: Mapping[str, Dataset], out: Path) -> None:
    """A folder for each part, with its pictures and `annotations.json`."""
    for part, dataset in parts.items():
        write_labels(dataset, write_pictures(dataset, out / part), out / part)


def write_labels(dataset: Dataset, names: Mapping[str, str], folder: Path) -> None:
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
    (folder / "annotations.json").write_text(json.dumps(document), encoding="ascii")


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
