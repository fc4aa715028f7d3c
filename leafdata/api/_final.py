"""`train --all`: a model for use, trained on every usable photo as a study trained it."""

import math
import statistics
from collections.abc import Sequence

import pandas as pd

from leafdata.api._options import TrainingKeywords, scoring_options
from leafdata.api._planning import PlannedStudy
from leafdata.api._running import run_study
from leafdata.api.dedupe import ensure_kinship
from leafdata.api.report import EvaluateResult, FinalResult, JobsFailedError, ReportOptions, report_context
from leafdata.api.split import say_if_variants_lack
from leafdata.core.errors import LeafdataError
from leafdata.core.progress import Progress
from leafdata.core.recipe import Recipe, Training
from leafdata.core.words import listed
from leafdata.curate.augment.quota import with_chosen_variants
from leafdata.detectors.part_files import Plugins
from leafdata.study.analysis.intervals import StudyScores
from leafdata.study.analysis.scoring import ScoredJob, score_study
from leafdata.study.jobs.models import is_called, resolve_models
from leafdata.study.jobs.plan import final_job
from leafdata.study.origin import account_of, changes_since, origin_of
from leafdata.study.record import FinalModel, JobRecord, Quote, Remark, Study, stored_studies
from leafdata.workspace import view
from leafdata.workspace.store import Workspace


def train_final(store: Workspace, model: str | None, keywords: TrainingKeywords, progress: Progress) -> EvaluateResult:
    store.require()
    study = _study_of(store, model)
    scored, quotes = scores_of(store, study, progress)
    record = study.record
    best = max(
        quotes, key=lambda name: next(each.value for each in quotes[name] if each.metric == record.recipe.metric)
    )
    own = [each for each in scored if (_is_it(model, each.job, study) if model else each.job.model == best)]
    name, recipe = own[0].job.model, _recipe(study, [each.job for each in own])
    threshold = statistics.median(each.threshold for each in own)
    final = FinalModel(study=study.name, scored_on=study.scored_on, threshold=threshold, scores=quotes[name])
    progress.say(f"Taking {name}{'' if model else ', which scored best,'} and its settings from {study.description}.")
    (spec,) = resolve_models(recipe, not store.is_dry_run, Training.model_fields)
    with store.in_use():
        with store.changing() as database:
            ensure_kinship(store, database, progress)
            dataset = view.load(store, database)
            if list(dataset.classes) != record.classes:
                raise LeafdataError(f"The classes have changed since {study.description}. Run `leafdata eval` again.")
            say_if_variants_lack(database, dataset, progress)
            changes, variants = changes_since(study, database, dataset), view.augment_settings(database)
            photos = with_chosen_variants(dataset.where(dataset.images["excluded"] == ""), variants)
            facts: dict[str, object] = {
                "account": account_of(database, dataset),
                "origin": origin_of(database, dataset, False),
            }
        remarks = [Remark(f"Since the study whose scores it quotes, {'; '.join(changes)}.")] if changes else []
        recipe = recipe.model_copy(update={"models": [name], "augment": variants})
        facts |= {"revisions": {name: spec.revisions}, "final": final}
        planned = PlannedStudy(recipe, [final_job(spec, photos, store.runs)], remarks, facts)
        options = scoring_options(recipe, [name], keywords, False, {})
        plan, made = run_study(store, "train", options, planned, "", progress)
    if made is None:
        return EvaluateResult(plan)
    if (job := made.record.jobs[0]).failure:
        raise JobsFailedError([f"{job.title}: {job.failure} (log: {made.folder(job).log})"], EvaluateResult(plan))
    sizes = made.record.splits[0].train_photos, recipe.train.epochs
    told = FinalResult(name, *sizes, threshold, study.short_name, study.scored_on, pd.DataFrame(final.scores))
    return EvaluateResult(plan, final=told)


def scores_of(store: Workspace, study: Study, progress: Progress) -> tuple[list[ScoredJob], dict[str, list[Quote]]]:
    """The scored jobs of an `eval` that leafdata trained, and each model's test scores with their intervals."""
    context = report_context(store, study, ReportOptions(), progress)
    scored = score_study(study, context.group_of_hash)
    tested = sorted(set[str]().union(*(each.images for each in scored)))
    table = StudyScores(study.record, scored, context.groups_of(study)[tested]).overall()
    scored = [each for each in scored if not each.job.outside]
    quotes: dict[str, list[Quote]] = {each.job.model: [] for each in scored}
    for model, metric, *figures in table[["model", "metric", "value", "ci_low", "ci_high"]].to_numpy():
        value, low, high = (None if pd.isna(each) else float(each) for each in figures)
        quotes.get(model, []).append(Quote(metric, value or 0, low, high))
    return scored, quotes


def _is_it(model: str, job: JobRecord, study: Study) -> bool:
    if model.lower() in (job.model.lower(), job.detector.lower()):
        return True
    return not job.outside and not study.record.parts.get(job.model) and is_called(model, job.model, Plugins())


def _study_of(store: Workspace, model: str | None) -> Study:
    studies = [each for each in stored_studies(store.runs) if each.record.command == "eval" and not each.record.on]
    compared = list[str]()
    for study in studies:
        failed = {job.model for job in study.record.jobs if job.failure}
        jobs = [job for job in study.record.jobs if not job.outside and job.model not in failed]
        if any(not model or _is_it(model, job, study) for job in jobs):
            return study
        compared += [job.model for job in jobs]
    known = f" Those so far have {listed(dict.fromkeys(compared), 12)}." if compared else ""
    raise LeafdataError(
        f"--all takes its epochs, threshold and scores from a study. "
        f"Run `leafdata eval{f' -m {model}' if model else ''}` first.{known}"
    )


def _recipe(study: Study, jobs: Sequence[JobRecord]) -> Recipe:
    """It lasts as long as the study's jobs took to their best, with the schedule shrunk to fit."""
    record, first = study.record, jobs[0]
    train = record.settings_of(first)
    tuned = {
        key: statistics.median(getattr(record.settings_of(job), key) for job in jobs) for key in ("lr0", "weight_decay")
    }
    epochs = math.ceil(statistics.median(study.receipt(job).get("best_epoch", train.epochs) for job in jobs))
    share = epochs / train.epochs
    schedule = {
        "epochs": epochs,
        "close_mosaic": math.ceil(train.close_mosaic * share),
        "warmup_epochs": train.warmup_epochs * share,
    }
    given = f"{first.model}={first.detector}" if first.detector else first.model
    comparing = {"per_model": {}, "tune": 0, "primary": None, "margin": None, "score_on": "hold-out"}
    return record.recipe.model_copy(
        update={"models": [given], "train": train.model_copy(update=tuned | schedule)} | comparing
    )
