"""`+tiles`: any detector learns from overlapping tiles of a photo, and predicts on those and on the whole photo."""

import math
import re
from collections.abc import Sequence
from itertools import batched

import numpy as np
from numpy.typing import NDArray

from leafdata.core.boxes import Floats, areas, box_iou
from leafdata.core.errors import LeafdataError
from leafdata.core.images import Pixels, shrunk
from leafdata.detectors.base import Predictor

OVERLAP = 0.2  # the least, as a share of a tile's side

_OPTION = re.compile(r"\+tiles(@[^+/\\]*)?(?=\+|$)", re.IGNORECASE)
_LEAST_TILE = 32
_LEAST_IN_SIGHT = 0.3  # of a box, for a tile to learn it
_EMPTY_PER_BOXED = 0.25  # tiles without a box that are learnt from, for each that has one
_AT_THE_EDGE = 0.01  # of a tile's side
_SAME_OBJECT = 0.5

type Windows = NDArray[np.int64]  # rows of corners, in the photo's pixels
type _Tile = tuple[int, NDArray[np.intp], Floats]


def without_tiles(name: str) -> str:
    return _OPTION.sub("", name)


def tiles_option(name: str) -> str:
    """As in `+tiles@960`, or empty."""
    found = [match[0].lower() for match in _OPTION.finditer(name)]
    size = found[0].partition("@")[2] if found else ""
    if found[1:] or ("@" in "".join(found) and not (size.isdecimal() and int(size) >= _LEAST_TILE)):
        raise LeafdataError(f"{name}: write +tiles once, or with a tile's side from {_LEAST_TILE} px, as +tiles@960.")
    return "".join(found)


def tile_size(name: str, imgsz: int) -> int:
    """In the photo's own pixels, or 0 for a model without tiles."""
    return int(option.partition("@")[2] or imgsz) if (option := tiles_option(name)) else 0


def windows(width: int, height: int, tile: int) -> Windows:
    """Evenly spread. A photo that fits into one tile has none."""
    if max(width, height) <= tile:
        return np.zeros((0, 4), np.int64)
    across, down = (
        np.linspace(0, max(0, side - tile), 1 + math.ceil(max(0, side - tile) / (tile * (1 - OVERLAP)))).round()
        for side in (width, height)
    )
    starts = np.dstack(np.meshgrid(across, down)).reshape(-1, 2).astype(np.int64)
    return np.hstack([starts, np.minimum(starts + tile, [width, height])])


def to_learn(boxes: Floats, places: Windows, seed: int) -> list[_Tile]:
    """Every tile with a box, and some without: each one's position, its boxes' positions, and their corners in it."""
    boxed, empty = list[_Tile](), list[_Tile]()
    for number, place in enumerate(places):
        inside = boxes.clip(np.tile(place[:2], 2), np.tile(place[2:], 2))
        # A box larger than the tile counts where it fills enough of that.
        kept = np.flatnonzero(
            areas(inside) > _LEAST_IN_SIGHT * np.minimum(areas(boxes), np.prod(place[2:] - place[:2]))
        )
        if len(kept) or not areas(inside).any():
            (boxed if len(kept) else empty).append((number, kept, inside[kept] - np.tile(place[:2], 2)))
    chosen = np.random.default_rng(seed).permutation(len(empty))[: max(1, round(_EMPTY_PER_BOXED * len(boxed)))]
    return [*boxed, *(empty[at] for at in sorted(chosen))]


def cut(pixels: Pixels, place: Sequence[int] | Windows, side: int) -> Pixels:
    """A part of a photo, shrunk to `side` if it is longer."""
    import cv2

    part = pixels[place[1] : place[3], place[0] : place[2]]
    size = shrunk((part.shape[1], part.shape[0]), side)
    if size == part.shape[1::-1]:
        return np.ascontiguousarray(part)
    return np.asarray(cv2.resize(part, size, interpolation=cv2.INTER_AREA), np.uint8)


def shrunk_to(pixels: Pixels, side: int) -> Pixels:
    """A side of 0 leaves it as it is."""
    return cut(pixels, (0, 0, pixels.shape[1], pixels.shape[0]), side) if side else pixels


