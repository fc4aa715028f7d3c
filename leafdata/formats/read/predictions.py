"""Reads predictions made elsewhere: a COCO results file, or a folder of YOLO text files with a score on each row."""

from pathlib import Path

import pandas as pd

from leafdata.core.errors import LeafdataError
from leafdata.formats import coco, yolo
from leafdata.formats.source.truth_ids import TruthIds


def read_predictions(path: Path, ids: TruthIds, encoding: str | None = None) -> pd.DataFrame:
    """`image_id`, `class`, corners in pixels and `score`. An id that the truth lacks is an error."""
    if not path.exists():
        raise LeafdataError(f"{path} does not exist.")
    return (yolo.read_predictions if path.is_dir() else coco.read_predictions)(path, ids, encoding)
