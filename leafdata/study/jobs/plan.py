"""Which jobs a study needs, and which of them are already done."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from leafdata.core.boxes import CORNERS
from leafdata.core.dataset import Dataset
from leafdata.core.errors import LeafdataError
from leafdata.core.fingerprint import fingerprint
from leafdata.core.recipe import Training
from leafdata.detectors.tiles import tiles_option
from leafdata.metrics.matching import detection_cap
from leafdata.study.jobs.models import ModelSpec
from leafdata.study.jobs.spec import JobFolder, JobSpec

type Parts = Mapping[str, Dataset]

SEEDS_OF_A_FOLD = 1000
_FINAL_VAL = 8
_TRAIN_SAMPLE = (100, 500)  # as many as are tested, within these bounds


@dataclass(frozen=True)
class Job:
    """`model` is its name in the study, which the spec's may not be. `fold` is None on the hold-out split."""

    model: str
    spec: JobSpec
    fold: int | None
    folder: JobFolder
    parts: Parts
    outside: bool = False
    design: str = ""
    folder_for: Callable[[Training, bool], JobFolder] | None = None  # with other settings, and as a trial

    @property
    def repeat(self) -> int:
        """Which of its model's runs on this fold it is, from 0. Tables call that its seed."""
        return self.spec.seed % SEEDS_OF_A_FOLD

    @property
    def title(self) -> str:
        return job_title(self.model, self.fold, self.repeat) + (f", trial {self.spec.trial}" if self.spec.trial else "")

    @property
    def finished(self) -> bool:
        return (self.folder.receipt if self.spec.trial else self.folder.predictions(self.spec.predictions)).exists()

    @property
    def seen(self) -> list[str]:
        return sorted(seen_in(self.parts))

    @property
    def to_predict(self) -> Dataset:
        return _none_of(self.parts["val"]) if self.spec.trial else _to_predict(self.parts)

    def with_settings(self, settings: Training, trial: int = 0) -> Job:
        """A trial does not even have the test part."""
        assert self.folder_for
        spec = self.spec.model_copy(update={"settings": settings, "trial": trial})
        parts = {name: part for name, part in self.parts.items() if not (trial and name == "test")}
        return replace(self, spec=spec, folder=self.folder_for(settings, bool(trial)), parts=parts)


def _none_of(dataset: Dataset) -> Dataset:
    return dataset.where(pd.Series(False, dataset.images.index))


def job_title(model: str, fold: int | None, seed: int) -> str:
    return model + (f", fold {fold}" if fold else "") + (f", seed {seed}" if seed else "")


def plan_jobs(models: Sequence[ModelSpec], splits: Mapping[int | None, Parts], seeds: int, runs: Path) -> list[Job]:
    """A job's folder is named by a fingerprint of all that shapes the model, and nothing else."""
    jobs = []
    for fold, parts in splits.items():
        _require_boxes(parts, fold)
        classes, asked = list(parts["train"].classes), asking(parts)
        contents = _contents(parts["train"]), _contents(parts["val"], marked=True), classes
        data = fingerprint(*contents)
        for repeat in range(seeds):
            seed = SEEDS_OF_A_FOLD * (fold or 0) + repeat  # folds that shared one would share its luck
            for model in (each for each in models if not (repeat and each.outside)):
                spec = _spec(model, seed, classes, data=data, **asked)
                jobs.append(_job(model, spec, fold, parts, partial(_folder, runs, model, contents, seed)))
    return jobs


def final_job(model: ModelSpec, photos: Dataset, runs: Path) -> Job:
    """It learns from all. Its val part is only a few of those, for a model that wants one and to check an export."""
    originals = photos.images.loc[photos.images["parent"] == "", "sha256"].sort_values()
    few = originals[originals.index.isin(photos.boxes["image_id"])].head(_FINAL_VAL).index
    val = photos.where(photos.images.index.to_series().isin(few))
    parts, classes = {"train": photos, "val": val, "test": _none_of(photos)}, list(photos.classes)
    contents = _contents(photos), "final", classes
    spec = _spec(model, 0, classes, data=fingerprint(*contents), final=True, **asking(parts))
    return _job(model, spec, None, parts, partial(_folder, runs, model, contents, 0))


def _spec(model: ModelSpec, seed: int, classes: list[str], **fields: Any) -> JobSpec:
    start: dict[str, Any] = {"pretrained": model.pretrained, "code": model.code, "parts": model.parts}
    return JobSpec(model=model.detector, seed=seed, settings=model.settings, classes=classes, **start | fields)


def _job(
    model: ModelSpec, spec: JobSpec, fold: int | None, parts: Parts, folder_for: Callable[[Training, bool], JobFolder]
) -> Job:
    design = model.design.name + tiles_option(model.detector) if model.design else ""
    return Job(model.name, spec, fold, folder_for(model.settings, False), parts, model.outside, design, folder_for)


def _folder(
    runs: Path, model: ModelSpec, contents: Sequence[object], seed: int, settings: Training, trial: bool
) -> JobFolder:
    name = fingerprint(model.identity, fingerprint(*contents, settings.identity()), seed)
    return JobFolder(runs / "jobs" / f"{model.stem}-{'trial-' * trial}{name}")


def asking(parts: Parts) -> dict[str, Any]:
    """The fields of a job's spec that say what it is to predict."""
    asked = _to_predict(parts)
    most_boxes = detection_cap(asked.boxes)
    return {"predictions": fingerprint(sorted(asked.images["sha256"]), most_boxes), "most_boxes": most_boxes}


def _require_boxes(parts: Parts, fold: int | None) -> None:
    for name, part in parts.items():
        if (part.boxes["difficult"] | part.boxes["crowd"]).all():
            where = f"fold {fold}" if fold else "the hold-out split"
            raise LeafdataError(f"The {name} part of {where} has no boxes to score or learn. Add labelled photos.")


def train_sample(parts: Parts) -> Dataset:
    """Some of the training photos, scored too, to show how far a model does better on what it has seen."""
    images, size = parts["train"].images, int(np.clip(len(parts["test"].images), *_TRAIN_SAMPLE))
    is_other = ~images.index.isin(parts["val"].images.index)  # a final model's val photos are among them
    chosen = images.loc[images["scored"] & is_other, "sha256"].sort_values().head(size)
    return parts["train"].where(images.index.to_series().isin(chosen.index))


def _to_predict(parts: Parts) -> Dataset:
    asked = [parts["val"], parts["test"], train_sample(parts)]
    return replace(
        asked[0], images=pd.concat(each.images for each in asked), boxes=pd.concat(each.boxes for each in asked)
    )


def _contents(dataset: Dataset, marked: bool = False) -> str:
    """Which boxes are `marked` as difficult matters where they are scored, not where they are learnt."""
    boxes = dataset.boxes.assign(sha256=dataset.boxes["image_id"].map(dataset.images["sha256"]))
    labels = sorted(zip(*(boxes[name].tolist() for name in ["sha256", "class", *CORNERS, "crowd"]), strict=True))
    difficult = sorted(boxes.loc[boxes["difficult"] & marked, ["sha256", *CORNERS]].to_numpy().tolist())
    return fingerprint(sorted(dataset.images["sha256"]), labels, *difficult)


def seen_in(parts: Parts) -> set[str]:
    return {sha256 for part in ("train", "val") for sha256 in parts[part].images["original_sha256"]}


def seen_by(folder: JobFolder) -> set[str]:
    return set(json.loads(folder.seen.read_bytes()))
