"""`leafdata exclude` and `include`: the user's word on an image, which outranks every rule."""

import fnmatch
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from leafdata.core.errors import LeafdataError, UsageError
from leafdata.core.progress import SILENT, Progress
from leafdata.core.words import listed
from leafdata.pipeline.deduping import ensure_kinship
from leafdata.workspace import view
from leafdata.workspace.database import Database
from leafdata.workspace.store import Location, Workspace


@dataclass(frozen=True)
class Screened:
    """`changed` has `id`, `file` and `excluded` (the reason, or nothing) for each image whose fate changed."""

    changed: pd.DataFrame
    in_use: int


def exclude(
    files: Location | Sequence[Location] = (),
    *,
    workspace: Location | None = None,
    reason: str | None = None,
    progress: Progress = SILENT,
) -> Screened:
    """Leave images out of training, scoring and exports. Nothing is deleted, and `include` undoes it.

    Args:
        files: Each an image id, a path, the end of a path, or a pattern such as `train/blurry_*`.
    """
    return _screen(Workspace(workspace), files, reason or "excluded by the user", progress)


def include(
    files: Location | Sequence[Location] = (), *, workspace: Location | None = None, progress: Progress = SILENT
) -> Screened:
    """Take images back, or pick the one that stands for copies which disagree. `files` are as for `exclude`."""
    return _screen(Workspace(workspace), files, "", progress)


def _screen(store: Workspace, files: Location | Sequence[Location], reason: str, progress: Progress) -> Screened:
    wanted = [os.fspath(file) for file in ([files] if isinstance(files, str | os.PathLike) else files)]
    if not wanted:
        raise UsageError("Name at least one file.")
    with store.changing(progress) as database:
        ensure_kinship(store, database, progress)
        before = _originals(store, database)
        chosen = before[before.index.isin([image for text in wanted for image in _find(database, before, text)])]
        if reason:
            database.write("verdicts", pd.DataFrame({"image_id": chosen.index, "verdict": "exclude", "reason": reason}))
        else:
            _take_back(database, before, chosen)
        after = _originals(store, database)
    changed = after.loc[after["excluded"] != before["excluded"], ["file", "excluded"]]
    return Screened(changed.reset_index(names="id"), int((after["excluded"] == "").sum()))


def _take_back(database: Database, images: pd.DataFrame, chosen: pd.DataFrame) -> None:
    """The user's own exclusion is simply undone. A rule's is overruled, in place of any earlier pick for that photo."""
    own = chosen["verdict"] == "exclude"
    picks = chosen[~own & (chosen["excluded"] != "")]
    for _, faulty in picks[picks["problem"] != ""].iterrows():
        raise LeafdataError(f"{faulty['file']}: {faulty['problem']}. Mend the source and ingest it again.")
    for _, rivals in picks[picks.duplicated("photo", keep=False)].groupby("photo"):
        raise LeafdataError(f"{listed(rivals['file'])} are copies of one photo. Pick one of them.")
    earlier_picks = images.index[images["photo"].isin(picks["photo"]) & (images["verdict"] == "include")]
    database.delete_each("verdicts", "image_id", [*chosen.index[own], *earlier_picks])
    database.write("verdicts", pd.DataFrame({"image_id": picks.index, "verdict": "include", "reason": ""}))


def _originals(store: Workspace, database: Database) -> pd.DataFrame:
    images = view.load(store, database).images
    return images.assign(file=images["source"] + "/" + images["source_path"])[images["parent"] == ""]


def _find(database: Database, images: pd.DataFrame, text: str) -> list[str]:
    if text in images.index:
        return [text]
    tail = "/" + text.replace("\\", "/").removeprefix("./")
    files = "/" + images["file"]
    roots = database.read("sources").set_index("name")["path"].map(lambda path: Path(path).as_posix())
    on_disk = images["source"].map(roots) + "/" + images["source_path"] == Path(text).resolve().as_posix()
    for exact in (on_disk, files == tail, "/" + images["source_path"] == tail, files.str.endswith(tail)):
        if exact.sum() > 1:
            raise LeafdataError(f"{text} could be {listed(images.loc[exact, 'file'])}. Give more of its path.")
        if exact.any():
            return list(images.index[exact])
    if not (like := files.str.match(fnmatch.translate(f"*{tail}"))).any():
        raise LeafdataError(f"No image in the workspace is {text}.")
    return list(images.index[like])
