"""Writes docs/commands.md from the command line itself: `python tests/command_reference.py`."""

from itertools import groupby
from pathlib import Path

import typer

from leafdata.cli.main import app

PAGE = Path(__file__).parents[1] / "docs" / "commands.md"
COMMANDS = typer.main.get_command(app).commands
OF_MOST = ("--workspace", "--json", "--debug")
HEAD = """# Commands

`python tests/command_reference.py` writes this page from the command line's own help. Every command takes `--json`,
`--debug` and `--help`, and each that uses a workspace takes `-w DIR`; see [the Python API and JSON](python.md).
"""


def _is_option(parameter):
    return parameter.opts[0].startswith("-")


def _placeholder(argument):
    name = argument.name.upper() + "..." * (argument.nargs != 1)
    return name if argument.required else f"[{name}]"


def _row(parameter):
    if not _is_option(parameter):
        return f"| `{parameter.name.upper()}` | {parameter.help} |\n"
    choices = typer.core.TyperOption.get_help_record(parameter, typer.Context(typer.core.TyperCommand("")))[0]
    value = "" if parameter.is_flag else parameter.metavar or choices.split()[-1].strip("<>[]").replace("|", "\\|")
    flags = f"{', '.join([*parameter.opts, *parameter.secondary_opts])} {value}".strip()
    default = "" if parameter.is_flag or parameter.default is None else f" By default {parameter.default}."
    return f"| `{flags}` | {parameter.help}{default} |\n"


def _section(name, command):
    shown = [each for each in command.params if each.opts[0] not in OF_MOST]
    usage = " ".join(["leafdata", name, *(_placeholder(each) for each in shown if not _is_option(each))])
    table = f"\n| | |\n|---|---|\n{''.join(map(_row, shown))}" if shown else ""
    return f"\n### {name}\n\n`{usage}`: {command.help}\n{table}"


def reference():
    panels = groupby(COMMANDS.items(), lambda entry: entry[1].rich_help_panel)
    return HEAD + "".join(f"\n## {panel}\n{''.join(_section(*each) for each in own)}" for panel, own in panels)


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
