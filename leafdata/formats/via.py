"""VIA, the VGG Image Annotator: its JSON export or its project file, with each region in pixels."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from leafdata.core.words import listed
from leafdata.formats.source import columns, shapes
from leafdata.formats.source.annotations import Annotation, Shape, box_of, label_of, numbers, score_of
from leafdata.formats.source.context import SourceContext
from leafdata.formats.source.paths import own_words, stem_of

_CLASS = (*columns.CLASS, "name", "names", "type", "object")


def _entries(document: Any) -> list[Any]:
    files = document.get("_via_img_metadata", document) if isinstance(document, dict) else document
    return _values(files) if isinstance(files, dict | list) else []


def _values(holder: dict[str, Any] | list[Any]) -> list[Any]:
    """Version 1 has a map where version 2 has a list."""
    return list(holder.values() if isinstance(holder, dict) else holder)


def recognises(document: Any) -> bool:
    return any(isinstance(first, dict) and {"filename", "regions"} <= first.keys() for first in _entries(document)[:1])


def read(source: SourceContext, path: str, document: Any) -> Iterator[Annotation]:
    entries = _entries(document)
    regions = [region for entry in entries for region in _values(entry["regions"])]
    key = _class_attribute([region.get("region_attributes") or {} for region in regions])
    of_photo = None if regions else _class_attribute([entry.get("file_attributes") or {} for entry in entries])
    about = document.get("_via_attributes", {}) if isinstance(document, dict) else {}
    # A project file says what the id of each option stands for.
    options = about.get("region" if regions else "file", {}).get(key or of_photo, {}).get("options", {})
    for entry in entries:
        annotation = Annotation(None, path, "VIA", wanted=entry["filename"], hint=own_words(stem_of(path)))
        for number, region in enumerate(_values(entry["regions"]), 1):
            annotation.add(f"region {number} of {entry['filename']}", _shapes, region, key, options)
        if of_photo:
            annotation.add_classes(entry["filename"], _chosen(entry.get("file_attributes", {}).get(of_photo), options))
        if regions or annotation.shapes or annotation.faults:
            yield from source.by_name(annotation)


def _class_attribute(attributes: list[dict[str, Any]]) -> str | None:
    """Users name their attributes freely."""
    used = {columns.key_of(key): key for each in attributes for key, value in each.items() if _chosen(value, {})}
    used = {short: key for short, key in used.items() if short not in columns.SCORE}
    if (key := columns.first_of(used, _CLASS)) is None and len(used) > 1:
        raise ValueError(f"the class could be in any of the attributes {listed(used.values())}. Call that one `class`")
    return key or next(iter(used.values()), None)


def _chosen(value: Any, options: dict[str, str]) -> list[str]:
    """Check boxes give a map."""
    names = [name for name, on in value.items() if on] if isinstance(value, dict) else ["" if value is None else value]
    names = [str(name).strip() for name in names]
    return [(name.isdecimal() and options.get(name)) or name for name in names if name]


def _shapes(region: dict[str, Any], key: str | None, options: dict[str, str]) -> list[Shape]:
    said = region.get("region_attributes") or {}
    shape = _shape(region["shape_attributes"])._replace(score=score_of(*map(said.get, columns.SCORE)))
    if key is None:
        return [shape]
    return [shape._replace(label=label_of(name)) for name in _chosen(said.get(key), options) or [""]]


def _shape(given: dict[str, Any]) -> Shape:
    match given["name"]:
        case "rect":
            x, y, width, height = box_of(map(given.get, ("x", "y", "width", "height")))
            return Shape("", (x, y, x + width, y + height))
        case "circle":
            return shapes.ellipse("", *box_of(map(given.get, ("cx", "cy", "r", "r"))))
        case "ellipse":
            return shapes.ellipse(
                "", *box_of(map(given.get, ("cx", "cy", "rx", "ry"))), numbers([given.get("theta", 0)])[0]
            )
        case "polygon" | "polyline":
            return shapes.polygon(
                "", chain.from_iterable(zip(given["all_points_x"], given["all_points_y"], strict=True))
            )
        case "point":
            return shapes.mark("", [given["cx"], given["cy"]])
        case kind:
            raise ValueError(f"the shape {kind!r} is not known")
