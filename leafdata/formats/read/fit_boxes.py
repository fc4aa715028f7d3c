"""Fits the shapes of a label file onto the measured, upright image."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from leafdata.core import limits
from leafdata.core.images import ImageFacts
from leafdata.formats.source.annotations import Annotation, Shape
from leafdata.formats.source.box_formats import in_shares

type Frame = Literal["upright", "stored"]

_ASPECT_TOLERANCE = 0.01
_ROUNDING = 1e-5  # of a side: what six decimals leave over the edge is no repair
_LEAST_INSIDE = 0.5

# How each EXIF orientation moves a stored point: swap x and y, then mirror x, then mirror y.
_TURNS = {
    1: (False, False, False), 2: (False, True, False), 3: (False, True, True), 4: (False, False, True),
    5: (True, False, False), 6: (True, True, False), 7: (True, True, True), 8: (True, False, True),
}  # fmt: skip


@dataclass
class Fitted:
    """Shapes in pixels of the upright image, what was done to the image's labels, and how many boxes were mended."""

    shapes: list[Shape] = field(default_factory=list)
    remark: str = ""
    repairs: Counter[str] = field(default_factory=Counter)


def fit(annotation: Annotation, facts: ImageFacts, frame: Frame = "upright") -> Fitted:
    """`frame` settles only what the label file leaves open. Raises ValueError if the labels cannot be trusted."""
    if len(annotation.shapes) > limits.BOXES_PER_IMAGE:
        raise ValueError(f"{annotation.file}: over the limit of {limits.BOXES_PER_IMAGE:,} boxes on one image")
    if not annotation.shapes:
        return Fitted()
    size, orientation, remark = _drawn_on(annotation, facts, frame)
    fitted = Fitted(remark=remark)
    for shape in annotation.shapes:
        try:
            box, repair = _mended(shape.box, size)
        except ValueError as error:
            raise ValueError(f"{annotation.file}, {shape.where}: {error}") from error
        x1, y1, x2, y2 = _to_upright(box, size, orientation, facts)
        upright = min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)
        outline = _to_upright(shape.outline, size, orientation, facts) if _says_more_than_its_box(shape) else ()
        fitted.shapes.append(shape._replace(box=upright, outline=outline))
        fitted.repairs[repair] += 1
    return fitted


def _says_more_than_its_box(shape: Shape) -> bool:
    """An outline that is just the four corners does not."""
    xs, ys = shape.outline[0::2], shape.outline[1::2]
    return bool(xs) and (len(set(xs)), len(set(ys)), len(set(zip(xs, ys, strict=True)))) != (2, 2, 4)


def _drawn_on(annotation: Annotation, facts: ImageFacts, frame: Frame) -> tuple[tuple[float, float], int, str]:
    """The size of the canvas that the boxes were drawn on, the turn that makes it upright, and a remark."""
    upright = facts.width, facts.height
    canvases = {"upright": upright, "stored": upright[::-1] if facts.orientation > 4 else upright}
    stated = annotation.stated_size
    possible = [name for name, size in canvases.items() if stated is None or _same_aspect(stated, size)]
    if stated and not possible:
        raise ValueError(
            f"{annotation.file}: it is for a size of {stated[0]:g}x{stated[1]:g}, not {upright[0]}x{upright[1]}"
        )
    chosen = frame if frame in possible else possible[0]
    if facts.orientation != 1 and chosen == "stored":
        remark = "boxes turned upright"
    elif stated and stated != canvases[chosen]:
        remark = "boxes scaled to the real size"
    elif facts.orientation != 1 and len(possible) > 1:
        remark = "turned by EXIF, boxes taken as upright (see --boxes-frame)"
    elif not annotation.in_fractions and in_shares(annotation):
        remark = "boxes given as shares of the sides"
    else:
        remark = ""
    size = (1, 1) if in_shares(annotation) else stated or canvases[chosen]
    return size, facts.orientation if chosen == "stored" else 1, remark


def _same_aspect(stated: tuple[float, float], size: tuple[int, int]) -> bool:
    return abs(stated[0] * size[1] / (stated[1] * size[0]) - 1) <= _ASPECT_TOLERANCE


def _mended(box: tuple[float, ...], size: tuple[float, float]) -> tuple[tuple[float, ...], str]:
    (x1, x2), (y1, y2) = sorted(box[0::2]), sorted(box[1::2])
    if x2 - x1 <= _ROUNDING * size[0] or y2 - y1 <= _ROUNDING * size[1]:
        raise ValueError("the box has no area")
    outside = max(-x1 / size[0], -y1 / size[1], x2 / size[0] - 1, y2 / size[1] - 1)
    inside = max(0, min(x2, size[0]) - max(x1, 0)) * max(0, min(y2, size[1]) - max(y1, 0))
    if not inside >= _LEAST_INSIDE * (x2 - x1) * (y2 - y1):
        raise ValueError("most of the box lies outside the image")
    ordered = x1, y1, x2, y2
    return ordered, "corners reordered" if ordered != box else "clipped to the image" if outside > _ROUNDING else ""


def _to_upright(
    points: tuple[float, ...], size: tuple[float, float], orientation: int, facts: ImageFacts
) -> tuple[float, ...]:
    swap, mirror_x, mirror_y = _TURNS[orientation]
    xs, ys = ([min(max(value / size[axis], 0), 1) for value in points[axis::2]] for axis in (0, 1))
    return tuple(
        round(value, 6)
        for x, y in (zip(ys, xs, strict=True) if swap else zip(xs, ys, strict=True))
        for value in ((1 - x if mirror_x else x) * facts.width, (1 - y if mirror_y else y) * facts.height)
    )
