"""`leafdata report` and `recompute`, and the report that `eval` ends with."""

import io
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from leafdata.api._other_data import OtherData
from leafdata.api.dedupe import ensure_kinship
from leafdata.api.score import Protocol, check_protocol
from leafdata.core.errors import LeafdataError
from leafdata.core.files import safe_stem
from leafdata.core.progress import SILENT, Progress
from leafdata.core.words import counted, listed
from leafdata.metrics.references import TOLERANCE
from leafdata.report.results import bundle as bundles
from leafdata.report.results.conclusion import conclude
from leafdata.report.results.folder import require_room
from leafdata.report.results.outcome import Outcome
from leafdata.report.tables import Table
from leafdata.study.analysis import breakdown
from leafdata.study.analysis.scoring import score_study
from leafdata.study.origin import changes_since
from leafdata.study.record import ReportContext, Study, find_study
from leafdata.workspace import metadata, sources, view
from leafdata.workspace.database import Database
from leafdata.workspace.lookup import as_names
from leafdata.workspace.store import Location, Workspace, open_workspace

# The tables that hold an interval, or a mean over both classes and folds.
_SUPERSEDED = re.compile(r"(tables/)?(intervals|differences|ttest.*|by-.*|models|ablation|classes.*|ultralytics)\.csv")
_ALWAYS_SLICED = ("class", "source", breakdown.SIZE)


@dataclass(frozen=True)
class Plan:
    """`device` is empty when there is nothing to run. `cautions` say why the design can name no winner, if so."""

    device: str
    to_run: list[str]
    reused: list[str]
    cautions: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class FinalResult:
    """`scores` has each `metric` of the `study` with its `value`, `low` and `high`."""

    model: str
    photos: int
    epochs: int
    threshold: float
    study: str
    scored_on: str
    scores: pd.DataFrame


@dataclass(frozen=True)
class EvaluateResult:
    """What `train` or `evaluate` did.

    Attributes:
        outcome: None after a dry run, and for a final model, which has no scores of its own.
        report: The path of `report.html`, where one was written.
        others: With several datasets for `on`, the results on all but the first.
        datasets: Then each `model`'s `value` of each `metric` on each `dataset`, as `datasets_file` has them.
        final: The final model's `study`, its `threshold`, and that study's `scores`.
    """

    plan: Plan
    outcome: Outcome | None = None
    report: Path | None = None
    others: list[EvaluateResult] = field(default_factory=list)
    datasets: pd.DataFrame | None = None
    datasets_file: Path | None = None
    datasets_table: Table | None = field(default=None, repr=False)
    final: FinalResult | None = None


@dataclass(frozen=True)
class RecomputeResult:
    """`tables` names the CSV files of the bundle, each of which came out the same."""

    tables: list[str]
    outcome: Outcome
    report: Path | None


class JobsFailedError(LeafdataError):
    """Some jobs failed. `result` holds the evaluation of the models that finished."""

    def __init__(self, failures: list[str], result: EvaluateResult) -> None:
        lines = "".join(f"\n  {failure}" for failure in failures)
        super().__init__(f"{counted(len(failures), 'job')} failed. The same command runs only those again.{lines}")
        self.result = result


@dataclass(frozen=True)
class ReportOptions:
    by: Sequence[str] = ()
    protocol: Protocol = "coco"
    verify: bool = False

    def check(self, store: Workspace, other: OtherData | None = None) -> None:
        check_protocol(self.protocol)
        if self.by:
            with store.reading() as database:
                images = other.dataset.images if other else view.ingested_images(store, database)
                self.facts(database, images)

    def facts(self, database: Database, images: pd.DataFrame) -> pd.DataFrame:
        """The metadata columns to slice by."""
        table, wanted = metadata.table(database, images), [name.lower() for name in self.by]
        breakdown.require_columns(wanted, table, _ALWAYS_SLICED)
        return table[[name for name in dict.fromkeys(wanted) if name not in _ALWAYS_SLICED]]


def rebuild_report(
    run: str | None = None,
    *,
    workspace: Location | None = None,
    out: Location | None = None,
    by: str | Sequence[str] = (),
    protocol: Protocol = "coco",
    verify: bool = False,
    progress: Progress = SILENT,
) -> EvaluateResult:
    """Score a study again from its stored predictions, and write its report. It never trains.

    Args:
        run: One of `leafdata.runs()`; by default the latest `evaluate`. The other arguments are as for that.
    """
    store, options = open_workspace(workspace, progress, "read"), ReportOptions(as_names(by), protocol, verify)
    store.require()
    options.check(store)
    study = find_study(store.runs, run)
    folder = results_folder(store, out, study.record.on)
    plan = Plan("", [], [job.title for job in study.record.jobs if not job.failure])
    progress.say(f"Reporting on {study.description}.")
    with store.in_use():
        return report_on(store, study, plan, folder, options, progress)


