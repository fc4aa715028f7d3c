"""COCO's truth and results for `score`, which must take millions of boxes quickly and can forgive no fault."""

import json
import re
from collections.abc import Mapping, Sequence
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from leafdata.core import limits
from leafdata.core.boxes import CORNERS
from leafdata.core.errors import LeafdataError
from leafdata.core.text import decode, read_bytes
from leafdata.core.words import listed
from leafdata.formats import coco
from leafdata.formats.source.annotations import MALFORMED, cause_of
from leafdata.formats.source.files import glance
from leafdata.formats.source.truth_ids import TruthIds, looked_up


class _Box(msgspec.Struct, gc=False):
    """What COCO's annotations and its results share."""

    image_id: int | str
    category_id: int
    bbox: tuple[float, float, float, float]


class _Detection(_Box, gc=False):
    score: float
    file_name: str = ""  # Ultralytics adds it, and its `image_id` is then no COCO id
    category_name: str = ""  # SAHI adds it


class _Image(msgspec.Struct):
    id: int | str
    file_name: str = ""
    width: float | None = None
    height: float | None = None


class _Category(msgspec.Struct):
    id: int
    name: str | int | None = None
    supercategory: str | None = None


class _Results(msgspec.Struct):
    annotations: list[_Detection]
    images: list[_Image] = []
    categories: list[_Category] = []


class _TrueBox(_Box, gc=False):
    area: float | None = None
    iscrowd: int | bool | None = 0
    difficult: int | bool | None = 0
    attributes: Any = None
    segmentation: msgspec.Raw = msgspec.Raw(b"[]")  # parsed only where it tells what the box means


class _Truth(msgspec.Struct):
    images: list[_Image]
    annotations: list[_TrueBox]
    categories: list[_Category]


def read_truth(path: Path, encoding: str | None) -> tuple[pd.DataFrame, TruthIds]:
    """The boxes stay exactly as given, as pycocotools takes them, but for those that CVAT means otherwise."""
    document = _parsed(path, _Truth, "a COCO dataset", encoding)
    try:
        _as_meant(document.annotations)
    except MALFORMED as error:
        raise LeafdataError(f"{path} is not a COCO dataset: {cause_of(error)}.") from error
    in_order = sorted(document.images, key=lambda image: (isinstance(image.id, str), image.id))
    images = pd.DataFrame(map(msgspec.structs.astuple, in_order), columns=["coco_id", "file_name", "width", "height"])
    positions = {str(image.id): position for position, image in enumerate(in_order)}
    for kind, entries in (("images", in_order), ("categories", document.categories)):
        if (ids := pd.Index([str(entry.id) for entry in entries])).has_duplicates:
            raise LeafdataError(f"{path}: two {kind} have the id {ids[ids.duplicated()][0]}.")
    # Roboflow lists the project itself as a first category, which is no class.
    used, parents = (
        {box.category_id for box in document.annotations},
        {each.supercategory for each in document.categories if each.supercategory != each.name},
    )
    categories = {each.id: str(each.name or each.id) for each in sorted(document.categories, key=attrgetter("id"))}
    categories = {number: name for number, name in categories.items() if number in used or name not in parents}
    table = _boxes_table(document.annotations, categories, path)
    stated = pd.DataFrame(
        map(attrgetter("area", "iscrowd", "difficult"), document.annotations), columns=range(3), dtype=float
    )
    truth = table.assign(
        image_id=looked_up((str(box.image_id) for box in document.annotations), positions.get, path, "image id"),
        size=stated[0].fillna(table["width"] * table["height"]),
        crowd=stated[1] > 0,
        difficult=stated[2] > 0,
    )
    return truth, TruthIds(images, categories, list(categories.values()))


def _as_meant(entries: list[_TrueBox]) -> None:
    all_crowds = all(entry.iscrowd for entry in entries)
    for entry in (entry for entry in entries if entry.attributes or entry.iscrowd):
        given = msgspec.structs.asdict(entry) | {"segmentation": msgspec.json.decode(entry.segmentation)}
        entry.iscrowd = coco.is_crowd(given, all_crowds)
        if coco.turn_of(given):
            x1, y1, x2, y2 = coco.geometry_of(given).box
            entry.bbox, entry.area = (x1, y1, x2 - x1, y2 - y1), None


