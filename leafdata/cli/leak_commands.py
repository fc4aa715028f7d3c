"""The commands that find kin and keep it on one side of a split."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import leafdata
from leafdata.cli.common import WorkspaceOption, command
from leafdata.cli.data_commands import EncodingOption
from leafdata.core.progress import Progress

app = typer.Typer()
_PANEL = "Copies and splits"

_Files = Annotated[list[str], Argument(help="Paths, their ends, patterns or image ids.")]
_GroupBy = Annotated[
    list[str] | None,
    Option(metavar="COLUMN", help="Images that agree in these metadata columns are one group; or `none`. Repeatable."),
]


def _remembered(values: list[str] | None) -> list[str] | None:
    """A list that stays as it was unless it is given. `none` empties it."""
    return [value for value in values if value != "none"] if values else None


@command(app, _PANEL)
def audit(
    progress: Progress,
    sources: Annotated[list[Path], Argument(help="Folders, zips or tars.")],
    out: Annotated[Path | None, Option(metavar="FILE", help="The page of pairs; by default audit.html.")] = None,
    fail_on_leak: Annotated[
        bool, Option("--fail-on-leak", help="Exit 1 if anything leaks or overlaps, or no split is found.")
    ] = False,
    without: Annotated[list[str] | None, Option(metavar="RULE", help="Turn a rule off. Repeatable.")] = None,
    encoding: EncodingOption = None,
) -> object:
    """Measure how much of a dataset's own split leaks. It needs no workspace."""
    return leafdata.audit(
        sources, out=out or ".", fail_on_leak=fail_on_leak, encoding=encoding, without=without or (), progress=progress
    )


@command(app, _PANEL)
def dedupe(
    progress: Progress,
    group_by: _GroupBy = None,
    without: Annotated[
        list[str] | None, Option(metavar="RULE", help="Turn a rule off from now on; `none` turns all on. Repeatable.")
    ] = None,
    show: Annotated[list[str] | None, Option(metavar="FILE", help="Put this image's group on the page.")] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="By default groups.html in the workspace.")] = None,
    workspace: WorkspaceOption = None,
) -> object:
    """Find copies, and photos of one subject. Nothing is deleted."""
    return leafdata.dedupe(
        workspace=workspace,
        without=_remembered(without),
        group_by=_remembered(group_by),
        show=show or (),
        out=out,
        progress=progress,
    )


@command(app, _PANEL)
def join(progress: Progress, files: _Files, workspace: WorkspaceOption = None) -> object:
    """Make one group of these images' groups."""
    return leafdata.join(files, workspace=workspace, progress=progress)


@command(app, _PANEL)
def part(
    progress: Progress,
    files: _Files,
    alone: Annotated[bool, Option("--alone", help="Leave their copies behind too.")] = False,
    undo: Annotated[bool, Option("--undo", help="Forget what `join` and `part` have said of them.")] = False,
    workspace: WorkspaceOption = None,
) -> object:
    """Take images, with their copies, out of their groups."""
    return leafdata.part(files, workspace=workspace, alone=alone, undo=undo, progress=progress)


@command(app, _PANEL)
def split(
    progress: Progress,
    ratio: Annotated[str | None, Option(metavar="8:1:1", help="train:val:test, or train:test.")] = None,
    kfold: Annotated[int | None, Option(metavar="K", help="How many folds; at first 5.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Which random draw; at first 0.")] = None,
    keep_original: Annotated[
        bool, Option("--keep-original", help="Repair the sources' own split, moving as few images as possible.")
    ] = False,
    hold_out: Annotated[
        list[str] | None,
        Option(metavar="WHAT", help="Test on this source, or on COLUMN=VALUE; or `none`. Repeatable."),
    ] = None,
    group_by: _GroupBy = None,
    fresh: Annotated[bool, Option("--fresh", help="Forget what was assigned, and draw anew.")] = False,
    workspace: WorkspaceOption = None,
) -> object:
    """Make a grouped, stratified hold-out split and folds, keeping what is already assigned."""
    return leafdata.split(
        workspace=workspace,
        ratio=ratio,
        kfold=kfold,
        seed=seed,
        keep_original=keep_original or None,
        hold_out=_remembered(hold_out),
        group_by=_remembered(group_by),
        fresh=fresh,
        progress=progress,
    )
