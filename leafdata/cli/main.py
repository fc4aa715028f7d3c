"""The `leafdata` command. Nothing heavy is imported until a command runs."""

import os
from typing import Annotated

import typer

from leafdata.cli import data_commands, leak_commands, model_commands, study_commands, upkeep_commands

app = typer.Typer(
    help="From folders of labelled plant photos to a detector comparison that survives review.",
    epilog="The main job is ingest, split, augment, eval. To see it run: leafdata demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(data_commands.app)
app.add_typer(leak_commands.app)
app.add_typer(model_commands.app)
app.add_typer(study_commands.app)
app.add_typer(upkeep_commands.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"leafdata {version('leafdata')}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
    debug: Annotated[bool, typer.Option("--debug", hidden=True)] = False,
) -> None:
    context.obj = debug
    os.environ.pop("MPLBACKEND", None)  # a notebook names one of its own, and Matplotlib fails if that is not installed
