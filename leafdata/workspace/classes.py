"""Gives each source's spellings their class. Classes merge by name, never by id."""

from collections.abc import Mapping, Sequence

import pandas as pd

from leafdata.core.classes import class_key, near_spellings, picks
from leafdata.core.dataset import rows
from leafdata.core.errors import LeafdataError, suggestion
from leafdata.core.words import listed
from leafdata.workspace.database import Database


def name_labels(
    database: Database,
    source: str,
    labels: Sequence[str],
    rename: Mapping[str, str],
    only: Sequence[str] | None,
    pick_again: bool,
) -> None:
    """Name a source's labels. One that was renamed or dropped stays so, unless `rename` or a new pick speaks of it."""
    known = {(row["source"], row["label"]): row["name"] for row in rows(database.read("classes").fillna(""))}
    names = {}
    for label in labels:
        name = known.get((source, label), label)
        if only and (pick_again or (source, label) not in known):
            name = (name or label) if picks(only, label) else ""
        names[label] = name and (new_name(rename, label) or name)
    elsewhere = [name for (owner, _), name in known.items() if owner != source]
    spelling = _spellings([*elsewhere, *rename.values(), *known.values(), *names.values()])
    table = [(source, label, spelling[class_key(name)] or None) for label, name in names.items()]
    database.write_rows("classes", ["source", "label", "name"], table)
    # A spelling that has left the source is forgotten, unless a withdrawn image still has it.
    left = {label for owner, label in known if owner == source} - set(labels)
    for label in left:
        owners = database.read("boxes", ["outline"], label=label)["image_id"]
        if not owners.isin(database.read("images", source=source)["id"]).any():
            database.delete("classes", source=source, label=label)


def _spellings(names: Sequence[str]) -> dict[str, str]:
    """The first spelling of each class."""
    return {class_key(name): name for name in reversed(names)}


def require_known(wanted: Sequence[str], known: Sequence[str], option: str) -> None:
    for name in wanted:
        if not any(picks([name], each) for each in known):
            hint = suggestion(name, known) or f" There are {listed(sorted(set(known)), 40)}."
            raise LeafdataError(f"{option} {name}: there is no such class.{hint}")


def edit(
    database: Database, rename: Mapping[str, str], drop: Sequence[str], restore: Sequence[str], source: str | None
) -> None:
    table = database.read("classes").fillna("")
    own = table if source is None else table[table["source"] == source]
    require_known([*rename], [*filter(None, own["name"])], "--rename")
    require_known(drop, [*filter(None, own["name"])], "--drop")
    require_known(restore, own["label"].tolist(), "--restore")
    names = {}
    for index, label, name in own[["label", "name"]].itertuples():
        if picks(restore, label):
            names[index] = label
        elif name and picks(drop, name):
            names[index] = ""
        elif name and (new := new_name(rename, name)):
            names[index] = new
    spelling = _spellings([*table["name"].drop(index=list(names)), *names.values()])
    changed = [(*table.loc[at, ["source", "label"]], spelling[class_key(name)] or None) for at, name in names.items()]
    database.write_rows("classes", ["source", "label", "name"], changed)


def set_names(database: Database, labels: pd.DataFrame, names: pd.Series[str]) -> None:
    """Give these rows of the `classes` table new names. One that is given none is dropped."""
    database.write("classes", labels.assign(name=names.astype(object).where(names.notna(), None)))


def new_name(rename: Mapping[str, str], name: str) -> str:
    return next((" ".join(new.split()) for old, new in rename.items() if picks([old], name)), "")


def as_now_named(database: Database, names: Sequence[str]) -> list[str]:
    """A model's classes, after any renaming since it was trained."""
    table = database.read("classes").dropna()
    now = dict(table.loc[~table["label"].isin(table["name"]), ["label", "name"]].to_numpy().tolist())
    return [now.get(name, name) for name in names]


def in_use(database: Database) -> list[str]:
    return sorted(database.read("classes")["name"].dropna().unique())


def merges(database: Database) -> list[str]:
    """A sentence for each class that stands for more than one spelling."""
    labels = database.read("classes").dropna().groupby("name")["label"].unique()
    return [f"One class, {name}, stands for {listed(sorted(own))}." for name, own in labels.items() if len(own) > 1]


def warnings(database: Database) -> list[str]:
    """A sentence for each pair of classes that may be one."""
    return [
        f'{first} and {second} are spelled alike. If they are one class: leafdata classes --rename "{second}={first}"'
        for first, second in near_spellings(in_use(database))
    ]
