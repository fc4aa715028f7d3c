"""Stores a source that has been read: only what has changed, and all of that or nothing."""

import hashlib
import os
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import pandas as pd

from leafdata.core.fingerprint import fingerprint
from leafdata.core.own_files import OwnFiles
from leafdata.core.words import counted, numbered_apart
from leafdata.formats.read.dataset import SHAPE_COLUMNS, ReadOptions, SourceTables
from leafdata.workspace import decisions, model_labels
from leafdata.workspace.database import Database
from leafdata.workspace.recognition import Known
from leafdata.workspace.store import Workspace, stored_name, stored_path

GONE = "no longer in its source"


@dataclass(frozen=True)
class Changes:
    """How many images a reading added, changed, and no longer gave. Those last are excluded, not deleted."""

    source: str
    added: int
    updated: int
    withdrawn: int
    notes: list[str]


def record(
    database: Database,
    known: Known | None,
    path: Path,
    tables: SourceTables,
    options: ReadOptions,
    flags: dict[str, bool | None],
) -> Changes:
    """`flags` are `train_only` and `keep_derived`; None keeps what the source had."""
    photos, sources, place = tables.photos, database.read("sources"), str(path.resolve())
    contents = fingerprint(sorted(photos["sha256"] + photos["labels_hash"]))
    name = known.name if known else _name(sources, tables.name, contents)
    earlier = sources[sources["name"] == name]
    row = {"name": name, "path": place, "format": tables.format, "contents": contents}
    settled = {flag: bool(earlier[flag].any()) if value is None else value for flag, value in flags.items()}
    database.write("sources", sources[sources["path"] == place].assign(path=""))  # one that was here is no longer
    database.write("sources", pd.DataFrame([row | {"options": options.model_dump_json()} | settled]))
    database.record_step("licences", licences(database) | {name: tables.licence}, "")
    database.delete("ledger", source=name)
    database.write("ledger", tables.ledger.assign(source=name))
    database.write_rows("pixels", ["sha256", "digest"], sorted(photos[["sha256", "pixels"]].itertuples(index=False)))
    changes = _update_images(database, name, photos, tables)
    if len(earlier) and earlier["path"].iloc[0] != place:
        changes.notes.insert(0, f"{path} holds the photos of the source {name}, and is read as that.")
    return changes


def remove_sources(database: Database, names: list[str]) -> None:
    """With all that belongs to their images."""
    database.delete_each("sources", "name", names)


def licences(database: Database) -> dict[str, str]:
    """What each source says of its own, or nothing."""
    step = database.step("licences")
    return step.settings if step else {}


def present_licences(database: Database) -> dict[str, str]:
    """Of each source that the workspace has now."""
    stated = licences(database)
    return {name: stated.get(name, "") for name in sorted(database.read("sources")["name"])}


def _name(sources: pd.DataFrame, wish: str, contents: str) -> str:
    """That of a source with just these photos and labels, however they are named. Otherwise namesakes get a number."""
    return next(
        iter(sources.loc[sources["contents"] == contents, "name"]), numbered_apart([*sources["name"], wish])[-1]
    )


