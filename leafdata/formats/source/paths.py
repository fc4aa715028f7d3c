"""Finds the photo that a path means: by its name, and then by as much of its ending as fits."""

import functools
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from urllib.parse import unquote

IMAGE_SUFFIXES = {
    ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".bmp",
    ".tif", ".tiff", ".gif", ".avif", ".heic", ".heif",
}  # fmt: skip

_ROLE_WORDS = (
    r"(jpe?g|png)?images?|imgs?|photos?|pictures?|pics|jpe?gs?|labels?|labeltxt|annotations?|annots?|anns?|"
    r"xmls?|txts?|jsons?|yolo|voc|coco|instances|obj|data"
)
_ROLE = re.compile(rf"(?<![^\W_])({_ROLE_WORDS})(?![^\W_])")
_PART = re.compile(r"(?<![a-z])(train(?:ing)?|val(?:id|idation)?|test(?:ing)?)(?![a-z])")
_LABEL_SUFFIXES = {".xml", ".txt", ".json", ".csv"}
_SAYS_NO_CLASS = re.compile(rf"{_ROLE.pattern}|{_PART.pattern}\d*|(?<![^\W_])b?box(es)?(?![^\W_])", re.IGNORECASE)
_UPLOAD_PREFIX = re.compile(r"(?!(19|20)\d{6})[0-9a-f]{8}(-|__)")  # a date is eight digits too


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


def own_words(name: str) -> str:
    """A name without the words for what it holds and for its part: `Rust` of `Rust_train_boxes`."""
    return _SAYS_NO_CLASS.sub("", name).strip(" _-.")


def before_upload(stem: str) -> list[str]:
    """What a file may have been called before Label Studio put its prefixes to it, in the form of `as_uploaded`."""
    names, plain = [], unquote(stem)
    while found := _UPLOAD_PREFIX.match(plain):
        names.append(plain := plain[found.end() :])
    return [as_uploaded(name) for name in names or [plain] if name != stem]


def as_uploaded(stem: str) -> str:
    """An upload's name loses its brackets and such, and has underscores for spaces."""
    return re.sub(r"[^-\w.]", "", stem.strip().replace(" ", "_"))


def stem_of(path: str) -> str:
    return fold(posixpath.splitext(posixpath.basename(path))[0])


def without_suffix(name: str) -> str:
    """Only a picture's suffix goes, since in `leaf.2` the dot is part of the name."""
    return posixpath.splitext(name)[0] if suffix_of(name) in IMAGE_SUFFIXES else name


