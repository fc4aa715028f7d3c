"""The numbers of a YOLO row: after the class a box or a polygon, any keypoints, a confidence and a track id."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np
import yaml

from leafdata.core import boxes
from leafdata.core.boxes import Floats
from leafdata.formats.source.annotations import MALFORMED, Shape, numbers
from leafdata.formats.source.class_lists import yaml_entry

_SAMPLE = 5000
_ENOUGH_ROWS = 4
_LARGEST_SHARE = 1.5


class RowLayout(NamedTuple):
    """What one row cannot tell, and those of a folder can.

    Attributes:
        keypoints: How many numbers the keypoints after a box take.
        tracked: Whether a whole number at the end is a track id.
        score_first: Whether a confidence stands before the box, as the mAP tools and Darknet have it.
        corners: Whether a box is two corners, as a converter that skipped a step leaves it.
    """

    keypoints: int = 0
    tracked: bool = False
    score_first: bool = False
    corners: bool = False


class UnknownColumnError(Exception):
    """A row that may be sound, in a layout that is not known. No row of its folder can then be trusted."""


def _stated_keypoints(yaml_texts: Iterable[str]) -> int:
    """From `kpt_shape`."""
    for text in yaml_texts:
        with suppress(*MALFORMED, yaml.YAMLError, RecursionError):  # it need not describe a dataset at all
            points, sides = map(int, yaml_entry(text, "kpt_shape"))
            return max(0, points * sides)
    return 0


def layout_of(texts: Iterable[str], yaml_texts: Iterable[str]) -> RowLayout:
    lines = (line.split() for text in texts for line in text.splitlines())
    rows, plain = list[tuple[float, ...]](), list[tuple[float, ...]]()
    for words in islice(filter(None, lines), _SAMPLE):
        if len(words) > 5 or (len(words) == 5 and len(plain) < _SAMPLE / 10):
            with suppress(ValueError):
                (rows if len(words) > 5 else plain).append(numbers(words[1:]))
    if not rows:
        table = np.unique(np.reshape(plain, (-1, 4)), axis=0)
        are_corners = len(table) >= _ENOUGH_ROWS and (table[:, 2:] > table[:, :2]).all() and table.max() <= 1.01
        return RowLayout(corners=bool(are_corners and _inside(table).mean() < 0.7))
    tracked = any(row[-1].is_integer() and row[-1] > 1 and max(row[:-1]) <= _LARGEST_SHARE for row in rows)
    tracked |= all(len(row) == 6 and row[-1] in (0, 1) for row in rows) and len(set(rows)) > 1
    if (keypoints := _stated_keypoints(yaml_texts)) or plain or len(set(map(len, rows))) > 1:
        return RowLayout(keypoints, tracked)
    table = np.unique(np.array(rows), axis=0)
    score_first = table.shape[1] == 5 and _inside(table[:, 1:]).all() and _inside(table).mean() < 0.7
    return RowLayout(_keypoints(table[:, : -1 if tracked else None]), tracked, bool(score_first and len(table) > 1))


def _inside(table: Floats) -> np.ndarray:
    """Whether the first four numbers of each row are a box within the picture."""
    centres, halves = table[:, :2], table[:, 2:4] / 2
    return np.asarray(((halves > 0) & (centres - halves > -0.02) & (centres + halves < 1.02)).all(1))


def _keypoints(table: Floats) -> int:
    """Without `kpt_shape`, keypoints are known by their flags, or by lying in their boxes row after row."""
    rest = len(table.T) - 4
    if rest < 2 or _inside(table).mean() < 0.95:
        return 0
    if rest in (4, 5) and np.allclose(table[:, :2] + table[:, 4:6], table[:, 2:4] + table[:, 6:8], atol=0.01):
        return 0  # the corners of turned boxes
    for sides, scores in ((3, 0), (3, 1), (2, 0), (2, 1)):
        if (rest - scores) % sides == 0 and rest > scores:
            points = table[:, 4 : 4 + rest - scores].reshape(len(table), -1, sides)
            within = (abs(points[..., :2] - table[:, None, :2]) <= 0.6 * table[:, None, 2:4]).all(2)
            fit = bool((within | (points[..., :2] <= 0).all(2)).mean() >= 0.9)
            flagged = sides == 3 and bool(np.isin(points[..., 2], (0, 1, 2)).all())
            if fit + flagged + (len(table) >= _ENOUGH_ROWS) >= 2:
                return rest - scores
    return 0


def parse_row(words: Sequence[str], layout: RowLayout, where: str = "") -> Shape:
    """One row, with its class id still standing in for the label."""
    class_id, *values = numbers(words)
    if class_id < 0 or not class_id.is_integer():
        raise ValueError(f"{class_id:g} is not a class id")
    label, score = str(int(class_id)), None
    if len(values) > 4:
        values, score = _without_extras(values, layout)
    if len(values) == 4:
        x, y, width, height = values
        box = (x, y, width, height) if layout.corners else boxes.from_centre(x=x, y=y, width=width, height=height)
        return Shape(label, box, where, score=score)
    if len(values) < 6:
        raise ValueError(f"{len(words) - 1} numbers after the class are neither a box nor a polygon")
    return Shape(label, boxes.around(tuple(values)), where, tuple(values), score=score)


def _without_extras(values: list[float], layout: RowLayout) -> tuple[list[float], float | None]:
    """The box or the polygon, and the confidence."""
    if layout.score_first:
        return values[1:], values[0]
    if layout.keypoints:
        if not 0 <= len(values) - 4 - layout.keypoints <= 2:
            raise ValueError(f"{len(values)} numbers after the class are not a box and its keypoints")
        values = values[:4] + values[4 + layout.keypoints :]
    ends_whole = values[-1].is_integer() and values[-1] >= 0
    if len(values) % 2 == 0:
        has_both = len(values) > 4 and ends_whole and (layout.tracked or layout.keypoints)
        return (values[:-2], values[-2]) if has_both else (values, None)
    if ends_whole and layout.tracked:
        return values[:-1], None
    if not 0 <= values[-1] <= 1 and max(values[:-1]) <= _LARGEST_SHARE and not ends_whole:
        raise UnknownColumnError(
            f"the last number, {values[-1]:g}, is no confidence or track id. Give a turned box as its four corners"
        )
    return values[:-1], values[-1]
