"""Reads a split that a source gives in `data.yaml` or in lists of photos, and not by the names of its folders."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import yaml

from leafdata.core.tables import tables_in
from leafdata.formats.source import columns
from leafdata.formats.source.class_lists import yaml_entry
from leafdata.formats.source.context import SourceContext
from leafdata.formats.source.files import UnreadableFileError
from leafdata.formats.source.paths import PathIndex, fold, part_of, place_of, stem_of, suffix_of, with_slashes

type _Statement = list[tuple[str, list[str]]]  # parts, each with its photos

_BOTH = "trainval"
_LIST = re.compile(
    r"(autosplit_)?(train_?val|train(ing)?|val(id|idation)?|test(ing)?)([_-]?(list|files|images|set|\d+))?"
)
_OTHER_TASK = re.compile(r"(^|/)ImageSets/(Segmentation|Layout|Action)$")  # VOC splits each task in its own way


def stated_parts(source: SourceContext) -> dict[str, list[str]]:
    """The parts of each photo that is named. It has two if it is listed twice, which leaks.

    A description may name a part's label file instead, which then has that part here.

    Each description, table and folder of lists is a split of its own. For each photo the first that names it counts.
    """
    parts: dict[str, list[str]] = {}
    for statement in (*_descriptions(source), *_folders_of_lists(source), *_tables(source)):
        own = defaultdict[str, set[str]](set)
        for part, photos in statement:
            for photo in photos:
                own[photo].add(part)
        parts = {photo: _in_order(named) for photo, named in own.items()} | parts
    return parts


def _in_order(parts: set[str]) -> list[str]:
    trains = "train" in parts or (_BOTH in parts and "val" not in parts)
    return ["train"] * trains + [part for part in ("val", "test") if part in parts]


def _folders_of_lists(source: SourceContext) -> Iterator[_Statement]:
    lists = defaultdict[str, _Statement](list)
    for path in source.files(".txt", ".csv", ".lst", ".list"):
        if (
            (named := _LIST.fullmatch(stem_of(path)))
            and not source.finder.for_label_file(path)
            and _is_plain(source, path)
        ):
            part = _BOTH if named[2].replace("_", "") == _BOTH else part_of(named[2])
            lists[posixpath.dirname(path)].append((part, _listed(source, path)))
    return (lists[folder] for folder in sorted(lists, key=lambda folder: (bool(_OTHER_TASK.search(folder)), folder)))


def _is_plain(source: SourceContext, path: str) -> bool:
    """A table with more columns than the names is read as labels."""
    return suffix_of(path) != ".csv" or not re.search(r"[,;\t]\s*\S", source.tree.start(path).partition("\n")[0])


def _tables(source: SourceContext) -> Iterator[_Statement]:
    """With a column of photos and one such as `split`."""

    def is_header(names: list[str]) -> bool:
        return not set(columns.PART).isdisjoint(names)

    for path in source.files(".csv", ".tsv"):
        with suppress(ValueError):
            for table in (
                tables_in(source.tree.vital_text(path), is_header)
                if tables_in(source.tree.start(path), is_header)
                else ()
            ):
                photo, part = (
                    columns.photo_column(table),
                    columns.first_of(columns.columns_of(table.header), columns.PART),
                )
                if photo is not None and part:
                    pairs = dict.fromkeys((part_of(row[part]), row[photo]) for _, row in table.rows())
                    yield [(part, source.finder.for_name(name, path)) for part, name in pairs if part]


def _listed(source: SourceContext, path: str) -> list[str]:
    """As Darknet, Ultralytics and VOC give them: a photo to a line."""
    source.consulted.add(path)
    lines = filter(None, map(str.strip, source.tree.vital_text(path).splitlines()))
    # Windows copies a path in quotes, and a classifier's list has the label after it.
    names = ([line.strip("\"'"), line.rsplit(maxsplit=1)[0].strip("\"'")] for line in lines)
    found = [next(filter(None, (source.finder.for_name(name, path) for name in ways)), []) for ways in names]
    if found and not any(found):
        source.idle_lists.append(path)
    return [photo for photos in found for photo in photos]


def _descriptions(source: SourceContext) -> Iterator[_Statement]:
    """`data.yaml`, Darknet's `obj.data` or a `split.json`. For each part it gives folders, lists, or the photos."""
    paths = [
        *source.files(".yaml", ".yml", ".data"),
        *(path for path in source.files(".json") if "split" in stem_of(path)),
    ]
    if not paths:
        return
    photos_below = defaultdict[str, list[str]](list)
    for photo in source.finder.images:
        folder = photo
        while folder := posixpath.dirname(folder):
            photos_below[folder].append(photo)
    places = PathIndex([*photos_below, *source.files(".txt", ".json", ".xml", ".csv")])

    def meaning(place: str) -> list[str]:
        is_a_list = suffix_of(place) in (".txt", ".csv") and _is_plain(source, place)
        return photos_below.get(place) or (_listed(source, place) if is_a_list else [place])

    for path in sorted(paths, key=lambda path: (stem_of(path) != "data", path)):
        entries = _entries(source, path)
        root, statement = next(iter(entries.pop("path", [])), ""), list[tuple[str, list[str]]]()
        for key, stated in ((key, each) for key, values in entries.items() for each in values):
            meant = _meant(places, posixpath.dirname(path), root, stated)
            photos = [photo for place in meant for photo in meaning(place)] or source.finder.for_name(stated, path)
            statement.append((part_of(key), photos))
        yield statement


def _entries(source: SourceContext, path: str) -> dict[str, list[str]]:
    entries = {}
    with suppress(UnreadableFileError, ValueError, RecursionError, AttributeError):  # it need not describe a dataset
        text = source.tree.text(path)
        value_of = json.loads(text).get if suffix_of(path) == ".json" else partial(yaml_entry, _as_yaml(path, text))
        for key in ("path", "train", "val", "valid", "validation", "test"):
            with suppress(yaml.YAMLError, ValueError):
                values = value if isinstance(value := value_of(key), list) else [value]
                entries[key] = [each for each in values if isinstance(each, str) and each]
    return entries


def _as_yaml(path: str, text: str) -> str:
    return (re.sub(r"(?m)^(\w+)\s*=\s*", r"\1: ", text) if suffix_of(path) == ".data" else text).replace("\\", "/")


def _meant(places: PathIndex, home: str, root: str, stated: str) -> list[str]:
    """The folders or lists that a path means. It may be another machine's, so failing all else its ending decides."""
    for whole in (with_slashes(posixpath.join(home, *start, stated)) for start in ([root], [])):
        if found := [at for at in places.named(posixpath.basename(whole)) if fold(places.paths[at]) == fold(whole)]:
            return [places.paths[at] for at in found]
    folder, name = posixpath.split(with_slashes(posixpath.join(root, stated)))
    found, steps = places.by_ending(name, folder)
    ending = "/".join([*folder.split("/")[::-1][:steps], name])
    return [places.paths[at] for at in found] if place_of(ending) else []  # `images` alone could be any part's
