"""What a label file says of one image, before the image has been measured."""

import math
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from leafdata.core.boxes import Box

_DECIMAL_COMMA = re.compile(r"-?(0,\d+|\d+,(\d\d?|\d{4,}))")  # not 1,234, which may be a thousand
_JOINERS = re.compile("[\u200b-\u200d]")  # Thai, Persian and Indic scripts need them


# What reading an entry raises where the file is not as its format has it.
MALFORMED = (ValueError, TypeError, KeyError, IndexError, AttributeError, OverflowError)


class Shape(NamedTuple):
    """`label` is empty until a class is found for it, if the file gives none. A `mark` is a point or a line."""

    label: str
    box: Box
    where: str = ""  # its place in the label file, such as `line 3`
    outline: tuple[float, ...] = ()
    difficult: bool = False
    crowd: bool = False
    derived: bool = False
    mark: bool = False
    score: float | None = None


@dataclass(slots=True)
class Annotation:
    """The labels of one image.

    Attributes:
        image: Its path in the source, or None if no such file is there.
        file: The label file.
        in_fractions: Whether coordinates are shares of the image's sides, not pixels.
        stated_size: The width and height that the label file believes.
        faults: What could not be read. One fault sets the image aside, since half its labels would corrupt a score.
        wanted: The name under which a file of many images' labels gives this one.
        whole_photo: Whether the shapes are only the photo's classes, and a box is still to be found around its leaf.
        part: What the label file calls the part of the split that the image is in.
        hint: What the label file's path calls the shapes that have no class.
        yields: Whether other labels of the image outrank these without a conflict, as drawn boxes do a mask's.
    """

    image: str | None
    file: str
    format: str
    shapes: list[Shape] = field(default_factory=list)
    in_fractions: bool = False
    stated_size: tuple[float, float] | None = None
    faults: list[str] = field(default_factory=list)
    wanted: str = ""
    whole_photo: bool = False
    part: str = ""
    hint: str = ""
    yields: bool = False

    @property
    def boxes_seen(self) -> int:
        """Those that were read from a file, and those that could not be."""
        unread = sum(fault.startswith(f"{self.file}, ") for fault in self.faults)
        return len(self.shapes) + unread if self.file else 0

    def add[*Given](self, where: str, make: Callable[[*Given], Shape | list[Shape]], *given: *Given) -> None:
        """What `make` gives, or else its fault."""
        try:
            made = make(*given)
        except MALFORMED as error:
            self.add_fault(where, cause_of(error))
        else:
            self.shapes += [shape._replace(where=where) for shape in (made if isinstance(made, list) else [made])]

    def add_classes(self, where: str, names: Iterable[object]) -> None:
        """Those of the photo as a whole, which count only where nothing is drawn on it."""
        if not self.shapes and not self.faults:
            self.add(where, lambda: [Shape(label_of(name), (0, 0, 1, 1), derived=True) for name in names])
            if self.shapes:
                self.whole_photo, self.in_fractions, self.stated_size = True, True, None

    def add_fault(self, where: str, cause: object) -> None:
        self.faults.append(f"{self.file}{', ' if where else ''}{where}: {cause}")


def cause_of(error: Exception) -> str:
    is_a_slip = isinstance(error, MALFORMED) and not isinstance(error, ValueError)
    return f"an entry is incomplete or of the wrong kind ({error})" if is_a_slip else str(error)


def numbers(values: Iterable[object]) -> tuple[float, ...]:
    """The values as finite numbers, or a ValueError that names the first which is not one."""
    values = list(values)
    with suppress(TypeError, ValueError, OverflowError):
        result = tuple(map(float, values))  # type: ignore[arg-type]
        if all(map(math.isfinite, result)):
            return result
    if len(values) > 1:
        return tuple(numbers([value])[0] for value in values)
    if _DECIMAL_COMMA.fullmatch(str(values[0]).strip()):
        return numbers([str(values[0]).replace(",", ".")])
    raise ValueError("a number is missing" if values[0] in (None, "") else f"{str(values[0])[:40]!r} is not a number")


def box_of(values: Iterable[object]) -> Box:
    box = numbers(values)
    if len(box) != 4:
        raise ValueError(f"a box has 4 numbers, not {len(box)}")
    return box


def score_of(*given: object) -> float | None:
    """The first that is a number. Labels need none, so anything else is no fault."""
    for value in given:
        if value is not None:
            with suppress(ValueError):
                return numbers([value])[0]
    return None


def stated_size(width: object, height: object) -> tuple[float, float] | None:
    """A size that is missing or zero, as LabelImg sometimes writes, says nothing."""
    try:
        size = numbers([width, height])
    except ValueError:
        return None
    return (size[0], size[1]) if min(size) > 0 else None


def label_of(value: object) -> str:
    label = " ".join(str(value).split()) if isinstance(value, str | int) else ""
    if not label or not _JOINERS.sub("", label).isprintable():
        raise ValueError("a box has no readable class name")
    return label
