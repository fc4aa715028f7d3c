"""Prints a result, for people or as JSON."""

import dataclasses
import io
import json
import math
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import rich.box
import rich.table
from rich.console import Console
from rich.text import Text

from leafdata.cli import data_summaries, study_summaries
from leafdata.cli.lines import Lines, Next, Note, quoted
from leafdata.report.tables import Table

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")

# By the name of the result's type, since importing every type would import every command's libraries.
SUMMARIES: dict[str, Callable[[Any], Lines]] = {
    "AuditResult": data_summaries.audit,
    "IngestResult": data_summaries.ingest,
    "StatusResult": data_summaries.status,
    "ClassesResult": data_summaries.classes,
    "RemoveResult": data_summaries.remove,
    "CheckResult": data_summaries.check,
    "ExcludeResult": data_summaries.exclude,
    "DedupeResult": data_summaries.dedupe,
    "RegroupResult": data_summaries.regroup,
    "SplitResult": data_summaries.split,
    "AugmentResult": data_summaries.augment,
    "PreviewResult": data_summaries.preview,
    "ExportResult": data_summaries.export,
    "RecipesResult": data_summaries.recipes,
    "list": study_summaries.models,
    "EvaluateResult": study_summaries.evaluate,
    "RecomputeResult": study_summaries.recompute,
    "ScoreResult": study_summaries.score,
    "PredictResult": study_summaries.predict,
    "ExplainResult": study_summaries.explain,
    "ExportModelResult": study_summaries.export_model,
    "AppResult": study_summaries.app,
    "ApplyTagsResult": study_summaries.apply_tags,
    "RunResult": study_summaries.run,
    "DemoResult": study_summaries.demo,
    "RunsResult": study_summaries.runs,
    "CleanResult": study_summaries.clean,
    "DoctorResult": study_summaries.doctor,
}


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
    for line in SUMMARIES[type(result).__name__](result):
        if isinstance(line, Table):
            _print_table(console, line)
        elif isinstance(line, Next):
            where = f" -w {quoted(workspace)}" if workspace else ""
            console.print(as_text(f"Next: leafdata {line.command}{where}", "cyan"), soft_wrap=True)
        else:
            console.print(as_text(*line) if isinstance(line, Note) else as_text(line), soft_wrap=True)


def show_error(message: str) -> None:
    Console(stderr=True).print(Text.assemble(("Error: ", "bold red"), as_text(message)), soft_wrap=True)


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
