"""`leafdata split`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pandas as pd

from leafdata.core.dataset import PARTS, Dataset
from leafdata.core.errors import LeafdataError, UsageError
from leafdata.core.progress import SILENT, Progress
from leafdata.core.recipe import Recipe, Splitting, load_recipe
from leafdata.core.words import counted, listed
from leafdata.curate.kinship import COPY_RULES, RULES
from leafdata.curate.splitting import CannotSplitError, Splitter, folds_scheme, holdout_scheme, take_parts
from leafdata.pipeline.deduping import ensure_kinship
from leafdata.pipeline.inspecting import composition, exclusions
from leafdata.workspace import freshness, view
from leafdata.workspace.database import Database
from leafdata.workspace.store import Location, Workspace

_FAR_FROM_SHARE = 0.1


@dataclass(frozen=True)
class Split:
    """`parts` and `folds` count groups, photos and each class's boxes; `excluded` counts images by reason."""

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
    fresh: bool = False,
    progress: Progress = SILENT,
) -> Split:
    """Make a grouped, stratified hold-out split and folds, keeping whatever has been assigned with these settings.

    A setting left as None stays as it was; at first it is the default recipe's.

    Args:
        ratio: `train:val:test`, or `train:test` with a ninth of train for val.
        fresh: Forget the assignments and draw anew.
    """
    wishes = {"split.ratio": ratio, "split.kfold": kfold, "split.seed": seed}
    try:
        recipe = load_recipe().with_settings(wishes)
    except LeafdataError as error:
        raise UsageError(error) from error
    store = Workspace(workspace)
    with store.changing(progress) as database:
        ensure_kinship(store, database, progress)
        settings = settings_for(database, recipe, wishes)
        no_folds = _place(database, view.load(store, database), settings, kfold is not None, fresh)
        dataset = view.load(store, database)
    return Split(
        settings.ratio,
        None if no_folds else settings.kfold,
        settings.seed,
        composition(dataset, "part"),
        None if no_folds else composition(dataset, "fold"),
        exclusions(dataset),
        [*_notes(dataset, settings), *([f"No folds were made. {no_folds}"] if no_folds else [])],
    )


def settings_for(database: Database, recipe: Recipe, wishes: Mapping[str, object]) -> Splitting:
    """The workspace's own settings, or else the recipe's, with the user's wishes laid over them."""
    current = Recipe(split=view.split_settings(database) or recipe.split)
    return current.with_settings({key: value for key, value in wishes.items() if key.startswith("split.")}).split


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
    made = f"{settings.ratio}, {'no' if no_folds else settings.kfold} folds, seed {settings.seed}"
    progress.say(f"{'Brought the split up to date' if last else 'Ran split first'}: {made}.")
    return view.load(store, database)


def parts_of(
    database: Database, dataset: Dataset, settings: Splitting, fold: int | None, keep_copies: bool = False
) -> dict[str, Dataset]:
    scheme = folds_scheme(settings, fold) if fold else holdout_scheme(settings)
    return take_parts(dataset, view.slots(database, scheme), keep_copies)


def _place(database: Database, dataset: Dataset, settings: Splitting, need_folds: bool, fresh: bool = False) -> str:
    """Store the placements. Returns why there are no folds, if they could not be made and were not needed."""
    schemes = [holdout_scheme(settings), *(folds_scheme(settings, fold) for fold in range(settings.kfold + 1))]
    if fresh:
        database.delete_each("placements", "scheme", schemes)
    splitter = Splitter(dataset, settings, {scheme: view.slots(database, scheme) for scheme in schemes})
    placements: dict[str, pd.Series[str]] = {}
    no_folds = ""
    try:
        placements |= splitter.holdout()
        placements |= splitter.folds()
    except CannotSplitError as error:
        no_folds = f"{error}{_links_of(database, dataset, error.group)}"
        if need_folds or not placements:
            raise LeafdataError(no_folds) from error
    for scheme, slots in placements.items():
        database.write("placements", pd.DataFrame({"scheme": scheme, "sha256": slots.index, "slot": slots.to_numpy()}))
    database.record_step("split", settings.model_dump(), freshness.split_inputs(dataset))
    return no_folds


def _links_of(database: Database, dataset: Dataset, group: str) -> str:
    links, paths = database.read("links"), dataset.images["source_path"]
    links = links[(links["first"].map(dataset.images["group"]) == group) & ~links["rule"].isin(COPY_RULES)]
    return "".join(
        f"\n  {counted(len(own), 'link')} by {RULES[str(rule)]}, such as {paths[own['first'].iloc[0]]} with "
        f"{paths[own['second'].iloc[0]]}. To turn that rule off: leafdata dedupe --without {rule}"
        for rule, own in links.groupby("rule")
    )


def _notes(dataset: Dataset, settings: Splitting) -> Iterator[str]:
    scored = dataset.where(dataset.images["scored"])
    for column, slots, where in (("part", len(PARTS), "part"), ("fold", settings.kfold, "fold")):
        reach = scored.boxes["image_id"].map(scored.images[column]).groupby(scored.boxes["class"]).nunique()
        if rare := list(reach.index[reach.between(1, slots - 1)]):
            yield f"Too few groups to reach every {where}: {listed(rare, 10)}."
    shares = scored.images["part"].value_counts(normalize=True).reindex(PARTS, fill_value=0)
    if (shares - list(settings.shares)).abs().max() > _FAR_FROM_SHARE:
        yield f"Whole groups, and those placed before, allow only {':'.join(f'{share:.0%}' for share in shares)}."
    images = dataset.images
    if unscored := int(((images["parent"] == "") & (images["excluded"] == "") & ~images["scored"]).sum()):
        yield f"Never scored: {counted(unscored, 'photo')} with derived boxes or from a --train-only source."
