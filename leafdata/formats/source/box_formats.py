"""What a box's four numbers mean, where the file does not say."""

from collections.abc import Sequence

from leafdata.core import boxes
from leafdata.core.boxes import Box
from leafdata.core.errors import LeafdataError
from leafdata.formats.source.annotations import Annotation
from leafdata.formats.source.context import BoxFormat, SourceContext

_SAMPLE = 200
_LARGEST_SHARE = 1.05
_SLACK = 0.02  # of a side, by which a box may pass the edge, and of the boxes, that may be faulty


def as_corners(box: Box, meaning: BoxFormat) -> Box:
    x, y, width, height = box
    if meaning == "cxcywh":
        return boxes.from_centre(x=x, y=y, width=width, height=height)
    return (x, y, x + width, y + height) if meaning == "xywh" else box


def in_shares(annotation: Annotation) -> bool:
    """No box is a fraction of a pixel, so such numbers are shares of the sides, whatever the format's rule."""
    return annotation.in_fractions or all(max(shape.box) <= _LARGEST_SHARE for shape in annotation.shapes)


def fitting_format(
    source: SourceContext, path: str, annotations: Sequence[Annotation], possible: Sequence[BoxFormat]
) -> BoxFormat:
    """The one under which the boxes lie inside their photos. In pixels, `x` and `y` are a corner if they can be."""
    if len(possible) == 1:
        return possible[0]
    if source.box_format and source.box_format in possible:
        return source.box_format
    drawn = [each for each in annotations if each.shapes and each.image]
    sample = drawn[:: len(drawn) // _SAMPLE + 1]
    sizes = [(1, 1) if in_shares(each) else each.stated_size or source.size_of(each.image or "") for each in sample]
    placed = [(shape.box, size) for each, size in zip(sample, sizes, strict=True) if size for shape in each.shapes]
    misfits = {meaning: sum(not _fits(as_corners(box, meaning), size) for box, size in placed) for meaning in possible}
    best = [meaning for meaning in possible if misfits[meaning] <= min(misfits.values()) + _SLACK * len(placed)]
    if best[1:] and not all(map(in_shares, sample)):
        best = [meaning for meaning in best if meaning != "cxcywh"]
    if best[1:] and placed:
        raise LeafdataError(
            f"{source.tree.root / path}: its boxes could be {' or '.join(best)}. Say which with --box-format: "
            "xywh is the top left corner and the size, xyxy two corners, and cxcywh the centre and the size."
        )
    return best[0]


def _fits(box: Box, size: tuple[float, float]) -> bool:
    return all(-_SLACK * side <= box[axis] < box[axis + 2] <= (1 + _SLACK) * side for axis, side in enumerate(size))
