"""`leafdata recipes` and `run`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

import pandas as pd

from leafdata.api._findings import to_leave_out
from leafdata.api._options import TrainingKeywords, study_options
from leafdata.api.augment import AugmentResult, augment
from leafdata.api.check import CheckResult, check
from leafdata.api.dedupe import DedupeResult, dedupe
from leafdata.api.evaluate import evaluate_study
from leafdata.api.ingest import IngestResult, ingest
from leafdata.api.report import EvaluateResult, ReportOptions
from leafdata.api.split import SplitResult, split
from leafdata.core.errors import LeafdataError, UsageError
from leafdata.core.files import write_bytes
from leafdata.core.progress import SILENT, Progress
from leafdata.core.recipe import Recipe, Splitting, load_recipe, recipe_file, shipped_recipes
from leafdata.core.words import counted, listed
from leafdata.curate.augment import generate
from leafdata.detectors.devices import choose_devices
from leafdata.detectors.part_files import Plugins
from leafdata.report.results.folder import require_room
from leafdata.study.jobs.models import check_models
from leafdata.workspace import decisions, view
from leafdata.workspace.store import Location, Workspace, open_workspace


@dataclass(frozen=True)
class RecipesResult:
    """`recipes` has each one's `name`, `models`, `split`, `growth`, `epochs`, `batch` and `description`.

    For a single recipe, `text` is its file and `copy` where that was copied to.
    """

    recipes: pd.DataFrame
    text: str | None
    copy: Path | None


@dataclass(frozen=True)
class RunResult:
    """The result of each step. `ingested` is None if no source was given."""

    ingested: IngestResult | None
    deduped: DedupeResult
    checked: CheckResult
    split: SplitResult
    augmented: AugmentResult
    evaluation: EvaluateResult


def recipes(name: str | Path | None = None, *, copy: Location | None = None) -> RecipesResult:
    """List the shipped recipes; or validate one, by name or path, and give its text.

    Args:
        copy: A new file, or a folder, to copy it to.
    """
    if name is None:
        if copy:
            raise UsageError("Name the recipe to copy: leafdata recipes NAME --copy FILE")
        return RecipesResult(pd.DataFrame(_summary(each, load_recipe(each)) for each in shipped_recipes()), None, None)
    file, recipe = recipe_file(name), load_recipe(name)
    if str(name) not in shipped_recipes():
        generate.check(recipe.augment, file)
        check_models(recipe, Plugins.named(recipe.plugins))
    target = None if copy is None else Path(copy) / file.name if Path(copy).is_dir() else Path(copy)
    if target:
        if target.exists():
            raise LeafdataError(f"{target} exists. Name a new file.")
        write_bytes(target, file.read_bytes())
    return RecipesResult(pd.DataFrame([_summary(str(name), recipe)]), file.read_text("utf-8-sig"), target)


def _summary(name: str, recipe: Recipe) -> dict[str, object]:
    return {
        "name": name,
        "models": listed(recipe.models, 2),
        "split": f"{recipe.split.kfold} folds" if recipe.score_on == "folds" else recipe.split.ratio,
        "growth": round(1 + recipe.augment.copies, 6),
        "epochs": recipe.train.epochs,
        "batch": recipe.train.batch,
        "description": recipe.description,
    }


def run(
    recipe: str | Path,
    sources: Location | Sequence[Location] = (),
    *,
    workspace: Location | None = None,
    models: Sequence[str] = (),
    ablate: str | None = None,
    kfold: int | None = None,
    primary: str | None = None,
    margin: float | None = None,
    out: Location | None = None,
    progress: Progress = SILENT,
    **keywords: Unpack[TrainingKeywords],
) -> RunResult:
    """Follow a recipe from end to end: ingest, dedupe, check and screen, split, augment, evaluate.

    With no sources it starts from the workspace as it is. `dry_run` changes nothing. The other arguments are
    those of `evaluate`, and outrank the recipe. Two or more models on folds are given the paired t-tests.
    """
    options = study_options(
        recipe, models, keywords, kfold, claim={"primary": primary, "margin": margin}, ablate=ablate
    )
    store, resolved = open_workspace(workspace, progress, "dry run" if options.dry_run else "change"), options.recipe
    generate.check(resolved.augment, recipe)
    if options.device:
        choose_devices(options.device)
    require_room(Path(out or store.folder / "results"))
    ingested = ingest(sources, workspace=store, progress=progress) if sources else None
    for source in ingested.sources if ingested else ():
        progress.say(source.told())
    for note in ingested.notes if ingested else ():
        progress.say(note)
    deduped = dedupe(workspace=store, progress=progress)
    progress.say(deduped.told())
    checked = _screen(store, resolved, progress)
    on_folds = resolved.split.kfold if resolved.score_on == "folds" else None
    parts = _split(store, resolved.split, on_folds, progress)
    for note in parts.notes:
        progress.say(note)
    augmented = augment(workspace=store, recipe=resolved, progress=progress)
    progress.say(f"{counted(augmented.variants, 'variant')} for training, {augmented.made:,} of them new.")
    ttest = bool(on_folds) and len(resolved.models) > 1
    of_training = [key for key in options.stated if not key.startswith(("split.", "augment.", "screen"))]
    options = replace(options, split_overrides={}, stated=of_training, ttest=ttest)  # the rest has been followed
    evaluation = evaluate_study(store, options, ReportOptions(), out, progress)
    return RunResult(ingested, deduped, checked, parts, augmented, evaluation)


def _split(store: Workspace, asked: Splitting, kfold: int | None, progress: Progress) -> SplitResult:
    """A test part that the user has chosen stays, unless the recipe chooses one too."""
    chooses = asked.keep_original or asked.hold_out
    with store.reading() as database:
        test = asked if chooses else view.split_settings(database) or asked
    parts = split(
        workspace=store,
        ratio=asked.ratio,
        kfold=kfold,
        seed=asked.seed,
        keep_original=test.keep_original,
        hold_out=test.hold_out,
        progress=progress,
    )
    progress.say(f"Split into {kfold} folds." if kfold else f"Hold-out split: {parts.holdout}.")
    return parts


def _screen(store: Workspace, recipe: Recipe, progress: Progress) -> CheckResult:
    """Exclude what the recipe screens out, in place of what any earlier recipe did."""
    with store.changing() as database:
        decisions.screen(database, [], pd.DataFrame(columns=["image_id", "finding"]))
    checked = check(workspace=store, imgsz=recipe.train.imgsz, progress=progress)
    counts = checked.summary[["finding", "images"]].to_numpy()
    found = listed((f"{finding} in {counted(images, 'image')}" for finding, images in counts), 20) or "nothing"
    progress.say(f"Check found {found}: {checked.page}" if checked.page else f"Check found {found}.")
    if recipe.screen:
        with store.changing() as database:
            decisions.screen(database, recipe.screen, to_leave_out(store, database, recipe.screen, progress))
            left = int((view.for_screening(store, database).images["excluded"] == "").sum())
        progress.say(f"Screened for {listed(recipe.screen, 20)}, which leaves {counted(left, 'photo')}.")
    return checked
