"""VIA, the VGG Image Annotator: its JSON export or its project file, with each region in pixels."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from leafdata.formats.source import columns, shapes
from leafdata.formats.source.annotations import Annotation, Shape, box_of, label_of, numbers, score_of
from leafdata.formats.source.context import SourceContext
from leafdata.formats.source.paths import own_words, stem_of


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
    key = _class_attribute([region.get("region_attributes") or {} for region in regions], source.class_column)
    of_photo = (
        None
        if regions
        else _class_attribute([entry.get("file_attributes") or {} for entry in entries], source.class_column)
    )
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


def _class_attribute(attributes: list[dict[str, Any]], wanted: str | None) -> str | None:
    """Users name their attributes freely."""
    keys = dict.fromkeys(key for each in attributes for key in each if columns.key_of(key) not in columns.SCORE)
    cells = {key: [";".join(_chosen(each.get(key), {})) for each in attributes] for key in keys}
    used = {key: values for key, values in cells.items() if set(values) - {"", "not_defined"}}
    named = columns.class_among(used, wanted, "name", "names", "type", "object")
    return named or columns.class_among(used, None, *map(columns.key_of, used))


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
