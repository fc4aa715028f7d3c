"""`leafdata predict`."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import tee
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from leafdata.api._labelling import WRITERS, LabelFormat, propose_labels
from leafdata.api._trained import Trained, find_trained, readable_media
from leafdata.core import images, video
from leafdata.core.boxes import CORNERS, Floats
from leafdata.core.errors import UsageError
from leafdata.core.files import new_folder, write_csv
from leafdata.core.parallel import in_threads
from leafdata.core.progress import SILENT, Progress
from leafdata.core.words import listed
from leafdata.detectors.base import Predictor
from leafdata.detectors.devices import choose_device
from leafdata.detectors.predict import predict_pictures
from leafdata.detectors.tiles import shrunk_to
from leafdata.formats.write_images import distinct_stems
from leafdata.metrics.photo_scores import covered_share
from leafdata.report.drawing import marked, prediction_marks
from leafdata.workspace.store import Location, open_workspace

_PICTURE_SIDE = 1280


@dataclass(frozen=True)
class PredictResult:
    """What a trained model found.

    Attributes:
        photos: How many there were, with any frames of videos.
        boxes: `file`, `class`, `score` and corners in upright pixels. With a video there are `frame` and `seconds` too.
        unreadable: Each skipped file.
        run, epochs: Which trained model it was.
        notes: Whether the workspace has moved on since.
        by_photo: A row for each photo or frame, with `CLASS count` and `CLASS cover`, the share under those boxes.
        to_label: With a `format`, the photos by what labelling them would teach: `rank`, `file`, `doubt`,
            `disagreement` and `group`.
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
    by_photo: pd.DataFrame = field(default_factory=pd.DataFrame)
    to_label: pd.DataFrame | None = None


class _Seen(NamedTuple):
    """A photo or a frame, with its confident boxes in shares."""

    file: str
    frame: int | None
    seconds: float | None
    boxes: Floats
    size: tuple[int, int]


def predict(
    photos: Location | Sequence[Location],
    *,
    workspace: Location | None = None,
    model: str | None = None,
    fold: int | None = None,
    confidence: float | None = None,
    out: Location | None = None,
    every: int = 1,
    format: LabelFormat | None = None,
    top: int | None = None,
    device: str | None = None,
    progress: Progress = SILENT,
) -> PredictResult:
    """Run a trained model on any photos or videos.

    Args:
        photos: Files, or folders to search for photos. A video is read only if it is named, or there is no photo.
        model: By default the one that was trained last.
        fold: Use that fold's model. By default the latest run's only model, or its first fold's.
        confidence: The lowest score to keep. By default the one with the best mean F1 on val.
        out: A new folder for `predictions.csv`, `photos.csv` and the photos with their boxes drawn.
        every: Of a video, take one frame in this many.
        format: Also rank the photos that the workspace lacks, and write them with their boxes for a labelling tool.
        top: Write only this many of them.
    """
    _check(confidence, out, every, format, top)
    paths, videos, unreadable = readable_media(photos)
    store = open_workspace(workspace, progress, "read")
    trained = find_trained(store, model, fold)
    record, least = trained.study.record, trained.threshold if confidence is None else confidence
    with ExitStack() as stack:
        folder = stack.enter_context(new_folder(Path(out))) if out else None
        predictor, files = (
            trained.predictor(device := choose_device(device).name),
            [*paths, *(each.path for each in videos)],
        )
        stems = distinct_stems([path.name for path in files], [str(number) for number in range(1, len(files) + 1)])
        found, seen, to_label = dict[Path, Floats](), list[_Seen](), None
        for path, (boxes, size) in zip(paths, trained.on_files(predictor, paths), strict=True):
            found |= {path: boxes[boxes[:, 4] >= least / 10]} if format else {}
            seen.append(_Seen(str(path), None, None, boxes[boxes[:, 4] >= least], size))
            progress.update("Predicting", len(seen), len(paths))
        if folder:
            _draw(folder, stems, seen, record.classes, progress)
        stills = Path(stack.enter_context(tempfile.TemporaryDirectory())) if format else None
        for each, stem in zip(videos, stems[len(paths) :], strict=True):
            write = stack.enter_context(video.writing(folder / f"{stem}.mp4", each.rate / every)) if folder else None
            for number, pixels, boxes in _on_video(trained, predictor, each, every, progress):
                size, kept = (pixels.shape[1], pixels.shape[0]), boxes[boxes[:, 4] >= least]
                seen.append(_Seen(str(each.path), number, round(number / each.rate, 3), kept, size))
                if write:
                    write(_drawn(shrunk_to(pixels, _PICTURE_SIDE), kept, record.classes))
                if stills:
                    (still := stills / f"{stem}_frame{number:06}.jpg").write_bytes(images.encode(pixels))
                    found[still] = boxes[boxes[:, 4] >= least / 10]
        table, by_photo = _tables(seen, record.classes)
        if folder:
            write_csv(folder / "predictions.csv", table)
            write_csv(folder / "photos.csv", by_photo)
        if folder and format:
            to_label = propose_labels(store, trained, found, least, format, top, folder, device, progress)
            to_label["file"] = to_label["file"].str.removeprefix(f"{stills}{os.sep}")
            write_csv(folder / "to-label.csv", to_label)
    which = trained.study.short_name, record.recipe.train.epochs, trained.notes
    return PredictResult(
        trained.title, least, len(seen), table, unreadable, Path(out) if out else None, *which, by_photo, to_label
    )


