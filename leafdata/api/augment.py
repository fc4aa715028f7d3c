"""`leafdata augment`."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from leafdata.api.split import current_split, settings_for
from leafdata.core.boxes import CORNERS
from leafdata.core.dataset import Dataset
from leafdata.core.errors import LeafdataError, UsageError
from leafdata.core.own_files import OwnFiles, free_path
from leafdata.core.parallel import in_processes
from leafdata.core.progress import SILENT, Progress
from leafdata.core.recipe import Augmentation, Recipe, load_recipe
from leafdata.curate.augment import generate
from leafdata.report.drawing import TRUTH, Mark, contact_sheet, in_shares
from leafdata.workspace import variants, view
from leafdata.workspace.store import Location, open_workspace

_PHOTOS_TO_A_COMMIT = 48
_PREVIEW_PHOTOS, _PREVIEW_VARIANTS = 6, 4


@dataclass(frozen=True)
class AugmentResult:
    """The variants of the photos in use.

    Attributes:
        copies: How many a training set takes for each of its photos, on average.
        variants: How many are stored, which is what all the training sets together take.
        made: How many of those are new.
    """

    photos: int
    copies: float
    variants: int
    made: int


@dataclass(frozen=True)
class PreviewResult:
    sheet: Path


def augment(
    *,
    workspace: Location | None = None,
    recipe: str | Path | Recipe = "default",
    copies: float | None = None,
    settings: Mapping[str, object] | None = None,
    progress: Progress = SILENT,
) -> AugmentResult:
    """Make offline variants of the photos in use, replacing those of any other recipe. If stopped, it resumes.

    A variant is trained on only when its original is, so one call serves the hold-out split and every fold.

    Args:
        recipe: A shipped recipe's name, or a path.
        copies: Variants for each photo, in place of the recipe's number. It may be a fraction; 0 removes them all.
        settings: Keys of the recipe to replace, such as `{"augment.seed": 1}`.
    """
    recipe, store = (
        _resolve_recipe(recipe, {**(settings or {}), "augment.copies": copies}),
        open_workspace(workspace, progress),
    )
    with store.locked():
        with store.changing() as database:
            dataset = current_split(store, database, settings_for(database, recipe, {}), False, progress)
            want = variants.wanted(database, dataset, recipe.augment)
            lacking = variants.lacking(database, dataset, recipe.augment)
            # Boxes of dropped classes too, since such a class may be taken back.
            photos = replace(
                dataset, images=dataset.images[dataset.images.index.isin(lacking.index)], boxes=database.read("boxes")
            )
            made = _made(photos, lacking, recipe.augment, progress)
            # With the first photos, so that a recipe which fails on them leaves the old variants.
            variants.adopt(database, recipe.augment, want)
            variants.store(store, database, recipe.augment, next(made, []))
        for batch in made:
            with store.changing() as database:
                variants.store(store, database, recipe.augment, batch)
        variants.sweep(store)
    new = int((lacking["want"] - lacking["have"]).sum())
    return AugmentResult(len(want), recipe.augment.copies, int(want.sum()), new)


def preview(
    out: Location | None = None,
    *,
    workspace: Location | None = None,
    recipe: str | Path | Recipe = "default",
    settings: Mapping[str, object] | None = None,
) -> PreviewResult:
    """Draw a few photos, each with its first variants and their boxes. No variant is stored.

    Args:
        out: A `.jpg` or `.png` file. By default `preview.jpg` in the workspace.
    """
    store = open_workspace(workspace, mode="read")
    sheet = Path(out) if out else free_path(store.folder / "preview.jpg")
    if sheet.suffix.lower() not in (".jpg", ".jpeg", ".png"):
        raise UsageError(f"{sheet}: a contact sheet is a .jpg or a .png file.")
    augmentation = _resolve_recipe(recipe, settings or {}).augment
    if not augmentation.transforms:
        raise LeafdataError(f"{recipe} has no offline augmentation to preview.")
    with store.reading() as database:
        dataset = view.load(store, database, outlines=True)
    dataset = dataset.where((dataset.images["parent"] == "") & (dataset.images["excluded"] == ""))
    store.require_images(dataset.images)
    first_class = dataset.boxes.groupby("image_id")["class"].first().reindex(dataset.images.index).sort_index()
    turn = first_class.groupby(first_class, dropna=False).cumcount().sort_values(kind="stable")
    shown = dataset.where(dataset.images.index.to_series().isin(turn.index[:_PREVIEW_PHOTOS]))
    rows = [list(_preview_row(*record, augmentation)) for record in shown.records()]
    OwnFiles(sheet.parent).write({sheet.name: contact_sheet(rows, sheet.suffix.lower())})
    return PreviewResult(sheet)


def _resolve_recipe(name: str | Path | Recipe, overrides: Mapping[str, object]) -> Recipe:
    recipe = load_recipe(name).with_settings(overrides)
    generate.check(recipe.augment, "The recipe" if isinstance(name, Recipe) else name)
    return recipe.with_settings({"augment.longest_side": recipe.augment.longest_side or 2 * recipe.train.imgsz})


def _photo(image: dict[str, Any], boxes: list[dict[str, Any]]) -> generate.Photo:
    sides = [image["width"], image["height"]]
    places = np.array([[box[name] for name in CORNERS] for box in boxes]).reshape(-1, 4) / (sides * 2)
    outlines = [np.reshape(json.loads(box["outline"]), (-1, 2)) / sides if box["outline"] else None for box in boxes]
    return generate.Photo(image["file"], image["sha256"], Path(image["path"]), places, outlines)


def _made(
    photos: Dataset, counts: pd.DataFrame, settings: Augmentation, progress: Progress
) -> Iterator[list[tuple[str, int, generate.Variant, list[dict[str, Any]]]]]:
    """The variants that these photos, by their `counts`, `want` and do not `have`, a few photos at a time."""
    records, recipe = list(photos.records()), settings.model_dump_json()
    want, have = counts["want"].to_dict(), counts["have"].to_dict()
    tasks = ((recipe, _photo(image, boxes), want[image["id"]]) for image, boxes in records)
    pixels = (photos.images["width"] * photos.images["height"]).clip(upper=4e6)
    effort = int((pixels * counts["want"]).sum() / 8e5)
    results = zip(records, in_processes(generate.make_variants, tasks, effort, batch=4), strict=True)
    for done in range(0, len(records), _PHOTOS_TO_A_COMMIT):
        progress.update("Augmenting", done, len(records))
        yield [
            (image["id"], number, variant, boxes)
            for (image, boxes), made in islice(results, _PHOTOS_TO_A_COMMIT)
            for number, variant in enumerate(made[have[image["id"]] :], have[image["id"]] + 1)
        ]
    progress.update("Augmenting", len(records), len(records))


def _preview_row(
    image: dict[str, Any], boxes: list[dict[str, Any]], settings: Augmentation
) -> Iterator[tuple[Path | bytes, list[Mark]]]:
    yield (
        Path(image["path"]),
        [Mark(in_shares(box, image), TRUTH, False, box["class"] * (box is boxes[0])) for box in boxes],
    )
    for variant in generate.make_variants((settings.model_dump_json(), _photo(image, boxes), _PREVIEW_VARIANTS)):
        shares = variant.boxes / ([variant.width, variant.height] * 2)
        yield variant.file, [Mark(tuple(box), TRUTH, bold=False) for box in shares.tolist()]
