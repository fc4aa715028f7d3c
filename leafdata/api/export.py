"""`leafdata export`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from leafdata.api.split import current_split, parts_of, say_if_variants_lack, settings_for
from leafdata.core.errors import UsageError
from leafdata.core.files import new_folder
from leafdata.core.progress import SILENT, Progress
from leafdata.core.recipe import load_recipe
from leafdata.core.words import listed
from leafdata.formats import coco, derived_boxes, leafdata_csv, model_labels, voc, yolo
from leafdata.report.cards import dataset_card
from leafdata.study.jobs.external import note_export
from leafdata.workspace import metadata, sources, view
from leafdata.workspace.store import Location, open_workspace

_WRITERS = {"yolo": yolo.write, "coco": coco.write, "voc": voc.write}


@dataclass(frozen=True)
class ExportResult:
    """`images` and `boxes` are counted by part, or under `all` for the CSV tables."""

    out: Path
    format: str
    fold: int | None
    images: dict[str, int]
    boxes: dict[str, int]


def export(
    out: Location,
    format: Literal["yolo", "coco", "voc", "csv"] = "yolo",
    *,
    workspace: Location | None = None,
    fold: int | None = None,
    keep_copies: bool = False,
    progress: Progress = SILENT,
) -> ExportResult:
    """Write a standard dataset into a new or empty folder.

    `csv` is the workspace as it stands, excluded images too. The others are what leafdata itself trains and scores on.

    Args:
        fold: Write this fold's parts (from 1), not the hold-out split's.
        keep_copies: Put spare copies in the train part too.
    """
    if format not in (*_WRITERS, "csv"):
        raise UsageError(f"--format {format} is not known. There are {listed([*_WRITERS, 'csv'])}.")
    if format == "csv" and fold is not None:
        raise UsageError("--fold does not go with --format csv, whose `fold` column holds every fold.")
    store = open_workspace(workspace, progress, "read")
    store.require()
    with new_folder(Path(out)) as folder:
        if format == "csv":
            with store.reading() as database:
                parts = {"all": view.load(store, database)}
                leafdata_csv.write(parts["all"], metadata.table(database, parts["all"].images), folder)
                card = dataset_card(
                    parts, parts["all"], sources.present_licences(database), "The tables list unused images too."
                )
        else:
            with store.changing() as database:
                settings = settings_for(database, load_recipe(), {})
                if fold is not None and not 1 <= fold <= settings.kfold:
                    raise UsageError(f"--fold {fold}: the folds are numbered 1 to {settings.kfold}.")
                dataset = current_split(store, database, settings, fold is not None, progress)
                say_if_variants_lack(database, dataset, progress)
                parts = parts_of(database, view.load(store, database, outlines=True), settings, fold, keep_copies)
                _WRITERS[format](parts, folder)
                derived_boxes.write(parts, folder)
                model_labels.write_unconfirmed(parts, folder)
                how = f"fold {fold} of {settings.kfold}" if fold else f"a hold-out split ({settings.holdout})"
                told = f"They are {how}. Copies, and photos that leafdata found to show one subject, lie in one part."
                card = dataset_card(parts, dataset, sources.present_licences(database), told)
                if store.keeps_changes:
                    note_export(store.runs, parts)
        (folder / "DATASET_CARD.md").write_bytes(card)
    images = {name: len(part.images) for name, part in parts.items()}
    return ExportResult(Path(out), format, fold, images, {name: len(part.boxes) for name, part in parts.items()})
