"""The tables that compare the models of a study, and say where each does well and badly."""

from collections.abc import Mapping
from functools import partial

import pandas as pd

from leafdata.core.words import counted, listed
from leafdata.metrics.average_precision import MEAN, METRICS
from leafdata.metrics.errors import KINDS
from leafdata.metrics.uncertainty import FEWEST_GROUPS
from leafdata.report.tables import (
    METRIC_TITLES,
    TICK,
    Column,
    Table,
    count,
    interval_column,
    metric_column,
    metrics,
    names,
    p_column,
    tabulate,
)
from leafdata.study.analysis.breakdown import SIZE
from leafdata.study.analysis.scoring import SIZED_AT
from leafdata.study.record import StudyRecord

_SIZE_COLUMNS = [
    Column("million_parameters", "params (M)", ".2f", "min", ("parameters",)),
    Column("gflops", "GFLOPs", ".2f", "min"),
    Column("megabytes", "MB", ".1f", "min"),
]
_SPEED_COLUMNS = [Column("milliseconds", "ms", ".1f", "min"), Column("fps", "FPS", ",.0f", "max")]
_DIFFERENCE = Column("difference", shown="+.3f")

_SIZES = f"In a photo {SIZED_AT} px long, a small box is under 32 x 32 px and a large one over 96 x 96, as in COCO."
_HOW_ERRORS_ADD_UP = (
    "At IoU 0.5 and each model's threshold, summed over folds, for the first seed. The boxes are those found, those "
    "nearly found (by a wrong-class or poorly placed box) and those missed. The last five kinds are the false boxes."
)
_HOW_GAINS_READ = (
    "If that kind alone were mended, as in TIDE. AP counts boxes of every score, so a box that is missed only at the "
    "threshold adds nothing here. The gains do not add up."
)


def per_fold(results: pd.DataFrame) -> pd.DataFrame:
    """Seeds are averaged within a fold before anything else."""
    return results.groupby(["model", "class", "fold"], sort=False, dropna=False)[["boxes", *METRICS]].mean()


def over_folds(results: pd.DataFrame) -> pd.DataFrame:
    """For each model and class its boxes, the folds in which it has any, and each metric's mean and SD over those.

    The mean of all is that of the class rows, so that a class weighs the same however many folds it reaches.
    """
    grouped = per_fold(results).groupby(["model", "class"], sort=False)
    table = grouped[METRICS].mean().join(grouped[METRICS].std().add_suffix("_sd"))
    is_mean = table.index.get_level_values("class") == MEAN
    of_classes = table.loc[~is_mean, METRICS].groupby("model", sort=False).mean()
    table.loc[is_mean, METRICS] = of_classes.reindex(table.index[is_mean].get_level_values("model")).to_numpy()
    return table.assign(boxes=grouped["boxes"].sum().astype(int), folds=grouped["map50"].count()).reset_index()


def in_only_some_folds(summary: pd.DataFrame) -> list[str]:
    return list(summary.loc[summary["folds"].between(1, summary["folds"].max() - 1), "class"].unique())


def _with_costs(summary: pd.DataFrame, costs: pd.DataFrame) -> pd.DataFrame:
    table = summary[summary["class"] == MEAN].join(costs.set_index("model"), on="model")
    return table.assign(million_parameters=table["parameters"].astype(float) / 1e6)


def comparison(summary: pd.DataFrame, costs: pd.DataFrame, record: StudyRecord, basis: str) -> Table:
    train, devices = record.recipe.train, listed(costs["device"].dropna().unique())
    measured = (
        f" Sizes at {train.imgsz} px; MB in half precision. Speed on {devices}, from pixels to boxes in float32: "
        f"ms at batch 1, FPS at batch {train.batch}."
    )
    columns = [*names("model"), *metrics(), *([*_SIZE_COLUMNS, *_SPEED_COLUMNS] if devices else [])]
    return tabulate("models", "Models", _with_costs(summary, costs), columns, basis + (measured if devices else ""))


