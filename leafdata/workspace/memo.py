"""Remembers what was worked out from each picture, in the cache, so that new photos cost only their own work."""

import sqlite3
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import TypeVar

from leafdata.core.parallel import in_threads
from leafdata.core.progress import Progress

Item = TypeVar("Item")


def remembered(
    file: Path, items: Mapping[str, Item], work: Callable[[Item], bytes], task: str, progress: Progress
) -> dict[str, bytes]:
    """`work(item)` for each key. The key must cover all of its inputs, and the file's name the method."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(file, timeout=600)) as connection, connection:
        connection.execute("CREATE TABLE IF NOT EXISTS memo (key TEXT PRIMARY KEY, value BLOB)")
        known = {key: value for key, value in connection.execute("SELECT * FROM memo") if key in items}
        missing = [key for key in items if key not in known]
        made = dict(zip(missing, in_threads(work, [items[key] for key in missing], task, progress), strict=True))
        connection.executemany("INSERT OR REPLACE INTO memo VALUES (?, ?)", made.items())
    return known | made
