"""Precision, recall and average precision, all from the one match table.

Everything is computed with a weight for each image. Ones give the plain scores, and zeros and ones those of a slice, or
those without some groups.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from leafdata.core.boxes import Floats
from leafdata.core.parallel import in_threads
from leafdata.metrics.matching import Flags, Integers, Matches

METRICS = ["precision", "recall", "map50", "map50_95"]
MEAN = "all"
RECALL_POINTS = np.linspace(0, 1, 101)
THRESHOLD_WITHOUT_EVIDENCE = 0.25
NEXT_TO_NOTHING = 0.05  # in mAP50
PLATEAU = 0.2  # the share by which F1 may fall short of its highest, and still count as its top

_NUMBERS_AT_ONCE, _MOST_CANDIDATES = 2**17, 10_000


class Weights(NamedTuple):
    """`unit_of` is each image's unit, both numbered from 0. `counts` is (draws, units): how often each counts."""

    unit_of: Integers
    counts: Integers


def class_scores(matches: Matches, classes: Sequence[str], threshold: float) -> pd.DataFrame:
    """A row for each class and then their mean, with `class`, `boxes` and the four metrics.

    Precision and recall are at IoU 0.5 and the confidence `threshold`. A class without truth is undefined (NaN).
    """
    return score_table(Tally.of(matches, classes, threshold).scores()[0], true_boxes(matches), classes)


def score_table(scores: Floats, counted: pd.Series[int], classes: Sequence[str]) -> pd.DataFrame:
    boxes = counted.reindex(list(classes), fill_value=0).tolist()
    table = pd.DataFrame([*scores, defined_mean(scores, 0)], columns=METRICS)
    table.insert(0, "boxes", [*boxes, sum(boxes)])
    table.insert(0, "class", [*(f"{name} (class)" if name == MEAN else name for name in classes), MEAN])
    return table


def mean_average_precisions(matches: Matches) -> dict[str, float]:
    mean = class_scores(matches, list(true_boxes(matches).index), 1).iloc[-1]
    return {name: float(mean[name]) for name in ("map50", "map50_95")}


def true_boxes(matches: Matches) -> pd.Series[int]:
    """How many count, for each class that has any."""
    counted: pd.Series[int] = matches.truth.loc[matches.truth["counts"], "class"].value_counts()
    return counted[counted > 0]


def defined_mean(values: Floats, axis: int) -> Floats:
    """The mean of those that are not NaN, or NaN."""
    defined = np.isfinite(values).sum(axis)
    mean: Floats = np.nansum(values, axis) / np.where(defined, defined, np.nan)
    return mean


def positions_by_class(boxes: pd.DataFrame, classes: Sequence[str]) -> list[Integers]:
    positions = boxes.groupby("class", sort=False).indices
    return [np.asarray(positions.get(name, []), np.int64) for name in classes]


@dataclass(frozen=True)
class Tally:
    """All of a match table that scores need: each true box that counts, and each prediction in order of falling score.

    Images and classes are given by number. `standing` is a prediction's rank in its job, over that job's true boxes.
    """

    classes: int
    true_image: Integers
    true_class: Integers
    image: Integers
    kind: Integers
    hits: Flags
    false: Flags
    confident: Flags
    standing: Floats

    @classmethod
    def of(cls, matches: Matches, classes: Sequence[str], threshold: float, images: pd.Index | None = None) -> Self:
        """`images` numbers them, which only weights need."""

        def numbered(boxes: pd.DataFrame) -> tuple[Integers, Integers]:
            owners = (
                np.zeros(len(boxes), np.int64) if images is None else images.get_indexer(pd.Index(boxes["image_id"]))
            )
            return owners, pd.Index(classes).get_indexer(pd.Index(boxes["class"]))

        truth, said = numbered(matches.truth[matches.truth["counts"]]), numbered(matches.predictions)
        standing = (np.arange(len(matches.predictions)) + 0.5) / max(len(truth[0]), 1)
        return cls(len(classes), *truth, *said, matches.hits, matches.false, matches.confident(threshold), standing)

    @classmethod
    def pooled(cls, tallies: Sequence[Self]) -> Self:
        """The jobs of all folds as one. Each model scores on a scale of its own, so they are merged by `standing`."""
        arrays = (np.concatenate([getattr(each, name) for each in tallies], -1) for name in list(vars(tallies[0]))[1:])
        joined = cls(tallies[0].classes, *arrays)
        return joined._taking(np.argsort(joined.standing, kind="stable"))

    def within(self, images: Flags) -> Self:
        truth = images[self.true_image]
        own = self._taking(np.flatnonzero(images[self.image]))
        return replace(own, true_image=self.true_image[truth], true_class=self.true_class[truth])

    def _taking(self, predictions: Integers) -> Self:
        names = "image", "kind", "hits", "false", "confident", "standing"
        return replace(self, **{name: getattr(self, name).take(predictions, -1) for name in names})

    def scores(self, weights: Weights | None = None) -> Floats:
        """(draws, classes, metrics)"""
        unit_of, counts = weights or Weights(np.zeros(1, np.int64), np.ones((1, 1), np.int64))
        true_units, units = (unit_of.take(images, mode="clip") for images in (self.true_image, self.image))
        by_class = np.argsort(self.kind.astype(np.int16 if self.classes < 2**15 else np.int64), kind="stable")
        starts = np.searchsorted(self.kind[by_class], np.arange(self.classes + 1))

        def total(of_boxes: Integers) -> Integers:
            return counts @ np.bincount(of_boxes, minlength=counts.shape[1])

        def of_class(number: int) -> Floats:
            own, boxes = by_class[starts[number] : starts[number + 1]], total(true_units[self.true_class == number])
            if not boxes.any():
                return np.full((len(counts), len(METRICS)), np.nan)
            found, wrong = (
                total(units[own[each[0].take(own) & self.confident[own]]]) for each in (self.hits, self.false)
            )
            by_iou = precision_curves(self.hits.take(own, 1), self.false.take(own, 1), units[own], counts, boxes).mean(
                2
            )
            scores = [found / (found + wrong).clip(1), found / boxes.clip(1), by_iou[0], by_iou.mean(0)]
            return np.where(boxes > 0, scores, np.nan).T

        numbers, much = range(self.classes), len(counts) > 1 and len(counts) * len(units) > 8 * _NUMBERS_AT_ONCE
        found = list(in_threads(of_class, numbers) if much else map(of_class, numbers))
        return np.reshape(found, (self.classes, len(counts), len(METRICS))).swapaxes(0, 1)


