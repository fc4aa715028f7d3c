"""Stores a source that has been read: only what has changed, and all of that or nothing."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import pandas as pd

from leafdata.core.fingerprint import fingerprint
from leafdata.core.words import numbered_apart
from leafdata.formats.read.dataset import SHAPE_COLUMNS, ReadOptions, SourceTables
from leafdata.workspace.database import Database
from leafdata.workspace.store import Workspace, stored_path

GONE = "no longer in its source"


@dataclass(frozen=True)
class Changes:
    """How many images a reading added, changed, and no longer gave. Those last are excluded, not deleted."""

    source: str
    added: int
    updated: int
    withdrawn: int


def earlier_options(database: Database, path: Path) -> ReadOptions:
    known = database.read("sources", path=str(path.resolve()))
    return ReadOptions.model_validate_json(known["options"].iloc[0]) if len(known) else ReadOptions()


def record(
    database: Database, path: Path, tables: SourceTables, options: ReadOptions, flags: dict[str, bool | None]
) -> Changes:
    """`flags` are `train_only` and `keep_derived`; None keeps what the source had."""
    photos = tables.photos
    contents = fingerprint(sorted(photos["sha256"] + photos["labels_hash"]))
    known = database.read("sources")
    name = _name(known, path, tables.name, contents)
    earlier = known[known["name"] == name]
    row = {"name": name, "path": str(path.resolve()), "format": tables.format, "contents": contents}
    settled = {flag: bool(earlier[flag].any()) if value is None else value for flag, value in flags.items()}
    database.write("sources", pd.DataFrame([row | {"options": options.model_dump_json()} | settled]))
    database.record_step("licences", licences(database) | {name: tables.licence}, "")
    database.delete("ledger", source=name)
    database.write("ledger", tables.ledger.assign(source=name))
    return _update_images(database, name, photos, tables)


def remove_sources(database: Database, names: list[str]) -> None:
    """With all that belongs to their images."""
    database.delete_each("sources", "name", names)


def licences(database: Database) -> dict[str, str]:
    """What each source says of its own, or nothing."""
    step = database.step("licences")
    return step.settings if step else {}


def _name(known: pd.DataFrame, path: Path, wish: str, contents: str) -> str:
    """A source is known again by its path or, if it has moved, by its contents. Namesakes get a number."""
    for same in (known["path"] == str(path.resolve()), known["contents"] == contents):
        if same.any():
            return str(known.loc[same, "name"].iloc[0])
    return numbered_apart([*known["name"], wish])[-1]


def _update_images(database: Database, source: str, photos: pd.DataFrame, tables: SourceTables) -> Changes:
    before = database.read("images", source=source).set_index("id")
    photos = photos.assign(id=_ids(source, photos, before), source=source, problem="").set_index("id")
    kept = photos.index.intersection(before.index)
    differs = photos.loc[kept, before.columns].ne(before.loc[kept])
    relabelled = kept[differs[["sha256", "labels_hash"]].any(axis="columns")]
    added, updated = photos.index.difference(before.index), kept[differs.any(axis="columns")]
    database.write("images", photos[photos.index.isin(added.union(updated))].reset_index())
    database.delete_each("boxes", "image_id", relabelled)
    database.delete_each("variants", "parent", relabelled)
    paths = photos.loc[photos.index.isin(added.union(relabelled)), "source_path"]
    boxes = ((image, *shape) for image, path in paths.items() for shape in tables.shapes.get(path) or ())
    database.write_rows("boxes", ["image_id", *SHAPE_COLUMNS], boxes)

    absent = before.drop(index=kept)
    reasons = tables.ledger[tables.ledger["kind"] == "images"].set_index("path")["reason"]
    database.write("images", absent.assign(problem=absent["source_path"].map(reasons).fillna(GONE)).reset_index())
    return Changes(source, len(added), len(updated), int((absent["problem"] == "").sum()))


def _ids(source: str, photos: pd.DataFrame, before: pd.DataFrame) -> list[str]:
    """A file keeps its id under its path or, if it was renamed or moved, under its bytes."""
    paths = photos["source_path"].tolist()
    by_path = dict(zip(before["source_path"], before.index, strict=True))
    vacated = before[~before["source_path"].isin(paths)]
    by_bytes = dict(zip(vacated["sha256"], vacated.index, strict=True))
    return [
        by_path.get(path) or by_bytes.pop(sha256, None) or _new_id(source, path, sha256, before.index)
        for path, sha256 in zip(paths, photos["sha256"].tolist(), strict=True)
    ]


def _new_id(source: str, path: str, sha256: str, taken: pd.Index[str]) -> str:
    # A letter leads so that no spreadsheet reads an id as a number.
    ids = ("i" + hashlib.sha256(f"{source}/{path}/{sha256}/{n}".encode()).hexdigest()[:15] for n in count())
    return next(candidate for candidate in ids if candidate not in taken)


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
