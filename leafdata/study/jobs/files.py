"""Records the files of a job as leafdata's own, and deletes just those."""

from collections.abc import Collection, Iterator
from pathlib import Path

from leafdata.core.own_files import OwnFiles
from leafdata.study.jobs.spec import JobFolder

_JOBS = "jobs/"


def claim(job: JobFolder, predictions: str) -> None:
    """Before it runs. A detector names its own files, so `model/` is claimed whole until it is trained."""
    files = job.spec, job.log, job.lock, job.seen, job.receipt, job.predictions(predictions)
    trees = job.data, job.to_predict, *(() if job.receipt.exists() else (job.model,))
    _own(job).claim([*(_name(job, file) for file in files), *(f"{_name(job, tree)}/" for tree in trees)])


def seal(job: JobFolder) -> None:
    """Once it is trained, whatever else is put beside its weights is the user's."""
    own = _own(job)
    if job.receipt.exists() and (tree := f"{_name(job, job.model)}/") in own.names():
        own.claim(_name(job, path) for path in job.model.rglob("*") if path.is_file())
        own.disown(tree)


def records_in(folder: Path) -> Iterator[Path]:
    """The records of studies or of exports, each named by a fingerprint."""
    return folder.glob("[0-9a-f]" * 16 + ".json")


def stored_jobs(runs: Path) -> set[str]:
    """The names of their folders."""
    return {name.split("/")[1] for name in OwnFiles.of_store(runs).names() if name.startswith(_JOBS)}


def delete(runs: Path, jobs: Collection[str]) -> None:
    own = OwnFiles.of_store(runs)
    names = [name for name in own.names() if name.startswith(_JOBS) and name.split("/")[1] in jobs]
    # What marks a job as finished goes first, so that half a job never looks whole.
    own.delete(sorted(names, key=lambda name: not name.endswith((".npz", JobFolder(Path()).receipt.name))))


def _own(job: JobFolder) -> OwnFiles:
    return OwnFiles.of_store(job.path.parents[1])


def _name(job: JobFolder, path: Path) -> str:
    return path.relative_to(job.path.parents[1]).as_posix()
