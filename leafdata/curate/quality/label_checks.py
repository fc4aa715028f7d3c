"""Finds labels that would mislead a detector, or whoever reads its scores."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from leafdata.core.boxes import areas, box_iou, corners
from leafdata.core.dataset import Dataset
from leafdata.core.findings import found
from leafdata.core.words import counted
from leafdata.curate.selection import LESION_SHARE, photo_shares

_SAME_PLACE = 0.9  # IoU
_SLIVER_ASPECT, _SLIVER_PIXELS = 15, 2
_LEAST_PIXELS = 4  # at the training size: half of the finest stride that the detectors have
_FINEST_STRIDE, _EASY_PIXELS = 8, 20
_RARE_PHOTOS = 10
_SCALE_GAP = 5
_AT_ONCE = 500


def box_findings(dataset: Dataset, imgsz: int) -> Iterator[pd.DataFrame]:
    images, boxes = dataset.images, dataset.boxes.reset_index(drop=True)
    yield _repeated(boxes)
    sides = np.c_[boxes["x2"] - boxes["x1"], boxes["y2"] - boxes["y1"]]
    short, long = sides.min(axis=1), sides.max(axis=1)
    sliver = (long > _SLIVER_ASPECT * short) | ((short < _SLIVER_PIXELS) & (long > 3 * short))
    yield found("sliver", boxes[sliver], [f"{w:.3g} x {h:.3g} px" for w, h in sides[sliver]], (long / short)[sliver])
    trained = short * imgsz / boxes["image_id"].map(images[["width", "height"]].max(axis="columns")).to_numpy()
    small = (trained < _LEAST_PIXELS) & ~sliver
    yield found("small-box", boxes[small], [f"{side:.1f} px at {imgsz}" for side in trained[small]], -trained[small])


def advice_on_small_boxes(dataset: Dataset, imgsz: int) -> str:
    """What to train with, if a quarter of the boxes would be smaller than the finest cell of a usual detector."""
    boxes = dataset.boxes[~dataset.boxes["derived"]]
    longest = boxes["image_id"].map(dataset.images[["width", "height"]].max(axis="columns")).to_numpy(float)
    sides = np.sqrt(areas(corners(boxes)))
    if not len(boxes) or (small := sides * imgsz / longest < _FINEST_STRIDE).mean() < 0.25:
        return ""
    side, photo = float(np.median(sides[small])), float(np.median(longest[small]))
    tile = max(imgsz, round(imgsz * side / _EASY_PIXELS / 32) * 32)
    found = f"{small.mean():.0%} of the boxes would be under {_FINEST_STRIDE} px when trained at {imgsz} px."
    if photo < 1.5 * tile:
        return f"{found} The photos are too small for tiles to help. Try a finer head: -m yolov8n -m yolov8n+p2"
    return (
        f"{found} On tiles of {tile} px, a typical one of them has {side * imgsz / tile:.0f} px. "
        f"Compare: -m yolov8n -m yolov8n+tiles@{tile}"
    )


def _repeated(boxes: pd.DataFrame) -> pd.DataFrame:
    places, pairs = corners(boxes), dict[int, int]()
    for positions in map(np.asarray, boxes.groupby("image_id").indices.values()):
        for start in range(1, len(positions), _AT_ONCE):
            later = positions[start : start + _AT_ONCE]
            same = (box_iou(places[later], places[positions]) > _SAME_PLACE) & (later[:, None] > positions)
            pairs |= {int(later[row]): int(positions[column]) for row, column in np.argwhere(same)}
    repeats, others = boxes.iloc[list(pairs)], boxes["class"].iloc[list(pairs.values())].to_numpy()
    differ = repeats["class"].to_numpy() != others
    details = [f"also boxed as {other}" if two else "boxed twice" for other, two in zip(others, differ, strict=True)]
    return found("repeated-box", repeats, details, differ)


def class_findings(dataset: Dataset) -> Iterator[pd.DataFrame]:
    """A row for each class and each image that has it."""
    boxes = dataset.boxes.assign(
        source=dataset.boxes["image_id"].map(dataset.images["source"]),
        photo=dataset.boxes["image_id"].map(dataset.images["photo"]),
        share=photo_shares(dataset.images, dataset.boxes),
    )
    several_sources = boxes["source"].nunique() > 1
    for _, own in boxes.groupby("class"):
        once = own.drop_duplicates("image_id")
        if (photos := own["photo"].nunique()) < _RARE_PHOTOS:
            yield found("rare-class", once, f"in {counted(photos, 'photo')}", -photos)
        typical = own.groupby("source")["share"].median().sort_values()
        if several_sources and len(typical) == 1:
            yield found("single-source", once, f"only in {typical.index[0]}", photos)
        whole = typical[(typical >= LESION_SHARE) & (typical > _SCALE_GAP * typical.iloc[0])]
        if typical.iloc[0] < LESION_SHARE and len(whole):
            detail = f"a box covers {whole.iloc[-1]:.0%} of a photo in {whole.index[-1]}, {typical.iloc[0]:.1%} in "
            yield found("mixed-scale", once[once["source"].isin(whole.index)], f"{detail}{typical.index[0]}", photos)