def tiled(predictor: Predictor, tile: int, side: int, batch: int, most_boxes: int) -> Predictor:
    """One that takes photos at their full size."""

    def on_photo(pixels: Pixels) -> Floats:
        height, width = pixels.shape[:2]
        places = np.vstack([[0, 0, width, height], windows(width, height, tile)])
        found: list[Floats] = []
        for some in batched(places, batch):
            pictures = [cut(pixels, place, side) for place in some]
            for boxes, place, picture in zip(predictor(pictures), some, pictures, strict=True):
                boxes[:, :4] = boxes[:, :4] * np.tile((place[2:] - place[:2]) / picture.shape[1::-1], 2) + np.tile(
                    place[:2], 2
                )
                found.append(boxes)
        return merged(found, places, tile, most_boxes) if len(places) > 1 else found[0]

    return lambda photos: list(map(on_photo, photos))


def merged(found: Sequence[Floats], places: Windows, tile: int, most_boxes: int) -> Floats:
    """One box for each object, from those of the whole photo, which come first, and of each tile.

    An object shorter than the overlap lies whole in some tile, so its cut pieces are dropped. So is the whole photo's
    blurred view of anything as thin. A longer one may be seen whole, or only as pieces, which are then joined.
    """
    boxes, origin = np.concatenate(found), np.arange(len(found)).repeat(list(map(len, found)))
    own, margin = places[origin], max(2, _AT_THE_EDGE * tile)
    at_seam = (abs(boxes[:, :4] - own) <= margin) & (own != places[0])
    is_short = boxes[:, 2:4] - boxes[:, :2] < OVERLAP * tile - 2 * margin
    dropped = (at_seam & np.tile(is_short, 2)).any(1) | ((origin == 0) & is_short.any(1))
    order = np.flatnonzero(~dropped)[np.argsort(-boxes[~dropped, 4], kind="stable")][: 4 * most_boxes]
    boxes, origin, is_cut, own = boxes[order], origin[order], at_seam[order].any(1), own[order]
    left, kept = np.ones(len(boxes), bool), list[Floats]()
    for first in range(len(boxes)):
        if left[first] and len(kept) < most_boxes:
            left[first] = False
            rivals = np.flatnonzero(left & (boxes[:, 5] == boxes[first, 5]) & (origin != origin[first]))
            box, same = _with_its_pieces(first, rivals, boxes, is_cut, own)
            left[same] = False
            kept.append(np.r_[box, boxes[first, 4:]])
    return np.reshape(kept, (-1, 6))


def _with_its_pieces(
    first: int, rivals: NDArray[np.intp], boxes: Floats, is_cut: NDArray[np.bool_], places: Windows
) -> tuple[Floats, NDArray[np.intp]]:
    """The object's box, and the rivals that show it too: those that agree with it where both views reach."""
    box, view, same = boxes[first, :4], places[first], rivals[:0]
    while len(rivals := rivals[~np.isin(rivals, same)] if len(same) else rivals):
        near = rivals[box_iou(box[None], boxes[rivals, :4])[0] > 0]
        low, high = np.maximum(view[:2], places[near, :2]), np.minimum(view[2:], places[near, 2:])
        ours, theirs = (np.clip(each, np.tile(low, 2), np.tile(high, 2)) for each in (box, boxes[near, :4]))
        shared = (np.minimum(ours[:, 2:], theirs[:, 2:]) - np.maximum(ours[:, :2], theirs[:, :2])).clip(0).prod(1)
        agreeing = near[shared > _SAME_OBJECT * (areas(ours) + areas(theirs) - shared)]
        same = np.r_[same, agreeing]
        if not is_cut[first] or not len(agreeing):
            break
        if len(whole := agreeing[~is_cut[agreeing]]):
            return boxes[whole[0], :4], np.r_[same, _with_its_pieces(whole[0], rivals, boxes, is_cut, places)[1]]
        box, view = _around(np.vstack([box, boxes[agreeing, :4]])), _around(np.vstack([view, places[agreeing]]))
    return box, same


def _around[Corners: (Floats, Windows)](corners: Corners) -> Corners:
    return np.concatenate([corners[:, :2].min(0), corners[:, 2:].max(0)])
