"""Which of PlantVillage's shots show one leaf. This is model-labelled from their numbers, and so only approximate."""

import re

import pandas as pd

from helpers.known_copies import photos_in

SHOTS = 4


def _leaf(series, number, rank):
    """Each leaf was shot four times running. Where the first begins is judged by their likeness."""
    if series == "RS_HL":
        return (number + 1) // SHOTS
    if series == "RS_Erly.B" and number <= 7864:
        return (number + 2) // SHOTS if number <= 7820 else 10_000 + (number - 1) // SHOTS
    if series in ("Matt.S_CG", "Crnl_L.Mold", "RS_Late.B"):
        return (rank + 2 * (series == "Matt.S_CG")) // SHOTS
    return None


def shots(data):
    """Each photo's `path`, `class`, `series` and `number` and, where that is known, its `leaf`."""
    rows = []
    for path in photos_in(data / "plantvillage"):
        series, number = re.fullmatch(r".*___(.*?) ?(\d+)\D*", path.stem).groups()
        rows.append((path, path.parent.name, series, int(number)))
    table = pd.DataFrame(rows, columns=["path", "class", "series", "number"]).sort_values(["series", "number"])
    run = (~(table.groupby("series")["number"].diff() < 200)).cumsum()
    leaves = map(_leaf, table["series"], table["number"], table.groupby(run).cumcount(), strict=True)
    names = [None if leaf is None else f"{number} {leaf}" for number, leaf in zip(run, leaves, strict=True)]
    return table.assign(leaf=names).reset_index(drop=True)


def named_by_leaf(data):
    """`(leaf, bytes)`, as `known_copies.deduped` takes them. A shot of no known leaf has one of its own."""
    table = shots(data)
    return list(
        zip(table["leaf"].fillna(table["path"].map(str)), (path.read_bytes() for path in table["path"]), strict=True)
    )