def _update_images(database: Database, source: str, photos: pd.DataFrame, tables: SourceTables) -> Changes:
    before = database.read("images", source=source).set_index("id")
    photos = photos.assign(id=_ids(source, photos, before), source=source, problem="").set_index("id")
    kept = photos.index.intersection(before.index)
    differs = photos.loc[kept, before.columns].ne(before.loc[kept])
    relabelled = kept[differs["labels_hash"]]
    added, updated = photos.index.difference(before.index), kept[differs.any(axis="columns")]
    database.write("images", photos[photos.index.isin(added.union(updated))].drop(columns="pixels").reset_index())
    database.delete_each("boxes", "image_id", relabelled)
    database.delete_each("variants", "parent", relabelled)
    paths = photos.loc[photos.index.isin(added.union(relabelled)), "source_path"]
    boxes = ((image, *shape) for image, path in paths.items() for shape in tables.shapes.get(path) or ())
    database.write_rows("boxes", ["image_id", *SHAPE_COLUMNS], boxes)

    absent = before.drop(index=kept)
    not_taken = (tables.ledger["kind"] == "images") & ~tables.ledger["path"].isin(photos["source_path"])
    reasons = tables.ledger[not_taken].set_index("path")["reason"]
    database.write(
        "images", absent.assign(problem=absent["source_path"].map(reasons).astype("str").fillna(GONE)).reset_index()
    )
    images = database.read("images").set_index("id")
    notes = decisions.extend_exclusions(database, images, added, "sha256")
    if unchanged := model_labels.recognise(database, photos.loc[added.union(relabelled)], tables):
        notes.append(
            f"{counted(unchanged, 'photo')} came back with just the boxes that a model proposed, and will be "
            "trained on but not scored. Confirm those you have checked with `leafdata include --confirm FILE`."
        )
    return Changes(source, len(added), len(updated), int((absent["problem"] == "").sum()), notes)


def _ids(source: str, photos: pd.DataFrame, before: pd.DataFrame) -> list[str]:
    """An image keeps its id wherever its file goes. Another picture under its path is another image."""
    files = list(zip(photos["source_path"].tolist(), photos["sha256"].tolist(), strict=True))
    earlier = dict(zip(zip(before["source_path"], before["sha256"], strict=True), before.index, strict=True))
    vacated, staying = defaultdict[str, list[str]](list), {earlier.get(file) for file in files}
    for image, sha256 in zip(before.index, before["sha256"], strict=True):
        if image not in staying:
            vacated[sha256].append(image)
    return [
        earlier.get((path, sha256))
        or (vacated[sha256].pop() if vacated[sha256] else _new_id(source, path, sha256, before.index))
        for path, sha256 in files
    ]


def _new_id(source: str, path: str, sha256: str, taken: pd.Index[str]) -> str:
    # A letter leads so that no spreadsheet reads an id as a number.
    ids = ("i" + hashlib.sha256(f"{source}/{path}/{sha256}/{n}".encode()).hexdigest()[:15] for n in count())
    return next(candidate for candidate in ids if candidate not in taken)


class Intake:
    """New photos wait in a folder of their own until all of their sources have been read."""

    def __init__(self, workspace: Workspace, waiting_room: Path) -> None:
        self._own, self._waiting_room = OwnFiles.of_store(workspace.new_images), waiting_room
        self._stored = {path.name for path in workspace.images.glob("??/*") if path.name[:2] == path.parent.name}
        self._admitted: list[str] = []

    def keep(self, name: str, data: bytes) -> None:
        if name not in self._stored:
            # Of two threads with the same bytes, the first writes them.
            with suppress(FileExistsError), open(f"{self._waiting_room}/{name}", "xb") as file:  # noqa: PTH123
                file.write(data)

    def admit(self, database: Database) -> None:
        """Those that the database has. Call this last in the transaction that records them."""
        images = database.read("images")
        names = sorted(set(os.listdir(self._waiting_room)).intersection(images["sha256"] + images["suffix"]))  # noqa: PTH208
        self._admitted += map(stored_name, names)
        self._own.claim(self._admitted)
        for prefix in {name[:2] for name in names}:
            (self._own.folder / prefix).mkdir(parents=True, exist_ok=True)
        for name in names:
            (self._waiting_room / name).replace(stored_path(self._own.folder, name))

    def undo(self) -> None:
        self._own.delete(self._admitted)


@contextmanager
def taking_in(workspace: Workspace) -> Iterator[Intake]:
    """The workspace must be locked."""
    own, name = OwnFiles.of_store(workspace.cache.with_name("incoming")), uuid.uuid4().hex
    own.delete(own.names())  # what a killed ingest left
    own.claim([f"{name}/"])
    (waiting_room := own.folder / name).mkdir(parents=True)
    intake = Intake(workspace, waiting_room)
    try:
        yield intake
    except Exception:
        intake.undo()
        raise
    finally:
        own.delete(own.names())
