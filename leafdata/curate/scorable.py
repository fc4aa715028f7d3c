"""Which of the photos in use may be scored, and the reason for each that is only trained on."""

from collections.abc import Iterator

import pandas as pd

from leafdata.core.words import counted, listed
from leafdata.curate.duplicates.hints import lineage
from leafdata.curate.selection import class_sets, exclusions

TRAIN_ONLY = "from a --train-only source"
DERIVED = "with derived boxes"
MODEL_LABELLED = "with a model's own labels, unconfirmed"
BESIDE_CUT = "beside a cut in a long run of shots"
VERSION = "with another version that is scored"
AUGMENTED = "published only in augmented versions"

_ENOUGH, _ENOUGH_OF_A_CLASS = 30, 10


def unscored(images: pd.DataFrame, boxes: pd.DataFrame) -> pd.Series[str]:
    """The reason, or nothing. `images` have been selected, and `boxes` are those whose class is kept."""
    used = images[images["excluded"] == ""]
    reason = pd.Series("", used.index).mask(used["model_labelled"], MODEL_LABELLED).mask(used["train_only"], TRAIN_ONLY)

    def mark(ids: pd.Index[str], why: str) -> pd.DataFrame:
        reason[reason.index.isin(ids) & (reason == "")] = why
        return used[reason == ""]

    if boxes.loc[~boxes["derived"], "image_id"].isin(used.index[reason == ""]).any():
        mark(used.index[used["derived"]], DERIVED)
    left = mark(used.index[used["beside_cut"]], BESIDE_CUT)
    if images["rewritten"].any() or (images["uuid"] != "").any():
        left = mark(_further_versions(left, lineage(images)[left.index], boxes), VERSION)
    if left["augmented"].any():
        mark(left.index[left["augmented"] & ~_needed(left, boxes)], AUGMENTED)
    return reason.reindex(images.index, fill_value="")


def told_unscored(
    images: pd.DataFrame, lead: str = "Never scored, and trained on only with their group"
) -> Iterator[str]:
    """A sentence on these ingested images, if any of them is not scored."""
    if reasons := exclusions(images, "unscored"):
        yield f"{lead}: {listed(f'{counted(number, "photo")} {reason}' for reason, number in reasons.items())}."


def _further_versions(images: pd.DataFrame, names: pd.Series[str], boxes: pd.DataFrame) -> pd.Index[str]:
    """Versions that were altered too much for their pixels to match would count one photo several times."""
    versions = images.assign(lineage=names)[(names != "") & (images["group"] != "")]
    versions = versions[versions.duplicated(["group", "lineage"], keep=False)]
    ranked = versions.assign(classes=class_sets(versions, boxes), unpicked=~versions["picked"])
    ranked = ranked.sort_values(["unpicked", "augmented", "sha256"])
    return ranked.index[ranked.duplicated(["group", "lineage", "classes"])]


def _needed(images: pd.DataFrame, boxes: pd.DataFrame) -> pd.Series[bool]:
    """Whether a photo is among some of which too few are unaltered: all, those held out, or those of a class."""

    def too_few(augmented: pd.Series[bool], kinds: pd.Series, enough: int) -> pd.Series[bool]:
        unaltered = (~augmented).groupby(kinds)
        return unaltered.transform("sum") < (unaltered.transform("size") / 2).clip(upper=enough)

    augmented, pairs = images["augmented"], boxes.loc[boxes["image_id"].isin(images.index), ["image_id", "class"]]
    pairs = pairs.drop_duplicates()
    of_a_class = pairs["image_id"][too_few(pairs["image_id"].map(augmented), pairs["class"], _ENOUGH_OF_A_CLASS)]
    return too_few(augmented, images["held_out"], _ENOUGH) | images.index.isin(of_a_class)
