"""The tables that say where a study's models do well and badly."""

import pandas as pd

from leafdata.metrics.errors import KINDS
from leafdata.report.tables import METRIC_TITLES, Column, Table, count, metrics, names, tabulate
from leafdata.study.breakdown import SIZE
from leafdata.study.scoring import SIZED_AT

_SIZES = f"In a photo {SIZED_AT} px long, a small box is under 32 x 32 px and a large one over 96 x 96, as in COCO."
_HOW_ERRORS_ADD_UP = (
    "At IoU 0.5 and each model's threshold, summed over folds, for the first seed. The boxes are those found, those "
    "nearly found (by a wrong-class or poorly placed box) and those missed. The last five kinds are the false boxes."
)
_HOW_GAINS_READ = (
    "If that kind alone were mended, as in TIDE. AP counts boxes of every score, so a box that is missed only at the "
    "threshold adds nothing here. The gains do not add up."
)


def sliced(slices: pd.DataFrame, by: str, caveat: str) -> Table:
    caption = f"{_SIZES if by == SIZE else ''} Each is a mean over the classes and folds that have boxes in it.{caveat}"
    columns = [Column("slice", by, ""), *names("model"), count("boxes"), *metrics()]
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