def recompute(bundle: Location, *, out: Location | None = None, verify: bool = False) -> RecomputeResult:
    """Check a report's `bundle.zip`, compute every score in it again, and fail unless all agree. It needs no workspace.

    Args:
        out: A folder for the report, which then lacks only the photos.
        verify: Score with pycocotools too.
    """
    from leafdata.report.results.write import number_files, write_results

    if out:
        require_room(Path(out))
    with tempfile.TemporaryDirectory() as folder:
        study, context, reported = bundles.unpack(Path(bundle), Path(folder))
        scored = score_study(study, context.group_of_hash, verify=verify)
        outcome = conclude(study, scored, context)
        again = number_files(outcome)
        differing = [name for name, data in reported.items() if not _same_table(data, again.get(name))]
        if superseded := [name for name in differing if not study.record.plateau and _SUPERSEDED.fullmatch(name)]:
            outcome.notes.append(
                f"The bundle's {listed(superseded, 20)} came from the statistics of leafdata 0.3, and are not "
                "confirmed. Every job's scores are, and the intervals here are by today's method."
            )
        if differing := [name for name in differing if name not in superseded]:
            raise LeafdataError(f"{bundle}: the predictions do not give what is reported in {listed(differing)}.")
        page = write_results(Path(out), study, scored, context, outcome, None) if out else None
    return RecomputeResult([name for name in reported if name not in superseded], outcome, page)


def _same_table(reported: bytes, again: bytes | None) -> bool:
    if again is None:
        return False
    first, second = (pd.read_csv(io.BytesIO(data)) for data in (reported, again))
    try:
        pd.testing.assert_frame_equal(
            first, second.reindex(columns=first.columns), check_dtype=False, rtol=0, atol=TOLERANCE
        )
    except AssertionError:
        return False
    return True


def results_folder(store: Workspace, out: Location | None, on: str) -> Path:
    """Checked now, not after hours of training. `on` names any other test set."""
    store.require()
    folder = Path(out) if out else store.folder / (f"results-on-{safe_stem(on)}" if on else "results")
    require_room(folder)
    if store.is_dry_run:
        return folder
    nearest = next(path for path in (folder, *folder.resolve().parents) if path.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise LeafdataError(f"Results cannot be written to {folder}: {nearest}: {error.strerror}.") from error
    return folder


def report_context(store: Workspace, study: Study, options: ReportOptions, progress: Progress) -> ReportContext:
    with store.changing() as database:
        if len(database.read("sources")):
            ensure_kinship(store, database, progress)
        changes = changes_since(study, database, view.load(store, database))
        images = view.with_kinship(database, view.ingested_images(store, database))
        facts, licences = options.facts(database, images), sources.licences(database)
    studied = study.dataset.images
    return ReportContext(
        groups=dict(zip(images["sha256"], images["group"], strict=True)),
        metadata={name: dict(facts[name].reindex(studied.index).dropna().items()) for name in facts.columns},  # type: ignore[arg-type]
        licences={name: licences.get(name, "") for name in sorted({*studied["source"], *images["source"]})},
        protocol=options.protocol,
        changes=changes,
    )


def report_on(
    store: Workspace, study: Study, plan: Plan, folder: Path, options: ReportOptions, progress: Progress
) -> EvaluateResult:
    from leafdata.report.results.write import write_results  # it brings in matplotlib

    context = report_context(store, study, options, progress)
    progress.update("Scoring and drawing", 0, 2)
    scored = score_study(study, context.group_of_hash, verify=options.verify)
    outcome = conclude(study, scored, context)
    if options.verify:
        outcome.notes.append(
            f"Verified: pycocotools gives the same AP for every class and job, to within {TOLERANCE:g}."
        )
    progress.update("Scoring and drawing", 1, 2)
    page = write_results(folder, study, scored, context, outcome, store.images)
    progress.update("Scoring and drawing", 2, 2)
    return checked(EvaluateResult(plan, outcome, page))


def checked(evaluation: EvaluateResult) -> EvaluateResult:
    if evaluation.outcome and evaluation.outcome.failures:
        raise JobsFailedError(evaluation.outcome.failures, evaluation)
    return evaluation
