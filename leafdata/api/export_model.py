"""`leafdata export-model`."""

import importlib.util
from dataclasses import dataclass
from pathlib import Path

from leafdata.api._trained import find_trained
from leafdata.core import images
from leafdata.core.errors import LeafdataError, UsageError
from leafdata.core.files import write_bytes
from leafdata.core.progress import SILENT, Progress
from leafdata.workspace.store import Location, open_workspace, stored_path

_PHOTOS_CHECKED = 8


@dataclass(frozen=True)
class ExportModelResult:
    """`boxes` were compared with PyTorch's on val photos; the gaps are the largest of a corner (px) and of a score."""

    model: str
    files: list[Path]
    imgsz: int
    classes: list[str]
    confidence: float
    boxes: int
    corner_gap: float
    score_gap: float


def export_model(
    out: Location,
    *,
    workspace: Location | None = None,
    model: str | None = None,
    fold: int | None = None,
    progress: Progress = SILENT,
) -> ExportModelResult:
    """Write a trained model as ONNX, once its boxes agree with PyTorch's. `model` and `fold` are as for `predict`.

    Args:
        out: A new `.onnx` file; or an `.engine` file, which TensorRT builds from an ONNX file beside it.
    """
    files = _checked_files(Path(out))
    store = open_workspace(workspace, progress, "read")
    trained = find_trained(store, model, fold)
    trained.announce(progress)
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
    return ExportModelResult(trained.job.title, files, side, record.classes, trained.threshold, *gaps)


def _checked_files(out: Path) -> list[Path]:
    if out.suffix not in (".onnx", ".engine"):
        raise UsageError(f"{out}: name a file that ends in .onnx, or in .engine for TensorRT.")
    if not all(map(importlib.util.find_spec, ("onnx", "onnxruntime"))):
        raise LeafdataError('Exporting needs an extra. In leafdata\'s folder: pip install ".[onnx]"')
    if out.suffix == ".engine" and not importlib.util.find_spec("tensorrt"):
        raise LeafdataError(f"{out} needs an NVIDIA GPU and TensorRT: pip install tensorrt. An .onnx file does not.")
    files = list(dict.fromkeys([out.with_suffix(".onnx"), out]))
    for file in filter(Path.exists, files):
        raise LeafdataError(f"{file} exists. Name a new file.")
    return files