def plain_curves(hits: Flags, false: Flags, boxes: int) -> Floats:
    """`precision_curves` where every image counts once: (thresholds, recall points)."""
    return precision_curves(
        hits, false, np.zeros(hits.shape[1], np.int64), np.ones((1, 1), np.int64), np.array([boxes])
    )[:, 0]


def precision_curves(hits: Flags, false: Flags, units: Integers, counts: Integers, boxes: Integers) -> Floats:
    """COCO's precision at each recall point, for one class: (thresholds, draws, recall points).

    `hits` and `false` are (thresholds, predictions) in order of falling score, and `boxes` is each draw's truth.
    """
    curves = np.zeros((len(hits), len(counts), len(RECALL_POINTS)))
    always_false = false.all(0)
    rows = np.flatnonzero((hits | false).any(0) & ~always_false)  # few, and precision rises only at one of these
    if not len(rows):
        return curves
    false_above = _summed_above(rows, np.flatnonzero(always_false), units, counts)
    hits, ignored, needed = hits[:, rows], ~(hits | false)[:, rows], _hits_needed(boxes)
    step = max(1, _NUMBERS_AT_ONCE // len(rows))
    for draws in (slice(start, start + step) for start in range(0, len(counts), step)):
        weight = counts[draws].take(units[rows], 1)
        said = false_above[draws] + weight.cumsum(1)
        for level, (hit, spared) in enumerate(zip(hits, ignored, strict=True)):
            judged = said - (weight * spared).cumsum(1) if spared.any() else said
            found = weight.compress(hit, 1).cumsum(1)
            curves[level, draws] = _best_from(found / judged.compress(hit, 1).clip(1), found, needed[draws])
    return curves


def _summed_above(rows: Integers, others: Integers, units: Integers, counts: Integers) -> Integers:
    """(draws, rows): the weight of the `others` that rank above each row."""
    stretch = np.searchsorted(rows, others)
    if counts.shape[1] == 1:
        return np.outer(counts, np.bincount(stretch, minlength=len(rows))[: len(rows)].cumsum())
    from scipy.sparse import csr_array

    members = csr_array((np.ones(len(others), np.int64), (stretch, units[others])), (len(rows) + 1, counts.shape[1]))
    return np.asarray(members @ counts.T, np.int64).T[:, :-1].cumsum(1)


def _hits_needed(boxes: Integers) -> Integers:
    """(draws, recall points): the fewest hits whose recall, as floats compare, reaches each point."""
    total = boxes.clip(1)[:, None]
    needed = np.ceil(RECALL_POINTS * total)
    return np.asarray(needed - ((needed - 1) / total >= RECALL_POINTS) + (needed / total < RECALL_POINTS), np.int64)


def _best_from(precision: Floats, found: Integers, needed: Integers) -> Floats:
    """In each draw, the best precision from the first hit that reaches each number; zero if none does."""
    draw = np.arange(len(found))[:, None]
    envelope = np.zeros((len(found), found.shape[1] + 1))
    np.maximum.accumulate(precision[:, ::-1], 1, out=envelope[:, -2::-1])
    apart = draw * (needed.max() + 1)  # so that one search serves all the draws
    return np.asarray(envelope.take(np.searchsorted((found + apart).ravel(), needed + apart) + draw))


def best_threshold(matches: Matches, plateau: float = PLATEAU) -> float:
    """The middle of the confidences at which the classes' mean F1 at IoU 0.5 is at its top. Give it the val part.

    F1 is so flat there that the place of its very highest is mostly chance.
    """
    scores: Floats = matches.predictions["score"].to_numpy()
    hits, false, boxes = matches.hits[0], matches.false[0], true_boxes(matches)
    if not hits.any():
        return THRESHOLD_WITHOUT_EVIDENCE
    candidates = np.union1d(scores[hits], scores[:: len(scores) // _MOST_CANDIDATES + 1])[::-1]
    total_f1 = np.zeros(len(candidates))
    for own, number in zip(positions_by_class(matches.predictions, list(boxes.index)), boxes, strict=True):
        found, wrong = (np.searchsorted(-scores[own[kind[own]]], -candidates, side="right") for kind in (hits, false))
        total_f1 += 2 * found / (found + wrong + number)
    # For a model that hardly errs, so wide a top would take in thresholds at which it is plainly worse.
    share = plateau * np.clip(10 * (1 - total_f1.max() / len(boxes)), 0.5, 1)
    peak, below = total_f1.argmax(), np.flatnonzero(total_f1 <= (1 - share) * total_f1.max())
    highest = candidates[below[below < peak].max(initial=-1) + 1]
    lowest = candidates[below[below > peak].min(initial=len(candidates)) - 1]
    return float(highest + scores[scores < lowest].max(initial=0)) / 2  # all down to the next score do as well
