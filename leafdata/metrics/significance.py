"""Paired t-tests over folds: the plain one that papers report, and one corrected for folds that share training data."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from leafdata.core.boxes import Floats
from leafdata.metrics.average_precision import MEAN, METRICS

ALPHA = 0.05
TEST_COLUMNS = [
    "model", "baseline", "metric", "n_folds", "difference", "ci_low", "ci_high", "t", "p", "p_corrected", "p_holm",
]  # fmt: skip

_NO_SPREAD = 1e-12  # below this, differences vary by rounding alone


class PairedTest(NamedTuple):
    """`t` and `p` are the plain test's. The 95% interval is the corrected one's. All are two-sided."""

    n_folds: int
    difference: float
    ci_low: float = math.nan
    ci_high: float = math.nan
    t: float = math.nan
    p: float = math.nan
    p_corrected: float = math.nan


def paired_test(differences: Floats) -> PairedTest:
    """Test one difference for each fold. Without spread there is no p."""
    from scipy.special import stdtr, stdtrit

    folds, mean, spread = len(differences), float(differences.mean()), float(differences.std(ddof=1))
    if not spread > _NO_SPREAD:
        return PairedTest(folds, mean)
    plain_error = spread / math.sqrt(folds)
    corrected_error = spread * math.sqrt(1 / folds + 1 / (folds - 1))  # Nadeau and Bengio
    margin = float(stdtrit(folds - 1, 1 - ALPHA / 2)) * corrected_error
    p, p_corrected = (2 * float(stdtr(folds - 1, -abs(mean) / error)) for error in (plain_error, corrected_error))
    return PairedTest(folds, mean, mean - margin, mean + margin, mean / plain_error, p, p_corrected)


def holm(p_values: Floats) -> Floats:
    """Holm's step-down adjustment. A missing p stays missing, and still counts as a comparison made."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted


def compare(results: pd.DataFrame, models: Sequence[str]) -> pd.DataFrame:
    """Each model against the first, on each metric. Seeds are averaged within a fold.

    A model with no results is one whose jobs failed: it gets no rows.
    """
    by_fold = results[results["class"] == MEAN].groupby(["model", "fold"])[METRICS].mean()
    baseline, finished = models[0], set(results["model"])
    rows = []
    for metric in METRICS:
        scores = by_fold[metric].unstack("model")
        tests = {
            model: paired_test((scores[model] - scores[baseline]).to_numpy())
            for model in models[1:]
            if {model, baseline} <= finished
        }
        p_values = [test.p_corrected for test in tests.values()] + [math.nan] * (len(models) - 1 - len(tests))
        adjusted = holm(np.array(p_values))
        rows += [(model, baseline, metric, *test, p) for (model, test), p in zip(tests.items(), adjusted, strict=False)]
    table = pd.DataFrame(rows, columns=TEST_COLUMNS)
    return table.sort_values("model", key=lambda names: names.map(models.index), kind="stable", ignore_index=True)
