"""`leafdata train` and `eval`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Unpack

import pandas as pd

from leafdata.api._options import TrainingOptions, recipe_overrides, resolve_recipe, start_notes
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
from leafdata.study.record import ImageCounts, Study, save_study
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
    **options: Unpack[TrainingOptions],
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
        options: `epochs`, `imgsz`, `batch`, `pretrained`, `settings`, `seeds`, `device`, `threads`, `ray`,
            `keep_copies` and `dry_run`, as `_options.TrainingOptions` describes them.

    Raises:
        JobsFailedError: After the report is written, if a job crashed or diverged.
    """
    overrides, store = recipe_overrides(options, kfold), Workspace(workspace, progress)
    followed = resolve_recipe(recipe, overrides, models)
    if ttest and len(followed.models) < 2:
        raise UsageError("--ttest compares models, and there is only one. Name two: -m BASELINE -m OTHER.")
    if ttest and kfold is None:
        raise UsageError("--ttest pairs the models fold by fold, so it needs folds. Add --kfold 5.")
    folder = results_folder(store, out, Path(on).stem if on else "")
    reporting = ReportOptions(as_names(by), protocol, verify)
    other = read_other_data(store, on, progress) if on else None
    reporting.check(store, other)
    plan, study = _run(store, _Request("eval", followed, overrides, options, kfold is not None, ttest, other), progress)
    return report_on(store, study, plan, folder, reporting, progress) if study else EvaluateResult(plan)


def train(
    model: str,
    *,
    workspace: Location | None = None,
    recipe: str | Path | Recipe = "default",
    progress: Progress = SILENT,
    **options: Unpack[TrainingOptions],
) -> EvaluateResult:
    """Train one model on the hold-out split, and score it on val. The arguments are those of `evaluate`.

    The test part is left for `evaluate`, which reuses the model, so that settings are never tuned on it.
    """
    overrides = recipe_overrides(options)
    request = _Request("train", resolve_recipe(recipe, overrides, [model]), overrides, options)
    plan, study = _run(Workspace(workspace, progress), request, progress)
    return checked(EvaluateResult(plan, conclude(study, score_study(study, pd.Series(), "val")) if study else None))


@dataclass(frozen=True)
class _Request:
    command: Literal["train", "eval"]
    recipe: Recipe
    overrides: Mapping[str, object]
    options: TrainingOptions
    folded: bool = False
    ttest: bool = False
    other: OtherData | None = None


def _run(store: Workspace, request: _Request, progress: Progress) -> tuple[Plan, Study | None]:
    wish = request.options.get("device")
    if request.options.get("ray") and wish not in (None, "cpu"):
        raise UsageError("With --ray the cluster's GPUs are used. --device can only be cpu, for its CPUs.")
    devices = choose_devices(wish) if wish else None
    recipe, jobs, notes, account = _plan(store, request, progress)
    pending = [job for job in jobs if not job.finished and not job.outside]
    brought = [(job, external.read_external(job, store.runs)) for job in jobs if job.outside and not job.finished]
    with _backend(request.options, devices, jobs) if pending else nullcontext() as backend:
        plan = _announced(recipe, jobs, pending, backend, progress)
        for note in notes:
            progress.say(note)
        if request.options.get("dry_run"):
            return plan, None
        for job, found in brought:
            external.store_external(job, found)
        for parts in {job.fold: job.parts for job in pending}.values():
            for part in parts.values():
                at_size(part, recipe.train.imgsz, store.cache, progress)
        failures = run_jobs(pending, backend, store.cache, progress) if backend else {}
    earlier = None if pending else costs.earlier_costs(store.runs, jobs)
    measured = earlier or costs.measure_costs(jobs, failures, devices[0] if devices else None, progress)
    facts = {"command": request.command, "recipe": recipe, "ttest": request.ttest, "costs": measured, "notes": notes}
    on = request.other.name if request.other else ""
    return plan, save_study(store.runs, jobs, failures, on=on, account=account, **facts)


def _backend(
    options: TrainingOptions, devices: list[Device] | None, jobs: list[Job]
) -> AbstractContextManager[Backend]:
    trained, threads = sum(not job.outside for job in jobs), options.get("threads")
    if address := options.get("ray"):
        return ray_backend.connected(address, trained, devices is None, threads)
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


def _plan(store: Workspace, request: _Request, progress: Progress) -> tuple[Recipe, list[Job], list[str], ImageCounts]:
    """The recipe with the split and the augmentation that the workspace really has, its jobs, and facts of them."""
    store.require()
    models, notes = resolve_models(request.recipe), start_notes(request.recipe)
    if (names := [each.name for each in models if each.outside]) and (request.other or request.command == "train"):
        raise UsageError(f"{names[0]} holds predictions, not a model. Only `eval` without --on can take it.")
    with store.changing() as database:
        split = settings_for(database, request.recipe, request.overrides)
        dataset = current_split(store, database, split, request.folded, progress)
        folds = range(1, split.kfold + 1) if request.folded else [None]
        keep_copies = request.options.get("keep_copies", False)
        splits = {fold: parts_of(database, dataset, split, fold, keep_copies) for fold in folds}
        say_if_variants_lack(database, dataset, progress)
        account = _account(database, dataset)
        recipe = request.recipe.model_copy(
            update={
                "models": [each.name for each in models],
                "split": split,
                "score_on": "folds" if request.folded else "hold-out",
                "augment": view.augment_settings(database),
            }
        )
    if request.other:
        splits = {fold: {**parts, "test": request.other.unseen_in(parts)} for fold, parts in splits.items()}
        notes += request.other.notes([parts["test"] for parts in splits.values()])
    notes += _if_already_augmented(splits.values()) if request.command == "eval" else ()
    jobs = plan_jobs(models, recipe.train, splits, request.options.get("seeds", 1), store.runs)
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
