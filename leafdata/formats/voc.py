"""Pascal VOC, and what roLabelImg and the first LabelMe make of it: an XML file for each image, in pixels."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from lxml import etree
from lxml.builder import E

from leafdata.core import boxes
from leafdata.core.boxes import CORNERS
from leafdata.core.dataset import Dataset
from leafdata.formats.source import shapes
from leafdata.formats.source.annotations import Annotation, Shape, box_of, label_of, numbers, score_of, stated_size
from leafdata.formats.source.columns import is_set
from leafdata.formats.source.context import SourceContext, attached
from leafdata.formats.write_images import outline_of, write_pictures

_CORNER_TAGS = ("xmin", "ymin", "xmax", "ymax")


def recognises(root: etree._Element) -> bool:
    """With boxes under some other tag than `object`, it would pass for a background."""
    return root.tag == "annotation" and next(root.iter("object", "bndbox", "xmin", "bbox"), root).tag in (
        "object",
        root.tag,
    )


def read(source: SourceContext, path: str, root: etree._Element) -> Iterator[Annotation]:
    size = stated_size(root.findtext("size/width"), root.findtext("size/height"))
    annotation = Annotation(None, path, "Pascal VOC", stated_size=size)
    for element in root.iter("object"):
        if element.findtext("deleted") != "1":
            annotation.add(f"line {element.sourceline}", _shape, element)
    return attached(annotation, source.finder.for_label_file(path, root.findtext("filename") or ""))


def _shape(element: etree._Element) -> Shape:
    said = {child.tag: child for child in element}
    label = label_of(element.findtext("name"))
    points = [point.text for point in said["polygon"].iter() if _is_a_coordinate(point)] if "polygon" in said else []
    if "robndbox" in said:
        x, y, width, height, radians = numbers(map(said["robndbox"].findtext, ("cx", "cy", "w", "h", "angle")))
        shape = shapes.turned(label, boxes.from_centre(x=x, y=y, width=width, height=height), radians)
    elif points and "bndbox" not in said:
        shape = shapes.polygon(label, points)
        shape = Shape(label, shape.box) if len(points) == 4 else shape
    else:
        corners = {child.tag: child.text for child in said.get("bndbox", ())}
        outline = numbers(points) if len(points) >= 6 and len(points) % 2 == 0 else ()
        shape = Shape(label, box_of(map(corners.get, _CORNER_TAGS)), outline=outline)
        if "attributes" in said:  # where CVAT keeps the turn of a box
            (degrees,) = numbers([said["attributes"].findtext("attribute[name='rotation']/value") or 0])
            shape = shapes.turned(label, shape.box, math.radians(degrees)) if degrees else shape
    difficult, *scores = (said[tag].text if tag in said else None for tag in ("difficult", "score", "confidence"))
    return shape._replace(difficult=is_set((difficult or "").strip()), score=score_of(*scores))


def _is_a_coordinate(element: etree._Element) -> bool:
    return str(element.tag).rstrip("0123456789") in ("x", "y")


def write(parts: Mapping[str, Dataset], out: Path) -> None:
    """A folder for each part, with `data/` and `labels/`. FiftyOne would take XML beside the pictures for pictures."""
    for part, dataset in parts.items():
        names = write_pictures(dataset, out / part / "data")
        (out / part / "labels").mkdir()
        write_labels(dataset, names, out / part / "labels", part)


def write_labels(dataset: Dataset, names: Mapping[str, str], folder: Path, part: str = "") -> None:
    for image, image_boxes in dataset.records():
        name = names[image["id"]]
        size = E.size(E.width(str(image["width"])), E.height(str(image["height"])), E.depth("3"))
        root = E.annotation(E.folder(part or folder.name), E.filename(name), size, *map(_object, image_boxes))
        (folder / name).with_suffix(".xml").write_bytes(etree.tostring(root, pretty_print=True))


def _object(box: Mapping[str, Any]) -> etree._Element:
    corners = [E(tag, f"{box[corner]:.10g}") for tag, corner in zip(_CORNER_TAGS, CORNERS, strict=True)]
    ignored = box["difficult"] or box["crowd"]
    element = E.object(E.name(box["class"]), E.difficult(str(int(ignored))), E.bndbox(*corners))
    if box["outline"]:
        points = (E(f"{'xy'[index % 2]}{index // 2 + 1}", f"{at:.10g}") for index, at in enumerate(outline_of(box)))
        element.append(E.polygon(*points))
    return element
