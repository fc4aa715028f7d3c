"""What a study found, as numbers, tables and sentences, with the notes that a reader needs."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from leafdata.core.words import counted, listed, numbered_apart
from leafdata.metrics import bootstrap, errors, references, significance
from leafdata.metrics.average_precision import MEAN, METRICS, NEXT_TO_NOTHING, THRESHOLD_WITHOUT_EVIDENCE
from leafdata.report.results import score_tables, verdict
from leafdata.report.tables import Table
from leafdata.study.analysis import breakdown
from leafdata.study.analysis.scoring import ScoredJob
from leafdata.study.origin import out_of_date
from leafdata.study.record import ALTERATION, UNALTERED, CostRecord, ReportContext, Study

RESULT_COLUMNS = ["model", "fold", "seed", "class", *METRICS]
NO_CLASS = "(none)"

_CAVEAT = " Scored on derived leaf boxes, which nobody drew."
_HOW_TESTS_READ = (
    "Folds share training data, which makes the plain p too small. The corrected p and the interval follow Nadeau and "
    "Bengio; Holm's p also allows for the number of models. A difference that is the same in every fold has no p."
)


@dataclass(frozen=True)
class Outcome:
    """The scores of a study. A model with a failed job has none.

    Attributes:
        results: A row for each model, fold, seed and class.
        summary: A row for each model and class, with the mean and SD over folds.
        costs: Each model's size and speed, and the share of it that was `pretrained`.
        tests: The paired t-tests, if they were asked for.
        intervals: From the bootstrap, for each model and metric, and for its difference from the baseline.
        slices: The scores by lesion size, by source and by any metadata asked for.
        errors: For each model, how many errors of each kind it made, and what mending them would gain.
        ultralytics: `results` as that tool computes them, if that was asked for.
        verdicts: A sentence for each model against the baseline.
        notes: What a reader must know to read the figures rightly.
        failures: Why each failed job did, and where its log is.
        confusion: Each model's matrix, with the true classes down.
        tables, more_tables: Those that the terminal shows, and those that only the report does.
    """

    results: pd.DataFrame
    summary: pd.DataFrame
    costs: pd.DataFrame
    tests: pd.DataFrame | None
    intervals: pd.DataFrame = field(default_factory=pd.DataFrame)
    slices: pd.DataFrame = field(default_factory=pd.DataFrame)
    errors: pd.DataFrame = field(default_factory=pd.DataFrame)
    ultralytics: pd.DataFrame | None = None
    verdicts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    confusion: dict[str, pd.DataFrame] = field(default_factory=dict, repr=False)
    tables: list[Table] = field(default_factory=list, repr=False)
    more_tables: list[Table] = field(default_factory=list, repr=False)


def conclude(study: Study, scored: Sequence[ScoredJob], context: ReportContext | None = None) -> Outcome:
    """Without a `context` the jobs were scored on val, and only the plain tables are made."""
    record, part = study.record, "test" if context else "val"
    results = _results(scored, (each.scores for each in scored))
    tests = significance.compare(results, record.recipe.models) if record.ttest else None
    outcome = Outcome(results, score_tables.over_folds(results), _costs(study), tests)
    if context and scored:
        outcome = _looked_into(study, scored, context, outcome)
    maker = _TableMaker(study, scored, outcome, part)
    shown, more = (list(maker.shown(context)), list(maker.more(context)) if context else []) if scored else ([], [])
    named = with_file_names(shown + more)
    return replace(
        outcome,
        verdicts=_with_both_figures(study, scored, outcome, _verdicts(study, outcome)) if context else [],
        notes=[
            *out_of_date(study, context.changes if context else []),
            *notes(study, scored, outcome.summary, outcome.costs, part),
        ],
        failures=[f"{job.title}: {job.failure} (log: {study.folder(job).log})" for job in record.jobs if job.failure],
        tables=named[: len(shown)],
        more_tables=named[len(shown) :],
    )


def with_file_names[Named: Any](items: Sequence[Named]) -> list[Named]:
    """Tables or figures, their names made distinct, and plain enough for any system and for LaTeX's `input`."""
    names = numbered_apart(re.sub(r"[^a-z0-9]+", "-", item.name.lower()).strip("-")[:100] for item in items)
    return [replace(item, name=name) for item, name in zip(items, names, strict=True)]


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
    return replace(
        outcome,
        intervals=breakdown.intervals(
            scored, classes, study.record.recipe.models, context.groups_of(study)[tested.index]
        ),
        slices=breakdown.slices(scored, classes, context.facts(tested)),
        errors=breakdown.error_summary(scored),
        confusion=_confusion_matrices(scored, classes),
        ultralytics=_results(scored, theirs) if context.protocol == "ultralytics" else None,
    )


