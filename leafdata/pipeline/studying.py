"""`leafdata train`, `eval` and `report`."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pandas as pd

from leafdata.core.errors import LeafdataError, UsageError
from leafdata.core.progress import SILENT, Progress
from leafdata.core.recipe import Recipe, load_recipe
from leafdata.core.words import counted, listed
from leafdata.detectors import registry
from leafdata.detectors.devices import CPU, choose_device
from leafdata.pipeline.deduping import ensure_kinship
from leafdata.pipeline.splitting import current_split, parts_of, say_if_variants_lack, settings_for
from leafdata.report.outcome import Outcome, conclude
from leafdata.report.study_report import write_results
from leafdata.study.plan import Job, plan_jobs
from leafdata.study.record import Study, save_study, stored_studies
from leafdata.study.runner import jobs_at_once, run_jobs
from leafdata.study.scoring import score_study
from leafdata.workspace import view
from leafdata.workspace.resized import at_size
from leafdata.workspace.store import Location, Workspace


@dataclass(frozen=True)
class Plan:
    """`device` is empty when there is nothing to run."""

    device: str
    to_run: list[str]
    reused: list[str]


@dataclass(frozen=True)
class Evaluation:
    """`outcome` is None after a dry run; `report` is the path of `report.html`, where one was written."""

    plan: Plan
    outcome: Outcome | None = None
    report: Path | None = None


class JobsFailedError(LeafdataError):
    """Some jobs failed. `result` holds the evaluation of the models that finished."""

    def __init__(self, failures: list[str], result: Evaluation) -> None:
        lines = "".join(f"\n  {failure}" for failure in failures)
        super().__init__(f"{counted(len(failures), 'job')} failed. The same command runs only those again.{lines}")
        self.result = result


def evaluate(
    models: Sequence[str] = (),
    *,
    workspace: Location | None = None,
    kfold: int | None = None,
    ttest: bool = False,
    out: Location | None = None,
    recipe: str | Path | Recipe = "default",
    epochs: int | None = None,
    imgsz: int | None = None,
    batch: int | None = None,
    settings: Mapping[str, object] | None = None,
    seeds: int = 1,
    device: str | None = None,
    keep_copies: bool = False,
    dry_run: bool = False,
    progress: Progress = SILENT,
) -> Evaluation:
    """Train what is missing, score every model on the test part, and write the report.

    Args:
        models: The first is the baseline. With none, the recipe's.
        kfold: Use this many folds, not the hold-out split.
        ttest: Test each model against the baseline, paired by fold.
        out: The results folder; by default `results` in the workspace.
        settings: Keys of the recipe to replace, such as `{"lr0": 0.02}`.
        seeds: Train each model this many times in each fold.
        device: `cpu`, `mps` or a GPU's number; by default the best that there is.
        keep_copies: Train on spare copies too.
        dry_run: Stop after the plan.

    Raises:
        JobsFailedError: After the report is written, if a job crashed or diverged.
    """
    wishes = {**(settings or {}), **given(epochs=epochs, imgsz=imgsz, batch=batch, **{"split.kfold": kfold})}
    protocol = checked_protocol(recipe, wishes, models)
    if ttest and len(protocol.models) < 2:
        raise UsageError("--ttest compares models, and there is only one. Name two: -m BASELINE -m OTHER.")
    if ttest and kfold is None:
        raise UsageError("--ttest pairs the models fold by fold, so it needs folds. Add --kfold 5.")
    store = Workspace(workspace)
    folder = _results_folder(store, out)
    request = _Request("eval", protocol, wishes, kfold is not None, ttest, seeds, device, keep_copies, dry_run)
    plan, study = _run(store, request, progress)
    return _checked(_report(store, study, plan, folder, progress)) if study else Evaluation(plan)


def train(
    model: str,
    *,
    workspace: Location | None = None,
    recipe: str | Path | Recipe = "default",
    epochs: int | None = None,
    imgsz: int | None = None,
    batch: int | None = None,
    settings: Mapping[str, object] | None = None,
    seeds: int = 1,
    device: str | None = None,
    keep_copies: bool = False,
    dry_run: bool = False,
    progress: Progress = SILENT,
) -> Evaluation:
    """Train one model on the hold-out split, and score it on val. The arguments are those of `evaluate`.

    The test part is left for `evaluate`, which reuses the model, so that settings are never tuned on it.
    """
    wishes = {**(settings or {}), **given(epochs=epochs, imgsz=imgsz, batch=batch)}
    request = _Request(
        "train", checked_protocol(recipe, wishes, [model]), wishes, False, False, seeds, device, keep_copies, dry_run
    )
    plan, study = _run(Workspace(workspace), request, progress)
    return _checked(Evaluation(plan, conclude(study, score_study(study, pd.Series(), "val"), "val") if study else None))


def rebuild_report(
    *, workspace: Location | None = None, out: Location | None = None, progress: Progress = SILENT
) -> Evaluation:
    """Score the latest `evaluate` again from its stored predictions, and write its report. It never trains."""
    store = Workspace(workspace)
    folder = _results_folder(store, out)
    study = next((study for study in stored_studies(store.runs) if study.record.command == "eval"), None)
    if study is None:
        raise LeafdataError(f"{store.folder} holds no study to report on. Run `leafdata eval` first.")
    plan = Plan("", [], [job.title for job in study.record.jobs if not job.failure])
    return _checked(_report(store, study, plan, folder, progress))


@dataclass(frozen=True)
class _Request:
    command: Literal["train", "eval"]
    recipe: Recipe
    wishes: Mapping[str, object]
    folded: bool
    ttest: bool
    seeds: int
    device: str | None
    keep_copies: bool
    dry_run: bool


def given(**options: object) -> dict[str, object]:
    return {name: value for name, value in options.items() if value is not None}


def checked_protocol(recipe: str | Path | Recipe, wishes: Mapping[str, object], models: Sequence[str]) -> Recipe:
    names = [models] if isinstance(models, str) else list(models)
    protocol = load_recipe(recipe).with_settings({**wishes, **given(models=names or None)})
    for name in protocol.models:
        registry.find(name)
    if not protocol.models:
        raise UsageError("The recipe names no model. Name one with -m.")
    if twice := {name for name in protocol.models if protocol.models.count(name) > 1}:
        raise UsageError(f"{listed(sorted(twice))} is named twice. To repeat a model, use --seeds.")
    return protocol


def _results_folder(store: Workspace, out: Location | None) -> Path:
    """Checked now, not after hours of training."""
    store.require()
    folder = Path(out) if out else store.folder / "results"
    nearest = next(path for path in (folder, *folder.resolve().parents) if path.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise LeafdataError(f"Results cannot be written to {folder}: {nearest}: {error.strerror}.") from error
    return folder


def _run(store: Workspace, request: _Request, progress: Progress) -> tuple[Plan, Study | None]:
    if request.seeds < 1:
        raise UsageError("--seeds is the number of runs, so it is at least 1.")
    device = choose_device(request.device) if request.device else None
    recipe, jobs = _plan(store, request, progress)
    pending = [job for job in jobs if not job.finished]
    device = device or (choose_device() if pending else CPU)
    at_once = jobs_at_once(device, recipe.train, len(pending))
    reused = [job.title for job in jobs if job.finished]
    plan = Plan(device.description if pending else "", [job.title for job in pending], reused)
    where = f" on {device.description}, {at_once} at a time" if pending else ""
    progress.say(
        f"Plan: {counted(len(pending), 'job')} to run{where}; {len(reused)} reused. {listed(recipe.models, 20)}, "
        f"{counted(recipe.train.epochs, 'epoch')} at {recipe.train.imgsz} px, batch {recipe.train.batch}."
    )
    if request.dry_run:
        return plan, None
    for parts in {job.fold: job.parts for job in pending}.values():
        for part in parts.values():
            at_size(part, recipe.train.imgsz, store.cache)
    failures = run_jobs(pending, device, at_once, store.cache, progress)
    return plan, save_study(store.runs, request.command, recipe, request.ttest, jobs, failures)


def _plan(store: Workspace, request: _Request, progress: Progress) -> tuple[Recipe, list[Job]]:
    """The jobs, and the recipe with the split and the augmentation that the workspace really has."""
    with store.changing(progress) as database:
        split = settings_for(database, request.recipe, request.wishes)
        dataset = current_split(store, database, split, request.folded, progress)
        folds = range(1, split.kfold + 1) if request.folded else [None]
        splits = {fold: parts_of(database, dataset, split, fold, request.keep_copies) for fold in folds}
        say_if_variants_lack(database, dataset, progress)
        recipe = request.recipe.model_copy(update={"split": split, "augment": view.augment_settings(database)})
        return recipe, plan_jobs(recipe, splits, request.seeds, store.runs)


def _report(store: Workspace, study: Study, plan: Plan, folder: Path, progress: Progress) -> Evaluation:
    with store.changing(progress) as database:
        ensure_kinship(store, database, progress)
        images = view.with_kinship(database, view.ingested_images(store, database))
    scored = score_study(study, images.drop_duplicates("sha256").set_index("sha256")["group"])
    outcome = conclude(study, scored)
    return Evaluation(plan, outcome, write_results(folder, study, scored, outcome, store.images))


def _checked(evaluation: Evaluation) -> Evaluation:
    if evaluation.outcome and evaluation.outcome.failures:
        raise JobsFailedError(evaluation.outcome.failures, evaluation)
    return evaluation
