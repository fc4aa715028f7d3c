"""Plans a study: its jobs, and the record of all that it is made from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from leafdata.api._findings import find_shortcuts
from leafdata.api._options import StudyOptions, start_notes
from leafdata.api._other_data import OtherData
from leafdata.api.augment import augment
from leafdata.api.split import current_split, parts_of, say_if_variants_lack, settings_for
from leafdata.core.dataset import Dataset
from leafdata.core.errors import LeafdataError, UsageError
from leafdata.core.findings import KINDS
from leafdata.core.progress import Progress
from leafdata.core.recipe import Recipe, Splitting
from leafdata.core.words import counted, listed
from leafdata.curate.quality import shortcuts
from leafdata.curate.scorable import DERIVED, TRAIN_ONLY, told_unscored
from leafdata.report.results import verdict
from leafdata.study import tuning
from leafdata.study.jobs.models import resolve_models
from leafdata.study.jobs.plan import Job, Parts, plan_jobs, seen_in
from leafdata.study.origin import account_of, origin_of
from leafdata.study.record import Command, Remark
from leafdata.study.trained import TrainedModel, predicting_jobs
from leafdata.workspace import decisions, view
from leafdata.workspace.database import Database
from leafdata.workspace.store import Workspace


@dataclass(frozen=True)
class PlannedStudy:
    """`facts` are further fields of its record. `trials` are still to be given to each model and fold."""

    recipe: Recipe
    jobs: list[Job]
    remarks: list[Remark]
    facts: dict[str, Any]
    trials: int = 0


def plan_training(
    store: Workspace, command: Command, options: StudyOptions, other: OtherData | None, progress: Progress
) -> PlannedStudy:
    """Its recipe has the split and the augmentation that the workspace really has."""
    models = resolve_models(options.recipe, not store.is_dry_run, options.stated_for_all)
    remarks = start_notes(models)
    if (names := [each.name for each in models if each.outside]) and (other or command == "train"):
        raise UsageError(f"{names[0]} holds predictions, not a model. Only `eval` without --on can take it.")
    with store.locked():
        _follow_recipe(store, options, progress)
        with store.changing() as database:
            split = _split(database, options)
            dataset = current_split(store, database, split, options.folded, progress)
            folds = range(1, split.kfold + 1) if options.folded else [None]
            splits = {fold: parts_of(database, dataset, split, fold, options.keep_copies) for fold in folds}
            say_if_variants_lack(database, dataset, progress)
            copies = any((parts["train"].images["excluded"] != "").any() for parts in splits.values())
            facts: dict[str, Any] = {
                "account": account_of(database, dataset),
                "origin": origin_of(database, dataset, copies),
            }
            about_the_photos = (
                list(_about_the_photos(store, dataset, progress)) if command == "eval" and not other else []
            )
            changes = {"split": split, "augment": view.augment_settings(database)}
    recipe = options.recipe.model_copy(
        update=changes
        | {"models": (names := [each.name for each in models]), "primary": options.primary_among(names)}
        | {"score_on": "folds" if options.folded else "hold-out"}
    )
    if other:
        splits = {fold: {**parts, "test": other.unseen(seen_in(parts))} for fold, parts in splits.items()}
    if command == "eval":
        remarks += [*about_the_photos, *_about_the_tests(list(splits.values()), other)]
    for model in (each for each in models if each.pretrained and not each.pretrained.exists()):
        progress.say(f"{model.name} would start from {model.pretrained}, which a dry run does not fetch.")
    jobs = plan_jobs(models, splits, options.seeds, store.runs)
    facts["revisions"] = {each.name: each.revisions for each in models}
    if recipe.tune and (done := tuning.if_tuned_before(jobs, recipe.tune)):
        return PlannedStudy(recipe, done[0], remarks, facts | {"trials": done[1]})
    return PlannedStudy(recipe, jobs, remarks, facts, recipe.tune)


def plan_scoring(
    store: Workspace, models: Sequence[TrainedModel], options: StudyOptions, other: OtherData, progress: Progress
) -> PlannedStudy:
    """Stored models on other data. They keep the record of what they were trained on."""
    with store.reading() as database:
        jobs = predicting_jobs(models, view.ingested_images(store, database), other.unseen)
    for study in {each.study.name: each.study for each in models}.values():
        names = listed((each.name for each in models if each.study.name == study.name), 20)
        progress.say(f"Scoring {names} as trained in {study.description}.")
    record = models[0].study.record
    recipe = options.recipe.model_copy(update={"primary": options.primary_among(options.recipe.models)})
    facts = {
        "trials": [trial for each in models for trial in each.study.record.trials if trial.model == each.name],
        "account": record.account,
        "origin": record.origin,
        "revisions": {each.name: each.study.record.revisions.get(each.name, {}) for each in models},
        "trained_on": record.splits,
    }
    return PlannedStudy(
        recipe, jobs, list(_about_the_tests(list({j.fold: j.parts for j in jobs}.values()), other)), facts
    )


def what_it_can_show(options: StudyOptions, planned: PlannedStudy) -> Iterator[str]:
    """Why it can name no winner, whatever the scores will be."""
    recipe, jobs = planned.recipe, planned.jobs
    tests = {job.fold: job.parts["test"] for job in jobs}.values()
    groups = {group for test in tests for group in test.images.loc[test.boxes["image_id"].unique(), "group"]}
    runs = {model: len({job.repeat for job in jobs if job.model == model}) for model in recipe.models}
    outside = {job.model for job in jobs if job.outside}
    facts = verdict.StudyDesign(recipe, options.folded, options.tested, len(groups), runs, outside)
    obstacles = {model: facts.obstacle(model) for model in recipe.models[1:]}
    for obstacle in dict.fromkeys(filter(None, obstacles.values())):
        hindered = [model for model, own in obstacles.items() if own == obstacle]
        which = "" if len(hindered) == len(obstacles) else f" between {recipe.models[0]} and {listed(hindered, 10)}"
        yield f"This study can name no winner{which}, because {obstacle}"
    if recipe.margin and not recipe.primary and len(recipe.models) > 2:
        yield "--margin is tested for one model only. Name it with --primary."


def _split(database: Database, options: StudyOptions) -> Splitting:
    """The number of folds is followed, since other folds are kept beside them."""
    folds = {"split.kfold": options.recipe.split.kfold} if options.folded and "split.kfold" in options.stated else {}
    return settings_for(database, options.recipe, folds | dict(options.split_overrides))


def _follow_recipe(store: Workspace, options: StudyOptions, progress: Progress) -> None:
    """Do what the recipe states and the workspace lacks. Stop where that would replace something."""
    recipe, stated = options.recipe, options.stated
    wants_variants = any(key.startswith("augment.") for key in stated)
    with store.changing() as database:
        split, variants = _split(database, options), view.augment_settings(database)
        keys = ["seed", *(() if options.folded else ("shares", "keep_original", "hold_out"))]
        differing = [
            key
            for key in keys
            if f"split.{key.replace('shares', 'ratio')}" in stated and getattr(split, key) != getattr(recipe.split, key)
        ]
        if differing:
            raise _not_followed(options, f"its split is {recipe.split.holdout}, and the workspace's {split.holdout}")
        if "screen" in stated and sorted(recipe.screen) != (screened := decisions.screened_for(database)):
            theirs, ours = (listed(each, 20) or "nothing" for each in (recipe.screen, screened))
            raise _not_followed(options, f"it screens out {theirs}, and the workspace {ours}")
        if wants_variants and variants.copies and variants != recipe.augment:
            raise _not_followed(options, "the workspace has the variants of another augmentation")
        if not (wants_variants and recipe.augment.copies):
            return
        current_split(store, database, split, options.folded, progress)
    if made := augment(workspace=store, recipe=recipe, progress=progress).made:
        progress.say(f"Ran augment first, as the recipe says: {counted(made, 'new variant')}.")


def _not_followed(options: StudyOptions, cause: str) -> LeafdataError:
    return LeafdataError(
        f"The recipe cannot be followed as the workspace stands: {cause}. `leafdata run {options.recipe_name}` changes "
        "the workspace to follow it. To take only its training, copy its `train` section to a recipe of your own."
    )


def _about_the_photos(store: Workspace, dataset: Dataset, progress: Progress) -> Iterator[Remark]:
    originals = dataset.where(dataset.images["parent"] == "")
    # The account of the images tells of derived boxes, and a --train-only source is the user's own choice.
    yield from map(Remark, told_unscored(originals.images[~originals.images["unscored"].isin([DERIVED, TRAIN_ONLY])]))
    if told := shortcuts.told(find_shortcuts(store, originals, progress).cues):
        yield Remark(told, KINDS["shortcut"].advice)


def _about_the_tests(splits: Sequence[Parts], other: OtherData | None) -> Iterator[Remark]:
    yield from other.remarks([parts["test"] for parts in splits]) if other else ()
    tested = pd.concat(parts["test"].images for parts in splits).drop_duplicates("sha256")
    if altered := int(tested["augmented"].sum()):
        yield Remark(
            f"{altered:,} of the {counted(len(tested), 'test photo')} came already augmented, and were scored because "
            "too few are unaltered.",
            "If that was done inside the boxes, the labels show in the pixels. "
            "An export without augmentation is safer.",
        )
