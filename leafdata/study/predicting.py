"""Feeds picture files to a trained model, the same way for scoring as for a user's new photos."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from leafdata.core import images
from leafdata.core.boxes import Floats
from leafdata.core.errors import LeafdataError
from leafdata.core.parallel import in_threads
from leafdata.core.recipe import Training
from leafdata.detectors.base import Predictor


def predict_files(
    predictor: Predictor, paths: Sequence[Path], settings: Training
) -> Iterator[tuple[Floats, tuple[int, int]]]:
    """For each file its boxes, with corners as shares of the sides, and its upright width and height."""
    for start in range(0, len(paths), settings.batch):
        batch = paths[start : start + settings.batch]
        loaded = list(in_threads(lambda path: images.load_with_size(path, settings.imgsz), batch))
        for boxes, (pixels, size) in zip(predictor([pixels for pixels, _ in loaded]), loaded, strict=True):
            if not (abs(boxes) < float("inf")).all():
                raise LeafdataError("The model gives boxes that are not numbers: its training diverged.")
            boxes[:, :4] /= pixels.shape[1::-1] * 2
            yield boxes, size
