"""Finds the images that a user names: by id, by path, by the end of a path or by a pattern."""

import fnmatch
import os
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from leafdata.core.dataset import rows
from leafdata.core.errors import LeafdataError
from leafdata.core.words import listed
from leafdata.workspace.database import Database
from leafdata.workspace.store import Location


def as_names(given: Location | Sequence[Location]) -> list[str]:
    return [os.fspath(each) for each in ([given] if isinstance(given, str | os.PathLike) else given)]


def named(database: Database, images: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    roots = {root["name"]: Path(root["path"]).as_posix() for root in rows(database.read("sources"))}
    namesakes = defaultdict(list)
    for image in rows(images[["source", "source_path", "file"]].reset_index(names="id")) if names else ():
        namesakes[posixpath.basename(image["file"])].append(image)

    def find(name: str) -> Iterable[str]:
        if name in images.index:
            return [name]
        tail = "/" + name.replace("\\", "/").removeprefix("./")
        if exact := _by_path(name, tail, namesakes[posixpath.basename(tail)], roots):
            return [exact]
        if not (like := ("/" + images["file"]).str.match(fnmatch.translate(f"*{tail}"))).any():
            raise LeafdataError(f"No image in the workspace is {name}.")
        return images.index[like]

    return images[images.index.isin([image for name in names for image in find(name)])]


def _by_path(name: str, tail: str, namesakes: list[dict[str, str]], roots: dict[str, str]) -> str | None:
    """The one image that lies at this path on disk, or else whose path is or ends so."""
    on_disk = Path(name).resolve().as_posix()
    for fitting in (
        [image for image in namesakes if f"{roots[image['source']]}/{image['source_path']}" == on_disk],
        [image for image in namesakes if f"/{image['file']}" == tail],
        [image for image in namesakes if f"/{image['source_path']}" == tail],
        [image for image in namesakes if f"/{image['file']}".endswith(tail)],
    ):
        if fitting[1:]:
            raise LeafdataError(f"{name} could be {listed(image['file'] for image in fitting)}. Give more of its path.")
        if fitting:
            return fitting[0]["id"]
    return None
