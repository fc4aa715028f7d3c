"""Scores a study's trained models on its test photos under each corruption."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import batched
from pathlib import Path

import numpy as np
import pandas as pd

from leafdata.core import images
from leafdata.core.boxes import CORNERS, Floats, corners
from leafdata.core.dataset import Dataset
from leafdata.core.parallel import ahead, cores
from leafdata.core.progress import Progress
from leafdata.curate.corruptions import CORRUPTIONS, STRENGTHS, corrupted
from leafdata.detectors.base import Predictor
from leafdata.detectors.devices import Device, choose_device
from leafdata.detectors.predict import predict_pictures
from leafdata.detectors.tiles import shrunk_to
from leafdata.metrics.average_precision import mean_average_precisions
from leafdata.metrics.matching import match
from leafdata.study.jobs.plan import Job
from leafdata.study.record import Robustness, RobustScore, stored_studies
from leafdata.workspace.image_cache import at_size

CLEAN = "none"
_CONDITIONS = [(CLEAN, 0), *((kind, strength) for kind in CORRUPTIONS for strength in range(len(STRENGTHS)))]


def measure_robustness(
    jobs: Sequence[Job], failures: Mapping[str, str], runs: Path, cache: Path, device: Device | None, progress: Progress
) -> Robustness | None:
    """Photos are altered at the finest size that any of the models sees: the training size, or with tiles their own."""
    failed = {job.model for job in jobs if job.folder.path.name in failures}
    if not (jobs := [job for job in jobs if not job.outside and job.model not in failed]):
        return None
    asked = sorted(f"{job.model} {job.folder.path.name} {job.spec.predictions}" for job in jobs)
    for earlier in (study.record.robustness for study in stored_studies(runs)):
        if earlier and earlier.jobs == asked:
            return earlier
    tests, scores = {job.fold: job.parts["test"] for job in jobs}, list[RobustScore]()
    side = jobs[0].spec.settings.imgsz
    if any(job.spec.tile for job in jobs):
        side = max(int(test.images[["width", "height"]].to_numpy().max()) for test in tests.values())
    for fold, test in tests.items():
        own, name = [job for job in jobs if job.fold == fold], (device or choose_device()).name
        predictors = [job.spec.predictor(job.folder.model, name) for job in own]
        shown = test if any(job.spec.tile for job in jobs) else at_size(test, side, cache, progress)
        for kind, strength in _CONDITIONS:
            progress.update("Altering the test photos", len(scores), len(jobs) * len(_CONDITIONS))
            for job, found in zip(own, _predictions(own, predictors, shown, kind, strength), strict=True):
                figures = mean_average_precisions(match(shown.boxes, found))
                scores.append(
                    RobustScore(job.model, fold, job.repeat, kind, strength, figures["map50"], figures["map50_95"])
                )
    progress.update("Altering the test photos", 1, 1)
    return Robustness(side=side, jobs=asked, scores=scores)


def _predictions(
    jobs: Sequence[Job], predictors: Sequence[Predictor], test: Dataset, kind: str, strength: int
) -> list[pd.DataFrame]:
    """Each job's, in the pixels of the unaltered photos. A photo is altered once for all."""
    sides = test.images[["width", "height"] * 2].to_numpy()
    boxes_of, truth = test.boxes.groupby("image_id").indices, corners(test.boxes)
    facts = list(zip(test.images["path"], test.images["sha256"], strict=True))

    def altered(at: int) -> tuple[images.Pixels, Floats]:
        pixels, boxes = images.load(Path(facts[at][0])), truth[boxes_of.get(test.images.index[at], [])] / sides[at]
        return (
            (pixels, np.array([0.0, 0, 1, 1]))
            if kind == CLEAN
            else corrupted(pixels, kind, strength, facts[at][1], boxes)
        )

    settings, found = jobs[0].spec.settings, [list[Floats]() for _ in jobs]
    at_once, threads = (1, 1) if any(job.spec.tile for job in jobs) else (settings.batch, cores())
    for batch in batched(ahead(altered, range(len(facts)), threads), at_once):
        for job, predictor, own in zip(jobs, predictors, found, strict=True):
            seen = partial(shrunk_to, side=0 if job.spec.tile else settings.imgsz)
            answers = predict_pictures(
                predictor, ((seen(pixels), (0, 0)) for pixels, _ in batch), at_once, len(test.classes)
            )
            for (boxes, _), (_, place) in zip(answers, batch, strict=True):
                boxes[:, :4] = (
                    (boxes[:, :4] - np.tile(place[:2], 2)) / np.tile(place[2:] - place[:2], 2) * sides[len(own)]
                )
                own.append(boxes)
    return [_table(own, test) for own in found]


def _table(found: Sequence[Floats], test: Dataset) -> pd.DataFrame:
    rows = np.concatenate(found)
    return pd.DataFrame(rows[:, :5], columns=[*CORNERS, "score"]).assign(
        image_id=test.images.index.repeat(list(map(len, found))),
        **{"class": pd.Index(test.classes)[rows[:, 5].astype(int)]},
    )


def kept_shares(robustness: Robustness, metric: str) -> pd.DataFrame:
    """For each model and condition its `score` with the SD over folds, and the share that it `kept`."""
    table = pd.DataFrame(robustness.scores).rename(columns={metric: "score"})
    by_fold = table.groupby(["corruption", "strength", "model", "fold"], sort=False, dropna=False)["score"].mean()
    over_folds = by_fold.groupby(["corruption", "strength", "model"], sort=False).agg(score="mean", score_sd="std")
    table = over_folds.reset_index()
    clean = table[table["corruption"] == CLEAN].set_index("model")["score"]
    return table.assign(kept=table["score"] / table["model"].map(clean.where(clean > 0)))
