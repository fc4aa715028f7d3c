"""The one match table: which prediction found which true box, at each IoU threshold, as COCO decides it."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leafdata.core.boxes import Floats, areas, corners

type Integers = NDArray[np.int64]
type Flags = NDArray[np.bool_]

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
LEAST_OVERLAP = 0.1  # below it, two boxes have nothing to do with each other
LEAST_CAP = 300
UNMATCHED = -1
SIZES = {"small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, 1e10)}

_PAIRS_AT_ONCE = 2**18


class Pairs(NamedTuple):
    """Each prediction with each true box of its image that it overlaps, whatever their classes. Both by position."""

    prediction: Integers
    truth: Integers
    iou: Floats
    same_class: Flags

    @property
    def matchable(self) -> Flags:
        return np.where(self.same_class, self.iou >= IOU_THRESHOLDS[0], False)

    def where(self, keep: Flags | Integers | slice) -> Pairs:
        return Pairs(self.prediction[keep], self.truth[keep], self.iou[keep], self.same_class[keep])


@dataclass(frozen=True)
class Matches:
    """Predictions matched to the truth.

    Attributes:
        truth: The true boxes, with `counts` false for those that are difficult or a crowd.
        predictions: In order of falling score, at most the cap for each image and class. `counts` is false for those
            that are not held against the model if they match nothing.
    """

    truth: pd.DataFrame
    predictions: pd.DataFrame
    pairs: Pairs
    cap: int

    @cached_property
    def matched(self) -> NDArray[np.int32]:
        """(thresholds, predictions): the position in `truth` that each took, or `UNMATCHED`."""
        return _take_turns(self)

    @cached_property
    def hits(self) -> Flags:
        """Predictions that took a box which counts. One that took any other is neither a hit nor false."""
        return np.append(self.truth["counts"].to_numpy(bool), False)[self.matched]

    @cached_property
    def false(self) -> Flags:
        return np.where(self.predictions["counts"], self.matched == UNMATCHED, False)

    def confident(self, threshold: float) -> Flags:
        return self.predictions["score"].to_numpy() >= threshold

    def found(self, threshold: float) -> Flags:
        """The true boxes that a prediction of this confidence took at IoU 0.5."""
        return np.isin(np.arange(len(self.truth)), self.matched[0, self.confident(threshold)])

    def of_size(self, name: str) -> Matches:
        """For scores alone: matched anew, with only the boxes of one of `SIZES` counting."""
        truth, predictions = (
            table.assign(counts=table["counts"] & table["size"].between(*SIZES[name]))
            for table in (self.truth, self.predictions)
        )
        pairs = self.pairs.where(self.pairs.matchable)
        relevant = predictions["counts"].to_numpy(bool, copy=True)  # the rest can be neither hits nor false
        relevant[pairs.prediction] = True
        pairs = pairs._replace(prediction=(relevant.cumsum() - 1)[pairs.prediction])
        return Matches(truth, predictions[relevant], pairs, self.cap)


def detection_cap(truth: pd.DataFrame) -> int:
    """How many boxes an image may have: 300, or more where the truth is denser."""
    return max([LEAST_CAP, *truth["image_id"].value_counts().head(1)])


def match(truth: pd.DataFrame, predictions: pd.DataFrame, cap: int | None = None) -> Matches:
    """Both tables have `image_id`, `class` and corners; the truth `difficult` and `crowd`, the predictions `score`.

    Either may have `width` and `height` as a file gave them, which corners would round, and a `size` for `SIZES`.
    """
    cap = cap or detection_cap(truth)
    truth = _measured(truth).assign(counts=~(truth["difficult"] | truth["crowd"])).reset_index(drop=True)
    (true_images, images), (true_classes, classes) = (
        _codes(truth[key], predictions[key]) for key in ("image_id", "class")
    )
    # Tied scores fall in order of image, then as given, like pycocotools'.
    order = np.lexsort((images, -predictions["score"].to_numpy(np.float64)))
    if np.bincount(images).max(initial=0) > cap:
        order = order[_turns((images * (classes.max() + 1) + classes)[order]) < cap]
    ranked = _measured(predictions).iloc[order].assign(counts=True).reset_index(drop=True)
    prediction, true_box, iou = _overlapping(truth, true_images, ranked, images[order])
    return Matches(
        truth, ranked, Pairs(prediction, true_box, iou, classes[order][prediction] == true_classes[true_box]), cap
    )


def _measured(boxes: pd.DataFrame) -> pd.DataFrame:
    area = boxes["width"] * boxes["height"] if "width" in boxes else areas(corners(boxes))
    return boxes.assign(area=area, size=boxes.get("size", area))


def _codes(first: pd.Series, second: pd.Series) -> tuple[Integers, Integers]:
    """Numbers for the values of two columns, in the values' order."""
    codes = pd.factorize(pd.concat([first, second]) if len(second) else first, sort=True)[0].astype(np.int64)
    return codes[: len(first)], codes[len(first) :]


