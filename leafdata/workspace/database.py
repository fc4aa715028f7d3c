"""The workspace's SQLite file, as tables in and tables out."""

import json
import sqlite3
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from leafdata.core.errors import LeafdataError

_TYPES = {"TEXT": "str", "INTEGER": "int64", "REAL": "float64"}
_FLAGS = {
    "train_only", "keep_derived", "plain", "rewritten", "augmented", "derived", "difficult", "crowd", "padded", "alone",
    "beside_cut",
}  # fmt: skip


class Step(NamedTuple):
    settings: dict[str, Any]
    inputs: str


class Database:
    """One open transaction. Any package may `read` it or ask for a `step`; only this one calls the methods that write.

    Table and column names are always ours; users' text goes in only as values.
    """

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def read(self, table: str, without: Collection[str] = (), **equal: object) -> pd.DataFrame:
        """The rows that have these values, without the named columns."""
        described = self._connection.execute(f"PRAGMA table_info({table})")
        types = {
            name: "bool" if name in _FLAGS else _TYPES[kind] for _, name, kind, *_ in described if name not in without
        }
        query = f"SELECT {', '.join(map(_quoted, types))} FROM {table}{_where(equal)}"
        # In pieces, since rows as Python objects take several times the memory of a table.
        pieces = pd.read_sql(query, self._connection, params=list(equal.values()), chunksize=50_000)  # type: ignore[arg-type]
        return pd.concat([piece.astype(types) for piece in pieces], ignore_index=True)

    def write(self, table: str, rows: pd.DataFrame) -> None:
        """Add rows, updating those whose key is taken."""
        self.write_rows(table, list(rows.columns), zip(*(rows[name].tolist() for name in rows.columns), strict=True))

    def write_rows(self, table: str, columns: list[str], rows: Iterable[tuple[object, ...]]) -> None:
        names = list(map(_quoted, columns))
        self._connection.executemany(
            f"INSERT INTO {table} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))}) "
            f"ON CONFLICT DO UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in names)}",
            rows,
        )

    def delete(self, table: str, **equal: object) -> None:
        self._connection.execute(f"DELETE FROM {table}{_where(equal)}", list(equal.values()))

    def delete_each(self, table: str, column: str, values: Iterable[str]) -> None:
        self._connection.executemany(f"DELETE FROM {table} WHERE {column} = ?", ((value,) for value in values))

    def step(self, name: str) -> Step | None:
        found = self._connection.execute("SELECT settings, inputs FROM steps WHERE name = ?", [name]).fetchone()
        return Step(json.loads(found[0]), found[1]) if found else None

    def record_step(self, name: str, settings: object, inputs: str) -> None:
        self._connection.execute("INSERT OR REPLACE INTO steps VALUES (?, ?, ?)", [name, json.dumps(settings), inputs])


def _quoted(column: str) -> str:
    return f'"{column}"'


def _where(equal: dict[str, object]) -> str:
    return " WHERE " + " AND ".join(f"{column} = ?" for column in equal) if equal else ""


def create(path: Path, version: int) -> None:
    """An empty database, which appears whole or not at all."""
    partial = path.with_suffix(".partial")
    partial.unlink(missing_ok=True)
    schema = Path(__file__).with_name("schema.sql").read_text("utf-8")
    with connected(partial) as connection:
        connection.executescript(f"BEGIN; {schema} PRAGMA user_version = {version}; COMMIT;")
    partial.replace(path)


def copy(path: Path, target: Path) -> None:
    """The copy appears whole or not at all, whatever other commands are doing."""
    partial = target.with_suffix(".partial")
    partial.unlink(missing_ok=True)
    try:
        with connected(path) as original, connected(partial) as duplicate:
            original.backup(duplicate)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def transaction(path: Path, keep: bool = True) -> Iterator[Database]:
    """Everything in the block is stored, or nothing is."""
    with connected(path) as connection:
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("BEGIN")
        yield Database(connection)
        connection.execute("COMMIT" if keep else "ROLLBACK")


@contextmanager
def connected(path: Path) -> Iterator[sqlite3.Connection]:
    """Only the caller's own SQL begins and ends a transaction. One that is left open is undone."""
    try:
        with closing(sqlite3.connect(path, timeout=600, autocommit=True)) as connection:
            yield connection
    except sqlite3.DatabaseError as error:
        raise LeafdataError(f"{path}: {error}. Nothing was changed.") from error
