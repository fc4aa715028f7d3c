"""Precision, recall and average precision, all from the one match table.

Everything is computed with a weight for each image. Ones give the plain scores, zeros and ones a slice, and the counts
of a resample its scores.
"""

from collections.abc import Sequence
from typing import NamedTuple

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

_NUMBERS_AT_ONCE = 2**17


class Weights(NamedTuple):
    """`unit_of` numbers each image's unit, from 0. `counts` is (draws, units): how often each counts in each draw."""

    unit_of: pd.Series[int]
    counts: Integers


def class_scores(matches: Matches, classes: Sequence[str], threshold: float) -> pd.DataFrame:
    """A row for each class and then their mean, with `class`, `boxes` and the four metrics.

    Precision and recall are at IoU 0.5 and the confidence `threshold`. A class without truth is undefined (NaN).
    """
    return score_table(weighted_scores(matches, classes, threshold)[0], true_boxes(matches), classes)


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


def weighted_scores(
    matches: Matches, classes: Sequence[str], threshold: float, weights: Weights | None = None
) -> Floats:
    """(draws, classes, metrics)"""
    truth = matches.truth[matches.truth["counts"]]
    true_units, units, counts = _in_units(truth, matches.predictions, weights)
    hits, false, confident = matches.hits, matches.false, matches.confident(threshold)

    def total(of_boxes: Integers) -> Integers:
        return counts @ np.bincount(of_boxes, minlength=counts.shape[1])

    def of_class(positions: tuple[Integers, Integers]) -> Floats:
        own, boxes = positions[0], total(true_units[positions[1]])
        found, wrong = (total(units[own[kind[0].take(own) & confident[own]]]) for kind in (hits, false))
        by_iou = precision_curves(hits.take(own, 1), false.take(own, 1), units[own], counts, boxes).mean(2)
        scores = [found / (found + wrong).clip(1), found / boxes.clip(1), by_iou[0], by_iou.mean(0)]
        return np.where(boxes > 0, scores, np.nan).T

    positions = zip(positions_by_class(matches.predictions, classes), positions_by_class(truth, classes), strict=True)
    by_class = list(in_threads(of_class, list(positions)) if len(counts) > 1 else map(of_class, positions))
    return np.reshape(by_class, (len(classes), len(counts), len(METRICS))).swapaxes(0, 1)


def _in_units(
    truth: pd.DataFrame, predictions: pd.DataFrame, weights: Weights | None
) -> tuple[Integers, Integers, Integers]:
    """The unit of each true box and of each prediction, and the counts. Units without either are left out."""
    if not weights:
        return np.zeros(len(truth), np.int64), np.zeros(len(predictions), np.int64), np.ones((1, 1), np.int64)
    owners = [table["image_id"].map(weights.unit_of).to_numpy(np.int64) for table in (truth, predictions)]
    units, present = pd.factorize(np.concatenate(owners))
    return units[: len(truth)], units[len(truth) :], weights.counts.take(present, 1).astype(np.int64)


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


def best_threshold(matches: Matches) -> float:
    """The confidence at which the classes' mean F1 at IoU 0.5 is highest. Give it the val part, never the test."""
    scores: Floats = matches.predictions["score"].to_numpy()
    hits, false, boxes = matches.hits[0], matches.false[0], true_boxes(matches)
    candidates = np.unique(scores[hits])[::-1]
    if not len(candidates):
        return THRESHOLD_WITHOUT_EVIDENCE
    total_f1 = np.zeros(len(candidates))
    for own, number in zip(positions_by_class(matches.predictions, list(boxes.index)), boxes, strict=True):
        found, wrong = (np.searchsorted(-scores[own[kind[own]]], -candidates, side="right") for kind in (hits, false))
        total_f1 += 2 * found / (found + wrong + number)
    # Every threshold down to the next score does as well on val. The middle of that range is the safest on new photos.
    best = candidates[total_f1.argmax()]
    return float(best + scores[scores < best].max(initial=0)) / 2
