"""YOLO text labels: a file for each image, a row for each box or polygon, in shares of the image's sides.

`read` serves `ingest`, and forgives a fault by setting its photo aside. `read_predictions` serves `score`, and forgives
none.
"""

import functools
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from leafdata.core import boxes, limits
from leafdata.core.boxes import CORNERS, Floats
from leafdata.core.classes import class_key
from leafdata.core.dataset import Dataset
from leafdata.core.errors import LeafdataError
from leafdata.core.text import read_text
from leafdata.core.words import listed
from leafdata.formats.source.annotations import Annotation, Shape, label_of, numbers
from leafdata.formats.source.context import SourceContext, attached
from leafdata.formats.source.files import UnreadableFileError
from leafdata.formats.source.truth_ids import TruthIds, looked_up
from leafdata.formats.write_images import outline_of, write_pictures

_CLASS_LIST = re.compile(r"(^|/)(_?classes\.txt|labels\.txt|[^/]*\.(names|labels))$", re.IGNORECASE)
_STARTS_LIKE_A_ROW = re.compile(rb"(\xef\xbb\xbf)?\s*\d+(\.0*)?(\s+[-\d.eE]+){4}")


def parse_row(row: str, where: str = "") -> Shape:
    """One row, with its class id still standing in for the label."""
    class_id, *values = numbers(row.split())
    if class_id < 0 or not class_id.is_integer():
        raise ValueError(f"{class_id:g} is not a class id")
    if len(values) == 4:
        x, y, width, height = values
        return Shape(str(int(class_id)), boxes.from_centre(x=x, y=y, width=width, height=height), where)
    if len(values) >= 6 and len(values) % 2 == 0:
        return Shape(str(int(class_id)), boxes.around(tuple(values)), where, tuple(values))
    raise ValueError(f"{len(values)} numbers after the class are neither a box nor a polygon")


def read(source: SourceContext) -> Iterator[Annotation]:
    paths_in = defaultdict(list)
    for path in source.files(".txt"):
        paths_in[posixpath.dirname(path)].append(path)
    class_lists = functools.cache(lambda: _class_lists(source))  # other formats' sources may hold any text files
    for folder, paths in paths_in.items():
        origin, names, unnamed = "", None, dict[str, str]()
        for annotation, images in _parse_files(source, paths):
            if annotation.shapes and names is None:
                origin, names = _names_for(source, class_lists, folder)
            for index, shape in enumerate(annotation.shapes):
                if names and shape.label in names:
                    annotation.shapes[index] = shape._replace(label=names[shape.label])
                else:
                    unnamed.setdefault(shape.label, annotation.file)
            yield from attached(annotation, images)
        if unnamed:
            raise _unnamed_ids(source, unnamed, origin, len(names or ()))


def _parse_files(source: SourceContext, paths: list[str]) -> Iterator[tuple[Annotation, list[str]]]:
    for path in paths:
        images = source.finder.for_label_file(path)
        if images or _is_label_file(source, path):
            yield _parse_file(source, path), images


def _is_label_file(source: SourceContext, path: str) -> bool:
    try:
        return not _CLASS_LIST.search(path) and bool(_STARTS_LIKE_A_ROW.match(source.tree.read(path, 2**20)))
    except UnreadableFileError:
        return False


def _parse_file(source: SourceContext, path: str) -> Annotation:
    annotation = Annotation(None, path, "YOLO", in_fractions=True)
    try:
        rows = source.tree.text(path).splitlines()
    except UnreadableFileError as error:
        annotation.add_fault("", error)
        return annotation
    for number, row in enumerate(rows, 1):
        if row.strip():
            try:
                annotation.shapes.append(parse_row(row, f"line {number}"))
            except ValueError as error:
                annotation.add_fault(f"line {number}", error)
    return annotation


