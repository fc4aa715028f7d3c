"""Takes photos into the store so that a failure or a kill leaves the workspace as it was."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from leafdata.workspace.store import Workspace, stored_path


class Intake:
    """New photos wait in the cache until all of their sources have been read."""

    def __init__(self, workspace: Workspace, waiting_room: Path) -> None:
        self._store, self._waiting_room = workspace.images, waiting_room
        self._stored = {path.name for path in self._store.glob("*/*")}
        self.admitted: list[Path] = []

    def keep(self, name: str, data: bytes) -> None:
        if name not in self._stored:
            # Of two threads with the same bytes, the first writes them.
            with suppress(FileExistsError), open(f"{self._waiting_room}/{name}", "xb") as file:  # noqa: PTH123
                file.write(data)

    def admit(self) -> None:
        """Call this last in the transaction that records the photos."""
        names = os.listdir(self._waiting_room)  # noqa: PTH208
        for prefix in {name[:2] for name in names}:
            stored_path(self._store, prefix).parent.mkdir(parents=True, exist_ok=True)
        for name in names:
            self.admitted.append((self._waiting_room / name).replace(stored_path(self._store, name)))


@contextmanager
def taking_in(workspace: Workspace) -> Iterator[Intake]:
    """The workspace must be locked."""
    waiting_room = workspace.cache / "incoming"
    shutil.rmtree(waiting_room, ignore_errors=True)  # what a killed ingest left may be cut short
    waiting_room.mkdir(parents=True)
    intake = Intake(workspace, waiting_room)
    try:
        yield intake
    except Exception:
        for path in intake.admitted:
            path.unlink()
        raise
    finally:
        shutil.rmtree(waiting_room, ignore_errors=True)
