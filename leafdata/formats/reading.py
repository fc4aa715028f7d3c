"""Reads a source into plain tables, opening each photo once."""

import functools
import json
import posixpath
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeAlias

import pandas as pd
from pydantic import BaseModel, TypeAdapter

from leafdata.core import images, limits
from leafdata.core.boxes import CORNERS
from leafdata.core.classes import picks
from leafdata.core.errors import LeafdataError
from leafdata.core.fingerprint import content_hash
from leafdata.core.parallel import in_threads
from leafdata.core.progress import SILENT, Progress
from leafdata.formats import class_folders, ledger
from leafdata.formats.annotations import Annotation
from leafdata.formats.discovery import Labels, discover
from leafdata.formats.fitting import Fitted, Frame, fit
from leafdata.formats.leaf_box import find_leaf
from leafdata.formats.ledger import Entry, Outcome
from leafdata.formats.lineage import Lineage, lineage_of
from leafdata.formats.pairing import ImageFinder, part_of
from leafdata.formats.scan import Scan
from leafdata.formats.tree import SourceTree, UnreadableFileError, open_source

Keep: TypeAlias = Callable[[str, bytes], None]  # given the name `<hash><suffix>` and the bytes of each good photo

PHOTO_COLUMNS = [
    "source_path", "sha256", "suffix", "width", "height", "plain", "taken_at", "published_part", *Lineage._fields,
]  # fmt: skip
SHAPE_COLUMNS = ["source_path", "label", *CORNERS, "derived", "difficult", "crowd", "outline"]


class ReadOptions(BaseModel):
    """What the user says of a source, where the files cannot."""

    encoding: str | None = None
    classes: list[str] | None = None
    only: list[str] | None = None
    unlabelled: Literal["skip", "background"] = "skip"
    boxes_frame: Frame = "upright"


@dataclass(frozen=True)
class SourceTables:
    """A source, read. `labels` holds every class as the source spells it, picked by `only` or not."""

    name: str
    format: str
    photos: pd.DataFrame
    shapes: pd.DataFrame
    ledger: pd.DataFrame
    labels: list[str]


@dataclass
class _Reading:
    entries: list[Entry]
    photo: tuple[Any, ...] | None = None
    shapes: list[tuple[Any, ...]] = field(default_factory=list)


def read_source(root: Path, options: ReadOptions, keep: Keep, progress: Progress = SILENT) -> SourceTables:
    with open_source(root, options.encoding) as tree:
        scan = Scan(tree, ImageFinder(tree.files), options.classes)
        labels = discover(scan, options.unlabelled == "background")
        reader = _PhotoReader(tree, labels, options, keep, _leaf_map(scan))
        paths = [path for path in scan.finder.images if path not in tree.ignored]
        entries, photos, shapes = list(_other_entries(scan, labels)), [], []
        for reading in in_threads(reader.read, paths, f"Reading {tree.name}", progress):
            entries += reading.entries
            photos += [reading.photo] if reading.photo else []
            shapes += reading.shapes
    return SourceTables(
        tree.name,
        labels.format or "backgrounds",
        pd.DataFrame(photos, columns=PHOTO_COLUMNS),
        pd.DataFrame(shapes, columns=SHAPE_COLUMNS),
        ledger.as_table(entries),
        sorted({shape.label for annotation in labels.of_image.values() for shape in annotation.shapes}),
    )