def _unnamed_ids(source: SourceContext, first_use: dict[str, str], origin: str, named: int) -> LeafdataError:
    lack = f"{origin} names only {named}" if named else f"{origin} is empty" if origin else "no list names the classes"
    ids = f"{'ids' if len(first_use) > 1 else 'id'} {listed(sorted(first_use, key=int), 20)}"
    return LeafdataError(
        f"{source.tree.root / next(iter(first_use.values()))}: the labels here use class {ids}, but {lack}. "
        "Give every name in order, from id 0: --classes first,second,..."
    )


def _numbered(names: list[str]) -> dict[str, str]:
    return {str(index): name for index, name in enumerate(names) if name}


def _class_lists(source: SourceContext) -> dict[str, dict[str, str]]:
    def text_and_origin(path: str) -> tuple[str, Path]:
        return source.tree.vital_text(path, limits.LABEL_FILE_BYTES), source.tree.root / path

    plain = filter(_CLASS_LIST.search, source.files(".txt", ".names", ".labels"))
    lists = {path: _numbered(parse_class_list(*text_and_origin(path))) for path in plain}
    in_yaml = {path: _yaml_names(*text_and_origin(path)) for path in source.files(".yaml", ".yml")}
    return lists | {path: names for path, names in in_yaml.items() if names is not None}


def parse_class_list(text: str, path: Path) -> list[str]:
    """A name to a line."""
    try:
        return [label_of(line) for line in text.splitlines() if line.strip()]
    except ValueError as error:
        raise LeafdataError(f"{path} is not a list of class names. Mend it, or pass --encoding.") from error


def yaml_entry(text: str, key: str) -> Any:
    """The value of one key, or None. The file as a whole may be no YAML, as with "D:\\Users" in quotes."""
    block = re.search(
        rf"^['\"]?{key}['\"]?[ \t]*:.*(\n([ \t#\]}}'\"-].*|$))*", "\n".join(text.splitlines()), re.MULTILINE
    )
    # This loader keeps a class called `no` as text.
    return dict(yaml.load(block[0].expandtabs(), yaml.BaseLoader)).get(key) if block else None


def _yaml_names(text: str, path: Path) -> dict[str, str] | None:
    try:
        if (names := yaml_entry(text, "names")) is None:
            return None
        if names and isinstance(names, str):
            raise ValueError("it is neither a list nor a map")
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        by_id = {int(index): label_of(name) for index, name in pairs}
        if max(by_id, default=0) >= limits.CLASS_IDS:
            raise ValueError(f"an id is past the limit of {limits.CLASS_IDS:,} classes")
        return {str(index): name for index, name in by_id.items()}
    except (yaml.YAMLError, ValueError, TypeError, KeyError, RecursionError) as error:
        cause = getattr(error, "problem", None) or error
        raise LeafdataError(f"{path}: `names` cannot be read ({cause}). Mend it, or pass --classes.") from error


def class_order(folder: Path, encoding: str | None) -> list[str] | None:
    """The classes by id, from a list in this folder or, as beside an export's `test/`, in the one above."""
    for place in (folder, folder.resolve().parent):
        for path in sorted(place.iterdir()) if place.is_dir() else ():
            if _CLASS_LIST.search(path.name):
                return parse_class_list(read_text(path, encoding), path)
            if path.suffix in (".yaml", ".yml") and (names := _yaml_names(read_text(path, encoding), path)):
                return [names.get(str(number), "") for number in range(max(map(int, names)) + 1)]
    return None


def _names_for(
    source: SourceContext, class_lists: Callable[[], dict[str, dict[str, str]]], folder: str
) -> tuple[str, dict[str, str]]:
    """The class list nearest to a folder of labels, and where it comes from."""
    lists = {} if source.class_list else class_lists()
    if not lists and (given := source.class_list or source.spare_class_list):
        source.used_class_list = True
        return "--classes", _numbered(given)
    above = [path for path in lists if f"{folder}/".startswith(posixpath.join(posixpath.dirname(path), ""))]
    depth = max((path.count("/") for path in above), default=0)
    rivals = [path for path in above if path.count("/") == depth] or list(lists)
    for other in rivals[1:]:
        if lists[other] != lists[rivals[0]]:
            raise LeafdataError(
                f"{source.tree.root}: {rivals[0]} and {other} list different classes. "
                "Give the right list with --classes."
            )
    source.consulted.update(rivals)
    return (rivals[0], lists[rivals[0]]) if rivals else ("", {})


