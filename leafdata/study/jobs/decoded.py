"""A study's pictures, decoded once into a file that all its jobs map.

It lies in the temporary folder, since the workspace may be on a slow, mounted drive.
"""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path

import numpy as np
import psutil

from leafdata.core import images
from leafdata.core.parallel import in_threads
from leafdata.core.progress import Progress
from leafdata.study.jobs.pictures import INDEX, PIXELS
from leafdata.study.jobs.plan import Job
from leafdata.study.jobs.staging import picture_names, to_learn
from leafdata.workspace.image_cache import at_size

_PREFIX = "leafdata-decoded-"


@contextmanager
def decoded_store(jobs: Sequence[Job], cache: Path, room: float, progress: Progress) -> Iterator[Path]:
    """Its folder. It takes as many pictures as fit in `room` bytes, and in half of the disk's free space."""
    _remove_abandoned()
    with tempfile.TemporaryDirectory(prefix=f"{_PREFIX}{os.getpid()}-", ignore_cleanup_errors=True) as name:
        folder, needed = Path(name), _needed(jobs, cache, progress)
        room, ends = min(room, shutil.disk_usage(folder).free / 2), np.cumsum([size for _, size in needed.values()])
        chosen, index = list(needed)[: np.searchsorted(ends, room, "right")], {}
        with (folder / PIXELS).open("wb") as file:
            decoded = in_threads(images.load, [needed[picture][0] for picture in chosen], "Decoding", progress)
            for picture, pixels in zip(chosen, decoded, strict=True):
                index[picture] = file.tell(), *pixels.shape
                file.write(pixels.tobytes())
        (folder / INDEX).write_text(json.dumps(index), "utf-8")
        yield folder


def _needed(jobs: Sequence[Job], cache: Path, progress: Progress) -> dict[str, tuple[Path, int]]:
    """The file and the decoded size of each picture, by its name in a job. Those that are read most come first."""
    learning = {(job.fold, job.spec.tile): job for job in jobs if not job.folder.receipt.exists()}.values()
    asked = {job.fold: job for job in jobs if not job.spec.tile}.values()
    needed: dict[str, tuple[Path, int]] = {}
    for dataset in chain(
        (to_learn(job, part, cache, progress) for part in ("train", "val") for job in learning),
        (at_size(job.to_predict, job.spec.settings.imgsz, cache, progress) for job in asked),
    ):
        table = dataset.images
        files = zip(map(Path, table["path"]), 3 * table["width"] * table["height"], strict=True)
        needed |= dict(zip(picture_names(dataset), files, strict=True))
    return needed


def _remove_abandoned() -> None:
    """A command that is killed leaves its store behind."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*-*"):
        with suppress(ValueError):
            if not psutil.pid_exists(int(folder.name.removeprefix(_PREFIX).split("-")[0])):
                shutil.rmtree(folder, ignore_errors=True)
