"""Scores a study's stored predictions. The val part sets each threshold; the test part decides nothing."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from leafdata.core.boxes import CORNERS
from leafdata.core.dataset import Dataset
from leafdata.core.errors import LeafdataError
from leafdata.metrics.matching import Matches, match
from leafdata.metrics.scores import best_threshold, class_scores
from leafdata.study.plan import seen_by
from leafdata.study.record import JobRecord, Study
from leafdata.study.staging import picture_names


@dataclass(frozen=True)
class ScoredJob:
    """`refused` holds the ids of test photos left out because they are now grouped with one that the model saw."""

    job: JobRecord
    threshold: float
    matches: Matches
    scores: pd.DataFrame
    refused: frozenset[str]


def score_study(study: Study, groups: "pd.Series[str]", part: Literal["val", "test"] = "test") -> list[ScoredJob]:
    """Score every job that finished. `groups` gives today's group of each content hash."""
    dataset, scored = study.dataset, []
    for job in study.record.jobs:
        if job.failure:
            continue
        matches = job_matches(study, dataset, job, "val")
        threshold, refused = best_threshold(matches), frozenset[str]()
        if part == "test":
            refused = _kin_of_seen(dataset, seen_by(study.folder(job)), groups) & set(_ids(study, job, part))
            matches = job_matches(study, dataset, job, part, refused)
        scored.append(ScoredJob(job, threshold, matches, class_scores(matches, dataset.classes, threshold), refused))
    return scored


def _ids(study: Study, job: JobRecord, part: Literal["val", "test"]) -> list[str]:
    split = next(split for split in study.record.splits if split.fold == job.fold)
    return split.val if part == "val" else split.test


def _kin_of_seen(dataset: Dataset, seen: set[str], groups: "pd.Series[str]") -> frozenset[str]:
    hashes = dataset.images["sha256"]
    return frozenset(dataset.images.index[hashes.isin(seen) | hashes.map(groups).isin(groups[groups.index.isin(seen)])])


def job_matches(
    study: Study, dataset: Dataset, job: JobRecord, part: Literal["val", "test"], refused: frozenset[str] = frozenset()
) -> Matches:
    ids = dataset.images.index.to_series()
    asked = dataset.where(ids.isin(_ids(study, job, part)) & ~ids.isin(refused))
    return match(asked.boxes, _predictions(study, job, asked))


def _predictions(study: Study, job: JobRecord, asked: Dataset) -> pd.DataFrame:
    path = study.folder(job).predictions(job.predictions)
    if not path.exists():
        raise LeafdataError(f"{path} is gone. Run `leafdata {study.record.command}` again to make it.")
    with np.load(path) as stored:
        pictures, boxes = np.repeat(stored["pictures"], stored["counts"]), stored["boxes"]
    owner = pd.Index(picture_names(asked)).get_indexer(pd.Index(pictures))
    owner, boxes = owner[owner >= 0], boxes[owner >= 0]
    sides = asked.images[["width", "height"] * 2].to_numpy()[owner]
    return pd.DataFrame(boxes[:, :4] * sides, columns=CORNERS).assign(
        image_id=asked.images.index[owner],
        score=boxes[:, 4],
        **{"class": pd.Index(asked.classes)[boxes[:, 5].astype(int)]},
    )
