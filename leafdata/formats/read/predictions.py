"""Reads predictions made elsewhere: a COCO results file, or a folder of YOLO text files with a score on each row."""

import json
import posixpath
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leafdata.core import limits
from leafdata.core.boxes import CORNERS, Floats
from leafdata.core.classes import class_key
from leafdata.core.errors import LeafdataError
from leafdata.core.text import decode, read_bytes, read_text
from leafdata.core.words import listed
from leafdata.formats.source.annotations import numbers


@dataclass(frozen=True)
class Key:
    """What the ids in a predictions file may stand for.

    Attributes:
        images: `file_name`, `width` and `height`, and `coco_id` where the truth gave one. Its index is their id for us.
        categories: The class of each COCO category id.
        classes: The class of each YOLO class id.
        if_unknown: What to add to the message about an image that is not among these.
    """

    images: pd.DataFrame
    categories: Mapping[int, str]
    classes: Sequence[str]
    if_unknown: str = ""


class Box(msgspec.Struct, gc=False):
    """What COCO's annotations and its results share."""

    image_id: int | str
    category_id: int
    bbox: tuple[float, float, float, float]


class _Detection(Box, gc=False):
    score: float
    file_name: str = ""  # Ultralytics adds it, and its `image_id` is then no COCO id


class _Document(msgspec.Struct):
    annotations: list[_Detection]


def parse_json[Parsed](path: Path, kind: type[Parsed], what: str, encoding: str | None) -> Parsed:
    data = read_bytes(path, limits.PREDICTIONS_FILE_BYTES)
    try:
        return msgspec.json.decode(decode(data, encoding or json.detect_encoding(data), path), type=kind, strict=False)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise LeafdataError(f"{path} is not {what}: {error}.") from error


def read_predictions(path: Path, key: Key, encoding: str | None = None) -> pd.DataFrame:
    """`image_id`, `class`, corners in pixels and `score`. An id that the truth lacks is an error."""
    if not path.exists():
        raise LeafdataError(f"{path} does not exist.")
    return _read_yolo(path, key, encoding) if path.is_dir() else _read_coco(path, key, encoding)


def _read_coco(path: Path, key: Key, encoding: str | None) -> pd.DataFrame:
    parsed = parse_json(path, list[_Detection] | _Document, "a COCO results file", encoding)  # type: ignore[arg-type]
    entries = parsed.annotations if isinstance(parsed, _Document) else parsed
    finder = _Finder(key.images)
    if all(map(attrgetter("file_name"), entries)):
        images = looked_up(map(attrgetter("file_name"), entries), finder.by_name, path, "image", key.if_unknown)
    else:
        images = looked_up(map(attrgetter("image_id"), entries), finder.by_id, path, "image id", key.if_unknown)
    scores = np.fromiter(map(attrgetter("score"), entries), np.float64, len(entries))
    if not np.isfinite(scores).all():
        raise LeafdataError(f"{path}: the score of entry {np.argmin(np.isfinite(scores)) + 1} is not a number.")
    return coco_boxes(entries, key.categories, path).assign(image_id=key.images.index[images], score=scores)


def coco_boxes(entries: Sequence[Box], categories: Mapping[int, str], path: Path) -> pd.DataFrame:
    """`class`, corners, and the `width` and `height` as they were given."""
    names = list(dict.fromkeys(categories.values()))
    codes = {number: names.index(name) for number, name in categories.items()}
    known = f" The truth has {listed((f'{number} ({name})' for number, name in categories.items()), 8)}."
    classes = looked_up(map(attrgetter("category_id"), entries), codes.get, path, "category id", known)
    boxes = np.fromiter(chain.from_iterable(map(attrgetter("bbox"), entries)), np.float64).reshape(-1, 4)
    if len(bad := np.flatnonzero(~np.isfinite(boxes).all(1) | (boxes[:, 2:] < 0).any(1))):
        raise LeafdataError(f"{path}: box {bad[0] + 1} is {boxes[bad[0]].tolist()}, which is not x, y, width, height.")
    table = pd.DataFrame(
        np.c_[boxes[:, :2], boxes[:, :2] + boxes[:, 2:], boxes[:, 2:]], columns=[*CORNERS, "width", "height"]
    )
    return table.assign(**{"class": pd.Categorical.from_codes(classes, pd.Index(names))})


