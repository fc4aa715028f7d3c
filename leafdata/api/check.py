"""`leafdata check`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from leafdata.core.boxes import Floats, corners
from leafdata.core.cache import DiskCache
from leafdata.core.dataset import Dataset, rows
from leafdata.core.errors import UsageError
from leafdata.core.findings import KINDS, found
from leafdata.core.own_files import OwnFiles, page_path
from leafdata.core.progress import SILENT, Progress
from leafdata.core.recipe import load_recipe
from leafdata.curate import selection
from leafdata.curate.quality import image_measures
from leafdata.curate.quality.image_checks import photo_findings, redundant_shots
from leafdata.curate.quality.label_checks import box_findings, class_findings
from leafdata.formats.read.ledger import DOUBTFUL
from leafdata.report.pages.check import check_page
from leafdata.workspace import steps, view
from leafdata.workspace.database import Database
from leafdata.workspace.image_cache import cache_file, small_file
from leafdata.workspace.store import Location, Workspace, open_workspace


@dataclass(frozen=True)
class CheckResult:
    """What is wrong with the images that have not been excluded.

    Attributes:
        summary: For each `finding`, its `title` and how many `images` and `classes` it touches.
        findings: A row for each poor photo and each faulty box: `finding`, `image_id`, `file`, `class`, `detail`.
        classes: A row for each finding about a whole class: `finding`, `class`, `detail`, `images`.
        page: The HTML page with the pictures. A dry run has none.
    """

    images: int
    summary: pd.DataFrame
    findings: pd.DataFrame
    classes: pd.DataFrame
    page: Path | None


def check(
    *,
    workspace: Location | None = None,
    out: Location | None = None,
    imgsz: int | None = None,
    progress: Progress = SILENT,
) -> CheckResult:
    """Screen photos and labels, and write a page that shows what was found. Nothing is removed.

    Args:
        out: The HTML file, or a folder for `check.html`. By default the workspace.
        imgsz: The training size, which decides what box is too small. It is remembered; at first it is 640.
    """
    if imgsz is not None and imgsz < 32:
        raise UsageError(f"--imgsz {imgsz} is too small to train at.")
    store = open_workspace(workspace, progress, "read")
    page = None if store.is_dry_run else page_path(Path(out or store.folder), "check.html")
    with store.changing() as database:
        if imgsz:
            steps.store_check_size(database, imgsz)
        dataset, findings = find_faults(store, database, progress)
    images = dataset.images
    # A spare copy has the faults of the one that stands for it, and what the user has excluded is dealt with.
    shown = dataset.where((images["reason"] == "") & ~images["excluded"].isin([selection.SPARE, selection.DROPPED]))
    findings = findings[findings["image_id"].isin(shown.images.index)]
    findings = findings.assign(file=findings["image_id"].map(images["file"]))
    about_class = findings["finding"].map(lambda name: KINDS[name].about_class).astype(bool)
    classes = (
        findings[about_class].groupby(["finding", "class", "detail"], sort=False).size().reset_index(name="images")
    )
    summary = _summary(findings, classes)
    if page:
        OwnFiles(page.parent).write({page.name: check_page(shown, findings, classes, summary, store.cache)})
    own = findings.loc[~about_class, ["finding", "image_id", "file", "class", "detail"]].reset_index(drop=True)
    return CheckResult(len(shown.images), summary, own, classes, page)


def find_faults(store: Workspace, database: Database, progress: Progress) -> tuple[Dataset, pd.DataFrame]:
    """The ingested images and their findings.

    The user's exclusions play no part, so that removing the worst photos does not make the next worst stand out.
    """
    dataset = view.for_screening(store, database)
    store.require_images(dataset.images)
    images, step = dataset.images, database.step("check")
    conflicts = images[images["excluded"] == selection.CONFLICT].sort_values("photo", kind="stable")
    first_boxes = dataset.boxes.drop_duplicates("image_id").set_index("image_id")
    doubtful = database.read("ledger", reason=DOUBTFUL, kind="images").rename(columns={"path": "source_path"})
    doubtful = images.reset_index(names="image_id").merge(doubtful[["source", "source_path"]])
    measures = _measures(store, dataset, progress)
    findings = pd.concat(
        [
            *photo_findings(images, measures),
            redundant_shots(dataset, measures["sharpness"], database.read("links", rule="shot")),
            found(
                "conflict", pd.DataFrame({"image_id": conflicts.index}), view.classes_of(dataset, conflicts.index), 0
            ),
            *box_findings(dataset, step.settings["imgsz"] if step else load_recipe().train.imgsz),
            found("doubtful-leaf-box", doubtful[["image_id"]].join(first_boxes, on="image_id"), "derived box", 0),
            *class_findings(replace(dataset, boxes=dataset.boxes[~dataset.boxes["image_id"].isin(conflicts.index)])),
        ],
        ignore_index=True,
    )
    ranked = findings.assign(order=findings["finding"].map(list(KINDS).index), severity=-findings["severity"])
    return dataset, ranked.sort_values(["order", "severity"], kind="stable").drop(columns=["order", "severity"])


def _measures(store: Workspace, dataset: Dataset, progress: Progress) -> pd.DataFrame:
    images, boxes = dataset.images, dataset.boxes
    places, positions = corners(boxes), boxes.groupby("image_id").indices

    def fetch(image: dict[str, Any]) -> tuple[Path, Floats]:
        sides = [image["width"], image["height"]] * 2
        return small_file(store.cache, image), places[positions.get(image["id"], [])] / sides

    box_counts = boxes["image_id"].value_counts().reindex(images.index, fill_value=0)  # a class may have been dropped
    keys = (images["sha256"] + images["labels_hash"] + box_counts.astype("str")).tolist()
    records = rows(images.reset_index(names="id")[["id", "path", "sha256", "width", "height"]])
    with DiskCache(cache_file(store.cache, "measures-1.sqlite")) as cache:
        cache.fill(dict(zip(keys, records, strict=True)), fetch, image_measures.measure_file, "Measuring", progress)
        values = np.frombuffer(b"".join(cache[key] for key in keys)).reshape(len(keys), -1)
    return pd.DataFrame(values, images.index, list(image_measures.Measures._fields))


def _summary(findings: pd.DataFrame, classes: pd.DataFrame) -> pd.DataFrame:
    images = findings.groupby("finding", sort=False)["image_id"].nunique()
    titles = [KINDS[name].title for name in images.index]
    touched = classes["finding"].value_counts().reindex(images.index, fill_value=0)
    return pd.DataFrame({"title": titles, "images": images, "classes": touched}).reset_index(names="finding")
