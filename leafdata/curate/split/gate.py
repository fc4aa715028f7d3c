"""The one way from a stored split to the parts that a job or an export gets."""

import pandas as pd

from leafdata.core.dataset import PARTS, Dataset
from leafdata.core.errors import LeafdataError
from leafdata.core.graphs import both_ways
from leafdata.curate.selection import SPARE


def sound_slots(images: pd.DataFrame, slots: pd.Series[str], holding_out: bool) -> pd.Series[str]:
    """Each image's stored slot. It is missing for a group that the split parts, or that it fails to hold out."""
    slot, groups = images["original_sha256"].map(slots).astype("str"), images["group"]
    used = (images["excluded"] == "") & (groups != "")
    parted = slot.where(used).groupby(groups).transform("nunique") > 1
    held_out = groups.isin(groups[images["held_out"] & (groups != "")]) | images["held_out"]
    return slot.mask(parted | (holding_out & held_out & (slot != "test")))


def near_scored(images: pd.DataFrame, scored: pd.Series[bool], cuts: pd.DataFrame) -> pd.Series[bool]:
    """Whether a photo shows some of what a `scored` one does, across a cut in a run. Likeness alone says too little."""
    pairs = both_ways(cuts[cuts["rule"] != "look"])
    first, second = (pairs[end].map(images["photo"]) for end in ("first", "second"))
    return images["photo"].isin(second[first.isin(images.loc[scored, "photo"])])


def take_parts(
    dataset: Dataset, slots: pd.Series[str], cuts: pd.DataFrame, holding_out: bool, keep_copies: bool = False
) -> dict[str, Dataset]:
    """The images of each part, if the split holds for today's groups and hold-out.

    Variants, unscored photos and spare copies are used only where their group trains.
    """
    images = dataset.images
    slot = sound_slots(images, slots, holding_out)
    if len(unplaced := images.loc[slot.isna() & (images["excluded"] == ""), "file"]):
        raise LeafdataError(f"The stored split does not keep the group of {unplaced.iloc[0]} in one part.")
    scored = images["scored"] & (slot != "train")
    trains = images["excluded"].isin(["", SPARE] if keep_copies else [""]) & ~near_scored(images, scored, cuts)
    return {part: dataset.where((slot == part) & (trains if part == "train" else scored)) for part in PARTS}
