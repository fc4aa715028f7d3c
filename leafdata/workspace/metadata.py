"""Each image's plot, day and the like."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import pandas as pd

from leafdata.core.errors import LeafdataError
from leafdata.core.words import counted, listed
from leafdata.formats.read.dataset import ReadOptions
from leafdata.formats.read.metadata import Sheet, from_paths, from_sheet, read_sheet
from leafdata.workspace.database import Database

_PATTERN = "pattern"


def record(database: Database, options_of: Mapping[str, ReadOptions], new: Collection[str]) -> list[str]:
    """Store the metadata of these sources' images, and return notes on what changed and what did not fit.

    The options that are `new`, and not just remembered, must fit some image.
    """
    if not any(options.path_pattern or options.metadata for options in options_of.values()):
        return []
    images, before, notes = database.read("images", problem="").set_index("id"), database.read("metadata"), list[str]()
    files, sharing = images["source"] + "/" + images["source_path"], dict[tuple[str, str | None], list[str]]()
    for source, options in options_of.items():
        if options.path_pattern:
            notes += _record_pattern(
                database, options.path_pattern, files[images["source"] == source], "path_pattern" in new
            )
        if options.metadata:
            sharing.setdefault((options.metadata, options.encoding), []).append(source)
    for (path, encoding), sources in sharing.items():
        if Path(path).is_file():
            own = files[images["source"].isin(sources)]
            notes += _record_sheet(database, read_sheet(Path(path), encoding), own, "metadata" in new)
        else:
            notes.append(f"{path} is gone, so new images have no metadata from it. Name it again with --metadata.")
    both = before.merge(database.read("metadata"), "left", ["image_id", "key"])
    if changed := both.loc[both["value_x"] != both["value_y"], "image_id"].nunique():
        notes.append(f"The metadata of {counted(changed, 'image')} has changed.")
    return notes


def _record_pattern(database: Database, pattern: str, files: pd.Series[str], must_fit: bool) -> Iterator[str]:
    values = from_paths(pattern, files)
    if must_fit and values.empty:
        raise LeafdataError(f"--path-pattern {pattern} fits none of the paths, such as {files.iloc[0]}.")
    _replace(database, files.index, values, _PATTERN, ())
    if unfit := sorted(files.drop(index=values["image_id"].unique())):
        yield f"The path pattern does not fit {counted(len(unfit), 'image')}: {listed(unfit, 3)}."


def _record_sheet(database: Database, sheet: Sheet, files: pd.Series[str], must_fit: bool) -> Iterator[str]:
    values, unmatched = from_sheet(sheet, files)
    if must_fit and values.empty:
        raise LeafdataError(f"{sheet.path} names none of the images, such as {files.iloc[0]}.")
    _replace(database, files.index, values, sheet.path.name, {key for _, _, cells in sheet.rows for key in cells})
    if unmatched and len(values):
        yield f"{sheet.path.name}: no image for {counted(len(unmatched), 'row')}: {listed(unmatched, 3)}."
    if lacking := sorted(files.drop(index=values["image_id"].unique())):
        yield f"{sheet.path.name}: no row for {counted(len(lacking), 'image')}: {listed(lacking, 3)}."


def _replace(
    database: Database, ids: pd.Index[str], values: pd.DataFrame, origin: str, columns: Collection[str]
) -> None:
    """What this origin said before goes, and so do any other table's values in the `columns` that it now has."""
    stored = database.read("metadata")[lambda rows: rows["image_id"].isin(ids)]
    stale = (stored["origin"] == origin) | (stored["key"].isin(columns) & (stored["origin"] != _PATTERN))
    database.delete_each("metadata", "image_id", stored.loc[stale, "image_id"].unique())
    database.write("metadata", stored[~stale & stored["image_id"].isin(stored.loc[stale, "image_id"])])
    database.write("metadata", values.assign(origin=origin))


def table(database: Database, images: pd.DataFrame) -> pd.DataFrame:
    """A column for each key that any image has, by image id. `taken_at` is from EXIF unless the user gave it."""
    given = database.read("metadata").set_index(["image_id", "key"])["value"]
    columns = given[given != ""].unstack().rename_axis(columns=None).reindex(images.index).astype("str")
    taken_at = images["taken_at"].where(images["taken_at"] != "")
    columns["taken_at"] = columns["taken_at"].fillna(taken_at) if "taken_at" in columns else taken_at
    return columns.dropna(axis="columns", how="all")
