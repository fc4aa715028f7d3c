"""What `train`, `eval` and `run` are asked to do, checked before any work."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

from leafdata.core.errors import UsageError
from leafdata.core.recipe import Recipe, load_recipe, stated_keys
from leafdata.core.words import listed
from leafdata.detectors.part_files import Plugins
from leafdata.detectors.tiles import tiles_option, without_tiles
from leafdata.detectors.yolo_spec import every_combination
from leafdata.study.jobs.models import (
    ModelSpec,
    check_models,
    design_of,
    is_called,
    is_meant,
    name_and_detector,
    with_weights,
)
from leafdata.study.jobs.plan import SEEDS_OF_A_FOLD
from leafdata.study.record import Remark
from leafdata.workspace.lookup import as_names

type Claim = Mapping[str, object]  # the recipe's `primary` and `margin`, where None leaves one as it is

_RECIPE_KEYWORDS = ("epochs", "imgsz", "batch", "pretrained", "tune")


class TrainingKeywords(TypedDict, total=False):
    """The public keywords that `train`, `evaluate` and `run` share. `evaluate` describes them."""

    epochs: int | None
    imgsz: int | None
    batch: int | None
    pretrained: bool | None
    settings: Mapping[str, object] | None
    plugins: str | Path | Sequence[str | Path] | None
    tune: int | None
    seeds: int
    device: str | None
    threads: int | None
    ray: str | None
    keep_copies: bool
    dry_run: bool


@dataclass(frozen=True)
class StudyOptions:
    """All that a study is asked for.

    Attributes:
        recipe: With the user's models and settings laid over it.
        split_overrides: The keys of the split that the user set. They alone outrank the workspace's own.
        folded: Whether to use the folds, and not the hold-out split.
        recipe_name: As it was given.
        stated: The keys that the recipe or the user gives a value, which the workspace must then agree with.
    """

    recipe: Recipe
    split_overrides: Mapping[str, object]
    folded: bool
    recipe_name: str
    stated: Collection[str]
    ttest: bool = False
    seeds: int = 1
    device: str | None = None
    threads: int | None = None
    ray: str | None = None
    keep_copies: bool = False
    dry_run: bool = False
    robustness: bool = False

    def __post_init__(self) -> None:
        if self.seeds < 1:
            raise UsageError("--seeds is the number of runs, so it is at least 1.")
        if self.seeds > SEEDS_OF_A_FOLD:
            raise UsageError(f"--seeds can be at most {SEEDS_OF_A_FOLD:,}.")
        if self.threads is not None and self.threads < 1:
            raise UsageError("--threads is the number of cores for each job, so it is at least 1.")
        if self.ray and self.device not in (None, "cpu"):
            raise UsageError("With --ray the cluster's GPUs are used. --device can only be cpu, for its CPUs.")
        if self.ttest and len(self.recipe.models) < 2:
            raise UsageError("--ttest compares models, and there is only one. Name two: -m BASELINE -m OTHER.")
        if self.ttest and not self.folded:
            raise UsageError("--ttest pairs the models fold by fold, so it needs folds. Add --kfold 5.")
        if (self.recipe.primary or self.recipe.margin) and len(self.recipe.models) < 2:
            raise UsageError("--primary and --margin are about a comparison. Name two models: -m BASELINE -m OTHER.")
        if self.recipe.primary and not self.primary_among(self.recipe.models):
            others = listed((name_and_detector(each)[0] for each in self.recipe.models[1:]), 20)
            raise UsageError(
                f"The primary model is {self.recipe.primary}, and must be one compared with the baseline: {others}."
            )

    @property
    def stated_for_all(self) -> set[str]:
        """The keys of `train` that outrank each family's own settings. A learning rate is meant for one optimiser."""
        keys = {key.removeprefix("train.") for key in self.stated}
        return keys | ({"optimizer"} if "lr0" in keys else set())

    @property
    def tested(self) -> bool:
        """Whether the folds are to be given the t-tests."""
        return self.ttest or (self.folded and bool(self.recipe.primary or self.recipe.margin))

    def primary_among(self, names: Sequence[str]) -> str | None:
        """`names` are the recipe's models, in order, as the study calls them."""
        wanted, pairs = (self.recipe.primary or "").lower(), zip(self.recipe.models[1:], names[1:], strict=True)
        return next(
            (name for given, name in pairs if wanted in (given.lower(), name_and_detector(given)[0].lower())), None
        )


