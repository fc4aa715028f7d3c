"""A study as it is stored: enough to score it again, whatever becomes of the workspace's data."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import pandas as pd
from pydantic import BaseModel, Field, model_validator

from leafdata.core.boxes import CORNERS
from leafdata.core.dataset import Dataset, rows
from leafdata.core.errors import LeafdataError
from leafdata.core.files import write_bytes
from leafdata.core.fingerprint import fingerprint
from leafdata.core.own_files import OwnFiles
from leafdata.core.recipe import AS_STORED, OWN_KEYS, Recipe, Training
from leafdata.core.words import counted
from leafdata.detectors.kept_code import KeptCode
from leafdata.metrics.average_precision import PLATEAU
from leafdata.study.jobs.files import records_in
from leafdata.study.jobs.models import design_of
from leafdata.study.jobs.plan import Job, job_title, train_sample
from leafdata.study.jobs.spec import JobFolder
from leafdata.workspace.store import Workspace

type Command = Literal["train", "eval"]

ALTERATION, UNALTERED = "augmentation", "unaltered"  # a column to slice by, and one of its values

_IMAGE_COLUMNS = ["source", "source_path", "sha256", "suffix", "width", "height", "group", "augmented"]
_BOX_COLUMNS = ["image_id", "class", *CORNERS, "derived", "difficult", "crowd"]
_ADVICE_OF_FORMAT_1 = re.compile(
    r" (`leafdata ingest` says why|For the weights: --pre|If that was done inside the b).*"
)
# These follow from the rest, or from when it ran, and so do not tell one study from another.
_NOT_IN_NAME = {"made", "costs", "facts", "designs", "origin", "revisions", "code", "parts"}


class Remark(NamedTuple):
    """A fact about a study, which its methods state, and any advice, which only its notes give."""

    fact: str
    advice: str = ""

    def __str__(self) -> str:
        return " ".join(filter(None, self))


class JobRecord(BaseModel):
    """`detector` is what the model is looked up by, and `settings` are its own, where they are not the recipe's."""

    model: str
    detector: str = ""
    fold: int | None
    seed: int
    folder: str
    predictions: str
    failure: str = ""
    outside: bool = False
    settings: dict[str, Any] = {}

    @property
    def title(self) -> str:
        return job_title(self.model, self.fold, self.seed)


class TrialRecord(BaseModel):
    """One of --tune's. Its `score` is mAP50-95 on val."""

    model: str
    fold: int | None
    folder: str
    settings: dict[str, float]
    score: float


class SplitRecord(BaseModel):
    """How many pictures one fold trained on, and the ids of the photos that it validated and tested on."""

    fold: int | None
    train_photos: int
    train_variants: int
    val: list[str]
    test: list[str]
    train_sample: list[str] = []


class CostRecord(BaseModel):
    parameters: int | None
    gflops: float | None
    megabytes: float | None
    milliseconds: float
    fps: float
    device: str


class RobustScore(NamedTuple):
    model: str
    fold: int | None
    seed: int
    corruption: str
    strength: int
    map50: float
    map50_95: float


class Robustness(BaseModel):
    """The scores of `--robustness`, for these `jobs`, on photos that were altered at up to `side` px."""

    side: int
    jobs: list[str]
    scores: list[RobustScore]


class Quote(NamedTuple):
    """A score of a study. Its interval is missing where there were too few groups."""

    metric: str
    value: float
    low: float | None
    high: float | None


class FinalModel(BaseModel):
    """What a model that was trained on every photo takes from its `study`, which was `scored_on` so."""

    study: str
    scored_on: str
    threshold: float
    scores: list[Quote]


class ImageCounts(BaseModel):
    """The workspace's images, those `unused` by reason, those with `derived` boxes that only train, and --group-by."""

    images: int
    unused: dict[str, int]
    derived: int
    grouped_by: list[str]


class Origin(BaseModel):
    """The workspace as the study found it. `photos` has a digest of the boxes of each one in use."""

    photos: dict[str, str]
    rules_off: list[str]
    copies_trained_on: bool


