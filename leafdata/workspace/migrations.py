"""Brings the database of an older workspace up to today's format: wholly or not at all, and after a backup."""

import sqlite3
from collections.abc import Callable
from pathlib import Path

from leafdata.core.errors import LeafdataError
from leafdata.workspace.database import connected, copy
from leafdata.workspace.format_2 import to_format_2

# The step under each number makes that format from the one before. It must not commit, and once released it never
# changes. Foreign keys are off while it runs, so that it can rebuild a table, and are checked at the end.
# It is also given the workspace's folder, where it may only do what is harmless if the transaction is then undone.
STEPS: dict[int, Callable[[sqlite3.Connection, Path], object]] = {2: to_format_2}


def format_version() -> int:
    """That of the workspaces and bundles which this leafdata writes."""
    return max(STEPS, default=1)


def refuse_newer(what: Path, version: int) -> None:
    if version > format_version():
        raise LeafdataError(
            f"{what} has format version {version}, and this leafdata reads up to version {format_version()}. "
            "Upgrade leafdata."
        )


def stored_version(path: Path) -> int:
    """That of a database which this leafdata can open, at once or after `upgrade`. Any other is refused."""
    with connected(path) as connection:
        version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    refuse_newer(path, version)
    if version < 1:
        raise LeafdataError(f"{path} has no format version. It is damaged, or not a workspace's.")
    return version


def upgrade(path: Path, version: int) -> Path:
    """Run the steps after `version`, and return the path of the backup. The workspace must be locked."""
    copy(path, backup := path.with_suffix(f".format-{version}.sqlite"))
    with connected(path) as connection:
        connection.execute("BEGIN IMMEDIATE")
        for number in range(version + 1, format_version() + 1):
            STEPS[number](connection, path.parent)
        if broken := connection.execute("PRAGMA foreign_key_check").fetchone():
            raise sqlite3.IntegrityError(f"upgrading it would leave rows of {broken[0]} without their {broken[2]}")
        connection.execute(f"PRAGMA user_version = {format_version()}")
        connection.execute("COMMIT")
    return backup
