"""The plain tables that every stage works on, and every column that they can have."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

PARTS = ("train", "val", "test")

# A row is an image: one ingested file, or one variant. Text that does not apply is empty.
IMAGE_COLUMNS = {
    # The picture.
    "source": "The name of the source that it came from.",
    "source_path": "Its path inside that source, with forward slashes. A variant has none.",
    "file": "`source/source_path`, as users are shown it. A variant has its original's.",
    "name": "What its file is called in an export.",
    "path": "Where its picture lies on this machine.",
    "sha256": "The hash of its file's bytes.",
    "suffix": "The usual suffix for the ingested file's real content, such as `.jpg`.",
    "width": "Of the upright picture, in pixels.",
    "height": "Likewise.",
    "plain": "Whether any tool reads the file as we do: an upright, opaque, 8-bit JPEG or PNG.",
    "taken_at": "The capture time in its EXIF, as `2024-05-08T14:38:00`.",
    "labels_hash": "A fingerprint of the boxes that its source gave it.",
    # What its source and its name tell. These are hints: they may join groups, but never declare a copy.
    "published_part": "The part that it has in its source's own split.",
    "uuid": "PlantVillage's name for the photo, which means the same in every source.",
    "stem": "Its name without what exporters and augmenters add to it.",
    "rewritten": "Whether something was added, and the stem is special enough to trust without the pixels.",
    "augmented": "Whether its name or its source says that the picture was altered before it was ingested.",
    "leaf": "The leaf that PlantVillage's own map gives it.",
    "video": "For a still from a video, what its name shares with the other stills.",
    "frame": "The number of that still.",
    "problem": "Why its source no longer gives it.",
    # What `dedupe` found.
    "photo": "The id that it shares with its copies.",
    "group": "The id that it shares with all photos of its subject.",
    "view": "Its rank among the crops of its photo; 0 is the widest.",
    "padded": "Whether it has a blank border that another copy lacks.",
    "beside_cut": "Whether it lies next to a place where a long run of shots was cut into two groups.",
    # What the user decided.
    "train_only": "Whether its source was ingested with --train-only.",
    "keep_derived": "Whether its source was ingested with --keep-derived.",
    "reason": "Why the user excluded it.",
    "picked": "Whether the user included it against a rule.",
    "model_labelled": "Whether it has just the boxes that a model proposed, and the user has not confirmed them.",
    "held_out": "Whether --hold-out names it for the test part.",
    # What follows from those.
    "derived": "Whether it has a box that nobody drew.",
    "excluded": "Why it is not used, by a rule or by the user's `reason`.",
    "unscored": "Why it is only trained on, if it is in use.",
    "scored": "Whether it may be in a val or test part.",
    "part": "Where it is used in the hold-out split.",
    "fold": "The fold, from 1, in which it is tested. It is missing for one that never is.",
    # Offline augmentation. A variant takes its other facts from its original.
    "parent": "For a variant, the id of its original.",
    "number": "Which of that original's variants it is, from 1. An original has 0.",
    "original_sha256": "The hash of its original's file, or else its own. Splits are stored by it.",
}

# What an image table also has while it is sorted into groups.
GROUPING_COLUMNS = {
    "signature": "What its leaf looks like from any side, in hexadecimal. Only a leaf on a plain backdrop has one.",
    "column": "Its values in the metadata columns of --group-by. Images that agree are one group.",
    "joined": "The id that it shares with those that the user has joined it to.",
    "camp": "The id that it shares with those that the user has parted from the rest. No link leaves a camp.",
    "alone": "Whether the user has parted it from its copies too.",
}

# A row is a true box. An image without a row is a background.
BOX_COLUMNS = {
    "image_id": "The id of its image.",
    "label": "Its class as the source spells it.",
    "class": "Its class in the workspace, after any renaming.",
    "x1": "Its left edge, in pixels of the upright picture.",
    "y1": "Its top edge.",
    "x2": "Its right edge.",
    "y2": "Its bottom edge.",
    "derived": "Whether leafdata put it around a leaf, and nobody drew it.",
    "difficult": "Whether it is learnt but, in scoring, neither found nor missed.",
    "crowd": "Whether it marks many objects at once. It is neither learnt nor scored.",
    "outline": "Its polygon, as JSON text of `x, y, x, y, ...`. It is large, and loaded only on request.",
}

# What a box table also has while it is scored.
SCORING_COLUMNS = {
    "box": "Its number in the study.",
    "size": "Its area, as it would be in a photo 640 px long.",
}


@dataclass(frozen=True)
class Dataset:
    """Images and their boxes. A stage may be handed only some of the columns above, and never another.

    Attributes:
        images: Indexed by image id.
        classes: Every class name, in the order that gives formats their class ids.
    """

    images: pd.DataFrame
    boxes: pd.DataFrame
    classes: tuple[str, ...]

    def __post_init__(self) -> None:
        for table, declared in ((self.images, IMAGE_COLUMNS), (self.boxes, BOX_COLUMNS | SCORING_COLUMNS)):
            if undeclared := [name for name in table.columns if name not in declared]:
                raise ValueError(f"the columns {undeclared} are not declared in {__name__}")

    def where(self, keep: pd.Series[bool]) -> Dataset:
        """The chosen images, with their boxes."""
        images = self.images[keep]
        return replace(self, images=images, boxes=self.boxes[self.boxes["image_id"].isin(images.index)])

    def records(self) -> Iterator[tuple[dict[str, Any], list[dict[str, Any]]]]:
        """Each image, with its `id`, and its boxes, as dictionaries."""
        boxes_of = defaultdict(list)
        for box in rows(self.boxes):
            boxes_of[box["image_id"]].append(box)
        for image in rows(self.images.reset_index(names="id")):
            yield image, boxes_of[image["id"]]


def rows(table: pd.DataFrame) -> list[dict[str, Any]]:
    """The rows of a table as plain Python values, several times faster than `to_dict`."""
    names = list(table.columns)
    return [dict(zip(names, row, strict=True)) for row in zip(*(table[name].tolist() for name in names), strict=True)]
