"""Gives boxes another class. It lasts until the source's own labels for that image change."""

import pandas as pd

from leafdata.formats.read.dataset import SHAPE_COLUMNS
from leafdata.workspace.database import Database


def relabel(database: Database, image: pd.Series, boxes: pd.DataFrame, new_class: pd.Series[str]) -> None:
    """`image` has its id as its name, `boxes` are all its stored rows, and `new_class` is by their index."""
    labels = {name: _label_for(database, image["source"], name) for name in set(new_class)}
    database.delete("boxes", image_id=image.name)
    database.write(
        "boxes", boxes.assign(label=new_class.map(labels).combine_first(boxes["label"]))[["image_id", *SHAPE_COLUMNS]]
    )
    database.delete("variants", parent=image.name)


def _label_for(database: Database, source: str, name: str) -> str:
    """A spelling that stands for this class in this source, made if there is none."""
    known = database.read("classes", source=source)
    if (known["name"] == name).any():
        return str(known.loc[known["name"] == name, "label"].iloc[0])
    label = f"{name} (relabelled)" if (known["label"] == name).any() else name
    database.write_rows("classes", ["source", "label", "name"], [(source, label, name)])
    return label
