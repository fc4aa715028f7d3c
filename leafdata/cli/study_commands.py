"""The commands that compare detectors and show the results."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

import leafdata
from leafdata.cli.common import Shared, WorkspaceOption, command, pairs
from leafdata.cli.data_commands import RecipeOption
from leafdata.cli.model_commands import TRAINING, DeviceOption, with_parsed_settings
from leafdata.core.progress import Progress

app = typer.Typer()
_PANEL, _WHOLE_JOB = "Results", "The whole job"

_Models = Annotated[
    list[str] | None,
    Option("--model", "-m", metavar="MODEL", help="Repeatable; the first is the baseline. By default the recipe's."),
]
_Ablate = Annotated[
    str | None, Option(metavar="VARIANT", help="Compare its base with every combination of its options.")
]
_Kfold = Annotated[int | None, Option(metavar="K", help="Use this many folds, not the hold-out split.")]
_Primary = Annotated[
    str | None, Option(metavar="MODEL", help="The one comparison that the study is about; its p is not adjusted.")
]
_Margin = Annotated[
    float | None, Option(metavar="0.01", help="Also test that the model is no worse by more than this.")
]
_Out = Annotated[Path | None, Option(metavar="DIR", help="By default `results` in the workspace.")]
_Run = Annotated[str | None, Argument(help="One of `leafdata runs`; by default the latest.")]
_By = Annotated[list[str] | None, Option(metavar="COLUMN", help="Also slice the scores by this metadata.")]
_Verify = Annotated[bool, Option("--verify", help="Score again with pycocotools, and compare.")]

_SCORING: Shared = {
    "protocol": (
        Annotated[Literal["coco", "ultralytics"], Option(help="ultralytics adds that tool's figures.")],
        "coco",
    ),
    "verify": (_Verify, False),
}


@command(app, _PANEL, "eval", shared=_SCORING | TRAINING)
def evaluate(
    progress: Progress,
    models: _Models = None,
    ablate: _Ablate = None,
    kfold: _Kfold = None,
    ttest: Annotated[bool, Option("--ttest", help="Test each model against the baseline, paired by fold.")] = False,
    primary: _Primary = None,
    margin: _Margin = None,
    out: _Out = None,
    recipe: RecipeOption = "default",
    on: Annotated[
        list[str] | None, Option(metavar="SOURCE", help="Score the trained models on this dataset. Repeatable.")
    ] = None,
    robustness: Annotated[bool, Option("--robustness", help="Also score under dim light, blur and the like.")] = False,
    rename: Annotated[
        list[str] | None, Option(metavar="THEIRS=OURS", help="Map a class of --on to the models'. Repeatable.")
    ] = None,
    by: _By = None,
    **options: Any,
) -> object:
    """Train what is missing, score the models on the test part, and write the report."""
    options = with_parsed_settings(options) | {"rename": pairs(rename, "--rename", "THEIRS=OURS")}
    options |= {"primary": primary, "margin": margin, "ablate": ablate, "robustness": robustness}
    return leafdata.evaluate(
        models or (), kfold=kfold, ttest=ttest, out=out, recipe=recipe, on=on, by=by or (), progress=progress, **options
    )


@command(app, _PANEL, shared=_SCORING)
def report(
    progress: Progress,
    run: _Run = None,
    out: _Out = None,
    by: _By = None,
    workspace: WorkspaceOption = None,
    **options: Any,
) -> object:
    """Write a study's report again. It never trains."""
    return leafdata.rebuild_report(run, workspace=workspace, out=out, by=by or (), progress=progress, **options)


@command(app, _PANEL, "app")
def open_app(
    progress: Progress,
    run: _Run = None,
    port: Annotated[int | None, Option(metavar="N", help="By default 5151, or any that is free.")] = None,
    browser: Annotated[bool, Option(help="Open it in a browser.")] = True,
    apply_tags: Annotated[
        bool, Option("--apply-tags", help="Act on the tags set in the app, without opening it.")
    ] = False,
    workspace: WorkspaceOption = None,
) -> object:
    """Open the photos, labels and errors in FiftyOne, until Ctrl-C. It never trains."""
    if apply_tags:
        return leafdata.apply_tags(workspace=workspace, progress=progress)
    return leafdata.app(run, workspace=workspace, port=port, browser=browser, progress=progress)


@command(app, _PANEL, shared=_SCORING)
def score(
    progress: Progress,
    truth: Annotated[Path, Argument(help="A COCO file, or a folder of photos and labels.")],
    predictions: Annotated[Path, Argument(help="A file or folder of labels with scores, such as COCO results.")],
    other: Annotated[Path | None, Argument(help="A second set of predictions, to compare with the first.")] = None,
    confidence: Annotated[
        float, Option(metavar="SCORE", help="The lowest that counts for precision and recall.")
    ] = 0.25,
    classes: Annotated[str | None, Option(metavar="A,B,...", help="The model's class names, from id 0.")] = None,
    cap: Annotated[
        int | None, Option(metavar="N", help="The most boxes for an image and class; by default 300.")
    ] = None,
    encoding: Annotated[str | None, Option(metavar="NAME", help="That of files which are not UTF-8.")] = None,
    **options: Any,
) -> object:
    """Score predictions made elsewhere, or compare two sets. It needs no workspace."""
    return leafdata.score(
        truth, predictions, other, confidence=confidence, classes=classes, cap=cap, encoding=encoding, **options
    )


@command(app, _PANEL)
def recompute(
    progress: Progress,
    bundle: Annotated[Path, Argument(help="A report's bundle.zip.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="Also write the report there, without photos.")] = None,
    verify: _Verify = False,
) -> object:
    """Compute every score in a reviewers' bundle again. It needs no workspace."""
    return leafdata.recompute(bundle, out=out, verify=verify)


@command(app, _WHOLE_JOB)
def recipes(
    progress: Progress,
    name: Annotated[str | None, Argument(help="A shipped recipe, or the path of your own to validate.")] = None,
    copy: Annotated[Path | None, Option(metavar="FILE", help="Copy it there, to edit.")] = None,
) -> object:
    """List the recipes, show one, or copy one."""
    return leafdata.recipes(name, copy=copy)


@command(app, _WHOLE_JOB, shared=TRAINING)
def run(
    progress: Progress,
    recipe: Annotated[str, Argument(help="One of `leafdata recipes`, or the path of your own.")],
    sources: Annotated[list[Path] | None, Argument(help="Folders, zips or tars; none if they are ingested.")] = None,
    models: _Models = None,
    ablate: _Ablate = None,
    kfold: _Kfold = None,
    primary: _Primary = None,
    margin: _Margin = None,
    out: _Out = None,
    **options: Any,
) -> object:
    """Follow a recipe: ingest, dedupe, check, split, augment and eval."""
    options = with_parsed_settings(options) | {"primary": primary, "margin": margin, "ablate": ablate}
    return leafdata.run(recipe, sources or (), models=models or (), kfold=kfold, out=out, progress=progress, **options)


@command(app, _WHOLE_JOB)
def demo(
    progress: Progress,
    out: Annotated[Path, Option(metavar="DIR", help="For the sources and the report.")] = Path("leafdata-demo"),
    device: DeviceOption = None,
    workspace: Annotated[Path | None, Option("--workspace", "-w", metavar="DIR", help="By default in --out.")] = None,
) -> object:
    """Run the whole job on synthetic leaves, offline, in a few minutes."""
    return leafdata.demo(out, workspace=workspace, device=device, progress=progress)