def ablation(summary: pd.DataFrame, costs: pd.DataFrame, designs: Mapping[str, str], basis: str) -> Table | None:
    """Where all share a base, and one combines the others' options: a tick for each option that varies."""
    table = _with_costs(summary, costs)
    named = [designs[model].split("+") for model in table["model"] if model in designs]
    if len(named) < max(3, len(table)) or len(bases := {base for base, *_ in named}) > 1:
        return None
    has = pd.DataFrame([dict.fromkeys(options, 1) for _, *options in named], table.index).notna()
    has = has.loc[:, ~has.all()]
    if has.shape[1] < 2 or not has.all(axis="columns").any():
        return None
    kinds = [option.partition("@")[0] for option in has.columns]
    titles = {option: kind if kinds.count(kind) == 1 else option for option, kind in zip(has, kinds, strict=True)}
    ticks = [Column(str(option), str(title), partial(_tick, str(option))) for option, title in titles.items()]
    columns = [*names("model"), *ticks, *metrics(), *_SIZE_COLUMNS[:2]]
    return tabulate(
        "ablation", f"Ablation on {bases.pop()}", table.join(has), columns, basis, text_columns=1 + len(ticks)
    )


def _tick(option: str, row: Mapping[str, object]) -> str:
    return TICK if row[option] else ""


def per_class(summary: pd.DataFrame, model: str, folds: int, caption: str) -> Table:
    def name(row: Mapping[str, str | int]) -> str:
        return f"{row['class']}" + (f" ({row['folds']} of {folds} folds)" if row["folds"] != folds else "")

    own = summary[(summary["model"] == model) & (summary["boxes"] > 0)]
    columns = [Column("class", shown=name, more=("folds",)), count("boxes"), *metrics(best=False)]
    return tabulate(f"classes-{model}", f"{model}, by class", own, columns, caption, has_total=True)


def classes_side_by_side(summary: pd.DataFrame, caption: str) -> Table:
    own = summary[summary["boxes"] > 0]
    own = own.iloc[own.groupby("class", sort=False).ngroup().argsort(kind="stable")]
    columns = [*names("class", "model"), count("boxes"), *metrics()]
    return tabulate("classes", "The models, class by class", own, columns, caption, "class", text_columns=2)


def fold_pairs(results: pd.DataFrame, metric: str, caption: str) -> Table:
    scores = per_fold(results[results["class"] == MEAN])[metric].droplevel("class").unstack("fold", sort=False)
    frame = scores.add_prefix("fold ").rename_axis(columns=None)
    columns = [*names("model"), *(Column(fold, best="max") for fold in frame.columns)]
    return tabulate("folds", f"{METRIC_TITLES[metric]} in each fold", frame.reset_index(), columns, caption)


def t_tests(tests: pd.DataFrame, model: str, caption: str) -> Table:
    own = tests[tests["model"] == model]
    ps = p_column("p", "plain p"), p_column("p_corrected", "corrected p"), p_column("p_holm", "Holm p")
    columns = [metric_column(), _DIFFERENCE, interval_column("ci_low", "ci_high"), Column("t", "plain t", ".2f"), *ps]
    caption = f"The plain test has {counted(own['n_folds'].iloc[0] - 1, 'degree')} of freedom. {caption}"
    return tabulate(
        f"ttest-{model}", f"{model} against {own['baseline'].iloc[0]}, paired by fold", own, columns, caption
    )


def _estimate(pooled: bool, title: str = "value") -> list[Column]:
    return [Column("value", "pooled" if pooled else title), interval_column("ci_low", "ci_high", "")]


def intervals(table: pd.DataFrame, results: pd.DataFrame, pooled: bool, caption: str) -> Table:
    means = (
        results[results["class"] == MEAN]
        .groupby("model")[METRICS]
        .mean()
        .reset_index()
        .melt("model", METRICS, "metric", "mean")
    )
    columns = [*names("model"), metric_column(), *[Column("mean", "mean of folds")] * pooled, *_estimate(pooled)]
    return tabulate("intervals", "Intervals", table.merge(means), columns, caption, text_columns=2)