def looked_up(
    given: Iterable[Hashable], find: Callable[..., int | None], path: Path, kind: str, hint: str = ""
) -> NDArray[np.int64]:
    codes, distinct = pd.factorize(np.fromiter(given, object))
    found = [find(each) for each in distinct]
    if unknown := [each for each, position in zip(distinct, found, strict=True) if position is None]:
        raise LeafdataError(f"{path} has the {kind} {listed(unknown)}, which the truth lacks.{hint}")
    return np.array(found, np.int64)[codes]


class _Finder:
    """An image's position, by its COCO id or its file's name."""

    def __init__(self, images: pd.DataFrame) -> None:
        self._ids = {str(number): position for position, number in enumerate(images.get("coco_id", ()))}
        self._names = defaultdict(list)
        for position, name in enumerate(images["file_name"]):
            file = posixpath.basename(name.replace("\\", "/"))
            stem = posixpath.splitext(file)[0]
            for spelling in {file, stem, (stem.lstrip("0") or "0") if stem.isdecimal() else stem}:
                self._names[spelling].append(position)
        self._files = images["file_name"]

    def by_name(self, name: str) -> int | None:
        positions = self._names.get(posixpath.basename(name.replace("\\", "/")), [])
        if len(positions) > 1:
            raise LeafdataError(f"The predictions for {name} could be for {listed(self._files.iloc[positions])}.")
        return positions[0] if positions else None

    def by_id(self, given: int | str) -> int | None:
        if str(given) in self._ids or (self._ids and isinstance(given, int)):
            return self._ids.get(str(given))
        return self.by_name(str(given))


def _read_yolo(folder: Path, key: Key, encoding: str | None) -> pd.DataFrame:
    folder = folder / "labels" if (folder / "labels").is_dir() else folder
    entries = [path for path in sorted(folder.iterdir()) if not path.name.startswith(".")]
    files = [path for path in entries if path.suffix.lower() == ".txt" and path.name != "classes.txt"]
    if entries and not files:
        raise LeafdataError(f"{folder} holds no YOLO text files. Name their folder, or a COCO results file.")
    images = looked_up((path.stem for path in files), _Finder(key.images).by_name, folder, "image", key.if_unknown)
    classes = _own_order(folder / "classes.txt", key, encoding)
    found = [_yolo_rows(path, classes, encoding) for path in files]
    rows, images = np.concatenate([np.zeros((0, 6)), *found]), images.repeat(list(map(len, found)))
    sides = key.images[["width", "height"] * 2].to_numpy(np.float64)[images]
    if not (sides > 0).all():
        raise LeafdataError(f"{folder} is in shares of each picture's sides, and the truth does not give their sizes.")
    centre, half = rows[:, 1:3], rows[:, 3:5] / 2
    return pd.DataFrame(np.c_[centre - half, centre + half] * sides, columns=CORNERS).assign(
        image_id=key.images.index[images], score=rows[:, 5], **{"class": pd.Index(classes)[rows[:, 0].astype(int)]}
    )


def _own_order(file: Path, key: Key, encoding: str | None) -> Sequence[str]:
    """A class list beside the predictions outranks the truth's."""
    if not file.exists():
        return key.classes
    names = [line.strip() for line in read_text(file, encoding).splitlines() if line.strip()]
    positions = {class_key(name): position for position, name in enumerate(key.classes)}
    return [key.classes[at] for at in looked_up(names, lambda name: positions.get(class_key(name)), file, "class")]


def _yolo_rows(path: Path, classes: Sequence[str], encoding: str | None) -> Floats:
    lines = {
        number: line.split() for number, line in enumerate(read_text(path, encoding).splitlines(), 1) if line.strip()
    }
    try:
        rows = np.array(list(lines.values()), np.float64).reshape(len(lines), 6)
    except ValueError:
        rows = np.array([_row_or_nothing(words) for words in lines.values()])
    unread, unknown = ~np.isfinite(rows).all(1), ~np.isin(rows[:, 0], range(len(classes)))
    outside = (abs(rows[:, 1:] - 0.5) > 1.5).any(1) | (rows[:, 3:] < 0).any(1)
    faults = {
        "a row is class, centre x, centre y, width, height and score (Ultralytics: save_conf=True)": unread,
        "the box and the score are to lie between 0 and 1": outside,
        f"the truth has no such class id; its ids are 0 to {len(classes) - 1}": unknown,
    }
    for cause, faulty in faults.items():
        if faulty.any():
            raise LeafdataError(f"{path}, line {list(lines)[faulty.argmax()]}: {cause}.")
    return rows


def _row_or_nothing(words: list[str]) -> tuple[float, ...]:
    try:
        return numbers(words) if len(words) == 6 else (np.nan,) * 6
    except ValueError:
        return (np.nan,) * 6
