"""Writing files so that an interruption leaves nothing half done, and users' text stays text."""

import json
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from leafdata.core.errors import LeafdataError

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_UNSAFE_IN_NAMES = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^\.|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))', re.IGNORECASE)


def _beside(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f"{uuid.uuid4().hex[:12]}.partial")


def write_bytes(path: Path, data: bytes | memoryview, durably: bool = False) -> None:
    """Write the whole file or none of it: if the process is killed or, `durably`, even if the power fails."""
    partial = _beside(path)
    try:
        with partial.open("wb") as file:
            file.write(data)
            if durably:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, document: object) -> None:
    write_bytes(path, json.dumps(document, ensure_ascii=False).encode())


def write_csv(path: Path, table: pd.DataFrame) -> None:
    write_bytes(path, csv_bytes(table))


def csv_bytes(table: pd.DataFrame) -> bytes:
    """A table for people: `true` and `false`, and a quote before text that a spreadsheet would run."""
    shown = table.copy()
    for name, column in table.items():
        if pd.api.types.is_bool_dtype(column):
            shown[name] = column.map({True: "true", False: "false"})
        elif not pd.api.types.is_numeric_dtype(column) and any(map(_is_formula, column.unique())):
            shown[name] = column.map(lambda cell: f"'{cell}" if _is_formula(cell) else cell)
    header = [f"'{name}" if _is_formula(name) else name for name in table.columns]
    text = shown.to_csv(index=False, header=header, lineterminator="\n")
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")  # without the mark, Excel takes its local code page


def _is_formula(cell: object) -> bool:
    return isinstance(cell, str) and cell.startswith(_FORMULA_STARTS)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a folder to fill, whose contents appear at `path` only if the block ends well."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise LeafdataError(f"{path} exists and is not an empty folder. Name a new one, or remove it first.")
    partial = _beside(path.resolve())
    partial.mkdir()
    try:
        yield partial
        path.mkdir(exist_ok=True)
        for entry in partial.iterdir():
            shutil.move(entry, path / entry.name)
    finally:
        shutil.rmtree(partial)


def safe_stem(text: str) -> str:
    """`text` as the start of a file name that every system accepts."""
    return _UNSAFE_IN_NAMES.sub("_", text).encode()[:180].decode(errors="ignore")


def visible_files(folder: Path) -> list[Path]:
    """In order. A file browser may have left hidden files of its own."""
    return sorted(folder.glob("[!.]*"))