class _PhotoReader:
    def __init__(
        self, tree: SourceTree, labels: Labels, options: ReadOptions, keep: Keep, leaf_map: dict[str, list[str]]
    ) -> None:
        self._tree, self._labels, self._options, self._keep, self._leaf_map = tree, labels, options, keep, leaf_map
        self._picked = functools.cache(lambda label: not options.only or picks(options.only, label))

    def read(self, path: str) -> _Reading:
        annotation = self._labels.of_image.get(path)
        if annotation is None and self._options.unlabelled == "skip":
            return _left_out(path, None, "set aside", "no labels (see --unlabelled)")
        annotation = annotation or Annotation(path, "", "")
        if annotation.faults:
            return _left_out(path, annotation, "set aside", "faulty labels", annotation.faults[0])
        if annotation.shapes and not any(self._picked(shape.label) for shape in annotation.shapes):
            return _left_out(path, annotation, "ignored", "class not picked by --only")
        try:
            data = self._tree.read(path, limits.IMAGE_FILE_BYTES)
            facts = images.inspect(data)
            fitted = self._fit(annotation, facts, data)
        except (UnreadableFileError, images.UnreadableImageError) as error:
            return _left_out(path, annotation, "set aside", "unreadable image", str(error))
        except ValueError as error:
            return _left_out(path, annotation, "set aside", "faulty labels", str(error))
        sha256 = content_hash(data)
        self._keep(sha256 + facts.suffix, data)
        lineage = lineage_of(path, class_folders.class_of(path), self._leaf_map)
        measures = facts.suffix, facts.width, facts.height, facts.plain, facts.taken_at
        return _Reading(
            list(_kept_entries(path, fitted)),
            (path, sha256, *measures, part_of(posixpath.dirname(path)), *lineage),
            [
                (path, s.label, *s.box, s.derived, s.difficult, s.crowd, json.dumps(s.outline) if s.outline else "")
                for s in fitted.shapes
            ],
        )

    def _fit(self, annotation: Annotation, facts: images.ImageFacts, data: bytes) -> Fitted:
        if annotation.format != class_folders.FORMAT:
            return fit(annotation, facts, self._options.boxes_frame)
        box, doubtful = find_leaf(data)
        annotation.shapes = [shape._replace(box=box) for shape in annotation.shapes]
        return Fitted(fit(annotation, facts).shapes, "leaf box is doubtful" if doubtful else "")


def _kept_entries(path: str, fitted: Fitted) -> Iterator[Entry]:
    repairs = {repair: number for repair, number in fitted.repairs.items() if repair}
    moved = fitted.remark.startswith("boxes")
    outcome: Outcome = "repaired" if moved else "ingested"
    if repairs and not fitted.remark:
        yield Entry(path, "images", "repaired", min(repairs))
    else:
        yield Entry(path, "images", outcome, fitted.remark or ("" if fitted.shapes else "background"))
    for repair, number in repairs.items():
        yield Entry(path, "boxes", "repaired", repair, number=number)
    yield Entry(path, "boxes", outcome, fitted.remark, number=len(fitted.shapes) - sum(repairs.values()))


def _left_out(path: str, annotation: Annotation | None, outcome: Outcome, reason: str, detail: str = "") -> _Reading:
    boxes = _boxes_seen(annotation) if annotation else 0
    return _Reading([Entry(path, "images", outcome, reason, detail), Entry(path, "boxes", outcome, reason, "", boxes)])


def _boxes_seen(annotation: Annotation) -> int:
    """Those that were read and those that could not be."""
    unread = sum(fault.startswith(f"{annotation.file}, ") for fault in annotation.faults)
    return sum(not shape.derived for shape in annotation.shapes) + unread


def _other_entries(scan: Scan, labels: Labels) -> Iterator[Entry]:
    """The fate of everything but the photos that are read."""
    photos = set(scan.finder.images)
    fates: dict[str, tuple[Outcome, str]] = dict.fromkeys(scan.consulted, ("ingested", ""))
    unused: list[tuple[list[Annotation], Outcome, str]] = [
        (labels.orphans, "set aside", ledger.ORPHANED),
        (labels.repeats, "ignored", "repeats other labels"),
    ]
    for annotations, outcome, reason in unused:
        for each in annotations:
            fates[each.file] = outcome, reason
            yield Entry(each.file, "boxes", outcome, reason, each.wanted, _boxes_seen(each))
    for each in labels.of_image.values():
        own_file = each.file not in scan.consulted and not each.wanted
        fates[each.file] = ("set aside", "faulty labels") if each.faults and own_file else ("ingested", "")
    for path, reason in scan.tree.ignored.items():
        yield Entry(path, "images" if path in photos else "other files", "ignored", reason)
    for path in scan.tree.files:
        if path in fates:
            yield Entry(path, "label files", *fates[path])
        elif path not in photos:
            yield Entry(path, "other files", "ignored", "neither a photo nor labels")


def _leaf_map(scan: Scan) -> dict[str, list[str]]:
    """PlantVillage's own record of which shots show one leaf."""
    for path in scan.files(".json"):
        if posixpath.basename(path).lower() == "leaf-map.json":
            scan.consulted.add(path)
            try:
                return TypeAdapter(dict[str, list[str]]).validate_json(scan.tree.text(path, limits.DATASET_FILE_BYTES))
            except (ValueError, UnreadableFileError) as error:
                raise LeafdataError(f"{scan.tree.root / path} is not a map from names to lists of leaves.") from error
    return {}
