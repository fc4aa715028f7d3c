"""Feeds picture files to a trained model, the same way for scoring as for a user's new photos."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import batched
from pathlib import Path

import numpy as np

from leafdata.core import images
from leafdata.core.boxes import Floats
from leafdata.core.errors import LeafdataError
from leafdata.core.parallel import ahead, in_threads
from leafdata.core.recipe import Training
from leafdata.detectors.base import DivergedError, Predictor

type Picture = tuple[images.Pixels, tuple[int, int]]  # with the width and height that it had before it was shrunk
type Loader = Callable[[Path, int], Picture]


def predict_files(
    predictor: Predictor,
    paths: Sequence[Path],
    settings: Training,
    classes: int,
    load: Loader = images.load_with_size,
    at_full_size: bool = False,
) -> Iterator[tuple[Floats, tuple[int, int]]]:
    """For each file its boxes, with corners as shares of the sides, and its upright width and height.

    `at_full_size` is for a predictor that cuts tiles. Few such photos are in memory at a time.
    """
    if at_full_size:
        return predict_pictures(predictor, ahead(images.load_with_size, paths, 1), 1, classes)
    pictures = in_threads(lambda path: load(path, settings.imgsz), paths)
    return predict_pictures(predictor, pictures, settings.batch, classes)


def predict_pictures(
    predictor: Predictor, pictures: Iterable[Picture], at_once: int, classes: int
) -> Iterator[tuple[Floats, tuple[int, int]]]:
    for batch in batched(pictures, at_once):
        for boxes, (pixels, size) in zip(predictor([pixels for pixels, _ in batch]), batch, strict=True):
            if not np.isfinite(boxes).all():
                raise DivergedError("The model gives boxes that are not numbers: its training diverged.")
            if len(unknown := np.setdiff1d(boxes[:, 5], range(classes))):
                raise LeafdataError(f"The model gives class id {unknown[0]:g}, but the ids are 0 to {classes - 1}.")
            boxes[:, :4] /= pixels.shape[1::-1] * 2
            yield boxes, size
