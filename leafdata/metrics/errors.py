"""Names each error at IoU 0.5, as TIDE (Bolya and others, 2020) does, and finds what mending each kind gains."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from leafdata.core.boxes import CORNERS, Floats
from leafdata.metrics.average_precision import plain_curves, positions_by_class, true_boxes
from leafdata.metrics.matching import IOU_THRESHOLDS, LEAST_OVERLAP, UNMATCHED, Flags, Integers, Matches, Pairs

MISSED, WRONG_CLASS, POORLY_PLACED, BOTH, DUPLICATE, BACKGROUND = KINDS = (
    "missed", "wrong class", "poorly placed", "both", "duplicate", "background",
)  # fmt: skip
NO_ERROR = -1


@dataclass(frozen=True)
class Diagnosis:
    """For each prediction, its `kind` as a position in `KINDS` and the true box that it is `about`; or -1."""

    matches: Matches
    kind: Integers
    about: Integers

    def is_a(self, *kinds: str) -> Flags:
        return np.isin(self.kind, [KINDS.index(kind) for kind in kinds])

    def claims(self, threshold: float, kinds: Sequence[str] = (WRONG_CLASS, POORLY_PLACED)) -> Integers:
        """For each box not found, the surest prediction of these kinds, which would find it if mended."""
        near = np.flatnonzero(self.is_a(*kinds) & self.matches.confident(threshold))
        near = near[~self.matches.found(threshold)[self.about[near]]]
        return near[np.unique(self.about[near], return_index=True)[1]]

    def missed(self, threshold: float) -> Flags:
        """The true boxes that no prediction of this confidence found or came near."""
        missed: Flags = self.matches.truth["counts"].to_numpy(bool) & ~self.matches.found(threshold)
        missed[self.about[self.claims(threshold)]] = False
        return missed


def closest(pairs: Pairs, predictions: int) -> tuple[Integers, Floats]:
    """For each prediction, the true box of these pairs that it overlaps most, and their IoU."""
    truth, iou = np.full(predictions, UNMATCHED), np.zeros(predictions)
    np.maximum.at(iou, pairs.prediction, pairs.iou)
    best = pairs.where(pairs.iou == iou[pairs.prediction])
    prediction, first = np.unique(best.prediction, return_index=True)
    truth[prediction] = best.truth[first]
    return truth, iou


def diagnose(matches: Matches) -> Diagnosis:
    pairs, number = (
        matches.pairs.where(matches.truth["counts"].to_numpy(bool)[matches.pairs.truth]),
        len(matches.predictions),
    )
    (own, own_iou), (other, other_iou) = (
        closest(pairs.where(side), number) for side in (pairs.same_class, ~pairs.same_class)
    )
    rules = {  # the first that holds decides
        POORLY_PLACED: ((own_iou >= LEAST_OVERLAP) & (own_iou < IOU_THRESHOLDS[0]), own),
        WRONG_CLASS: (other_iou >= IOU_THRESHOLDS[0], other),
        DUPLICATE: (own_iou >= IOU_THRESHOLDS[0], own),
        BOTH: (other_iou > LEAST_OVERLAP, other),
    }
    conditions = [~matches.false[0], *(holds for holds, _ in rules.values())]
    kind = np.select(conditions, [NO_ERROR, *map(KINDS.index, rules)], KINDS.index(BACKGROUND))
    about = np.select(conditions, [matches.matched[0], *(boxes for _, boxes in rules.values())], UNMATCHED)
    return Diagnosis(matches, kind, about)


def error_table(diagnosis: Diagnosis, threshold: float) -> pd.DataFrame:
    """A row for each false box of this confidence and each missed one: the errors behind precision and recall.

    `class`, `size` and the corners are those of that box. `truth` is the position of the true box concerned, if any,
    and `true_class` its class.
    """
    matches, columns = diagnosis.matches, ["image_id", "class", *CORNERS, "size"]
    false = np.flatnonzero(matches.false[0] & matches.confident(threshold))
    missed = np.flatnonzero(diagnosis.missed(threshold))
    table = pd.concat([matches.predictions.iloc[false][[*columns, "score"]], matches.truth.iloc[missed][columns]])
    about = np.r_[diagnosis.about[false], missed]
    return table.reset_index(drop=True).assign(
        kind=[*np.array(KINDS)[diagnosis.kind[false]].tolist(), *[MISSED] * len(missed)],
        truth=about,
        true_class=np.append(matches.truth["class"].to_numpy(object), "")[about],
    )


def gains(diagnosis: Diagnosis) -> dict[str, float]:
    """The mAP50 that mending each kind alone would add. As in TIDE, boxes of every score are counted here."""
    matches, boxes = diagnosis.matches, true_boxes(diagnosis.matches)
    true_classes, classes = (
        boxes.index.get_indexer(pd.Index(table["class"])) for table in (matches.truth, matches.predictions)
    )
    claims = diagnosis.claims(-np.inf)

    def mended(kind: str | None) -> float:
        own, hits = classes.copy(), matches.hits[0].copy()
        wrong = diagnosis.is_a(*filter(None, [kind]))
        righted = claims[wrong[claims]]
        own[righted], hits[righted] = true_classes[diagnosis.about[righted]], True
        waived = true_classes[diagnosis.missed(-np.inf)] if kind == MISSED else np.zeros(0, np.int64)
        numbers, false = boxes.to_numpy() - np.bincount(waived, minlength=len(boxes)), matches.false[0] & ~wrong
        positions = positions_by_class(pd.DataFrame({"class": own}), range(len(boxes)))  # type: ignore[arg-type]
        return float(np.mean([
            plain_curves(hits[None, at], false[None, at], number).mean() if number else 1.0
            for at, number in zip(positions, numbers, strict=True)
        ] or np.nan))  # fmt: skip

    before = mended(None)
    return {kind: mended(kind) - before for kind in KINDS}


def confusion(diagnosis: Diagnosis, classes: Sequence[str], threshold: float) -> Integers:
    """True classes down and predicted ones across, each followed by "none".

    A row adds up to its class's boxes and a column to its confident predictions, so that the diagonal's shares of them
    are recall and precision.
    """
    matches, none = diagnosis.matches, len(classes)
    true_classes, said = (
        pd.Index(classes).get_indexer(pd.Index(table["class"])) for table in (matches.truth, matches.predictions)
    )
    paired = matches.hits[0] & matches.confident(threshold)
    paired[diagnosis.claims(threshold, [WRONG_CLASS])] = True
    unpaired = matches.truth["counts"].to_numpy(bool).copy()
    unpaired[diagnosis.about[paired]] = False
    table = np.zeros((none + 1, none + 1), np.int64)
    np.add.at(table, (true_classes[diagnosis.about[paired]], said[paired]), 1)
    np.add.at(table, (true_classes[unpaired], none), 1)
    np.add.at(table, (none, said[matches.false[0] & matches.confident(threshold) & ~paired]), 1)
    return table
