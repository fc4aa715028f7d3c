"""Facts about each image, such as plot, day or variety, from a table or from its path."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pandas as pd

from leafdata.core import limits
from leafdata.core.errors import LeafdataError, UsageError
from leafdata.core.tables import WORKBOOK_SUFFIXES, tables_in
from leafdata.core.text import read_bytes, read_text
from leafdata.formats.source.filenames import name_before_export
from leafdata.formats.source.paths import PathIndex, fold, place_of, with_slashes, without_suffix

COLUMNS = ["image_id", "key", "value"]

_FILE_COLUMNS = [
    "file", "filename", "file_name", "file name", "source_path", "path", "image", "image_name", "photo",
    "image_id", "name",
]  # fmt: skip
_SAYS_NOTHING = re.compile(r"[a-z]:|train(ing)?|val(id|idation)?|test(ing)?")
_ABSOLUTE = re.compile(r"/|[a-zA-Z]:")


def compile_pattern(pattern: str) -> re.Pattern[str]:
    """`{plot}/{day}/*` as an expression for the end of a path. A field or a `*` stays within one name."""
    pieces = re.split(r"\{([^\W\d]\w*)\}", re.sub(r"/$", "/*", pattern.replace("\\", "/")))
    texts, fields = pieces[0::2], [name.lower() for name in pieces[1::2]]
    if not fields or len(set(fields)) < len(fields) or re.search(r"[{}]", "".join(texts)) or len(pieces) > 21:
        raise UsageError(f"--path-pattern {pattern}: name up to ten fields, each once, as in {{plot}}/{{day}}/*.")
    literals = ["[^/]*".join(map(re.escape, re.split(r"\*+", text))) for text in texts]
    body = "".join(f"{literal}(?P<{name}>[^/]+?)" for literal, name in zip(literals, fields, strict=False))
    return re.compile(rf"(?:^|/){body}{literals[-1]}(?:\.[a-z]\w{{2,3}})?$", re.IGNORECASE)


def from_paths(pattern: str, files: pd.Series[str]) -> pd.DataFrame:
    """`files` gives each image id its `source/source_path`."""
    expression = compile_pattern(pattern)
    found = ((image, expression.search(path)) for image, path in files.items())
    return pd.DataFrame(
        [(image, *pair) for image, hit in found if hit for pair in hit.groupdict().items()], columns=COLUMNS
    )


@dataclass(frozen=True)
class Sheet:
    """A metadata table: for each row its place, the file that it names, and its other cells."""

    path: Path
    rows: list[tuple[str, str, dict[str, str]]]


def read_sheet(path: Path, encoding: str | None) -> Sheet:
    if not path.is_file():
        raise LeafdataError(f"{path} does not exist.")
    is_workbook, limit = path.suffix.lower() in WORKBOOK_SUFFIXES, limits.DATASET_FILE_BYTES
    try:
        return Sheet(path, list(_rows(read_bytes(path, limit) if is_workbook else read_text(path, encoding, limit))))
    except ValueError as error:
        raise LeafdataError(f"{path} cannot be read: {error}.") from error


def _rows(content: str | bytes) -> Iterator[tuple[str, str, dict[str, str]]]:
    if not (tables := tables_in(content, lambda names: not set(_FILE_COLUMNS).isdisjoint(names))):
        raise ValueError(f"no line names a column {' or '.join(_FILE_COLUMNS[:3])}, and others")
    # In a workbook, a sheet of varieties with a column `name` is no list of photos.
    named_surely = [table for table in tables if set(_FILE_COLUMNS[:-1]) & set(map(str.lower, table.header))]
    for where, row in (row for table in named_surely or tables for row in table.rows()):
        name = row.pop(next(column for column in _FILE_COLUMNS if column in row))
        yield where, name, {key: value for key, value in row.items() if key}


def from_sheet(sheet: Sheet, files: pd.Series[str]) -> tuple[pd.DataFrame, list[str]]:
    """The values for these images, and the names in the sheet that fit none of them."""
    index = PathIndex(files, lambda path: map(_loosely, (_stem(path), name_before_export(path))))
    ids, values, unmatched = files.index.tolist(), dict[tuple[str, str], str](), list[str]()
    stated = [with_slashes(name) for _, name, _ in sheet.rows]
    fits = [{at: _fit(each, index.paths[at]) for at in index.find(each, _loosely(_stem(each)))} for each in stated]
    # Where some row names a source's own folder, one that names another folder means other photos.
    called_by_name = {_source_of(index.paths[at]) for row in fits for at, fit in row.items() if fit == "wholly"}
    for (where, name, cells), row in zip(sheet.rows, fits, strict=True):
        named = [
            (ids[at], index.paths[at])
            for at, fit in row.items()
            if fit != "not" and (fit != "if renamed" or _source_of(index.paths[at]) not in called_by_name)
        ]
        if len(originals := {path for _, path in named if ".rf." not in path}) > 1:
            first, second, *_ = sorted(originals)
            raise LeafdataError(f"{sheet.path}, {where}: {name} could be {first} or {second}. Give more of its path.")
        unmatched += [] if named else [name]
        for image, key, value in ((image, *cell) for image, _ in named for cell in cells.items()):
            if values.setdefault((image, key), value) != value:
                raise LeafdataError(f"{sheet.path}, {where}: an earlier line gives {name} another {key}.")
    return pd.DataFrame([(*key, value) for key, value in values.items()], columns=COLUMNS), unmatched


def _fit(stated: str, path: str) -> Literal["wholly", "so far", "if renamed", "not"]:
    """How the folders of a row fit those of a photo of that name. Such words as `images` and `train` tell nothing."""
    source, _, inner = path.partition("/")
    theirs, ours = (
        [step for step in place_of(posixpath.dirname(each)) if not _SAYS_NOTHING.fullmatch(step)]
        for each in (stated, inner)
    )
    if ".rf." in path or not theirs:  # Roboflow drops the folders
        return "so far"
    if any(one != other for one, other in zip(reversed(ours), reversed(theirs), strict=False)):
        return "not"
    if len(theirs) <= len(ours):
        return "so far"
    if (theirs[-len(ours) - 1],) == place_of(source):
        return "wholly"
    return "if renamed" if ours or _ABSOLUTE.match(stated) else "not"


def _source_of(path: str) -> str:
    return path.partition("/")[0]


def _stem(path: str) -> str:
    return without_suffix(posixpath.basename(path))


def _loosely(stem: str) -> str:
    """Roboflow rewrites spaces and dots."""
    return re.sub(r"[\s._-]+", "-", fold(stem))
