"""Every annotation of a source, sorted into those that count, those that repeat them, and those without an image."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import replace
from typing import NamedTuple

from leafdata.core.classes import class_key
from leafdata.formats.read.ledger import ORPHANED, Entry, Outcome
from leafdata.formats.read.spill import SpillDict
from leafdata.formats.source.annotations import Annotation
from leafdata.formats.source.paths import place_of

type _Set = Hashable  # labels that were made together: a file of many images', or a folder of single files


class PhotoLabels(NamedTuple):
    """The labels of one photo.

    Attributes:
        taken: Those that count: one file's, or several where each has classes of its own.
        versions: Others of the same kind, put together likewise. They must agree.
        classes: Those that give only the classes of a photo that has boxes.
    """

    taken: list[Annotation]
    versions: list[list[Annotation]]
    classes: list[Annotation]


class Labels:
    """The labels of a source. `settle` is called once all have been added.

    Attributes:
        format_of: The format that labels each image.
        fates: What became of each label file.
        unused: The account of the boxes that belong to no image, or repeat others.
        unnamed: For each image with shapes of no class, the file of each hint.
        names: Every class, as the source spells it.
        drawn_keys: The key of each class that has a drawn box.
    """

    def __init__(self, annotations: SpillDict[list[Annotation]]) -> None:
        self._annotations = annotations
        self.format_of: dict[str, str] = {}
        self.fates: dict[str, tuple[Outcome, str]] = {}
        self.unused: list[Entry] = []
        self.unnamed = defaultdict[str, dict[str, str]](dict)
        self.names, self.drawn_keys = set[str](), set[str]()
        self._drawn, self._of_photos = defaultdict[_Set, set[str]](set), defaultdict[_Set, set[str]](set)
        self._beside_boxes, self._metadata, self._keys = set[_Set](), set[_Set](), dict[_Set, set[str]]()

    @property
    def format(self) -> str:
        return " and ".join(name for name, _ in Counter(self.format_of.values()).most_common() if name)

    def add(self, annotation: Annotation) -> None:
        if (image := annotation.image) is None:
            self._leave_unused(annotation, "set aside", ORPHANED)
            return
        self._annotations[image] = stored = [*self.all_of(image), annotation]
        self.format_of.setdefault(image, annotation.format)
        labels = {shape.label for shape in annotation.shapes if not shape.mark}
        (self._of_photos if annotation.whole_photo else self._drawn)[_set_of(annotation)] |= labels - {""}
        if "" in labels:
            self.unnamed[image][annotation.hint] = annotation.file
        if stored[1:] and not all(each.whole_photo for each in stored):
            self._beside_boxes.update(_set_of(each) for each in stored if each.whole_photo)

    def all_of(self, image: str) -> list[Annotation]:
        return self._annotations.get(image) or []

    def name(self, image: str, names: dict[str, str]) -> None:
        """Give the shapes that have no class the one for their hint."""
        for each in (annotations := self.all_of(image)):
            each.shapes = [shape._replace(label=shape.label or names.get(each.hint, "")) for shape in each.shapes]
            if not each.whole_photo:
                self._drawn[_set_of(each)] |= {shape.label for shape in each.shapes if not shape.mark}
        self._annotations[image] = annotations

    def settle(self) -> None:
        drawn = {key: names for key, names in self._drawn.items() if names}
        self._keys = {key: set(map(class_key, names)) for key, names in (self._of_photos | drawn).items()}
        self.drawn_keys = {name for key in drawn for name in self._keys[key]}
        # A table that sorts the boxed photos by other words than the boxes' classes is about something else.
        self._metadata = {key for key in self._beside_boxes if self._keys[key].isdisjoint(self.drawn_keys)}
        counting = {key: names for key, names in self._of_photos.items() if key not in self._metadata} | drawn
        self.names = {name for names in counting.values() for name in names}

    def of(self, image: str) -> PhotoLabels:
        if len(stored := self.all_of(image)) == 1 and not stored[0].whole_photo:
            return PhotoLabels(stored, [], [])
        # Where others have boxes, a photo with nothing but a tag is a background.
        tags = [each for each in stored if each.whole_photo and _set_of(each) not in self._metadata]
        stored = [
            replace(each, shapes=[], whole_photo=False) if each.whole_photo and self._drawn.get(_set_of(each)) else each
            for each in stored
        ]
        drawn = [each for each in stored if not each.whole_photo]
        classes = [each for each in stored if each.whole_photo and _set_of(each) not in self._metadata]
        versions: list[list[Annotation]] = []
        for each in sorted(
            drawn or classes, key=lambda each: (each.yields, bool(each.faults), _by_ids(self._keys.get(_set_of(each))))
        ):
            if (fitting := next((version for version in versions if self._adds_to(version, each)), None)) is None:
                versions.append(fitting := [])
            fitting.append(each)
        return PhotoLabels(versions[0] if versions else [], versions[1:], tags if drawn else [])

    def _adds_to(self, version: list[Annotation], annotation: Annotation) -> bool:
        """Whether its set has only classes that those of the version have nowhere."""
        own, others = _set_of(annotation), [_set_of(each) for each in version]
        keys, theirs = self._keys.get(own, set()), [self._keys.get(each, set()) for each in others]
        return (
            own not in others
            and not _by_ids(keys)
            and bool(keys or annotation.faults)
            and all(each and not each & keys for each in theirs)
        )

    def account_for(self, labels: PhotoLabels) -> None:
        for each in labels.taken:
            whole_file_faulty = each.faults and not each.wanted
            self.fates[each.file] = ("set aside", "faulty labels") if whole_file_faulty else ("ingested", "")
        for each in (each for version in (*labels.versions, labels.classes) for each in version):
            self._leave_unused(each, "ignored", "repeats other labels")

    def _leave_unused(self, annotation: Annotation, outcome: Outcome, reason: str) -> None:
        self.fates.setdefault(annotation.file, (outcome, reason))
        self.unused.append(Entry(annotation.file, "boxes", outcome, reason, annotation.wanted, annotation.boxes_seen))


def _by_ids(keys: set[str] | None) -> bool:
    """Bare ids beside names are the same classes over again."""
    return bool(keys) and all(map(str.isdecimal, keys or ()))


def _set_of(annotation: Annotation) -> _Set:
    if annotation.yields:
        return "masks", annotation.hint
    return annotation.file if annotation.wanted else place_of(posixpath.dirname(annotation.file))
