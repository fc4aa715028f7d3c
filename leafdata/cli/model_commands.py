"""The commands that list, train and use detectors."""

from itertools import count
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

import leafdata
from leafdata.cli.common import Shared, WorkspaceOption, command, pairs
from leafdata.cli.data_commands import KeepCopiesOption, RecipeOption, SetOption
from leafdata.core.errors import UsageError
from leafdata.core.progress import Progress

app = typer.Typer()
_PANEL = "Detectors"

DeviceOption = Annotated[str | None, Option(metavar="NAME", help="cpu, mps or a GPU's number; by default the best.")]
_Photos = Annotated[list[Path], Argument(help="Files or folders.")]
_Trained = Annotated[list[str] | None, Option("--model", "-m", metavar="MODEL", help="By default the last trained.")]
_Fold = Annotated[int | None, Option(metavar="N", help="Use the model of this fold.")]
_Number = Annotated[int | None, Option(metavar="N", help="In place of the recipe's.")]
_Plugins = Annotated[
    list[str] | None,
    Option("--plugin", metavar="FILE", help="A file of your own attentions, blocks or losses. Repeatable."),
]

TRAINING: Shared = {
    "epochs": (_Number, None),
    "imgsz": (Annotated[int | None, Option(metavar="PIXELS", help="The training size, a multiple of 32.")], None),
    "batch": (_Number, None),
    "pretrained": (Annotated[bool | None, Option("--pretrained", help="Start from published weights.")], None),
    "settings": (SetOption, None),
    "plugins": (_Plugins, None),
    "tune": (Annotated[int | None, Option(metavar="N", help="Give each model this many short trials on val.")], None),
    "seeds": (Annotated[int, Option(metavar="N", help="Train each model this many times.")], 1),
    "device": (
        Annotated[str | None, Option(metavar="NAME", help="cpu, mps or GPUs, as 0,1; by default the best.")],
        None,
    ),
    "threads": (Annotated[int | None, Option(metavar="N", help="Cores for each job; more means fewer at once.")], None),
    "ray": (Annotated[str | None, Option(metavar="ADDRESS", help="Run the jobs on this Ray cluster.")], None),
    "keep_copies": (KeepCopiesOption, False),
    "dry_run": (Annotated[bool, Option("--dry-run", help="Stop after the plan, and change nothing.")], False),
    "workspace": (WorkspaceOption, None),
}


def with_parsed_settings(options: dict[str, Any]) -> dict[str, Any]:
    return options | {"settings": pairs(options["settings"], "--set", "KEY=VALUE")}


@command(app, _PANEL)
def models(
    progress: Progress,
    names: Annotated[
        list[str] | None, Argument(help="By default all. A variant, such as yolov8n+ss2d, will do.")
    ] = None,
    classes: Annotated[int, Option(metavar="N", help="Measure them for this many classes.")] = 80,
    imgsz: Annotated[int, Option(metavar="PIXELS", help="Measure them at this size.")] = 640,
    speed: Annotated[bool, Option("--speed", help="Also measure weight size, latency and FPS.")] = False,
    batch: Annotated[int, Option(metavar="N", help="The batch for FPS.")] = 16,
    device: DeviceOption = None,
    plugins: _Plugins = None,
) -> object:
    """List the detectors, with their parameters and GFLOPs."""
    return leafdata.models(
        names or (),
        classes=classes,
        imgsz=imgsz,
        speed=speed,
        batch=batch,
        device=device,
        plugins=plugins or (),
        progress=progress,
    )


@command(app, _PANEL, shared=TRAINING)
def train(
    progress: Progress,
    model: Annotated[
        list[str] | None,
        Option("--model", "-m", metavar="MODEL", help="One of `leafdata models`, a variant or your own."),
    ] = None,
    all: Annotated[bool, Option("--all", help="Train the final model on every photo, as the last study did.")] = False,
    recipe: RecipeOption = "default",
    **options: Any,
) -> object:
    """Train one model on the hold-out split and score it on val, or train the final model."""
    return leafdata.train(_one(model), all=all, recipe=recipe, progress=progress, **with_parsed_settings(options))


@command(app, _PANEL)
def predict(
    progress: Progress,
    photos: _Photos,
    model: _Trained = None,
    fold: _Fold = None,
    confidence: Annotated[float | None, Option(metavar="SCORE", help="The lowest kept; by default val's best.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="A new folder; by default ./predictions.")] = None,
    every: Annotated[int, Option(metavar="N", help="Of a video, take one frame in this many.")] = 1,
    format: Annotated[
        Literal["yolo", "voc", "coco", "labelme"] | None, Option(help="Also rank the photos, and write label files.")
    ] = None,
    top: Annotated[int | None, Option(metavar="N", help="Write label files for only the first N.")] = None,
    device: DeviceOption = None,
    workspace: WorkspaceOption = None,
) -> object:
    """Run a trained model on any photos or videos, and draw its boxes."""
    out = out or _unused_folder("predictions")
    return leafdata.predict(
        photos,
        workspace=workspace,
        model=_one(model),
        fold=fold,
        confidence=confidence,
        out=out,
        every=every,
        format=format,
        top=top,
        device=device,
        progress=progress,
    )


@command(app, _PANEL)
def explain(
    progress: Progress,
    photos: _Photos,
    models: Annotated[
        list[str] | None, Option("--model", "-m", metavar="MODEL", help="Repeatable; by default the last trained.")
    ] = None,
    fold: _Fold = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="A new folder; by default ./heat-maps.")] = None,
    device: DeviceOption = None,
    workspace: WorkspaceOption = None,
) -> object:
    """Draw Grad-CAM heat maps of trained models on chosen photos."""
    out = out or _unused_folder("heat-maps")
    return leafdata.explain(
        photos, models or (), workspace=workspace, fold=fold, out=out, device=device, progress=progress
    )


@command(app, _PANEL, "export-model")
def export_model(
    progress: Progress,
    out: Annotated[Path, Argument(help="A new .pt or .onnx file, or an .engine file for TensorRT.")],
    model: _Trained = None,
    fold: _Fold = None,
    workspace: WorkspaceOption = None,
) -> object:
    """Write a trained model for Ultralytics or as ONNX, with a model card."""
    return leafdata.export_model(out, workspace=workspace, model=_one(model), fold=fold, progress=progress)


def _one(models: list[str] | None) -> str | None:
    """Left alone, the parser would keep the last of several without a word."""
    if models and models[1:]:
        raise UsageError("This command takes one -m. `leafdata eval` compares several models.")
    return models[0] if models else None


def _unused_folder(name: str) -> Path:
    candidates = (Path(f"{name}-{number}" if number > 1 else name) for number in count(1))
    return next(path for path in candidates if not path.exists())
