"""Where the models disagree with the labels, and with each other."""

from collections.abc import Sequence

import pandas as pd

from leafdata.metrics.average_precision import NEXT_TO_NOTHING
from leafdata.metrics.suspects import suspects
from leafdata.study.analysis.breakdown import by_model, first_seed
from leafdata.study.analysis.scoring import ScoredJob


def suspected_labels(scored: Sequence[ScoredJob]) -> pd.DataFrame:
    """Most suspect first, one reason for each `box`. `suspicion` is the mean over the runs that tested it."""
    tables = [each.with_box_numbers(suspects(each.diagnosis, each.threshold)) for each in scored]
    # A model that has learnt next to nothing disputes every label.
    tables = [own if _has_learnt(each) else own.head(0) for own, each in zip(tables, scored, strict=True)]
    table = pd.concat(tables, ignore_index=True).sort_values("suspicion", ascending=False, kind="stable")
    runs = pd.concat(each.images.to_series() for each in scored).value_counts()
    total = table.groupby(["image_id", "box", "reason"])["suspicion"].transform("sum")
    ranked = table.assign(suspicion=total / table["image_id"].map(runs).astype(float))
    ranked = ranked.sort_values("suspicion", ascending=False, kind="stable")
    return ranked.drop_duplicates(["image_id", "box"], ignore_index=True)


def _has_learnt(job: ScoredJob) -> bool:
    return bool(job.scores["map50"].iloc[-1] >= NEXT_TO_NOTHING)


def found_by_one(scored: Sequence[ScoredJob], baseline: str) -> pd.DataFrame:
    """The true boxes that only one of the baseline and another model found, with `finder`, `other` and `fold`."""
    found = {
        model: pd.concat(
            each.matches.truth.assign(found=each.matches.found(each.threshold), fold=each.job.fold or 0).query("counts")
            for each in jobs
        ).set_index(["fold", "box"])
        for model, jobs in by_model(first_seed(scored)).items()
    }
    rivals = [model for model in found if model != baseline and baseline in found]
    tables = [
        found[finder][found[finder]["found"] & ~found[other]["found"]].assign(finder=finder, other=other).reset_index()
        for model in rivals
        for finder, other in ((model, baseline), (baseline, model))
    ]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=["finder", "other"])