def _verdicts(study: Study, outcome: Outcome) -> list[str]:
    models, metric, folded = study.record.recipe.models, study.record.recipe.metric, len(study.record.splits) > 1
    if outcome.tests is not None:
        return verdict.verdicts(outcome.tests, models, metric)
    if len(models) > 1 and len(outcome.intervals) and not folded:
        return verdict.hold_out_verdicts(outcome.intervals, models, metric)
    few = f"the test part has fewer than {bootstrap.FEWEST_GROUPS} groups to resample. Use --kfold 5 --ttest."
    means = outcome.summary[outcome.summary["class"] == MEAN].set_index("model")[metric]
    intervals = outcome.intervals.reindex(columns=breakdown.INTERVAL_COLUMNS)
    return verdict.untested(means, intervals, metric, "add --ttest." if folded else few)


def _with_both_figures(study: Study, scored: Sequence[ScoredJob], outcome: Outcome, verdicts: list[str]) -> list[str]:
    """A verdict that rests on augmented test photos says so."""
    images, (baseline, *others), metric = study.dataset.images, study.record.recipe.models, study.record.recipe.metric
    tested = images[images.index.isin(set().union(*(each.images for each in scored)))]
    if "augmented" not in tested or not tested["augmented"].any():
        return verdicts
    slices = outcome.slices[(outcome.slices["by"] == ALTERATION) & (outcome.slices["slice"] == UNALTERED)]
    means = outcome.summary[outcome.summary["class"] == MEAN].set_index("model")[metric]
    figures = means.to_frame("all").assign(unaltered=slices.set_index("model")[metric])
    spoken_of = [[other, baseline] for other in others] if len(verdicts) == len(others) else [list(means.index)]
    return [
        f"{sentence} {verdict.on_augmented(tested['augmented'], figures.reindex(models).dropna(), metric)}"
        for sentence, models in zip(verdicts, spoken_of, strict=False)
    ]


def _confusion_matrices(scored: Sequence[ScoredJob], classes: list[str]) -> dict[str, pd.DataFrame]:
    names = pd.Index(numbered_apart([*classes, NO_CLASS]))
    return {
        model: pd.DataFrame(
            sum(errors.confusion(each.diagnosis, classes, each.threshold) for each in jobs), names, names
        )
        for model, jobs in breakdown.by_model(breakdown.first_seed(scored)).items()
    }


