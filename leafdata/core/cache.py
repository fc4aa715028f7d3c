"""Remembers what was worked out from each picture, so that new photos cost only their own work."""

import sqlite3
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Self

from leafdata.core.errors import LeafdataError
from leafdata.core.parallel import in_processes, in_threads
from leafdata.core.progress import Progress

_BETWEEN_COMMITS = 2000


class DiskCache:
    """Bytes by key, in a file that is safe to delete. A key must cover all inputs, and the file's name the method."""

    def __init__(self, file: Path) -> None:
        self._file, self._lock = file, threading.Lock()

    def __enter__(self) -> Self:
        self._file.parent.mkdir(parents=True, exist_ok=True)
        self._connection = sqlite3.connect(self._file, check_same_thread=False)
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._connection.close()
        if isinstance(error, sqlite3.DatabaseError):
            raise LeafdataError(f"{self._file}: {error}. It is a cache, and safe to delete.") from error

    def fill[Item, Fetched](
        self,
        items: Mapping[str, Item],
        fetch: Callable[[Item], Fetched],
        work: Callable[[Fetched], bytes],
        task: str,
        progress: Progress,
    ) -> None:
        """Store `work(fetch(item))` for each key that has nothing yet. What an interrupted call has done is kept."""
        self._connection.executescript(
            "PRAGMA page_size = 32768; CREATE TABLE IF NOT EXISTS memo (key TEXT PRIMARY KEY, value BLOB)"
        )
        known = {key for (key,) in self._connection.execute("SELECT key FROM memo")}
        missing = [key for key in items if key not in known]
        values = in_processes(work, in_threads(fetch, [items[key] for key in missing], task, progress), len(missing))
        for number, entry in enumerate(zip(missing, values, strict=True), 1):
            self._connection.execute("INSERT INTO memo VALUES (?, ?)", entry)
            if number % _BETWEEN_COMMITS == 0 or number == len(missing):
                self._connection.commit()

    def __getitem__(self, key: str) -> bytes:
        """Any thread may ask."""
        with self._lock:
            value: bytes = self._connection.execute("SELECT value FROM memo WHERE key = ?", [key]).fetchone()[0]
        return value
