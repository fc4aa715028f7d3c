"""The tables on how the models would do in the field: photo by photo, under corruptions, and on other datasets."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from leafdata.curate.corruptions import CORRUPTIONS
from leafdata.report.results.outcome import Outcome
from leafdata.report.tables import METRIC_TITLES, Column, Table, count, interval_column, names, tabulate
from leafdata.study.analysis.robustness import CLEAN
from leafdata.study.record import StudyRecord

_HOW_PHOTOS_READ = (
    "At each model's threshold, over all test photos, for the first seed. The count error is the mean absolute gap "
    "between the boxes found and labelled on a photo, and the bias its mean with sign. Sensitivity is the share of "
    "photos with the class on which any is found, and specificity that of the others on which none is."
)


def by_photo(photos: pd.DataFrame, caveat: str) -> Table:
    columns = [
        *names("class", "model"),
        count("photos_with", "photos with"),
        count("photos_without", "without"),
        Column("mean_count", "mean count", ".2f"),
        Column("count_error", "count error", ".2f", "min"),
        Column("count_bias", "bias", "+.2f"),
        Column("sensitivity", best="max"),
        Column("specificity", best="max"),
    ]
    by_class = photos.iloc[photos.groupby("class", sort=False).ngroup().argsort(kind="stable")]
    return tabulate("photos", "Photo by photo", by_class, columns, _HOW_PHOTOS_READ + caveat, "class", text_columns=2)


def robust_metric(record: StudyRecord) -> str:
    return "map50" if record.recipe.metric == "map50" else "map50_95"


def robustness(kept: pd.DataFrame, record: StudyRecord, caveat: str) -> Table:
    """A row for each condition, and two columns for each model."""
    models = list(kept["model"].unique())
    wide = kept.pivot_table(
        ["score", "score_sd", "kept"], ["corruption", "strength"], "model", sort=False, dropna=False
    )
    wide = wide.reindex(pd.MultiIndex.from_frame(kept[["corruption", "strength"]].drop_duplicates()))
    keys = {"score": "{} score", "score_sd": "{} score_sd", "kept": "{} kept"}
    frame = wide.set_axis(
        [keys[kind].format(model) for kind, model in wide.columns.to_numpy()], axis="columns"
    ).reset_index()

    def amount(row: dict[str, Any]) -> str:
        kind = CORRUPTIONS.get(row["corruption"])
        return kind.unit.format(kind.amounts[row["strength"]]) if kind else ""

    columns = [*names("corruption"), Column("strength", shown=amount)]
    for model in models:
        columns += [Column(f"{model} score", model), Column(f"{model} kept", "kept", ".0%")]
    means = kept[kept["corruption"] != CLEAN].groupby("model", sort=False)["kept"].mean().dropna()
    overall = "; ".join(f"{model} {share:.0%}" for model, share in means.items())
    caption = (
        f"Every model got the same altered photos. Kept is the share of its own score on the unaltered ones"
        f"{f', and its mean is: {overall}' if overall else ''}. No test is made of these differences.{caveat}"
    )
    title = f"{METRIC_TITLES[robust_metric(record)]} on altered test photos"
    return tabulate("robustness", title, frame, columns, caption, text_columns=2)


def across_datasets(outcomes: Mapping[str, Outcome], metric: str) -> tuple[pd.DataFrame, Table]:
    """Each model's score on each dataset, with its interval: as rows, and as a table of models by dataset."""
    scores = pd.concat({name: each.intervals for name, each in outcomes.items()}, names=["dataset"]).reset_index(
        "dataset"
    )
    scores = scores[["model", "dataset", "metric", "value", "ci_low", "ci_high"]].reset_index(drop=True)
    frame, columns = scores[["model"]].drop_duplicates().set_index("model"), names("model")
    for name, own in scores[scores["metric"] == metric].groupby("dataset", sort=False):
        keys = {"value": f"on {name}", "ci_low": f"on {name}, low", "ci_high": f"on {name}, high"}
        frame = frame.join(own.set_index("model")[list(keys)].rename(columns=keys))
        columns += [Column(keys["value"], str(name), best="max"), interval_column(keys["ci_low"], keys["ci_high"], "")]
    caption = "Each is over the classes that the dataset has, so compare down a column. Its own report has the verdict."
    return scores, tabulate(
        "datasets", f"{METRIC_TITLES[metric]} on each dataset", frame.reset_index(), columns, caption
    )
