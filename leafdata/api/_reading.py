"""Reads one folder or zip into the database, as the source that it is: for `ingest`, and for `eval --on`."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from leafdata.core.classes import picks
from leafdata.core.errors import LeafdataError
from leafdata.core.progress import Progress
from leafdata.core.words import listed
from leafdata.formats.read.dataset import ReadOptions, SourceTables, read_source
from leafdata.workspace import recognition, sources
from leafdata.workspace.database import Database
from leafdata.workspace.recognition import Known
from leafdata.workspace.sources import Changes, Intake
from leafdata.workspace.store import Workspace


@dataclass(frozen=True)
class ReadRequest:
    """What the user says of it now. Whatever is empty or None stays as the source had it.

    Attributes:
        options: Fields of `ReadOptions`.
        spare_classes: Names for YOLO's ids, if it has no list of its own.
        taken: The sources that the same command has read already.
    """

    path: Path
    options: Mapping[str, object] = field(default_factory=dict)
    flags: dict[str, bool | None] = field(default_factory=lambda: {"train_only": None, "keep_derived": None})
    spare_classes: list[str] | None = None
    taken: Collection[str] = ()


def read_into(
    store: Workspace, database: Database, intake: Intake, request: ReadRequest, progress: Progress
) -> tuple[SourceTables, ReadOptions, Changes]:
    stored = recognition.stored_images(store, database, progress)
    known = recognition.find_source(database, stored, request.path, request.taken, progress)
    while True:
        own, options = stored[stored["source"] == (known.name if known else None)], _options(known, request)
        with read_source(request.path, options, intake.keep, progress, request.spare_classes) as tables:
            _require_photos(request.path, tables, options)
            if known and known.is_copy and not recognition.has_its_labels(own, tables.photos):
                known = None
                continue
            if tables.used_classes and not options.classes:
                options = options.model_copy(update={"classes": request.spare_classes})
            tables = replace(tables, photos=recognition.as_stored(own, tables.photos))
            return tables, options, sources.record(database, known, request.path, tables, options, request.flags)


def _options(known: Known | None, request: ReadRequest) -> ReadOptions:
    remembered = (known.options if known else ReadOptions()).model_dump()
    if known and remembered["metadata"] and not (sheet := Path(remembered["metadata"])).exists():
        # The table may have moved with its source, in it or beside it.
        for old, new in ((known.path, request.path.resolve()), (known.path.parent, request.path.resolve().parent)):
            if sheet.is_relative_to(old) and (moved := new / sheet.relative_to(old)).is_file():
                remembered["metadata"] = str(moved)
    return ReadOptions.model_validate(remembered | {name: value for name, value in request.options.items() if value})


def _require_photos(path: Path, tables: SourceTables, options: ReadOptions) -> None:
    if len(tables.photos):
        return
    if options.only and not any(picks(options.only, label) for label in tables.labels):
        raise LeafdataError(f"{path} has no class that --only picks. Its classes are {listed(tables.labels, 40)}.")
    first = tables.ledger[tables.ledger["kind"] == "images"].sort_values("detail").iloc[-1]
    raise LeafdataError(
        f"{path}: no photo can be used. For one, {first['path']}: {first['detail'] or first['reason']}."
    )
