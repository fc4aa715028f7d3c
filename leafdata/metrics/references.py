"""The same boxes, scored by other tools' own code."""

import contextlib
import io
from collections.abc import Sequence

import numpy as np
import pandas as pd

from leafdata.core.boxes import Floats, corners
from leafdata.core.errors import LeafdataError
from leafdata.metrics.average_precision import METRICS, Tally, score_table, true_boxes
from leafdata.metrics.matching import Matches, match

TOLERANCE = 1e-9


def verify(truth: pd.DataFrame, predictions: pd.DataFrame, matches: Matches, classes: Sequence[str]) -> float:
    """The largest gap between our AP of a class and pycocotools', which is given the tables that `match` was."""
    ours = Tally.of(matches, classes, 1).scores()[0, :, 2:]
    gap = float(np.abs(np.nan_to_num(ours, nan=-1) - _by_pycocotools(truth, predictions, classes, matches.cap)).max())
    if not gap <= TOLERANCE:
        raise LeafdataError(f"pycocotools disagrees with leafdata's AP by {gap:.2g}. This is a fault in leafdata.")
    return gap


def _by_pycocotools(truth: pd.DataFrame, predictions: pd.DataFrame, classes: Sequence[str], cap: int) -> Floats:
    """(classes, 2): AP50 and AP50-95, or -1 for a class without truth."""
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    images = pd.Index(sorted({*truth["image_id"], *predictions["image_id"]}))

    def as_coco(table: pd.DataFrame, **more: object) -> COCO:
        low, high = np.hsplit(corners(table), 2)
        entries = {
            "id": np.arange(1, len(table) + 1),
            "image_id": images.get_indexer(pd.Index(table["image_id"])),
            "category_id": pd.Index(classes).get_indexer(pd.Index(table["class"])),
            "bbox": np.c_[low, table[["width", "height"]] if "width" in table else high - low].tolist(),
        }
        coco = COCO()
        coco.dataset = {
            "images": [{"id": number} for number in range(len(images))],
            "categories": [{"id": number} for number in range(len(classes))],
            "annotations": pd.DataFrame(entries | more).to_dict("records"),
        }
        coco.createIndex()
        return coco

    with contextlib.redirect_stdout(io.StringIO()):
        # It knows no `difficult`, but ignores a box outside its range of areas in just that way.
        true = as_coco(truth, iscrowd=truth["crowd"].to_numpy(int), area=np.where(truth["difficult"], -1, 1))
        evaluation = COCOeval(true, as_coco(predictions, score=predictions["score"].to_numpy(), area=1), "bbox")
        evaluation.params.maxDets, evaluation.params.areaRng = [cap], [[0, 2]]
        evaluation.evaluate()
        evaluation.accumulate()
    precision = np.asarray(evaluation.eval["precision"])[:, :, :, 0, 0]
    return np.column_stack([precision[0].mean(0), precision.mean((0, 1))])


def ultralytics_scores(matches: Matches, classes: Sequence[str]) -> pd.DataFrame:
    """As `class_scores`, by Ultralytics' own metric code, which picks its confidence on the boxes that it scores."""
    from ultralytics.utils.metrics import ap_per_class

    # As in a YOLO dataset: no crowds, and no box is difficult. Of equal overlaps it takes the first, and COCO the last.
    truth = matches.truth[~matches.truth["crowd"]].assign(difficult=False).iloc[::-1]
    again = match(truth, matches.predictions, matches.cap)
    true, said = (pd.Index(classes).get_indexer(pd.Index(table["class"])) for table in (again.truth, again.predictions))
    scores = np.full((len(classes), len(METRICS)), np.nan)
    if len(true):
        _, _, precision, recall, _, ap, present, *_ = ap_per_class(
            again.hits.T, again.predictions["score"].to_numpy(), said, true
        )
        scores[present] = np.column_stack([precision, recall, ap[:, 0], ap.mean(1)])
    return score_table(scores, true_boxes(again), classes)
