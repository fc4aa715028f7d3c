"""The bundle for reviewers: all that a study's numbers come from, without the photos or the weights."""

import io
import json
import platform
import zipfile
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from itertools import chain
from pathlib import Path

import pandas as pd
import yaml
from pydantic import BaseModel, ValidationError

from leafdata.core import limits
from leafdata.core.errors import LeafdataError
from leafdata.core.files import csv_bytes, write_bytes
from leafdata.core.fingerprint import content_hash
from leafdata.formats.source.files import UnreadableFileError, open_source
from leafdata.study.jobs.plan import seen_by
from leafdata.study.record import ReportContext, Study, StudyRecord
from leafdata.workspace.migrations import format_version, refuse_newer

REPORTED = "reported/"
_MANIFEST, _STUDY, _CONTEXT = "manifest.json", "study.json", "setting.json"
_README = """To check every file's hash and compute every table in reported/ again, install leafdata and run

    leafdata recompute bundle.zip

splits.csv names each photo by the SHA-256 of its file. study.json holds the true boxes, and jobs/ the predictions,
and each training's versions and history. Sizes, speeds and the scores on altered photos are measurements, and are
repeated as they were recorded.
"""


class _Format(BaseModel):
    """All that the manifest of a later format is sure to have."""

    format_version: int = 1


class _Manifest(_Format):
    versions: dict[str, str]
    licences: dict[str, str]
    sha256: dict[str, str]


def bundle(study: Study, context: ReportContext, reported: Mapping[str, bytes]) -> memoryview:
    """`reported` are the CSV files of the report."""
    # It states every key of `train`, which would outrank each family's own settings.
    recipe = study.record.recipe.model_dump() | {"per_model": study.record.own_settings()}
    files = {
        "README.txt": _README.encode(),
        _STUDY: study.record.model_dump_json(
            exclude={"jobs": {"__all__": {"detector"}}, "code": True, "parts": True}
        ).encode(),
        _CONTEXT: context.model_dump_json().encode(),
        "recipe.yaml": yaml.safe_dump(recipe, sort_keys=False, allow_unicode=True).encode(),
        "splits.csv": csv_bytes(_splits(study, context)),
        **{REPORTED + name: data for name, data in reported.items()},
    }
    versions = {name: version(name) for name in ("leafdata", "numpy", "pandas", "scipy")}
    manifest = _Manifest(
        format_version=format_version(),
        versions=versions | {"python": platform.python_version()},
        licences=context.licences,
        sha256={},
    )
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in chain(files.items(), _job_files(study)):
            manifest.sha256[name] = content_hash(data)
            archive.writestr(name, data, zipfile.ZIP_STORED if name.endswith(".npz") else None)
        archive.writestr(_MANIFEST, manifest.model_dump_json(indent=1))
    return buffer.getbuffer()


def _job_files(study: Study) -> Iterator[tuple[str, bytes]]:
    for job in study.record.jobs:
        folder = study.folder(job)
        paths = folder.predictions(job.predictions), folder.seen, folder.receipt, folder.epochs
        for path in filter(Path.exists, paths):
            yield path.relative_to(study.runs).as_posix(), path.read_bytes()


def _splits(study: Study, context: ReportContext) -> pd.DataFrame:
    images, rows = study.dataset.images, list[tuple[object, ...]]()
    for job in {job.fold: job for job in study.record.jobs if not job.failure}.values():
        val, test = (set(images.loc[ids, "sha256"]) for ids in (study.split(job.fold).val, study.split(job.fold).test))
        parts = {"train": seen_by(study.folder(job)) - val, "val": val, "test": test}
        rows += [(job.fold, part, sha256) for part, hashes in parts.items() for sha256 in sorted(hashes)]
    table = pd.DataFrame(rows, columns=["fold", "part", "sha256"]).astype({"fold": "Int64"})
    known = images.drop_duplicates("sha256").set_index("sha256")[["source", "source_path"]]
    return table.assign(group=table["sha256"].map(context.groups)).join(known, on="sha256")


def unpack(path: Path, folder: Path) -> tuple[Study, ReportContext, dict[str, bytes]]:
    """Check a bundle, zipped or not, and lay its jobs out in `folder`. The last are the files that were reported."""
    path = path / "bundle.zip" if (path / "bundle.zip").is_file() else path
    with open_source(path) as tree:
        try:
            document = json.loads(tree.read(_MANIFEST, limits.DATASET_FILE_BYTES))
            refuse_newer(path, _Format.model_validate(document).format_version)
            manifest = _Manifest.model_validate(document)
            files = {name: tree.read(name, limits.PREDICTIONS_FILE_BYTES) for name in manifest.sha256}
            for name in (name for name, data in files.items() if content_hash(data) != manifest.sha256[name]):
                raise LeafdataError(f"{path}: {name} has changed since the bundle was made.")
            record, context = (
                StudyRecord.model_validate_json(files[_STUDY]),
                ReportContext.model_validate_json(files[_CONTEXT]),
            )
        except KeyError as error:
            raise LeafdataError(f"{path} is not a whole bundle: it lacks {error.args[0]}.") from error
        except (UnreadableFileError, ValidationError, ValueError) as error:
            raise LeafdataError(
                f"{path} is not a bundle that this leafdata reads: {str(error).splitlines()[0]}."
            ) from error
    for name in (name for name in files if name.startswith("jobs/")):
        write_bytes(folder / name, files[name])
    return (
        Study(record, folder),
        context,
        {name.removeprefix(REPORTED): data for name, data in files.items() if name.startswith(REPORTED)},
    )
