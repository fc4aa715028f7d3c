"""A study's scores and differences with their 95% intervals: overall, for each class and for each slice."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from leafdata.metrics import significance
from leafdata.metrics.average_precision import METRICS, Tally, defined_mean
from leafdata.metrics.designs import Design, ModelScores
from leafdata.metrics.matching import SIZES
from leafdata.metrics.uncertainty import FEWEST_GROUPS, Estimate, jackknife
from leafdata.study.analysis.breakdown import SIZE, UNKNOWN, by_model
from leafdata.study.analysis.scoring import ScoredJob
from leafdata.study.record import StudyRecord

_ESTIMATE = ["value", "ci_low", "ci_high"]
_OF_A_DIFFERENCE = {"ci_low": "difference_low", "ci_high": "difference_high", "p_corrected": "p"}
INTERVAL_COLUMNS = [
    "model", "metric", *_ESTIMATE,
    "baseline", "difference", "difference_low", "difference_high", "p", "p_holm", "detectable", "runs_needed",
]  # fmt: skip


def design_of_study(folded: bool, on_other_data: bool) -> Design:
    return Design.HOLD_OUT if not folded else Design.FOLDS_ON_OTHER_DATA if on_other_data else Design.FOLDS


class StudyScores:
    """`groups` is by the id of each photo that was scored."""

    def __init__(self, record: StudyRecord, scored: Sequence[ScoredJob], groups: pd.Series[str]) -> None:
        self._record, self._jobs, self._images = record, by_model(scored), groups.index
        self._groups = pd.factorize(groups, sort=True)[0].astype(np.int64)
        self.design = design_of_study(len(record.splits) > 1, bool(record.on))
        self.models = {model: self._scores(jobs) for model, jobs in self._jobs.items()}

    def _scores(self, jobs: Sequence[ScoredJob], size: str = "") -> ModelScores:
        def tally(each: ScoredJob) -> Tally:
            matches = each.matches.of_size(size) if size else each.matches
            return Tally.of(matches, self._record.classes, each.threshold, self._images)

        tallies = {(each.job.fold or 0, each.job.seed): tally(each) for each in jobs}
        return ModelScores(self.design, tallies, self._groups, jackknife(self._groups))

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        recipe = self._record.recipe
        baseline, others = self.models.get(recipe.models[0]), self.models.keys() - {recipe.models[0]}
        differences = {
            metric: {model: self.models[model].difference(baseline, metric) for model in others} if baseline else {}
            for metric in METRICS
        }
        return significance.compare(differences, recipe.models, recipe.primary, recipe.margin)

    def overall(self) -> pd.DataFrame:
        """Rows of `INTERVAL_COLUMNS`. On folds the `value` is pooled, and there is a p only if it was asked for."""
        rows = [(model, metric, *_told(own.score(metric))) for model, own in self.models.items() for metric in METRICS]
        table = pd.DataFrame(rows, columns=INTERVAL_COLUMNS[:5])
        differences = self.comparisons.drop(columns="p").rename(columns=_OF_A_DIFFERENCE)
        if self.design is not Design.HOLD_OUT and not self._record.ttest:
            differences = differences.assign(p=np.nan, p_holm=np.nan)
        return table.merge(differences.astype({"model": "str", "metric": "str"}), "left")[INTERVAL_COLUMNS]

    def by_class(self) -> pd.DataFrame:
        rows = [
            (model, name, metric, *_told(own.score(metric, number)))
            for number, name in enumerate(self._record.classes)
            for model, own in self.models.items()
            for metric in METRICS
        ]
        return pd.DataFrame(rows, columns=["model", "class", "metric", *_ESTIMATE]).dropna(subset="value")

    def slices(self, facts: pd.DataFrame) -> pd.DataFrame:
        """`by`, `slice`, `model`, `boxes` and the metrics, for each size of box and each value in `facts`.

        `value`, `ci_low` and `ci_high` are those of the recipe's metric.
        """
        rows = []
        for by, name, models in self._slices(facts.reindex(self._images).fillna(UNKNOWN)):
            for model, own in models.items():
                if boxes := sum(len(tally.true_image) for (_, seed), tally in own.tallies.items() if seed == 0):
                    enough = own.groups_with_boxes >= FEWEST_GROUPS
                    estimate = _told(own.score(self._record.recipe.metric)) if enough else [np.nan] * 3
                    rows.append((by, name, model, boxes, *defined_mean(defined_mean(own.by_run, 0), 0), *estimate))
        return pd.DataFrame(rows, columns=["by", "slice", "model", "boxes", *METRICS, *_ESTIMATE])

    def _slices(self, facts: pd.DataFrame) -> Iterator[tuple[str, str, Mapping[str, ModelScores]]]:
        for size in SIZES:
            yield SIZE, size, {model: self._scores(jobs, size) for model, jobs in self._jobs.items()}
        for column in facts.columns:
            for name in sorted(facts[column].unique()):
                own = (facts[column] == name).to_numpy()
                yield column, name, {model: scores.within(own) for model, scores in self.models.items()}


def _told(score: Estimate) -> list[float]:
    return [score.value, *np.clip(score.interval, 0, 1)]
