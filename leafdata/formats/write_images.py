"""What the writers of all formats share: picture files that any tool reads as we do."""

import json
import posixpath
import shutil
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from leafdata.core.dataset import Dataset, rows
from leafdata.core.files import safe_stem
from leafdata.core.parallel import in_threads
from leafdata.formats.source.paths import fold

_LOSSY = (".jpg", ".jpeg", ".jpe", ".jfif", ".heic")


def write_pictures(dataset: Dataset, folder: Path) -> dict[str, str]:
    """Copy the pictures into one folder, and return the file name of each image id.

    A picture keeps the stem of its `name` unless another has the same. One that is not `plain` is saved upright in RGB.
    """
    records = rows(dataset.images.reset_index(names="id")[["id", "path", "plain"]])
    for record, name in zip(records, exported_names(dataset), strict=True):
        record["target"] = folder / name
    folder.mkdir(parents=True)
    return dict(in_threads(_write_picture, records))


def exported_names(dataset: Dataset) -> list[str]:
    suffixes = (".jpg" if path.lower().endswith(_LOSSY) else ".png" for path in dataset.images["path"])
    return [stem + suffix for stem, suffix in zip(picture_stems(dataset), suffixes, strict=True)]


def picture_stems(dataset: Dataset) -> list[str]:
    return distinct_stems(dataset.images["name"].tolist(), dataset.images.index.tolist())


def distinct_stems(names: list[str], ids: list[str]) -> list[str]:
    """A safe stem for each file name, followed by its id where two would be one on some system."""
    stems = [safe_stem(posixpath.splitext(posixpath.basename(name))[0]) for name in names]
    uses = Counter(map(fold, stems))
    return [stem if uses[fold(stem)] == 1 else f"{stem}-{tag}" for stem, tag in zip(stems, ids, strict=True)]


def _write_picture(record: dict[str, Any]) -> tuple[str, str]:
    target: Path = record["target"]
    if record["plain"]:
        shutil.copyfile(record["path"], target)
    else:
        from leafdata.core import images  # `score` reads COCO and YOLO files without any picture library

        target.write_bytes(images.encode(images.load(Path(record["path"])), target.suffix))
    return record["id"], target.name


def outline_of(box: Mapping[str, Any]) -> list[float]:
    """The box's outline, or else its four corners."""
    left, top, right, bottom = box["x1"], box["y1"], box["x2"], box["y2"]
    return list(json.loads(box["outline"])) if box["outline"] else [left, top, right, top, right, bottom, left, bottom]
