"""Reads predictions made elsewhere: labels in any format that is read, with a confidence for each box."""

from pathlib import Path

import pandas as pd

from leafdata.core.errors import LeafdataError
from leafdata.core.text import read_text
from leafdata.formats import coco_scoring, dota, yolo_scoring
from leafdata.formats.source.class_lists import PLAIN_LIST
from leafdata.formats.source.truth_ids import TruthIds

_NOT_COCO = "shapes|coordinates|regions|result|annotation_id|imagePath|imagefilename"


def read_predictions(path: Path, ids: TruthIds, encoding: str | None = None) -> pd.DataFrame:
    """`image_id`, `class`, corners in pixels and `score`. An id that the truth lacks is an error.

    COCO results and YOLO text, which may hold millions of boxes, have quicker readers of their own.
    """
    if not path.exists():
        raise LeafdataError(f"{path} does not exist.")
    if path.is_file() and path.suffix.lower() not in (".csv", ".tsv", ".xlsx", ".xml", ".zip"):
        if not coco_scoring.has_key(path, _NOT_COCO):
            return coco_scoring.read_predictions(path, ids, encoding)
    elif path.is_dir():
        entries = sorted((path / "labels" if (path / "labels").is_dir() else path).glob("[!.]*"))
        files = [file for file in entries if file.suffix.lower() == ".txt" and not PLAIN_LIST.search(file.name)]
        texts = {file: read_text(file, encoding) for file in files}
        if (files or not entries) and not any(map(dota.recognises, texts.values())):
            return yolo_scoring.read_predictions(path, texts, ids, encoding)
    from leafdata.formats.read.scored_labels import read_scored_labels

    return read_scored_labels(path, ids, encoding)
