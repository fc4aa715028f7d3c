"""Grouped, stratified splits that keep what they have assigned."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leafdata.core.dataset import PARTS, Dataset
from leafdata.core.errors import LeafdataError
from leafdata.core.fingerprint import seed_from
from leafdata.core.recipe import Splitting
from leafdata.core.words import counted, listed
from leafdata.curate.scorable import AUGMENTED, VERSION
from leafdata.curate.split.repair import repaired
from leafdata.curate.split.stratify import FREE, PATIENCE, stratify

# For each scheme, the slot of each content hash. Every choice of settings has schemes of its own.
type Placements = Mapping[str, "pd.Series[str]"]

_NEED_OF_A_CLASS = {"train": 3, "test": 2, "val": 1}  # a rare class is learnt first, then scored, then validated
_NEED_OF_A_PHOTO = 50
_MOST_HELD_OUT = 0.8  # of the scored photos


class CannotSplitError(LeafdataError):
    """The groups do not fit the parts. `group` is the one at fault, if one is."""

    def __init__(self, message: str, group: str = "") -> None:
        super().__init__(message)
        self.group = group


def holdout_scheme(settings: Splitting) -> str:
    choices = [*["original"] * settings.keep_original, *(f"test on {each}" for each in sorted(settings.hold_out))]
    return ", ".join(
        [f"hold-out {':'.join(f'{share:.6g}' for share in settings.shares)}, seed {settings.seed}", *choices]
    )


def folds_scheme(settings: Splitting, fold: int | None = None) -> str:
    """The scheme whose slots are the folds, or the one whose slots are the parts of one fold."""
    return f"{settings.kfold} folds, seed {settings.seed}" + (f", fold {fold}" if fold else "")


class Splitter:
    """Places the groups of a dataset. Only scored photos are balanced; a group without any trains, unless held out.

    Attributes:
        redrawn: The schemes that could not be repaired, and were drawn anew.
    """

    def __init__(self, dataset: Dataset, settings: Splitting, earlier: Placements) -> None:
        self._images = dataset.images[dataset.images["parent"] == ""]
        self._settings, self._earlier = settings, earlier
        # In order of hash, which the store writes fastest.
        self._group_of_hash = self._images.drop_duplicates("sha256").set_index("sha256")["group"].sort_index()
        self._counts, self._is_class = _counts(dataset)
        self._used = used = self._images[self._images["excluded"] == ""]
        self._unscored = pd.Series("train", pd.Index(used["group"].unique()).difference(self._counts.index))
        # Augmented photos that only train count towards the ratio, so that val and test keep their size.
        only_training = ((used["unscored"] == AUGMENTED) & ~used["group"].isin(self._counts.index)).sum()
        self._dilution = 1 + only_training / max(used["scored"].sum(), 1)
        self._sizes = used.loc[used["unscored"].isin(["", VERSION]), "group"].value_counts()
        self.redrawn = set[str]()

    def holdout(self) -> Placements:
        scheme, shares = holdout_scheme(self._settings), dict(zip(PARTS, self._settings.shares, strict=True))
        if self._settings.hold_out:
            named = pd.Index(self._images.loc[self._images["held_out"], "group"].unique())
            if self._counts.index.intersection(named).empty:
                raise CannotSplitError(f"--hold-out {listed(self._settings.hold_out)}: none of its photos is scored.")
            del shares["test"]
            rest = self._place(scheme, self._counts[~self._counts.index.isin(named)], shares)
            return {scheme: self._by_hash(pd.concat([rest, pd.Series("test", named)]))}
        if not self._settings.keep_original:
            return {scheme: self._by_hash(self._place(scheme, self._counts, shares))}
        published = self._published_parts()
        # A part that the sources lack is carved from their train part.
        lacking = {part: share for part, share in shares.items() if part == "train" or part not in set(published)}
        if len(lacking) > 1:
            published.update(self._place(scheme, self._counts.loc[published.index[published == "train"]], lacking))
        return {scheme: self._by_hash(self._place(scheme, self._counts, shares, published))}

    def _published_parts(self) -> pd.Series[str]:
        """The part that holds most of each group's files, so that fewest move. A tie goes to test, then val."""
        files = self._images[
            self._images["published_part"].isin(PARTS) & self._images["group"].isin(self._counts.index)
        ]
        if not (files["published_part"] == "train").any():
            raise CannotSplitError(
                "--keep-original: no source has a split of its own, in folders such as train and test."
            )
        votes = files.groupby(["group", "published_part"]).size().unstack(fill_value=0)
        return votes.reindex(columns=list(reversed(PARTS)), fill_value=0).idxmax(axis="columns").astype("str")

    def folds(self) -> Placements:
        names = [str(fold) for fold in range(1, self._settings.kfold + 1)]
        folds = self._place(folds_scheme(self._settings), self._counts, dict.fromkeys(names, 1))
        placements = {folds_scheme(self._settings): self._by_hash(folds)}
        for name in names:
            scheme = folds_scheme(self._settings, int(name))
            rest = self._place(scheme, self._counts[folds != name], {"train": 8, "val": 1})
            placements[scheme] = self._by_hash(rest.reindex(folds.index, fill_value="test"))
        return placements

    def _place(
        self, scheme: str, counts: pd.DataFrame, weights: Mapping[str, float], preferred: pd.Series[str] | None = None
    ) -> pd.Series[str]:
        """A group stays where it is, or else goes where it is `preferred`, or else where it evens things out."""
        slots, shares = list(weights), self._shares(weights)
        _check_room(self._sizes[counts.index], slots, max(shares))
        needs = np.outer([_NEED_OF_A_CLASS.get(slot, 1) for slot in slots], self._is_class).astype(np.float64)
        needs[:, 0] = _NEED_OF_A_PHOTO
        patience = PATIENCE // (10 if len(slots) == 2 and "val" in slots else 1)  # val's shares are not reported
        things, staying = counts.to_numpy(np.float64), self._staying(scheme, slots).reindex(counts.index, fill_value=0)

        def draw(fixed: NDArray[np.int64]) -> NDArray[np.int64]:
            return stratify(things, shares, needs, fixed, seed_from(scheme), patience)

        # A group that has merged goes where most of it was, and on a tie to train.
        kept = pd.Series(staying.to_numpy().argmax(axis=1), counts.index).where(staying.any(axis="columns"))
        if preferred is not None:
            kept = kept.fillna(preferred.map(slots.index))
        dealt = draw(np.asarray(kept.fillna(FREE), np.int64))
        # The sources' own split is not made even, so it is repaired only if a part is left empty.
        disturbed = preferred is None and self._is_disturbed(scheme, staying)
        if disturbed or len(set(dealt)) < len(slots):
            fresh = draw(np.full(len(counts), FREE))
            mended = repaired(things, np.array(shares), dealt, fresh, staying.to_numpy(np.float64))
            self.redrawn |= {scheme} if mended is None else set()
            dealt = fresh if mended is None else mended
        if empty := [slot for index, slot in enumerate(slots) if index not in dealt]:
            raise CannotSplitError(f"The {counted(len(counts), 'group')} leave none for {empty[0]} ({scheme}).")
        return pd.Series(np.array(slots)[dealt], counts.index)

    def _shares(self, weights: Mapping[str, float]) -> list[float]:
        """Of the scored photos."""
        shares = [weight / sum(weights.values()) for weight in weights.values()]
        if "train" not in weights or self._dilution == 1:
            return shares
        held_out = 1 - shares[0]
        scale = max(1, min(self._dilution, _MOST_HELD_OUT / held_out))
        return [1 - scale * held_out, *(scale * share for share in shares[1:])]

    def _staying(self, scheme: str, slots: Sequence[str]) -> pd.DataFrame:
        """How many of each group's photos each slot has. One that is not in use only breaks a tie."""
        before = self._earlier[scheme].reindex(self._group_of_hash.index)
        weights = np.where(before.index.isin(self._used["sha256"]), 1, 1 / 1024)
        table = pd.DataFrame({slot: (before == slot) * weights for slot in slots})
        return table.groupby(self._group_of_hash).sum()

    def _is_disturbed(self, scheme: str, staying: pd.DataFrame) -> bool:
        """Whether a photo must leave its slot: its group has merged, is now held out, or has nothing left to score."""
        before = self._used["sha256"].map(self._earlier[scheme])
        left = before.isin(staying.columns.drop("train", errors="ignore")) & ~self._used["group"].isin(staying.index)
        return bool(left.any() or ((staying >= 1).sum(axis="columns") > 1).any())

    def _by_hash(self, slot_of_group: pd.Series[str]) -> pd.Series[str]:
        return self._group_of_hash.map(slot_of_group.combine_first(self._unscored)).dropna()


