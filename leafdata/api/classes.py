"""`leafdata classes` and `remove`: changes to what has been ingested."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from leafdata.core.errors import LeafdataError, suggestion
from leafdata.core.progress import SILENT, Progress
from leafdata.core.words import listed
from leafdata.study.record import sweep_photos
from leafdata.workspace import classes as class_names
from leafdata.workspace import variants, view
from leafdata.workspace.lookup import as_names
from leafdata.workspace.sources import remove_sources
from leafdata.workspace.store import Location, open_workspace


@dataclass(frozen=True)
class ClassesResult:
    """`classes` has each one's `name`, `spellings`, `sources`, `images` and `boxes`. `dropped` lists spellings."""

    classes: pd.DataFrame
    dropped: list[str]
    notes: list[str]


@dataclass(frozen=True)
class RemoveResult:
    sources: list[str]
    images: int
    remaining: list[str]


def classes(
    *,
    workspace: Location | None = None,
    rename: Mapping[str, str] | None = None,
    drop: str | Sequence[str] = (),
    restore: str | Sequence[str] = (),
    source: str | None = None,
    progress: Progress = SILENT,
) -> ClassesResult:
    """List the classes, after any changes. They last through later ingests, and none loses a box.

    Args:
        rename: New names. Giving a class another's name merges them.
        drop: Classes to leave out. A photo with no other class is then excluded, not taken for a background.
        restore: Spellings to make classes of their own again, which undoes a drop, a rename or a merge.
        source: Change this source's classes alone.
    """
    drop, restore = as_names(drop), as_names(restore)
    store = open_workspace(workspace, progress, "change" if rename or drop or restore else "read")
    with store.changing() as database:
        if source is not None:
            _require_sources([source], database.read("sources")["name"].tolist())
        class_names.edit(database, rename or {}, drop, restore, source)
        dataset, table = view.for_screening(store, database), database.read("classes")
        notes = class_names.warnings(database)
    boxes = dataset.boxes.assign(source=dataset.boxes["image_id"].map(dataset.images["source"]))
    counts = boxes.groupby("class").agg(
        spellings=("label", lambda labels: sorted(set(labels))),
        sources=("source", lambda sources: sorted(set(sources))),
        images=("image_id", "nunique"),
        boxes=("image_id", "size"),
    )
    return ClassesResult(counts.reset_index(names="name"), sorted(set(table.loc[table["name"].isna(), "label"])), notes)


def remove(
    sources: str | Sequence[str], *, workspace: Location | None = None, progress: Progress = SILENT
) -> RemoveResult:
    """Take sources out of the workspace, by the names that `status` shows. Their own folders are not touched.

    Finished runs stay whole, with the photos that their reports show.
    """
    names = list(dict.fromkeys(as_names(sources)))
    store = open_workspace(workspace, progress)
    with store.locked():
        with store.changing() as database:
            _require_sources(names, database.read("sources")["name"].tolist())
            before = len(database.read("images"))
            remove_sources(database, names)
            after = len(database.read("images"))
            remaining = database.read("sources")["name"].tolist()
        sweep_photos(store)
        variants.sweep(store)
    return RemoveResult(names, before - after, remaining)


def _require_sources(wanted: Sequence[str], known: list[str]) -> None:
    for name in wanted:
        if name not in known:
            hint = suggestion(name, known) or (f" There are {listed(known, 20)}." if known else "")
            raise LeafdataError(f"The workspace has no source {name}.{hint}")
