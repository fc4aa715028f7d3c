"""`leafdata runs` and `clean`."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from leafdata.api.report import ReportOptions, report_context
from leafdata.core.errors import LeafdataError, UsageError
from leafdata.core.fingerprint import fingerprint
from leafdata.core.own_files import OwnFiles
from leafdata.core.progress import SILENT, Progress
from leafdata.metrics.average_precision import MEAN
from leafdata.report.results.conclusion import conclude
from leafdata.study.analysis.scoring import score_study
from leafdata.study.jobs import files
from leafdata.study.record import Study, one_named, stored_studies, sweep_photos
from leafdata.workspace import variants
from leafdata.workspace.lookup import as_names
from leafdata.workspace.store import Location, Workspace, open_workspace


@dataclass(frozen=True)
class RunsResult:
    """The latest is first. For named runs, `scores` has each model's and `settings` those that differ."""

    runs: pd.DataFrame
    scores: pd.DataFrame | None = None
    settings: pd.DataFrame | None = None


@dataclass(frozen=True)
class CleanResult:
    """How many runs and jobs were deleted, and the space that that freed."""

    runs: int
    jobs: int
    megabytes: float


def runs(
    names: str | Sequence[str] = (),
    *,
    workspace: Location | None = None,
    delete: bool = False,
    progress: Progress = SILENT,
) -> RunsResult | CleanResult:
    """List every `train` and `eval` that has run, or compare those named, or delete those.

    Args:
        names: Any start of a run's name will do.
        delete: Also deletes their jobs, with the weights, except those that another run shares.
    """
    store = open_workspace(workspace, progress, "change" if delete else "read")
    store.require()
    studies = stored_studies(store.runs)
    named = list({study.name: study for study in (one_named(studies, name) for name in as_names(names))}.values())
    if delete and not named:
        raise UsageError("Name the runs to delete, as `leafdata runs` lists them.")
    if delete:
        return _delete(store, named)
    columns = ["name", "made", "command", "models", "scored_on", "epochs", "imgsz", "jobs", "failed", "megabytes"]
    table = pd.DataFrame(map(_row, named or studies), columns=columns)
    return RunsResult(table, _scores(store, named, progress), _differing(named)) if named else RunsResult(table)


def clean(*, workspace: Location | None = None, unfinished: bool = False, progress: Progress = SILENT) -> CleanResult:
    """Clear the caches, which are made again when needed.

    Args:
        unfinished: Also delete the jobs that no run lists: those of studies that were interrupted and never resumed.
    """
    store = open_workspace(workspace, progress)
    with _alone_in(store):
        before, cache = _megabytes([store.folder]), OwnFiles.of_store(store.cache)
        cache.delete(cache.names())
        jobs = _delete_unlisted(store, files.stored_jobs(store.runs) if unfinished else set())
        return CleanResult(0, jobs, before - _megabytes([store.folder]))


def _megabytes(folders: Iterable[Path]) -> float:
    return sum(path.stat().st_size for folder in folders for path in folder.rglob("*") if path.is_file()) / 1e6


def _folders(studies: Sequence[Study]) -> set[Path]:
    jobs = {study.folder(job).path for study in studies for job in study.record.jobs}
    return jobs | {study.runs / "jobs" / trial.folder for study in studies for trial in study.record.trials}


def _row(study: Study) -> tuple[object, ...]:
    record, train = study.record, study.record.recipe.train
    about = (
        study.short_name,
        f"{record.made.astimezone():%Y-%m-%d %H:%M}",
        record.command,
        record.recipe.models,
    )
    jobs = len(record.jobs), sum(bool(job.failure) for job in record.jobs), round(_megabytes(_folders([study])), 1)
    return *about, study.scored_on, train.epochs, train.imgsz, *jobs


def _scores(store: Workspace, studies: list[Study], progress: Progress) -> pd.DataFrame:
    groups, tables = report_context(store, studies[0], ReportOptions(), progress).group_of_hash, []
    for study in studies:
        if final := study.record.final:
            raise UsageError(
                f"Run {study.short_name} trained on every photo, so it has no scores. See run {final.study[:8]}."
            )
        summary = conclude(
            study, score_study(study, groups, "val" if study.record.command == "train" else "test")
        ).summary
        tables.append(summary[summary["class"] == MEAN].assign(run=study.short_name, scored_on=study.scored_on))
    return pd.concat(tables).set_index(["run", "model", "scored_on"]).drop(columns=["class", "folds"]).reset_index()


def _differing(studies: list[Study]) -> pd.DataFrame:
    def settings(study: Study) -> dict[str, str]:
        recipe, splits = study.record.recipe.model_dump(), study.record.splits
        flat = {
            f"{section}.{key}": str(value)
            for section in ("split", "augment", "train")
            for key, value in recipe[section].items()
        }
        flat |= {f"{job.model}:{key}": str(value) for job in study.record.jobs for key, value in job.settings.items()}
        flat["tune"] = str(recipe["tune"])
        tested = fingerprint([sorted(split.test) for split in splits])[:8]
        return flat | {"training photos": str(splits[0].train_photos), "test photos' fingerprint": tested}

    table = pd.DataFrame({study.short_name: settings(study) for study in studies}).fillna("")
    return table[table.nunique(axis="columns") > 1].reset_index(names="setting")


def _delete(store: Workspace, studies: list[Study]) -> CleanResult:
    with _alone_in(store):
        before = _megabytes([store.runs])
        OwnFiles.of_store(store.runs).delete(f"studies/{study.name}.json" for study in studies)
        jobs = _delete_unlisted(store, {folder.name for folder in _folders(studies)})
        return CleanResult(len(studies), jobs, before - _megabytes([store.runs]))


@contextmanager
def _alone_in(store: Workspace) -> Iterator[None]:
    with store.locked():
        if store.is_in_use():
            raise LeafdataError(f"A study, a report or the app is using {store.folder}. Try again when it has ended.")
        yield


def _delete_unlisted(store: Workspace, jobs: set[str]) -> int:
    """Those that no run lists; and then the pictures that nothing refers to."""
    unlisted = jobs & files.stored_jobs(store.runs) - {folder.name for folder in _folders(stored_studies(store.runs))}
    files.delete(store.runs, unlisted)
    sweep_photos(store)
    variants.sweep(store)
    return len(unlisted)
