"""Pictures of the boxes that a model missed, and of those that it made up."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from leafdata.core import images
from leafdata.core.boxes import CORNERS, corners, overlaps
from leafdata.core.dataset import rows
from leafdata.core.parallel import in_threads
from leafdata.curate.selection import photo_shares
from leafdata.report.drawing import PREDICTION, TRUTH, Card, Mark, data_uri, in_shares, marked, window_around
from leafdata.study.scoring import ScoredJob
from leafdata.workspace.store import stored_path

CARDS = 18
_CARD_SIDE = 300


@dataclass(frozen=True)
class Gallery:
    model: str
    kind: str
    total: int
    cards: list[Card]


def galleries(scored: Sequence[ScoredJob], photos: pd.DataFrame, store: Path) -> list[Gallery]:
    """For each model the largest missed boxes and the most confident false ones, from its first seed."""
    made = []
    for model in dict.fromkeys(each.job.model for each in scored):
        jobs = [each for each in scored if each.job.model == model and each.job.seed == 0]
        missed = pd.concat([each.matches.missed_boxes(each.threshold) for each in jobs], ignore_index=True)
        false = pd.concat([each.matches.false_boxes(each.threshold) for each in jobs], ignore_index=True)
        painter = _Painter(jobs, photos, store)
        for kind, boxes in (("missed", missed.assign(rank=photo_shares(photos, missed))), ("false", false)):
            chosen = _worst_of_each_class(boxes, "rank" if kind == "missed" else "score")
            made.append(Gallery(model, kind, len(boxes), list(in_threads(painter.card, rows(chosen)))))
    return made


def _worst_of_each_class(boxes: pd.DataFrame, measure: str) -> pd.DataFrame:
    """Classes take turns, and a photo is shown once, so that the few cards show different things."""
    ranked = boxes.sort_values(measure, ascending=False, kind="stable").drop_duplicates("image_id")
    return ranked.assign(turn=ranked.groupby("class").cumcount()).sort_values("turn", kind="stable").head(CARDS)


class _Painter:
    def __init__(self, jobs: Sequence[ScoredJob], photos: pd.DataFrame, store: Path) -> None:
        self._truth = pd.concat([each.matches.truth for each in jobs])
        self._said = pd.concat([each.matches.predictions[each.matches.confident(each.threshold)] for each in jobs])
        self._photos = dict(zip(photos.index, rows(photos), strict=True))
        self._store = store

    def card(self, box: dict[str, Any]) -> Card:
        photo = self._photos[box["image_id"]]
        marks = [
            Mark(in_shares(other, photo), colour, bold=False)
            for table, colour in ((self._truth, TRUTH), (self._said, PREDICTION))
            for other in rows(table[table["image_id"] == box["image_id"]])
        ]
        subject = Mark(in_shares(box, photo), PREDICTION if "score" in box else TRUTH)
        pixels = images.load(stored_path(self._store, photo["sha256"] + photo["suffix"]), 5 * _CARD_SIDE)
        window = window_around(subject.box, photo["width"], photo["height"])
        picture = data_uri(marked(pixels, [*marks, subject], window, _CARD_SIDE))
        return Card(picture, self._title(box), f"{photo['source']}/{photo['source_path']}")

    def _title(self, box: dict[str, Any]) -> str:
        """The box's class, and what the other side says is in the same place."""
        is_false = "score" in box
        others = self._truth if is_false else self._said
        others = others[others["image_id"] == box["image_id"]]
        ious = overlaps(np.array([[box[name] for name in CORNERS]]), corners(others))[0]
        title = f"{box['class']} {box['score']:.2f}" if is_false else str(box["class"])
        if ious.max(initial=0) >= 0.5 and (other := others["class"].iloc[ious.argmax()]) != box["class"]:
            return f"{title}, {'labelled' if is_false else 'taken for'} {other}"
        return title
