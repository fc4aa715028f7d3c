"""`leafdata export-model`."""

import importlib.util
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from leafdata.api._final import scores_of
from leafdata.api._trained import Trained, find_trained
from leafdata.core import images
from leafdata.core.errors import LeafdataError, UsageError
from leafdata.core.files import write_bytes
from leafdata.core.progress import SILENT, Progress
from leafdata.report.cards import model_card
from leafdata.study.jobs.plan import seen_by
from leafdata.workspace import sources, view
from leafdata.workspace.database import Database
from leafdata.workspace.store import Location, Workspace, open_workspace, stored_path

_PHOTOS_CHECKED = 8


@dataclass(frozen=True)
class ExportModelResult:
    """`boxes` were compared with PyTorch's on val photos; the gaps are the largest of a corner (px) and of a score.

    A `.pt` file holds the very weights, so none are compared. `how_to_run` is a sentence of the model's `card`.
    """

    model: str
    files: list[Path]
    imgsz: int
    classes: list[str]
    confidence: float
    boxes: int
    corner_gap: float
    score_gap: float
    card: Path
    how_to_run: str


def export_model(
    out: Location,
    *,
    workspace: Location | None = None,
    model: str | None = None,
    fold: int | None = None,
    progress: Progress = SILENT,
) -> ExportModelResult:
    """Write a trained model, and a card that describes it. `model` and `fold` are as for `predict`.

    Args:
        out: A new `.pt` file; or an `.onnx` file, which is written once its boxes agree with PyTorch's; or an `.engine`
            file, which TensorRT builds from an ONNX file beside it.
    """
    *files, card = _checked_files(Path(out))
    store = open_workspace(workspace, progress, "read")
    trained = find_trained(store, model, fold)
    trained.announce(progress)
    study, side = trained.study, trained.study.record.recipe.train.imgsz
    how_to_run, gaps = (
        (_as_checkpoint(trained, files[0]), (0, 0.0, 0.0))
        if files[0].suffix == ".pt"
        else _as_onnx(store, trained, files, progress)
    )
    scores = study.record.final.scores if study.record.final else []
    if study.record.command == "eval":
        scores = scores_of(store, study, progress)[1].get(trained.job.model, [])
    with store.reading() as database:
        licences = {name: sources.licences(database).get(name, "") for name in _sources_seen(store, database, trained)}
    write_bytes(card, model_card(study, trained.job, scores, trained.threshold, licences, how_to_run, trained.notes))
    about = side, study.record.classes, trained.threshold
    return ExportModelResult(trained.job.title, files, *about, *gaps, card, how_to_run)


def _sources_seen(store: Workspace, database: Database, trained: Trained) -> list[str]:
    """Those that have since been removed are known by the photos that the study kept."""
    seen = seen_by(trained.study.folder(trained.job))
    tables = view.ingested_images(store, database), trained.study.dataset.images
    return sorted({name for table in tables for name in table.loc[table["sha256"].isin(seen), "source"]})


def _as_checkpoint(trained: Trained, file: Path) -> str:
    network = trained.as_trained()
    from leafdata.detectors.networks import checkpoint

    write_bytes(file, checkpoint.to_checkpoint(network, trained.study.record.classes))
    if not checkpoint.is_stock(network):
        return (
            "It has layers that Ultralytics lacks, so `torch.load` gives only its `state` and `configuration`. "
            "To run it without leafdata, export it as .onnx."
        )
    loader = "RTDETR" if type(network.inner).__name__.startswith("RTDETR") else "YOLO"
    return f"Plain Ultralytics runs it: `{loader}({file.name!r}).predict(photo, conf={trained.threshold:.3f})`."


def _as_onnx(
    store: Workspace, trained: Trained, files: list[Path], progress: Progress
) -> tuple[str, tuple[int, float, float]]:
    original, record = trained.network("cpu"), trained.study.record
    from leafdata.detectors.networks import export

    photos = trained.study.dataset.images.loc[trained.study.split(trained.job.fold).val[:_PHOTOS_CHECKED]]
    side = record.recipe.train.imgsz
    pictures = [images.load(stored_path(store.images, name), side) for name in photos["sha256"] + photos["suffix"]]
    progress.say(f"Exporting {trained.job.title} at {side} px.")
    expected = [original([picture])[0] for picture in pictures]
    data = export.to_onnx(original, pictures[0], record.classes)
    original.engine = export.onnx_engine(data)
    gaps = export.largest_gaps(expected, [original([picture])[0] for picture in pictures])
    if not gaps[0]:
        export.require_same_scores(original, pictures)
    write_bytes(files[0], data)
    if files[1:]:
        export.to_tensorrt(files[0], files[1], side)
    return f"It takes one RGB picture, padded with grey 114 to {side} x {side} px, as values from 0 to 1.", gaps


def _checked_files(out: Path) -> list[Path]:
    """The card comes last."""
    if out.suffix not in (".pt", ".onnx", ".engine"):
        raise UsageError(f"{out}: name a file that ends in .pt, in .onnx, or in .engine for TensorRT.")
    if out.suffix != ".pt" and not all(map(importlib.util.find_spec, ("onnx", "onnxruntime"))):
        raise LeafdataError('Exporting needs an extra. In leafdata\'s folder: pip install ".[onnx]"')
    if out.suffix == ".engine" and not importlib.util.find_spec("tensorrt"):
        raise LeafdataError(f"{out} needs an NVIDIA GPU and TensorRT: pip install tensorrt. An .onnx file does not.")
    files = [*[out.with_suffix(".onnx")] * (out.suffix == ".engine"), out]
    for file in filter(Path.exists, files):
        raise LeafdataError(f"{file} exists. Name a new file.")
    cards = (out.with_name(f"{out.name}{f'-{number}' * (number > 1)}.md") for number in count(1))
    return [*files, next(card for card in cards if not card.exists())]
