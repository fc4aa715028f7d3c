"""Stops at a file that looks like labels and was not read, since the photos would otherwise get wrong ones or none."""

import posixpath
import re
from contextlib import suppress
from itertools import islice

from leafdata.core import limits
from leafdata.core.errors import LeafdataError
from leafdata.core.tables import WORKBOOK_SUFFIXES, tables_in
from leafdata.core.words import listed
from leafdata.formats.class_folders import class_of
from leafdata.formats.source import columns
from leafdata.formats.source.class_lists import is_class_list
from leafdata.formats.source.context import SourceContext
from leafdata.formats.source.files import UnreadableFileError, glance
from leafdata.formats.source.paths import IMAGE_SUFFIXES, own_words, part_of, stem_of, suffix_of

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
_CLASSED = re.compile(r"""(?i)["'<]\w{0,20}?(labels?|class(es|_?name)?|category|disease|diagnosis)(["']\s*:|>)""")
_SUFFIXES = "|".join(suffix[1:] for suffix in IMAGE_SUFFIXES)
_PHOTO_NAME = re.compile(
    rf"""(?im)(?:^|(?<=["'<>,;\t]))([^"'<>,;\t\r\n]{{1,260}}?\.(?:{_SUFFIXES}))\b(?=(.{{0,80}}))"""
)
_KEY_OR_LISTED = re.compile(rf"""(?i)\.({_SUFFIXES})["']?\s*:|:\s*\[\s*"[^"]{{1,260}}\.({_SUFFIXES})\b""")
_IN_MASK_FOLDER = re.compile(r"(?i)(?:^|/)((?:(?:train|val|valid|test)[ _-])?masks?)/")
_SAMPLE = 200
_EXPORT, _AS_TABLE = ". Export them as COCO or YOLO", ". Give them as a CSV file with the columns `file` and `class`"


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
                f"{source.tree.root / path} looks like labels that leafdata cannot read: {why}. "
                f'If it is something else, pass --ignore "{_pattern(source, path)}".'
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
            return f"it is named after a photo that has no others{_EXPORT}"
        is_named_so = suffix in _ALWAYS_LABELS or _NAMED_SO.search(name)
        return f"nothing else labels the photos{_EXPORT}" if is_named_so and not source.labelled else ""
    if not source.tree.files[path] and not source.labelled and re.search(r"(?i)annot|label", name):
        return "it is empty"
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
        return f"it holds shapes{_EXPORT}"
    return "" if source.labelled.issuperset(photos) else f"it gives photos their classes{_AS_TABLE}"


def _of_table(source: SourceContext, path: str) -> str:
    if not source.labelled.issuperset(_own_photos(source, path)):
        return "it is named after a photo that has no others. Call its columns xmin, ymin, xmax, ymax and class"
    with suppress(UnreadableFileError, ValueError):
        data, is_workbook = source.tree.read(path, limits.DATASET_FILE_BYTES), suffix_of(path) in WORKBOOK_SUFFIXES
        for table in tables_in(data if is_workbook else glance(data), columns.is_header):
            found, photo = columns.columns_of(table.header), columns.photo_column(table)
            if photo is not None and (drawn := columns.drawn_column(table)):
                return f"it has a column {drawn}. Call those of a box xmin, ymin, xmax and ymax"
            others = [
                name for key, name in found.items() if name != photo and key not in (*columns.PART, *columns.PHOTO)
            ]
            if photo is None or not others or not _NAMED_SO.search(posixpath.basename(path)):
                return ""
            said = [
                (each, row)
                for row in columns.first_rows(table)
                for each in source.finder.for_name(row[photo], path)[:1]
            ]
            if all(_tells_more(source, [(each, row[name]) for each, row in said]) for name in others):
                return f"the classes may be in {listed(others)}. Name their column with --class-column"
            return ""
        return "" if is_workbook else _of_lines(source, path, glance(data))
    return ""


def _of_lines(source: SourceContext, path: str, text: str) -> str:
    said = [(photo, rest.strip(" \t\r,;\"'")) for photo, rest in _named_photos(source, path, text)]
    if source.labelled.issuperset([photo for photo, _ in said] or source.finder.images):
        return ""
    has_rows = re.search(r"(?m)^\s*(-?[\d.]+[ ,]+){3}[\d.]+", text) and _NAMED_SO.search(path)
    if (has_rows and (said or not source.labelled)) or (
        said[1:] and all(re.match(r"([\d.]+[ ,;]+){3}\d", rest) for _, rest in said[:2])
    ):
        return f"it holds rows of numbers{_EXPORT}"
    if not said or len(said) < min(_SAMPLE, len(text.splitlines())) / 2:
        return ""
    if not any(rest for _, rest in said):  # some photos, in a list that may be named after their class
        name = own_words(stem_of(path))
        is_one_of_several = len(text.split()) < len(source.finder.images) and name and not part_of(stem_of(path))
        is_of_a_class = is_one_of_several and not source.labelled and len({class_of(photo) for photo, _ in said}) > 1
        return f"it may list the photos of a class{_AS_TABLE}" if is_of_a_class else ""
    # Sizes and checksums differ from photo to photo, and classes do not.
    cells = zip(*(re.split(r"[,;\t]", rest) for _, rest in said), strict=False)
    repeats = any(len(set(column)) <= len(said) / 2 + 1 for column in cells)
    how = "name their column with --class-column" if suffix_of(path) == ".csv" else "give them as a CSV file"
    return (
        f"it says something of each photo. If those are classes, {how}" if repeats and _tells_more(source, said) else ""
    )


def _tells_more(source: SourceContext, said: list[tuple[str, str]]) -> bool:
    """Whether it says of photos without labels anything but what their class folders do."""
    pairs = {(class_of(photo), rest) for photo, rest in said if photo not in source.labelled}
    follows_folders = len(pairs) == len(dict(pairs)) == len({rest for _, rest in pairs}) and "" not in dict(pairs)
    return not follows_folders
