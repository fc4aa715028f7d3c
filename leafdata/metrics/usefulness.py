"""How much a model would learn from a label for a photo: its doubt, and the disagreement between the folds' models."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from leafdata.core.boxes import Floats, box_iou

_DOUBTS = 3  # of a photo's boxes count, so that a dense photo does not lead for its density alone
_SAME_PLACE = 0.5


def doubt(boxes: Floats, threshold: float) -> float:
    """From 0 to 1: the entropy of its least certain boxes, where a score at the threshold is an even chance."""
    scores, threshold = boxes[:, 4].clip(1e-6, 1 - 1e-6), float(np.clip(threshold, 1e-3, 1 - 1e-3))
    odds = scores / (1 - scores) * (1 - threshold) / threshold
    chances = np.array([odds, np.ones_like(odds)]) / (1 + odds)
    return float(np.sort(-(chances * np.log2(chances)).sum(0))[-_DOUBTS:].sum() / _DOUBTS)


def disagreement(kept: Sequence[Floats]) -> float:
    """From 0 to 1: the share of two models' confident boxes that the other lacks, over all pairs of models."""

    def unshared(one: Floats, other: Floats) -> float:
        same = (box_iou(one[:, :4], other[:, :4]) >= _SAME_PLACE) & (one[:, 5, None] == other[:, 5])
        return float((~same.any(1)).sum() + (~same.any(0)).sum()) / max(1, len(one) + len(other))

    return float(np.mean([unshared(*pair) for pair in combinations(kept, 2)])) if kept[1:] else np.nan


def in_order(photos: pd.DataFrame) -> pd.DataFrame:
    """By the mean of `doubt` and `disagreement`. Each `group` gives its best photo before any gives a second."""
    ranked = photos.iloc[np.argsort(-photos[["doubt", "disagreement"]].mean(axis="columns").to_numpy(), kind="stable")]
    ranked = ranked.iloc[np.argsort(ranked.groupby("group").cumcount().to_numpy(), kind="stable")]
    return ranked.assign(rank=range(1, len(ranked) + 1))
