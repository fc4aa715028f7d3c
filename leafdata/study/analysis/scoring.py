"""Scores a study's stored predictions. The val part sets each threshold; the test part decides nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from leafdata.core.boxes import CORNERS, areas, corners
from leafdata.core.dataset import Dataset
from leafdata.core.errors import LeafdataError
from leafdata.metrics import errors, references
from leafdata.metrics.average_precision import THRESHOLD_WITHOUT_EVIDENCE, best_threshold, class_scores
from leafdata.metrics.matching import Matches, match
from leafdata.study.jobs.plan import seen_by
from leafdata.study.jobs.spec import load_predictions
from leafdata.study.jobs.staging import picture_names
from leafdata.study.record import JobRecord, Study

type Part = Literal["train_sample", "val", "test"]

SIZED_AT = 640  # a box is small or large as it would be in a photo this long, as COCO's are


@dataclass(frozen=True)
class ScoredJob:
    """One job's scores on one part.

    Attributes:
        images: The ids of the photos that were scored.
        refused: Those left out because they are now grouped with one that the model saw.
        means: The mean scores on each part for which there are predictions, by part.
    """

    job: JobRecord
    threshold: float
    images: pd.Index[str]
    matches: Matches
    scores: pd.DataFrame
    refused: frozenset[str]
    means: pd.DataFrame

    @cached_property
    def diagnosis(self) -> errors.Diagnosis:
        return errors.diagnose(self.matches)

    @cached_property
    def mistakes(self) -> pd.DataFrame:
        return errors.error_table(self.diagnosis, self.threshold)

    def with_box_numbers(self, table: pd.DataFrame) -> pd.DataFrame:
        """With `box`, a true box's number in the study, in place of `truth`, its position here. None is -1."""
        return table.drop(columns="truth").assign(box=np.append(self.matches.truth["box"], -1)[table["truth"]])


def score_study(
    study: Study, groups: pd.Series[str], part: Literal["val", "test"] = "test", verify: bool = False
) -> list[ScoredJob]:
    """The jobs of each model whose jobs all finished: a fold is never dropped. `groups` is today's, by content hash."""
    failed = {job.model for job in study.record.jobs if job.failure}
    jobs = sorted(study.record.jobs, key=lambda job: study.record.recipe.models.index(job.model))
    return [_score(study, job, groups, part, verify) for job in jobs if job.model not in failed]


def _score(study: Study, job: JobRecord, groups: pd.Series[str], part: Part, verify: bool) -> ScoredJob:
    stored, classes = StoredPredictions(study, job), study.record.classes
    refused = frozenset[str]()
    if part == "test":
        refused = _kin_of_seen(study.dataset, seen_by(study.folder(job)), groups) & set(stored.ids("test"))
    parts: Sequence[Part] = ["train_sample", "val", "test"] if part == "test" else ["val"]
    asked = {name: stored.asked(name, refused) for name in parts if stored.has(name)}
    if refused and asked["test"].boxes.empty:
        raise LeafdataError(
            f"Nothing is left to score for {job.title}: each test photo of run {study.short_name} is now grouped with "
            "one that the model saw. `leafdata eval` trains on today's split."
        )
    said = {name: stored.predictions(dataset) for name, dataset in asked.items()}
    matches = {name: match(asked[name].boxes, said[name]) for name in asked}
    threshold = best_threshold(matches["val"], study.record.plateau) if "val" in matches else THRESHOLD_WITHOUT_EVIDENCE
    scores = {name: class_scores(each, classes, threshold) for name, each in matches.items()}
    if verify:
        references.verify(asked[part].boxes, said[part], matches[part], classes)
    means = pd.concat(table.tail(1) for table in scores.values()).set_axis(pd.Index(scores, name="part"))
    return ScoredJob(job, threshold, asked[part].images.index, matches[part], scores[part], refused, means)


def _kin_of_seen(dataset: Dataset, seen: set[str], groups: pd.Series[str]) -> frozenset[str]:
    hashes = dataset.images["sha256"]
    return frozenset(dataset.images.index[hashes.isin(seen) | hashes.map(groups).isin(groups[groups.index.isin(seen)])])


class StoredPredictions:
    """A job's stored predictions, part by part."""

    def __init__(self, study: Study, job: JobRecord) -> None:
        path = study.folder(job).predictions(job.predictions)
        if not path.exists():
            raise LeafdataError(f"{path} is gone. Run `leafdata {study.record.command}` again to make it.")
        pictures, self._counts, self._boxes = load_predictions(path)
        self._pictures, self._dataset, self._split = pd.Index(pictures), study.dataset, study.split(job.fold)
        self._plateau = study.record.plateau

    def ids(self, part: Part) -> list[str]:
        return list(getattr(self._split, part))

    def has(self, part: Part) -> bool:
        """Predictions made elsewhere may be for the test part alone."""
        first = replace(self._dataset, images=self._dataset.images.loc[self.ids(part)[:1]])
        return any(name in self._pictures for name in picture_names(first))

    def asked(self, part: Part, refused: frozenset[str] = frozenset()) -> Dataset:
        """Each box has its `size`, and its number in the study as `box`."""
        ids = self._dataset.images.index.to_series()
        own = self._dataset.where(ids.isin(self.ids(part)) & ~ids.isin(refused))
        return Dataset(own.images, _sized(own.boxes.assign(box=own.boxes.index), own.images), own.classes)

    def predictions(self, asked: Dataset) -> pd.DataFrame:
        owner = pd.Index(picture_names(asked)).get_indexer(self._pictures).repeat(self._counts)
        owner, boxes = owner[owner >= 0], self._boxes[owner >= 0]
        table = pd.DataFrame(boxes[:, :4] * asked.images[["width", "height"] * 2].to_numpy()[owner], columns=CORNERS)
        classes = pd.Index(asked.classes)[boxes[:, 5].astype(int)]
        return _sized(
            table.assign(image_id=asked.images.index[owner], score=boxes[:, 4], **{"class": classes}), asked.images
        )

    def threshold(self) -> float:
        val = self.asked("val")
        return best_threshold(match(val.boxes, self.predictions(val)), self._plateau)


def _sized(boxes: pd.DataFrame, images: pd.DataFrame) -> pd.DataFrame:
    longest = boxes["image_id"].map(images[["width", "height"]].max(axis="columns")).astype(float)
    return boxes.assign(size=areas(corners(boxes)) * (SIZED_AT / longest) ** 2)
