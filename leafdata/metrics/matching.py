"""The one match table: which prediction found which true box, at each IoU threshold, as COCO decides it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leafdata.core.boxes import Floats, corners, overlaps

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
LEAST_CAP = 300
UNMATCHED = -1


@dataclass(frozen=True)
class Matches:
    """Predictions matched to the truth.

    Attributes:
        truth: The true boxes, with `counts` false for those that are difficult or a crowd.
        predictions: In order of falling score, at most the cap for each image and class.
        matched: (thresholds, predictions): the position in `truth` that each took, or `UNMATCHED`.
    """

    truth: pd.DataFrame
    predictions: pd.DataFrame
    matched: NDArray[np.int64]

    @property
    def hits(self) -> NDArray[np.bool_]:
        """Predictions that took a box which counts. One that took any other is neither a hit nor false."""
        return np.append(self.truth["counts"].to_numpy(bool), False)[self.matched]

    @property
    def false(self) -> NDArray[np.bool_]:
        return np.equal(self.matched, UNMATCHED)

    def confident(self, threshold: float) -> NDArray[np.bool_]:
        return self.predictions["score"].to_numpy() >= threshold

    def false_boxes(self, threshold: float) -> pd.DataFrame:
        """The predictions that reach the confidence threshold and match nothing at IoU 0.5."""
        return self.predictions.iloc[np.flatnonzero(self.false[0] & self.confident(threshold))]

    def missed_boxes(self, threshold: float) -> pd.DataFrame:
        """The true boxes that no such prediction found at IoU 0.5."""
        found = np.isin(np.arange(len(self.truth)), self.matched[0, self.confident(threshold)])
        return self.truth[self.truth["counts"] & ~found]


def detection_cap(truth: pd.DataFrame) -> int:
    """How many boxes an image may have: 300, or more where the truth is denser."""
    return max([LEAST_CAP, *truth["image_id"].value_counts().head(1)])


def match(truth: pd.DataFrame, predictions: pd.DataFrame) -> Matches:
    """Both tables have `image_id`, `class` and corners; the truth `difficult` and `crowd`, the predictions `score`."""
    truth = truth.assign(counts=~(truth["difficult"] | truth["crowd"])).reset_index(drop=True)
    # Tied scores fall in order of image, then as given, like pycocotools'.
    ranked = predictions.sort_values(["score", "image_id"], ascending=[False, True], kind="stable")
    ranked = ranked[ranked.groupby(["image_id", "class"]).cumcount() < detection_cap(truth)].reset_index(drop=True)
    matched = np.full((len(IOU_THRESHOLDS), len(ranked)), UNMATCHED)
    true_boxes, predicted_boxes = corners(truth), corners(ranked)
    counts, crowd = truth["counts"].to_numpy(bool), truth["crowd"].to_numpy(bool)
    predicted_in = ranked.groupby(["image_id", "class"]).indices
    for cell, positions in truth.groupby(["image_id", "class"]).indices.items():
        if cell in predicted_in:
            ours, theirs = np.asarray(predicted_in[cell]), np.asarray(positions)
            ious = overlaps(predicted_boxes[ours], true_boxes[theirs], crowd[theirs])
            matched[:, ours] = np.append(theirs, UNMATCHED)[_take_turns(ious, counts[theirs], crowd[theirs])]
    return Matches(truth, ranked, matched)


def _take_turns(ious: Floats, counts: NDArray[np.bool_], crowd: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Each prediction in turn takes the free box that it overlaps most, preferring those that count."""
    choices = np.full((len(IOU_THRESHOLDS), len(ious)), UNMATCHED)
    taken = np.zeros((len(IOU_THRESHOLDS), len(counts)), bool)
    for turn in np.flatnonzero(ious.max(axis=1) >= IOU_THRESHOLDS[0]):
        preference = np.lexsort((ious[turn], counts))[::-1]
        within_reach = ((ious[turn] >= IOU_THRESHOLDS[:, None]) & ~taken)[:, preference]
        levels = np.flatnonzero(within_reach.any(axis=1))
        choices[levels, turn] = chosen = preference[within_reach[levels].argmax(axis=1)]
        taken[levels, chosen] = ~crowd[chosen]
    return choices