def read_predictions(folder: Path, ids: TruthIds, encoding: str | None) -> pd.DataFrame:
    """For `score`: a folder of files with a score at the end of each row."""
    folder = folder / "labels" if (folder / "labels").is_dir() else folder
    entries = [path for path in sorted(folder.iterdir()) if not path.name.startswith(".")]
    files = [path for path in entries if path.suffix.lower() == ".txt" and path.name != "classes.txt"]
    if entries and not files:
        raise LeafdataError(f"{folder} holds no YOLO text files. Name their folder, or a COCO results file.")
    images = ids.images_named((path.stem for path in files), folder)
    classes = _own_order(folder / "classes.txt", ids, encoding)
    found = [_scored_rows(path, classes, encoding) for path in files]
    rows, images = np.concatenate([np.zeros((0, 6)), *found]), images.repeat(list(map(len, found)))
    sides = ids.images[["width", "height"] * 2].to_numpy(np.float64)[images]
    if not (sides > 0).all():
        raise LeafdataError(f"{folder} is in shares of each picture's sides, and the truth does not give their sizes.")
    centre, half = rows[:, 1:3], rows[:, 3:5] / 2
    return pd.DataFrame(np.c_[centre - half, centre + half] * sides, columns=CORNERS).assign(
        image_id=ids.images.index[images], score=rows[:, 5], **{"class": pd.Index(classes)[rows[:, 0].astype(int)]}
    )


def _own_order(file: Path, ids: TruthIds, encoding: str | None) -> Sequence[str]:
    """A class list beside the predictions outranks the truth's."""
    if not file.exists():
        return ids.classes
    names = parse_class_list(read_text(file, encoding), file)
    positions = {class_key(name): position for position, name in enumerate(ids.classes)}
    return [ids.classes[at] for at in looked_up(names, lambda name: positions.get(class_key(name)), file, "class")]


def _scored_rows(path: Path, classes: Sequence[str], encoding: str | None) -> Floats:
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


def write(parts: Mapping[str, Dataset], out: Path) -> None:
    """`data.yaml`, and `images/` and `labels/` for each part. A crowd has no YOLO form and is left out."""
    classes = next(iter(parts.values())).classes
    class_id = {name: index for index, name in enumerate(classes)}
    for part, dataset in parts.items():
        names = write_pictures(dataset, out / part / "images")
        (out / part / "labels").mkdir()
        for image, image_boxes in dataset.records():
            size = image["width"], image["height"]
            image_boxes = [box for box in image_boxes if not box["crowd"]]
            # Ultralytics reads a whole file as polygons if one row is.
            polygons = any(box["outline"] for box in image_boxes)
            rows = [
                _row(class_id[box["class"]], outline_of(box) if polygons else _centred(box), size)
                for box in image_boxes
            ]
            (out / part / "labels" / names[image["id"]]).with_suffix(".txt").write_bytes("".join(rows).encode())
    description = {part: f"{part}/images" for part in parts} | {"names": dict(enumerate(classes))}
    (out / "data.yaml").write_bytes(yaml.safe_dump(description, allow_unicode=True, sort_keys=False).encode())


def _centred(box: Mapping[str, float]) -> list[float]:
    return [(box["x1"] + box["x2"]) / 2, (box["y1"] + box["y2"]) / 2, box["x2"] - box["x1"], box["y2"] - box["y1"]]


def _row(class_id: int, values: list[float], size: tuple[int, int]) -> str:
    return " ".join([str(class_id), *(f"{value / size[index % 2]:.10g}" for index, value in enumerate(values))]) + "\n"