def class_intervals(table: pd.DataFrame, metric: str, pooled: bool, caption: str) -> Table:
    columns, title = (
        [*names("class", "model"), *_estimate(pooled)],
        f"{METRIC_TITLES[metric]} of each class, with intervals",
    )
    return tabulate("class-intervals", title, table[table["metric"] == metric], columns, caption, text_columns=2)


def differences(table: pd.DataFrame, with_p: bool, caption: str) -> Table:
    columns = [*names("model"), metric_column(), _DIFFERENCE, interval_column("difference_low", "difference_high")]
    columns += [p_column("p", "p"), p_column("p_holm", "Holm p")] if with_p else []
    return tabulate(
        "differences", f"Differences from {table['baseline'].iloc[0]}", table, columns, caption, text_columns=2
    )


def seeds(spread: pd.DataFrame, caveat: str) -> Table:
    columns = [*names("model"), count("seeds"), *metrics()]
    return tabulate("seeds", "Spread over seeds", spread, columns, f"Mean ± SD over repeated runs.{caveat}")


def sliced(slices: pd.DataFrame, by: str, metric: str, pooled: bool, caveat: str) -> Table:
    caption = (
        f"{_SIZES if by == SIZE else ''} Each is a mean over the classes that have boxes in it. The interval is that "
        f"of {METRIC_TITLES[metric]}{' over the pooled folds' * pooled}, and needs {FEWEST_GROUPS} groups.{caveat}"
    )
    columns = [Column("slice", by, ""), *names("model"), count("boxes"), *metrics(), *_estimate(pooled)[not pooled :]]
    title = "By lesion size" if by == SIZE else f"By {by}"
    return tabulate(f"by-{by}", title, slices[slices["by"] == by], columns, caption, "slice", text_columns=2)


def train_test_gap(parts: pd.DataFrame, metric: str, caveat: str) -> Table:
    columns = [
        *names("model"),
        Column("train_sample", "train"),
        Column("val"),
        Column("test"),
        Column("gap", shown="+.3f"),
    ]
    caption = f"Train is a sample of the training photos, unaugmented. A wide gap is a sign of overfitting.{caveat}"
    return tabulate("train-test-gap", f"{METRIC_TITLES[metric]} on each part", parts, columns, caption)


def error_counts(errors: pd.DataFrame) -> Table:
    columns = [*names("model"), count("boxes"), count("found"), count("nearly"), *map(count, KINDS)]
    return tabulate("errors", "Errors of each kind", errors, columns, _HOW_ERRORS_ADD_UP)


def error_gains(errors: pd.DataFrame) -> Table:
    columns = [*names("model"), *(Column(f"{kind}_gain", kind, "+.3f") for kind in KINDS)]
    return tabulate("error-gains", "mAP50 to be gained", errors, columns, _HOW_GAINS_READ)


def confusion(model: str, matrix: pd.DataFrame) -> Table:
    numbered = matrix.set_axis([f"predicted {name}" for name in matrix], axis="columns")
    columns = [*names("labelled"), *(count(f"predicted {name}", name) for name in matrix.columns)]
    caption = "Predicted classes run across. Rows add up to the true boxes, and columns to the confident predictions."
    return tabulate(
        f"confusion-{model}", f"{model}, confusion matrix", numbered.reset_index(names="labelled"), columns, caption
    )


def as_ultralytics(summary: pd.DataFrame, basis: str) -> Table:
    caption = f"{basis} To set beside published tables: it picks the confidence on the test part. No test uses these."
    columns = [*names("model", "class"), count("boxes"), *metrics(best=False)]
    return tabulate(
        "ultralytics", "As Ultralytics computes them", summary[summary["boxes"] > 0], columns, caption, text_columns=2
    )
