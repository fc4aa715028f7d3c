"""Reads a source into plain tables, opening each photo once."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from pydantic import BaseModel

from leafdata.core import images, limits
from leafdata.core.boxes import CORNERS
from leafdata.core.classes import picks
from leafdata.core.fingerprint import content_hash, fingerprint
from leafdata.core.parallel import in_threads
from leafdata.core.progress import SILENT, Progress
from leafdata.formats import derived_boxes, model_labels
from leafdata.formats.class_folders import find_leaf
from leafdata.formats.read import ledger
from leafdata.formats.read.detect import context_of, discover
from leafdata.formats.read.fit_boxes import Fitted, Frame, fit
from leafdata.formats.read.labels import Labels, PhotoLabels
from leafdata.formats.read.ledger import Entry, Outcome
from leafdata.formats.read.provenance import ORIGIN, Provenance
from leafdata.formats.read.spill import SpillDict
from leafdata.formats.read.versions import ConflictError, agreed
from leafdata.formats.source.annotations import Annotation
from leafdata.formats.source.context import BoxFormat, SourceContext
from leafdata.formats.source.files import SourceTree, UnreadableFileError, open_source, stated_licence

type Keep = Callable[[str, bytes], None]  # given each good photo's name `<hash><suffix>`, and its bytes
type Row = tuple[Any, ...]

PHOTO_COLUMNS = [
    "source_path",
    "sha256",
    "suffix",
    "width",
    "height",
    "plain",
    "taken_at",
    "pixels",
    "labels_hash",
    *ORIGIN,
]
SHAPE_COLUMNS = ["label", *CORNERS, "derived", "difficult", "crowd", "outline"]


class ReadOptions(BaseModel):
    """What the user says of a source, where the files cannot."""

    encoding: str | None = None
    classes: list[str] | None = None
    only: list[str] | None = None
    unlabelled: Literal["skip", "background"] = "skip"
    boxes_frame: Frame = "upright"
    path_pattern: str | None = None
    metadata: str | None = None
    ignore: list[str] | None = None
    box_format: BoxFormat | None = None
    class_column: str | None = None


@dataclass(frozen=True)
class SourceTables:
    """A source, read.

    Attributes:
        photos: Rows of `PHOTO_COLUMNS`. `pixels` is the digest of what each shows.
        used_classes: Whether the user's list of classes was needed.
        shapes: For each `source_path`, its rows of `SHAPE_COLUMNS`.
        proposals: What a model proposed for its photos, if it says.
        labels: Every class as the source spells it, picked by `only` or not.
    """

    name: str
    format: str
    photos: pd.DataFrame
    shapes: SpillDict[list[Row]]
    ledger: pd.DataFrame
    labels: list[str]
    licence: str
    used_classes: bool
    proposals: list[model_labels.Proposal]


@contextmanager
def read_source(
    root: Path, options: ReadOptions, keep: Keep, progress: Progress = SILENT, spare_classes: list[str] | None = None
) -> Iterator[SourceTables]:
    """`spare_classes` name YOLO's ids only where the source has no list of its own, unlike those of the options."""
    with (
        open_source(root, options.encoding) as tree,
        SpillDict[list[Annotation]]() as annotations,
        SpillDict[list[Row]]() as shapes,
    ):
        proposals = model_labels.take_from(tree)
        sheet, top = Path(options.metadata or ""), root.resolve()
        source = context_of(
            tree,
            options.ignore or (),
            given_classes=options.classes,
            spare_classes=spare_classes,
            box_format=options.box_format,
            class_column=options.class_column,
            metadata_file=sheet.relative_to(top).as_posix() if sheet.is_relative_to(top) else "",
        )
        labels = discover(source, annotations, options.unlabelled == "background")
        reader = _PhotoReader(source, labels, options, keep, shapes)
        paths = [path for path in source.finder.images if path not in tree.ignored]
        of_photos, photos = [], []
        for own, account, photo in in_threads(reader.read, paths, f"Reading {tree.name}", progress):
            labels.account_for(own)
            of_photos += account
            photos += [photo] if photo else []
        entries = [*labels.unused, *_other_entries(source, labels), *of_photos]
        table = pd.DataFrame(photos, columns=PHOTO_COLUMNS)
        yield SourceTables(
            tree.name,
            labels.format or "backgrounds",
            table,
            shapes,
            ledger.as_table(entries),
            sorted(labels.names),
            stated_licence(tree),
            source.class_lists.used_given,
            proposals,
        )


