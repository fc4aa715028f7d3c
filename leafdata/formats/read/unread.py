"""Stops at a file that looks like labels and was not read, since the photos would otherwise get wrong ones or none."""

import posixpath
import re
from contextlib import suppress
from itertools import islice

from leafdata.core import limits
from leafdata.core.errors import LeafdataError
from leafdata.core.tables import WORKBOOK_SUFFIXES, tables_in
from leafdata.formats.class_folders import class_of
from leafdata.formats.source import columns
from leafdata.formats.source.class_lists import is_class_list
from leafdata.formats.source.context import SourceContext
from leafdata.formats.source.files import UnreadableFileError, glance
from leafdata.formats.source.paths import IMAGE_SUFFIXES, suffix_of

_STRUCTURED = {".json", ".jsonl", ".ndjson", ".geojson", ".xml", ".yaml", ".yml"}
_LINES = {".txt", ".csv", ".tsv", ".lst", ".manifest"}
_OPAQUE = {
    ".tfrecord", ".tfrecords", ".tfrec", ".record", ".mat", ".npy", ".npz", ".h5", ".hdf5", ".pkl", ".parquet",
    ".roi", ".shp", ".gpkg", ".zip", ".tar", ".gz", ".tgz", ".7z", ".rar", ".db", ".sqlite",
}  # fmt: skip
_ALWAYS_LABELS = {".tfrecord", ".tfrecords", ".tfrec", ".record", ".roi"}
_NAMED_SO = re.compile(
    r"annot|coco|instances|label|bbox|boxes|masks|roiset|ground.?truth|(?<![a-z])(gt|train|val|valid|test)(?![a-z])",
    re.IGNORECASE,
)
# Keys and tags, not words in a sentence.
_DRAWN = re.compile(
    r"""(?ix) (?:["'<]|^[\s-]*) (?: (?:b|bnd|bounding_?)?box(?:es|2d)? | rect(?:angle)?s? | poly(?:gons?)? | points |
    vertices | segmentation | exterior | contours? | [xy]_?(?:min|max|tl|1) | all_points_x | xy | shapes | objects |
    regions | annotations | rle | bitmap | geometry ) (?: ["']?\s*:\s*[-\[{\d] | [\s>] )""",
    re.MULTILINE,
)
_CLASSED = re.compile(r"""(?i)["'<](labels?|class(es|_?name)?|category|disease|diagnosis)(["']\s*:|>)""")
_SUFFIXES = "|".join(suffix[1:] for suffix in IMAGE_SUFFIXES)
_PHOTO_NAME = re.compile(
    rf"""(?im)(?:^|(?<=["'<>,;\t]))([^"'<>,;\t\r\n]{{1,260}}?\.(?:{_SUFFIXES}))\b(?=(.{{0,80}}))"""
)
_KEY_OR_LISTED = re.compile(rf"""(?i)\.({_SUFFIXES})["']?\s*:|:\s*\[\s*"[^"]{{1,260}}\.({_SUFFIXES})\b""")
_IN_MASK_FOLDER = re.compile(r"(?i)(?:^|/)((?:(?:train|val|valid|test)[ _-])?masks?)/")
_SAMPLE = 200


def may_be_labels(source: SourceContext, path: str) -> bool:
    """Of a file that cannot be parsed."""
    return bool(_NAMED_SO.search(posixpath.basename(path)) or _DRAWN.search(source.tree.start(path)))


def refuse_unread(source: SourceContext) -> None:
    """Call it once every format has had its turn."""
    for path in [] if source.labelled else filter(_IN_MASK_FOLDER.search, source.finder.images):
        raise LeafdataError(
            f"{source.tree.root / path} lies among masks, but has too many shades to be one. Save masks as PNG. "
            f'If these are something else, pass --ignore "{_IN_MASK_FOLDER.findall(path)[0]}".'
        )
    photos = set(source.finder.images)
    for path in source.tree.files:
        if path not in source.consulted and path not in photos and (why := _evidence(source, path)):
            raise LeafdataError(
                f"{source.tree.root / path} looks like labels, since {why}, but is in no format that leafdata reads. "
                f'Export them as COCO or YOLO. If it is something else, pass --ignore "{_pattern(source, path)}".'
            )


def _pattern(source: SourceContext, path: str) -> str:
    folder = posixpath.dirname(path)
    return (
        posixpath.join("" if class_of(path) else folder, f"*{suffix_of(path)}") if _own_photos(source, path) else path
    )


def _own_photos(source: SourceContext, path: str) -> list[str]:
    return source.finder.for_label_file(f"{posixpath.splitext(path)[0]}.txt")