class StudyRecord(BaseModel):
    """A study. Format 1 lacks the fields from `facts` on.

    Attributes:
        images, truth: The scored photos as they were when the study was planned.
        on: The name of another test set.
        facts: The `notes` without their advice.
        designs: The base and options of each model that is a YOLO variant.
        revisions: Those of leafdata's code for each of its own models.
        code, parts: That of each of the user's own, and of the user's parts in each variant.
        plateau: How much of F1's top its thresholds are chosen from.
        folds_share_seeds: Whether every fold was trained with the same seeds.
        chosen_late: Those of `primary` and `margin` that were set after the models' test scores had been seen.
        final: For `train --all`, whose val photos were trained on and so must never be scored.
    """

    command: Command
    made: datetime
    recipe: Annotated[Recipe, AS_STORED]
    ttest: bool
    classes: list[str]
    splits: list[SplitRecord]
    jobs: list[JobRecord]
    images: list[dict[str, Any]]
    truth: list[dict[str, Any]]
    costs: dict[str, CostRecord] = {}
    on: str = ""
    notes: list[str] = []
    account: ImageCounts | None = None
    facts: list[str]
    designs: dict[str, str]
    origin: Origin | None = None
    revisions: dict[str, dict[str, str]] = {}
    code: dict[str, KeptCode] = {}
    plateau: float = 0
    folds_share_seeds: bool = True
    chosen_late: list[str] = []
    parts: dict[str, list[KeptCode]] = {}
    trials: list[TrialRecord] = []
    robustness: Robustness | None = Field(default=None, exclude_if=lambda value: value is None)
    final: FinalModel | None = Field(default=None, exclude_if=lambda value: value is None)

    def own_settings(self) -> dict[str, dict[str, Any]]:
        """Each model's, where they are not the recipe's `train`. Those of a tuned one are its first trial's."""
        own = {job.model: job.settings for job in self.jobs}
        first = {trial.model: trial.settings for trial in reversed(self.trials)}
        return {model: both for model, settings in own.items() if (both := settings | first.get(model, {}))}

    def settings_of(self, job: JobRecord) -> Training:
        return self.recipe.train.model_copy(update=job.settings)

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, record: Any) -> Any:
        if not isinstance(record, dict) or "facts" in record:
            return record
        detectors = {job["model"]: job.get("detector") or job["model"] for job in record.get("jobs", ())}
        facts = [_ADVICE_OF_FORMAT_1.sub("", note) for note in record.get("notes", ())]
        return record | {"facts": facts, "designs": _designs(detectors)}


def _designs(detectors: Mapping[str, str]) -> dict[str, str]:
    designs: dict[str, str] = {}
    for model, detector in detectors.items():
        with suppress(LeafdataError):  # a folder of predictions may be called anything
            designs |= {model: spec.name} if (spec := design_of(detector)) else {}
    return designs


@dataclass(frozen=True)
class Study:
    record: StudyRecord
    runs: Path
    name: str = ""

    @property
    def short_name(self) -> str:
        return self.name[:8]

    @property
    def description(self) -> str:
        made, train = self.record.made.astimezone(), self.record.recipe.train
        return f"run {self.short_name} of {made:%Y-%m-%d %H:%M}, {counted(train.epochs, 'epoch')} at {train.imgsz} px"

    @property
    def scored_on(self) -> str:
        record, folds = self.record, len(self.record.splits)
        own = (
            "nothing"
            if record.final
            else "val"
            if record.command == "train"
            else f"{folds} folds"
            if folds > 1
            else "hold-out"
        )
        return f"{record.on} ({own})" if record.on else own

    def folder(self, job: JobRecord) -> JobFolder:
        return JobFolder(self.runs / "jobs" / job.folder)

    def split(self, fold: int | None) -> SplitRecord:
        return next(split for split in self.record.splits if split.fold == fold)

    def receipt(self, job: JobRecord) -> dict[str, Any]:
        """How its training went. A job that failed, or was trained elsewhere, has none."""
        path = self.folder(job).receipt
        return dict(json.loads(path.read_bytes())) if path.exists() else {}

    def has_own_loop(self, job: JobRecord) -> bool:
        """Whether a user's class trained it, and not leafdata's loop."""
        return self.receipt(job).get("loop") == "own"

    @cached_property
    def dataset(self) -> Dataset:
        images = pd.DataFrame(self.record.images).set_index("id")
        return Dataset(images, pd.DataFrame(self.record.truth), tuple(self.record.classes))


def save_study(
    runs: Path,
    jobs: Sequence[Job],
    failures: Mapping[str, str],
    remarks: Sequence[Remark] = (),
    trained_on: Sequence[SplitRecord] = (),
    **fields: Any,
) -> Study:
    """`fields` are those of the record that the jobs do not tell. `trained_on` is for jobs that only predicted."""
    by_fold = {job.fold: job for job in jobs}
    images, boxes = pd.DataFrame(), pd.DataFrame()
    for asked in (job.to_predict for job in by_fold.values()):
        new = asked.where(~asked.images.index.to_series().isin(images.index))
        images, boxes = (
            pd.concat([images, new.images.reindex(columns=_IMAGE_COLUMNS, fill_value=False)]),
            pd.concat([boxes, new.boxes[_BOX_COLUMNS]]),
        )
    sizes = {split.fold: split.model_dump(include={"train_photos", "train_variants"}) for split in trained_on}
    record = StudyRecord(
        made=datetime.now(UTC),
        classes=jobs[0].spec.classes,
        splits=[_split_record(job).model_copy(update=sizes.get(fold)) for fold, job in by_fold.items()],
        jobs=[_job_record(job, failures, fields["recipe"].train) for job in jobs],
        images=rows(images.reset_index(names="id")),
        truth=rows(boxes),
        notes=list(map(str, remarks)),
        facts=[remark.fact for remark in remarks if remark.fact],
        designs={job.model: job.design for job in jobs if job.design},
        parts={job.model: job.spec.parts for job in jobs if job.spec.parts},
        code={job.model: job.spec.code for job in jobs if job.spec.code},
        plateau=PLATEAU,
        folds_share_seeds=any(job.fold and not job.outside and job.spec.seed == job.repeat for job in jobs),
        **fields,
    )
    name = fingerprint(record.model_dump(mode="json", exclude=_NOT_IN_NAME))
    OwnFiles.of_store(runs).claim([f"studies/{name}.json"])
    write_bytes(runs / "studies" / f"{name}.json", record.model_dump_json().encode())
    return Study(record, runs, name)


