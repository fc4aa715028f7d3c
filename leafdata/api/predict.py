"""`leafdata predict`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from leafdata.api._trained import find_trained, readable_photos
from leafdata.core import images
from leafdata.core.boxes import CORNERS, Floats
from leafdata.core.errors import UsageError
from leafdata.core.files import new_folder, write_csv
from leafdata.core.parallel import in_threads
from leafdata.core.progress import SILENT, Progress
from leafdata.detectors.devices import choose_device
from leafdata.detectors.predict import predict_files
from leafdata.formats.write_images import distinct_stems
from leafdata.report.drawing import marked, prediction_marks
from leafdata.workspace.store import Location, open_workspace

_PICTURE_SIDE = 1280


@dataclass(frozen=True)
class PredictResult:
    """`boxes` has `file`, `class`, `score` and corners in upright pixels; `unreadable` names each skipped file.

    `run` and `epochs` tell which trained model it was, and `notes` whether the workspace has moved on since.
    """

    model: str
    confidence: float
    photos: int
    boxes: pd.DataFrame
    unreadable: list[str]
    out: Path | None
    run: str
    epochs: int
    notes: list[str]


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
) -> PredictResult:
    """Run a trained model on any photos.

    Args:
        photos: Files, or folders to search.
        model: By default the one that was trained last.
        fold: Use that fold's model. By default the latest run's only model, or its first fold's.
        confidence: The lowest score to keep. By default the one with the best mean F1 on val.
        out: A new folder for `predictions.csv` and the photos with their boxes drawn.
    """
    if confidence is not None and not 0 <= confidence <= 1:
        raise UsageError(f"--confidence {confidence} is not between 0 and 1.")
    paths, unreadable = readable_photos(photos)
    trained = find_trained(open_workspace(workspace, progress, "read"), model, fold)
    record, least = trained.study.record, trained.threshold if confidence is None else confidence
    if out:
        with new_folder(Path(out)):
            pass  # refuse a taken folder before the work
    predictor = trained.predictor(choose_device(device).name)
    found, rows = [], []
    answers = predict_files(predictor, paths, record.recipe.train, len(record.classes))
    for path, (boxes, size) in zip(paths, answers, strict=True):
        found.append(kept := boxes[boxes[:, 4] >= least])
        rows += [(str(path), record.classes[int(box[5])], box[4], *(box[:4] * (size * 2)).round(1)) for box in kept]
        progress.update("Predicting", len(found), len(paths))
    table = pd.DataFrame(rows, columns=["file", "class", "score", *CORNERS])
    if out:
        with new_folder(Path(out)) as folder:
            write_csv(folder / "predictions.csv", table)
            _draw(folder, paths, found, record.classes, progress)
    which = trained.study.short_name, record.recipe.train.epochs, trained.notes
    return PredictResult(trained.job.title, least, len(paths), table, unreadable, Path(out) if out else None, *which)


def _draw(folder: Path, paths: list[Path], found: list[Floats], classes: Sequence[str], progress: Progress) -> None:
    stems = distinct_stems([path.name for path in paths], [str(number) for number in range(1, len(paths) + 1)])

    def draw(index: int) -> None:
        marks = prediction_marks(found[index], classes)
        pixels = images.load(paths[index], _PICTURE_SIDE)
        picture = marked(pixels, marks, side=max(*pixels.shape, _PICTURE_SIDE // 2))
        (folder / f"{stems[index]}.jpg").write_bytes(images.encode(picture, quality=85))

    list(in_threads(draw, range(len(paths)), "Drawing", progress))
