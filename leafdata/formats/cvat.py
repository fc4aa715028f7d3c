"""CVAT's own XML, for images or for a video's frames: one file for many images, in pixels."""

import math
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator

from lxml.etree import _Element

from leafdata.formats.source import shapes
from leafdata.formats.source.annotations import Annotation, Shape, box_of, label_of, numbers, score_of, stated_size
from leafdata.formats.source.context import SourceContext


def recognises(root: _Element) -> bool:
    return root.tag == "annotations" and any(root.find(tag) is not None for tag in ("image[@name]", "track", "meta"))


def read(source: SourceContext, path: str, root: _Element) -> Iterator[Annotation]:
    for image in root.iterfind("image"):
        # A project keeps each subset in a folder of its name.
        subset, size = image.get("subset", ""), stated_size(image.get("width"), image.get("height"))
        name = posixpath.join(subset, image.attrib["name"])
        annotation = Annotation(None, path, "CVAT", stated_size=size, wanted=name, part=subset)
        _fill(annotation, [(each, each) for each in image if each.tag != "tag"])
        annotation.add_classes(f"line {image.sourceline}", [tag.get("label") for tag in image.iterfind("tag")])
        yield from source.by_name(annotation)
    frames = defaultdict(list)
    for track in root.iterfind("track"):
        for element in track:
            if element.get("outside") != "1":
                frames[track.get("subset", ""), int(element.attrib["frame"])].append((element, track))
    for (subset, frame), elements in frames.items():
        annotation = Annotation(None, path, "CVAT", wanted=posixpath.join(subset, f"frame_{frame:06}"), part=subset)
        _fill(annotation, elements)
        yield from source.by_name(annotation)


def _fill(annotation: Annotation, elements: list[tuple[_Element, _Element]]) -> None:
    """Each element comes with the one that has its label: itself, or its track."""
    for element, owner in elements:
        annotation.add(f"line {element.sourceline}", _shape, element, owner.get("label"))
    if not annotation.faults:
        groups = [owner.get("group_id") if each.tag in ("polygon", "mask") else None for each, owner in elements]
        annotation.shapes = shapes.joined(annotation.shapes, [None if group == "0" else group for group in groups])


def _shape(element: _Element, name: str | None) -> Shape:
    label, radians = label_of(name), math.radians(numbers([element.get("rotation", 0)])[0])
    match element.tag:
        case "box":
            shape = shapes.turned(label, box_of(map(element.get, ("xtl", "ytl", "xbr", "ybr"))), radians)
        case "ellipse":
            shape = shapes.ellipse(label, *box_of(map(element.get, ("cx", "cy", "rx", "ry"))), radians)
        case "polygon" | "polyline":
            shape = shapes.polygon(label, _points(element))
        case "points" | "skeleton":
            shape = shapes.mark(label, [value for each in element.iter("points") for value in _points(each)])
        case "mask":
            left, top, width = numbers(map(element.get, ("left", "top", "width")))
            x1, y1, x2, y2 = shapes.box_of_runs(element.attrib["rle"].split(","), int(width))
            shape = Shape(label, (left + x1, top + y1, left + x2, top + y2))
        case "cuboid":
            corners = [f"{corner}{face}" for face in "12" for corner in ("tl", "bl", "tr", "br")]
            shape = Shape(label, shapes.polygon(label, [element.get(axis + at) for at in corners for axis in "xy"]).box)
        case kind:
            raise ValueError(f"the shape {kind!r} is not known")
    if not len(element):
        return shape
    said = {each.get("name"): (each.text or "").lower() for each in element.iterfind("attribute")}
    difficult, score = said.get("difficult") in ("true", "1"), score_of(said.get("score"), said.get("confidence"))
    return shape._replace(difficult=difficult, score=score)


def _points(element: _Element) -> list[str]:
    return re.split(r"[,;]", element.attrib["points"])
