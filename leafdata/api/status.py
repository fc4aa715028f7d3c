"""`leafdata status`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pandas as pd

from leafdata.core.dataset import PARTS, Dataset
from leafdata.curate.selection import exclusions
from leafdata.formats.read import ledger
from leafdata.workspace import freshness, metadata, view
from leafdata.workspace.migrations import format_version
from leafdata.workspace.store import Location, open_workspace


@dataclass(frozen=True)
class StatusResult:
    """The workspace at a glance.

    Attributes:
        parts: Groups, photos and each class's boxes, by part of the hold-out split.
        excluded: How many images are not used, by reason.
        metadata: For each column, how many images have a value and how many different values there are.
        set_aside: Each file of a source that could not be ingested.
        steps: Whether dedupe, split and augment are not done, out of date or up to date.
    """

    workspace: Path
    format_version: int
    sources: pd.DataFrame
    parts: pd.DataFrame
    variants: int
    metadata: pd.DataFrame
    excluded: dict[str, int]
    set_aside: pd.DataFrame
    steps: dict[str, freshness.State]
    trained_models: int


def status(*, workspace: Location | None = None) -> StatusResult:
    """Describe the workspace. It changes nothing."""
    store = open_workspace(workspace, mode="read")
    with store.reading() as database:
        dataset = view.load(store, database)
        sources = database.read("sources").set_index("name")[["format", "train_only"]]
        facts = metadata.table(database, dataset.images[dataset.images["parent"] == ""])
        steps = freshness.states(store, database, dataset)
        set_aside = ledger.set_aside(database.read("ledger", outcome="set aside"))
    originals = dataset.where(dataset.images["parent"] == "")
    counts = {
        "images": originals.images["source"],
        "boxes": originals.boxes["image_id"].map(originals.images["source"]),
        "set_aside": set_aside["source"],
    }
    sizes = {name: owners.value_counts().reindex(sources.index, fill_value=0) for name, owners in counts.items()}
    return StatusResult(
        store.folder,
        format_version(),
        sources.assign(**sizes).reset_index(),
        composition(dataset, "part", "unused" if steps["split"] == "up to date" else "unplaced"),
        len(dataset.images) - len(originals.images),
        pd.DataFrame({"images": facts.count(), "values": facts.nunique()}).reset_index(names="column"),
        exclusions(originals.images),
        set_aside,
        steps,
        len(list(store.runs.glob("jobs/*/trained.json"))),
    )


def composition(dataset: Dataset, by: Literal["part", "fold"], neither: str = "unused") -> pd.DataFrame:
    """The photos in use. Rows are named by `counted` (groups, photos, backgrounds or boxes) and `class`.

    `neither` heads those in no part, such as one that is never scored and whose group does not train.
    """
    images = dataset.images
    used = dataset.where(images["scored"] if by == "fold" else (images["parent"] == "") & (images["excluded"] == ""))
    slot = "fold " + used.images["fold"].astype("str") if by == "fold" else used.images["part"].replace("", neither)
    order = [name for name in (*PARTS, neither) if (slot == name).any()]
    columns = order or sorted(slot.unique(), key=lambda name: (len(name), name))
    photos = {
        ("groups", ""): used.images["group"].replace("", None).groupby(slot).nunique(),
        ("photos", ""): slot.value_counts(),
        ("backgrounds", ""): slot[~slot.index.isin(used.boxes["image_id"])].value_counts(),
    }
    box_slots = used.boxes["image_id"].map(slot).groupby(used.boxes["class"])
    counts = photos | {("boxes", str(name)): slots.value_counts() for name, slots in box_slots}
    table = [(*key, *row.reindex(columns, fill_value=0)) for key, row in counts.items() if row.sum()]
    return pd.DataFrame(table, columns=["counted", "class", *columns])
