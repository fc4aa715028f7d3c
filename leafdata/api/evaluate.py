"""`leafdata train` and `eval`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import pandas as pd

from leafdata.api._across import evaluate_on
from leafdata.api._final import train_final
from leafdata.api._options import (
    Claim,
    StudyOptions,
    TrainingKeywords,
    asks_for_training,
    model_names,
    scoring_options,
    study_options,
)
from leafdata.api._planning import plan_training
from leafdata.api._running import run_study
from leafdata.api.report import EvaluateResult, ReportOptions, checked, report_on, results_folder
from leafdata.api.score import Protocol
from leafdata.core.errors import UsageError
from leafdata.core.progress import SILENT, Progress
from leafdata.core.recipe import Recipe
from leafdata.detectors.devices import choose_devices
from leafdata.report.results.conclusion import conclude
from leafdata.study.analysis.scoring import score_study
from leafdata.study.trained import TrainedModel, trained_models
from leafdata.workspace.lookup import as_names
from leafdata.workspace.store import Location, Workspace, open_workspace


def evaluate(
    models: Sequence[str] = (),
    *,
    workspace: Location | None = None,
    ablate: str | None = None,
    kfold: int | None = None,
    ttest: bool = False,
    primary: str | None = None,
    margin: float | None = None,
    out: Location | None = None,
    recipe: str | Path | Recipe = "default",
    on: Location | Sequence[Location] | None = None,
    robustness: bool = False,
    rename: Mapping[str, str] | None = None,
    by: str | Sequence[str] = (),
    protocol: Protocol = "coco",
    verify: bool = False,
    progress: Progress = SILENT,
    **keywords: Unpack[TrainingKeywords],
) -> EvaluateResult:
    """Train what is missing, score every model on the test part, and write the report.

    Args:
        models: The first is the baseline. With none, the recipe's.
        ablate: A variant, which stands for its base and every combination of its options. `models` follow them.
        kfold: Use this many folds. By default the recipe says whether to, and how many.
        ttest: Test each model against the baseline, paired by fold.
        primary: The model whose comparison with the baseline the study is about. Its p is not adjusted for the others.
        margin: Also test whether that model, or the only one, is no worse than the baseline by more than this.
        out: The results folder; by default `results` in the workspace.
        on: Another dataset to take the test part's place, less any photos that the models have seen.
            The models are those last trained, unless a recipe or a training setting is given.
            Several give a report each, and one table of models by dataset.
        robustness: Also score the models on the test photos under dim light, blur and five more corruptions.
        rename: The models' class for each of those of `on` that has another name.
        by: Metadata columns to slice the scores by.
        protocol: `ultralytics` adds the figures as that tool computes them.
        verify: Score again with pycocotools, and fail if it disagrees.
        epochs, imgsz, batch: In place of the recipe's.
        pretrained: Start every model from published weights, which are downloaded once.
        settings: Any keys of the recipe to replace, such as `{"lr0": 0.02}`, or for one model `{"detr:lr0": 0.0002}`.
        plugins: Files that register attentions, blocks or box losses of your own.
        tune: Give each model this many short trials in each fold, and train it with the best settings on val.
        seeds: Train each model this many times.
        device: `cpu`, `mps`, a GPU's number or several, as `0,1`; by default the best that there is.
        threads: The cores for each job, which decides how many run at once.
        ray: The address of a Ray cluster to run the jobs on.
        keep_copies: Train on spare copies too.
        dry_run: Stop after the plan, and leave the workspace as it was.

    Raises:
        JobsFailedError: After the report is written, if a job crashed or diverged.
    """
    if rename and not on:
        raise UsageError("--rename is for the classes of --on. For the workspace's own: leafdata classes --rename")
    store, reporting = _opened(workspace, keywords, progress), ReportOptions(as_names(by), protocol, verify)
    claim = {"primary": primary, "margin": margin}
    if ablate or not on:
        options = replace(study_options(recipe, models, keywords, kfold, ttest, claim, ablate), robustness=robustness)
        if not on:
            return evaluate_study(store, options, reporting, out, progress)
        models = options.recipe.models
    trained, options = _asked_of(store, models, recipe, kfold, ttest, claim, keywords)
    return evaluate_on(
        store, as_names(on), trained, replace(options, robustness=robustness), rename or {}, reporting, out, progress
    )


def _asked_of(
    store: Workspace,
    models: Sequence[str],
    recipe: str | Path | Recipe,
    kfold: int | None,
    ttest: bool,
    claim: Claim,
    keywords: TrainingKeywords,
) -> tuple[list[TrainedModel], StudyOptions]:
    """For --on: the stored models that will do, if any. More seeds or folds are trained as the stored ones were."""
    if asks_for_training(recipe, keywords):
        return [], study_options(recipe, models, keywords, kfold, ttest, claim)
    trained = trained_models(store.runs, model_names(models), kfold)
    if trained and keywords.get("seeds", 1) == 1:
        record = trained[0].study.record
        tested = ttest or (record.ttest and len(trained) > 1)
        return trained, scoring_options(record.recipe, [each.name for each in trained], keywords, tested, claim)
    if trained := trained or trained_models(store.runs, model_names(models), None):
        record, firsts = trained[0].study.record, (each.jobs[0] for each in trained)
        models = [f"{job.model}={job.detector}" if job.detector else job.model for job in firsts]
        settings = record.recipe.train.model_dump() | {"metric": record.recipe.metric, "tune": record.recipe.tune}
        settings |= {
            f"{each.name}:{key}": value
            for each in trained
            for key, value in each.study.record.own_settings().get(each.name, {}).items()
        }
        keywords = keywords | {"plugins": keywords.get("plugins") or record.recipe.plugins}
        keywords, kfold = (
            keywords | {"settings": settings},
            kfold or (len(record.splits) if record.splits[1:] else None),
        )
    return [], study_options(recipe, models, keywords, kfold, ttest, claim)


def evaluate_study(
    store: Workspace, options: StudyOptions, reporting: ReportOptions, out: Location | None, progress: Progress
) -> EvaluateResult:
    folder = results_folder(store, out, "")
    reporting.check(store)
    with store.in_use():
        plan, study = run_study(
            store, "eval", options, plan_training(store, "eval", options, None, progress), "", progress
        )
        return report_on(store, study, plan, folder, reporting, progress) if study else EvaluateResult(plan)


def train(
    model: str | None = None,
    *,
    all: bool = False,
    workspace: Location | None = None,
    recipe: str | Path | Recipe = "default",
    progress: Progress = SILENT,
    **keywords: Unpack[TrainingKeywords],
) -> EvaluateResult:
    """Train one model on the hold-out split, and score it on val. The arguments are those of `evaluate`.

    The test part is left for `evaluate`, which reuses the model, so that settings are never tuned on it.

    Args:
        all: Train the final model, on every usable photo, as the latest study that has it did. It is not scored.
            By default it is that study's best model.
    """
    if all:
        if asks_for_training(recipe, keywords) or keywords.get("seeds", 1) != 1:
            raise UsageError("--all takes its settings from the study, whose scores it quotes. Change them in `eval`.")
        return train_final(_opened(workspace, keywords, progress), model, keywords, progress)
    if not model:
        raise UsageError("Name the model to train with -m.")
    options, store = (
        replace(study_options(recipe, [model], keywords), folded=False),
        _opened(workspace, keywords, progress),
    )
    with store.in_use():
        plan, study = run_study(
            store, "train", options, plan_training(store, "train", options, None, progress), "", progress
        )
        outcome = conclude(study, score_study(study, pd.Series(), "val")) if study else None
    return checked(EvaluateResult(plan, outcome))


def _opened(workspace: Location | None, keywords: TrainingKeywords, progress: Progress) -> Workspace:
    if device := keywords.get("device"):
        choose_devices(device)  # so that a slip stops the command before it splits
    return open_workspace(workspace, progress, "dry run" if keywords.get("dry_run") else "change")
