"""`leafdata score`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from leafdata.core.errors import LeafdataError, UsageError
from leafdata.core.text import check_encoding
from leafdata.core.words import counted, listed
from leafdata.formats.read.ground_truth import read_truth
from leafdata.formats.read.predictions import read_predictions
from leafdata.metrics import references
from leafdata.metrics.average_precision import (
    METRICS,
    NEXT_TO_NOTHING,
    THRESHOLD_WITHOUT_EVIDENCE,
    Tally,
    class_scores,
)
from leafdata.metrics.matching import SIZES, Matches, match

type Protocol = Literal["coco", "ultralytics"]


@dataclass(frozen=True)
class ScoreResult:
    """The scores of predictions made elsewhere. The first four are means over the classes that have true boxes.

    Attributes:
        classes: `class`, `boxes`, `precision`, `recall`, `map50` and `map50_95`; NaN for a class without boxes.
        sizes: The same for small, medium and large boxes, as COCO sorts them.
        ultralytics: The classes and their mean as that tool computes them, if that was asked for.
        verified: The largest gap to pycocotools, if that was asked for.
        other: The scores of a second set of predictions.
        comparison: For each `metric`, the `first` and the `second` set's score and their `difference`, each with a 95%
            interval that covers the choice of photos, and its `p`.
        verdict: That comparison in words.
    """

    map50: float
    map50_95: float
    precision: float
    recall: float
    confidence: float
    images: int
    predictions: int
    classes: pd.DataFrame
    sizes: pd.DataFrame
    ultralytics: pd.DataFrame | None
    verified: float | None
    notes: list[str]
    other: ScoreResult | None = None
    comparison: pd.DataFrame | None = None
    verdict: str | None = None


def score(
    truth: str | PathLike[str],
    predictions: str | PathLike[str],
    other: str | PathLike[str] | None = None,
    *,
    confidence: float = THRESHOLD_WITHOUT_EVIDENCE,
    classes: str | Sequence[str] | None = None,
    cap: int | None = None,
    protocol: Protocol = "coco",
    verify: bool = False,
    encoding: str | None = None,
) -> ScoreResult:
    """Score predictions made elsewhere, or compare two sets. It needs no workspace.

    Args:
        truth: A COCO file, or a folder of photos and labels in any format that `ingest` reads.
        predictions: A file or a folder in any format that `ingest` reads, with a score for each box, or COCO results.
        other: A second set, to compare with the first.
        confidence: The lowest score that counts for precision and recall. AP uses every box.
        classes: The model's class names in order of id. They name the truth's ids too, if it has no list.
        cap: The most boxes that count for an image and class; by default 300, or more where the truth is denser.
        protocol: `ultralytics` adds the figures as that tool computes them.
        verify: Score again with pycocotools, and fail if it disagrees.
    """
    check_encoding(encoding)
    check_protocol(protocol)
    if not math.isfinite(confidence) or (cap is not None and cap < 1):
        raise UsageError("--confidence is a score, and --cap a number of boxes from 1.")
    order = [name.strip() for name in classes.split(",")] if isinstance(classes, str) else classes
    boxes, ids, names = read_truth(Path(truth), order, encoding)
    if (boxes["difficult"] | boxes["crowd"]).all():
        raise LeafdataError(f"{truth} has no boxes to score against.")

    def scored(path: str | PathLike[str]) -> tuple[Matches, ScoreResult]:
        said = read_predictions(Path(path), ids, encoding)
        table = class_scores(matches := match(boxes, said, cap), names, confidence)
        sizes = {size: class_scores(matches.of_size(size), names, confidence).iloc[-1, 1:] for size in SIZES}
        means: dict[str, Any] = {metric: float(table[metric].iloc[-1]) for metric in METRICS}
        return matches, ScoreResult(
            **means,
            confidence=confidence,
            images=len(ids.images),
            predictions=len(said),
            classes=table.iloc[:-1],
            sizes=pd.DataFrame(sizes).T.infer_objects().reset_index(names="size"),
            ultralytics=references.ultralytics_scores(matches, names) if protocol == "ultralytics" else None,
            verified=references.verify(boxes, said, matches, names) if verify else None,
            notes=list(_notes(said, table)),
        )

    first, result = scored(predictions)
    if other is None:
        return result
    from leafdata.api._two_files import compared

    second, of_other = scored(other)
    tallies = [Tally.of(each, names, confidence, ids.images.index) for each in (first, second)]
    comparison, told, note = compared(ids.images["file_name"], tallies, [str(predictions), str(other)])
    return replace(result, other=of_other, comparison=comparison, verdict=told, notes=[*result.notes, note])


def _notes(said: pd.DataFrame, table: pd.DataFrame) -> Iterator[str]:
    if len(strays := said[~said["class"].isin(table.loc[table["boxes"] > 0, "class"])]):
        classes = listed(strays["class"].unique(), 10)
        yield f"Not scored: {counted(len(strays), 'prediction')} of {classes}, of which the truth has no box."
    if len(said) and table["map50"].iloc[-1] < NEXT_TO_NOTHING:
        yield "mAP50 is near zero. Check the class ids, and that COCO boxes are x, y, width and height in pixels."


def check_protocol(protocol: str) -> None:
    if protocol not in ("coco", "ultralytics"):
        raise UsageError(f"--protocol {protocol} is not known. There are coco and ultralytics.")
