"""The box and the outline of each shape that labelling tools draw. Angles turn clockwise on the screen."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from leafdata.core import boxes
from leafdata.core.boxes import Box
from leafdata.formats.source.annotations import Shape, numbers

_ELLIPSE_POINTS = 24


def polygon(label: str, coordinates: Iterable[object]) -> Shape:
    """From `x, y, x, y, ...`. With under three points it is a mark."""
    points = numbers(coordinates)
    if not points or len(points) % 2:
        raise ValueError(f"{len(points)} numbers are no points")
    return Shape(label, boxes.around(points), outline=points, mark=len(points) < 6)


def mark(label: str, coordinates: Iterable[object]) -> Shape:
    return polygon(label, coordinates)._replace(mark=True)


def turned(label: str, box: Box, radians: float, pivot: tuple[float, float] | None = None) -> Shape:
    """A box that is turned about its centre, or about the pivot."""
    if not radians:
        return Shape(label, box)
    x1, y1, x2, y2 = box
    x, y = pivot or ((x1 + x2) / 2, (y1 + y2) / 2)
    return polygon(
        label, _placed([(x1 - x, y1 - y), (x2 - x, y1 - y), (x2 - x, y2 - y), (x1 - x, y2 - y)], x, y, radians)
    )


def ellipse(label: str, x: float, y: float, across: float, down: float, radians: float = 0) -> Shape:
    """From its centre and two radii. The outline passes through the four points that touch the box."""
    cos, sin = math.cos(radians), math.sin(radians)
    touching = math.atan2(-down * sin, across * cos), math.atan2(down * cos, across * sin)
    angles = [each + half for each in touching for half in (0, math.pi)]
    angles += [math.tau * (step + 0.5) / _ELLIPSE_POINTS for step in range(_ELLIPSE_POINTS)]
    points = [(across * math.cos(at), down * math.sin(at)) for at in sorted(angle % math.tau for angle in angles)]
    return polygon(label, _placed(points, x, y, radians))


def _placed(points: list[tuple[float, float]], x: float, y: float, radians: float) -> list[float]:
    cos, sin = math.cos(radians), math.sin(radians)
    return [value for dx, dy in points for value in (x + dx * cos - dy * sin, y + dx * sin + dy * cos)]


def box_of_runs(runs: Iterable[object], width: int) -> Box:
    """Around a mask that is given row by row, as the lengths of its runs in turn, from a run of zeros."""
    ends = np.cumsum(numbers(runs))
    first, last = ends[:-1:2], ends[1::2] - 1
    first, last = first[last >= first], last[last >= first]
    if not len(first) or width < 1:
        raise ValueError("the mask is empty")
    wraps = (first // width != last // width).any()
    left, right = (0, width) if wraps else ((first % width).min(), (last % width).max() + 1)
    return float(left), float(first[0] // width), float(right), float(last[-1] // width + 1)


def regions_of(mask: NDArray[np.bool_], top: int = 0) -> list[Box]:
    """Around each patch of a mask. Pixels that touch at a corner are of one patch."""
    import cv2

    left, above, width, height = cv2.boundingRect(pixels := np.ascontiguousarray(mask).view(np.uint8))
    if not width:
        return []
    patches = cv2.connectedComponentsWithStats(pixels[above : above + height, left : left + width])[2][1:, :4]
    corners = patches[:, :2] + (left, top + above)
    return list(map(tuple, np.c_[corners, corners + patches[:, 2:]].tolist()))


def joined(shapes: Sequence[Shape], groups: Sequence[Hashable]) -> list[Shape]:
    """One shape for the pieces of one class in one group, as of a leaf that a stem hides in part. None is no group."""
    pieces = defaultdict[Hashable, list[Shape]](list)
    for index, (shape, group) in enumerate(zip(shapes, groups, strict=True)):
        pieces[index if group is None or shape.mark else (shape.label, group)].append(shape)
    return [
        first._replace(
            box=boxes.around(tuple(value for piece in (first, *rest) for value in piece.box)),
            outline=sum((piece.outline for piece in rest), first.outline)
            if all(p.outline for p in (first, *rest))
            else (),
        )
        if rest
        else first
        for first, *rest in pieces.values()
    ]
