"""Feeds picture files to a trained model, the same way for scoring as for a user's new photos."""

from collections.abc import Callable, Iterator, Sequence
from itertools import batched
from pathlib import Path

import numpy as np

from leafdata.core import images
from leafdata.core.boxes import Floats
from leafdata.core.errors import LeafdataError
from leafdata.core.parallel import in_threads
from leafdata.core.recipe import Training
from leafdata.detectors.base import DivergedError, Predictor

type Loader = Callable[[Path, int], tuple[images.Pixels, tuple[int, int]]]


def predict_files(
    predictor: Predictor, paths: Sequence[Path], settings: Training, classes: int, load: Loader = images.load_with_size
) -> Iterator[tuple[Floats, tuple[int, int]]]:
    """For each file its boxes, with corners as shares of the sides, and its upright width and height."""
    for batch in batched(in_threads(lambda path: load(path, settings.imgsz), paths), settings.batch):
        for boxes, (pixels, size) in zip(predictor([pixels for pixels, _ in batch]), batch, strict=True):
            if not np.isfinite(boxes).all():
                raise DivergedError("The model gives boxes that are not numbers: its training diverged.")
            if len(unknown := np.setdiff1d(boxes[:, 5], range(classes))):
                raise LeafdataError(f"The model gives class id {unknown[0]:g}, but the ids are 0 to {classes - 1}.")
            boxes[:, :4] /= pixels.shape[1::-1] * 2
            yield boxes, size
