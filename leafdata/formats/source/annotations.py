"""What a label file says of one image, before the image has been measured."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from leafdata.core.boxes import Box

_DECIMAL_COMMA = re.compile(r"-?(0,\d+|\d+,(\d\d?|\d{4,}))")  # not 1,234, which may be a thousand
_JOINERS = re.compile("[\u200b-\u200d]")  # Thai, Persian and Indic scripts need them


class Shape(NamedTuple):
    label: str
    box: Box
    where: str = ""  # its place in the label file, such as `line 3`
    outline: tuple[float, ...] = ()
    difficult: bool = False
    crowd: bool = False
    derived: bool = False


@dataclass(slots=True)
class Annotation:
    """The labels of one image.

    Attributes:
        image: Its path in the source, or None if no such file is there.
        file: The label file.
        in_fractions: Whether coordinates are shares of the image's sides, not pixels.
        stated_size: The width and height that the label file believes.
        faults: What could not be read. One fault sets the image aside, since half its labels would corrupt a score.
        wanted: The name under which a missing image was sought.
    """

    image: str | None
    file: str
    format: str
    shapes: list[Shape] = field(default_factory=list)
    in_fractions: bool = False
    stated_size: tuple[float, float] | None = None
    faults: list[str] = field(default_factory=list)
    wanted: str = ""

    @property
    def boxes_seen(self) -> int:
        """Those that were read from a file, and those that could not be."""
        unread = sum(fault.startswith(f"{self.file}, ") for fault in self.faults)
        return len(self.shapes) + unread if self.file else 0

    def add_fault(self, where: str, cause: object) -> None:
        self.faults.append(f"{self.file}{', ' if where else ''}{where}: {cause}")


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
