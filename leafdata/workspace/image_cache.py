"""Smaller copies of the photos: at the training size for every model and fold, and as previews for pages."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from leafdata.core import images
from leafdata.core.boxes import CORNERS, corners
from leafdata.core.dataset import Dataset
from leafdata.core.files import write_bytes
from leafdata.core.own_files import OwnFiles
from leafdata.core.parallel import in_threads
from leafdata.core.progress import SILENT, Progress
from leafdata.workspace.store import stored_paths

SIDE = 384
_LARGE = 1500


def cache_file(cache: Path, name: str) -> Path:
    """The path of a file in the cache, recorded so that `clean` deletes it."""
    if not (path := cache / name).exists():
        OwnFiles.of_store(cache).claim([name])
    return path


def at_size(dataset: Dataset, side: int, cache: Path, progress: Progress = SILENT) -> Dataset:
    """The dataset with no picture longer than `side`, and its boxes scaled to match. Outlines are left out."""
    table = dataset.images
    sizes = [images.shrunk(size, side) for size in zip(table["width"], table["height"], strict=True)]
    width, height = np.array(sizes, int).reshape(-1, 2).T
    ready = table["plain"] & (table["width"] == width) & (table["height"] == height)
    paths = table["path"].where(ready, stored_paths(cache / f"resized-{side}", table["sha256"] + ".jpg"))
    missing = {target: source for source, target in zip(table["path"], paths, strict=True) if not Path(target).exists()}

    def resize(target: str) -> None:
        write_bytes(Path(target), images.encode(images.load(Path(missing[target]), side)))

    OwnFiles.of_store(cache).claim(Path(target).relative_to(cache).as_posix() for target in missing)
    list(in_threads(resize, list(missing), "Resizing", progress))
    owner = table.index.get_indexer(dataset.boxes["image_id"].to_numpy())  # type: ignore[arg-type]
    scale = np.column_stack([width / table["width"], height / table["height"]] * 2)[owner]
    boxes = dataset.boxes.assign(outline="")
    boxes[CORNERS] = corners(boxes) * scale
    return replace(dataset, images=table.assign(path=paths, plain=True, width=width, height=height), boxes=boxes)


def small_file(cache: Path, image: Mapping[str, Any]) -> Path:
    """A file that shows a stored image at `SIDE` or more: itself or, if it is large, its preview."""
    if max(image["width"], image["height"]) < _LARGE:
        return Path(image["path"])
    preview = cache / "previews" / f"{image['sha256']}.jpg"
    if not preview.exists():
        write_bytes(
            cache_file(cache, f"previews/{preview.name}"), images.encode(images.load(Path(image["path"]), SIDE))
        )
    return preview
