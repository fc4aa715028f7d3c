"""Prints a result, for people or as JSON."""

import dataclasses
import importlib
import io
import json
import math
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import rich.box
import rich.table
from rich.console import Console
from rich.text import Text

from leafdata.report.tables import Table

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


class Next(NamedTuple):
    """The likely next command, without `leafdata` and the workspace."""

    command: str


class Note(NamedTuple):
    text: str
    style: str = "yellow"


type Lines = Iterator[str | Table | Note | Next]


def tolerate_any_text() -> None:
    """A name that a legacy console cannot show is escaped, not fatal."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def show(result: object, as_json: bool, workspace: Path | None) -> None:
    if as_json:
        print(json.dumps(_plain(result), indent=2, allow_nan=False))
        return
    console = Console(highlight=False, width=None if sys.stdout.isatty() else 200)
    for line in _describe(result):
        if isinstance(line, Table):
            _print_table(console, line)
        elif isinstance(line, Next):
            where = f" -w {quoted(workspace)}" if workspace else ""
            console.print(as_text(f"Next: leafdata {line.command}{where}", "cyan"), soft_wrap=True)
        else:
            console.print(as_text(*line) if isinstance(line, Note) else as_text(line), soft_wrap=True)


def _describe(result: object) -> Lines:
    """Each kind of result has a function of its own name in one of two modules."""
    name = "models" if isinstance(result, list) else type(result).__name__.lower()
    modules = (importlib.import_module(f"leafdata.cli.{module}") for module in ("data_summaries", "study_summaries"))
    lines: Lines = next(getattr(module, name) for module in modules if hasattr(module, name))(result)
    return lines


def show_error(message: str) -> None:
    Console(stderr=True).print(Text.assemble(("Error: ", "bold red"), as_text(message)), soft_wrap=True)


def quoted(path: object) -> str:
    return str(path) if re.fullmatch(r"[\w./\\:+@-]+", str(path)) else f'"{path}"'


def as_text(text: str, style: str = "") -> Text:
    """Users' text is never markup, nor a terminal's control code."""
    return Text(_CONTROL.sub("?", text), style)


def _print_table(console: Console, table: Table) -> None:
    grid = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(table.header):
        grid.add_column(as_text(name), justify="left" if index < table.text_columns else "right", overflow="fold")
    for row in table.rows:
        grid.add_row(*map(as_text, row), style="bold" if table.has_total and row is table.rows[-1] else None)
    console.print(as_text(f"\n{table.title}", "bold green"), soft_wrap=True)
    console.print(grid)
    console.print(as_text(table.caption and f"{table.caption}\n", "dim"), soft_wrap=True)


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in dataclasses.fields(value) if field.repr}
    if isinstance(value, pd.DataFrame):
        return _plain(value.to_dict("records"))
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and math.isnan(value):
        return None
    return str(value) if isinstance(value, Path) else value
