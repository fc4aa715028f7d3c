"""The page that `check` writes: each finding with its pictures, each class with samples, and how boxes are spread."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from leafdata.core.boxes import Floats, corners
from leafdata.core.dataset import Dataset, rows
from leafdata.core.findings import KINDS
from leafdata.core.parallel import in_threads
from leafdata.curate.quality import shortcuts
from leafdata.report.drawing import PREDICTION, Card
from leafdata.report.pages.cards import Painter
from leafdata.report.pages.render import render
from leafdata.report.tables import Table

_MOST_CARDS, _MOST_BACKDROPS = 36, 10
_SAMPLES, _MOST_SAMPLES = 6, 600

_CELLS = 20
_SIZE_EDGES = np.array([0, 1, 2, 4, 8, 16, 32, 64, 100.1])


@dataclass(frozen=True)
class Section:
    name: str
    images: int
    cards: list[Card]
    rest: list[str]
    table: Table | None


def check_page(
    dataset: Dataset,
    findings: pd.DataFrame,
    classes: pd.DataFrame,
    summary: pd.DataFrame,
    cues: pd.DataFrame,
    advice: str,
    cache: Path,
) -> bytes:
    painter = Painter(dataset, cache)
    return render(
        "check.html",
        images=len(dataset.images),
        boxes=len(dataset.boxes),
        kinds=KINDS,
        advice=advice,
        sections=[_section(painter, row, findings, classes) for row in rows(summary)],
        shortcut=shortcuts.told(cues),
        cues=_cues(cues),
        backdrops=list(_backdrops(painter, dataset, findings))
        if cues.query("cue == 'backdrop'")["found"].any()
        else [],
        samples=list(_samples(painter, dataset)),
        spread=_spread(dataset),
    )


def _section(painter: Painter, summary: dict[str, Any], findings: pd.DataFrame, classes: pd.DataFrame) -> Section:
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

    def card(finding: dict[str, Any]) -> Card:
        title = ": ".join(filter(None, [finding["class"], finding["detail"]]))
        return painter.card(finding["image_id"], title, None if np.isnan(finding["x1"]) else finding, PREDICTION)

    cards = list(in_threads(card, rows(own.head(_MOST_CARDS))))
    return Section(name, summary["images"], cards, (rest["file"] + ": " + rest["detail"]).head(1000).tolist(), None)


def _cues(cues: pd.DataFrame) -> Table:
    cells = [
        [shortcuts.CUES[cue], f"{accuracy:.0%}", f"{chance:.0%}", "yes" if found else "no"]
        for cue, accuracy, chance, found in cues.to_numpy()
    ]
    caption = "Each photo was given the class of the most similar one from another group. Each class counts alike."
    return Table("", ["told by", "right", "by chance", "a shortcut"], cells, caption)


def _backdrops(painter: Painter, dataset: Dataset, findings: pd.DataFrame) -> Iterator[tuple[str, list[Card]]]:
    """For the classes that are given away, what is left of some photos without their boxes."""
    photos = findings[findings["finding"] == "shortcut"].drop_duplicates(["class", "image_id"])
    photos = photos.sort_values("image_id", key=lambda ids: ids.map(dataset.images["sha256"]))
    for name, ids in list(photos.groupby("class")["image_id"])[:_MOST_BACKDROPS]:
        yield str(name), list(in_threads(painter.backdrop, ids.head(_SAMPLES).tolist()))


def _samples(painter: Painter, dataset: Dataset) -> Iterator[tuple[str, str, int, list[Card]]]:
    """Crops of each class in each source, spread evenly over its files, since a wrong class list affects a sitting."""
    groups = dataset.boxes.groupby(["class", dataset.boxes["image_id"].map(dataset.images["source"])])
    each = int(np.clip(_MOST_SAMPLES // max(groups.ngroups, 1), 1, _SAMPLES))
    order = pd.Series(np.arange(len(dataset.images)), dataset.images.index)
    for (name, source), boxes in groups:
        once = boxes.drop_duplicates("image_id").sort_values("image_id", key=lambda ids: ids.map(order))
        chosen = once.iloc[np.unique(np.linspace(0, len(once) - 1, each).round().astype(int))]
        cards = in_threads(lambda box: painter.card(box["image_id"], box=box), rows(chosen))
        yield str(name), str(source), len(boxes), list(cards)


@dataclass(frozen=True)
class Spread:
    """Bars are `(label, count)`. A heat map is a list of `(column, row, count)` for its cells that hold any."""

    classes: list[tuple[str, int]]
    sizes: list[tuple[str, int]]
    centres: list[tuple[int, int, int]]
    shapes: list[tuple[int, int, int]]
    cells: int = _CELLS


def _spread(dataset: Dataset) -> Spread:
    boxes = dataset.boxes
    shares = corners(boxes) / dataset.images.loc[boxes["image_id"], ["width", "height"] * 2].to_numpy()
    sides, centres = shares[:, 2:] - shares[:, :2], (shares[:, 2:] + shares[:, :2]) / 2
    sizes, _ = np.histogram(100 * np.sqrt(sides.prod(axis=1)), _SIZE_EDGES)
    ranges = [f"{low:.0f} to {high:.0f}%" for low, high in pairwise(_SIZE_EDGES)]
    return Spread(
        [(str(name), count) for name, count in boxes["class"].value_counts().items()],
        list(zip(ranges, sizes.tolist(), strict=True)),
        _heat(centres[:, 0], centres[:, 1]),
        _heat(sides[:, 0], 1 - sides[:, 1]),
    )


def _heat(across: Floats, down: Floats) -> list[tuple[int, int, int]]:
    counts = np.histogram2d(across.clip(0, 1), down.clip(0, 1), _CELLS, [(0, 1), (0, 1)])[0].astype(int)
    return [(column, row, int(counts[column, row])) for column, row in np.argwhere(counts).tolist()]
