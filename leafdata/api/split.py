"""`leafdata split`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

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
from leafdata.curate.scorable import AUGMENTED, told_unscored
from leafdata.curate.selection import exclusions
from leafdata.curate.split import gate
from leafdata.curate.split.splitter import CannotSplitError, Splitter, folds_scheme, holdout_scheme
from leafdata.workspace import freshness, steps, variants, view
from leafdata.workspace import hold_out as held_out
from leafdata.workspace.database import Database
from leafdata.workspace.lookup import as_names
from leafdata.workspace.store import Location, Workspace, open_workspace

_FAR_FROM_SHARE = 0.05
_UNDOING = {"column": "dedupe --group-by none", "user": "part --undo FILE"}


@dataclass(frozen=True)
class SplitResult:
    """The split as it now stands.

    Attributes:
        parts, folds: How many groups, photos and boxes of each class each has.
        excluded, unscored: How many images are not used, and how many are only trained on, by reason.
        moved: Each `file` that left its place in a stored `split`, and where it was `before` and is `now`.
    """

    holdout: str
    ratio: str
    kfold: int | None
    seed: int
    parts: pd.DataFrame
    folds: pd.DataFrame | None
    excluded: dict[str, int]
    notes: list[str]
    unscored: dict[str, int]
    moved: pd.DataFrame


class _Placing(NamedTuple):
    """`no_folds` is why there are none."""

    no_folds: str
    moved: pd.DataFrame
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
        dataset = view.load(store, database, split=settings)
        no_folds, moved, repairs = _place(database, dataset, settings, kfold is not None, fresh)
        dataset = view.placed(database, dataset)
    originals = dataset.images[dataset.images["parent"] == ""]
    return SplitResult(
        settings.holdout,
        settings.ratio,
        None if no_folds else settings.kfold,
        settings.seed,
        composition(dataset, "part"),
        None if no_folds else composition(dataset, "fold"),
        exclusions(originals),
        [*repairs, *_notes(dataset, settings), *([f"No folds were made. {no_folds}"] if no_folds else [])],
        exclusions(originals, "unscored"),
        moved,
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
    dataset = view.load(store, database, split=settings)
    unfolded = dataset.images.loc[dataset.images["scored"], "fold"].isna().any()
    last = database.step("split")
    if last == (settings.model_dump(), freshness.split_inputs(dataset)) and not (need_folds and unfolded):
        return dataset
    no_folds, _, repairs = _place(database, dataset, settings, need_folds)
    made = f"{settings.holdout}; {'no' if no_folds else settings.kfold} folds"
    progress.say(f"{'Brought the split up to date' if last else 'Ran split first'}: {made}.")
    for note in repairs:
        progress.say(note)
    return view.placed(database, dataset)


def parts_of(
    database: Database, dataset: Dataset, settings: Splitting, fold: int | None, keep_copies: bool = False
) -> dict[str, Dataset]:
    scheme = folds_scheme(settings, fold) if fold else holdout_scheme(settings)
    parts = gate.take_parts(dataset, view.slots(database, scheme), database.read("cuts"), fold is None, keep_copies)
    return parts | {"train": with_chosen_variants(parts["train"], view.augment_settings(database))}


def say_if_variants_lack(database: Database, dataset: Dataset, progress: Progress) -> None:
    if lacking := len(variants.lacking(database, dataset, view.augment_settings(database))):
        progress.say(f"Variants are missing for {counted(lacking, 'photo')}. `leafdata augment` makes them.")


def _place(
    database: Database, dataset: Dataset, settings: Splitting, need_folds: bool, fresh: bool = False
) -> _Placing:
    """Store the placements. Folds that cannot be made are a fault only if they are needed."""
    originals = dataset.images[dataset.images["parent"] == ""]
    held_out.require_clear(database, originals, settings.hold_out)
    schemes = [holdout_scheme(settings), *(folds_scheme(settings, fold) for fold in range(settings.kfold + 1))]
    if fresh:
        steps.forget_split(database, schemes)
    earlier = {scheme: view.slots(database, scheme) for scheme in schemes}
    splitter, placements, no_folds = Splitter(dataset, settings, earlier), dict[str, "pd.Series[str]"](), ""
    try:
        placements |= splitter.holdout()
        placements |= splitter.folds()
    except CannotSplitError as error:
        no_folds = f"{error}{_links_of(database, dataset, error.group)}"
        if need_folds or not placements:
            raise LeafdataError(no_folds) from error
        steps.forget_split(database, schemes[1:])  # they were for other groups
    steps.store_split(database, placements, settings, freshness.split_inputs(dataset))
    titles = {schemes[0]: "hold-out split", schemes[1]: "folds"}
    used = originals[originals["excluded"] == ""]
    moves = {
        title: _moves(used, earlier[name], placements[name]) for name, title in titles.items() if name in placements
    }
    notes = [
        _told(title, moves[title], name in splitter.redrawn)
        for name, title in titles.items()
        if len(moves.get(title, ()))
    ]
    return _Placing(no_folds, pd.concat(moves, names=["split"]).reset_index("split").reset_index(drop=True), notes)


def _moves(images: pd.DataFrame, before: pd.Series[str], now: pd.Series[str]) -> pd.DataFrame:
    table = images[["file"]].assign(before=images["sha256"].map(before), now=images["sha256"].map(now)).dropna()
    return table[table["before"] != table["now"]]


def _told(title: str, moves: pd.DataFrame, redrawn: bool) -> str:
    def named(slot: str) -> str:
        return f"fold {slot}" if slot.isdigit() else "no fold" if title == "folds" else slot

    ways = moves.groupby(["before", "now"]).size().sort_values(ascending=False, kind="stable").reset_index()
    told = listed((f"{number:,} from {named(before)} to {named(now)}" for before, now, number in ways.to_numpy()), 4)
    return (
        f"The groups or the photos to score have changed, so leafdata {'redrew' if redrawn else 'repaired'} the stored "
        f"{title}. {counted(len(moves), 'photo')} moved: {told}."
    )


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
    counting = dataset.images["scored"] | (dataset.images["unscored"] == AUGMENTED) & (dataset.images["parent"] == "")
    shares = (
        dataset.images.loc[counting, "part"].replace("", None).value_counts(normalize=True).reindex(PARTS, fill_value=0)
    )
    if settings.keep_original:
        files = dataset.images[(dataset.images["parent"] == "") & (dataset.images["published_part"] != "")]
        now = files["group"].map(scored.images.groupby("group")["part"].first()).dropna()
        moved = int((now != files.loc[now.index, "published_part"]).sum())
        yield f"Moved {moved:,} of the {counted(len(files), 'image')} in the sources' own split."
    elif not settings.hold_out and (shares - list(settings.shares)).abs().max() > _FAR_FROM_SHARE:
        ratio = ":".join(f"{share:.0%}" for share in shares)
        yield f"Whole groups, which stay where they are placed, allow only {ratio} of the photos."
    yield from told_unscored(originals := dataset.images[dataset.images["parent"] == ""])
    for file in originals.loc[originals["unscored"] == AUGMENTED, "file"].head(1):
        yield f"A photo counts as augmented by its name or by its source's README, as {file} does."
