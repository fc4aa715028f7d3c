"""What the app shows, as plain data: one entry for each image, with its truth and each model's out-of-fold boxes."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from leafdata.core.boxes import CORNERS
from leafdata.core.dataset import Dataset, rows
from leafdata.core.words import numbered_apart
from leafdata.metrics.errors import KINDS, MISSED
from leafdata.report.drawing import in_shares
from leafdata.study.analysis.breakdown import by_model, first_seed
from leafdata.study.analysis.label_issues import suspected_labels
from leafdata.study.analysis.scoring import ScoredJob

_FACTS = {
    "id": "image_id",
    "file": "file",
    "source": "source",
    "part": "part",
    "photo": "photo",
    "group": "group",
    "excluded": "excluded",
}
_TAKEN = [
    *_FACTS.values(),
    "id",
    "filepath",
    "tags",
    "metadata",
    "truth",
    "fold",
    "findings",
    "errors",
    "suspicion",
    "label",
    "box",
    "mask",
    "index",
    "confidence",
]
_GROUPS_WITH_VIEWS = 30


def box_key(box: dict[str, Any]) -> str:
    """Names a box within its image, in the app and in the file of tags."""
    return " ".join(f"{box[name]:.2f}" for name in CORNERS)


def contents(
    dataset: Dataset, metadata: pd.DataFrame, findings: pd.DataFrame, scored: Sequence[ScoredJob]
) -> dict[str, Any]:
    jobs_of = by_model(first_seed(scored))
    fields = dict(zip([*jobs_of, *metadata], _field_names([*jobs_of, *map(str, metadata)]), strict=True))
    entries = {image["id"]: _entry(image, boxes) for image, boxes in dataset.records()}
    for column in metadata:
        for image, value in metadata[column].dropna().items():
            entries[image]["facts"][fields[column]] = value
    for image, finding in findings[["image_id", "finding"]].drop_duplicates().itertuples(index=False):
        entries[image]["facts"]["findings"].append(finding)
    for model, jobs in jobs_of.items():
        for each in jobs:
            _add_predictions(entries, fields[model], each)
    for image, suspicion in suspected_labels(scored).groupby("image_id")["suspicion"].max().items() if scored else ():
        if image in entries:
            entries[image]["facts"]["suspicion"] = suspicion
    sizes = dataset.images["group"].value_counts()
    return {
        "entries": list(entries.values()),
        "models": [fields[model] for model in jobs_of],
        "kinds": [kind for kind in KINDS if any(kind in entry["facts"]["errors"] for entry in entries.values())],
        "findings": list(findings["finding"].unique()),
        "groups": sizes[sizes > 1].head(_GROUPS_WITH_VIEWS).to_dict(),
    }


def _field_names(names: Iterable[str]) -> list[str]:
    """FiftyOne's are identifiers."""
    plain = (re.sub(r"^(?![a-z])", "x_", re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")) for name in names)
    return [name.replace("-", "_") for name in numbered_apart([*_TAKEN, *plain])[len(_TAKEN) :]]


def _detection(box: dict[str, Any], photo: dict[str, Any], /, **more: object) -> dict[str, object]:
    x1, y1, x2, y2 = in_shares(box, photo)
    return {"label": box["class"], "bounding_box": [x1, y1, x2 - x1, y2 - y1], **more}


def _entry(image: dict[str, Any], boxes: list[dict[str, Any]]) -> dict[str, Any]:
    facts = {field: image[column] for column, field in _FACTS.items() if image[column]}
    fold = {} if pd.isna(image["fold"]) else {"fold": int(image["fold"])}
    truth = [
        _detection(box, image, box=box_key(box), **{flag: box[flag] for flag in ("derived", "difficult", "crowd")})
        for box in boxes
    ]
    return {
        **{name: image[name] for name in ("path", "width", "height", "sha256")},
        "facts": {**facts, **fold, "findings": [], "errors": []},
        "boxes": {"truth": truth},
    }


def _add_predictions(entries: dict[str, dict[str, Any]], field: str, scored: ScoredJob) -> None:
    """Each confident box with its `verdict` and `error`; each true box with this model's verdict on it."""
    matches, diagnosis, threshold = scored.matches, scored.diagnosis, scored.threshold
    tested = [image for image in scored.images if image in entries]
    for image in tested:
        entries[image]["boxes"][field] = []
    said = matches.predictions.assign(
        verdict=np.select([matches.hits[0], matches.false[0]], ["hit", "false"], "ignored"),
        error=np.append(KINDS, "none")[diagnosis.kind],
    )
    for box in rows(said[matches.confident(threshold) & said["image_id"].isin(entries.keys())]):
        entry = entries[box["image_id"]]
        entry["boxes"][field].append(
            _detection(box, entry, confidence=box["score"], verdict=box["verdict"], error=box["error"])
        )
        _note_error(entry, box["error"])
    fates = [~matches.truth["counts"].to_numpy(bool), matches.found(threshold), diagnosis.missed(threshold)]
    truth = matches.truth.assign(verdict=np.select(fates, ["ignored", "found", MISSED], "nearly found"))
    verdicts = {(box["image_id"], box["class"], box_key(box)): box["verdict"] for box in rows(truth)}
    for image in tested:
        for box in entries[image]["boxes"]["truth"]:
            if verdict := verdicts.get((image, box["label"], box["box"])):  # unless it was edited after the study
                box[field] = verdict
                _note_error(entries[image], verdict)


def _note_error(entry: dict[str, Any], kind: str) -> None:
    if kind in KINDS and kind not in entry["facts"]["errors"]:
        entry["facts"]["errors"].append(kind)