class _TableMaker:
    def __init__(self, study: Study, scored: Sequence[ScoredJob], outcome: Outcome, part: str) -> None:
        self._record, self._scored, self._outcome = study.record, scored, outcome
        self._folds, self._models = len(study.record.splits), list(breakdown.by_model(scored))
        self._caveat = _CAVEAT if any(each.matches.truth["derived"].any() for each in scored) else ""
        where = f"On {self._record.on}." if self._record.on else f"On the {part} part of the hold-out split."
        over = f"Mean ± SD over {self._folds} folds" + (f", on {self._record.on}." if self._record.on else ".")
        self._basis = (over if self._folds > 1 else where) + self._caveat

    def shown(self, context: ReportContext | None) -> Iterator[Table]:
        outcome, record = self._outcome, self._record
        yield score_tables.comparison(outcome.summary, outcome.costs, record, self._basis)
        yield from filter(None, [score_tables.ablation(outcome.summary, outcome.costs, record.designs, self._basis)])
        for model in self._models:
            yield score_tables.per_class(outcome.summary, model, self._folds, self._basis)
        if self._folds > 1:
            yield score_tables.fold_pairs(outcome.results, record.recipe.metric, self._caveat)
        if outcome.results["seed"].max():
            yield score_tables.seeds(
                breakdown.over_seeds(outcome.results[outcome.results["class"] == MEAN]), self._caveat
            )
        for model in () if outcome.tests is None else outcome.tests["model"].unique():
            yield score_tables.t_tests(outcome.tests, model, _HOW_TESTS_READ + self._caveat)  # type: ignore[arg-type]
        if self._folds == 1:
            yield from self._intervals()[1:]
        for by in context.metadata if context else ():
            yield score_tables.sliced(outcome.slices, by, self._caveat)
        if outcome.ultralytics is not None:
            yield score_tables.as_ultralytics(score_tables.over_folds(outcome.ultralytics), self._basis)

    def more(self, context: ReportContext) -> Iterator[Table]:
        outcome, metric = self._outcome, self._record.recipe.metric
        yield from self._intervals()[: 1 if self._folds == 1 else None]
        if len(self._models) > 1:
            yield score_tables.classes_side_by_side(outcome.summary, self._basis)
        for by in outcome.slices["by"].unique():
            if by not in context.metadata:
                yield score_tables.sliced(outcome.slices, by, self._caveat)
        yield score_tables.train_test_gap(breakdown.over_parts(self._scored, metric), metric, self._caveat)
        yield from (score_tables.error_counts(outcome.errors), score_tables.error_gains(outcome.errors))
        for model, matrix in outcome.confusion.items():
            yield score_tables.confusion(model, matrix)

    def _intervals(self) -> list[Table]:
        """Those of the scores, then any of the differences. On folds the t-test gives the p."""
        intervals = self._outcome.intervals
        seeds = " and of seeds" if self._outcome.results["seed"].max() else ", not chance in training"
        caption = (
            f"From {bootstrap.RESAMPLES:,} resamples of whole groups, the same for every model. "
            f"They cover the choice of test photos{seeds}.{self._caveat}"
        )
        caution = " To claim a difference, report the t-test and its interval." if self._folds > 1 else ""
        tables = [score_tables.bootstrapped(intervals, caption)] if len(intervals) else []
        if tables and len(differences := intervals.dropna(subset="baseline")):
            tables.append(score_tables.bootstrapped_differences(differences, self._folds == 1, caption + caution))
        return tables


def notes(
    study: Study, scored: Sequence[ScoredJob], summary: pd.DataFrame, costs: pd.DataFrame, part: str
) -> Iterator[str]:
    yield from study.record.notes
    if unscored := list(summary.loc[(summary["boxes"] == 0) & (summary["class"] != MEAN), "class"].unique()):
        yield (
            f"No {part} photo has a scored box of {listed(unscored, 10)}, so the mean leaves "
            f"{'them' if len(unscored) > 1 else 'it'} out. (Derived leaf boxes, if there are any, are not scored.)"
        )
    if refused := set[str]().union(*(each.refused for each in scored)):
        yield f"Left out: {counted(len(refused), 'test photo')}, now grouped with photos that the models saw."
    if len(shares := costs.dropna(subset="pretrained")):
        loaded = (f"{share:.1%} of {model}" for model, share in zip(shares["model"], shares["pretrained"], strict=True))
        yield f"Pretrained weights filled {listed(loaded, 20)}. leafdata cannot tell which photos they have seen."
    if outside := list(dict.fromkeys(each.job.model for each in scored if each.job.outside)):
        yield f"{listed(outside)}: trained elsewhere, so leafdata cannot vouch for the settings or the start."
    if blind := list(dict.fromkeys(each.job.model for each in scored if "val" not in each.means.index)):
        yield f"{listed(blind)}: with no val predictions, the confidence threshold is {THRESHOLD_WITHOUT_EVIDENCE}."
    idle = list(summary.loc[(summary["class"] == MEAN) & (summary["map50"] < NEXT_TO_NOTHING), "model"])
    plugins = {each.job.model for each in scored if study.has_own_loop(each.job)}
    if own := [model for model in idle if model not in outside]:
        advice = " First check that `predict` gives pixels, not shares." if plugins.intersection(own) else ""
        remedy = f"Train for longer, or at a larger --imgsz.{advice}"
        yield f"{listed(own)} learnt next to nothing (mAP50 under 0.05). {remedy}"
    if foreign := [model for model in idle if model in outside]:
        yield f"{listed(foreign)}: mAP50 is near zero. Check the class ids, and the format of the boxes."
