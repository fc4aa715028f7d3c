"""Batches with online augmentation. Each depends only on the seed, the epoch and its place in it.

So every model of a study meets the very same pixels, and a resumed job goes on exactly.
"""

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from leafdata.core.boxes import Floats
from leafdata.core.files import visible_files
from leafdata.core.images import Pixels
from leafdata.core.parallel import ahead
from leafdata.detectors.base import TrainContext
from leafdata.detectors.networks.base import Batch, as_input, to_device
from leafdata.detectors.networks.inference import fitted
from leafdata.detectors.training import augmentation, render
from leafdata.detectors.training.augmentation import Draws, Integers, Plan

_MOST_THREADS = 4  # each holds the pictures of two batches


class TrainLoader:
    def __init__(self, context: TrainContext) -> None:
        self._context, self._side = context, context.settings.imgsz
        self._paths = visible_files(context.data / "train" / "images")
        self._labels = [_labels_in(path.parents[1] / "labels" / f"{path.stem}.txt") for path in self._paths]
        self._on_card: dict[int, Tensor] = {}
        self.room: float | None = None  # the bytes left for pictures to stay on the card, once that is known
        self.sizes = [len(chosen) for chosen in self._epoch(0)]  # of an epoch's batches

    def batches(self, first_epoch: int) -> Generator[Batch]:
        """Those of each epoch that is left, on the device."""
        device, threads = self._context.device, self._context.threads
        with ThreadPoolExecutor(threads) as pool:
            for plan, pictures in ahead(self._fetched, self._draws(first_epoch), min(threads, _MOST_THREADS)):
                if device.startswith("cuda"):
                    sent = {index: self._sent(index, each) for index, each in pictures.items()}
                    images = render.on_card(plan, sent, self._side, device)
                else:
                    images = to_device(render.on_cpu(plan, pictures, self._side, pool.map), device).permute(0, 3, 1, 2)
                yield Batch(as_input(images, device), to_device(plan.boxes, device))

    def _epoch(self, epoch: int) -> list[Integers]:
        order = np.random.default_rng([self._context.seed, epoch]).permutation(len(self._paths))
        size = self._context.settings.batch
        if size > 1 and len(order) % size == 1:
            order = np.append(order, order[0])  # batch normalisation needs two
        return np.split(order, range(size, len(order), size))

    def _draws(self, first_epoch: int) -> Iterator[Draws]:
        settings = self._context.settings
        for epoch in range(first_epoch, settings.epochs):
            random = np.random.default_rng([self._context.seed, epoch, 1])
            for chosen in self._epoch(epoch):
                yield augmentation.draw(chosen, len(self._paths), settings, epoch, random)

    def _fetched(self, draws: Draws) -> tuple[Plan, dict[int, Any]]:
        """Each picture is an array, or a tensor if it is on the card already."""
        pictures = {
            index: self._on_card[index] if index in self._on_card else self._loaded(index)
            for index in set(draws.pictures.ravel().tolist()) - {augmentation.NO_PICTURE}
        }
        sizes = {index: (each.shape[1], each.shape[0]) for index, each in pictures.items()}
        return augmentation.plan(draws, sizes, self._labels, self._side), pictures

    def _loaded(self, index: int) -> Pixels:
        return fitted(self._context.load(self._paths[index]), self._side)

    def _sent(self, index: int, picture: Pixels | Tensor) -> Tensor:
        if isinstance(picture := self._on_card.get(index, picture), torch.Tensor):
            return picture
        sent = to_device(picture, self._context.device)
        if self.room and picture.nbytes <= self.room:
            self.room -= picture.nbytes
            self._on_card[index] = sent
        return sent


def _labels_in(file: Path) -> Floats:
    """Of a YOLO file that leafdata wrote: rows of corners, in shares of the sides, and class."""
    kind, centre, size = np.hsplit(np.array(file.read_bytes().split(), np.float64).reshape(-1, 5), [1, 3])
    return np.hstack([centre - size / 2, centre + size / 2, kind])
