"""Which tables a study has, and how each is to be read."""

from collections.abc import Iterator, Sequence

from leafdata.core.words import listed
from leafdata.metrics.average_precision import MEAN
from leafdata.metrics.designs import FEWEST_SEEDS
from leafdata.metrics.uncertainty import FEWEST_GROUPS
from leafdata.report.results import field_tables, score_tables, settings_tables
from leafdata.report.results.outcome import Outcome
from leafdata.report.tables import Table
from leafdata.study.analysis import breakdown
from leafdata.study.analysis.scoring import ScoredJob
from leafdata.study.record import ReportContext, Study

_CAVEAT = " Scored on derived leaf boxes, which nobody drew."
_HOW_TESTS_READ = (
    "Folds share training data, which makes the plain p too small. The corrected p and the interval follow Nadeau and "
    "Bengio.{photos} {holm} A difference that is the same in every fold has no p."
)


class TableMaker:
    def __init__(self, study: Study, scored: Sequence[ScoredJob], outcome: Outcome, part: str) -> None:
        self._study, self._record, self._scored, self._outcome = study, study.record, scored, outcome
        self._folds, self._models = len(study.record.splits), list(breakdown.by_model(scored))
        self._pooled = self._folds > 1 and not self._record.on
        self._caveat = _CAVEAT if any(each.matches.truth["derived"].any() for each in scored) else ""
        where = f"On {self._record.on}." if self._record.on else f"On the {part} part of the hold-out split."
        over = f"Mean ± SD over {self._folds} folds" + (f", on {self._record.on}." if self._record.on else ".")
        self._basis = (over if self._folds > 1 else where) + self._caveat

    def shown(self, context: ReportContext | None) -> Iterator[Table]:
        outcome, record = self._outcome, self._record
        settings = list(settings_tables.differences(self._study))
        basis = self._basis + settings_tables.caveat(settings)
        yield score_tables.comparison(outcome.summary, outcome.costs, record, basis)
        yield from filter(None, [score_tables.ablation(outcome.summary, outcome.costs, record.designs, basis)])
        yield from settings
        for model in self._models:
            yield score_tables.per_class(outcome.summary, model, self._folds, self._basis)
        if self._folds > 1:
            yield score_tables.fold_pairs(outcome.results, record.recipe.metric, self._caveat)
        if outcome.results["seed"].max():
            yield score_tables.seeds(
                breakdown.over_seeds(outcome.results[outcome.results["class"] == MEAN]), self._caveat
            )
        for model in () if outcome.tests is None else outcome.tests["model"].unique():
            yield score_tables.t_tests(outcome.tests, model, self._how_tests_read())  # type: ignore[arg-type]
        if context and self._folds == 1:
            yield from self._differences()
        for by in context.metadata if context else ():
            yield self._sliced(by)
        if outcome.robustness is not None:
            yield field_tables.robustness(outcome.robustness, record, self._caveat)
        if outcome.ultralytics is not None:
            yield score_tables.as_ultralytics(score_tables.over_folds(outcome.ultralytics), self._basis)

    def more(self, context: ReportContext) -> Iterator[Table]:
        outcome, metric = self._outcome, self._record.recipe.metric
        yield score_tables.intervals(outcome.intervals, outcome.results, self._pooled, self._coverage())
        if self._folds > 1 and outcome.tests is None:
            yield from self._differences()
        yield score_tables.class_intervals(outcome.class_intervals, metric, self._pooled, self._coverage())
        if len(self._models) > 1:
            yield score_tables.classes_side_by_side(outcome.summary, self._basis)
        yield field_tables.by_photo(outcome.photos, self._caveat)
        for by in outcome.slices["by"].unique():
            if by not in context.metadata:
                yield self._sliced(by)
        yield from settings_tables.trials(self._study)
        yield score_tables.train_test_gap(breakdown.over_parts(self._scored, metric), metric, self._caveat)
        yield from (score_tables.error_counts(outcome.errors), score_tables.error_gains(outcome.errors))
        for model, matrix in outcome.confusion.items():
            yield score_tables.confusion(model, matrix)

    def _sliced(self, by: str) -> Table:
        return score_tables.sliced(self._outcome.slices, by, self._record.recipe.metric, self._pooled, self._caveat)

    def _how_tests_read(self) -> str:
        photos = " They also allow for the choice of test photos, which all folds share." if self._record.on else ""
        return _HOW_TESTS_READ.format(photos=photos, holm=self._holm()) + self._caveat

    def _holm(self) -> str:
        primary = self._record.recipe.primary if len(self._record.recipe.models) > 2 else None
        return "Holm's p also allows for the number of models" + (
            f", except for {primary}, the primary one." if primary else "."
        )

    def _coverage(self) -> str:
        runs = self._outcome.results.groupby("model", sort=False)["seed"].nunique()
        few = list(runs.index[(runs < FEWEST_SEEDS) & (self._folds == 1)])
        but = f", except for {listed(few, 10)}, with too few runs" if few else ""
        luck = "but not the luck of training" if len(few) == len(runs) else f"and the luck of training{but}"
        pooled = (
            " The pooled figure scores all folds as one, since a small fold flatters AP, and a rare class most."
            * self._pooled
        )
        least = f"With under {FEWEST_GROUPS} groups there is none."
        return f"Each interval covers the choice of test photos, {luck}. {least}{pooled}{self._caveat}"

    def _differences(self) -> list[Table]:
        differences = self._outcome.intervals.dropna(subset="baseline")
        caption = (
            f"An interval covers the test photos and the luck of training. On a hold-out split it needs {FEWEST_SEEDS} "
            "seeds, and precision and recall get none, since all seeds share the val part that sets their threshold. "
            f"{self._holm()}"
            if self._folds == 1
            else "The intervals are paired by fold, and follow Nadeau and Bengio."
        )
        return (
            [score_tables.differences(differences, self._folds == 1, caption + self._caveat)]
            if len(differences)
            else []
        )
