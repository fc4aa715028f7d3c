"""`leafdata ingest`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from leafdata.api._reading import ReadRequest, read_into
from leafdata.core.classes import picks
from leafdata.core.errors import LeafdataError, UsageError
from leafdata.core.progress import SILENT, Progress
from leafdata.core.text import check_encoding, read_text
from leafdata.core.words import counted
from leafdata.formats.read import ledger
from leafdata.formats.read.dataset import ReadOptions, SourceTables
from leafdata.formats.read.metadata import compile_pattern, read_sheet
from leafdata.formats.source.archives import require_archive
from leafdata.formats.source.class_lists import lines_of_list
from leafdata.formats.source.context import BoxFormat
from leafdata.workspace import classes as class_names
from leafdata.workspace import metadata as image_metadata
from leafdata.workspace import sources as source_records
from leafdata.workspace.lookup import as_names
from leafdata.workspace.sources import taking_in
from leafdata.workspace.store import Location, Workspace, open_workspace


@dataclass(frozen=True)
class IngestedSource:
    """What became of one source.

    Attributes:
        images, boxes: How many it now gives.
        added, updated, withdrawn: How many images this reading changed. A withdrawn one is excluded, not deleted.
        account: Every file and box, counted by outcome and reason.
        set_aside: Each file that could not be used, with `path`, `reason` and `detail`.
    """

    name: str
    format: str
    images: int
    boxes: int
    added: int
    updated: int
    withdrawn: int
    account: pd.DataFrame
    set_aside: pd.DataFrame

    def told(self) -> str:
        aside = f"; {counted(len(self.set_aside), 'file')} set aside, as `status` shows" if len(self.set_aside) else ""
        return f"Ingested {self.name} ({self.format}): {counted(self.images, 'image')}{aside}."


@dataclass(frozen=True)
class IngestResult:
    sources: list[IngestedSource]
    classes: list[str]
    notes: list[str]


def ingest(
    sources: Location | Sequence[Location],
    *,
    workspace: Location | None = None,
    train_only: bool | None = None,
    keep_derived: bool | None = None,
    rename: Mapping[str, str] | None = None,
    only: Sequence[str] | None = None,
    classes: Location | Sequence[str] | None = None,
    unlabelled: Literal["skip", "background"] | None = None,
    boxes_frame: Literal["upright", "stored"] | None = None,
    box_format: BoxFormat | None = None,
    class_column: str | None = None,
    ignore: str | Sequence[str] | None = None,
    metadata: Location | None = None,
    path_pattern: str | None = None,
    encoding: str | None = None,
    progress: Progress = SILENT,
) -> IngestResult:
    """Read folders, zips or tars into the workspace: all of them or, on any failure, none.

    A source remembers its options, so one left as None stays as it was.

    Args:
        train_only: Never score these photos.
        keep_derived: Train on derived leaf boxes even where the drawn boxes of their class mark lesions.
        rename: New names for classes; giving two the same name merges them.
        only: The classes to take. `*` stands for anything.
        classes: The names of the class ids, in order from 0: a list, text with commas, or a file of them. One name
            serves for labels that give no class, and `128=rust` names a value in masks.
            Of several sources, only those without a list of their own take it.
        unlabelled: What a photo without labels is.
        boxes_frame: Which pixels boxes refer to on a photo that EXIF turns, where the labels do not tell.
        box_format: What the four numbers of a table's box are, where neither its columns nor the photos tell.
        class_column: The column of a table, or the attribute in VIA, that holds the classes.
        ignore: Files or folders in the source to leave unread. `*` stands for anything.
        metadata: A CSV file or a workbook with a `file` column, and others such as plot or variety.
            Each ingest reads it again.
        path_pattern: Metadata from the end of each path, such as `{plot}/{day}/*`.
        encoding: That of text files which are not UTF-8.
    """
    paths = [Path(each).expanduser() for each in as_names(sources)]
    store, rename, only = open_workspace(workspace, progress), rename or {}, as_names(only or ())
    _check_paths(paths, store)
    check_encoding(encoding)
    if path_pattern:
        compile_pattern(path_pattern)
    if metadata:
        read_sheet(Path(metadata), encoding)  # so that a slip in it does not wait for the photos
    given: dict[str, Any] = {
        "only": [*only, *(old for old, new in rename.items() if picks(only, new))],  # by its new name too
        "classes": _class_list(classes, encoding) if isinstance(classes, str | os.PathLike) else classes,
        "unlabelled": unlabelled,
        "boxes_frame": boxes_frame,
        "box_format": box_format,
        "class_column": class_column,
        "ignore": [os.fspath(each) for each in as_names(ignore or ())],
        "path_pattern": path_pattern,
        "metadata": metadata and str(Path(metadata).resolve()),
        "encoding": encoding,
    }
    flags = {"train_only": train_only, "keep_derived": keep_derived}
    spare_classes = given.pop("classes") if len(set(paths)) > 1 else None
    with store.creating(), taking_in(store) as intake, store.changing() as database:
        ingested, labels, notes = list[IngestedSource](), list[str](), list[str]()
        options_of, used_classes = dict[str, ReadOptions](), False
        for path in dict.fromkeys(paths):
            request = ReadRequest(path, given, flags, spare_classes, list(options_of))
            tables, options, changes = read_into(store, database, intake, request, progress)
            class_names.name_labels(database, changes.source, tables.labels, rename, options.only, bool(only))
            ingested.append(_summary(tables, changes))
            labels, notes, used_classes = (
                labels + tables.labels,
                notes + changes.notes,
                used_classes or tables.used_classes,
            )
            options_of[changes.source] = options
        if spare_classes and not used_classes:
            raise UsageError("--classes: each source names its own. To replace a source's list, ingest that one alone.")
        class_names.require_known(list(rename), labels, "--rename")
        class_names.require_known(only, [*labels, *rename.values()], "--only")
        notes += image_metadata.record(database, options_of, [name for name, value in given.items() if value])
        notes += [*class_names.merges(database), *class_names.warnings(database)]
        intake.admit(database)
        return IngestResult(ingested, class_names.in_use(database), notes)


def _class_list(given: Location, encoding: str | None) -> list[str]:
    path = Path(given)
    if path.is_file():
        lines = lines_of_list(read_text(path, encoding), path)
        if "" in lines and any(lines[1::2]):  # not just spaced out
            raise LeafdataError(f"{path} has a blank line, which may or may not stand for an id. Delete it or fill it.")
        return list(filter(None, lines))
    if path.suffix in (".txt", ".names"):
        raise LeafdataError(f"{path} does not exist.")
    return [name.strip() for name in os.fspath(given).split(",")]


def _check_paths(paths: list[Path], store: Workspace) -> None:
    if not paths:
        raise UsageError("Name at least one folder or zip to ingest.")
    for path in paths:
        if not path.is_dir():
            require_archive(path)  # so that a slip in the last path does not wait for the first to be read
        if store.folder.resolve().is_relative_to(path.resolve()):
            raise LeafdataError(
                f"The workspace {store.folder} would lie inside the source {path}, which is never written to. "
                "Pass -w with a folder outside it."
            )


def _summary(tables: SourceTables, changes: source_records.Changes) -> IngestedSource:
    account = ledger.summarise(tables.ledger)
    boxes = int(account.loc[account["outcome"].isin(["ingested", "repaired"]), "boxes"].sum())
    sizes = len(tables.photos), boxes, changes.added, changes.updated, changes.withdrawn
    return IngestedSource(changes.source, tables.format, *sizes, account, ledger.set_aside(tables.ledger))