def _turns(cells: Integers) -> Integers:
    """For each item, how many before it are in its cell."""
    return pd.Series(cells).groupby(cells, sort=False).cumcount().to_numpy().astype(np.int64)


def _overlapping(
    truth: pd.DataFrame, true_images: Integers, predictions: pd.DataFrame, images: Integers
) -> tuple[Integers, Integers, Floats]:
    by_image = np.argsort(true_images, kind="stable")
    per_image = np.bincount(true_images, minlength=images.max(initial=0) + 1)
    counts, firsts = per_image[images], (per_image.cumsum() - per_image)[images]
    own, true = (np.ascontiguousarray(corners(table).T) for table in (predictions, truth))
    own_area, true_area = (table["area"].to_numpy(np.float64) for table in (predictions, truth))
    crowd, pieces = truth["crowd"].to_numpy(bool), []
    cuts = np.searchsorted(counts.cumsum(), np.arange(_PAIRS_AT_ONCE, counts.sum(), _PAIRS_AT_ONCE))
    for start, stop in pairwise([0, *cuts, len(images)]):
        some = counts[start:stop]
        left = np.arange(start, stop).repeat(some)
        right = by_image[np.arange(len(left)) + (firsts[start:stop] - some.cumsum() + some).repeat(some)]
        shared = np.ones(len(left))
        for low, high in ((0, 2), (1, 3)):
            side = np.minimum(own[high][left], true[high][right]) - np.maximum(own[low][left], true[low][right])
            meet = np.flatnonzero(side > 0)
            left, right, shared = left[meet], right[meet], shared[meet] * side[meet]
        iou = shared / np.where(crowd[right], own_area[left], own_area[left] + true_area[right] - shared)
        pieces.append([each[iou >= LEAST_OVERLAP] for each in (left, right, iou)])
    left, right, iou = map(np.concatenate, zip(*pieces, strict=True))
    return left, right, iou


def _take_turns(matches: Matches) -> NDArray[np.int32]:
    """Each prediction in turn takes the free box that it overlaps most, preferring those that count.

    Different images and classes do not compete, so all their first turns are taken at once, then all their second.
    """
    truth, pairs = matches.truth, matches.pairs.where(matches.pairs.matchable)
    counts, crowd = truth["counts"].to_numpy(bool), truth["crowd"].to_numpy(bool)
    _, first, again = np.unique(pairs.prediction, return_index=True, return_inverse=True)
    turns = _turns(truth.groupby(["image_id", "class"]).ngroup().to_numpy().astype(np.int64)[pairs.truth[first]])[again]
    pairs = pairs.where(np.lexsort((-pairs.truth, -pairs.iou, ~counts[pairs.truth], pairs.prediction, turns)))
    matched = np.full((len(IOU_THRESHOLDS), len(matches.predictions)), UNMATCHED, np.int32)
    taken = np.zeros((len(IOU_THRESHOLDS), len(truth)), bool)
    for start, stop in pairwise([0, *np.bincount(turns).cumsum()]):
        prediction, true_box, iou, _ = pairs.where(slice(start, stop))
        level, choice = np.nonzero((iou >= IOU_THRESHOLDS[:, None]) & ~taken[:, true_box])
        best = np.diff(level * len(matches.predictions) + prediction[choice], prepend=-1) != 0
        level, choice = level[best], choice[best]
        matched[level, prediction[choice]] = true_box[choice]
        taken[level, true_box[choice]] = ~crowd[true_box[choice]]
    return matched
