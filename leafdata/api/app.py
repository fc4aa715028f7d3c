"""`leafdata app`, and `app --apply-tags`."""

import os
import subprocess
import sys
import tempfile
import time
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from leafdata.api._findings import find_faults
from leafdata.api.dedupe import ensure_kinship
from leafdata.api.exclude import exclude
from leafdata.core.classes import class_key
from leafdata.core.dataset import Dataset, rows
from leafdata.core.errors import LeafdataError
from leafdata.core.files import write_json
from leafdata.core.offline import switches
from leafdata.core.progress import SILENT, Progress
from leafdata.core.words import listed
from leafdata.report.app import mongo, server
from leafdata.report.app.samples import box_key, contents
from leafdata.report.app.tags import Tag, read_tags, write_tags
from leafdata.study.analysis.scoring import score_study
from leafdata.study.origin import changes_since, out_of_date
from leafdata.study.record import find_study, stored_studies
from leafdata.workspace import decisions, metadata, view
from leafdata.workspace.database import Database
from leafdata.workspace.image_cache import at_size, cache_file
from leafdata.workspace.relabelling import relabel
from leafdata.workspace.store import Location, Workspace, open_workspace

_USUAL_PORT = 5151
_LONGEST_SIDE = 4096  # a larger photo, or one that browsers do not read as we do, is shown as a copy


@dataclass(frozen=True)
class AppResult:
    """`tags` counts those that wait for `apply_tags`."""

    images: int
    tags: int


def app(
    run: str | None = None,
    *,
    workspace: Location | None = None,
    port: int | None = None,
    browser: bool = True,
    progress: Progress = SILENT,
) -> AppResult:
    """Open the workspace in FiftyOne, on loopback, until Ctrl-C. It needs no trained model, and never trains.

    Args:
        run: The study whose predictions are shown; by default the latest on the workspace's own photos.
        port: By default 5151, or any that is free.
        browser: Open the page in the default browser.
    """
    store = open_workspace(workspace, progress)
    store.require()
    if not (database := mongo.find_server()):
        raise LeafdataError(f"The app needs a MongoDB server, and there is none. {mongo.REMEDY}")
    with (
        holding_tags(store) as tags_file,
        store.in_use(),
        tempfile.TemporaryDirectory(prefix="leafdata-app-", ignore_cleanup_errors=True) as folder,
    ):
        port, shown = _chosen_port(port), _contents(store, run, progress)
        write_json(Path(folder, server.CONTENTS_FILE), shown)
        progress.say("Starting FiftyOne.")
        with _running([folder, str(tags_file), str(port), database], cache_file(store.cache, "app.log")) as process:
            progress.say(f"The app is at http://{mongo.LOOPBACK}:{port}. Ctrl-C closes it.")
            progress.say(
                "Tag a photo `exclude`, or a true box `relabel:CLASS`; `leafdata app --apply-tags` then acts on them."
            )
            if browser:
                webbrowser.open(f"http://{mongo.LOOPBACK}:{port}")
            with suppress(KeyboardInterrupt):
                while process.poll() is None:
                    time.sleep(0.2)
                raise LeafdataError(f"The app has stopped by itself. {store.cache / 'app.log'} may say why.")
        return AppResult(len(shown["entries"]), sum(tag.is_actionable for tag in read_tags(tags_file)))


@contextmanager
def holding_tags(store: Workspace) -> Iterator[Path]:
    """The file of tags, which an open app keeps writing."""
    try:
        with FileLock(store.folder / "app.lock", blocking=False):
            yield store.folder.resolve() / "tags.json"
    except Timeout as error:
        raise LeafdataError(
            f"The app is open on {store.folder}. Close it first, with Ctrl-C where it was started."
        ) from error


def _chosen_port(wish: int | None) -> int:
    try:
        return mongo.free_port(wish or _USUAL_PORT)
    except (OSError, OverflowError) as error:
        if wish:
            raise LeafdataError(f"--port {wish} cannot be used: {error}.") from error
        return mongo.free_port()


def _contents(store: Workspace, run: str | None, progress: Progress) -> dict[str, Any]:
    own = (study for study in stored_studies(store.runs) if study.record.command == "eval" and not study.record.on)
    study = find_study(store.runs, run) if run else next(own, None)
    with store.changing() as database:
        ensure_kinship(store, database, progress)
        dataset, (_, findings) = view.load(store, database), find_faults(store, database, progress)
        if study:
            progress.say(f"Showing the predictions of {study.description}.")
            for note in out_of_date(study, changes_since(study, database, dataset)):
                progress.say(note)
        dataset = dataset.where(dataset.images["parent"] == "")
        facts = metadata.table(database, dataset.images)
    scored = score_study(study, dataset.images.drop_duplicates("sha256").set_index("sha256")["group"]) if study else []
    paths = at_size(dataset, _LONGEST_SIDE, store.cache, progress).images["path"]
    return contents(replace(dataset, images=dataset.images.assign(path=paths)), facts, findings, scored)


