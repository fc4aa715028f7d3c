"""Finds the images that a user names: by id, by path, by the end of a path or by a pattern."""

import fnmatch
import os
import posixpath
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from leafdata.core.dataset import rows
from leafdata.core.errors import LeafdataError
from leafdata.core.words import listed
from leafdata.formats.source.paths import PathIndex, fold, narrowed, with_slashes
from leafdata.workspace.database import Database
from leafdata.workspace.store import Location


def as_names(given: Location | Iterable[Location]) -> list[str]:
    return [os.fspath(each) for each in ([given] if isinstance(given, str | os.PathLike) else given)]


def named(database: Database, images: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    roots = {root["name"]: Path(root["path"]).as_posix() for root in rows(database.read("sources"))}
    index = PathIndex(images["file"].tolist() if names else ())

    def find(name: str) -> Iterable[str]:
        if name in images.index:
            return [name]
        if found := _by_path(name, index, roots, images["problem"]):
            return images.index[found]
        pattern = "*/" + fold(name).replace("\\", "/").removeprefix("./")
        if not (like := ("/" + images["file"]).map(fold).str.match(fnmatch.translate(pattern))).any():
            raise LeafdataError(f"No image in the workspace is {name}.")
        return images.index[like]

    return images[images.index.isin([image for name in names for image in find(name)])]


def _by_path(name: str, index: PathIndex, roots: dict[str, str], problems: pd.Series[str]) -> list[int]:
    """The one image that lies at this path on disk, or else whose path is or ends so, if there is one."""
    stated, on_disk = with_slashes(name), Path(name).resolve().as_posix()

    def lies_there(position: int) -> bool:
        source, _, path = index.paths[position].partition("/")
        return f"{roots[source]}/{path}" == on_disk

    found = list(filter(lies_there, index.named(posixpath.basename(stated)))) or narrowed(
        index.find(stated, whole=True),
        lambda position: fold(index.paths[position]) == fold(stated),
        lambda position: fold(index.paths[position].partition("/")[2]) == fold(stated),
    )
    # Its source may once have given another picture under the same path.
    if len({index.paths[position] for position in found}) == 1:
        return narrowed(found, lambda position: not problems.iloc[position])
    if found[1:]:
        raise LeafdataError(f"{name} could be {listed(index.paths[each] for each in found)}. Give more of its path.")
    return found
