"""Fits all the labels of a photo onto it, and holds their versions against each other."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from leafdata.core.classes import class_key
from leafdata.formats.read.fit_boxes import Fitted
from leafdata.formats.read.labels import PhotoLabels
from leafdata.formats.source.annotations import Annotation, Shape

# Tools round to whole pixels, and some count from 1.
_PIXELS_APART, _SHARE_APART = 2, 0.03
_SHARE_REDRAWN = 0.2  # boxes this near mark the same objects


class ConflictError(ValueError):
    """Two files label one photo differently."""


def agreed(labels: PhotoLabels, fit: Callable[[Annotation], Fitted], drawn_keys: Collection[str]) -> Fitted:
    """Raises ValueError if the labels cannot be trusted."""
    parts = [fit(_without_marks(each, drawn_keys)) for each in labels.taken]
    if len(parts) == 1 and not labels.versions and not labels.classes:
        return parts[0]
    first, shapes = labels.taken[0], [shape for part in parts for shape in part.shapes]
    for at, (annotation, part) in enumerate(zip(labels.taken, parts, strict=True)):
        if (
            part.shapes
            and not first.whole_photo
            and any(same_boxes(part.shapes, other.shapes, False, _SHARE_REDRAWN) for other in parts[:at])
        ):
            raise _conflict(first, annotation)  # the same boxes under other names
    for version in labels.versions:
        if not any((each.yields and not first.yields) or each.faults for each in version):
            theirs = [shape for each in version for shape in fit(_without_marks(each, ())).shapes]
            by_ids = [all(shape.label.isdecimal() for shape in each) for each in (shapes, theirs)]
            if not same_boxes(shapes, theirs, by_class=by_ids[0] == by_ids[1]):
                raise _conflict(first, version[0])
    boxed = {class_key(shape.label) for shape in shapes}
    for each in labels.classes:
        if any((key := class_key(shape.label)) in drawn_keys and key not in boxed for shape in each.shapes):
            if each.file == first.file:
                raise ValueError(f"{first.file}: it tags the image {each.shapes[0].label}, and gives no box of that")
            raise _conflict(first, each)
    return Fitted(shapes, max(part.remark for part in parts), sum((part.repairs for part in parts), Counter()))


def _conflict(first: Annotation, other: Annotation) -> ConflictError:
    how = "the image twice, and differently" if first.file == other.file else "the same image differently"
    return ConflictError(f"{first.file}: {'it' if first.file == other.file else other.file} labels {how}")


def _without_marks(annotation: Annotation, drawn_keys: Collection[str]) -> Annotation:
    """A keypoint or a scale bar is no object. A point that stands for one would leave it to be learnt as backdrop."""
    if not (marks := [shape for shape in annotation.shapes if shape.mark]):
        return annotation
    boxes = [shape for shape in annotation.shapes if not shape.mark]
    for mark in marks:
        x, y = mark.box[:2]
        is_boxed = any(x1 <= x <= x2 and y1 <= y <= y2 for x1, y1, x2, y2 in (shape.box for shape in boxes))
        if not boxes or (class_key(mark.label) in drawn_keys and not is_boxed):
            raise ValueError(f"{annotation.file}, {mark.where}: a point or a line gives no box")
    return replace(annotation, shapes=boxes)


def same_boxes(ours: list[Shape], theirs: list[Shape], by_class: bool, share: float = _SHARE_APART) -> bool:
    """In any order. Crowds do not count, since most formats cannot hold one."""
    ours, theirs = ([shape for shape in each if not shape.crowd] for each in (ours, theirs))
    if len(ours) != len(theirs) or not ours:
        return len(ours) == len(theirs)
    boxes, keys = np.array([shape.box for shape in theirs]), np.array([class_key(shape.label) for shape in theirs])
    for shape in ours:
        x1, y1, x2, y2 = shape.box
        gaps = (abs(boxes - shape.box) / (_PIXELS_APART + share * np.array([x2 - x1, y2 - y1] * 2))).max(1)
        gaps[by_class & (keys != class_key(shape.label))] = np.inf
        if gaps.min() > 1:
            return False
        boxes[gaps.argmin()] = np.inf  # taken
    return True
