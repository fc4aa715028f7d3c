"""Reads a split that a source gives in `data.yaml` or in lists of photos, and not by the names of its folders."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

import yaml

from leafdata.formats.source.context import SourceContext
from leafdata.formats.source.files import UnreadableFileError
from leafdata.formats.source.paths import PathIndex, fold, part_of, place_of, stem_of, with_slashes
from leafdata.formats.yolo import yaml_entry

type _Statement = list[tuple[str, list[str]]]  # parts, each with its photos

_BOTH = "trainval"
_LIST = re.compile(
    r"(autosplit_)?(train_?val|train(ing)?|val(id|idation)?|test(ing)?)([_-]?(list|files|images|set|\d+))?"
)
_OTHER_TASK = re.compile(r"(^|/)ImageSets/(Segmentation|Layout|Action)$")  # VOC splits each task in its own way


def stated_parts(source: SourceContext) -> dict[str, list[str]]:
    """The parts of each photo that is named. It has two if it is listed twice, which leaks.

    Each YAML file, and each folder of lists, is a split of its own. For each photo the first that names it counts.
    """
    parts: dict[str, list[str]] = {}
    for statement in (*_yaml_files(source), *_folders_of_lists(source)):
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
    for path in source.files(".txt"):
        if (named := _LIST.fullmatch(stem_of(path))) and not source.finder.for_label_file(path):
            part = _BOTH if named[2].replace("_", "") == _BOTH else part_of(named[2])
            lists[posixpath.dirname(path)].append((part, _listed(source, path)))
    return (lists[folder] for folder in sorted(lists, key=lambda folder: (bool(_OTHER_TASK.search(folder)), folder)))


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


def _yaml_files(source: SourceContext) -> Iterator[_Statement]:
    if not (paths := sorted(source.files(".yaml", ".yml"), key=lambda path: (stem_of(path) != "data", path))):
        return
    photos_below = defaultdict[str, list[str]](list)
    for photo in source.finder.images:
        folder = photo
        while folder := posixpath.dirname(folder):
            photos_below[folder].append(photo)
    places = PathIndex([*photos_below, *source.files(".txt")])
    for path in paths:
        entries = _entries(source, path)
        root, statement = next(iter(entries.pop("path", [])), ""), list[tuple[str, list[str]]]()
        for key, stated in ((key, each) for key, values in entries.items() for each in values):
            meant = _meant(places, posixpath.dirname(path), root, stated)
            statement += [(part_of(key), photos_below.get(place) or _listed(source, place)) for place in meant]
        yield statement


def _entries(source: SourceContext, path: str) -> dict[str, list[str]]:
    entries = {}
    for key in ("path", "train", "val", "valid", "validation", "test"):
        with suppress(
            UnreadableFileError, yaml.YAMLError, ValueError, RecursionError
        ):  # it need not describe a dataset at all
            value = yaml_entry(source.tree.text(path).replace("\\", "/"), key)
            entries[key] = [
                each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str) and each
            ]
    return entries


def _meant(places: PathIndex, home: str, root: str, stated: str) -> list[str]:
    """The folders or lists that a path means. It may be another machine's, so failing all else its ending decides."""
    for whole in (with_slashes(posixpath.join(home, *start, stated)) for start in ([root], [])):
        if found := [at for at in places.named(posixpath.basename(whole)) if fold(places.paths[at]) == fold(whole)]:
            return [places.paths[at] for at in found]
    folder, name = posixpath.split(with_slashes(posixpath.join(root, stated)))
    found, steps = places.by_ending(name, folder)
    ending = "/".join([*folder.split("/")[::-1][:steps], name])
    return [places.paths[at] for at in found] if place_of(ending) else []  # `images` alone could be any part's
