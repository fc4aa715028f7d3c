"""`leafdata augment`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from leafdata.core import images
from leafdata.core.boxes import CORNERS
from leafdata.core.dataset import Dataset
from leafdata.core.errors import LeafdataError
from leafdata.core.files import write_bytes
from leafdata.core.fingerprint import content_hash, fingerprint
from leafdata.core.parallel import in_threads
from leafdata.core.progress import SILENT, Progress
from leafdata.core.recipe import Augmentation, load_recipe
from leafdata.curate.augmenting import Augmenter
from leafdata.pipeline.splitting import current_split, settings_for
from leafdata.workspace.database import Database
from leafdata.workspace.store import Location, Workspace, stored_path, sweep

_Row = dict[str, Any]


@dataclass(frozen=True)
class Augmented:
    """`variants` is how many the photos in use now have; `made` is how many of those are new."""

    photos: int
    copies: int
    variants: int
    made: int


def augment(
    *,
    workspace: Location | None = None,
    recipe: str | Path = "default",
    copies: int | None = None,
    progress: Progress = SILENT,
) -> Augmented:
    """Make offline variants of every photo in use, replacing those of any other recipe.

    A variant is trained on only when its original is, so one call serves the hold-out split and every fold.

    Args:
        recipe: A shipped recipe's name, or a path.
        copies: Variants for each photo, in place of the recipe's number. 0 removes them all.
    """
    protocol = load_recipe(recipe).with_settings({"augment.copies": copies})
    side = protocol.augment.longest_side or 2 * protocol.train.imgsz
    settings = protocol.augment.model_copy(update={"longest_side": side})
    store = Workspace(workspace)
    with store.locked(progress):
        with store.changing() as database:
            dataset = current_split(store, database, settings_for(database, protocol, {}), False, progress)
            photos = dataset.images[(dataset.images["parent"] == "") & (dataset.images["excluded"] == "")]
            lacking = _drop_stale(database, photos, settings)
            if len(lacking):
                # Boxes of dropped classes too, since such a class may be taken back.
                _make(
                    store, database, replace(dataset, images=lacking, boxes=database.read("boxes")), settings, progress
                )
            if settings.copies:
                database.record_step("augment", settings.model_dump(), "")
            else:
                database.delete("steps", name="augment")
            kept = set(database.read("variants")["sha256"])
        sweep(store.variants, kept)
    return Augmented(len(photos), settings.copies, len(photos) * settings.copies, len(lacking) * settings.copies)


def _inputs(settings: Augmentation) -> str:
    """A photo's variants are deleted with any change to it or its labels, so only the recipe is left to compare."""
    return fingerprint(settings.model_dump(exclude={"copies"}))


def _drop_stale(database: Database, photos: pd.DataFrame, settings: Augmentation) -> pd.DataFrame:
    """Delete the variants that these settings would not make, and return the photos that lack some."""
    variants = database.read("variants")
    good = (variants["inputs"] == _inputs(settings)) & (variants["number"] <= settings.copies)
    have = variants.loc[good, "parent"].value_counts().reindex(photos.index, fill_value=0)
    lacking = photos[have < settings.copies]
    database.delete_each("variants", "id", variants.loc[~good | variants["parent"].isin(lacking.index), "id"])
    return lacking


def _make(store: Workspace, database: Database, dataset: Dataset, settings: Augmentation, progress: Progress) -> None:
    augmenter, inputs = Augmenter(settings), _inputs(settings)

    def vary(record: tuple[_Row, list[_Row]]) -> tuple[list[_Row], list[_Row]]:
        photo, boxes = record
        pixels = images.load(Path(photo["path"]), settings.longest_side)
        scale = np.divide(pixels.shape[1::-1] * 2, [photo["width"], photo["height"]] * 2)
        original = np.array([[box[name] for name in CORNERS] for box in boxes]).reshape(-1, 4) * scale
        made, made_boxes = [], []
        try:
            for number, variant in enumerate(augmenter.variants(pixels, original, photo["sha256"]), 1):
                name, data = f"{photo['id']}v{number}", images.encode(variant.pixels)
                write_bytes(stored_path(store.variants, f"{(sha256 := content_hash(data))}.jpg"), data)
                size = {"width": variant.pixels.shape[1], "height": variant.pixels.shape[0]}
                made.append({"id": name, "parent": photo["id"], "number": number, "sha256": sha256, **size})
                made_boxes += [
                    boxes[origin] | dict(zip(CORNERS, moved, strict=True)) | {"image_id": name, "outline": ""}
                    for origin, moved in zip(variant.origins, variant.boxes.round(3).tolist(), strict=True)
                ]
        except LeafdataError as error:
            raise LeafdataError(f"{photo['source']}/{photo['source_path']}: {error}.") from error
        return made, made_boxes

    results = list(in_threads(vary, list(dataset.records()), "Augmenting", progress))
    database.write("variants", pd.DataFrame([row for made, _ in results for row in made]).assign(inputs=inputs))
    made_boxes = [row for _, boxes in results for row in boxes]
    database.write("variant_boxes", pd.DataFrame(made_boxes, columns=dataset.boxes.columns))
