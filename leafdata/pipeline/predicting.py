"""`leafdata predict`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from leafdata.core import images
from leafdata.core.boxes import CORNERS, Floats
from leafdata.core.errors import LeafdataError, UsageError
from leafdata.core.files import new_folder, write_csv
from leafdata.core.parallel import in_threads
from leafdata.core.progress import SILENT, Progress
from leafdata.core.words import listed
from leafdata.detectors import registry
from leafdata.detectors.devices import choose_device
from leafdata.formats.pairing import ImageFinder
from leafdata.formats.pictures import distinct_stems
from leafdata.formats.tree import SourceTree
from leafdata.metrics.matching import detection_cap
from leafdata.metrics.scores import best_threshold
from leafdata.report.drawing import PREDICTION, Mark, marked
from leafdata.study.predicting import predict_files
from leafdata.study.record import JobRecord, Study, stored_studies
from leafdata.study.scoring import job_matches
from leafdata.workspace.naming import as_names
from leafdata.workspace.store import Location, Workspace

_PICTURE_SIDE = 1280


@dataclass(frozen=True)
class Predicted:
    """`boxes` has `file`, `class`, `score` and corners in upright pixels; `unreadable` names each skipped file."""

    model: str
    confidence: float
    photos: int
    boxes: pd.DataFrame
    unreadable: list[str]
    out: Path | None


def predict(
    photos: Location | Sequence[Location],
    *,
    workspace: Location | None = None,
    model: str | None = None,
    fold: int | None = None,
    confidence: float | None = None,
    out: Location | None = None,
    device: str | None = None,
    progress: Progress = SILENT,
) -> Predicted:
    """Run a trained model on any photos.

    Args:
        photos: Files, or folders to search.
        model: By default the one that was trained last.
        fold: Use that fold's model. By default the hold-out split's, or the first fold's if there is no other.
        confidence: The lowest score to keep. By default the one with the best mean F1 on val.
        out: A new folder for `predictions.csv` and the photos with their boxes drawn.
    """
    if confidence is not None and not 0 <= confidence <= 1:
        raise UsageError(f"--confidence {confidence} is not between 0 and 1.")
    paths, unreadable = _readable(_photo_files(as_names(photos)))
    study, job = _trained(Workspace(workspace), model, fold)
    dataset = study.dataset
    least = best_threshold(job_matches(study, dataset, job, "val")) if confidence is None else confidence
    if out:
        with new_folder(Path(out)):
            pass  # refuse a taken folder before the work
    detector = registry.find(job.model)
    predictor = detector.load(study.folder(job).model, choose_device(device).name, detection_cap(dataset.boxes))
    found, rows = [], []
    for path, (boxes, size) in zip(paths, predict_files(predictor, paths, study.record.recipe.train), strict=True):
        found.append(kept := boxes[boxes[:, 4] >= least])
        rows += [(str(path), dataset.classes[int(box[5])], box[4], *(box[:4] * (size * 2)).round(1)) for box in kept]
        progress.update("Predicting", len(found), len(paths))
    table = pd.DataFrame(rows, columns=["file", "class", "score", *CORNERS])
    if out:
        with new_folder(Path(out)) as folder:
            write_csv(folder / "predictions.csv", table)
            _draw(folder, paths, found, dataset.classes, progress)
    return Predicted(job.title, least, len(paths), table, unreadable, Path(out) if out else None)


def _photo_files(places: Sequence[Location]) -> list[Path]:
    files = []
    for place in map(Path, places):
        if not place.exists():
            raise LeafdataError(f"{place} does not exist.")
        files += (
            [place / name for name in ImageFinder(SourceTree(place, None).files).images] if place.is_dir() else [place]
        )
    if not files:
        raise LeafdataError(f"There are no photos in {listed(places)}.")
    return list(dict.fromkeys(files))


def _readable(paths: list[Path]) -> tuple[list[Path], list[str]]:
    def fault(path: Path) -> str:
        try:
            images.load(path, 1)
        except images.UnreadableImageError as error:
            return str(error)
        return ""

    faults = list(in_threads(fault, paths))
    if all(faults):
        raise LeafdataError(f"No photo can be read. {faults[0]}.")
    return [path for path, cause in zip(paths, faults, strict=True) if not cause], list(filter(None, faults))


def _trained(store: Workspace, model: str | None, fold: int | None) -> tuple[Study, JobRecord]:
    if model:
        registry.find(model)
    store.require()
    done = [(study, job) for study in stored_studies(store.runs) for job in study.record.jobs if not job.failure]
    if not done:
        raise LeafdataError(f"{store.folder} holds no trained model. Run `leafdata train -m {model or 'MODEL'}` first.")
    own = [(study, job) for study, job in done if job.model == (model or done[0][1].model)]
    fitting = [(study, job) for study, job in own if job.fold == fold] or ([] if fold else own)
    if not fitting:
        have = listed(dict.fromkeys(job.title.replace(",", "") for _, job in done), 12)
        raise LeafdataError(
            f"{model or 'That model'} has not been trained{f' on fold {fold}' * bool(fold)}. There are {have}."
        )
    return fitting[0]


def _draw(folder: Path, paths: list[Path], found: list[Floats], classes: Sequence[str], progress: Progress) -> None:
    stems = distinct_stems([path.name for path in paths], [str(number) for number in range(1, len(paths) + 1)])

    def draw(index: int) -> None:
        marks = [
            Mark((x1, y1, x2, y2), PREDICTION, text=f"{classes[int(kind)]} {score:.2f}")
            for x1, y1, x2, y2, score, kind in np.flipud(found[index]).tolist()
        ]
        pixels = images.load(paths[index], _PICTURE_SIDE)
        picture = marked(pixels, marks, side=max(*pixels.shape, _PICTURE_SIDE // 2))
        (folder / f"{stems[index]}.jpg").write_bytes(images.encode(picture, quality=85))

    list(in_threads(draw, range(len(paths)), "Drawing", progress))
