"""`leafdata train` and `eval`."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Unpack

import pandas as pd

from leafdata.api._options import StudyOptions, TrainingKeywords, start_notes, study_options
from leafdata.api._other_data import OtherData, read_other_data
from leafdata.api.report import EvaluateResult, Plan, ReportOptions, checked, report_on, results_folder
from leafdata.api.score import Protocol
from leafdata.api.split import current_split, parts_of, say_if_variants_lack, settings_for
from leafdata.api.status import exclusions
from leafdata.core.dataset import Dataset
from leafdata.core.errors import UsageError
from leafdata.core.progress import SILENT, Progress
from leafdata.core.recipe import Recipe
from leafdata.core.words import counted, listed
from leafdata.detectors.devices import Device, choose_devices
from leafdata.report.results.outcome import conclude
from leafdata.study.analysis import costs
from leafdata.study.analysis.scoring import score_study
from leafdata.study.jobs import external, ray_backend
from leafdata.study.jobs.local import LocalBackend
from leafdata.study.jobs.models import resolve_models
from leafdata.study.jobs.plan import Job, Parts, plan_jobs
from leafdata.study.jobs.runner import Backend, run_jobs
from leafdata.study.record import Command, ImageCounts, Study, save_study
from leafdata.workspace import view
from leafdata.workspace.database import Database
from leafdata.workspace.image_cache import at_size
from leafdata.workspace.lookup import as_names
from leafdata.workspace.store import Location, Workspace


def evaluate(
    models: Sequence[str] = (),
    *,
    workspace: Location | None = None,
    kfold: int | None = None,
    ttest: bool = False,
    out: Location | None = None,
    recipe: str | Path | Recipe = "default",
    on: Location | None = None,
    by: str | Sequence[str] = (),
    protocol: Protocol = "coco",
    verify: bool = False,
    progress: Progress = SILENT,
    **keywords: Unpack[TrainingKeywords],
) -> EvaluateResult:
    """Train what is missing, score every model on the test part, and write the report.

    Args:
        models: The first is the baseline. With none, the recipe's.
        kfold: Use this many folds, not the hold-out split.
        ttest: Test each model against the baseline, paired by fold.
        out: The results folder; by default `results` in the workspace.
        on: Another dataset to take the test part's place, less any photos that the models have seen.
        by: Metadata columns to slice the scores by.
        protocol: `ultralytics` adds the figures as that tool computes them.
        verify: Score again with pycocotools, and fail if it disagrees.
        epochs, imgsz, batch: In place of the recipe's.
        pretrained: Start every model from published weights, which are downloaded once.
        settings: Any keys of the recipe to replace, such as `{"lr0": 0.02}`.
        seeds: Train each model this many times.
        device: `cpu`, `mps`, a GPU's number or several, as `0,1`; by default the best that there is.
        threads: The cores for each job, which decides how many run at once.
        ray: The address of a Ray cluster to run the jobs on.
        keep_copies: Train on spare copies too.
        dry_run: Stop after the plan.

    Raises:
        JobsFailedError: After the report is written, if a job crashed or diverged.
    """
    options, store = study_options(recipe, models, keywords, kfold, ttest), Workspace(workspace, progress)
    return evaluate_study(store, options, ReportOptions(as_names(by), protocol, verify), out, on, progress)


def evaluate_study(
    store: Workspace,
    options: StudyOptions,
    reporting: ReportOptions,
    out: Location | None,
    on: Location | None,
    progress: Progress,
) -> EvaluateResult:
    folder = results_folder(store, out, Path(on).stem if on else "")
    other = read_other_data(store, on, progress) if on else None
    reporting.check(store, other)
    plan, study = _run(store, "eval", options, other, progress)
    return report_on(store, study, plan, folder, reporting, progress) if study else EvaluateResult(plan)


def train(
    model: str,
    *,
    workspace: Location | None = None,
    recipe: str | Path | Recipe = "default",
    progress: Progress = SILENT,
    **keywords: Unpack[TrainingKeywords],
) -> EvaluateResult:
    """Train one model on the hold-out split, and score it on val. The arguments are those of `evaluate`.

    The test part is left for `evaluate`, which reuses the model, so that settings are never tuned on it.
    """
    plan, study = _run(
        Workspace(workspace, progress), "train", study_options(recipe, [model], keywords), None, progress
    )
    return checked(EvaluateResult(plan, conclude(study, score_study(study, pd.Series(), "val")) if study else None))


def _run(
    store: Workspace, command: Command, options: StudyOptions, other: OtherData | None, progress: Progress
) -> tuple[Plan, Study | None]:
    devices = choose_devices(options.device) if options.device else None
    recipe, jobs, notes, account = _plan(store, command, options, other, progress)
    pending = [job for job in jobs if not job.finished and not job.outside]
    brought = [(job, external.read_external(job, store.runs)) for job in jobs if job.outside and not job.finished]
    with _backend(options, devices, jobs) if pending else nullcontext() as backend:
        plan = _announced(recipe, jobs, pending, backend, progress)
        for note in notes:
            progress.say(note)
        if options.dry_run:
            return plan, None
        for job, found in brought:
            external.store_external(job, found)
        for parts in {job.fold: job.parts for job in pending}.values():
            for part in parts.values():
                at_size(part, recipe.train.imgsz, store.cache, progress)
        failures = run_jobs(pending, backend, store.cache, progress) if backend else {}
    earlier = None if pending else costs.earlier_costs(store.runs, jobs)
    measured = earlier or costs.measure_costs(jobs, failures, devices[0] if devices else None, progress)
    facts = {"command": command, "recipe": recipe, "ttest": options.ttest, "costs": measured, "notes": notes}
    on = other.name if other else ""
    return plan, save_study(store.runs, jobs, failures, on=on, account=account, **facts)


def _backend(options: StudyOptions, devices: list[Device] | None, jobs: list[Job]) -> AbstractContextManager[Backend]:
    trained, threads = sum(not job.outside for job in jobs), options.threads
    if options.ray:
        return ray_backend.connected(options.ray, trained, devices is None, threads)
    return nullcontext(LocalBackend(devices or choose_devices(), jobs[0].spec.settings, trained, threads))


def _announced(
    recipe: Recipe, jobs: list[Job], pending: list[Job], backend: Backend | None, progress: Progress
) -> Plan:
    reused, train = [job.title for job in jobs if job.finished or job.outside], recipe.train
    where = f" on {backend.description}, up to {min(backend.most_at_once, len(pending))} at a time" if backend else ""
    trained = sum(job.folder.receipt.exists() for job in pending)
    only = f" ({trained} trained already, and only to predict)" if trained else ""
    start = "pretrained" if train.pretrained else "from scratch"
    how = f", {counted(train.epochs, 'epoch')} at {train.imgsz} px, batch {train.batch}, {start}"
    progress.say(
        f"Plan: {counted(len(pending), 'job')} to run{where}{only}; {len(reused)} reused. "
        f"{listed(recipe.models, 20)}{'' if all(job.outside for job in jobs) else how}."
    )
    return Plan(backend.description if backend else "", [job.title for job in pending], reused)


def _plan(
    store: Workspace, command: Command, options: StudyOptions, other: OtherData | None, progress: Progress
) -> tuple[Recipe, list[Job], list[str], ImageCounts]:
    """The recipe with the split and the augmentation that the workspace really has, its jobs, and facts of them."""
    store.require()
    models, notes = resolve_models(options.recipe), start_notes(options.recipe)
    if (names := [each.name for each in models if each.outside]) and (other or command == "train"):
        raise UsageError(f"{names[0]} holds predictions, not a model. Only `eval` without --on can take it.")
    with store.changing() as database:
        split = settings_for(database, options.recipe, options.split_overrides)
        dataset = current_split(store, database, split, options.folded, progress)
        folds = range(1, split.kfold + 1) if options.folded else [None]
        splits = {fold: parts_of(database, dataset, split, fold, options.keep_copies) for fold in folds}
        say_if_variants_lack(database, dataset, progress)
        account = _account(database, dataset)
        recipe = options.recipe.model_copy(
            update={
                "models": [each.name for each in models],
                "split": split,
                "score_on": "folds" if options.folded else "hold-out",
                "augment": view.augment_settings(database),
            }
        )
    if other:
        splits = {fold: {**parts, "test": other.unseen_in(parts)} for fold, parts in splits.items()}
        notes += other.notes([parts["test"] for parts in splits.values()])
    notes += _if_already_augmented(splits.values()) if command == "eval" else ()
    jobs = plan_jobs(models, recipe.train, splits, options.seeds, store.runs)
    return recipe, jobs, notes, account


def _account(database: Database, dataset: Dataset) -> ImageCounts:
    images = dataset.images[dataset.images["parent"] == ""]
    return ImageCounts(
        images=len(images),
        unused=exclusions(dataset),
        derived=int((images["derived"] & (images["excluded"] == "") & ~images["scored"]).sum()),
        grouped_by=view.dedupe_settings(database)["group_by"],
    )


def _if_already_augmented(splits: Iterable[Parts]) -> Iterator[str]:
    tested = pd.concat(parts["test"].images for parts in splits).drop_duplicates("sha256")
    if altered := int(tested["augmented"].sum()):
        yield (
            f"{altered:,} of the {counted(len(tested), 'test photo')} came already augmented, with no unaltered copy. "
            "If that was done inside the boxes, the labels show in the pixels. An export without augmentation is safer."
        )
