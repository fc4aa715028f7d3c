"""Writes a study's results folder."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path

from leafdata.core.files import write_csv
from leafdata.core.words import counted, listed
from leafdata.report.gallery import galleries
from leafdata.report.outcome import RESULT_COLUMNS, Outcome, complete_jobs
from leafdata.report.pages import write_page
from leafdata.study.record import Study
from leafdata.study.scoring import ScoredJob


def write_results(out: Path, study: Study, scored: Sequence[ScoredJob], outcome: Outcome, store: Path) -> Path:
    """Write `results.csv`, `ttest.csv` and `report.html`, and return the path of that."""
    write_csv(out / "results.csv", outcome.results[RESULT_COLUMNS])
    if outcome.tests is None:
        (out / "ttest.csv").unlink(missing_ok=True)  # it would be another study's
    else:
        write_csv(out / "ttest.csv", outcome.tests)
    write_page(
        out / "report.html",
        "report.html",
        record=study.record,
        outcome=outcome,
        protocol=list(_protocol(study, scored)),
        galleries=galleries(complete_jobs(study, scored), study.dataset.images, store),
    )
    return out / "report.html"


def _span(values: Sequence[float], pattern: str = ",") -> str:
    return " to ".join(dict.fromkeys(format(value, pattern) for value in (min(values), max(values))))


def _protocol(study: Study, scored: Sequence[ScoredJob]) -> Iterator[tuple[str, str]]:
    """What really ran."""
    record, splits, train = study.record, study.record.splits, study.record.recipe.train
    tested = counted(sum(len(split.test) for split in splits), "photo")
    yield "Tested on", f"{tested} from {listed(sorted({image['source'] for image in record.images}), 20)}"
    settings = record.recipe.split
    scheme = f"{len(splits)} folds, seed {settings.seed}" if len(splits) > 1 else f"hold-out ({settings.holdout})"
    yield "Split", f"{scheme}, by group"
    photos, variants = [split.train_photos for split in splits], [split.train_variants for split in splits]
    val = _span([len(split.val) for split in splits])
    yield "Each model saw", f"{_span(photos)} training photos, {_span(variants)} offline variants, {val} val photos"
    seeds = counted(len({job.seed for job in record.jobs}), "seed")
    yield (
        "Training",
        (
            f"from scratch, {seeds}, up to {counted(train.epochs, 'epoch')} at {train.imgsz} px, batch {train.batch}, "
            f"{train.optimizer} at learning rate {train.lr0:g}; the epoch that did best on val is kept"
        ),
    )
    if scored:
        thresholds = _span([each.threshold for each in scored], ".3f")
        yield "Precision and recall", f"at IoU 0.5 and the confidence with the best mean F1 on val ({thresholds})"
    yield "Average precision", "as COCO defines it, from boxes with scores down to 0.001"
    yield "Made", f"{record.made:%Y-%m-%d}, reported by leafdata {version('leafdata')}"
