"""Scoring 500,000 detections, and comparing two models that made as many."""

from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import leafdata
from benchmarks import sources
from benchmarks.timing import api, best_of, cli, peer, print_row, scratch
from leafdata.core.boxes import CORNERS
from leafdata.core.dataset import rows
from leafdata.core.files import write_bytes, write_json
from leafdata.core.recipe import Recipe
from leafdata.formats.read.ground_truth import read_truth
from leafdata.formats.read.predictions import read_predictions
from leafdata.report.results.bundle import bundle
from leafdata.study.jobs.spec import save_predictions
from leafdata.study.record import JobRecord, ReportContext, SplitRecord, Study, StudyRecord


def score():
    for images, classes in ((5000, 80), (5000, 5), (200, 5)):
        files = [str(sources.coco_predictions(images, classes=classes) / name) for name in ("truth.json", "0.json")]
        ours = [best_of(3, way) for way in (partial(cli, "score", *files), partial(api, f"leafdata.score(*{files})"))]
        for name in ("pycocotools", "hotcoco"):
            with scratch():
                theirs = peer(f"{name}_scores", *files)
                assert abs(float(Path("theirs.txt").read_text()) - leafdata.score(*files).map50_95) < 1e-9
            print_row("score", f"{images:,}, {classes} classes", *ours, name, theirs)


def compare():
    """Ours is `recompute`, which makes every table of a report: scores, sizes, error kinds, confusion and intervals."""
    folder = sources.coco_predictions()
    with scratch():
        write_bytes(Path("bundle.zip"), bundle(_study(folder), ReportContext(), {}))
        ours = cli("recompute", "bundle.zip"), api("leafdata.recompute('bundle.zip')")
        theirs = peer("hotcoco_comparison", *(folder / name for name in ("truth.json", "0.json", "1.json")))
    print_row("compare two models", "5,000, 80 classes", *ours, "hotcoco", theirs)


def _study(folder):
    truth, key, classes = read_truth(folder / "truth.json", None, None)
    ids = [f"{number:020}" for number in key.images.index]
    images = pd.DataFrame(
        {"id": ids, "sha256": ids, "source": "drawn", "source_path": ids, "width": 640, "height": 640}
    )
    truth = truth[["class", *CORNERS, "difficult", "crowd"]].assign(
        image_id=np.take(ids, truth["image_id"]), derived=False
    )
    record = StudyRecord(
        command="eval",
        made=datetime.now(UTC),
        recipe=Recipe(models=["0", "1"]),
        ttest=False,
        classes=classes,
        splits=[SplitRecord(fold=None, train_photos=0, train_variants=0, val=[], test=ids)],
        jobs=[JobRecord(model=name, fold=None, seed=0, folder=name, predictions="all", outside=True) for name in "01"],
        images=rows(images),
        truth=rows(truth),
        facts=[],
        designs={},
    )
    study = Study(record, Path("runs"))
    for job in record.jobs:
        said = read_predictions(folder / f"{job.model}.json", key)
        boxes = np.c_[said[CORNERS] / 640, said["score"], said["class"].cat.codes]
        save_predictions(study.folder(job).predictions("all"), dict(zip(ids, np.split(boxes, len(ids)), strict=True)))
        write_json(study.folder(job).seen, [])
    return study
