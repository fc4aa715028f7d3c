"""Each image's plot, day and the like."""

import pandas as pd

from leafdata.core.errors import LeafdataError
from leafdata.core.words import counted, listed
from leafdata.formats.metadata import Sheet, from_paths, from_sheet
from leafdata.workspace.database import Database


def record(
    database: Database, sources: list[str], patterns: dict[str, str], new_pattern: str | None, sheet: Sheet | None
) -> list[str]:
    """Store the metadata of these sources' images, and return notes on what did not fit."""
    if not patterns and not sheet:
        return []
    images = database.read("images").set_index("id")
    files, notes = images["source"] + "/" + images["source_path"], []
    for source, pattern in patterns.items():
        own = files[images["source"] == source]
        values = from_paths(pattern, own)
        if new_pattern and values.empty:
            raise LeafdataError(f"--path-pattern {pattern} fits no path of {source}, such as {own.iloc[0]}.")
        database.write("metadata", values)
        if unfit := sorted(own.drop(index=values["image_id"].unique())):
            notes.append(f"The path pattern does not fit {counted(len(unfit), 'image')}: {listed(unfit, 3)}.")
    if sheet:
        own = files[images["source"].isin(sources)]
        values, unmatched = from_sheet(sheet, own)
        if values.empty:
            raise LeafdataError(f"{sheet.path} names none of the images, such as {own.iloc[0]}.")
        database.write("metadata", values)
        if unmatched:
            notes.append(f"{sheet.path}: no image for {counted(len(unmatched), 'row')}: {listed(unmatched, 3)}.")
        if lacking := sorted(own.drop(index=values["image_id"].unique())):
            notes.append(f"{sheet.path}: no row for {counted(len(lacking), 'image')}: {listed(lacking, 3)}.")
    return notes


def table(database: Database, images: pd.DataFrame) -> pd.DataFrame:
    """A column for each key that any image has, by image id. `taken_at` is from EXIF unless the user gave it."""
    given = database.read("metadata").set_index(["image_id", "key"])["value"]
    columns = given[given != ""].unstack().rename_axis(columns=None).reindex(images.index).astype("str")
    taken_at = images["taken_at"].where(images["taken_at"] != "")
    columns["taken_at"] = columns["taken_at"].fillna(taken_at) if "taken_at" in columns else taken_at
    return columns.dropna(axis="columns", how="all")
