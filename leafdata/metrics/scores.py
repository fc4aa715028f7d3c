"""Precision, recall and average precision, all from the one match table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leafdata.core.boxes import Floats
from leafdata.metrics.matching import Matches

METRICS = ["precision", "recall", "map50", "map50_95"]
MEAN = "all"

_RECALL_POINTS = np.linspace(0, 1, 101)
_THRESHOLD_WITHOUT_EVIDENCE = 0.25


def class_scores(matches: Matches, classes: Sequence[str], threshold: float) -> pd.DataFrame:
    """A row for each class and then their mean, with `class`, `boxes` and the four metrics.

    Precision and recall are at IoU 0.5 and the confidence `threshold`. A class without truth is undefined (NaN).
    """
    hits, false, confident = matches.hits, matches.false, matches.confident(threshold)
    true_boxes = _true_boxes(matches)
    rows = []
    for name in classes:
        own, boxes = (matches.predictions["class"] == name).to_numpy(), true_boxes.get(name, 0)
        found, wrong = hits[0, own & confident].sum(), false[0, own & confident].sum()
        values = [np.nan] * len(METRICS)
        if boxes:
            by_iou = [average_precision(hit[own], miss[own], boxes) for hit, miss in zip(hits, false, strict=True)]
            values = [found / max(found + wrong, 1), found / boxes, by_iou[0], float(np.mean(by_iou))]
        rows.append([f"{name} (class)" if name == MEAN else name, boxes, *values])
    table = pd.DataFrame(rows, columns=["class", "boxes", *METRICS])
    mean = pd.DataFrame([{"class": MEAN, "boxes": table["boxes"].sum(), **table[METRICS].mean().to_dict()}])
    return pd.concat([table, mean], ignore_index=True)


def _true_boxes(matches: Matches) -> dict[str, int]:
    counted = matches.truth.loc[matches.truth["counts"], "class"].value_counts()
    return dict(zip(counted.index, counted.tolist(), strict=True))


def average_precision(hits: NDArray[np.bool_], false: NDArray[np.bool_], true_boxes: int) -> float:
    """COCO's 101-point average, for predictions in order of falling score."""
    found = hits.cumsum()
    precision = found / (found + false.cumsum()).clip(1)
    envelope = np.append(np.maximum.accumulate(precision[::-1])[::-1], 0)
    return float(envelope[np.searchsorted(found / true_boxes, _RECALL_POINTS)].mean())


def best_threshold(matches: Matches) -> float:
    """The confidence at which the classes' mean F1 at IoU 0.5 is highest. Give it the val part, never the test."""
    scores: Floats = matches.predictions["score"].to_numpy()
    hits, false = matches.hits[0], matches.false[0]
    candidates = np.unique(scores[hits])[::-1]
    if not len(candidates):
        return _THRESHOLD_WITHOUT_EVIDENCE
    total_f1 = np.zeros(len(candidates))
    for name, boxes in _true_boxes(matches).items():
        own = (matches.predictions["class"] == name).to_numpy()
        found, wrong = (np.searchsorted(-scores[own & kind], -candidates, side="right") for kind in (hits, false))
        total_f1 += 2 * found / (found + wrong + boxes)
    # Every threshold down to the next score does as well on val. The middle of that range is the safest on new photos.
    best = candidates[total_f1.argmax()]
    return float(best + scores[scores < best].max(initial=0)) / 2