def with_slashes(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/"))


def folders_of(folder: str) -> tuple[str, ...]:
    return tuple(filter(None, fold(folder).split("/")))


def narrowed[Item](found: list[Item], *preferences: Callable[[Item], bool]) -> list[Item]:
    """Each preference in turn keeps those that meet it, if any does."""
    for preferred in preferences if len(found) > 1 else ():
        found = list(filter(preferred, found)) or found
    return found


class PathIndex:
    """Paths by name and ending. Case and Unicode form only break ties, and a tie that remains is never guessed.

    A search gives the position of every best path: none, one, or several if it is ambiguous.

    Args:
        names: What a path may be called; by default its file's name.
        folders: The steps of a folder, as they are to be compared.
    """

    def __init__(
        self,
        paths: Iterable[str],
        names: Callable[[str], Iterable[str]] = lambda path: [posixpath.basename(path)],
        folders: Callable[[str], tuple[str, ...]] = folders_of,
    ) -> None:
        self.paths, self._names, self._folders = list(paths), names, folders
        self._by_name: dict[str, list[int]] = defaultdict(list)
        self._by_ending: dict[str, dict[tuple[str, ...], list[int]]] = {}
        for position, path in enumerate(self.paths):
            for name in set(map(fold, names(path))):
                self._by_name[name].append(position)

    def named(self, name: str) -> list[int]:
        return self._by_name.get(fold(name), [])

    def in_folder(self, name: str, folder: str) -> list[int]:
        """Those of this name whose whole folder is this one."""
        return self._endings(name).get(("/", *self._folders(folder)), [])

    def by_ending(self, name: str, folder: str) -> tuple[list[int], int]:
        """Those of this name that lie in the longest ending of the folder, and how many steps that ending has."""
        endings, steps = self._endings(name), self._folders(folder)
        fitting = (steps[start:] for start in range(len(steps)) if steps[start:] in endings)
        return endings.get(ending := next(fitting, ()), []), len(ending)

    def find(self, stated: str, name: str | None = None, whole: bool = False) -> list[int]:
        """`name` is what to look for, if not the stated file's. With `whole`, every stated folder must fit."""
        folder, file = posixpath.split(stated := with_slashes(stated))
        found, steps = self.by_ending(name := file if name is None else name, folder)
        if whole and steps < len(self._folders(folder)):
            return []
        return narrowed(
            found,
            lambda at: fold(posixpath.basename(self.paths[at])) == fold(file),
            lambda at: name in self._names(self.paths[at]),
            lambda at: f"/{self.paths[at]}".endswith(f"/{stated}"),
        )

    def _endings(self, name: str) -> dict[tuple[str, ...], list[int]]:
        """Kept where there are namesakes, so that a thousand folders with a `1.jpg` each cost no more than one."""
        if (endings := self._by_ending.get(name := fold(name))) is None:
            endings = defaultdict(list)
            for position in (namesakes := self._by_name.get(name, [])):
                steps = ("/", *self._folders(posixpath.dirname(self.paths[position])))
                for start in range(len(steps) + 1):
                    endings[steps[start:]].append(position)
            if len(namesakes) > 1:
                self._by_ending[name] = endings
        return endings


class ImageFinder:
    """The images of a source, as label files mean them: with any suffix, and `labels/` for `images/`."""

    def __init__(self, images: Iterable[str], name_of: Callable[[str], str] = stem_of) -> None:
        self.images = list(images)
        self._known = set(self.images)
        self._places = {place_of(posixpath.dirname(path)) for path in self.images}
        self._index = PathIndex(self.images, lambda path: [name_of(path)], place_of)

    def for_label_file(self, label_file: str, stated_name: str = "") -> list[str]:
        """By the label file's own name first (`a.xml`, `a.jpg.xml`, `a.xml.xml`), then by the name that it states."""
        folder, name = posixpath.split(label_file)
        stated = posixpath.basename(stated_name.replace("\\", "/"))
        while suffix_of(name) in _LABEL_SUFFIXES | IMAGE_SUFFIXES:
            whole, name = name, posixpath.splitext(name)[0]
            if found := self.near(folder, name, part_of(folder)):
                return _likeliest(found, folder, [whole, stated], name)
        return _likeliest(self.near(folder, stem_of(stated), part_of(folder)), folder, [stated]) if stated else []

    def for_name(self, stated_name: str, label_file: str) -> list[str]:
        """By a name or path that a file of many images' labels states."""
        stated, folder = with_slashes(stated_name), posixpath.dirname(label_file)
        if (direct := posixpath.normpath(posixpath.join(folder, stated))) in self._known:
            return [direct]
        stated_folder, name = posixpath.split(stated)
        found, steps = self._index.by_ending(stem := without_suffix(name), stated_folder)
        if steps and len(found) == 1:
            return [self.images[found[0]]]
        # The file may be named after its photos' folder, as `instances_north.json` is.
        home = posixpath.join(folder, own_words(stem_of(label_file)), stated_folder)
        return _likeliest(self.near(folder, stem, part_of(label_file), home), folder, [name])

    def near(self, folder: str, stem: str, part: str, home: str | None = None) -> list[str]:
        """Those of this name that lie closest to a folder of labels. With a `home`, they may lie anywhere."""
        if found := self._near(self._index, folder, stem, part, home):
            return found
        names = before_upload(stem) + [f"/{as_uploaded(stem)}"] * self._has_uploads
        return next(filter(None, (self._near(self._uploads, folder, name, part, home) for name in names)), [])

    @functools.cached_property
    def _has_uploads(self) -> bool:
        return any(_UPLOAD_PREFIX.match(path, path.rfind("/") + 1) for path in self.images)

    @functools.cached_property
    def _uploads(self) -> PathIndex:
        """Either the labels or the photos may have the prefix. If both have one and it differs, so do the photos."""

        def names(path: str) -> list[str]:
            return [as_uploaded(stem_of(path)), *(f"/{name}" for name in before_upload(stem_of(path)))]

        return PathIndex(self.images, names, place_of)

    def _near(self, index: PathIndex, folder: str, stem: str, part: str, home: str | None) -> list[str]:
        if found := index.in_folder(stem, home or folder) or index.in_folder(stem, folder):
            return [self.images[position] for position in found]
        if home is None and place_of(folder) in self._places:
            return []  # its images are here, and this one is gone: a namesake elsewhere is another photo
        words = _words_of(home or folder)
        by_closeness = defaultdict(list)
        for path in (self.images[position] for position in index.named(stem)):
            image_folder = posixpath.dirname(path)
            if not part or part_of(image_folder) in ("", part):
                by_closeness[len(words & _words_of(image_folder))].append(path)
        return by_closeness[max(by_closeness)] if by_closeness else []


@functools.lru_cache(maxsize=4096)
def _words_of(folder: str) -> frozenset[str]:
    """Each step counts whole and word by word, so that `north_2024.json` is nearer to `north` than to `south`."""
    return frozenset(word for step in place_of(folder) for word in (f"/{step}", *re.findall(r"[^\W_]+", step)))


def _likeliest(found: list[str], folder: str, names: Sequence[str], exact_stem: str = "") -> list[str]:
    """Among several candidates: those beside the label file, then those of the very name."""
    return narrowed(
        found,
        lambda path: posixpath.dirname(path) == folder,
        lambda path: posixpath.splitext(posixpath.basename(path))[0] == exact_stem,
        lambda path: posixpath.basename(path) in names,
    )
