"""Opens each file of a source that may hold labels, once, and hands it to the format that it is in."""

import codecs
import json
import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from lxml import etree

from leafdata.core import limits
from leafdata.core.errors import LeafdataError
from leafdata.core.tables import WORKBOOK_SUFFIXES, tables_in
from leafdata.core.text import decode, not_text
from leafdata.formats import coco
from leafdata.formats.read import registry, unread
from leafdata.formats.read.registry import Format
from leafdata.formats.source import columns
from leafdata.formats.source.annotations import MALFORMED, Annotation, cause_of
from leafdata.formats.source.class_lists import PLAIN_LIST
from leafdata.formats.source.context import SourceContext, TextFile, attached
from leafdata.formats.source.files import SourceTree, UnreadableFileError, glance
from leafdata.formats.source.paths import suffix_of

_ENCODING_ERRORS = (etree.ErrorTypes.ERR_INVALID_ENCODING, etree.ErrorTypes.ERR_UNSUPPORTED_ENCODING)
_FAULTS = (UnreadableFileError, RecursionError, *MALFORMED)


def annotations_in(source: SourceContext) -> Iterator[Annotation]:
    """Of the versions of one image's labels that agree, the earliest here is kept."""
    # Label Studio sends a storage each answer under its bare number.
    numbered = [path for path in source.files("") if posixpath.basename(path).isdecimal()]
    answers = [path for path in numbered if source.tree.start(path).lstrip().startswith("{")]
    yield from _documents(source, source.files(".xml"), _xml, registry.XML)
    yield from _documents(source, source.files(".json") + answers, _json, registry.JSON)
    yield from _texts(source)
    yield from _tables(source)


def _documents[Document](
    source: SourceContext,
    paths: list[str],
    parse: Callable[[SourceTree, str], Document],
    formats: Sequence[Format[Document, Document]],
) -> Iterator[Annotation]:
    for path in paths:
        try:
            document = parse(source.tree, path)
            if known := next((each for each in formats if each.recognises(document)), None):
                source.consulted.add(path)
                yield from known.read(source, path, document)
        except _FAULTS as error:
            yield from _broken(source, path, error)


def _broken(source: SourceContext, path: str, error: Exception) -> Iterator[Annotation]:
    """One photo's file sets that photo aside. One of many photos' labels stops the command."""
    cause = cause_of(error)
    if photos := source.finder.for_label_file(path):
        source.consulted.add(path)
        yield from attached(Annotation(None, path, "", faults=[f"{path}: {cause}"]), photos)
    elif path in source.consulted or unread.may_be_labels(source, path):
        raise LeafdataError(f"{source.tree.root / path} cannot be read: {cause}.") from error


def _json(tree: SourceTree, path: str) -> Any:
    text = tree.text(path, limits.DATASET_FILE_BYTES)
    return json.loads(text, object_hook=coco.compacted if len(text) > 2**20 else None)


def _xml(tree: SourceTree, path: str) -> etree._Element:
    """XML tells its own encoding. The user's is for a file that turns out not to be in that."""

    def parse(data: bytes, encoding: str | None) -> etree._Element:
        parser = etree.XMLParser(encoding=encoding, resolve_entities=False, remove_comments=True, remove_pis=True)
        return etree.fromstring(data.removeprefix(codecs.BOM_UTF8).lstrip(), parser)

    data = tree.read(path, limits.DATASET_FILE_BYTES)
    try:
        try:
            root = parse(data, None)
        except etree.XMLSyntaxError:
            if not tree.encoding:
                raise
            root = parse(decode(data, tree.encoding, tree.root / path).encode(), "utf-8")
    except etree.XMLSyntaxError as error:
        if error.code in _ENCODING_ERRORS:
            raise not_text(tree.root / path, tree.encoding) from error
        raise ValueError(error.msg) from error
    if next(root.iter(etree.Entity), None) is not None:
        raise ValueError("it uses XML entities, which are never expanded")
    return root


def _texts(source: SourceContext) -> Iterator[Annotation]:
    paths_in = defaultdict(list)
    for path in source.files(".txt"):
        paths_in[posixpath.dirname(path)].append(path)
    for folder, paths in paths_in.items():
        files_of, others = defaultdict[int, list[TextFile]](list), list[TextFile]()
        for path in paths:
            try:
                if (photos := source.finder.for_label_file(path)) or _is_an_orphan(source, path):
                    source.consulted.add(path)
                    file = TextFile(path, source.tree.text(path), photos)
                    (others if (kind := _text_format(file.text)) is None else files_of[kind]).append(file)
            except UnreadableFileError as error:
                yield from _broken(source, path, error)
        # An empty file is of the format of its neighbours.
        files_of[max(files_of, key=lambda kind: len(files_of[kind]), default=-1)] += others
        for kind, files in files_of.items():
            yield from registry.TEXT[kind].read(source, folder, files) if files else ()


def _text_format(text: str) -> int | None:
    return next((kind for kind, each in enumerate(registry.TEXT) if each.recognises(text)), None)


def _is_an_orphan(source: SourceContext, path: str) -> bool:
    return not PLAIN_LIST.search(path) and _text_format(source.tree.start(path)) is not None


def _tables(source: SourceContext) -> Iterator[Annotation]:
    # leafdata's own `images.csv` speaks for the `boxes.csv` beside it.
    for path in sorted(
        source.files(".csv", ".tsv", *WORKBOOK_SUFFIXES), key=lambda path: not path.endswith("images.csv")
    ):
        try:
            if path not in source.consulted:
                yield from _table_file(source, path)
        except _FAULTS as error:
            yield from _broken(source, path, error)


def _table_file(source: SourceContext, path: str) -> Iterator[Annotation]:
    data, is_workbook = source.tree.read(path, limits.DATASET_FILE_BYTES), suffix_of(path) in WORKBOOK_SUFFIXES
    # Other tables are none of our business, whatever their encoding.
    wanted = columns.key_of(source.class_column or "")

    def has_wanted(names: list[str]) -> bool:
        return bool(wanted) and wanted in columns.columns_of(names)

    def is_header(names: list[str]) -> bool:
        return columns.is_header(names) or has_wanted(names)

    for table in tables_in(data if is_workbook else glance(data), is_header):
        is_named = has_wanted(table.header) and not columns.drawn_column(table)
        if known := next(
            (each for each in registry.TABLES if each.recognises(table)), registry.TABLES[-1] if is_named else None
        ):
            source.consulted.add(path)
            text = "" if is_workbook else decode(data, source.tree.encoding, source.tree.root / path)
            for whole in [table] if is_workbook else tables_in(text, is_header):
                yield from known.read(source, path, whole)