class _PhotoReader:
    def __init__(
        self, source: SourceContext, labels: Labels, options: ReadOptions, keep: Keep, shapes: SpillDict[list[Row]]
    ) -> None:
        self._tree, self._labels, self._options, self._keep, self._shapes = source.tree, labels, options, keep, shapes
        self._provenance, self._derived = Provenance(source), derived_boxes.read(source)
        self._picked = {label for label in labels.names if not options.only or picks(options.only, label)}

    def read(self, path: str) -> tuple[PhotoLabels, list[Entry], Row | None]:
        """A photo's labels, what became of it and its boxes and, if it was taken, its row of `PHOTO_COLUMNS`."""
        labels = self._labels.of(path)

        def left_out(outcome: Outcome, reason: str, detail: str = "") -> tuple[PhotoLabels, list[Entry], None]:
            boxes = Entry(path, "boxes", outcome, reason, "", sum(each.boxes_seen for each in labels.taken))
            return labels, [Entry(path, "images", outcome, reason, detail), boxes], None

        shapes = [shape for each in labels.taken for shape in each.shapes]
        if not labels.taken and self._options.unlabelled == "skip":
            return left_out("set aside", "no labels (see --unlabelled)")
        if fault := next((fault for each in labels.taken for fault in each.faults), None):
            return left_out("set aside", "faulty labels", fault)
        if self._options.only and shapes and not any(shape.label in self._picked for shape in shapes):
            return left_out("ignored", "class not picked by --only")
        try:
            data = self._tree.read(path, limits.IMAGE_FILE_BYTES)
            facts = images.inspect(data)
            fit_onto = partial(self._fit, facts=facts, data=data)
            fitted = agreed(labels, fit_onto, self._labels.drawn_keys) if labels.taken else Fitted()
        except (UnreadableFileError, images.UnreadableImageError) as error:
            return left_out("set aside", "unreadable image", str(error))
        except ConflictError as error:
            return left_out("set aside", "labels that disagree (see --ignore)", str(error))
        except ValueError as error:
            return left_out("set aside", "faulty labels", str(error))
        marks = Entry(path, "boxes", "ignored", "points and lines", number=sum(shape.mark for shape in shapes))
        entries = [*_kept_entries(path, fitted), *([marks] if marks.number else [])]
        return labels, entries, self._take(path, labels.taken[0] if labels.taken else None, data, facts, fitted)

    def _fit(self, annotation: Annotation, facts: images.ImageFacts, data: bytes) -> Fitted:
        if not (annotation.whole_photo and annotation.shapes):
            return fit(annotation, facts, self._options.boxes_frame)
        box, doubtful = find_leaf(data)
        annotation.shapes = [shape._replace(box=box) for shape in annotation.shapes]
        return Fitted(fit(annotation, facts).shapes, ledger.DOUBTFUL if doubtful else "")

    def _take(self, path: str, labels: Annotation | None, data: bytes, facts: images.ImageFacts, fitted: Fitted) -> Row:
        sha256, derived = content_hash(data), path in self._derived
        self._keep(sha256 + facts.suffix, data)
        self._shapes[path] = shapes = [
            (s.label, *s.box, s.derived or derived, s.difficult, s.crowd, json.dumps(s.outline) if s.outline else "")
            for s in fitted.shapes
        ]
        measures = (
            facts.suffix,
            facts.width,
            facts.height,
            facts.plain,
            facts.taken_at,
            images.pixel_digest(data, facts),
        )
        return path, sha256, *measures, fingerprint(shapes), *self._provenance.row(path, labels)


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


def _other_entries(source: SourceContext, labels: Labels) -> Iterator[Entry]:
    """The fate of every file but the photos that are read."""
    photos = set(source.finder.images)
    fates: dict[str, tuple[Outcome, str]] = dict.fromkeys(source.consulted, ("ingested", ""))
    fates |= labels.fates
    for path, reason in source.tree.ignored.items():
        yield Entry(path, "images" if path in photos else "other files", "ignored", reason)
    for path in source.tree.files:
        if path in fates:
            yield Entry(path, "label files", *fates[path])
        elif path not in photos:
            yield Entry(path, "other files", "ignored", "neither a photo nor labels")


def pixel_digests(tree: SourceTree, paths: Sequence[str], progress: Progress = SILENT) -> pd.Series[str]:
    """What each of these photos shows, by its path, without any label being read. One that is broken is left out."""

    def digest(path: str) -> str | None:
        with suppress(UnreadableFileError, images.UnreadableImageError):
            data = tree.read(path, limits.IMAGE_FILE_BYTES)
            return images.pixel_digest(data, images.inspect(data))
        return None

    found = zip(paths, in_threads(digest, paths, f"Recognising {tree.name}", progress), strict=True)
    return pd.Series({path: pixels for path, pixels in found if pixels}, dtype="str")
