"""A study as it is stored: enough to score it again, whatever becomes of the workspace's data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from pydantic import BaseModel

from leafdata.core.boxes import CORNERS
from leafdata.core.dataset import Dataset, rows
from leafdata.core.files import write_bytes
from leafdata.core.fingerprint import fingerprint
from leafdata.core.recipe import Recipe
from leafdata.study.job import JobFolder
from leafdata.study.plan import Job, job_title

_IMAGE_COLUMNS = ["id", "source", "source_path", "sha256", "suffix", "width", "height"]
_BOX_COLUMNS = ["image_id", "class", *CORNERS, "derived", "difficult", "crowd"]


class JobRecord(BaseModel):
    model: str
    fold: int | None
    seed: int
    folder: str
    predictions: str
    failure: str = ""

    @property
    def title(self) -> str:
        return job_title(self.model, self.fold, self.seed)


class SplitRecord(BaseModel):
    """How many pictures one fold trained on, and the ids of the photos that it validated and tested on."""

    fold: int | None
    train_photos: int
    train_variants: int
    val: list[str]
    test: list[str]


class StudyRecord(BaseModel):
    """`images` and `truth` hold the val and test photos as they were when the study ran."""

    command: Literal["train", "eval"]
    made: datetime
    recipe: Recipe
    ttest: bool
    classes: list[str]
    splits: list[SplitRecord]
    jobs: list[JobRecord]
    images: list[dict[str, Any]]
    truth: list[dict[str, Any]]


@dataclass(frozen=True)
class Study:
    record: StudyRecord
    runs: Path

    def folder(self, job: JobRecord) -> JobFolder:
        return JobFolder(self.runs / "jobs" / job.folder)

    @property
    def dataset(self) -> Dataset:
        images = pd.DataFrame(self.record.images).set_index("id")
        return Dataset(images, pd.DataFrame(self.record.truth), tuple(self.record.classes))


def save_study(
    runs: Path,
    command: Literal["train", "eval"],
    recipe: Recipe,
    ttest: bool,
    jobs: Sequence[Job],
    failures: Mapping[str, str],
) -> Study:
    by_fold = {job.fold: job for job in jobs}
    asked = [job.questions for job in by_fold.values()]
    images = pd.concat([each.images for each in asked]).reset_index(names="id").drop_duplicates("id")
    boxes = pd.concat([each.boxes for each in asked])
    record = StudyRecord(
        command=command,
        made=datetime.now(UTC),
        recipe=recipe,
        ttest=ttest,
        classes=jobs[0].order.classes,
        splits=[_split_record(job) for job in by_fold.values()],
        jobs=[_job_record(job, failures) for job in jobs],
        images=rows(images[_IMAGE_COLUMNS]),
        truth=rows(boxes.loc[~boxes.index.duplicated(), _BOX_COLUMNS]),
    )
    name = fingerprint(record.model_dump(mode="json", exclude={"made"}))
    write_bytes(runs / "studies" / f"{name}.json", record.model_dump_json().encode())
    return Study(record, runs)


def _split_record(job: Job) -> SplitRecord:
    is_variant = job.parts["train"].images["parent"] != ""
    val, test = (list(job.parts[part].images.index) for part in ("val", "test"))
    photos, variants = int((~is_variant).sum()), int(is_variant.sum())
    return SplitRecord(fold=job.fold, train_photos=photos, train_variants=variants, val=val, test=test)


def _job_record(job: Job, failures: Mapping[str, str]) -> JobRecord:
    order, folder = job.order, job.folder.path.name
    failure = failures.get(folder, "")
    return JobRecord(
        model=order.model, fold=job.fold, seed=order.seed, folder=folder, predictions=order.predictions, failure=failure
    )


def stored_studies(runs: Path) -> list[Study]:
    """Every study, the latest first."""
    records = [StudyRecord.model_validate_json(path.read_bytes()) for path in runs.glob("studies/*.json")]
    return [Study(record, runs) for record in sorted(records, key=lambda record: record.made, reverse=True)]
