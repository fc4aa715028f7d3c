"""Runs the checks on a workspace: for `check`, for what `exclude` and a recipe leave out, and for a study."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from itertools import batched, chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from leafdata.core.boxes import Floats, corners
from leafdata.core.cache import DiskCache
from leafdata.core.dataset import Dataset, rows
from leafdata.core.findings import KINDS, found
from leafdata.core.parallel import in_processes
from leafdata.core.progress import Progress
from leafdata.core.words import counted
from leafdata.curate import selection
from leafdata.curate.quality import image_measures, shortcuts
from leafdata.curate.quality.image_checks import alike_shots, photo_findings, redundant_shots
from leafdata.curate.quality.label_checks import box_findings, class_findings
from leafdata.formats.read.ledger import DOUBTFUL
from leafdata.workspace import steps, view
from leafdata.workspace.database import Database
from leafdata.workspace.image_cache import cache_file, small_file
from leafdata.workspace.matches import sketch_cache
from leafdata.workspace.store import Workspace

_NAMED = list(image_measures.Measures._fields)
_WORSE_THAN_ALL_OTHERS = 1000
_SAMPLE, _SAMPLE_TO_GROUP = 1000, 240


def find_faults(
    store: Workspace, database: Database, progress: Progress, leaving: Collection[str] = ()
) -> tuple[Dataset, pd.DataFrame]:
    """The ingested images and their findings. Of like shots, one with a finding that is `leaving` is the last to stay.

    The user's exclusions play no part, so that removing the worst photos does not make the next worst stand out.
    """
    dataset = view.for_screening(store, database)
    store.require_images(dataset.images)
    images = dataset.images
    conflicts = images[images["excluded"] == selection.CONFLICT].sort_values("photo", kind="stable")
    first_boxes = dataset.boxes.drop_duplicates("image_id").set_index("image_id")
    doubtful = database.read("ledger", reason=DOUBTFUL, kind="images").rename(columns={"path": "source_path"})
    doubtful = images.reset_index(names="image_id").merge(doubtful[["source", "source_path"]])
    measures = pd.DataFrame(_measures(store, dataset, progress)[:, : len(_NAMED)], images.index, _NAMED)
    own = pd.concat(
        [
            *photo_findings(images, measures),
            found(
                "conflict", pd.DataFrame({"image_id": conflicts.index}), view.classes_of(dataset, conflicts.index), 0
            ),
            *box_findings(dataset, steps.check_size(database)),
            found("doubtful-leaf-box", doubtful[["image_id"]].join(first_boxes, on="image_id"), "derived box", 0),
        ],
        ignore_index=True,
    )
    kinds = own.drop_duplicates(["image_id", "finding"])
    faults = (1 + _WORSE_THAN_ALL_OTHERS * kinds["finding"].isin(leaving)).groupby(kinds["image_id"]).sum()
    alike = alike_shots(dataset, database.read("links", rule="shot"))
    wins = _wins(store, images, alike, measures["grain"], progress)
    of_classes = class_findings(replace(dataset, boxes=dataset.boxes[~dataset.boxes["image_id"].isin(conflicts.index)]))
    findings = pd.concat([own, redundant_shots(images, alike, faults, wins), *of_classes], ignore_index=True)
    ranked = findings.assign(order=findings["finding"].map(list(KINDS).index), severity=-findings["severity"])
    return dataset, ranked.sort_values(["order", "severity"], kind="stable").drop(columns=["order", "severity"])


def to_leave_out(store: Workspace, database: Database, findings: Collection[str], progress: Progress) -> pd.DataFrame:
    """Each `image_id` with such a `finding`, but never the shot that stands for those left out as redundant."""
    dataset, faults = find_faults(store, database, progress, findings)
    images, faults = dataset.images, faults.loc[faults["finding"].isin(findings), ["image_id", "finding"]]
    earlier = database.read("exclusions", finding="redundant")["image_id"]
    thinned = set(
        images["photo"][images.index.isin([*earlier, *faults.loc[faults["finding"] == "redundant", "image_id"]])]
    )
    alike = alike_shots(dataset, database.read("links", rule="shot"))
    best = set[str]().union(*(alike.get(photo, ()) for photo in thinned)) - thinned
    about_class = faults["finding"].isin([name for name, kind in KINDS.items() if kind.about_class])
    spared = (
        faults["image_id"].isin(images.index[images["photo"].isin(best) & (images["excluded"] == "")]) & ~about_class
    )
    if number := faults.loc[spared, "image_id"].nunique():
        progress.say(f"Kept {counted(number, 'photo')} with a finding: no better shot of the subject is left.")
    return faults[~spared].drop_duplicates()


def find_shortcuts(store: Workspace, dataset: Dataset, progress: Progress) -> shortcuts.Shortcuts:
    """`dataset` has ingested images alone."""

    def tested(classes: pd.Series[str], images: pd.DataFrame) -> shortcuts.Shortcuts:
        backdrops = _measures(store, replace(dataset, images=images), progress)[:, len(_NAMED) :]
        return shortcuts.shortcuts_in(images, classes, backdrops)

    classes = shortcuts.sample_for(dataset, _SAMPLE)
    result = tested(classes, sample := dataset.images.loc[classes.index])
    if not result.cues["found"].any() or (sample["group"] != "").all():
        return result
    # `dedupe` has not run, so what gives a photo away may be its own copy.
    from leafdata.curate.duplicates.search import kin_among

    classes = shortcuts.sample_for(dataset, _SAMPLE_TO_GROUP)
    sample = dataset.images.loc[classes.index]
    with sketch_cache(store) as sketches:
        kinship = kin_among(sample, sketches, partial(small_file, store.cache), progress)
    return tested(classes, sample.assign(group=kinship.members["group"]))


def _wins(
    store: Workspace, images: pd.DataFrame, alike: dict[str, set[str]], grain: pd.Series[float], progress: Progress
) -> pd.Series[int]:
    """For each shot in use that is `alike` others: how many of them it is better than, less how many are better."""
    shots = images[(images["excluded"] == "") & images["photo"].isin(list(alike))]
    if shots.empty:
        return pd.Series(0, shots.index)
    from leafdata.curate.duplicates.features import sketch
    from leafdata.curate.quality.like_shots import is_sharper

    shots = shots.loc[grain[shots.index].sort_values(ascending=False, kind="stable").index]
    rank = {photo: number for number, photo in enumerate(shots["photo"])}
    pairs = [(own, rank[other]) for photo, own in rank.items() for other in alike[photo] if rank.get(other, 0) > own]
    wins, hashes = np.zeros(len(shots), int), shots["sha256"].tolist()
    with sketch_cache(store) as sketches:
        files = dict(zip(hashes, rows(shots), strict=True))
        sketches.fill(files, partial(small_file, store.cache), sketch, "Sketching", progress)
        fetched = (
            [(sketches[hashes[one]], sketches[hashes[other]]) for one, other in batch] for batch in batched(pairs, 24)
        )
        for pair, sharper in zip(
            pairs, chain.from_iterable(in_processes(is_sharper, fetched, len(pairs), 2)), strict=True
        ):
            wins[list(pair)] += [1, -1] if sharper else [-1, 1]
    return pd.Series(wins, shots.index, int)


def _measures(store: Workspace, dataset: Dataset, progress: Progress) -> Floats:
    images, boxes = dataset.images, dataset.boxes
    places, positions = corners(boxes), boxes.groupby("image_id").indices

    def fetch(image: dict[str, Any]) -> tuple[Path, Floats]:
        sides = [image["width"], image["height"]] * 2
        return small_file(store.cache, image), places[positions.get(image["id"], [])] / sides

    box_counts = boxes["image_id"].value_counts().reindex(images.index, fill_value=0)  # a class may have been dropped
    keys = (images["sha256"] + images["labels_hash"] + box_counts.astype("str")).tolist()
    records = rows(images.reset_index(names="id")[["id", "path", "sha256", "width", "height"]])
    with DiskCache(cache_file(store.cache, "measures-2.sqlite")) as cache:
        cache.fill(dict(zip(keys, records, strict=True)), fetch, image_measures.measure_file, "Measuring", progress)
        values = np.frombuffer(b"".join(cache[key] for key in keys))
    return values.reshape(len(keys), len(_NAMED) + image_measures.BACKDROP_MEASURES)
