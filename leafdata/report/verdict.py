"""The result of a comparison, in a sentence."""

import math

import pandas as pd

from leafdata.metrics.significance import ALPHA
from leafdata.report.tables import METRIC_TITLES, interval, p_value


def verdicts(tests: pd.DataFrame, models: list[str], metric: str) -> list[str]:
    """A sentence for each model but the baseline, from the corrected and Holm-adjusted test of the one metric."""
    decisive = {test["model"]: test for _, test in tests[tests["metric"] == metric].iterrows()}
    return [
        _verdict(decisive[model], adjusted=len(models) > 2)
        if model in decisive
        else f"The test of {model} against {models[0]} is withheld, because a job failed."
        for model in models[1:]
    ]


def _verdict(test: pd.Series, adjusted: bool) -> str:
    model, baseline, metric = test["model"], test["baseline"], METRIC_TITLES[test["metric"]]
    unproven = f"{model} is not shown to differ from {baseline} in {metric}"
    if math.isnan(test["p_holm"]):
        return f"{unproven}: the difference is {test['difference']:+.3f} in every fold, which gives no p."
    name = "corrected, Holm-adjusted p" if adjusted else "corrected p"
    evidence = f"difference {test['difference']:+.3f}, 95% interval {interval(test)}, {_p(name, test['p_holm'])}"
    if test["p_holm"] < ALPHA:
        return f"{model} is {'better' if test['difference'] > 0 else 'worse'} than {baseline} in {metric} ({evidence})."
    caution = f" The plain test's {_p('p', test['p'])} is too small, since folds share training data."
    return f"{unproven} ({evidence}).{caution if test['p'] < ALPHA else ''}"


def _p(name: str, value: float) -> str:
    return f"{name} = {p_value(value)}".replace("= <", "< ")
