"""LabelMe and X-AnyLabeling: a JSON file for each image, with the points of each shape in pixels."""

import base64
import json
import math
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

from leafdata.core import boxes
from leafdata.core.dataset import Dataset
from leafdata.formats.source import shapes
from leafdata.formats.source.annotations import Annotation, Shape, box_of, label_of, numbers, score_of, stated_size
from leafdata.formats.source.context import SourceContext, attached

_OUTLINED = ("polygon", "linestrip", "rotation", "oriented_rectangle", "quadrilateral", "cuboid")


def recognises(document: Any) -> bool:
    return isinstance(document, dict) and "shapes" in document and not {"imagePath", "imageWidth"}.isdisjoint(document)


def read(source: SourceContext, path: str, document: Any) -> Iterator[Annotation]:
    size = stated_size(document.get("imageWidth"), document.get("imageHeight"))
    annotation, groups = Annotation(None, path, "LabelMe", stated_size=size), []
    for number, entry in enumerate(document["shapes"], 1):
        if entry.get("label") != "_background_":  # a hole in another shape
            annotation.add(f"shape {number}", _shape, entry)
            is_a_piece = entry.get("shape_type") in (None, "polygon", "mask")
            groups.append(entry.get("group_id") if is_a_piece else None)
    if not annotation.faults:
        annotation.shapes = shapes.joined(annotation.shapes, groups)
    annotation.add_classes(
        "flags", [name for name, on in (document.get("flags") or {}).items() if on and name[:2] != "__"]
    )
    return attached(annotation, source.finder.for_label_file(path, document.get("imagePath") or ""))


def _shape(entry: dict[str, Any]) -> Shape:
    label, points = label_of(entry.get("label")), numbers(chain.from_iterable(entry["points"]))
    match entry.get("shape_type") or "polygon":
        case "point" | "points" | "line":
            shape = shapes.mark(label, points)
        case _ if label == "__ignore__":
            shape = shapes.mark(label, points)
        case "rectangle":  # two corners, from wherever the drag began, or in X-AnyLabeling all four
            shape = Shape(label, boxes.around(points))
        case "circle":
            x, y, *on_it = box_of(points)
            shape = shapes.ellipse(label, x, y, *[math.dist((x, y), on_it)] * 2)
        case "mask":
            shape = _painted(label, points, entry["mask"])
        case kind if kind in _OUTLINED:
            shape = shapes.polygon(label, points)
        case kind:
            raise ValueError(f"the shape {kind!r} is not known")
    return shape._replace(difficult=entry.get("difficult") is True, score=score_of(entry.get("score")))


def _painted(label: str, corners: tuple[float, ...], picture: str) -> Shape:
    """The mask is a PNG of the patch between the corners, which may have a blank margin."""
    from leafdata.core import images
    from leafdata.formats.source.mask_pictures import packed

    try:
        patches = shapes.regions_of(packed(images.stored_values(base64.b64decode(picture))) > 0)
    except images.UnreadableImageError as error:
        raise ValueError(f"the mask cannot be read: {error}") from error
    if not patches:
        raise ValueError("the mask is empty")
    (x1, y1, x2, y2), (left, top) = boxes.around(tuple(chain(*patches))), map(round, corners[:2])
    return Shape(label, (left + x1, top + y1, left + x2, top + y2))


def write_labels(dataset: Dataset, names: Mapping[str, str], folder: Path) -> None:
    """Beside the pictures of these `names`."""
    for image, image_boxes in dataset.records():
        rectangles: list[dict[str, Any]] = [
            {"label": box["class"], "points": [[box["x1"], box["y1"]], [box["x2"], box["y2"]]]}
            | {"group_id": None, "shape_type": "rectangle", "flags": {}}
            for box in image_boxes
        ]
        about = {
            "imagePath": names[image["id"]],
            "imageData": None,
            "imageHeight": image["height"],
            "imageWidth": image["width"],
        }
        document = {"version": "5.0.0", "flags": {}, "shapes": rectangles, **about}
        (folder / names[image["id"]]).with_suffix(".json").write_text(json.dumps(document, indent=2), "ascii")
