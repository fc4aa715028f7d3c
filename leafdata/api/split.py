"""`leafdata split`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from leafdata.api.dedupe import ensure_kinship
from leafdata.api.status import composition
from leafdata.core.dataset import PARTS, Dataset
from leafdata.core.errors import LeafdataError, UsageError
from leafdata.core.progress import SILENT, Progress
from leafdata.core.recipe import Recipe, Splitting, load_recipe
from leafdata.core.words import counted, listed
from leafdata.curate.augment.quota import with_chosen_variants
from leafdata.curate.duplicates.groups import COPY_RULES, RULES
from leafdata.curate.selection import exclusions
from leafdata.curate.split.splitter import CannotSplitError, Splitter, folds_scheme, holdout_scheme, take_parts
from leafdata.workspace import freshness, metadata, steps, variants, view
from leafdata.workspace.database import Database
from leafdata.workspace.lookup import as_names
from leafdata.workspace.store import Location, Workspace, open_workspace

_FAR_FROM_SHARE = 0.05
_NO_HOLD_OUT = "The setting is remembered until `leafdata split --hold-out none`."
_UNDOING = {"column": "dedupe --group-by none", "user": "part --undo FILE"}


@dataclass(frozen=True)
class SplitResult:
    """`parts` and `folds` count groups, photos and each class's boxes; `excluded` counts images by reason."""

    holdout: str
    ratio: str
    kfold: int | None
    seed: int
    parts: pd.DataFrame
    folds: pd.DataFrame | None
    excluded: dict[str, int]
    notes: list[str]


def split(
    *,
    workspace: Location | None = None,
    ratio: str | None = None,
    kfold: int | None = None,
    seed: int | None = None,
    keep_original: bool | None = None,
    hold_out: str | Sequence[str] | None = None,
    group_by: str | Sequence[str] | None = None,
    fresh: bool = False,
    progress: Progress = SILENT,
) -> SplitResult:
    """Make a grouped, stratified hold-out split and folds, keeping whatever has been assigned with these settings.

    A setting left as None stays as it was; at first it is the default recipe's.

    Args:
        ratio: `train:val:test`, or `train:test` with a ninth of train for val.
        keep_original: Start from the sources' own split, and move as few images as it takes to keep groups whole.
        hold_out: What the test part is to be: sources by name, or metadata as `field=north`. Empty for neither.
        group_by: As for `dedupe`.
        fresh: Forget the assignments and draw anew.
    """
    if keep_original and hold_out:
        raise UsageError("--keep-original and --hold-out both choose the test part. Give one of them.")
    overrides: dict[str, object] = {"split.ratio": ratio, "split.kfold": kfold, "split.seed": seed}
    if ratio or keep_original is not None or hold_out is not None:  # each names another kind of hold-out split
        overrides |= {"split.keep_original": bool(keep_original), "split.hold_out": as_names(hold_out or ())}
    try:
        recipe = load_recipe().with_settings(overrides)
    except LeafdataError as error:
        raise UsageError(error) from error
    store = open_workspace(workspace, progress)
    with store.changing() as database:
        ensure_kinship(store, database, progress, group_by)
        settings = settings_for(database, recipe, overrides)
        dataset = view.load(store, database)
        no_folds = _place(database, dataset, settings, kfold is not None, fresh)
        dataset = view.placed(database, dataset)
    return SplitResult(
        settings.holdout,
        settings.ratio,
        None if no_folds else settings.kfold,
        settings.seed,
        composition(dataset, "part"),
        None if no_folds else composition(dataset, "fold"),
        exclusions(dataset.images[dataset.images["parent"] == ""]),
        [*_notes(dataset, settings), *([f"No folds were made. {no_folds}"] if no_folds else [])],
    )


def settings_for(database: Database, recipe: Recipe, overrides: Mapping[str, object]) -> Splitting:
    """The workspace's own settings, or else the recipe's, with the user's overrides laid over them."""
    current = Recipe(split=view.split_settings(database) or recipe.split)
    return current.with_settings(overrides).split


def current_split(
    store: Workspace, database: Database, settings: Splitting, need_folds: bool, progress: Progress
) -> Dataset:
    """The dataset with every group placed. A split that is missing or out of date is made on the way."""
    ensure_kinship(store, database, progress)
    dataset = view.load(store, database)
    unfolded = dataset.images.loc[dataset.images["scored"], "fold"].isna().any()
    last = database.step("split")
    if last == (settings.model_dump(), freshness.split_inputs(dataset)) and not (need_folds and unfolded):
        return dataset
    no_folds = _place(database, dataset, settings, need_folds)
    made = f"{settings.holdout}; {'no' if no_folds else settings.kfold} folds"
    progress.say(f"{'Brought the split up to date' if last else 'Ran split first'}: {made}.")
    return view.placed(database, dataset)


def parts_of(
    database: Database, dataset: Dataset, settings: Splitting, fold: int | None, keep_copies: bool = False
) -> dict[str, Dataset]:
    scheme = folds_scheme(settings, fold) if fold else holdout_scheme(settings)
    parts = take_parts(dataset, view.slots(database, scheme), keep_copies)
    return parts | {"train": with_chosen_variants(parts["train"], view.augment_settings(database))}


