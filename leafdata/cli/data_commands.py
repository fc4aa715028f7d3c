"""The commands that prepare data."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

import leafdata
from leafdata.cli.common import WorkspaceOption, command, pairs
from leafdata.core.errors import UsageError
from leafdata.core.progress import Progress

app = typer.Typer()
_PANEL = "Data"

RecipeOption = Annotated[str, Option(metavar="NAME", help="A shipped recipe, or the path of your own.")]
SetOption = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="Replace a key of the recipe, as in lr0=0.02, or MODEL:lr0=0.02 for one. Repeatable.",
    ),
]
KeepCopiesOption = Annotated[bool, Option("--keep-copies", help="Train on spare copies too.")]
FilesArgument = Annotated[list[str] | None, Argument(help="Paths, their ends, patterns or image ids.")]
EncodingOption = Annotated[str | None, Option(metavar="NAME", help="That of text which is not UTF-8.")]
_Findings = Annotated[
    list[str] | None, Option("--finding", metavar="NAME", help="A finding of `check`, such as blur. Repeatable.")
]
_Rename = Annotated[list[str] | None, Option(metavar="OLD=NEW", help="Rename or merge a class. Repeatable.")]


@command(app, _PANEL)
def ingest(
    progress: Progress,
    sources: Annotated[list[Path], Argument(help="Folders, zips or tars. Their format is found for you.")],
    train_only: Annotated[bool | None, Option(help="Never score these photos.")] = None,
    rename: _Rename = None,
    only: Annotated[
        list[str] | None, Option(metavar="CLASS", help="Take only this class; * is any text. Repeatable.")
    ] = None,
    classes: Annotated[
        str | None, Option(metavar="A,B,...", help="Names for class ids from 0 or for masks, or a file of them.")
    ] = None,
    unlabelled: Annotated[Literal["skip", "background"] | None, Option(help="What a photo without labels is.")] = None,
    boxes_frame: Annotated[
        Literal["upright", "stored"] | None, Option(help="The pixels that boxes refer to on a photo that EXIF turns.")
    ] = None,
    box_format: Annotated[
        Literal["xywh", "xyxy", "cxcywh"] | None, Option(help="What a table's four numbers are, if it does not say.")
    ] = None,
    class_column: Annotated[str | None, Option(metavar="NAME", help="That of a table's classes, if unclear.")] = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="PATH", help="Leave this file or folder unread; * is any text. Repeatable.")
    ] = None,
    keep_derived: Annotated[
        bool | None, Option(help="Train on derived leaf boxes even where their class marks lesions.")
    ] = None,
    metadata: Annotated[
        Path | None, Option(metavar="TABLE", help="A CSV file or workbook with a `file` column and any others.")
    ] = None,
    path_pattern: Annotated[str | None, Option(metavar="PATTERN", help="Metadata from paths: {plot}/{day}/*")] = None,
    encoding: EncodingOption = None,
    workspace: WorkspaceOption = None,
) -> object:
    """Read labelled photos into the workspace. Repeating it takes in only what has changed."""
    return leafdata.ingest(
        sources,
        workspace=workspace,
        train_only=train_only,
        keep_derived=keep_derived,
        rename=pairs(rename, "--rename", "OLD=NEW"),
        only=only,
        classes=classes,
        unlabelled=unlabelled,
        boxes_frame=boxes_frame,
        box_format=box_format,
        class_column=class_column,
        ignore=ignore,
        metadata=metadata,
        path_pattern=path_pattern,
        encoding=encoding,
        progress=progress,
    )


@command(app, _PANEL)
def status(progress: Progress, workspace: WorkspaceOption = None) -> object:
    """Show the sources, the classes by part, and what is out of date."""
    return leafdata.status(workspace=workspace)


@command(app, _PANEL)
def classes(
    progress: Progress,
    rename: _Rename = None,
    drop: Annotated[list[str] | None, Option(metavar="CLASS", help="Leave a class out. Repeatable.")] = None,
    restore: Annotated[list[str] | None, Option(metavar="CLASS", help="Undo a drop or a rename. Repeatable.")] = None,
    source: Annotated[str | None, Option(metavar="NAME", help="Change only this source's classes.")] = None,
    workspace: WorkspaceOption = None,
) -> object:
    """List the classes; rename, merge or drop them."""
    renamed = pairs(rename, "--rename", "OLD=NEW")
    return leafdata.classes(
        workspace=workspace, rename=renamed, drop=drop or (), restore=restore or (), source=source, progress=progress
    )


@command(app, _PANEL)
def remove(
    progress: Progress,
    sources: Annotated[list[str], Argument(help="Names, as `status` shows them.")],
    workspace: WorkspaceOption = None,
) -> object:
    """Take sources out of the workspace. Their own folders are not touched."""
    return leafdata.remove(sources, workspace=workspace, progress=progress)


@command(app, _PANEL)
def check(
    progress: Progress,
    out: Annotated[Path | None, Option(metavar="FILE", help="By default check.html in the workspace.")] = None,
    imgsz: Annotated[int | None, Option(metavar="PIXELS", help="The training size; at first 640.")] = None,
    workspace: WorkspaceOption = None,
) -> object:
    """Find poor photos and faulty labels, and show them on a page. Nothing is removed."""
    return leafdata.check(workspace=workspace, out=out, imgsz=imgsz, progress=progress)


@command(app, _PANEL)
def exclude(
    progress: Progress,
    files: FilesArgument = None,
    findings: _Findings = None,
    reason: Annotated[str | None, Option(metavar="TEXT", help="Why; it is kept on record.")] = None,
    workspace: WorkspaceOption = None,
) -> object:
    """Leave images out, by name or by finding. Nothing is deleted."""
    return leafdata.exclude(files or (), workspace=workspace, findings=findings or (), reason=reason, progress=progress)


@command(app, _PANEL)
def include(
    progress: Progress,
    files: FilesArgument = None,
    findings: _Findings = None,
    confirm: Annotated[bool, Option("--confirm", help="Vouch for a model's labels, so that they are scored.")] = False,
    workspace: WorkspaceOption = None,
) -> object:
    """Take images back, or pick one of several copies that disagree."""
    return leafdata.include(
        files or (), workspace=workspace, findings=findings or (), confirm=confirm, progress=progress
    )


@command(app, _PANEL)
def augment(
    progress: Progress,
    recipe: RecipeOption = "default",
    copies: Annotated[float | None, Option(metavar="N", help="Variants for each photo; 0 removes them.")] = None,
    settings: SetOption = None,
    preview: Annotated[bool, Option("--preview", help="Only draw a contact sheet of a few, with boxes.")] = False,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="The sheet of --preview; by default in the workspace.")
    ] = None,
    workspace: WorkspaceOption = None,
) -> object:
    """Make offline variants, which only training ever sees."""
    overrides = pairs(settings, "--set", "KEY=VALUE")
    if out and not preview:
        raise UsageError("--out names the sheet of --preview. Variants are always stored in the workspace.")
    if preview:
        return leafdata.preview(out, workspace=workspace, recipe=recipe, settings=overrides)
    return leafdata.augment(workspace=workspace, recipe=recipe, copies=copies, settings=overrides, progress=progress)


@command(app, _PANEL)
def export(
    progress: Progress,
    out: Annotated[Path, Argument(help="A new or empty folder.")],
    format: Annotated[
        Literal["yolo", "coco", "voc", "csv"], Option(help="csv is two tables and no pictures.")
    ] = "yolo",
    fold: Annotated[int | None, Option(metavar="N", help="This fold's parts, not the hold-out split's.")] = None,
    keep_copies: KeepCopiesOption = False,
    workspace: WorkspaceOption = None,
) -> object:
    """Write a standard dataset for any other tool."""
    return leafdata.export(out, format, workspace=workspace, fold=fold, keep_copies=keep_copies, progress=progress)
