"""What `train`, `eval` and `run` are asked to do, checked before any work."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypedDict

from leafdata.core.errors import UsageError
from leafdata.core.recipe import Recipe, load_recipe
from leafdata.core.words import listed
from leafdata.study.jobs.models import definition_of, name_and_detector, with_weights
from leafdata.workspace.lookup import as_names


class TrainingOptions(TypedDict, total=False):
    """The keywords that `train`, `evaluate` and `run` share.

    Attributes:
        epochs, imgsz, batch: In place of the recipe's.
        pretrained: Start every model from published weights, which are downloaded once.
        settings: Any keys of the recipe to replace, such as `{"lr0": 0.02}`.
        seeds: Train each model this many times.
        device: `cpu`, `mps`, a GPU's number or several, as `0,1`; by default the best that there is.
        threads: The cores for each job, which decides how many run at once.
        ray: The address of a Ray cluster to run the jobs on.
        keep_copies: Train on spare copies too.
        dry_run: Stop after the plan.
    """

    epochs: int | None
    imgsz: int | None
    batch: int | None
    pretrained: bool | None
    settings: Mapping[str, object] | None
    seeds: int
    device: str | None
    threads: int | None
    ray: str | None
    keep_copies: bool
    dry_run: bool


def recipe_overrides(options: TrainingOptions, kfold: int | None = None) -> dict[str, object]:
    """The keys of the recipe that the options replace."""
    for name in options.keys() - TrainingOptions.__annotations__.keys():
        raise TypeError(f"there is no keyword argument {name!r}")
    if options.get("seeds", 1) < 1:
        raise UsageError("--seeds is the number of runs, so it is at least 1.")
    if (threads := options.get("threads")) is not None and threads < 1:
        raise UsageError("--threads is the number of cores for each job, so it is at least 1.")
    named = {name: options.get(name) for name in ("epochs", "imgsz", "batch", "pretrained")} | {"split.kfold": kfold}
    return {**(options.get("settings") or {}), **{name: value for name, value in named.items() if value is not None}}


def resolve_recipe(given: str | Path | Recipe, overrides: Mapping[str, object], models: Sequence[str]) -> Recipe:
    recipe = load_recipe(given).with_settings({**overrides, "models": _model_names(models) or overrides.get("models")})
    for name in recipe.models:
        definition_of(name)
    if not recipe.models:
        raise UsageError("The recipe names no model. Name one with -m.")
    names = [name_and_detector(model)[0] for model in recipe.models]
    if twice := {name for name in names if names.count(name) > 1}:
        raise UsageError(f"{listed(sorted(twice))} is named twice. To repeat a model, use --seeds.")
    all_have_weights = with_weights(recipe.models) == recipe.models
    return recipe.with_settings({"pretrained": True}) if all_have_weights and "pretrained" not in overrides else recipe


def _model_names(models: Sequence[str]) -> list[str]:
    try:
        return as_names(models)
    except TypeError as error:
        raise UsageError('Each job runs in a process of its own, so name a class as text: "FILE.py:CLASS".') from error


def start_notes(recipe: Recipe) -> list[str]:
    if recipe.train.pretrained or not (files := with_weights(recipe.models)):
        return []
    named = listed(name_and_detector(each)[0] for each in files)
    return [f"Only the layers of {named} are used, since all models start alike. For the weights: --pretrained."]
