"""Finds the image that a label belongs to, without trusting paths written on another machine."""

import functools
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from leafdata.core.images import IMAGE_SUFFIXES

_ROLE_WORDS = (
    r"(jpe?g|png)?images?|imgs?|photos?|pictures?|pics|jpe?gs?|labels?|labeltxt|annotations?|annots?|anns?|"
    r"xmls?|txts?|jsons?|yolo|voc|coco|instances|obj|data"
)
_ROLE = re.compile(rf"(?<![^\W_])({_ROLE_WORDS})(?![^\W_])")
_PART = re.compile(r"(?<![a-z])(train(?:ing)?|val(?:id|idation)?|test(?:ing)?)(?![a-z])")
_LABEL_SUFFIXES = {".xml", ".txt", ".json"}


def suffix_of(path: str) -> str:
    return posixpath.splitext(path)[1].lower()


def fold(text: str) -> str:
    """Names compare as Windows and macOS compare them."""
    return unicodedata.normalize("NFC", text).casefold()


@functools.lru_cache(maxsize=4096)
def place_of(folder: str) -> tuple[str, ...]:
    """A folder without the words for what it holds, so that `train/images` and `labels/train` are one place."""
    return tuple(filter(None, (_ROLE.sub("", name).strip(" _-.") for name in fold(folder).split("/"))))


def part_of(path: str) -> str:
    """The part of a published split that a path names: train, val, test or nothing."""
    words = _PART.findall(path.lower())
    return next((part for part in ("train", "val", "test") if words and words[-1].startswith(part)), "")


def stem_of(path: str) -> str:
    return fold(posixpath.splitext(posixpath.basename(path))[0])


class ImageFinder:
    """The images of a source. Each search returns every best candidate: none, one, or several if it is ambiguous."""

    def __init__(self, paths: Iterable[str]) -> None:
        self.images = [path for path in paths if suffix_of(path) in IMAGE_SUFFIXES]
        self._known = set(self.images)
        self._places = {place_of(posixpath.dirname(path)) for path in self.images}
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        self._by_place: dict[tuple[tuple[str, ...], str], list[str]] = defaultdict(list)
        for path in self.images:
            self._by_stem[stem_of(path)].append(path)
            self._by_place[place_of(posixpath.dirname(path)), stem_of(path)].append(path)

    def for_label_file(self, label_file: str, stated_name: str = "") -> list[str]:
        """By the label file's own name first (`a.xml`, `a.jpg.xml`, `a.xml.xml`), then by the name that it states."""
        folder, name = posixpath.split(label_file)
        stated = posixpath.basename(stated_name.replace("\\", "/"))
        while suffix_of(name) in _LABEL_SUFFIXES | IMAGE_SUFFIXES:
            whole, name = name, posixpath.splitext(name)[0]
            if found := self._near(folder, fold(name), part_of(folder)):
                return _narrowed(found, folder, [whole, stated], name)
        return _narrowed(self._near(folder, stem_of(stated), part_of(folder)), folder, [stated]) if stated else []

    def for_name(self, stated_name: str, label_file: str) -> list[str]:
        """By a name or path that a file of many images' labels states."""
        stated = posixpath.normpath(stated_name.replace("\\", "/"))
        folder = posixpath.dirname(label_file)
        if (direct := posixpath.normpath(posixpath.join(folder, stated))) in self._known:
            return [direct]
        stated_folder, name = posixpath.split(stated)
        stem = stem_of(name) if suffix_of(name) in IMAGE_SUFFIXES else fold(name)
        if stated_folder and len(found := self._longest_shared_tail(stated_folder, stem)) == 1:
            return found
        return _narrowed(self._near(folder, stem, part_of(label_file), whole_dataset=True), folder, [name])

    def _longest_shared_tail(self, folder: str, stem: str) -> list[str]:
        names = place_of(folder)
        for start in range(len(names)):
            tail = names[start:]
            candidates = self._by_stem.get(stem, [])
            if found := [path for path in candidates if place_of(posixpath.dirname(path))[-len(tail) :] == tail]:
                return found
        return []

    def _near(self, folder: str, stem: str, part: str, whole_dataset: bool = False) -> list[str]:
        place = place_of(folder)
        if found := self._by_place.get((place, stem)):
            return found
        if place in self._places and not whole_dataset:
            return []  # its images are here, and this one is gone: a namesake elsewhere is another photo
        by_closeness = defaultdict(list)
        for path in self._by_stem.get(stem, []):
            image_folder = posixpath.dirname(path)
            if not part or part_of(image_folder) in ("", part):
                by_closeness[len(set(place) & set(place_of(image_folder)))].append(path)
        return by_closeness[max(by_closeness)] if by_closeness else []


def _narrowed(found: list[str], folder: str, names: list[str], exact_stem: str = "") -> list[str]:
    """Among several candidates: those beside the label file, then those of the very name."""
    if len(found) > 1:
        found = [path for path in found if posixpath.dirname(path) == folder] or found
        found = [path for path in found if posixpath.splitext(posixpath.basename(path))[0] == exact_stem] or found
        found = [path for path in found if posixpath.basename(path) in names] or found
    return found
