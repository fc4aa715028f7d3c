"""Scores as tables of text, which the terminal and the page both show."""

import math
from dataclasses import dataclass

import pandas as pd

from leafdata.metrics.scores import MEAN, METRICS

METRIC_TITLES = {"precision": "precision", "recall": "recall", "map50": "mAP50", "map50_95": "mAP50-95"}
UNDEFINED = "n/a"


@dataclass(frozen=True)
class Table:
    """The first `text_columns` are names; the rest are figures."""

    title: str
    header: list[str]
    rows: list[list[str]]
    caption: str = ""
    text_columns: int = 1
    has_total: bool = False


def per_fold(results: pd.DataFrame) -> pd.DataFrame:
    """Seeds are averaged within a fold before anything else."""
    return results.groupby(["model", "class", "fold"], sort=False, dropna=False)[["boxes", *METRICS]].mean()


def over_folds(results: pd.DataFrame) -> pd.DataFrame:
    """For each model and class its boxes, the folds in which it has any, and each metric's mean and SD over those."""
    grouped = per_fold(results).groupby(["model", "class"], sort=False)
    table = grouped[METRICS].mean().join(grouped[METRICS].std().add_suffix("_sd"))
    return table.assign(boxes=grouped["boxes"].sum().astype(int), folds=grouped["map50"].count()).reset_index()


def _figure(value: float, pattern: str = ".3f") -> str:
    return UNDEFINED if math.isnan(value) else format(value, pattern)


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else _figure(p)


def _scores(row: "pd.Series[float]") -> list[str]:
    return [
        _figure(row[metric]) + ("" if math.isnan(spread := row[f"{metric}_sd"]) else f" ± {spread:.3f}")
        for metric in METRICS
    ]


def comparison(summary: pd.DataFrame, caption: str) -> Table:
    rows = [[row["model"], *_scores(row)] for _, row in summary[summary["class"] == MEAN].iterrows()]
    return Table("Models", ["model", *METRIC_TITLES.values()], rows, caption)


def per_class(summary: pd.DataFrame, model: str, folds: int, caption: str) -> Table:
    own = summary[(summary["model"] == model) & (summary["boxes"] > 0)]
    rarity = [f" ({number} of {folds} folds)" if number < folds else "" for number in own["folds"]]
    rows = [
        [row["class"] + rare, f"{row['boxes']:,}", *_scores(row)]
        for (_, row), rare in zip(own.iterrows(), rarity, strict=True)
    ]
    return Table(f"{model}, by class", ["class", "boxes", *METRIC_TITLES.values()], rows, caption, has_total=True)


def fold_pairs(results: pd.DataFrame, metric: str, caption: str) -> Table:
    scores = per_fold(results[results["class"] == MEAN])[metric].droplevel("class")
    models = scores.groupby("model", sort=False)
    rows = [[str(model), *map(_figure, values)] for model, values in models]
    folds = [f"fold {fold}" for fold in results["fold"].unique()]
    return Table(f"{METRIC_TITLES[metric]} in each fold", ["model", *folds], rows, caption)


def t_tests(tests: pd.DataFrame, model: str, caption: str) -> Table:
    own = tests[tests["model"] == model]
    rows = [
        [
            METRIC_TITLES[row["metric"]],
            _figure(row["difference"], "+.3f"),
            interval(row),
            _figure(row["t"], ".2f"),
            *(p_value(row[name]) for name in ("p", "p_corrected", "p_holm")),
        ]
        for _, row in own.iterrows()
    ]
    header = ["metric", "difference", "95% interval", "t", "plain p", "corrected p", "Holm p"]
    return Table(f"{model} against {own['baseline'].iloc[0]}, paired by fold", header, rows, caption)


def interval(test: "pd.Series[float]") -> str:
    return UNDEFINED if math.isnan(test["ci_low"]) else f"{test['ci_low']:+.3f} to {test['ci_high']:+.3f}"
