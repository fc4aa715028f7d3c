"""Which images are used, and the reason for each that is not."""

import pandas as pd

from leafdata.core.boxes import areas, corners

SPARE = "spare copy"
CONFLICT = "copies disagree on classes"
DROPPED = "all its classes are dropped"
DERIVED_AGAINST_LESIONS = "derived leaf box, but the drawn boxes of its class mark lesions"

LESION_SHARE = 0.2  # a class whose median box covers less of its photo does not mark whole leaves


def select(images: pd.DataFrame, boxes: pd.DataFrame) -> pd.DataFrame:
    """The columns `derived` and `excluded` for ingested images.

    `boxes` has no `class` where that is dropped. An image's `reason` and `picked` are the user's word.
    """
    kept = boxes[boxes["class"].notna()]
    picked = images["picked"]
    derived = _has(images, kept[kept["derived"]])
    excluded = images["problem"].mask(images["reason"] != "", images["reason"])

    def exclude(which: pd.Series[bool], reason: str) -> None:
        excluded[which & (excluded == "")] = reason

    exclude(_has(images, boxes) & ~_has(images, kept) & ~picked, DROPPED)
    lesion_classes = _lesion_classes(images[excluded == ""], kept)
    against_lesions = _has(images, kept[kept["derived"] & kept["class"].isin(lesion_classes)])
    exclude(against_lesions & ~images["keep_derived"] & ~picked, DERIVED_AGAINST_LESIONS)
    copies = images.assign(derived=derived, unpicked=~picked, bare=~_has(images, kept))
    copies = copies[(excluded == "") & (images["photo"] != "")]
    copies = copies[copies.duplicated("photo", keep=False)]
    exclude(images["photo"].isin(_in_conflict(copies, kept)), CONFLICT)
    exclude(pd.Series(images.index.isin(_spares(copies)), images.index), SPARE)
    return pd.DataFrame({"derived": derived, "excluded": excluded})


def exclusions(images: pd.DataFrame, column: str = "excluded") -> dict[str, int]:
    """How many are not used, or else not scored, by reason."""
    reasons = images.loc[images[column] != "", column]
    return {str(reason): number for reason, number in reasons.value_counts().items()}


def _has(images: pd.DataFrame, boxes: pd.DataFrame) -> pd.Series[bool]:
    return pd.Series(images.index.isin(boxes["image_id"]), images.index)


def photo_shares(images: pd.DataFrame, boxes: pd.DataFrame) -> pd.Series[float]:
    """The share of its photo that each box covers."""
    return pd.Series(areas(corners(boxes)), boxes.index) / boxes["image_id"].map(images["width"] * images["height"])


def _lesion_classes(images: pd.DataFrame, boxes: pd.DataFrame) -> list[str]:
    drawn = boxes[~boxes["derived"] & boxes["image_id"].isin(images.index)]
    typical = photo_shares(images, drawn).groupby(drawn["class"]).median()
    return list(typical.index[typical < LESION_SHARE])


def class_sets(images: pd.DataFrame, boxes: pd.DataFrame) -> pd.Series[str]:
    """For each image a text that is the same for those with the same classes."""
    named = (
        boxes.loc[boxes["image_id"].isin(images.index), ["image_id", "class"]].drop_duplicates().sort_values("class")
    )
    return (named["class"] + "\n").groupby(named["image_id"]).sum().reindex(images.index, fill_value="")


def _in_conflict(copies: pd.DataFrame, boxes: pd.DataFrame) -> list[str]:
    """Photos whose copies of one view, of the best kind that there is, do not all have the same classes."""
    rank = copies["unpicked"] * 4 + copies["derived"] * 2 + copies["model_labelled"]
    rivals = copies[(rank == rank.groupby(copies["photo"]).transform("min")) & copies["unpicked"]]
    opinions = class_sets(rivals, boxes).groupby([rivals["photo"], rivals["view"]]).transform("nunique")
    return list(rivals.loc[opinions > 1, "photo"])


def _spares(copies: pd.DataFrame) -> pd.Index[str]:
    worse = [
        "unpicked",
        "derived",
        "model_labelled",
        "train_only",
        "bare",
        "augmented",
        "padded",
        "view",
        "fewer_pixels",
    ]
    ranked = copies.assign(fewer_pixels=-copies["width"] * copies["height"]).sort_values(
        [*worse, "sha256", "labels_hash", "source_path"]
    )
    return ranked.index[ranked.duplicated("photo")]