def _counts(dataset: Dataset) -> tuple[pd.DataFrame, list[bool]]:
    """For each scored group its photos, backgrounds, photos of each source and boxes of each class."""
    scored = dataset.where(dataset.images["scored"])
    images, boxes = scored.images, scored.boxes
    backgrounds = pd.Series(~images.index.isin(boxes["image_id"]), images.index)
    photos = pd.DataFrame({"photos": 1, "backgrounds": backgrounds}).groupby(images["group"]).sum()
    sources = images.groupby(["group", "source"]).size().unstack(fill_value=0).add_prefix("source ")
    sources = sources if sources.shape[1] > 1 else sources.iloc[:, :0]
    classes = boxes.groupby([boxes["image_id"].map(images["group"]), "class"]).size().unstack(fill_value=0)
    counts = photos.join(sources).join(classes.add_prefix("class ")).fillna(0)
    return counts, [name.startswith("class ") for name in counts.columns]


def _check_room(photos: pd.Series[int], slots: Sequence[str], largest_share: float) -> None:
    what = f"{len(slots)} folds" if slots[0] == "1" else listed(slots)
    if len(photos) and photos.max() > 2 and photos.max() > max(largest_share, 0.5) * photos.sum() and len(slots) > 2:
        raise CannotSplitError(
            f"One group holds {photos.max():,} of the {photos.sum():,} photos, too many to place in {what}.",
            str(photos.idxmax()),
        )
    if len(photos) < len(slots):
        raise CannotSplitError(
            f"{counted(len(photos), 'group')} of photos to score cannot fill {what}. "
            "Add photos; `leafdata status` shows why any are not used.",
            str(photos.idxmax()) if len(photos) and photos.max() > 2 else "",
        )
