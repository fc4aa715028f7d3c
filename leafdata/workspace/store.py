"""The workspace folder: where things are, and how a step changes it safely."""

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd
from filelock import FileLock, Timeout

from leafdata.core.errors import LeafdataError
from leafdata.core.progress import SILENT, Progress
from leafdata.formats.source.files import WORKSPACE_MARK
from leafdata.workspace import database, migrations
from leafdata.workspace.database import Database

type Location = str | os.PathLike[str]

DEFAULT_FOLDER = "leafdata-workspace"
_LOCK = "leafdata.lock"


class Workspace:
    """One self-contained folder. Nothing in it holds a path to itself, so it can be moved."""

    def __init__(self, folder: Location | None = None, progress: Progress = SILENT) -> None:
        self._progress = progress
        self.folder = Path(folder or os.environ.get("LEAFDATA_WORKSPACE") or DEFAULT_FOLDER).expanduser()
        root = self.folder.resolve()
        self.images, self.variants = root / "images", root / "variants"
        self.cache, self.runs = root / "cache", root / "runs"
        self._database, self._lock = root / WORKSPACE_MARK, FileLock(root / _LOCK)

    @property
    def exists(self) -> bool:
        return self._database.is_file()

    def require(self) -> None:
        """Make sure that there is one, in today's format."""
        if not self.exists:
            raise LeafdataError(
                f"There is no workspace at {self.folder}. Run `leafdata ingest SOURCE`, or pass -w DIR."
            )
        if migrations.stored_version(self._database) < migrations.format_version():
            self._upgrade()

    def _upgrade(self) -> None:
        if not os.access(self.folder, os.W_OK):
            raise LeafdataError(
                f"{self.folder} is of an older format, and read-only. Open a copy that can be upgraded."
            )
        with self._holding_lock():
            # Another command may have done it meanwhile.
            if (version := migrations.stored_version(self._database)) < migrations.format_version():
                backup = migrations.upgrade(self._database, version)
                self._progress.say(
                    f"Upgraded {self.folder} from format {version} to {migrations.format_version()}. "
                    f"Its database as it was is kept as {backup.name}."
                )

    def require_images(self, images: pd.DataFrame) -> None:
        if not len(images):
            raise LeafdataError(f"{self.folder} holds no images. Run `leafdata ingest SOURCE`.")

    @contextmanager
    def reading(self) -> Iterator[Database]:
        self.require()
        with database.transaction(self._database) as opened:
            yield opened

    @contextmanager
    def changing(self) -> Iterator[Database]:
        """One transaction, while no other command changes the workspace."""
        with self.locked(), database.transaction(self._database) as opened:
            yield opened

    @contextmanager
    def trying(self) -> Iterator[Database]:
        """As `changing`, but it is all undone at the end."""
        with self.locked(), database.transaction(self._database, keep=False) as opened:
            yield opened

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.require()
        with self._holding_lock():
            yield

    @contextmanager
    def _holding_lock(self) -> Iterator[None]:
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            self._progress.say(f"Waiting for another command to finish with {self.folder}.")
            self._lock.acquire()
        try:
            yield
        finally:
            self._lock.release()

    @contextmanager
    def creating(self) -> Iterator[None]:
        """Lock the workspace, making it if need be. A new one is removed again if the block fails."""
        root = self._database.parent
        new_folders = [folder for folder in (root, *root.parents) if not folder.exists()]
        names = set() if new_folders else {entry.name for entry in root.iterdir() if not entry.name.startswith(".")}
        # The lock is the first file of a workspace, so with it another command is making one, or was killed at that.
        if names and names.isdisjoint([_LOCK, WORKSPACE_MARK]):
            raise LeafdataError(f"{self.folder} holds other files and is not a workspace. Pass -w with a new folder.")
        root.mkdir(parents=True, exist_ok=True)
        with self._holding_lock():
            is_new = not self.exists
            try:
                if is_new:
                    database.create(self._database, migrations.format_version())
                self.require()
                yield
            except BaseException:
                if is_new:
                    self._remove(new_folders)
                raise

    def _remove(self, folders: list[Path]) -> None:
        for folder in (self.images, self.cache):
            shutil.rmtree(folder, ignore_errors=True)
        for path in (self._database, self._database.with_suffix(".partial")):
            path.unlink(missing_ok=True)
        self._lock.release(force=True)
        with suppress(OSError):  # another command may have moved in
            self._database.with_name(_LOCK).unlink(missing_ok=True)
            for folder in folders:
                folder.rmdir()


def stored_paths(folder: Path, names: pd.Series[str]) -> pd.Series[str]:
    """Where pictures called `<hash><suffix>` lie. A level of folders keeps each one small."""
    return f"{folder}{os.sep}" + names.str[:2] + os.sep + names


def stored_path(folder: Path, name: str) -> Path:
    return folder / name[:2] / name


def sweep(folder: Path, wanted_hashes: Collection[str]) -> None:
    """Delete the stored pictures that nothing refers to."""
    for path in folder.glob("*/*"):
        if path.stem not in wanted_hashes:
            path.unlink()