def _check(confidence: float | None, out: Location | None, every: int, format: str | None, top: int | None) -> None:
    if confidence is not None and not 0 <= confidence <= 1:
        raise UsageError(f"--confidence {confidence} is not between 0 and 1.")
    if every < 1 or (top is not None and top < 1):
        raise UsageError("--every and --top count frames and photos, so each is at least 1.")
    if format and format not in WRITERS:
        raise UsageError(f"--format {format} is not known. There are {listed(WRITERS)}.")
    if top and not format:
        raise UsageError("--top says how many label files to write, so it needs a --format.")
    if format and not out:
        raise UsageError("Label files need a folder for `out`.")


def _on_video(
    trained: Trained, predictor: Predictor, film: video.Video, every: int, progress: Progress
) -> Iterator[tuple[int, images.Pixels, Floats]]:
    """Each frame's number from 0, its pixels and its boxes."""
    record, (frames, shown) = trained.study.record, tee(film.frames(every))
    side, at_once = (0, 1) if trained.tile else (record.recipe.train.imgsz, record.recipe.train.batch)
    answers = predict_pictures(
        predictor, ((shrunk_to(each, side), (0, 0)) for each in shown), at_once, len(record.classes)
    )
    for number, (pixels, (boxes, _)) in enumerate(zip(frames, answers, strict=True)):
        progress.update(f"Predicting {film.path.name}", min(number * every + every, film.length), film.length)
        yield number * every, pixels, boxes


def _tables(seen: Sequence[_Seen], classes: Sequence[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each box, and one for each photo."""
    place, of_boxes, of_photos = ["file", "frame", "seconds"], [], []
    for *where, boxes, size in seen:
        of_boxes += [(*where, classes[int(box[5])], box[4], *(box[:4] * (size * 2)).round(1)) for box in boxes]
        own = [boxes[boxes[:, 5] == number, :4] for number in range(len(classes))]
        of_photos.append((*where, *(figure for each in own for figure in (len(each), round(covered_share(each), 5)))))
    tables = (
        pd.DataFrame(of_boxes, columns=[*place, "class", "score", *CORNERS]),
        pd.DataFrame(
            of_photos, columns=[*place, *(f"{name} {what}" for name in classes for what in ("count", "cover"))]
        ),
    )
    unused = place[1:] if all(each.frame is None for each in seen) else []
    boxes_table, photos_table = (table.astype({"frame": "Int64"}).drop(columns=unused) for table in tables)
    return boxes_table, photos_table


def _drawn(pixels: images.Pixels, boxes: Floats, classes: Sequence[str]) -> images.Pixels:
    return marked(pixels, prediction_marks(boxes, classes), side=max(*pixels.shape, _PICTURE_SIDE // 2))


def _draw(folder: Path, stems: list[str], seen: list[_Seen], classes: Sequence[str], progress: Progress) -> None:
    def draw(index: int) -> None:
        picture = _drawn(images.load(Path(seen[index].file), _PICTURE_SIDE), seen[index].boxes, classes)
        (folder / f"{stems[index]}.jpg").write_bytes(images.encode(picture, quality=85))

    list(in_threads(draw, range(len(seen)), "Drawing", progress))
