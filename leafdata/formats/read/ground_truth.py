"""Reads the true boxes that predictions are scored against: a COCO file, or any folder that `ingest` reads."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from leafdata.core.classes import class_key
from leafdata.core.errors import LeafdataError
from leafdata.formats import coco_scoring
from leafdata.formats.source.class_lists import list_beside
from leafdata.formats.source.truth_ids import TruthIds


def read_truth(
    path: Path, classes: Sequence[str] | None, encoding: str | None
) -> tuple[pd.DataFrame, TruthIds, list[str]]:
    """The boxes as `match` takes them, the ids that predictions may use, and all classes.

    `classes` is the order of the model's ids, and of the truth's where that has no list of its own.
    """
    if not path.exists():
        raise LeafdataError(f"{path} does not exist.")
    file = path if path.suffix.lower() == ".json" else _lone_coco_file(path)
    truth, ids = coco_scoring.read_truth(file, encoding) if file else _read_source(path, classes, encoding)
    own = list(dict.fromkeys([*ids.categories.values(), *truth["class"].unique(), *filter(None, ids.classes)]))
    if classes:
        spelt = {class_key(name): name for name in own}
        order = [name and spelt.get(class_key(name), name) for name in classes]
        ids = replace(ids, classes=order, in_users_order=True, categories=ids.categories if file else _from_one(order))
    return truth, replace(ids, other_classes=own), list(dict.fromkeys([*own, *filter(None, ids.classes)]))


def _lone_coco_file(folder: Path) -> Path | None:
    """Then its ids are those that results use."""
    files = [*folder.glob("[!.]*.*"), *folder.glob("annotations/[!.]*.*")] if folder.is_dir() else []
    labels = [path for path in files if path.suffix.lower() in (".json", ".csv", ".xml")]
    if labels[1:] and len(named := list(folder.glob("*annotations*.json"))) == 1:
        labels = [path for path in labels if path in named or not coco_scoring.has_key(path, "score")]
    is_lone = len(labels) == 1 and coco_scoring.has_key(labels[0], "categories|category_id|file_name")
    return labels[0] if is_lone and not list(folder.glob("labels/*.txt")) else None


def _from_one(order: Sequence[str]) -> dict[int, str]:
    return {number: name for number, name in enumerate(order, 1) if name}


def _read_source(path: Path, classes: Sequence[str] | None, encoding: str | None) -> tuple[pd.DataFrame, TruthIds]:
    from leafdata.formats.read import ledger
    from leafdata.formats.read.dataset import SHAPE_COLUMNS, ReadOptions, read_source
    from leafdata.formats.read.proposed import as_proposed

    root = path.resolve().parent if path.resolve().name in ("labels", "images") else path
    # An export's list lies beside its `test/`.
    listing = list_beside([root, root.resolve().parent], encoding)
    own, given = listing.in_order(), list(classes or ())
    if given and set(map(class_key, given)).isdisjoint(map(class_key, own)):
        own = []  # these are other names for the same ids
    has_own_list = Path(listing.origin).parent == root
    options = ReadOptions(encoding=encoding, unlabelled="background")
    options.classes = given if listing.origin and not own else None if has_own_list else own or None
    with read_source(root, options, lambda *_: None, spare_classes=given or None) as read:
        for _, file in ledger.set_aside(read.ledger).iterrows():
            raise LeafdataError(
                f"{root / file['path']}: {file['detail'] or file['reason']}. A score needs the whole truth."
            )
        if guessed := sum(as_proposed(read.photos, read, read.proposals)):
            raise LeafdataError(
                f"{root}: {guessed:,} of its photos have just the boxes that a model proposed, which are no truth. "
                "Once you have checked them, delete its model-labels.json."
            )
        images = read.photos.rename(columns={"source_path": "file_name"})
        if (parts := sorted(set(images["published_part"]) - {""}))[1:]:
            raise LeafdataError(f"{root} holds the parts {', '.join(parts)}. Name the folder of the one to score.")
        rows = [
            (number, *shape) for number, name in enumerate(images["file_name"]) for shape in read.shapes.get(name) or ()
        ]
    truth = pd.DataFrame(rows, columns=["image_id", "class", *SHAPE_COLUMNS[1:]]).astype(
        {"difficult": bool, "crowd": bool}
    )
    spelt = {class_key(name): name for name in reversed([*own, *given, *read.labels])}
    truth["class"] = truth["class"].map({name: spelt[class_key(name)] for name in read.labels})
    order = own or given or (read.labels if len(read.labels) == 1 else [])
    return truth, TruthIds(images, _from_one(order), order)
