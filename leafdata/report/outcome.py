"""What a study found, as numbers, tables and sentences."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import pandas as pd

from leafdata.core.words import counted, listed
from leafdata.metrics import significance
from leafdata.metrics.scores import MEAN, METRICS
from leafdata.report import tables
from leafdata.report.tables import Table
from leafdata.report.verdict import verdicts
from leafdata.study.record import Study
from leafdata.study.scoring import ScoredJob

RESULT_COLUMNS = ["model", "fold", "seed", "class", *METRICS]

_CAVEAT = "Scored on derived leaf boxes, which nobody drew."
_HOW_TESTS_READ = (
    "The plain p is what papers report. Folds share training data, so the corrected p and the interval follow "
    "Nadeau and Bengio; Holm's p also allows for the number of models."
)


@dataclass(frozen=True)
class Outcome:
    """The scores of a study.

    Attributes:
        results: A row for each model, fold, seed and class. A model with a failed job has none.
        summary: A row for each model and class, with the mean and SD over folds.
        tests: The paired t-tests, if they were asked for.
        verdicts: A sentence for each model against the baseline.
        notes: What a reader must know to read the figures rightly.
        failures: Why each failed job did, and where its log is.
    """

    results: pd.DataFrame
    summary: pd.DataFrame
    tests: pd.DataFrame | None
    verdicts: list[str]
    notes: list[str]
    failures: list[str]
    tables: list[Table] = field(repr=False)


def complete_jobs(study: Study, scored: Sequence[ScoredJob]) -> list[ScoredJob]:
    """A fold is never dropped, so one failed job withholds all the scores of its model."""
    failed = {job.model for job in study.record.jobs if job.failure}
    complete = [each for each in scored if each.job.model not in failed]
    return sorted(complete, key=lambda each: study.record.recipe.models.index(each.job.model))


def conclude(study: Study, scored: Sequence[ScoredJob], part: str = "test") -> Outcome:
    record, scored = study.record, complete_jobs(study, scored)
    frames = [each.scores.assign(model=each.job.model, fold=each.job.fold, seed=each.job.seed) for each in scored]
    columns = [*RESULT_COLUMNS, "boxes"]
    results = pd.concat(frames, ignore_index=True)[columns] if frames else pd.DataFrame(columns=columns)
    results = results.astype({"fold": "Int64", **dict.fromkeys(["boxes", *METRICS], float)}).astype({"boxes": int})
    summary = tables.over_folds(results)
    tests = significance.compare(results, record.recipe.models) if record.ttest else None
    return Outcome(
        results,
        summary,
        tests,
        [] if tests is None else verdicts(tests, record.recipe.models, record.recipe.metric),
        list(_notes(study, scored, summary, part)),
        [f"{job.title}: {job.failure} (log: {study.folder(job).log})" for job in record.jobs if job.failure],
        list(_tables(study, results, summary, tests, part)),
    )


def _tables(
    study: Study, results: pd.DataFrame, summary: pd.DataFrame, tests: pd.DataFrame | None, part: str
) -> Iterator[Table]:
    folds = len(study.record.splits)
    caveat = f" {_CAVEAT}" if any(box["derived"] for box in study.record.truth) else ""
    basis = (f"Mean ± SD over {folds} folds." if folds > 1 else f"On the {part} part of the hold-out split.") + caveat
    models = list(results["model"].unique())
    if len(models) > 1:
        yield tables.comparison(summary, basis)
    for model in models:
        yield tables.per_class(summary, model, folds, basis)
    if folds > 1 and models:
        yield tables.fold_pairs(results, study.record.recipe.metric, caveat.strip())
    if tests is not None:
        for model in tests["model"].unique():
            yield tables.t_tests(tests, model, _HOW_TESTS_READ + caveat)


def _notes(study: Study, scored: Sequence[ScoredJob], summary: pd.DataFrame, part: str) -> Iterator[str]:
    if unscored := list(summary.loc[(summary["boxes"] == 0) & (summary["class"] != MEAN), "class"].unique()):
        yield (
            f"No {part} photo has a scored box of {listed(unscored, 10)}, so the mean leaves "
            f"{'them' if len(unscored) > 1 else 'it'} out. Derived leaf boxes are never scored beside drawn ones."
        )
    if refused := set[str]().union(*(each.refused for each in scored)):
        yield f"Left out: {counted(len(refused), 'test photo')}, now grouped with photos that the models saw."
    if idle := list(summary.loc[(summary["class"] == MEAN) & (summary["map50"] < 0.05), "model"]):
        yield f"{listed(idle)} learnt next to nothing (mAP50 under 0.05). Train for longer, or at a larger --imgsz."
