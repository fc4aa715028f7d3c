"""The page that `check` writes: each finding with its pictures, each class with samples, and how boxes are spread."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from leafdata.core import images
from leafdata.core.dataset import Dataset, rows
from leafdata.core.findings import KINDS
from leafdata.core.parallel import in_threads
from leafdata.report import spread
from leafdata.report.drawing import PREDICTION, TRUTH, Card, Mark, data_uri, in_shares, marked, window_around
from leafdata.report.pages import write_page
from leafdata.report.tables import Table
from leafdata.workspace import previews
from leafdata.workspace.store import Workspace

_MOST_CARDS = 36
_SAMPLES, _MOST_SAMPLES = 6, 600
_CARD_SIDE = 240


@dataclass(frozen=True)
class Section:
    name: str
    images: int
    cards: list[Card]
    rest: list[str]
    table: Table | None


def write_check_page(
    path: Path, dataset: Dataset, findings: pd.DataFrame, classes: pd.DataFrame, summary: pd.DataFrame, store: Workspace
) -> None:
    painter = _Painter(dataset, store.cache)
    write_page(
        path,
        "check.html",
        images=len(dataset.images),
        boxes=len(dataset.boxes),
        kinds=KINDS,
        sections=[_section(painter, row, findings, classes) for row in rows(summary)],
        samples=list(_samples(painter, dataset)),
        spread=spread.of(dataset),
    )


def _section(painter: "_Painter", summary: dict[str, Any], findings: pd.DataFrame, classes: pd.DataFrame) -> Section:
    name = summary["finding"]
    if KINDS[name].about_class:
        cells = [
            [row["class"], row["detail"], f"{row['images']:,}"] for row in rows(classes[classes["finding"] == name])
        ]
        return Section(
            name, summary["images"], [], [], Table("", ["class", "finding", "images"], cells, text_columns=2)
        )
    own = findings[findings["finding"] == name].drop_duplicates("image_id")
    rest = own.iloc[_MOST_CARDS:]
    cards = list(in_threads(painter.card, rows(own.head(_MOST_CARDS))))
    return Section(name, summary["images"], cards, (rest["file"] + ": " + rest["detail"]).head(1000).tolist(), None)


def _samples(painter: "_Painter", dataset: Dataset) -> Iterator[tuple[str, str, int, list[Card]]]:
    """Crops of each class in each source, spread evenly over its files, since a wrong class list affects a sitting."""
    groups = dataset.boxes.groupby(["class", dataset.boxes["image_id"].map(dataset.images["source"])])
    each = int(np.clip(_MOST_SAMPLES // max(groups.ngroups, 1), 1, _SAMPLES))
    order = pd.Series(np.arange(len(dataset.images)), dataset.images.index)
    for (name, source), boxes in groups:
        once = boxes.drop_duplicates("image_id").sort_values("image_id", key=lambda ids: ids.map(order))
        chosen = once.iloc[np.unique(np.linspace(0, len(once) - 1, each).round().astype(int))]
        yield str(name), str(source), len(boxes), list(in_threads(painter.card, rows(chosen)))


class _Painter:
    def __init__(self, dataset: Dataset, cache: Path) -> None:
        self._images, self._boxes, self._cache = dataset.images, dataset.boxes, cache
        self._positions = dataset.boxes.groupby("image_id").indices

    def card(self, subject: dict[str, Any]) -> Card:
        """A crop around a box, or the whole photo where the subject has none."""
        photo = rows(self._images.loc[[subject["image_id"]]])[0]
        boxes = rows(self._boxes.iloc[self._positions.get(subject["image_id"], [])])
        marks, window = [Mark(in_shares(box, photo), TRUTH, bold=False) for box in boxes], (0.0, 0.0, 1.0, 1.0)
        if not np.isnan(subject["x1"]):
            marks.append(Mark(in_shares(subject, photo), PREDICTION if "finding" in subject else TRUTH, bold=False))
            window = window_around(marks[-1].box, photo["width"], photo["height"])
        close_up = max(window[2] - window[0], window[3] - window[1]) < 0.4
        file = Path(photo["path"]) if close_up else previews.small_file(self._cache, photo)
        pixels = images.load(file, 4 * _CARD_SIDE if close_up else 4 * _CARD_SIDE // 3)
        title = ": ".join(filter(None, [subject["class"], subject["detail"]])) if "finding" in subject else ""
        return Card(
            data_uri(marked(pixels, marks, window, _CARD_SIDE)), title, f"{photo['source']}/{photo['source_path']}"
        )