def _split_record(job: Job) -> SplitRecord:
    is_variant = job.parts["train"].images["parent"] != ""
    val, test = (list(job.parts[part].images.index) for part in ("val", "test"))
    sample = list(train_sample(job.parts).images.index)
    photos, variants = int((~is_variant).sum()), int(is_variant.sum())
    return SplitRecord(
        fold=job.fold, train_photos=photos, train_variants=variants, val=val, test=test, train_sample=sample
    )


def _job_record(job: Job, failures: Mapping[str, str], shared: Training) -> JobRecord:
    spec, folder = job.spec, job.folder.path.name
    failure = failures.get(folder, "")
    return JobRecord(
        model=job.model,
        detector=spec.model if spec.model != job.model else "",
        fold=job.fold,
        seed=job.repeat,
        folder=folder,
        predictions=spec.predictions,
        failure=failure,
        outside=job.outside,
        settings={key: own for key in OWN_KEYS if (own := getattr(spec.settings, key)) != getattr(shared, key)},
    )


def stored_studies(runs: Path) -> list[Study]:
    """Every study, the latest first."""
    files = records_in(runs / "studies")
    studies = [Study(StudyRecord.model_validate_json(path.read_bytes()), runs, path.stem) for path in files]
    return sorted(studies, key=lambda study: study.record.made, reverse=True)


def chosen_late(runs: Path, recipe: Recipe, jobs: Sequence[Job]) -> list[str]:
    """Those of `primary` and `margin` that an earlier study, which showed that model's test scores, was without."""
    if not (keys := [key for key in ("primary", "margin") if getattr(recipe, key)]):
        return []
    own = {
        (job.folder.path.name, job.spec.predictions)
        for job in jobs
        if job.model == (recipe.primary or recipe.models[-1])
    }
    records = [study.record for study in stored_studies(runs) if study.record.command == "eval"]
    seen = [each for each in records if own & {(job.folder, job.predictions) for job in each.jobs}]

    def set_in_time(key: str) -> bool:
        alike = (each for each in seen if each.recipe.models[0] == recipe.models[0] and key not in each.chosen_late)
        return any(getattr(each.recipe, key) == getattr(recipe, key) for each in alike)

    return [key for key in keys if seen and not set_in_time(key)]


def sweep_photos(store: Workspace) -> None:
    """Delete the stored photos that are neither ingested nor shown by any study's report. The store must be locked."""
    studied = {image["sha256"] for study in stored_studies(store.runs) for image in study.record.images}
    with store.reading() as database:
        store.sweep(store.images, {*database.read("images")["sha256"], *studied})


def find_study(runs: Path, name: str | None) -> Study:
    """The `eval` whose name starts so, or else the latest."""
    studies = [study for study in stored_studies(runs) if study.record.command == "eval"]
    if not studies:
        raise LeafdataError(f"{runs.parent} holds no study to report on. Run `leafdata eval` first.")
    return one_named(studies, name) if name else studies[0]


def one_named(studies: Sequence[Study], name: str) -> Study:
    fitting = [study for study in studies if study.name.startswith(name)]
    if len(fitting) != 1:
        raise LeafdataError(
            f"{'More than one' if fitting else 'No'} study is called {name}. `leafdata runs` lists them."
        )
    return fitting[0]


class ReportContext(BaseModel):
    """A bundle stores it, so that the same report comes out anywhere.

    Attributes:
        groups: Today's group of each content hash.
        metadata: For each column that scores are sliced by, the value of each image id.
        licences: What each source says of its own.
        changes: How the workspace has moved on since the study was planned.
    """

    groups: dict[str, str] = {}
    metadata: dict[str, dict[str, str]] = {}
    licences: dict[str, str] = {}
    protocol: Literal["coco", "ultralytics"] = "coco"
    changes: list[str] = []

    @property
    def group_of_hash(self) -> pd.Series[str]:
        return pd.Series(self.groups, dtype="str")

    def groups_of(self, study: Study) -> pd.Series[str]:
        """By image id. A photo that has left the workspace keeps the group that it had."""
        images = study.dataset.images
        return images["sha256"].map(self.group_of_hash).fillna(images.get("group", images["sha256"]))

    def facts(self, images: pd.DataFrame) -> pd.DataFrame:
        """The columns to slice these images by."""
        table = pd.DataFrame(self.metadata, images.index, dtype="str")
        if "augmented" in images and images["augmented"].nunique() > 1:
            table[ALTERATION] = images["augmented"].map({False: UNALTERED, True: "augmented"})
        return table.assign(source=images["source"]) if images["source"].nunique() > 1 else table
