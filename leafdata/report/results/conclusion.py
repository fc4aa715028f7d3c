"""Works out what a study found, from its scored jobs."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import pandas as pd

from leafdata.core.words import numbered_apart
from leafdata.metrics import errors, references
from leafdata.metrics.average_precision import MEAN, METRICS
from leafdata.metrics.designs import Design
from leafdata.metrics.significance import TEST_COLUMNS
from leafdata.report.results import field_tables, score_tables, verdict
from leafdata.report.results.notes import notes
from leafdata.report.results.outcome import NO_CLASS, RESULT_COLUMNS, Outcome, with_file_names
from leafdata.report.results.study_tables import TableMaker
from leafdata.study.analysis import breakdown
from leafdata.study.analysis.intervals import StudyScores
from leafdata.study.analysis.robustness import kept_shares
from leafdata.study.analysis.scoring import ScoredJob
from leafdata.study.origin import out_of_date
from leafdata.study.record import ALTERATION, UNALTERED, CostRecord, ReportContext, Study


def conclude(study: Study, scored: Sequence[ScoredJob], context: ReportContext | None = None) -> Outcome:
    """Without a `context` the jobs were scored on val, and only the plain tables are made."""
    record, part = study.record, "test" if context else "val"
    results = _results(scored, (each.scores for each in scored))
    tests = pd.DataFrame(columns=TEST_COLUMNS) if record.ttest else None
    outcome = Outcome(results, score_tables.over_folds(results), _costs(study), tests)
    if context and scored:
        outcome = _looked_into(study, scored, context, outcome)
    elif context:
        outcome = replace(
            outcome, verdicts=verdict.verdicts(_design(study, 0), pd.DataFrame(columns=TEST_COLUMNS), pd.Series())
        )
    maker = TableMaker(study, scored, outcome, part)
    shown, more = (list(maker.shown(context)), list(maker.more(context)) if context else []) if scored else ([], [])
    named = with_file_names(shown + more)
    return replace(
        outcome,
        notes=[
            *out_of_date(study, context.changes if context else []),
            *notes(study, scored, outcome.summary, outcome.costs, part),
        ],
        failures=[f"{job.title}: {job.failure} (log: {study.folder(job).log})" for job in record.jobs if job.failure],
        tables=named[: len(shown)],
        more_tables=named[len(shown) :],
    )


def _results(scored: Sequence[ScoredJob], scores: Iterable[pd.DataFrame]) -> pd.DataFrame:
    frames = [
        table.assign(model=each.job.model, fold=each.job.fold, seed=each.job.seed)
        for each, table in zip(scored, scores, strict=True)
    ]
    columns = [*RESULT_COLUMNS, "boxes"]
    results = pd.concat(frames, ignore_index=True)[columns] if frames else pd.DataFrame(columns=columns)
    return results.astype({"fold": "Int64", **dict.fromkeys(["boxes", *METRICS], float)}).astype({"boxes": int})


def _costs(study: Study) -> pd.DataFrame:
    shares = {job.model: study.receipt(job).get("pretrained") for job in study.record.jobs}
    rows = [
        {"model": model, **cost.model_dump(), "pretrained": shares[model]} for model, cost in study.record.costs.items()
    ]
    table = pd.DataFrame(rows, columns=["model", *CostRecord.model_fields, "pretrained"])
    return table.astype({"model": "str", "gflops": float, "megabytes": float, "pretrained": float})


def _looked_into(study: Study, scored: Sequence[ScoredJob], context: ReportContext, outcome: Outcome) -> Outcome:
    classes, images = study.record.classes, study.dataset.images
    tested = images[images.index.isin(set().union(*(each.images for each in scored)))]
    theirs = (references.ultralytics_scores(each.matches, classes) for each in scored)
    scores = StudyScores(study.record, scored, context.groups_of(study)[tested.index])
    outcome = replace(
        outcome,
        tests=scores.comparisons[TEST_COLUMNS] if study.record.ttest else None,
        intervals=scores.overall(),
        class_intervals=scores.by_class(),
        slices=scores.slices(context.facts(tested)),
        errors=breakdown.error_summary(scored),
        photos=breakdown.by_photo(scored, classes),
        robustness=_robustness(study),
        confusion=_confusion_matrices(scored, classes),
        ultralytics=_results(scored, theirs) if context.protocol == "ultralytics" else None,
    )
    return replace(outcome, verdicts=_with_both_figures(study, tested, outcome, _verdicts(study, scores, outcome)))


def _robustness(study: Study) -> pd.DataFrame | None:
    """It is in mAP, which needs no threshold."""
    record = study.record
    return kept_shares(record.robustness, field_tables.robust_metric(record)) if record.robustness else None


def _design(study: Study, groups: int) -> verdict.StudyDesign:
    record = study.record
    seeds = {model: len({job.seed for job in record.jobs if job.model == model}) for model in record.recipe.models}
    outside = {job.model for job in record.jobs if job.outside}
    return verdict.StudyDesign(record.recipe, len(record.splits) > 1, record.ttest, groups, seeds, outside)


def _verdicts(study: Study, scores: StudyScores, outcome: Outcome) -> list[str]:
    metric, design = (
        study.record.recipe.metric,
        _design(study, max(each.groups_with_boxes for each in scores.models.values())),
    )
    if len(study.record.recipe.models) == 1:
        return [
            verdict.of_one_model(
                design, outcome.intervals[outcome.intervals["metric"] == metric].iloc[0], scores.design is Design.FOLDS
            )
        ]
    design = replace(design, patchy=score_tables.in_only_some_folds(outcome.summary))
    return verdict.verdicts(
        design, scores.comparisons, outcome.summary[outcome.summary["class"] == MEAN].set_index("model")[metric]
    )


def _with_both_figures(study: Study, tested: pd.DataFrame, outcome: Outcome, verdicts: list[str]) -> list[str]:
    """A verdict that rests on augmented test photos says so."""
    (baseline, *others), metric = study.record.recipe.models, study.record.recipe.metric
    if "augmented" not in tested or not tested["augmented"].any():
        return verdicts
    slices = outcome.slices[(outcome.slices["by"] == ALTERATION) & (outcome.slices["slice"] == UNALTERED)]
    means = outcome.summary[outcome.summary["class"] == MEAN].set_index("model")[metric]
    figures = means.to_frame("all").assign(unaltered=slices.set_index("model")[metric])
    spoken_of = [[other, baseline] for other in others] or [[baseline]]
    return [
        f"{sentence} {verdict.on_augmented(tested['augmented'], figures.reindex(models).dropna(), metric)}"
        for sentence, models in zip(verdicts, spoken_of, strict=True)
    ]


def _confusion_matrices(scored: Sequence[ScoredJob], classes: list[str]) -> dict[str, pd.DataFrame]:
    names = pd.Index(numbered_apart([*classes, NO_CLASS]))
    return {
        model: pd.DataFrame(
            sum(errors.confusion(each.diagnosis, classes, each.threshold) for each in jobs), names, names
        )
        for model, jobs in breakdown.by_model(breakdown.first_seed(scored)).items()
    }
