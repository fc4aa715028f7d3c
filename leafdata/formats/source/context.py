"""What every format's reader works from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from leafdata.formats.source.annotations import Annotation
from leafdata.formats.source.class_lists import ClassLists
from leafdata.formats.source.files import SourceTree
from leafdata.formats.source.paths import ImageFinder, suffix_of

type BoxFormat = Literal["xywh", "xyxy", "cxcywh"]


class TextFile(NamedTuple):
    """The labels of one image, with every photo that they could belong to."""

    path: str
    text: str
    photos: list[str]


@dataclass
class SourceContext:
    """A source while its labels are being read.

    Attributes:
        size_of: The width and height of a photo, if they can be found.
        masks: The pictures that are labels, and no photos.
        box_format: What the user says of four numbers whose table does not name them.
        class_column: The column or attribute that the user says holds the classes.
        metadata_file: The file that the user gave as metadata, if it lies in the source.
        are_predictions: Whether a model's boxes are wanted, of a file that holds people's as well.
        consulted: The files that have been read, as labels or as lists such as `classes.txt`.
        labelled: The photos that the formats before this one have labels for.
        drawn: Those of them whose labels are more than the photo's classes.
        idle_lists: The lists of a split that name none of its photos.
    """

    tree: SourceTree
    finder: ImageFinder
    size_of: Callable[[str], tuple[float, float] | None]
    masks: list[str] = field(default_factory=list)
    given_classes: list[str] | None = None
    spare_classes: list[str] | None = None
    box_format: BoxFormat | None = None
    class_column: str | None = None
    metadata_file: str = ""
    are_predictions: bool = False
    consulted: set[str] = field(default_factory=set)
    labelled: set[str] = field(default_factory=set)
    drawn: set[str] = field(default_factory=set)
    idle_lists: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.class_lists = ClassLists(self.tree, self.consulted, self.given_classes, self.spare_classes)

    def files(self, *suffixes: str) -> list[str]:
        return [path for path in self.tree.files if suffix_of(path) in suffixes]

    def by_name(self, annotation: Annotation) -> Iterator[Annotation]:
        """An annotation from a file of many images' labels, with the image that it wants."""
        return attached(annotation, self.finder.for_name(annotation.wanted, annotation.file))


def attached(annotation: Annotation, candidates: list[str]) -> Iterator[Annotation]:
    """The annotation with its image. Where it could mean several, each is set aside rather than one guessed."""
    if len(candidates) <= 1:
        annotation.image = candidates[0] if candidates else None
        yield annotation
        return
    annotation.add_fault("", f"it could belong to {candidates[0]} or to {candidates[1]}")
    for index, image in enumerate(candidates):
        yield replace(annotation, image=image, shapes=[] if index else annotation.shapes)
