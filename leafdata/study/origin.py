"""What a study was made from, and how the workspace has moved on since."""

from collections.abc import Iterator

import pandas as pd

from leafdata.core.boxes import CORNERS
from leafdata.core.dataset import Dataset
from leafdata.core.fingerprint import fingerprint
from leafdata.core.words import counted, listed
from leafdata.curate import scorable, selection
from leafdata.detectors.revisions import revisions
from leafdata.study.record import ImageCounts, Origin, Study
from leafdata.workspace import view
from leafdata.workspace.database import Database

_HASH_LENGTH = 16


def origin_of(database: Database, dataset: Dataset, copies_trained_on: bool) -> Origin:
    without = view.dedupe_settings(database)["without"]
    return Origin(photos=_labels(_in_use(dataset)), rules_off=without, copies_trained_on=copies_trained_on)


def account_of(database: Database, dataset: Dataset) -> ImageCounts:
    images = dataset.images[dataset.images["parent"] == ""]
    return ImageCounts(
        images=len(images),
        unused=selection.exclusions(images),
        derived=int((images["derived"] & images["unscored"].isin([scorable.DERIVED, scorable.TRAIN_ONLY])).sum()),
        grouped_by=view.dedupe_settings(database)["group_by"],
    )


def changes_since(study: Study, database: Database, dataset: Dataset) -> list[str]:
    """Why the same command would not give this study today, as clauses. `dataset` is the workspace as it stands."""
    return [*_in_the_data(study, database, dataset), *_in_the_code(study)]


def out_of_date(study: Study, changes: list[str]) -> list[str]:
    """The note that says so, if it is."""
    remedy = f"`leafdata {study.record.command}{' --all' * bool(study.record.final)}` brings it up to date."
    return [f"This run is out of date. Since it was made, {'; '.join(changes)}. {remedy}"] if changes else []


def _in_use(dataset: Dataset) -> Dataset:
    return dataset.where((dataset.images["parent"] == "") & (dataset.images["excluded"] == ""))


def _labels(dataset: Dataset) -> dict[str, str]:
    """A digest of each photo's boxes, by the start of its hash."""
    hashes = dataset.images["sha256"].str[:_HASH_LENGTH]
    boxes: dict[str, list[object]] = {photo: [] for photo in hashes}
    columns = (dataset.boxes[name].tolist() for name in ("class", *CORNERS, "difficult", "crowd"))
    for photo, box in sorted(zip(dataset.boxes["image_id"].map(hashes), zip(*columns, strict=True), strict=True)):
        boxes[photo].append(box)
    return {photo: fingerprint(own)[:8] for photo, own in boxes.items()}


def _in_the_data(study: Study, database: Database, dataset: Dataset) -> Iterator[str]:
    record, now = study.record, _labels(_in_use(dataset))
    then = record.origin.photos if record.origin else _labels(_own_scored_photos(study))
    if gone := len(then.keys() - now.keys()):
        yield f"{gone:,} of its photos {'has' if gone == 1 else 'have'} been excluded, withdrawn or removed"
    if record.origin and (added := len(now.keys() - then.keys())):
        yield f"{counted(added, 'photo')} {'has' if added == 1 else 'have'} come into use"
    if not (record.origin or gone) and record.account not in (None, account_of(database, dataset)):
        yield "other photos are in use"
    if list(dataset.classes) != record.classes:
        yield f"the classes have become {listed(dataset.classes, 10) or 'none'}"
    elif relabelled := sum(now.get(photo, labels) != labels for photo, labels in then.items()):
        yield f"the boxes of {counted(relabelled, 'photo')} have changed"
    if _split_has_changed(study, dataset):
        yield "the split has changed"
    if view.augment_settings(database) != record.recipe.augment:
        yield "the offline augmentation has changed"


def _own_scored_photos(study: Study) -> Dataset:
    """All that a study of format 1 knows of the workspace's photos."""
    parts = ("val", "train_sample", *(() if study.record.on else ("test",)))
    ids = {image for split in study.record.splits for part in parts for image in getattr(split, part)}
    return study.dataset.where(study.dataset.images.index.to_series().isin(ids))


def _split_has_changed(study: Study, dataset: Dataset) -> bool:
    """Whether a photo that it tested on is now placed elsewhere. Each fold's val part follows from the folds."""
    placed, hashes = dataset.images[dataset.images["scored"]].set_index("sha256"), study.dataset.images["sha256"]
    for split in study.record.splits:
        part = "val" if study.record.on else "test"
        own = placed[placed.index.isin(hashes[getattr(split, part)])]
        if split.fold is None and (own["part"] != part).any():
            return True
        if split.fold and not study.record.on and pd.Series(own["fold"] != split.fold).fillna(True).any():
            return True
        # A study on other data knows only which photos each fold did not test on.
        learnt = placed[placed.index.isin(hashes[[*split.val, *split.train_sample]])]
        if split.fold and pd.Series(learnt["fold"] == split.fold).fillna(True).any():
            return True
    return False


def _in_the_code(study: Study) -> Iterator[str]:
    parts, users = ((model, code) for model, own in study.record.parts.items() for code in own), dict[str, list[str]]()
    for model, code in (*study.record.code.items(), *parts):
        if edited := code.edited():
            users.setdefault(f"{listed(edited)} {'have' if edited[1:] else 'has'} been edited", []).append(model)
    for change, models in users.items():
        yield f"{change} ({listed(models, 3)} {'keep their' if models[1:] else 'keeps its'} old code)"
    if revised := [model for model, then in study.record.revisions.items() if revisions(then) != then]:
        yield f"leafdata's code for {listed(revised, 10)} has changed"
