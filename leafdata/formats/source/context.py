"""What every format's reader works from."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from leafdata.formats.source.annotations import Annotation
from leafdata.formats.source.files import SourceTree
from leafdata.formats.source.paths import ImageFinder, suffix_of


@dataclass
class SourceContext:
    """A source while its labels are being read.

    Attributes:
        class_list: Names that the user gave for YOLO's class ids.
        spare_class_list: Names that they gave for whichever of several sources has none of its own.
        consulted: Files that were read but label no image themselves, such as `classes.txt`.
        idle_lists: The lists of a split that name none of its photos.
    """

    tree: SourceTree
    finder: ImageFinder
    class_list: list[str] | None = None
    spare_class_list: list[str] | None = None
    consulted: set[str] = field(default_factory=set)
    idle_lists: list[str] = field(default_factory=list)
    used_class_list: bool = False

    def files(self, *suffixes: str) -> list[str]:
        return [path for path in self.tree.files if suffix_of(path) in suffixes]


def attached(annotation: Annotation, candidates: list[str]) -> Iterator[Annotation]:
    """The annotation with its image. Where it could mean several, each is set aside rather than one guessed."""
    if len(candidates) <= 1:
        annotation.image = candidates[0] if candidates else None
        yield annotation
        return
    annotation.add_fault("", f"it could belong to {candidates[0]} or to {candidates[1]}")
    for index, image in enumerate(candidates):
        yield replace(annotation, image=image, shapes=[] if index else annotation.shapes)
