"""Paints each labelled shape into a mask that goes through the transforms with the photo, and reads boxes back.

A box without an outline is taken as a rounded square. That keeps it tight when turned, whether the lesion is round or
fills its corners.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from leafdata.core.boxes import Floats
from leafdata.core.errors import LeafdataError

_DEEPEST = 128
_MERE_EDGE = 0.15  # the share of a shape below which it is anyone's guess whether the lesion shows

_TURN = np.linspace(0, 2 * np.pi, 32, endpoint=False)
_CIRCLE = np.c_[np.cos(_TURN), np.sin(_TURN)].round(9)
_ROUNDED_SQUARE = (np.sign(_CIRCLE) * np.sqrt(abs(_CIRCLE)) + 1) / 2


class Found(NamedTuple):
    """A shape, or a piece of it, after the transforms. `origin` is its index among the photo's boxes."""

    origin: int
    box: tuple[int, int, int, int]
    is_mere_edge: bool


class Stencil:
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
        layers = mask.reshape(*mask.shape[:2], -1)
        return sorted(found for index in range(layers.shape[2]) for found in self._in_layer(layers[..., index], torn))

    def _in_layer(self, layer: NDArray[np.integer], torn: bool) -> Iterator[Found]:
        left, top, width, height = cv2.boundingRect((layer > 0).view(np.uint8))
        layer = layer[top : top + height, left : left + width]
        windows = [*ndimage.find_objects(layer), None] if layer.size else []
        for origin, (corners, shape) in enumerate(zip(windows[0::2], windows[1::2], strict=False)):
            if window := shape or corners:
                for rows, columns in _pieces(layer, origin) if torn else [window]:
                    box = left + columns.start, top + rows.start, left + columns.stop, top + rows.stop
                    area = (box[2] - box[0]) * (box[3] - box[1])
                    yield Found(origin, box, bool(area < _MERE_EDGE * self._areas[origin]))


def _pieces(layer: NDArray[np.integer], origin: int) -> list[tuple[slice, ...]]:
    pieces, _ = ndimage.label((layer + 1) // 2 == origin + 1, np.ones((3, 3)))
    return list(ndimage.find_objects(pieces))
