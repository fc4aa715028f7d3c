"""Tests each model against the baseline. On folds, the plain t-test of the papers stands beside the corrected."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from leafdata.core.boxes import Floats
from leafdata.metrics.uncertainty import Estimate

USEFUL_DIFFERENCE = 0.02
TEST_COLUMNS = [
    "model", "baseline", "metric", "n_folds", "difference", "ci_low", "ci_high", "t", "p", "p_corrected", "p_holm",
]  # fmt: skip
COMPARISON_COLUMNS = [*TEST_COLUMNS, "detectable", "runs_needed"]


class PairedTest(NamedTuple):
    """`t` and `p` are the plain test's. The 95% interval is the corrected one's. All are two-sided."""

    n_folds: int
    difference: float
    ci_low: float
    ci_high: float
    t: float
    p: float
    p_corrected: float


def paired_test(differences: Floats) -> PairedTest:
    """Test one difference for each fold. Without spread there is no p."""
    return _tested(Estimate(float(differences.mean()), folds=differences))


def _tested(estimate: Estimate) -> PairedTest:
    folds, t, p = np.zeros(0) if estimate.folds is None else estimate.folds, math.nan, math.nan
    if len(folds) and math.isfinite(p := Estimate(estimate.value, runs=[folds]).p):
        t = estimate.value / folds.std(ddof=1) * math.sqrt(len(folds))
    return PairedTest(len(folds), estimate.value, *estimate.interval, t, p, estimate.p)


def holm(p_values: Floats) -> Floats:
    """Holm's step-down adjustment. A missing p stays missing, and still counts as a comparison made."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted


def compare(
    differences: Mapping[str, Mapping[str, Estimate]],
    models: Sequence[str],
    primary: str | None = None,
    target: float | None = None,
) -> pd.DataFrame:
    """Rows of `COMPARISON_COLUMNS`, from each metric's difference of each model from the first.

    A model with none is one whose jobs failed: it gets no rows. The `primary` model's p is not adjusted.
    """
    rows = []
    for metric, estimates in differences.items():
        adjusted = holm(np.array([estimates[model].p if model in estimates else math.nan for model in models[1:]]))
        for model, p_holm in zip(models[1:], adjusted, strict=True):
            if estimate := estimates.get(model):
                among, p = (1, estimate.p) if model == primary else (len(models) - 1, p_holm)
                useful = target if target and primary in (None, model) else USEFUL_DIFFERENCE
                needed = estimate.runs_needed(useful, among) if math.isfinite(p) else math.nan
                rows.append((model, models[0], metric, *_tested(estimate), p, estimate.detectable(among), needed))
    table = pd.DataFrame(rows, columns=COMPARISON_COLUMNS)
    return table.sort_values("model", key=lambda names: names.map(models.index), kind="stable", ignore_index=True)
