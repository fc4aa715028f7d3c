"""A study's scores from other sides: intervals, slices, seeds, parts and kinds of error.

As in the main table, each figure is computed for each job, and then averaged over seeds and folds.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
import pandas as pd

from leafdata.core.boxes import Floats
from leafdata.core.errors import UsageError, suggestion
from leafdata.core.words import listed
from leafdata.metrics import bootstrap, errors
from leafdata.metrics.average_precision import METRICS, Weights, class_scores, defined_mean, weighted_scores
from leafdata.metrics.matching import SIZES
from leafdata.metrics.significance import holm
from leafdata.study.analysis.scoring import ScoredJob

SIZE, UNKNOWN = "size", "(none)"
MOST_SLICES = 200
INTERVAL_COLUMNS = [
    "model", "metric", "value", "ci_low", "ci_high",
    "baseline", "difference", "difference_low", "difference_high", "p", "p_holm",
]  # fmt: skip


def by_model(scored: Sequence[ScoredJob]) -> dict[str, list[ScoredJob]]:
    return {model: list(jobs) for model, jobs in groupby(scored, lambda each: each.job.model)}


def first_seed(scored: Sequence[ScoredJob]) -> list[ScoredJob]:
    """Errors are counted and shown for one run of each model, so that each is one box on one photo."""
    return [each for each in scored if each.job.seed == 0]


def _weighted_means(jobs: Sequence[ScoredJob], classes: Sequence[str], weights: Weights) -> Floats:
    """(seeds, draws, metrics), each the mean over classes and then over folds."""
    by_seed: dict[int, list[Floats]] = {}
    for each in jobs:
        scores = weighted_scores(each.matches, classes, each.threshold, weights)
        by_seed.setdefault(each.job.seed, []).append(defined_mean(scores, 1))
    return np.array([defined_mean(np.array(folds), 0) for folds in by_seed.values()])


def intervals(
    scored: Sequence[ScoredJob], classes: Sequence[str], models: Sequence[str], groups: pd.Series[str]
) -> pd.DataFrame:
    """Each model's scores, and their differences from the baseline's. `groups` is by the id of each scored photo.

    Where there are several seeds, each resample draws those too.
    """
    if groups.nunique() < bootstrap.FEWEST_GROUPS:
        return pd.DataFrame(columns=INTERVAL_COLUMNS)
    weights, random = bootstrap.resamples(groups), np.random.default_rng(1)
    values, draws = {}, {}
    for model, jobs in by_model(scored).items():
        values[model] = pd.DataFrame(each.scores.iloc[-1] for each in jobs)[METRICS].mean()
        by_seed = _weighted_means(jobs, classes, weights)
        seeds = random.integers(len(by_seed), size=by_seed.shape[:2])
        draws[model] = pd.DataFrame(by_seed[seeds, np.arange(by_seed.shape[1])].mean(0), columns=METRICS)
    rows, baseline = [], models[0]
    for model, metric in ((model, metric) for model in values for metric in METRICS):
        row = [model, metric, values[model][metric], *bootstrap.interval(draws[model][metric].to_numpy())[:2]]
        if model != baseline and baseline in values:
            gaps = (draws[model] - draws[baseline])[metric].to_numpy()
            row += [baseline, values[model][metric] - values[baseline][metric], *bootstrap.interval(gaps)]
        rows.append(dict(zip(INTERVAL_COLUMNS, row, strict=False)))
    table = pd.DataFrame(rows, columns=INTERVAL_COLUMNS)
    for _, own in table[table["model"] != baseline].groupby("metric"):
        withheld = [np.nan] * (len(models) - 1 - len(own))
        table.loc[own.index, "p_holm"] = holm(np.r_[own["p"], withheld])[: len(own)]
    return table


def require_columns(wanted: Sequence[str], facts: pd.DataFrame, others: Sequence[str]) -> None:
    known = [*others, *facts.columns]
    for name in wanted:
        if name not in known:
            raise UsageError(
                f"--by {name}: there is no such column.{suggestion(name, known) or f' There are {listed(known, 20)}.'}"
            )
        if name in facts and facts[name].nunique() > MOST_SLICES:
            raise UsageError(f"--by {name}: it has {facts[name].nunique():,} values, and the limit is {MOST_SLICES}.")


def slices(scored: Sequence[ScoredJob], classes: Sequence[str], facts: pd.DataFrame) -> pd.DataFrame:
    """`by`, `slice`, `model`, `boxes` and the metrics: for each size of box, and each value in `facts`."""
    rows = [row for model, jobs in by_model(scored).items() for row in _slices(model, jobs, classes, facts)]
    table = pd.DataFrame(rows, columns=["by", "slice", "model", "boxes", *METRICS])
    order = table.groupby(["by", "slice"], sort=False).ngroup()
    return table.iloc[np.argsort(order.to_numpy(), kind="stable")].query("boxes > 0").reset_index(drop=True)


def _slices(
    model: str, jobs: Sequence[ScoredJob], classes: Sequence[str], facts: pd.DataFrame
) -> Iterator[tuple[object, ...]]:
    seeds = len({each.job.seed for each in jobs})
    for size in SIZES:
        means = pd.DataFrame(
            class_scores(each.matches.of_size(size), classes, each.threshold).iloc[-1] for each in jobs
        )
        yield SIZE, size, model, means["boxes"].sum() // seeds, *means[METRICS].mean()
    owners = pd.concat(each.matches.truth.query("counts")["image_id"] for each in first_seed(jobs))
    for column in facts:
        values = facts[column].fillna(UNKNOWN)
        units, names = pd.factorize(values, sort=True)
        scores = _weighted_means(
            jobs, classes, Weights(pd.Series(units, facts.index), np.eye(len(names), dtype=np.int64))
        )
        boxes = owners.map(values).value_counts()
        yield from (
            (column, name, model, boxes.get(name, 0), *row) for name, row in zip(names, scores.mean(0), strict=True)
        )


def over_parts(scored: Sequence[ScoredJob], metric: str) -> pd.DataFrame:
    """For each model the metric on `train_sample`, `val` and `test`, and the `gap` from the first to the last."""
    means = {
        model: pd.DataFrame(each.means[metric] for each in jobs).mean() for model, jobs in by_model(scored).items()
    }
    table = pd.DataFrame(means).T.reindex(columns=["train_sample", "val", "test"]).rename_axis(columns=None)
    return table.assign(gap=table["train_sample"] - table["test"]).reset_index(names="model")


def over_seeds(means: pd.DataFrame) -> pd.DataFrame:
    """For each model, the mean and SD over seeds of its mean over folds. `means` has a row for each job."""
    runs = means.groupby(["model", "seed"], sort=False)[METRICS].mean().groupby("model", sort=False)
    return runs.mean().join(runs.std().add_suffix("_sd")).assign(seeds=runs.size()).reset_index()


def all_errors(scored: Sequence[ScoredJob]) -> pd.DataFrame:
    """`errors.error_table` of each job, with `model` and `fold`, `size` by name, and `box` in place of `truth`."""
    tables = [
        each.with_box_numbers(each.mistakes).assign(model=each.job.model, fold=each.job.fold)
        for each in first_seed(scored)
    ]
    table = pd.concat(tables, ignore_index=True)
    limits = [high for _, high in SIZES.values()][:-1]
    return table.assign(area=table["size"], size=np.array(list(SIZES))[np.searchsorted(limits, table["size"])])


def error_summary(scored: Sequence[ScoredJob]) -> pd.DataFrame:
    """For each model its `boxes`, those `found` and `nearly`, and for each kind a count and a `<kind>_gain`."""
    rows: list[object] = []
    for model, jobs in by_model(first_seed(scored)).items():
        counts = pd.concat(each.mistakes["kind"] for each in jobs).value_counts().reindex(errors.KINDS, fill_value=0)
        totals = {
            "boxes": sum(each.matches.truth["counts"].sum() for each in jobs),
            "found": sum(
                np.count_nonzero(each.matches.hits[0] & each.matches.confident(each.threshold)) for each in jobs
            ),
            "nearly": sum(len(each.diagnosis.claims(each.threshold)) for each in jobs),
        }
        gains = pd.DataFrame(errors.gains(each.diagnosis) for each in jobs).mean().add_suffix("_gain")
        rows.append({"model": model, **totals} | counts.to_dict() | gains.to_dict())
    return pd.DataFrame(rows)
