"""A results folder keeps a list of what leafdata wrote there, so that a user's own files are never touched."""

import json
from collections.abc import Mapping
from pathlib import Path

from leafdata.core.errors import LeafdataError
from leafdata.core.files import write_bytes

_WRITTEN = ".written.json"
_COMMON_NAMES = ("tables", "figures", "methods.txt", "methods.tex", "errors.csv", "suspects.csv", "bundle.zip")


def _written(out: Path) -> list[str]:
    return json.loads((out / _WRITTEN).read_bytes()) if (out / _WRITTEN).exists() else []


def require_room(out: Path) -> None:
    ours = {name.partition("/")[0] for name in _written(out)}
    for path in (out / name for name in _COMMON_NAMES if name not in ours):
        if path.is_file() or (path.exists() and not ours):
            raise LeafdataError(
                f"{path} is not from a report, and could be overwritten. Pass --out with another folder."
            )


def replace_files(out: Path, files: Mapping[str, bytes | memoryview]) -> None:
    """What an earlier report wrote and this one does not is removed: it would be another study's."""
    for path in (out / name for name in {"ttest.csv", *_written(out)} - files.keys()):
        if path.resolve().is_relative_to(out.resolve()):
            path.unlink(missing_ok=True)
    for name, data in {_WRITTEN: json.dumps(sorted(files)).encode(), **files}.items():
        write_bytes(out / name, data)
