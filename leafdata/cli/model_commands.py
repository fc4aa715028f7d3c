"""The commands that train, score and use detectors."""

from itertools import count
from pathlib import Path
from typing import Annotated, TypeAlias

import typer
from typer import Argument, Option

import leafdata
from leafdata.cli.data_commands import KeepCopiesOption, RecipeOption, SetOption
from leafdata.cli.running import WorkspaceOption, command, pairs
from leafdata.core.progress import Progress

app = typer.Typer()
_PANEL, _WHOLE_JOB = "Detectors", "The whole job"

_Epochs: TypeAlias = Annotated[int | None, Option(metavar="N", help="In place of the recipe's.")]
_Imgsz: TypeAlias = Annotated[int | None, Option(metavar="PIXELS", help="The training size, a multiple of 32.")]
_Batch: TypeAlias = Annotated[int | None, Option(metavar="N", help="In place of the recipe's.")]
_Device: TypeAlias = Annotated[
    str | None, Option(metavar="NAME", help="cpu, mps or a GPU's number; by default the best.")
]
_Seeds: TypeAlias = Annotated[int, Option(metavar="N", help="Train each model this many times.")]
_Models: TypeAlias = Annotated[
    list[str] | None,
    Option("--model", "-m", metavar="MODEL", help="Repeatable; the first is the baseline. By default the recipe's."),
]
_Kfold: TypeAlias = Annotated[int | None, Option(metavar="K", help="Use this many folds, not the hold-out split.")]
_DryRun: TypeAlias = Annotated[bool, Option("--dry-run", help="Stop after the plan.")]
_Out: TypeAlias = Annotated[Path | None, Option(metavar="DIR", help="By default `results` in the workspace.")]


@command(app, _PANEL)
def models(
    progress: Progress,
    names: Annotated[list[str] | None, Argument(help="By default all.")] = None,
    classes: Annotated[int, Option(metavar="N", help="Measure them for this many classes.")] = 80,
) -> object:
    """List the detectors, with their parameters and GFLOPs."""
    return leafdata.models(names or (), classes=classes, progress=progress)


@command(app, _PANEL)
def train(
    progress: Progress,
    model: Annotated[str, Option("--model", "-m", metavar="MODEL", help="One of `leafdata models`.")],
    recipe: RecipeOption = "default",
    epochs: _Epochs = None,
    imgsz: _Imgsz = None,
    batch: _Batch = None,
    settings: SetOption = None,
    seeds: _Seeds = 1,
    device: _Device = None,
    keep_copies: KeepCopiesOption = False,
    dry_run: _DryRun = False,
    workspace: WorkspaceOption = None,
) -> object:
    """Train one model on the hold-out split, and score it on val."""
    return leafdata.train(
        model,
        workspace=workspace,
        recipe=recipe,
        epochs=epochs,
        imgsz=imgsz,
        batch=batch,
        settings=pairs(settings, "--set", "KEY=VALUE"),
        seeds=seeds,
        device=device,
        keep_copies=keep_copies,
        dry_run=dry_run,
        progress=progress,
    )


@command(app, _PANEL, "eval")
def evaluate(
    progress: Progress,
    models: _Models = None,
    kfold: _Kfold = None,
    ttest: Annotated[bool, Option("--ttest", help="Test each model against the baseline, paired by fold.")] = False,
    out: _Out = None,
    recipe: RecipeOption = "default",
    epochs: _Epochs = None,
    imgsz: _Imgsz = None,
    batch: _Batch = None,
    settings: SetOption = None,
    seeds: _Seeds = 1,
    device: _Device = None,
    keep_copies: KeepCopiesOption = False,
    dry_run: _DryRun = False,
    workspace: WorkspaceOption = None,
) -> object:
    """Train what is missing, score the models on the test part, and write the report."""
    return leafdata.evaluate(
        models or (),
        kfold=kfold,
        ttest=ttest,
        out=out,
        workspace=workspace,
        recipe=recipe,
        epochs=epochs,
        imgsz=imgsz,
        batch=batch,
        settings=pairs(settings, "--set", "KEY=VALUE"),
        seeds=seeds,
        device=device,
        keep_copies=keep_copies,
        dry_run=dry_run,
        progress=progress,
    )


@command(app, _PANEL)
def report(progress: Progress, out: _Out = None, workspace: WorkspaceOption = None) -> object:
    """Write the latest study's report again. It never trains."""
    return leafdata.rebuild_report(workspace=workspace, out=out, progress=progress)


@command(app, _PANEL)
def predict(
    progress: Progress,
    photos: Annotated[list[Path], Argument(help="Files or folders.")],
    model: Annotated[str | None, Option("--model", "-m", metavar="MODEL", help="By default the last trained.")] = None,
    fold: Annotated[int | None, Option(metavar="N", help="Use the model of this fold.")] = None,
    confidence: Annotated[float | None, Option(metavar="SCORE", help="The lowest kept; by default val's best.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="A new folder; by default ./predictions.")] = None,
    device: _Device = None,
    workspace: WorkspaceOption = None,
) -> object:
    """Run a trained model on any photos, and draw its boxes."""
    return leafdata.predict(
        photos,
        workspace=workspace,
        model=model,
        fold=fold,
        confidence=confidence,
        out=out or _unused_folder("predictions"),
        device=device,
        progress=progress,
    )


def _unused_folder(name: str) -> Path:
    candidates = (Path(f"{name}-{number}" if number > 1 else name) for number in count(1))
    return next(path for path in candidates if not path.exists())


@command(app, _WHOLE_JOB)
def recipes(
    progress: Progress,
    name: Annotated[str | None, Argument(help="A shipped recipe, or the path of your own to validate.")] = None,
    copy: Annotated[Path | None, Option(metavar="FILE", help="Copy it there, to edit.")] = None,
) -> object:
    """List the recipes, show one, or copy one."""
    return leafdata.recipes(name, copy=copy)


@command(app, _WHOLE_JOB)
def run(
    progress: Progress,
    recipe: Annotated[str, Argument(help="One of `leafdata recipes`, or the path of your own.")],
    sources: Annotated[list[Path] | None, Argument(help="Folders or zips; none if they are ingested.")] = None,
    models: _Models = None,
    kfold: _Kfold = None,
    out: _Out = None,
    epochs: _Epochs = None,
    imgsz: _Imgsz = None,
    batch: _Batch = None,
    settings: SetOption = None,
    seeds: _Seeds = 1,
    device: _Device = None,
    dry_run: _DryRun = False,
    workspace: WorkspaceOption = None,
) -> object:
    """Follow a recipe: ingest, dedupe, check, split, augment and eval."""
    return leafdata.run(
        recipe,
        sources or (),
        workspace=workspace,
        models=models or (),
        kfold=kfold,
        out=out,
        epochs=epochs,
        imgsz=imgsz,
        batch=batch,
        settings=pairs(settings, "--set", "KEY=VALUE"),
        seeds=seeds,
        device=device,
        dry_run=dry_run,
        progress=progress,
    )


@command(app, _WHOLE_JOB)
def demo(
    progress: Progress,
    out: Annotated[Path, Option(metavar="DIR", help="For the sources and the report.")] = Path("leafdata-demo"),
    device: _Device = None,
    workspace: Annotated[Path | None, Option("--workspace", "-w", metavar="DIR", help="By default in --out.")] = None,
) -> object:
    """Run the whole job on synthetic leaves, offline, in a few minutes."""
    return leafdata.demo(out, workspace=workspace, device=device, progress=progress)
