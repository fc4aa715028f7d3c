"""Gives each source's spellings their class. Classes merge by name, never by id."""

from collections.abc import Mapping, Sequence

import pandas as pd

from leafdata.core.classes import class_key, picks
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
    renamed = {class_key(old): new for old, new in rename.items()}
    names = {}
    for label in labels:
        name = known.get((source, label), label)
        if only and (pick_again or (source, label) not in known):
            name = (name or label) if picks(only, label) else ""
        names[label] = name and renamed.get(class_key(label), name)
    elsewhere = [name for (owner, _), name in known.items() if owner != source]
    spelling = _spellings([*elsewhere, *rename.values(), *known.values(), *names.values()])
    table = [(source, label, spelling[class_key(name)] or None) for label, name in names.items()]
    database.write("classes", pd.DataFrame(table, columns=["source", "label", "name"]))


def _spellings(names: Sequence[str]) -> dict[str, str]:
    """The first spelling of each class."""
    return {class_key(name): name for name in reversed(names)}


def require_known(wanted: Sequence[str], known: Sequence[str], option: str) -> None:
    for name in wanted:
        if not any(picks([name], each) for each in known):
            hint = suggestion(name, known) or f" There are {listed(sorted(set(known)), 40)}."
            raise LeafdataError(f"{option} {name}: there is no such class.{hint}")


def merged_spellings(database: Database) -> dict[str, list[str]]:
    """The classes that stand for more than one spelling, with those."""
    labels = database.read("classes").dropna().groupby("name")["label"].unique()
    return {str(name): sorted(spellings) for name, spellings in labels.items() if len(spellings) > 1}
