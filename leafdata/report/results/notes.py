"""What a reader must know to read a study's figures rightly."""

from collections.abc import Iterator, Sequence

import pandas as pd

from leafdata.core.words import counted, listed
from leafdata.metrics.average_precision import MEAN, NEXT_TO_NOTHING, THRESHOLD_WITHOUT_EVIDENCE
from leafdata.report.results.score_tables import in_only_some_folds
from leafdata.report.results.settings_tables import start_of
from leafdata.study.analysis.scoring import ScoredJob
from leafdata.study.record import Study


def notes(
    study: Study, scored: Sequence[ScoredJob], summary: pd.DataFrame, costs: pd.DataFrame, part: str
) -> Iterator[str]:
    yield from study.record.notes
    if unscored := list(summary.loc[(summary["boxes"] == 0) & (summary["class"] != MEAN), "class"].unique()):
        yield (
            f"No {part} photo has a scored box of {listed(unscored, 10)}, so the mean leaves "
            f"{'them' if len(unscored) > 1 else 'it'} out. (Derived leaf boxes, if there are any, are not scored.)"
        )
    if len(summary) and (patchy := in_only_some_folds(summary)):
        yield (
            f"Not every fold has a box of {listed(patchy, 10)}. The row `all` is the mean of the class rows, and so is "
            "not the mean of the folds, which the tests compare."
        )
    if len(study.record.splits) > 1 and study.record.folds_share_seeds and not all(each.job.outside for each in scored):
        yield (
            "Every fold was trained with the same seed, so the folds share its luck, and a test names a false winner "
            "more often than it should. `leafdata eval` trains each with its own."
        )
    if refused := set[str]().union(*(each.refused for each in scored)):
        yield f"Left out: {counted(len(refused), 'test photo')}, now grouped with photos that the models saw."
    yield from _unequal_starts(study)
    if len(shares := costs.dropna(subset="pretrained")):
        loaded = (f"{share:.1%} of {model}" for model, share in zip(shares["model"], shares["pretrained"], strict=True))
        yield f"Pretrained weights filled {listed(loaded, 20)}. leafdata cannot tell which photos they have seen."
    if outside := list(dict.fromkeys(each.job.model for each in scored if each.job.outside)):
        yield f"{listed(outside)}: trained elsewhere, so leafdata cannot vouch for the settings or the start."
    if blind := list(dict.fromkeys(each.job.model for each in scored if "val" not in each.means.index)):
        yield f"{listed(blind)}: with no val predictions, the confidence threshold is {THRESHOLD_WITHOUT_EVIDENCE}."
    idle = list(summary.loc[(summary["class"] == MEAN) & (summary["map50"] < NEXT_TO_NOTHING), "model"])
    plugins = {each.job.model for each in scored if study.has_own_loop(each.job)}
    if own := [model for model in idle if model not in outside]:
        advice = " First check that `predict` gives pixels, not shares." if plugins.intersection(own) else ""
        remedy = f"Train for longer, or at a larger --imgsz.{advice}"
        yield f"{listed(own)} learnt next to nothing (mAP50 under 0.05). {remedy}"
    if foreign := [model for model in idle if model in outside]:
        yield f"{listed(foreign)}: mAP50 is near zero. Check the class ids, and the format of the boxes."


def _unequal_starts(study: Study) -> Iterator[str]:
    starts = {job.model: start_of(study, job) for job in study.record.jobs if not job.outside}
    if len(kinds := dict.fromkeys(starts.values())) > 1:
        groups = (f"{listed((model for model in starts if starts[model] == kind), 20)} {kind}" for kind in kinds)
        yield f"The models did not start alike: {'; '.join(groups)}. A difference may be due to that alone."
