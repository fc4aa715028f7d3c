"""Finds the images that a user names: by id, by path, by the end of a path or by a pattern."""

import fnmatch
import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from leafdata.core.errors import LeafdataError
from leafdata.core.words import listed
from leafdata.workspace.database import Database
from leafdata.workspace.store import Location


def as_names(given: Location | Sequence[Location]) -> list[str]:
    return [os.fspath(each) for each in ([given] if isinstance(given, str | os.PathLike) else given)]


def named(database: Database, images: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    roots = database.read("sources").set_index("name")["path"].map(lambda path: Path(path).as_posix())
    on_disk = images["source"].map(roots).astype("str") + "/" + images["source_path"]
    return images[images.index.isin([image for name in names for image in _find_one(images, on_disk, name)])]


def _find_one(images: pd.DataFrame, on_disk: "pd.Series[str]", name: str) -> "pd.Index[str]":
    if name in images.index:
        return pd.Index([name])
    tail, files = "/" + name.replace("\\", "/").removeprefix("./"), "/" + images["file"]
    for exact in (on_disk == Path(name).resolve().as_posix(), files == tail, files.str.endswith(tail)):
        at_top = exact & ("/" + images["source_path"] == tail)
        fitting = images[at_top if at_top.any() else exact]
        if len(fitting) > 1:
            raise LeafdataError(f"{name} could be {listed(fitting['file'])}. Give more of its path.")
        if len(fitting):
            return fitting.index
    if not (like := files.str.match(fnmatch.translate(f"*{tail}"))).any():
        raise LeafdataError(f"No image in the workspace is {name}.")
    return images.index[like]
