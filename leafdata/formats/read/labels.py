"""Every annotation of a source, sorted into those that count, those that repeat them, and those without an image."""

import pickle
import tempfile
import threading
from collections import Counter
from typing import Self

from leafdata.core.classes import class_key
from leafdata.formats.read.ledger import ORPHANED, Entry, Outcome
from leafdata.formats.source.annotations import Annotation
from leafdata.formats.source.paths import suffix_of

_IN_MEMORY = 16 * 2**20


class Labels:
    """The labels of a source.

    Attributes:
        format_of: The format that labels each image.
        names: Every class, as the source spells it.
        fates: What became of each label file.
        unused: The account of the boxes that belong to no image, or repeat others.
    """

    def __init__(self, annotations: SpillDict[Annotation]) -> None:
        self._annotations = annotations
        self.format_of: dict[str, str] = {}
        self.names: set[str] = set()
        self.fates: dict[str, tuple[Outcome, str]] = {}
        self.unused: list[Entry] = []

    @property
    def format(self) -> str:
        return " and ".join(name for name, _ in Counter(self.format_of.values()).most_common())

    def of(self, image: str) -> Annotation | None:
        return self._annotations.get(image)

    def add(self, annotation: Annotation) -> None:
        if annotation.image is None:
            self._leave_unused(annotation, "set aside", ORPHANED)
        elif first := self.of(annotation.image):
            self._leave_unused(annotation, "ignored", "repeats other labels")
            # A CSV beside other labels was made from them, perhaps long ago.
            made_from_others = suffix_of(annotation.file) == ".csv" and annotation.format != first.format
            if not made_from_others and not annotation.faults and _classes(annotation) != _classes(first):
                first.add_fault("", f"{annotation.file} labels the same image differently")
                self._annotations[annotation.image] = first
        else:
            self._annotations[annotation.image] = annotation
            self.format_of[annotation.image] = annotation.format
            self.names.update(shape.label for shape in annotation.shapes)
            whole_file_faulty = annotation.faults and not annotation.wanted
            self.fates[annotation.file] = ("set aside", "faulty labels") if whole_file_faulty else ("ingested", "")

    def _leave_unused(self, annotation: Annotation, outcome: Outcome, reason: str) -> None:
        self.fates.setdefault(annotation.file, (outcome, reason))
        self.unused.append(Entry(annotation.file, "boxes", outcome, reason, annotation.wanted, annotation.boxes_seen))


def _classes(annotation: Annotation) -> list[str]:
    return sorted(class_key(shape.label) for shape in annotation.shapes if not shape.crowd)


class SpillDict[Item]:
    """A private dictionary that spills to a temporary file. Threads may share it."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115  closed in __exit__
        self._places: dict[str, int] = {}
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def __setitem__(self, key: str, item: Item) -> None:
        with self._lock:
            self._places[key] = self._file.seek(0, 2)
            self._file.write(pickle.dumps(item))

    def get(self, key: str) -> Item | None:
        if key not in self._places:
            return None
        with self._lock:
            self._file.seek(self._places[key])
            item: Item = pickle.load(self._file)
            return item
