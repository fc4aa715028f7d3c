"""What a study found, as numbers, tables and sentences, with the notes that a reader needs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from leafdata.core.words import numbered_apart
from leafdata.metrics.average_precision import METRICS
from leafdata.report.tables import Table

RESULT_COLUMNS = ["model", "fold", "seed", "class", *METRICS]
NO_CLASS = "(none)"


@dataclass(frozen=True)
class Outcome:
    """The scores of a study. A model with a failed job has none.

    Attributes:
        results: A row for each model, fold, seed and class.
        summary: A row for each model and class, with the mean and SD over folds.
        costs: Each model's size and speed, and the share of it that was `pretrained`.
        tests: The paired t-tests, if they were asked for.
        intervals: For each model and metric its 95% interval, and that of its difference from the baseline, with the
            difference that was `detectable` and the seeds or folds, `runs_needed`, that might show a useful one.
        class_intervals: Those of each class.
        slices: The scores by lesion size, by source and by any metadata asked for.
        errors: For each model, how many errors of each kind it made, and what mending them would gain.
        photos: For each model and class, the error of its counts, and how well it tells the photos that have any.
        robustness: What each model scores and keeps under each corruption, if that was asked for.
        ultralytics: `results` as that tool computes them, if that was asked for.
        verdicts: A sentence for each model against the baseline.
        notes: What a reader must know to read the figures rightly.
        failures: Why each failed job did, and where its log is.
        confusion: Each model's matrix, with the true classes down.
        tables, more_tables: Those that the terminal shows, and those that only the report does.
    """

    results: pd.DataFrame
    summary: pd.DataFrame
    costs: pd.DataFrame
    tests: pd.DataFrame | None
    intervals: pd.DataFrame = field(default_factory=pd.DataFrame)
    class_intervals: pd.DataFrame = field(default_factory=pd.DataFrame)
    slices: pd.DataFrame = field(default_factory=pd.DataFrame)
    errors: pd.DataFrame = field(default_factory=pd.DataFrame)
    photos: pd.DataFrame = field(default_factory=pd.DataFrame)
    robustness: pd.DataFrame | None = None
    ultralytics: pd.DataFrame | None = None
    verdicts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    confusion: dict[str, pd.DataFrame] = field(default_factory=dict, repr=False)
    tables: list[Table] = field(default_factory=list, repr=False)
    more_tables: list[Table] = field(default_factory=list, repr=False)


def with_file_names[Named: Any](items: Sequence[Named]) -> list[Named]:
    """Tables or figures, their names made distinct, and plain enough for any system and for LaTeX's `input`."""
    names = numbered_apart(re.sub(r"[^a-z0-9]+", "-", item.name.lower()).strip("-")[:100] for item in items)
    return [replace(item, name=name) for item, name in zip(items, names, strict=True)]
