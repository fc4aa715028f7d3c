"""Fills a job's folder. The model is handed only a tree that leafdata made, and no label of the test part."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from leafdata.core.boxes import CORNERS
from leafdata.core.dataset import Dataset
from leafdata.core.files import write_bytes, write_json
from leafdata.formats import yolo
from leafdata.formats.write_images import write_pictures
from leafdata.study.jobs.plan import Job
from leafdata.workspace.image_cache import at_size


@contextmanager
def staged(job: Job, cache: Path) -> Iterator[None]:
    folder = job.folder

    def clear() -> None:
        for tree in (folder.data, folder.to_predict):
            shutil.rmtree(tree, ignore_errors=True)

    def prepared(dataset: Dataset) -> Dataset:
        return _named_by_content(at_size(dataset, job.spec.settings.imgsz, cache))

    clear()
    try:
        write_bytes(folder.spec, job.spec.model_dump_json(indent=2).encode())
        if not folder.receipt.exists():
            write_json(folder.seen, job.seen)
            parts = {part: prepared(job.parts[part]) for part in ("train", "val")}
            yolo.write(parts, folder.data)
            write_json(folder.val_truth, _truth(parts["val"]))
        write_pictures(prepared(job.to_predict), folder.to_predict)
        yield
    finally:
        clear()


def _truth(dataset: Dataset) -> object:
    boxes = dataset.boxes.assign(
        image_id=dataset.boxes["image_id"].map(dataset.images["name"]),
        **{"class": dataset.boxes["class"].map(dataset.classes.index)},
    )
    return boxes[["image_id", "class", *CORNERS, "difficult", "crowd"]].to_dict("list")


def _named_by_content(dataset: Dataset) -> Dataset:
    """So that the order in which a model meets the photos does not depend on what the user called them."""
    return replace(dataset, images=dataset.images.assign(name=picture_names(dataset)))


def picture_names(dataset: Dataset) -> list[str]:
    return [sha256[:20] for sha256 in dataset.images["sha256"]]
