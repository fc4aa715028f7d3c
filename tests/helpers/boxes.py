"""Random true and predicted boxes, and pycocotools' AP for them."""

import contextlib
import io

import numpy as np
import pandas as pd
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

CLASSES = ["a", "b", "c"]
COLUMNS = ["image_id", "class", "x1", "y1", "x2", "y2"]


def truth_of(*rows):
    return pd.DataFrame([(*row, False, False)[:8] for row in rows], columns=[*COLUMNS, "difficult", "crowd"])


def predictions_of(*rows):
    return pd.DataFrame(list(rows), columns=[*COLUMNS, "score"])


def scene(seed, images, most_boxes):
    """Boxes on a coarse grid and scores in tenths, so that ties of IoU and of score are common."""
    random = np.random.default_rng(seed)

    def box():
        corner = random.integers(0, 6, 2) * 4
        return np.r_[corner, corner + random.integers(2, 7, 2) * 4]

    truth, predictions = [], []
    for image in range(images):
        for _ in range(random.integers(0 if image else 1, most_boxes + 1)):
            name, place, kind = random.choice(CLASSES[:2]), box(), random.random()
            truth.append((image, name, *place, kind < 0.1, kind > 0.9))
            near = [place + random.integers(-2, 3, 4) for _ in range(random.integers(0, 4))]
            predictions += [(image, name, *each, random.integers(1, 10) / 10) for each in near]
        predictions += [(image, random.choice(CLASSES), *box(), random.integers(1, 10) / 10) for _ in range(3)]
    return truth_of(*truth), predictions_of(*predictions)


def pycocotools_ap(truth, predictions, images, cap=300):
    def entry(row):
        _, image, name, x1, y1, x2, y2, *_ = row
        return {"image_id": image, "category_id": CLASSES.index(name), "bbox": [x1, y1, x2 - x1, y2 - y1]}

    reference = COCO()
    reference.dataset = {
        "info": {},
        "images": [{"id": image} for image in range(images)],
        "categories": [{"id": index} for index in range(len(CLASSES))],
        # pycocotools knows no `difficult`, but ignores a box outside its area range in just that way.
        "annotations": [
            entry(row) | {"id": row.Index + 1, "iscrowd": row.crowd, "area": -1 if row.difficult else 1}
            for row in truth.itertuples()
        ],
    }
    with contextlib.redirect_stdout(io.StringIO()):
        reference.createIndex()
        found = reference.loadRes([entry(row) | {"score": row.score} for row in predictions.itertuples()])
        evaluation = COCOeval(reference, found, "bbox")
        evaluation.params.maxDets = [cap]
        evaluation.evaluate()
        evaluation.accumulate()
    precision = evaluation.eval["precision"][:, :, :, 0, 0]
    precision = np.where(precision < 0, np.nan, precision)
    return np.c_[precision[0].mean(axis=0), precision.mean(axis=(0, 1))]
