"""CreateML: JSON for one image or many, with centres and sizes in pixels."""

from collections.abc import Iterator
from typing import Any

from leafdata.core import boxes
from leafdata.formats.source.annotations import Annotation, Shape, box_of, label_of, score_of
from leafdata.formats.source.context import SourceContext, attached

_PHOTO, _BOXES = ("image", "imagefilename", "imageFilename", "imageFileName"), ("annotations", "annotation")


def recognises(document: Any) -> bool:
    first = document[0] if isinstance(document, list) and document else None
    if not isinstance(first, dict) or first.keys().isdisjoint(_PHOTO) or first.keys().isdisjoint(_BOXES):
        return False
    return isinstance(_either(first, _BOXES), list) and "annotation_id" not in first  # which Label Studio adds


def read(source: SourceContext, path: str, document: Any) -> Iterator[Annotation]:
    for entry in document:
        annotation = Annotation(None, path, "CreateML", wanted=(name := _either(entry, _PHOTO)))
        for number, item in enumerate(_either(entry, _BOXES), 1):
            annotation.add(f"box {number} of {name}", _shape, item)
        if len(document) == 1 and (photos := source.finder.for_label_file(path, name)):
            annotation.wanted = ""
            yield from attached(annotation, photos)
        else:
            yield from source.by_name(annotation)


def _either(entry: dict[str, Any], keys: tuple[str, ...]) -> Any:
    return entry[next((key for key in keys if key in entry), keys[0])]


def _shape(item: dict[str, Any]) -> Shape:
    x, y, width, height = box_of(item.get("coordinates", {}).get(key) for key in ("x", "y", "width", "height"))
    box = boxes.from_centre(x=x, y=y, width=width, height=height)
    return Shape(label_of(item.get("label")), box, score=score_of(item.get("confidence"), item.get("score")))
