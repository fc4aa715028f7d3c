"""A study's scores from other sides: seeds, parts and kinds of error.

As in the main table, each figure is computed for each job, and then averaged over seeds and folds.
"""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
import pandas as pd

from leafdata.core.errors import UsageError, suggestion
from leafdata.core.words import listed
from leafdata.metrics import errors
from leafdata.metrics.average_precision import METRICS
from leafdata.metrics.matching import SIZES
from leafdata.metrics.photo_scores import photo_scores, photo_tallies
from leafdata.study.analysis.scoring import ScoredJob

SIZE, UNKNOWN = "size", "(none)"
MOST_SLICES = 200


def by_model(scored: Sequence[ScoredJob]) -> dict[str, list[ScoredJob]]:
    return {model: list(jobs) for model, jobs in groupby(scored, lambda each: each.job.model)}


def first_seed(scored: Sequence[ScoredJob]) -> list[ScoredJob]:
    """Errors are counted and shown for one run of each model, so that each is one box on one photo."""
    return [each for each in scored if each.job.seed == 0]


def require_columns(wanted: Sequence[str], facts: pd.DataFrame, others: Sequence[str]) -> None:
    known = [*others, *facts.columns]
    for name in wanted:
        if name not in known:
            raise UsageError(
                f"--by {name}: there is no such column.{suggestion(name, known) or f' There are {listed(known, 20)}.'}"
            )
        if name in facts and facts[name].nunique() > MOST_SLICES:
            raise UsageError(f"--by {name}: it has {facts[name].nunique():,} values, and the limit is {MOST_SLICES}.")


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


def by_photo(scored: Sequence[ScoredJob], classes: Sequence[str]) -> pd.DataFrame:
    """For each model and class the counting error, sensitivity and specificity, over all folds and the first seed."""
    scores = {
        model: photo_scores(
            pd.concat(photo_tallies(each.matches, each.images, classes, each.threshold) for each in jobs)
            .groupby("class", sort=False)
            .sum()
        )
        for model, jobs in by_model(first_seed(scored)).items()
    }
    table = pd.concat(scores, names=["model"]).reset_index()
    return table[table["photos_with"] > 0].reset_index(drop=True)