def say_if_variants_lack(database: Database, dataset: Dataset, progress: Progress) -> None:
    if lacking := len(variants.lacking(database, dataset, view.augment_settings(database))):
        progress.say(f"Variants are missing for {counted(lacking, 'photo')}. `leafdata augment` makes them.")


def _place(database: Database, dataset: Dataset, settings: Splitting, need_folds: bool, fresh: bool = False) -> str:
    """Store the placements. Returns why there are no folds, if they could not be made and were not needed."""
    schemes = [holdout_scheme(settings), *(folds_scheme(settings, fold) for fold in range(settings.kfold + 1))]
    if fresh:
        steps.forget_split(database, schemes)
    splitter = Splitter(dataset, settings, {scheme: view.slots(database, scheme) for scheme in schemes})
    placements: dict[str, pd.Series[str]] = {}
    no_folds = ""
    try:
        placements |= splitter.holdout(_held_out(database, dataset, settings.hold_out))
        placements |= splitter.folds()
    except CannotSplitError as error:
        no_folds = f"{error}{_links_of(database, dataset, error.group)}"
        if need_folds or not placements:
            raise LeafdataError(no_folds) from error
    steps.store_split(database, placements, settings, freshness.split_inputs(dataset))
    return no_folds


def _held_out(database: Database, dataset: Dataset, choices: list[str]) -> pd.Index[str]:
    images = dataset.images[dataset.images["parent"] == ""]
    facts, chosen = metadata.table(database, images).assign(source=images["source"]), pd.Series(False, images.index)
    for choice in choices:
        column, value = (
            choice.split("=", 1) if "=" in choice and choice not in set(facts["source"]) else ("source", choice)
        )
        if (values := facts.get(column.strip().lower())) is None:
            raise LeafdataError(
                f"--hold-out {choice}: there is no such column, only {listed(facts.columns, 20)}. {_NO_HOLD_OUT}"
            )
        if not (fitting := values.str.casefold() == value.strip().casefold()).any():
            known = listed(sorted(values.dropna().unique()), 20)
            raise LeafdataError(f"--hold-out {choice}: no image has that {column}. There are {known}. {_NO_HOLD_OUT}")
        # A photo whose neighbours have a value, and which has none, may well be from the place that is held out.
        unknown = values.isna() & values.notna().groupby(images["source"]).transform("any") & (images["excluded"] == "")
        if unknown.any():
            raise LeafdataError(
                f"--hold-out {choice}: there is no {column} for {listed(images.loc[unknown, 'file'], 3)}. "
                "Give them one and ingest again, or exclude them."
            )
        chosen |= fitting
    return images.index[chosen]


def _links_of(database: Database, dataset: Dataset, group: str) -> str:
    links, paths = database.read("links"), dataset.images["source_path"]
    links = links[(links["first"].map(dataset.images["group"]) == group) & ~links["rule"].isin(COPY_RULES)]
    return "".join(
        f"\n  {counted(len(own), 'link')} by {RULES[str(rule)]}, such as {paths[own['first'].iloc[0]]} with "
        f"{paths[own['second'].iloc[0]]}. To undo that: leafdata {_UNDOING.get(str(rule), f'dedupe --without {rule}')}"
        for rule, own in links.groupby("rule")
    )


def _notes(dataset: Dataset, settings: Splitting) -> Iterator[str]:
    scored = dataset.where(dataset.images["scored"])
    for column, slots, where in (("part", len(PARTS), "part"), ("fold", settings.kfold, "fold")):
        reach = scored.boxes["image_id"].map(scored.images[column]).groupby(scored.boxes["class"]).nunique()
        if rare := list(reach.index[reach.between(1, slots - 1)]):
            cause = (
                "Not in"
                if column == "part" and (settings.keep_original or settings.hold_out)
                else "Too few groups to reach"
            )
            yield f"{cause} every {where}: {listed(rare, 10)}."
    shares = scored.images["part"].value_counts(normalize=True).reindex(PARTS, fill_value=0)
    if settings.keep_original:
        files = dataset.images[(dataset.images["parent"] == "") & (dataset.images["published_part"] != "")]
        now = files["group"].map(scored.images.groupby("group")["part"].first()).dropna()
        moved = int((now != files.loc[now.index, "published_part"]).sum())
        yield f"Moved {moved:,} of the {counted(len(files), 'image')} in the sources' own split."
    elif not settings.hold_out and (shares - list(settings.shares)).abs().max() > _FAR_FROM_SHARE:
        ratio = ":".join(f"{share:.0%}" for share in shares)
        yield f"Whole groups, which stay where they are placed, allow only {ratio} of the scored photos."
    images = dataset.images
    if unscored := int(((images["parent"] == "") & (images["excluded"] == "") & ~images["scored"]).sum()):
        yield f"Never scored: {counted(unscored, 'photo')} with derived boxes or from a --train-only source."