def read_predictions(path: Path, ids: TruthIds, encoding: str | None) -> pd.DataFrame:
    """A results file. Where it has its own tables of images or categories, its ids are those."""
    parsed = _parsed(path, list[_Detection] | _Results, "a COCO results file", encoding)  # type: ignore[arg-type]
    results = parsed if isinstance(parsed, _Results) else _Results(parsed)
    if not results.categories and all(map(attrgetter("category_name"), results.annotations)):
        pairs = set(map(attrgetter("category_id", "category_name"), results.annotations))
        results.categories = [_Category(*pair) for pair in pairs if not pair[1].isdecimal()]
    if not ids.categories and not results.categories and results.annotations:
        raise ids.lacks_order(path)
    entries, used = results.annotations, set(map(attrgetter("category_id"), results.annotations))
    own_names = {each.id: str(each.name) for each in results.categories if each.name is not None and each.id in used}
    categories = dict(zip(own_names, ids.classes_named(own_names.values(), path), strict=True)) or ids.categories
    named = results.images if ids.images["file_name"].any() else []
    if files := {str(image.id): image for image in named if image.file_name}:
        order = {number: position for position, number in enumerate(files)}
        own = looked_up((str(each.image_id) for each in entries), order.get, path, "image id", whose="its own images")
        images = ids.images_named(np.array([image.file_name for image in files.values()], object)[own], path)
    elif all(map(attrgetter("file_name"), entries)):
        images = ids.images_named(map(attrgetter("file_name"), entries), path)
    else:
        images = ids.images_numbered(map(attrgetter("image_id"), entries), path)
    scores = np.fromiter(map(attrgetter("score"), entries), np.float64, len(entries))
    if not np.isfinite(scores).all():
        raise LeafdataError(f"{path}: the score of entry {np.argmin(np.isfinite(scores)) + 1} is not a number.")
    table = _boxes_table(entries, categories, path).assign(image_id=ids.images.index[images], score=scores)
    if files:  # the model may have been given smaller copies
        stated = np.array([(image.width, image.height) for image in files.values()], float)
        with np.errstate(all="ignore"):
            scale = ids.images[["width", "height"]].to_numpy(np.float64)[images] / stated[own]
        table[[*CORNERS, "width", "height"]] *= np.tile(np.where(np.isfinite(scale) & (scale > 0), scale, 1), 3)
    return table


def has_key(path: Path, pattern: str) -> bool:
    """In the start of a JSON file, which tells its format without its being parsed."""
    with path.open("rb") as file:
        return bool(re.search(rf'"({pattern})"\s*:', glance(file.read(2**18))))


def _parsed[Parsed](path: Path, kind: type[Parsed], what: str, encoding: str | None) -> Parsed:
    data = read_bytes(path, limits.PREDICTIONS_FILE_BYTES)
    text = decode(data, encoding or json.detect_encoding(data), path)
    try:
        if '"bbox"' not in text and ('"poly"' in text or '"segmentation"' in text):
            return msgspec.convert(json.loads(text, object_hook=_with_box), kind, strict=False)
        return msgspec.json.decode(text, type=kind, strict=False)
    except (msgspec.MsgspecError, RecursionError, *MALFORMED) as error:
        raise LeafdataError(f"{path} is not {what}: {cause_of(error)}.") from error


def _with_box(entry: dict[str, Any]) -> dict[str, Any]:
    """A segmenter gives only masks, and Ultralytics a turned box as `poly`."""
    if "image_id" in entry:
        x1, y1, x2, y2 = coco.geometry_of({"segmentation": entry.pop("segmentation", None) or [entry["poly"]]}).box
        entry["bbox"] = [x1, y1, x2 - x1, y2 - y1]
    return entry


def _boxes_table(entries: Sequence[_Box], categories: Mapping[int, str], path: Path) -> pd.DataFrame:
    """`class`, corners, and the `width` and `height` as they were given."""
    names = list(dict.fromkeys(categories.values()))
    codes = {number: names.index(name) for number, name in categories.items()}
    known = f" The truth has {listed((f'{number} ({name})' for number, name in categories.items()), 8)}."
    classes = looked_up(map(attrgetter("category_id"), entries), codes.get, path, "category id", known)
    given = np.fromiter(chain.from_iterable(map(attrgetter("bbox"), entries)), np.float64).reshape(-1, 4)
    if len(bad := np.flatnonzero(~np.isfinite(given).all(1) | (given[:, 2:] < 0).any(1))):
        raise LeafdataError(f"{path}: box {bad[0] + 1} is {given[bad[0]].tolist()}, which is not x, y, width, height.")
    table = pd.DataFrame(
        np.c_[given[:, :2], given[:, :2] + given[:, 2:], given[:, 2:]], columns=[*CORNERS, "width", "height"]
    )
    return table.assign(**{"class": pd.Categorical.from_codes(classes, pd.Index(names))})
