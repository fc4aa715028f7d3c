"""What `check` can find. A finding is only ever reported; acting on it is the user's decision."""

from typing import NamedTuple

import pandas as pd

from leafdata.core.boxes import CORNERS


class Kind(NamedTuple):
    title: str
    advice: str
    about_class: bool = False


KINDS = {
    "blur": Kind("Blurred", "The labelled region is much softer than in the source's other photos."),
    "overexposed": Kind("Over-exposed", "The labelled region is much brighter than in the source's other photos."),
    "underexposed": Kind("Under-exposed", "The labelled region is much darker than in the source's other photos."),
    "colour-cast": Kind("Colour cast", "The labelled region and the highlights are both tinted the same way."),
    "tiny": Kind("Tiny", "The photo is far smaller than the source's others."),
    "redundant": Kind("Redundant shots", "Each is nearly the same as a better shot, which is not listed."),
    "conflict": Kind("Copies that disagree", "These are set aside until `leafdata include FILE` picks one of each."),
    "repeated-box": Kind("Repeated boxes", "Two boxes mark one thing, so a perfect detector would miss one."),
    "sliver": Kind("Slivers", "Boxes this thin are usually a slip of the mouse, or what a crop left over."),
    "small-box": Kind("Boxes too small to learn", "Train at a larger --imgsz, or add +tiles to a model's name."),
    "doubtful-leaf-box": Kind("Doubtful leaf boxes", "The leaf did not stand out from its backdrop."),
    "rare-class": Kind(
        "Rare classes", "Their scores will be mostly noise. Add photos, or see `leafdata classes`.", True
    ),
    "mixed-scale": Kind(
        "Lesions in one source, whole leaves in another", "One name for two tasks teaches both badly.", True
    ),
    "single-source": Kind("Classes from one source only", "A model may learn that source's look instead.", True),
    "shortcut": Kind(
        "Shortcuts to the class",
        "A model can learn that in place of the symptoms, so the scores may overstate how it does on new photos. "
        "Test it on photos from elsewhere, with `leafdata eval --on`.",
        True,
    ),
}
EXCLUDABLE = [name for name in KINDS if name != "shortcut"]  # that is a fault of the whole dataset
ABOUT_PIXELS = ("blur", "overexposed", "underexposed", "colour-cast", "tiny")  # no label can mend these

COLUMNS = ["finding", "image_id", "class", "detail", "severity", *CORNERS]


def found(finding: str, where: pd.DataFrame, detail: object, severity: object) -> pd.DataFrame:
    """Findings for the rows of `where`: boxes, or images by their `image_id`. The more severe are shown first."""
    table = where.assign(finding=finding, detail=detail, severity=severity).reindex(columns=COLUMNS)  # type: ignore[arg-type]
    return table.astype({"class": "str", "detail": "str", "severity": float}).fillna({"class": ""})