def study_options(
    recipe: str | Path | Recipe,
    models: Sequence[str],
    keywords: TrainingKeywords,
    kfold: int | None = None,
    ttest: bool = False,
    claim: Claim | None = None,
    ablate: str | None = None,
) -> StudyOptions:
    rest, overrides = _outside_the_recipe(keywords), recipe_overrides(keywords, kfold)
    overrides |= {key: value for key, value in (claim or {}).items() if value is not None}
    split_overrides = {key: value for key, value in overrides.items() if key.startswith("split.")}
    resolved = resolve_recipe(recipe, overrides, models, as_names(keywords.get("plugins") or ()), ablate)
    name = "RECIPE" if isinstance(recipe, Recipe) else str(recipe)
    if claim is None:  # `train`, which compares nothing
        resolved = resolved.model_copy(update={"primary": None, "margin": None})
    stated = {*stated_keys(recipe), *overrides}
    return StudyOptions(resolved, split_overrides, resolved.score_on == "folds", name, stated, ttest, **rest)


def scoring_options(
    recipe: Recipe, models: list[str], keywords: TrainingKeywords, ttest: bool, claim: Claim
) -> StudyOptions:
    """For models that were trained by this recipe. Its claim stands if they are all of its models."""
    dropped = {} if models == recipe.models else dict.fromkeys(claim)
    recipe = recipe.model_copy(update={"models": models} | dropped).with_settings(claim)
    return StudyOptions(recipe, {}, recipe.score_on == "folds", "", (), ttest, **_outside_the_recipe(keywords))


def _outside_the_recipe(keywords: TrainingKeywords) -> dict[str, Any]:
    for name in keywords.keys() - TrainingKeywords.__optional_keys__:
        raise TypeError(f"there is no keyword argument {name!r}")
    return {key: value for key, value in keywords.items() if key not in (*_RECIPE_KEYWORDS, "settings", "plugins")}


def asks_for_training(recipe: str | Path | Recipe, keywords: TrainingKeywords) -> bool:
    """Whether anything is said of how to train, besides how often."""
    said = [keywords.get(name) is not None for name in _RECIPE_KEYWORDS]
    more = keywords.get("settings"), keywords.get("keep_copies")
    return recipe != "default" or any([*said, *more])


def recipe_overrides(keywords: TrainingKeywords, kfold: int | None) -> dict[str, object]:
    """The keys of the recipe that the keywords replace."""
    named = {name: value for name in _RECIPE_KEYWORDS if (value := keywords.get(name)) is not None}
    folds = {} if kfold is None else {"split.kfold": kfold, "score_on": "folds"}
    return {**(keywords.get("settings") or {}), **named, **folds}


def resolve_recipe(
    given: str | Path | Recipe,
    overrides: Mapping[str, object],
    models: Sequence[str],
    files: list[str],
    ablate: str | None,
) -> Recipe:
    written = load_recipe(given)
    recipe = written.with_settings(overrides)
    plugins, named = Plugins.named(files := list(dict.fromkeys([*recipe.plugins, *files]))), model_names(models)
    named = _ablation(ablate, named, plugins) if ablate else named
    recipe = recipe.with_settings({"plugins": files, "models": named or None})
    check_models(recipe, plugins)
    for wanted in recipe.per_model:
        # -m may leave out a model that the recipe has settings for.
        possible = [
            *recipe.models,
            *(written.models if recipe.per_model[wanted] == written.per_model.get(wanted) else ()),
        ]
        if not any(is_meant(wanted, each, plugins) for each in possible):
            known = listed((name_and_detector(each)[0] for each in recipe.models), 20)
            raise UsageError(f"There are settings for {wanted}, which is not among the models: {known}.")
    if not recipe.models:
        raise UsageError("The recipe names no model. Name one with -m.")
    names = [name_and_detector(model)[0] for model in recipe.models]
    if twice := {name for name in names if names.count(name) > 1}:
        raise UsageError(f"{listed(sorted(twice))} is named twice. To repeat a model, use --seeds.")
    all_have_weights = with_weights(recipe.models) == recipe.models
    return recipe.with_settings({"pretrained": True}) if all_have_weights and "pretrained" not in overrides else recipe


def _ablation(variant: str, others: list[str], plugins: Plugins) -> list[str]:
    if not (design := design_of(variant, plugins)):
        raise UsageError(f"--ablate {variant}: name a YOLO and its options, as in yolov8n+se+giou.")
    plain, tiles = without_tiles(variant), tiles_option(variant)
    rows = every_combination(plain, design) if design.options or not tiles else [plain]
    rows += [row + tiles for row in rows if tiles]
    return [*rows, *(each for each in others if not any(is_called(row, each, plugins) for row in rows))]


def model_names(models: Sequence[str]) -> list[str]:
    try:
        return as_names(models)
    except TypeError as error:
        raise UsageError('Each job runs in a process of its own, so name a class as text: "FILE.py:CLASS".') from error


def start_notes(models: Sequence[ModelSpec]) -> list[Remark]:
    if not (named := listed(each.name for each in models if with_weights([each.detector]) and not each.pretrained)):
        return []
    return [
        Remark(f"Only the layers of {named} are used, since all models start alike.", "For the weights: --pretrained.")
    ]
