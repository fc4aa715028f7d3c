"""The result of a comparison, in a sentence."""

import math

import pandas as pd

from leafdata.core.words import listed
from leafdata.metrics.significance import ALPHA
from leafdata.report.tables import METRIC_TITLES, interval, p_value


def verdicts(tests: pd.DataFrame, models: list[str], metric: str) -> list[str]:
    """A sentence for each model but the baseline, from the corrected and Holm-adjusted test of the one metric."""
    decisive = _rows_by_model(tests, metric)
    return [
        _verdict(decisive[model], len(models) > 2) if model in decisive else _withheld(model, models[0])
        for model in models[1:]
    ]


def hold_out_verdicts(intervals: pd.DataFrame, models: list[str], metric: str) -> list[str]:
    """Likewise from the bootstrap, which speaks of these trained models rather than of their designs."""
    decisive = _rows_by_model(intervals.dropna(subset="baseline"), metric)
    return [
        _hold_out_verdict(decisive[model], len(models) > 2) if model in decisive else _withheld(model, models[0])
        for model in models[1:]
    ]


def untested(means: pd.Series[float], intervals: pd.DataFrame, metric: str, why: str) -> list[str]:
    """Where there is no test: the highest of the models' means, and why it is no more than that."""
    if means.isna().all():
        return []
    model, title = str(means.idxmax()), METRIC_TITLES[metric]
    if len(means) > 1:
        return [f"{model} has the highest {title} ({means[model]:.3f}), which no test supports: {why}"]
    own = _rows_by_model(intervals, metric).get(model)
    spread = (
        ", on too few groups for an interval"
        if own is None
        else f" (95% interval {interval(own['ci_low'], own['ci_high'], '')})"
    )
    return [f"{model} reaches {title} {means[model]:.3f}{spread}."]


def on_augmented(augmented: pd.Series[bool], figures: pd.DataFrame, metric: str) -> str:
    """`augmented` is for each test photo. `figures` has each model's score on `all` of them and on the `unaltered`."""
    altered, title = int(augmented.sum()), METRIC_TITLES[metric]
    fact = f"This rests on augmented photos, which are {altered:,} of the {len(augmented):,} that were scored"
    if figures.empty:
        return f"{fact}, and there is no figure for unaltered ones."
    whole, unaltered = (
        listed((f"{score:.3f} for {model}" for model, score in figures[on].items()), 20) for on in figures
    )
    return f"{fact}. On all, {title} is {whole}; on the {len(augmented) - altered:,} unaltered, it is {unaltered}."


def _rows_by_model(table: pd.DataFrame, metric: str) -> dict[str, pd.Series]:
    return {row["model"]: row for _, row in table[table["metric"] == metric].iterrows()}


def _withheld(model: str, baseline: str) -> str:
    return f"The test of {model} against {baseline} is withheld, because a job failed."


def _unproven(test: pd.Series) -> str:
    return f"{test['model']} is not shown to differ from {test['baseline']} in {METRIC_TITLES[test['metric']]}"


def _evidence(test: pd.Series, span: str, method: str, adjusted: bool) -> str:
    name = f"{method}, Holm-adjusted p" if adjusted else f"{method} p"
    return f"difference {test['difference']:+.3f}, 95% interval {span}, {_p(name, test['p_holm'])}"


def _verdict(test: pd.Series, adjusted: bool) -> str:
    if math.isnan(test["p_holm"]):
        return f"{_unproven(test)}: the difference is {test['difference']:+.3f} in every fold, which gives no p."
    evidence = _evidence(test, interval(test["ci_low"], test["ci_high"]), "corrected", adjusted)
    if test["p_holm"] < ALPHA:
        side = "better" if test["difference"] > 0 else "worse"
        return f"{test['model']} is {side} than {test['baseline']} in {METRIC_TITLES[test['metric']]} ({evidence})."
    if test["p_corrected"] < ALPHA:
        return f"{_unproven(test)} ({evidence}). The interval does not allow for the number of models."
    caution = f" The plain test's {_p('p', test['p'])} is too small, since folds share training data."
    return f"{_unproven(test)} ({evidence}).{caution if test['p'] < ALPHA else ''}"


def _hold_out_verdict(test: pd.Series, adjusted: bool) -> str:
    evidence = _evidence(test, interval(test["difference_low"], test["difference_high"]), "bootstrap", adjusted)
    if not test["p_holm"] < ALPHA:
        return f"{_unproven(test)} ({evidence})."
    side, metric = "higher" if test["difference"] > 0 else "lower", METRIC_TITLES[test["metric"]]
    return f"As trained here, {test['model']} scores {side} than {test['baseline']} in {metric} ({evidence})."


def _p(name: str, value: float) -> str:
    return f"{name} = {p_value(value)}".replace("= <", "< ")
