"""CreateML: JSON for one image or many, with centres and sizes in pixels."""

from collections.abc import Iterator
from typing import Any

from leafdata.core import boxes
from leafdata.formats.source.annotations import Annotation, Shape, box_of, label_of
from leafdata.formats.source.context import SourceContext, attached


def recognises(document: object) -> bool:
    first = document[0] if isinstance(document, list) and document else None
    return isinstance(first, dict) and {"image", "annotations"} <= first.keys()


def read(source: SourceContext, path: str, document: list[dict[str, Any]]) -> Iterator[Annotation]:
    for entry in document:
        annotation = Annotation(None, path, "CreateML", wanted=entry["image"])
        for number, item in enumerate(entry["annotations"], 1):
            where = f"box {number} of {entry['image']}"
            try:
                x, y, width, height = box_of(
                    item.get("coordinates", {}).get(key) for key in ("x", "y", "width", "height")
                )
                box = boxes.from_centre(x=x, y=y, width=width, height=height)
                annotation.shapes.append(Shape(label_of(item.get("label")), box, where))
            except ValueError as error:
                annotation.add_fault(where, error)
        by_own_name = source.finder.for_label_file(path, entry["image"]) if len(document) == 1 else []
        yield from attached(annotation, by_own_name or source.finder.for_name(entry["image"], path))
