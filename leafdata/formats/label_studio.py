"""Label Studio's JSON and JSON-MIN: a task for each image, with regions in percent of its sides."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import numpy as np

from leafdata.core import limits
from leafdata.core.boxes import Box
from leafdata.formats.source import shapes
from leafdata.formats.source.annotations import Annotation, Shape, box_of, label_of, numbers, score_of, stated_size
from leafdata.formats.source.context import SourceContext
from leafdata.formats.source.paths import IMAGE_SUFFIXES, suffix_of

type _Region = dict[str, Any]

_DRAWN = ("x", "points", "rle", "vertices", "imageDataURL")
_ANSWERS = ("annotations", "completions", "predictions")
_NOT_ANSWERS = re.compile(r"id|annotat(or|ion_id)|(cre|upd)ated_at|lead_time|agreement")


def recognises(document: Any) -> bool:
    first = next(iter(document), None) if isinstance(document, list) else document
    if not isinstance(first, dict):
        return False
    is_full = isinstance(first.get("data"), dict) and not first.keys().isdisjoint(_ANSWERS)
    return is_full or {"annotation_id", "annotator"} <= first.keys() or {"task", "result"} <= first.keys()


def read(source: SourceContext, path: str, document: Any) -> Iterator[Annotation]:
    """Each person's answer is a version of its own. A task that nobody has answered labels nothing."""
    for task in document if isinstance(document, list) else [document]:
        if "result" in task:  # one answer, as a storage is sent it
            task = {"data": task["task"]["data"], "annotations": [task]}
        name = _photo_name(task.get("data", task))
        for regions in _answers(task, source.are_predictions) if "data" in task else _short_answer(task):
            yield from source.by_name(_annotation(path, name, regions))


def _photo_name(data: dict[str, Any]) -> str:
    for address in (value for value in (data.get("image"), *data.values()) if isinstance(value, str)):
        parts = urlsplit(address) if "://" in address or address.startswith("/data/") else None
        name = address if parts is None else parse_qs(parts.query).get("d", [unquote(parts.path)])[0]
        if suffix_of(name) in IMAGE_SUFFIXES:
            return name
    raise ValueError("a task names no photo")


def _answers(task: dict[str, Any], are_predictions: bool) -> Iterator[list[_Region]]:
    given = (
        task.get("predictions") or [] if are_predictions else task.get("annotations") or task.get("completions") or []
    )
    given = [each for each in given if not each.get("was_cancelled") and not each.get("skipped")]
    for answer in [each for each in given if each.get("ground_truth")] or given:
        # A shape and its class are two results under one id, where the project has a tag for each.
        regions = defaultdict[object, _Region](dict)
        for number, result in enumerate(answer["result"]):
            size = {key: value for key, value in result.items() if key.startswith("original_")}
            score = score_of(result.get("score"), result.get("value", {}).get("score"), answer.get("score"))
            region = regions[result.get("id") or number]
            region |= size | result.get("value", {}) | {"score": region.get("score", score)}
        yield list(regions.values())


def _short_answer(task: dict[str, Any]) -> Iterator[list[_Region]]:
    """JSON-MIN has each tag's regions under its name, and a choice as bare text."""
    if task["annotation_id"] not in (None, ""):
        given = {key: value for key, value in task.items() if not _NOT_ANSWERS.fullmatch(key)}
        entries = (each for value in given.values() for each in (value if isinstance(value, list) else [value]))
        regions = defaultdict[object, _Region](dict)
        for number, entry in enumerate(entries):
            if isinstance(entry, dict):
                regions[str([entry.get(key) for key in ("y", "width", *_DRAWN)]) if _is_drawn(entry) else number] |= (
                    entry
                )
        choices = [given[key] for key in given if key.lower() in ("choice", "choices", "label", "class")]
        yield [*regions.values(), *({"choices": [each]} for each in choices if each and isinstance(each, str))]


def _is_drawn(region: _Region) -> bool:
    return not region.keys().isdisjoint(_DRAWN)


def _annotation(path: str, name: str, regions: list[_Region]) -> Annotation:
    drawn = list(filter(_is_drawn, regions))
    size = next((stated_size(each.get("original_width"), each.get("original_height")) for each in drawn), None)
    annotation = Annotation(None, path, "Label Studio", in_fractions=size is None, stated_size=size, wanted=name)
    for number, region in enumerate(drawn, 1):
        annotation.add(f"region {number} of {name}", _shapes, region, size)
    annotation.add_classes(name, [label for region in regions for label in _labels(region)])
    return annotation


def _labels(region: _Region) -> list[Any]:
    named = [label for key, value in region.items() if key.endswith("labels") for label in value]
    return named or region.get("choices") or [branch[-1] for branch in region.get("taxonomy", ())]


def _shapes(region: _Region, size: tuple[float, float] | None) -> list[Shape]:
    found, labels = _geometry(region, size), [label_of(label) for label in _labels(region)] or [""]
    return [shape._replace(label=label, score=score_of(region.get("score"))) for shape in found for label in labels]


def _geometry(region: _Region, size: tuple[float, float] | None) -> list[Shape]:
    def scaled(values: Any) -> tuple[float, ...]:
        return tuple(value / 100 * (size or (1, 1))[index % 2] for index, value in enumerate(numbers(values)))

    radians = math.radians(numbers([region.get("rotation") or 0])[0])
    if size is None and (radians or "rle" in region):
        raise ValueError("the photo's size is missing")
    if "rle" in region and size:
        return [Shape("", box) for box in _brushed(bytes(region["rle"]), int(size[0]), int(size[1]))]
    if "points" in region:
        return [shapes.polygon("", scaled(value for point in region["points"] for value in point))]
    if "vertices" in region:
        return [shapes.polygon("", scaled(point[axis] for point in region["vertices"] for axis in "xy"))]
    if "radiusX" in region:
        return [shapes.ellipse("", *box_of(scaled(map(region.get, ("x", "y", "radiusX", "radiusY")))), radians)]
    if "height" in region:
        x, y, width, height = scaled(map(region.get, ("x", "y", "width", "height")))
        return [shapes.turned("", (x, y, x + width, y + height), radians, pivot=(x, y))]
    if "x" in region:
        return [shapes.mark("", scaled([region["x"], region["y"]]))]
    raise ValueError("this kind of region is not known")


def _brushed(packed: bytes, width: int, height: int) -> list[Box]:
    """A box for each patch, since one brush often paints every lesion of a leaf.

    The bits give the number of RGBA values, the size of one, and four sizes for a length. Each block then gives
    whether it repeats one value, which of those sizes its length has, that length less one, and its values.
    """
    limits.require_few_pixels(width * height)
    bits, at = f"{int.from_bytes(packed):0{8 * len(packed)}b}", 0

    def take(size: int) -> int:
        nonlocal at
        if (at := at + size) > len(bits):
            raise ValueError("the brush mask is cut off")
        return int(bits[at - size : at], 2)

    if (total := take(32)) != 4 * width * height:
        raise ValueError("the brush mask is for a photo of another size")
    word, lengths, mask, done = take(5) + 1, [take(4) + 1 for _ in range(4)], np.zeros(width * height, bool), 0
    while done < total:
        repeats, length = take(1), take(lengths[take(2)]) + 1
        for run in [length] if repeats else [1] * length:
            if take(word) > 127:
                mask[done // 4 : (done + run) // 4] = True  # the pixels whose alpha is in the run
            done += run
    return shapes.regions_of(mask.reshape(height, width))
