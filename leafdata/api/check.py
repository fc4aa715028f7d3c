"""`leafdata check`."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from leafdata.api._findings import find_faults, find_shortcuts
from leafdata.core.dataset import Dataset
from leafdata.core.errors import UsageError
from leafdata.core.findings import KINDS, found
from leafdata.core.own_files import OwnFiles, page_path
from leafdata.core.progress import SILENT, Progress
from leafdata.curate import selection
from leafdata.curate.quality.label_checks import advice_on_small_boxes
from leafdata.curate.quality.shortcuts import CUES, Shortcuts
from leafdata.report.pages.check import check_page
from leafdata.workspace import steps
from leafdata.workspace.store import Location, open_workspace


@dataclass(frozen=True)
class CheckResult:
    """What is wrong with the images that have not been excluded.

    Attributes:
        summary: For each `finding`, its `title` and how many `images` and `classes` it touches.
        findings: A row for each poor photo and each faulty box: `finding`, `image_id`, `file`, `class`, `detail`.
        classes: A row for each finding about a whole class: `finding`, `class`, `detail`, `images`.
        page: The HTML page with the pictures. A dry run has none.
        shortcuts: For each `cue`, the `accuracy` with which it tells the class, that of `chance`, and whether that
            makes a shortcut `found`.
        advice: What to train with, if many boxes are too small for a usual detector.
    """

    images: int
    summary: pd.DataFrame
    findings: pd.DataFrame
    classes: pd.DataFrame
    page: Path | None
    shortcuts: pd.DataFrame
    advice: str = ""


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
        imgsz = steps.check_size(database)
        shortcuts = find_shortcuts(store, dataset, progress)
        findings = pd.concat([findings, _as_findings(shortcuts, dataset)], ignore_index=True)
    images = dataset.images
    # A spare copy has the faults of the one that stands for it, and what the user has excluded is dealt with.
    shown = dataset.where((images["reason"] == "") & ~images["excluded"].isin([selection.SPARE, selection.DROPPED]))
    findings = findings[findings["image_id"].isin(shown.images.index)]
    findings = findings.assign(file=findings["image_id"].map(images["file"]))
    about_class = findings["finding"].map(lambda name: KINDS[name].about_class).astype(bool)
    classes = (
        findings[about_class].groupby(["finding", "class", "detail"], sort=False).size().reset_index(name="images")
    )
    summary, advice = _summary(findings, classes), advice_on_small_boxes(shown, imgsz)
    if page:
        OwnFiles(page.parent).write(
            {page.name: check_page(shown, findings, classes, summary, shortcuts.cues, advice, store.cache)}
        )
    own = findings.loc[~about_class, ["finding", "image_id", "file", "class", "detail"]].reset_index(drop=True)
    return CheckResult(len(shown.images), summary, own, classes, page, shortcuts.cues, advice)


def _as_findings(shortcuts: Shortcuts, dataset: Dataset) -> pd.DataFrame:
    told = shortcuts.classes.merge(dataset.boxes[["image_id", "class"]].drop_duplicates())
    details = [
        f"told by {CUES[cue]} in {share:.0%} of its photos" for cue, share in told[["cue", "accuracy"]].to_numpy()
    ]
    return found("shortcut", told, details, 0).drop(columns="severity")


def _summary(findings: pd.DataFrame, classes: pd.DataFrame) -> pd.DataFrame:
    images = findings.groupby("finding", sort=False)["image_id"].nunique()
    titles = [KINDS[name].title for name in images.index]
    touched = classes.groupby("finding")["class"].nunique().reindex(images.index, fill_value=0)
    return pd.DataFrame({"title": titles, "images": images, "classes": touched}).reset_index(names="finding")