@contextmanager
def _running(arguments: list[str], log: Path) -> Iterator[subprocess.Popen[str]]:
    """In a session of its own, so that Ctrl-C does not stop its database before the tags are saved."""
    command, pipe = [sys.executable, "-P", "-m", server.__name__, *arguments], subprocess.PIPE
    apart: dict[str, Any] = {
        "env": os.environ | switches(),
        "start_new_session": True,
        "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    }
    log.parent.mkdir(exist_ok=True)
    with (
        log.open("wb") as errors,
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=errors, encoding="utf-8", **apart) as process,
    ):
        if (failure := next(iter(process.stdout or ()), "It ended without a word.")).strip():
            raise LeafdataError(f"FiftyOne did not start. {failure.strip()} (log: {log})")
        yield process


@dataclass(frozen=True)
class ApplyTagsResult:
    """`relabelled` has `file`, `was` and `now` for each box. `notes` say why any tag was left as it is."""

    excluded: list[str]
    relabelled: pd.DataFrame
    notes: list[str]


def apply_tags(*, workspace: Location | None = None, progress: Progress = SILENT) -> ApplyTagsResult:
    """Act on the tags set in the app: `exclude` on a photo, and `relabel:CLASS` on a true box or a whole photo."""
    store = open_workspace(workspace, progress)
    store.require()
    with holding_tags(store) as file:
        tags = read_tags(file)
        with store.changing() as database:
            dataset = view.for_screening(store, database, withdrawn_too=True)
            classes = {class_key(name): name for name in dataset.boxes["class"].unique()}
            actions = [tag for tag in tags if tag.is_actionable and tag.image_id in dataset.images.index]
            beside = {place: list(own) for place, own in groupby(sorted(actions), lambda tag: tag[:2])}
            stuck = {tag: cause for tag in actions if (cause := _obstacle(tag, beside[tag[:2]], classes))}
            actions = [tag for tag in actions if tag not in stuck]
            changes = list(_relabel(database, dataset, [tag for tag in actions if tag.new_class], classes))
        if unwanted := [tag.image_id for tag in actions if tag.excludes]:
            exclude(unwanted, workspace=store.folder, reason="tagged in the app", progress=progress)
        write_tags(file, [tag for tag in tags if tag in stuck or not tag.is_actionable])
    files = dataset.images["file"]
    notes = [f"{files[tag.image_id]}: the tag {tag.text} is left, since {cause}." for tag, cause in stuck.items()]
    return ApplyTagsResult(files[unwanted].tolist(), pd.DataFrame(changes, columns=["file", "was", "now"]), notes)


def _obstacle(tag: Tag, beside: list[Tag], classes: dict[str, str]) -> str:
    if tag.new_class is None:
        return "only a whole photo can be excluded" if tag.box else ""
    if class_key(tag.new_class) not in classes:
        return f"it must be relabel:CLASS, with one of {listed(sorted(classes.values()), 20)}"
    rivals = {class_key(other.new_class) for other in beside if other.new_class}
    return "another tag names another class" if len(rivals) > 1 else ""


def _relabel(
    database: Database, dataset: Dataset, tags: list[Tag], classes: dict[str, str]
) -> Iterator[tuple[str, str, str]]:
    images = dataset.images
    for image_id, own in groupby(sorted(tags), lambda tag: tag.image_id):
        image, new_classes = images.loc[image_id], {tag.box: classes[class_key(tag.new_class or "")] for tag in own}
        boxes = database.read("boxes", image_id=image_id)
        was = boxes["label"].map(database.read("classes", source=image["source"]).set_index("label")["name"])
        now = pd.Series([new_classes.get(box_key(box), new_classes.get("")) for box in rows(boxes)], dtype="str")
        now = now[now.notna() & was.notna() & (now != was)]
        if len(now):
            relabel(database, image, boxes, now)
            # It stands for its photo from now on, or its copies would be in conflict with it.
            decisions.pick(database, images, [image_id])
            yield from ((image["file"], old, new) for old, new in zip(was[now.index], now, strict=True))
