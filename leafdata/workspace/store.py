"""The workspace folder: where things are, and how a command changes it safely."""

import os
import re
import tempfile
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import pandas as pd
from filelock import FileLock, Timeout

from leafdata.core.errors import LeafdataError
from leafdata.core.files import write_bytes
from leafdata.core.own_files import OwnFiles
from leafdata.core.progress import SILENT, Progress
from leafdata.formats.source.files import WORKSPACE_MARK
from leafdata.workspace import database, migrations
from leafdata.workspace.database import Database

type Location = str | os.PathLike[str]
# To `read`, a command may store what it works out on the way, and does without that where the workspace is read-only.
type Mode = Literal["change", "read", "dry run"]

DEFAULT_FOLDER = "leafdata-workspace"
_LOCK = "leafdata.lock"
_LEASE = re.compile(r"in-use-[0-9a-f]{32}\.lock")


class Workspace:
    """One self-contained folder. Nothing in it holds a path to itself, so it can be moved.

    Where it must not be changed, the command works on a temporary copy of its database, with a cache of its own.
    """

    def __init__(self, folder: Location | None = None, progress: Progress = SILENT, mode: Mode = "change") -> None:
        self.folder = Path(folder or os.environ.get("LEAFDATA_WORKSPACE") or DEFAULT_FOLDER).expanduser()
        self._progress, self._mode, self._root = progress, mode, self.folder.resolve()
        self.images, self.variants, self.runs = self._root / "images", self._root / "variants", self._root / "runs"
        self._copy: tempfile.TemporaryDirectory[str] | None = None
        self._work_in(self._root)

    def __fspath__(self) -> str:
        return os.fspath(self.folder)

    def _work_in(self, home: Path) -> None:
        self.cache, self.new_images = home / "cache", home / "images"
        self._database, self._lock = home / WORKSPACE_MARK, FileLock(home / _LOCK)

    @property
    def exists(self) -> bool:
        return self._database.is_file()

    @property
    def is_dry_run(self) -> bool:
        return self._mode == "dry run"

    @property
    def keeps_changes(self) -> bool:
        paths = filter(Path.exists, (self._root, self._root / WORKSPACE_MARK))
        return not self.is_dry_run and all(os.access(path, os.W_OK) for path in paths)

    def _prepare_to_change(self) -> None:
        if self._copy or self.keeps_changes:
            return
        if self._mode == "change":
            raise LeafdataError(f"{self.folder} is read-only. Work in a copy of it.")
        self._copy = tempfile.TemporaryDirectory(prefix="leafdata-", ignore_cleanup_errors=True)
        if self.exists:
            database.copy(self._database, Path(self._copy.name, WORKSPACE_MARK))
        self._work_in(Path(self._copy.name))

    def require(self) -> None:
        """Make sure that there is one, in today's format."""
        if not self.exists:
            raise LeafdataError(
                f"There is no workspace at {self.folder}. Run `leafdata ingest SOURCE`, or pass -w DIR."
            )
        if migrations.stored_version(self._database) < migrations.format_version():
            self._upgrade()

    def _upgrade(self) -> None:
        with self._holding_lock():
            # Another command may have done it meanwhile.
            if (version := migrations.stored_version(self._database)) < migrations.format_version():
                backup = migrations.upgrade(self._database, version)
                if self.keeps_changes:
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
        self._prepare_to_change()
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
    def in_use(self) -> Iterator[None]:
        """For long work without the lock: other commands go on meanwhile, but delete no file of the workspace."""
        with self.locked():  # so that it does not begin in the middle of a deletion
            holder = FileLock(lease := self._database.with_name(f"in-use-{uuid.uuid4().hex}.lock"))
            holder.acquire()
        try:
            yield
        finally:
            holder.release()
            with suppress(OSError):
                lease.unlink()

    def is_in_use(self) -> bool:
        """The workspace must be locked."""
        for lease in (path for path in self._root.iterdir() if _LEASE.fullmatch(path.name)):
            try:
                with FileLock(lease, blocking=False):
                    pass
            except Timeout:
                return True
            lease.unlink(missing_ok=True)  # its command was killed
        return False

    @contextmanager
    def creating(self) -> Iterator[None]:
        """Lock the workspace, making it if need be. A new one is removed again if the block fails."""
        names = {entry.name for entry in self._root.glob("[!.]*")}
        # The lock is the first file of a workspace, so with it another command is making one, or was killed at that.
        if names and names.isdisjoint([_LOCK, WORKSPACE_MARK]):
            raise LeafdataError(f"{self.folder} holds other files and is not a workspace. Pass -w with a new folder.")
        self._prepare_to_change()
        home = self._database.parent
        new_folders = [folder for folder in (home, *home.parents) if not folder.exists()]
        home.mkdir(parents=True, exist_ok=True)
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
        for own in map(OwnFiles.of_store, (self.new_images, self.cache)):
            own.delete(own.names())
        for path in (self._database, self._database.with_suffix(".partial")):
            path.unlink(missing_ok=True)
        self._lock.release(force=True)
        with suppress(OSError):  # another command may have moved in
            self._database.with_name(_LOCK).unlink(missing_ok=True)
            for folder in folders:
                folder.rmdir()

    def image_paths(self, names: pd.Series[str]) -> pd.Series[str]:
        """Where the images called `<hash><suffix>` lie. Those that a dry run has taken in are apart."""
        paths = stored_paths(self.images, names)
        if self.new_images == self.images:
            return paths
        apart = names.isin([path.name for path in self.new_images.glob("*/*")])
        return paths.mask(apart, stored_paths(self.new_images, names))

    def store_variant(self, name: str, data: bytes) -> None:
        """A dry run needs only its hash."""
        if not self.is_dry_run:
            OwnFiles.of_store(self.variants).claim([stored_name(name)])
            write_bytes(stored_path(self.variants, name), data)

    def sweep(self, folder: Path, wanted_hashes: Collection[str]) -> None:
        """Delete the stored pictures that nothing refers to, or leave that for later. The workspace must be locked."""
        if self.keeps_changes and not self.is_in_use():
            own = OwnFiles.of_store(folder)
            own.delete(name for name in own.names() if Path(name).stem not in wanted_hashes)


def open_workspace(folder: Location | None, progress: Progress = SILENT, mode: Mode = "change") -> Workspace:
    """A command that is a step of another is handed that one's, and so shares its mode."""
    return folder if isinstance(folder, Workspace) else Workspace(folder, progress, mode)


def stored_paths(folder: Path, names: pd.Series[str]) -> pd.Series[str]:
    """Where pictures called `<hash><suffix>` lie. A level of folders keeps each one small."""
    return f"{folder}{os.sep}" + names.str[:2] + os.sep + names


def stored_name(name: str) -> str:
    return f"{name[:2]}/{name}"


def stored_path(folder: Path, name: str) -> Path:
    return folder / stored_name(name)
