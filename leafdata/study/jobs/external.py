"""Takes in predictions that another framework made on `export --fold N`, as if a job had made them."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import BaseModel

from leafdata.core.boxes import Floats, corners
from leafdata.core.dataset import Dataset
from leafdata.core.errors import LeafdataError
from leafdata.core.files import write_bytes, write_json
from leafdata.core.fingerprint import fingerprint
from leafdata.core.own_files import OwnFiles
from leafdata.formats import coco
from leafdata.formats.read.predictions import read_predictions
from leafdata.formats.source.truth_ids import TruthIds
from leafdata.formats.write_images import exported_names
from leafdata.study.jobs import files
from leafdata.study.jobs.plan import Job, Parts
from leafdata.study.jobs.spec import save_predictions
from leafdata.study.jobs.staging import picture_names

_CLOCKS_DIFFER_BY = timedelta(minutes=2)


class _Export(BaseModel):
    """A split that has left the workspace: when it first did, and its test pictures."""

    made: datetime
    test: frozenset[str]


def _export_file(runs: Path, parts: Parts) -> Path:
    photos = [sorted(set(part.images.loc[part.images["excluded"] == "", "original_sha256"])) for part in parts.values()]
    return runs / "exports" / f"{fingerprint(photos, parts['train'].classes)}.json"


def note_export(runs: Path, parts: Parts) -> None:
    if not (file := _export_file(runs, parts)).exists():
        export = _Export(made=datetime.now(UTC), test=frozenset(picture_names(parts["test"])))
        OwnFiles.of_store(runs).claim([f"exports/{file.name}"])
        write_bytes(file, export.model_dump_json().encode())


def read_external(job: Job, runs: Path) -> dict[str, Floats]:
    """The boxes of each val and test picture. They are refused unless they were made on the split as it now stands."""
    root, file = Path(job.spec.model), _export_file(runs, job.parts)
    split, option = (f"fold {job.fold}", f" --fold {job.fold}") if job.fold else ("the hold-out split", "")
    remedy = f"Train anew on `leafdata export OUT --format coco{option}`, or yolo."
    if not file.exists():
        raise LeafdataError(f"{root} cannot be for {split}, which has not been exported as it now stands. {remedy}")
    if not (test := _place(root, job.fold, ["test"])):
        wanted = Path(root, f"fold{job.fold}" if job.fold else "", "test")
        raise LeafdataError(
            f"There is neither {wanted}.json, such as COCO results, nor a folder {wanted} of label files."
        )
    found = _answers(test, job.parts["test"])
    if not (answered := {name for name, boxes in found.items() if len(boxes)}):
        raise LeafdataError(f"{test} holds no box at all. Save every box, with scores down to 0.001.")
    if _is_stale(test, answered, file):
        raise LeafdataError(f"{test} was made for an earlier export of {split}, which has changed since. {remedy}")
    val = _place(root, job.fold, ["val", "valid"])
    return found | (_answers(val, job.parts["val"]) if val else {})


def _is_stale(predictions: Path, answered: set[str], file: Path) -> bool:
    """Whether they are older than the export, or are silent on just the photos that an earlier export lacked."""
    exports = {path: _Export.model_validate_json(path.read_bytes()) for path in files.records_in(file.parent)}
    current = exports[file]
    written = max(path.stat().st_mtime for path in (predictions, *predictions.rglob("*")))
    earlier = (export.test for export in exports.values() if export.made < current.made)
    is_older = datetime.fromtimestamp(written, UTC) < current.made - _CLOCKS_DIFFER_BY
    return is_older or any(answered <= test and not current.test <= test for test in earlier)


def store_external(job: Job, found: dict[str, Floats]) -> None:
    files.claim(job.folder, job.spec.predictions)
    write_json(job.folder.seen, job.seen)
    save_predictions(job.folder.predictions(job.spec.predictions), found)


def _place(root: Path, fold: int | None, names: list[str]) -> Path | None:
    numbered = (path for path in root.iterdir() if re.fullmatch(rf"(?i)(fold[-_ ]?)?0*{fold}", path.name))
    candidates = (
        folder / f"{name}{end}"
        for folder in (numbered if fold else [root])
        for name in names
        for end in (".json", ".csv", "")
    )
    places = [path for path in candidates if path.exists()]
    if places[1:]:
        raise LeafdataError(f"{places[0]} and {places[1]} are both predictions for one part. Remove one.")
    return places[0] if places else None


def _answers(path: Path, part: Dataset) -> dict[str, Floats]:
    images = part.images[["width", "height"]].assign(file_name=exported_names(part), coco_id=coco.image_ids(part))
    doubt = " Were they made for another fold or part, or for an earlier export?"
    said = read_predictions(path, TruthIds(images, dict(enumerate(part.classes, 1)), part.classes, doubt))
    shares = corners(said) / images.loc[said["image_id"], ["width", "height"] * 2].to_numpy()
    rows: Floats = np.c_[shares, said["score"], pd.Index(part.classes).get_indexer(pd.Index(said["class"]))]
    positions = said.groupby("image_id").indices
    return {name: rows[positions.get(image, [])] for image, name in zip(images.index, picture_names(part), strict=True)}
