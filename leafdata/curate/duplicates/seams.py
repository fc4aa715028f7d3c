"""Finds more neighbouring tiles once some are known. A narrow overlap has few keypoints, but all have its width."""

from collections.abc import Iterator

import cv2
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leafdata.core.cache import DiskCache
from leafdata.core.graphs import components
from leafdata.core.images import Pixels
from leafdata.core.parallel import in_threads
from leafdata.curate.duplicates import matches as grades
from leafdata.curate.duplicates.features import thumbnail_of
from leafdata.curate.duplicates.neighbours import nearest
from leafdata.curate.duplicates.verify import measured

_FEWEST_KNOWN, _LEAST_SHARE_KNOWN, _MOST_SIDEWAYS = 3, 0.01, 0.03
_CELLS, _LENGTH, _FARTHEST = (3, 16), 127, 80
_PLAY = 3  # pixels of the thumbnail by which the overlap may be misjudged


def across_seams(sketches: DiskCache, names: pd.Index[str], matches: pd.DataFrame) -> Iterator[tuple[object, ...]]:
    """Further matches, between pictures of which one ends as the other begins."""
    tiles = matches[grades.is_next_tile(matches)]
    shifts = np.sort(abs(tiles[["x0", "y0"]].to_numpy()), axis=1)
    steps = shifts[shifts[:, 0] < _MOST_SIDEWAYS, 1]
    if len(steps) < max(_FEWEST_KNOWN, _LEAST_SHARE_KNOWN * len(names)):
        return
    overlap, mosaic = 1 - float(np.median(steps)), components(names, tiles)
    ends = np.array(list(in_threads(lambda name: _ends(thumbnail_of(sketches[name]), overlap), names.tolist())))
    for downwards in (False, True):
        neighbours, distances = nearest(np.concatenate([ends[:, int(downwards), side] for side in (0, 1)]))
        for first, rank in np.argwhere((distances < _FARTHEST)[: len(names), :2]).tolist():
            second = neighbours[first, rank] - len(names)
            if second >= 0 and mosaic[first] != mosaic[second]:
                pair = names[first], names[second]
                ours, theirs = (thumbnail_of(sketches[name]) for name in pair)
                if match := _match(ours, theirs, overlap, downwards):
                    yield *pair, *match


def _ends(thumbnail: Pixels, overlap: float) -> NDArray[np.int8]:
    """Across and then downwards, a coarse likeness of its last strip and of its first."""
    strips = []
    for picture in (thumbnail, np.ascontiguousarray(thumbnail.T)):
        width = max(1, round(overlap * picture.shape[1]))
        strips += [
            cv2.resize(end, _CELLS, interpolation=cv2.INTER_AREA) for end in (picture[:, -width:], picture[:, :width])
        ]
    levels = np.reshape(strips, (2, 2, -1)).astype(np.float32)
    levels -= levels.mean(axis=2, keepdims=True)
    return np.asarray(np.round(_LENGTH * levels / (np.linalg.norm(levels, axis=2, keepdims=True) + 1)), np.int8)


def _match(first: Pixels, second: Pixels, overlap: float, downwards: bool) -> list[float]:
    ours, theirs = (picture.T if downwards else picture for picture in (first, second))
    width = round(overlap * ours.shape[1]) - _PLAY
    if ours.shape != theirs.shape or width < _PLAY:
        return []
    places = cv2.matchTemplate(ours[:, -width - 2 * _PLAY :], theirs[:, :width], cv2.TM_CCOEFF_NORMED)
    step = ours.shape[1] - width - 2 * _PLAY + int(places.argmax())
    return measured(
        first, second, np.array([[1.0, 0, -step * (not downwards)], [0, 1, -step * downwards]]), grades.ONE_EXPOSURE
    )