def _evidence(source: SourceContext, path: str) -> str:
    """Shapes are always a reason to stop. Lesser signs are one only where photos are left without labels."""
    suffix, name = suffix_of(path), posixpath.basename(path)
    if suffix in _OPAQUE:
        # Ultralytics caches each photo as `.npy` beside it.
        own = [photo for photo in _own_photos(source, path) if posixpath.splitext(photo)[0] + ".npy" != path]
        if not source.labelled.issuperset(own):
            return "it is named after a photo that has none"
        is_named_so = suffix in _ALWAYS_LABELS or _NAMED_SO.search(name)
        return "nothing else labels the photos" if is_named_so and not source.labelled else ""
    if not source.tree.files[path] and not source.labelled and re.search(r"(?i)annot|label", name):
        return "it is named so, though it is empty"
    if suffix in WORKBOOK_SUFFIXES or suffix in (".csv", ".tsv"):
        return "" if path == source.metadata_file else _of_table(source, path)
    if suffix in _STRUCTURED:
        return _of_document(source, path, source.tree.start(path))
    return _of_lines(source, path, source.tree.start(path)) if suffix in _LINES and not is_class_list(path) else ""


def _named_photos(source: SourceContext, path: str, text: str) -> list[tuple[str, str]]:
    """Each with what follows it on its line."""
    named = (found.groups() for found in islice(_PHOTO_NAME.finditer(text), _SAMPLE))
    return [(photo, rest) for name, rest in named for photo in source.finder.for_name(name.strip(), path)[:1]]


def _of_document(source: SourceContext, path: str, text: str) -> str:
    is_drawn, is_classed = _DRAWN.search(text), _CLASSED.search(text) or _KEY_OR_LISTED.search(text)
    if not is_drawn and (not is_classed or re.search(r"""(?m)(^|["'])train["']?\s*:""", text)):  # that is a split
        return ""
    if re.match(r"\s*\[", text) and '"image_id"' in text and '"score"' in text:  # COCO results
        return ""
    photos = _own_photos(source, path) or [photo for photo, _ in _named_photos(source, path, text)]
    if is_drawn and (photos or (_NAMED_SO.search(path) and suffix_of(path) not in (".yaml", ".yml"))):
        return "it holds shapes"
    return "" if source.labelled.issuperset(photos) else "it gives classes to photos that have none"


def _of_table(source: SourceContext, path: str) -> str:
    with suppress(UnreadableFileError, ValueError):
        data = source.tree.read(path, limits.DATASET_FILE_BYTES)
        for table in tables_in(data if suffix_of(path) in WORKBOOK_SUFFIXES else glance(data), columns.is_header):
            found, photo = columns.columns_of(table.header), columns.photo_column(table)
            if photo is not None and (drawn := [found[key] for key in found if columns.DRAWN.fullmatch(key)]):
                return f"it has a column {drawn[0]}"
            if photo is None or not _NAMED_SO.search(posixpath.basename(path)):
                return ""
            others = [
                name for key, name in found.items() if name != photo and key not in (*columns.PART, *columns.PHOTO)
            ]
            rows = [(row[photo], [row[name] for name in others]) for row in columns.first_rows(table)]
            said = [(each, rest) for name, rest in rows for each in source.finder.for_name(name, path)[:1]]
            if any(not _tells_more(source, [(each, rest[at]) for each, rest in said]) for at in range(len(others))):
                return ""
            return "it tells of photos that have none, in no column called `class`" if others else ""
        return _of_lines(source, path, glance(data)) if suffix_of(path) not in WORKBOOK_SUFFIXES else ""
    return ""


def _of_lines(source: SourceContext, path: str, text: str) -> str:
    said = [(photo, rest.strip(" \t\r,;\"'")) for photo, rest in _named_photos(source, path, text)]
    has_boxes = re.search(r"(?m)^\s*(-?[\d.]+[ ,]+){3}[\d.]+", text) and _NAMED_SO.search(path)
    if has_boxes and (said or not source.labelled) and not source.labelled.issuperset(source.finder.images):
        return "it holds rows of numbers"
    is_a_list = len(said) >= min(_SAMPLE, len(text.splitlines())) / 2 and all(rest for _, rest in said)
    return "it tells of photos that have none, under no header" if is_a_list and _tells_more(source, said) else ""


def _tells_more(source: SourceContext, said: list[tuple[str, str]]) -> bool:
    """Whether it says of photos without labels anything but what their class folders do."""
    pairs = {(class_of(photo), rest) for photo, rest in said if photo not in source.labelled}
    follows_folders = len(pairs) == len(dict(pairs)) == len({rest for _, rest in pairs}) and "" not in dict(pairs)
    return not follows_folders
