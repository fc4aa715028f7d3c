"""Batches with Ultralytics' online augmentation. Each sample depends only on the seed, the epoch and its picture.

So every model of a study meets the very same pixels, whatever the number of workers, and a resumed job goes on exactly.
"""

import os
import random
from collections.abc import Iterator
from copy import copy
from functools import partial
from itertools import batched
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset
from ultralytics.cfg import get_cfg
from ultralytics.data import YOLODataset

from leafdata.core.fingerprint import seed_from
from leafdata.core.processes import end_with
from leafdata.detectors.base import TrainContext
from leafdata.detectors.host_memory import BYTES_KEPT_DECODED, loader_workers
from leafdata.detectors.networks.base import Batch, best_layout


class _Pictures(YOLODataset):  # type: ignore[misc]
    def __init__(self, context: TrainContext, settings: Any, room: int) -> None:
        names = dict(enumerate(context.classes))
        folder = str(context.data / "train" / "images")
        super().__init__(img_path=folder, imgsz=settings.imgsz, hyp=settings, data={"names": names, "channels": 3})
        self._decoded: dict[int, Any] = {}
        self._room = room
        self.buffer = range(len(self))  # a mosaic draws from all pictures, not from those seen of late

    def load_image(self, index: int) -> Any:
        if index in self._decoded:
            return self._decoded[index]
        self.augment = False  # or it keeps a buffer of its own
        loaded = super().load_image(index)
        self.augment = True
        if loaded[0].nbytes <= self._room:
            self._room -= loaded[0].nbytes
            self._decoded[index] = loaded
        return loaded


class _Samples(Dataset[dict[str, Any]]):
    """Indexed by epoch and picture."""

    def __init__(self, context: TrainContext, room: int) -> None:
        # Without the empty list it adds blur and CLAHE, because albumentations is installed.
        settings = get_cfg(overrides=context.settings.model_dump(exclude={"pretrained"}) | {"augmentations": []})
        self.pictures, self._seed = _Pictures(context, settings, room), context.seed
        self._closing_epoch = settings.epochs - settings.close_mosaic
        self._open = self.pictures.transforms
        self.pictures.close_mosaic(copy(settings))
        self._closed = self.pictures.transforms

    def __getitem__(self, key: tuple[int, int]) -> dict[str, Any]:
        epoch, index = key
        seed = seed_from(self._seed, epoch, index) % 2**32
        random.seed(seed)
        np.random.seed(seed)
        transforms = self._open if epoch < self._closing_epoch else self._closed
        sample = transforms(self.pictures.get_image_and_label(index))
        return {name: sample[name] for name in ("img", "cls", "bboxes", "batch_idx")}


def _start_worker(job: int, number: int) -> None:
    end_with(job)  # PyTorch's workers watch only their parent, which is now a server that outlives a killed job


class TrainLoader:
    def __init__(self, context: TrainContext) -> None:
        self._context = context
        self._workers = 0 if context.device == "cpu" else loader_workers(context.settings, context.threads)
        self._samples = _Samples(context, BYTES_KEPT_DECODED // max(1, self._workers))
        self.steps = len(self._epoch(0))

    def _epoch(self, epoch: int) -> list[list[tuple[int, int]]]:
        order = np.random.default_rng([self._context.seed, epoch]).permutation(len(self._samples.pictures)).tolist()
        size = self._context.settings.batch
        if size > 1 and len(order) % size == 1:
            order.append(order[0])  # batch normalisation needs two
        return [[(epoch, index) for index in batch] for batch in batched(order, size)]

    def batches(self, first_epoch: int) -> Iterator[Batch]:
        """`steps` for each epoch that is left, on the device."""
        device, epochs = self._context.device, range(first_epoch, self._context.settings.epochs)
        loader = DataLoader(
            self._samples,
            batch_sampler=(keys for epoch in epochs for keys in self._epoch(epoch)),
            collate_fn=YOLODataset.collate_fn,
            num_workers=self._workers,
            worker_init_fn=partial(_start_worker, os.getpid()),
            pin_memory=device.startswith("cuda"),
            generator=torch.Generator(),  # or starting it would draw from the one that dropout uses
        )
        for batch in loader:
            moved = {name: values.to(device, non_blocking=loader.pin_memory) for name, values in batch.items()}
            yield moved | {"img": moved["img"].contiguous(memory_format=best_layout(device)).float() / 255}
