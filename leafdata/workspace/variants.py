"""Which variants the workspace should hold, and how they are stored."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import pandas as pd

from leafdata.core.dataset import Dataset
from leafdata.core.fingerprint import content_hash, fingerprint
from leafdata.core.recipe import Augmentation, Splitting
from leafdata.curate.augment.quota import allotment
from leafdata.curate.split import splitter
from leafdata.workspace import view
from leafdata.workspace.database import Database
from leafdata.workspace.store import Workspace

if TYPE_CHECKING:
    from leafdata.curate.augment.generate import Variant

_BOX_COLUMNS = ["image_id", "x1", "y1", "x2", "y2", "outline", "label", "derived", "difficult", "crowd"]


def wanted(database: Database, dataset: Dataset, settings: Augmentation) -> pd.Series[int]:
    """For each photo in use, the most variants that any training set of the current split takes from it."""
    photos = dataset.where((dataset.images["parent"] == "") & (dataset.images["excluded"] == ""))
    if settings.copies.is_integer() and not settings.balance:
        return pd.Series(int(settings.copies), photos.images.index)
    allotted = pd.concat(allotment(each, settings) for each in (photos, *_training_sets(database, photos)))
    return allotted.groupby(level=0).max().reindex(photos.images.index)


def _training_sets(database: Database, photos: Dataset) -> Iterator[Dataset]:
    split = view.split_settings(database) or Splitting()
    folds = (splitter.folds_scheme(split, fold) for fold in range(1, split.kfold + 1))
    for scheme in (splitter.holdout_scheme(split), *folds):
        yield photos.where(photos.images["sha256"].map(view.slots(database, scheme)) == "train")


def lacking(database: Database, dataset: Dataset, settings: Augmentation) -> pd.DataFrame:
    """The photos that `have` fewer variants by these settings than they `want`."""
    stored, want = database.read("variants", inputs=_inputs(settings)), wanted(database, dataset, settings)
    counts = pd.DataFrame({"want": want, "have": stored["parent"].value_counts().reindex(want.index, fill_value=0)})
    return counts[counts["have"] < counts["want"]]


def _inputs(settings: Augmentation) -> str:
    """A photo's variants are deleted with any change to it or its labels, so only the recipe is left to compare."""
    return fingerprint(settings.model_dump(exclude={"copies", "balance"}))


def adopt(database: Database, settings: Augmentation, want: pd.Series[int]) -> None:
    """Make these the workspace's settings, and delete the variants that they would not make."""
    stored = database.read("variants")
    stale = (stored["inputs"] != _inputs(settings)) | (stored["number"] > stored["parent"].map(want).fillna(0))
    database.delete_each("variants", "id", stored.loc[stale, "id"])
    if settings.copies:
        database.record_step("augment", settings.model_dump(), "")
    else:
        database.delete("steps", name="augment")


def store(
    workspace: Workspace,
    database: Database,
    settings: Augmentation,
    made: Iterable[tuple[str, int, Variant, list[dict[str, object]]]],
) -> None:
    """Each is a photo's id, the variant's number, the variant, and the photo's boxes."""
    variants, boxes, inputs = [], [], _inputs(settings)
    for parent, number, variant, originals in made:
        name, sha256 = f"{parent}v{number}", content_hash(variant.file)
        workspace.store_variant(f"{sha256}.jpg", variant.file)
        variants.append((name, parent, number, inputs, sha256, variant.width, variant.height))
        for origin, box in zip(variant.origins, variant.boxes.tolist(), strict=True):
            boxes.append((name, *box, "", *(originals[origin][column] for column in _BOX_COLUMNS[6:])))
    database.write_rows("variants", ["id", "parent", "number", "inputs", "sha256", "width", "height"], variants)
    database.write_rows("variant_boxes", _BOX_COLUMNS, boxes)


def sweep(workspace: Workspace) -> None:
    """Delete the pictures of variants that are gone. The workspace must be locked."""
    with workspace.reading() as database:
        workspace.sweep(workspace.variants, set(database.read("variants")["sha256"]))
