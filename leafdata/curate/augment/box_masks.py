"""Paints each labelled shape into a mask that goes through the transforms with the photo, and reads boxes back.

A box without an outline is taken as a rounded square. That keeps it tight when turned, whether the lesion is round or
fills its corners.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from leafdata.core.boxes import Floats
from leafdata.core.errors import LeafdataError

type Extent = tuple[int, int, int, int]

_DEEPEST = 128
_MERE_EDGE = 0.15  # the share of a shape below which it is anyone's guess whether the lesion shows

_TURN = np.linspace(0, 2 * np.pi, 32, endpoint=False)
_CIRCLE = np.c_[np.cos(_TURN), np.sin(_TURN)].round(9)
_ROUNDED_SQUARE = (np.sign(_CIRCLE) * np.sqrt(abs(_CIRCLE)) + 1) / 2


class Found(NamedTuple):
    """A shape, or a piece of it, after the transforms. `origin` is its index among the photo's boxes."""

    origin: int
    box: Extent
    is_mere_edge: bool


class BoxMask:
    """Shapes that overlap lie in different layers. Shape n is painted 2n + 2, and the corners around it 2n + 1."""

    def __init__(self, size: tuple[int, ...], boxes: Floats, outlines: Sequence[Floats | None]) -> None:
        limits = np.array(size[::-1])
        starts = boxes[:, :2].round().clip(0, limits - 1).astype(int)
        ends = np.maximum(boxes[:, 2:].round().clip(0, limits).astype(int), starts + 1)
        self._areas, layers = (
            (ends - starts).prod(axis=1),
            [np.zeros(size, np.uint8 if len(boxes) < 127 else np.uint16)],
        )
        for number, (start, end, outline) in enumerate(zip(starts, ends, outlines, strict=True)):
            window = np.s_[start[1] : end[1], start[0] : end[0]]
            if (layer := next((layer for layer in layers if not layer[window].any()), None)) is None:
                layers.append(layer := np.zeros_like(layers[0]))
            if len(layers) > _DEEPEST:
                raise LeafdataError(f"over {_DEEPEST} boxes lie on one another")
            points = _ROUNDED_SQUARE * (end - start - 1) if outline is None else (outline - start - 0.5).clip(0)
            layer[window] = 2 * number + 1 if outline is None else 0
            cv2.fillPoly(layer[window], [np.minimum(points.round(), end - start - 1).astype(np.int32)], 2 * number + 2)
        self.mask = np.stack(layers, axis=2) if len(layers) > 1 else layers[0]

    def found_in(self, mask: NDArray[np.integer], torn: bool) -> list[Found]:
        """`torn` says that a shape may lie in pieces, each of which is then a box."""
        layers, found = mask.reshape(*mask.shape[:2], -1), []
        for layer in (np.ascontiguousarray(layers[..., index]) for index in range(layers.shape[2])):
            extents = _extents(layer)
            for origin in {(value - 1) // 2 for value in extents}:
                whole = extents.get(2 * origin + 2) or extents[2 * origin + 1]
                for box in _pieces(layer, origin) if torn else [whole]:
                    area = (box[2] - box[0]) * (box[3] - box[1])
                    found.append(Found(origin, box, bool(area < _MERE_EDGE * min(self._areas[origin], layer.size / 4))))
        return sorted(found)


def _extents(layer: NDArray[np.integer]) -> dict[int, Extent]:
    """The box around each value but 0, from where each row's runs start."""
    width, starts_run = layer.shape[1], np.ones(layer.shape, bool)
    np.not_equal(layer[:, 1:], layer[:, :-1], out=starts_run[:, 1:])
    starts = np.flatnonzero(starts_run)
    values, (rows, lefts) = layer.ravel()[starts], np.divmod(starts, width)
    runs = np.c_[-lefts, -rows, lefts + np.diff(starts, append=layer.size), rows + 1]
    order = np.argsort(values, kind="stable")
    present, firsts = np.unique(values[order], return_index=True)
    boxes = abs(np.maximum.reduceat(runs[order], firsts))
    return {value: tuple(box) for value, box in zip(present.tolist(), boxes.tolist(), strict=True) if value}


def _pieces(layer: NDArray[np.integer], origin: int) -> list[Extent]:
    _, pieces = cv2.connectedComponents(((layer + 1) // 2 == origin + 1).view(np.uint8))
    return list(_extents(np.asarray(pieces, np.int32)).values())
