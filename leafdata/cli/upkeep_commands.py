"""The commands that look after a workspace and an installation."""

from typing import Annotated

import typer
from typer import Argument, Option

import leafdata
from leafdata.cli.common import WorkspaceOption, command
from leafdata.core.progress import Progress

app = typer.Typer()
_PANEL = "Upkeep"


@command(app, _PANEL)
def runs(
    progress: Progress,
    names: Annotated[list[str] | None, Argument(help="Runs to compare or delete.")] = None,
    delete: Annotated[bool, Option("--delete", help="Delete them, with the jobs that no other run shares.")] = False,
    workspace: WorkspaceOption = None,
) -> object:
    """List the studies that have run, compare some, or delete some."""
    return leafdata.runs(names or (), workspace=workspace, delete=delete, progress=progress)


@command(app, _PANEL)
def clean(
    progress: Progress,
    unfinished: Annotated[bool, Option("--unfinished", help="Also delete the jobs of interrupted studies.")] = False,
    workspace: WorkspaceOption = None,
) -> object:
    """Clear the workspace's caches."""
    return leafdata.clean(workspace=workspace, unfinished=unfinished, progress=progress)


@command(app, _PANEL)
def doctor(progress: Progress, workspace: WorkspaceOption = None) -> object:
    """Say what is wrong with this installation, and how to mend it."""
    return leafdata.doctor(workspace=workspace)
