"""Reads the true boxes that predictions are scored against: a COCO file, or any folder that `ingest` reads."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from leafdata.core.errors import LeafdataError
from leafdata.formats import coco, yolo
from leafdata.formats.source.truth_ids import TruthIds


def read_truth(
    path: Path, classes: Sequence[str] | None, encoding: str | None
) -> tuple[pd.DataFrame, TruthIds, list[str]]:
    """The boxes as `match` takes them, the ids that predictions may use, and all classes. `classes` is YOLO's order."""
    if not path.exists():
        raise LeafdataError(f"{path} does not exist.")
    files = [path] if path.suffix.lower() == ".json" else list(path.glob("*annotations*.json"))
    truth, ids = (
        coco.read_truth(files[0], classes, encoding) if len(files) == 1 else _read_source(path, classes, encoding)
    )
    return (
        truth,
        ids,
        list(dict.fromkeys([*ids.categories.values(), *truth["class"].unique(), *filter(None, ids.classes)])),
    )


def _read_source(path: Path, classes: Sequence[str] | None, encoding: str | None) -> tuple[pd.DataFrame, TruthIds]:
    from leafdata.formats.read import ledger
    from leafdata.formats.read.dataset import SHAPE_COLUMNS, ReadOptions, read_source

    root = path.resolve().parent if path.resolve().name in ("labels", "images") else path
    order = list(classes or yolo.class_order(root, encoding) or ())
    with read_source(
        root, ReadOptions(encoding=encoding, classes=order or None, unlabelled="background"), lambda *_: None
    ) as read:
        for _, file in ledger.set_aside(read.ledger).iterrows():
            raise LeafdataError(
                f"{root / file['path']}: {file['detail'] or file['reason']}. A score needs the whole truth."
            )
        images = read.photos.rename(columns={"source_path": "file_name"})
        if (parts := sorted(set(images["published_part"]) - {""}))[1:]:
            raise LeafdataError(f"{root} holds the parts {', '.join(parts)}. Name the folder of the one to score.")
        rows = [
            (number, *shape) for number, name in enumerate(images["file_name"]) for shape in read.shapes.get(name) or ()
        ]
    if not order and read.labels[1:]:
        raise LeafdataError(f"{root} does not say which class has which id. Give them in order: --classes first,second")
    truth = pd.DataFrame(rows, columns=["image_id", "class", *SHAPE_COLUMNS[1:]]).astype(
        {"difficult": bool, "crowd": bool}
    )
    order = order or read.labels
    return truth, TruthIds(images, {number: name for number, name in enumerate(order, 1) if name}, order)
