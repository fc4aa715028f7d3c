"""Fills a job's folder. The model is handed only a tree that leafdata made, and no label of the test part."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from leafdata.core.boxes import CORNERS
from leafdata.core.dataset import Dataset
from leafdata.core.files import write_bytes, write_json
from leafdata.core.progress import SILENT, Progress
from leafdata.formats import yolo
from leafdata.formats.write_images import write_pictures
from leafdata.study.jobs.plan import Job
from leafdata.workspace.image_cache import at_size
from leafdata.workspace.tile_cache import with_tiles


@contextmanager
def staged(job: Job, cache: Path) -> Iterator[None]:
    folder = job.folder

    def clear() -> None:
        for tree in (folder.data, folder.to_predict):
            shutil.rmtree(tree, ignore_errors=True)

    def to_score(dataset: Dataset) -> Dataset:
        return _named_by_content(dataset if job.spec.tile else at_size(dataset, job.spec.settings.imgsz, cache))

    clear()
    try:
        write_bytes(folder.spec, job.spec.model_dump_json(indent=2).encode())
        if not folder.receipt.exists():
            write_json(folder.seen, job.seen)
            yolo.write({part: _named_by_content(to_learn(job, part, cache)) for part in ("train", "val")}, folder.data)
            write_json(folder.val_truth, _truth(val := to_score(job.parts["val"])))
            if job.spec.tile:
                write_pictures(val, folder.whole_val)
        write_pictures(to_score(job.to_predict), folder.to_predict)
        yield
    finally:
        clear()


def to_learn(job: Job, part: str, cache: Path, progress: Progress = SILENT) -> Dataset:
    """The pictures that a model is given of a part. Tiles are cut only now, so they stay with their photo."""
    dataset, side = job.parts[part], job.spec.settings.imgsz
    whole = at_size(dataset, side, cache, progress)
    return with_tiles(whole, dataset, job.spec.tile, side, cache, progress) if job.spec.tile else whole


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
