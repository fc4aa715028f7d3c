"""`leafdata app`."""

import subprocess
import sys
import tempfile
import time
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from leafdata.core.errors import LeafdataError
from leafdata.core.files import write_json
from leafdata.core.progress import SILENT, Progress
from leafdata.pipeline.checking import find_faults
from leafdata.pipeline.deduping import ensure_kinship
from leafdata.report.browser import mongo, server
from leafdata.report.browser.contents import contents
from leafdata.report.browser.tags import read_tags
from leafdata.study.record import find_study, stored_studies
from leafdata.study.scoring import score_study
from leafdata.workspace import metadata, view
from leafdata.workspace.resized import at_size
from leafdata.workspace.store import Location, Workspace

_USUAL_PORT = 5151
_LONGEST_SIDE = 4096  # a larger photo, or one that browsers do not read as we do, is shown as a copy


@dataclass(frozen=True)
class Browsed:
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
) -> Browsed:
    """Open the workspace in FiftyOne, on loopback, until Ctrl-C. It needs no trained model, and never trains.

    Args:
        run: The study whose predictions are shown; by default the latest on the workspace's own photos.
        port: By default 5151, or any that is free.
        browser: Open the page in the default browser.
    """
    store = Workspace(workspace)
    store.require()
    if not (database := mongo.find_server()):
        raise LeafdataError(f"The app needs a MongoDB server, and there is none. {mongo.REMEDY}")
    with (
        holding_tags(store) as tags_file,
        tempfile.TemporaryDirectory(prefix="leafdata-app-", ignore_cleanup_errors=True) as folder,
    ):
        port, shown = _chosen_port(port), _contents(store, run, progress)
        write_json(Path(folder, server.CONTENTS_FILE), shown)
        progress.say("Starting FiftyOne.")
        with _running([folder, str(tags_file), str(port), database], store.cache / "app.log") as process:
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
        return Browsed(len(shown["entries"]), sum(tag.is_an_order for tag in read_tags(tags_file)))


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
    with store.changing(progress) as database:
        ensure_kinship(store, database, progress)
        dataset, (_, findings) = view.load(store, database), find_faults(store, database, progress)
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
