"""The plain tables that every stage works on."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

PARTS = ("train", "val", "test")


@dataclass(frozen=True)
class Dataset:
    """Images and their boxes.

    Attributes:
        images: Indexed by image id, with at least `path`, `sha256`, `width` and `height` (of the upright picture).
        boxes: `image_id`, `class`, `x1`, `y1`, `x2`, `y2`, `derived`, `difficult`, `crowd` and, for export, `outline`
            (JSON text of `x, y, x, y, ...`, or empty). An image without a row here is a background.
        classes: Every class name, in the order that gives formats their class ids.
    """

    images: pd.DataFrame
    boxes: pd.DataFrame
    classes: tuple[str, ...]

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
