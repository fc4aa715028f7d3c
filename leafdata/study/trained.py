"""Turns the jobs of stored studies into jobs that only predict, on another test part."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from leafdata.core.dataset import Dataset
from leafdata.core.errors import LeafdataError
from leafdata.core.recipe import OWN_KEYS
from leafdata.core.words import counted, listed
from leafdata.study.jobs.models import name_and_detector
from leafdata.study.jobs.plan import Job, asking, seen_by
from leafdata.study.jobs.spec import JobSpec
from leafdata.study.record import JobRecord, Study, stored_studies

_TO_TRAIN = "To train for this test, give a training option too, such as --epochs."


@dataclass(frozen=True)
class TrainedModel:
    study: Study
    jobs: list[JobRecord]

    @property
    def name(self) -> str:
        return self.jobs[0].model


def trained_models(runs: Path, given: Sequence[str], folds: int | None) -> list[TrainedModel]:
    """Those of the latest study that has them all, or else each one's latest. It is empty if none was ever trained."""
    studies = [
        study for study in stored_studies(runs) if folds in (None, len(study.record.splits)) and not study.record.final
    ]
    studies = [study for study in studies if not (study.record.on and _only_predicted(study, studies))]
    if not given:
        whole = (_models_in(study, study.record.recipe.models) for study in studies)
        return next(filter(None, whole), [])
    if together := next((found for each in studies if len(found := _models_in(each, given)) == len(given)), None):
        return together
    latest = {name: next(filter(None, (_models_in(study, [name]) for study in studies)), []) for name in given}
    found = [own[0] for own in latest.values() if own]
    if found and (untrained := [name for name, own in latest.items() if not own]):
        raise LeafdataError(f"--on scores trained models, and {listed(untrained)} is not one. {_TO_TRAIN}")
    if any(_protocol(each) != _protocol(found[0]) for each in found):
        runs_of = listed(f"{each.name} (run {each.study.short_name})" for each in found)
        raise LeafdataError(f"{runs_of} were trained with different settings or photos. {_TO_TRAIN}")
    return found


def _only_predicted(study: Study, studies: Sequence[Study]) -> bool:
    """Whether it is a test on other data, of jobs that a run on the workspace's own data has too."""
    own = {job.folder for job in study.record.jobs}
    return any(own <= {job.folder for job in each.record.jobs} for each in studies if not each.record.on)


def _models_in(study: Study, given: Sequence[str]) -> list[TrainedModel]:
    def jobs_of(name: str, detector: str) -> list[JobRecord]:
        own = [job for job in study.record.jobs if job.model.lower() == name.lower() and not job.outside]
        return [job for job in own if name == detector or detector == job.detector]

    found = (jobs_of(*name_and_detector(each)) for each in given)
    return [TrainedModel(study, jobs) for jobs in found if jobs and not any(job.failure for job in jobs)]


def _protocol(model: TrainedModel) -> object:
    specs = (_spec(model.study, job) for job in model.jobs)
    return [(spec.data, spec.settings.model_dump(exclude=set(OWN_KEYS)), spec.seed) for spec in specs]


def _spec(study: Study, job: JobRecord) -> JobSpec:
    if not (folder := study.folder(job)).receipt.exists():
        raise LeafdataError(f"{folder.receipt} is gone, and with it the model {job.title}. {_TO_TRAIN}")
    return JobSpec.model_validate_json(folder.spec.read_bytes())


def predicting_jobs(
    models: Sequence[TrainedModel], ingested: pd.DataFrame, unseen: Callable[[set[str]], Dataset]
) -> list[Job]:
    """`ingested` are the workspace's images. `unseen` gives the test part for a model that saw these hashes."""
    study, files = models[0].study, ingested.drop_duplicates("sha256").set_index("sha256")[["path", "plain"]]

    def stored(ids: list[str]) -> Dataset:
        own = study.dataset.where(study.dataset.images.index.to_series().isin(ids))
        return replace(own, images=own.images.join(files, on="sha256").assign(scored=True, parent=""))

    jobs = []
    for split in study.record.splits:
        own = [(model.study, job) for model in models for job in model.jobs if job.fold == split.fold]
        seen = seen_by(own[0][0].folder(own[0][1]))
        if gone := len(seen - set(files.index)):
            raise LeafdataError(
                f"{counted(gone, 'photo')} that the models saw left the workspace, so copies of them cannot be kept "
                f"out of the test. Ingest their source again. {_TO_TRAIN}"
            )
        test = replace(unseen(seen), classes=study.dataset.classes)
        parts = {"train": stored(split.train_sample), "val": stored(split.val), "test": test}
        asked = asking(parts)
        for home, job in sorted(own, key=lambda pair: pair[1].seed):
            spec = _spec(home, job).model_copy(update={**asked, "pretrained": None})
            if code := home.record.code.get(job.model):
                spec = spec.model_copy(update={"code": code})
            spec = spec.model_copy(update={"parts": home.record.parts.get(job.model, [])})
            jobs.append(
                Job(job.model, spec, job.fold, home.folder(job), parts, design=home.record.designs.get(job.model, ""))
            )
    return jobs
