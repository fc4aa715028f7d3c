"""Plans the online augmentation of a batch, as Ultralytics defines it. No pixel is touched here, but boxes are moved.

A view is a mosaic of four pictures, or one picture alone, on a canvas of twice the side, which is then warped. Each
sample has one view, and one that is mixed up has a second. Those follow all the first ones.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from leafdata.core.boxes import Floats
from leafdata.core.recipe import Training

type Integers = NDArray[np.int64]

NO_PICTURE = -1
_LIES_BEFORE_CENTRE = np.array([[1, 1], [0, 1], [1, 0], [0, 0]])  # in x and y, for each place of a mosaic
_MIXUP_BETA = 32
_SHARE_KEPT_SHARP = 0.25  # of the views. They are only shifted, by whole pixels, so that nothing blurs them.
_LEAST_PIXELS, _LEAST_IN_SIGHT = 2, 0.1  # a box is dropped if it ends up this thin, or with only this share in sight


class Draws(NamedTuple):
    """Every random choice for one batch."""

    pictures: Integers  # (views, 4)
    centres: Integers  # (views, 2): where a mosaic's pictures meet
    warps: Floats  # (views, 2, 3): from the middle of the mosaic or picture to the sample, flips included
    mixed: Integers  # the samples that have a second view
    shares: Floats  # of those second views
    gains: Floats  # (samples, 3): a turn of hue, and factors for saturation and value


class Plan(NamedTuple):
    """Coordinates are those of boxes, in which a pixel's centre lies at a half."""

    pastes: Integers  # rows of view, picture, its top left corner on the canvas, and the corners of what fits there
    warps: Floats  # (views, 2, 3): from the canvas to the sample
    mixed: Integers
    shares: Floats
    gains: Floats
    boxes: NDArray[np.float32]  # as in a `Batch`


def draw(chosen: Integers, pictures: int, settings: Training, epoch: int, random: np.random.Generator) -> Draws:
    """For the samples of the `chosen` pictures. The last epochs have neither mosaic nor mixup."""
    side, is_open = settings.imgsz, epoch < settings.epochs - settings.close_mosaic
    mixed = np.flatnonzero(random.random(len(chosen)) < settings.mixup * is_open)
    views = len(chosen) + len(mixed)
    four = random.integers(pictures, size=(views, 4))
    four[: len(chosen), 0] = chosen
    four[random.random(views) >= settings.mosaic * is_open, 1:] = NO_PICTURE

    def within(limit: float | Sequence[float], *shape: int) -> Floats:
        return random.uniform(-1, 1, shape) * np.asarray(limit)

    change = within([settings.degrees, settings.scale], views, 2) * (random.random((views, 1)) >= _SHARE_KEPT_SHARP)
    angle, scale = np.radians(change[:, 0]), 1 + change[:, 1]
    cos, sin, shift = scale * np.cos(angle), scale * np.sin(angle), side * within(settings.translate, 2, views)
    warps = np.array([[cos, sin, shift[0]], [-sin, cos, shift[1]]]).transpose(2, 0, 1)
    warps[random.random((views, 2)) < [settings.fliplr, settings.flipud]] *= -1
    warps[..., 2] += side / 2
    return Draws(
        pictures=four,
        centres=random.integers(side // 2, side * 3 // 2, (views, 2)),
        warps=warps,
        mixed=mixed,
        shares=random.beta(_MIXUP_BETA, _MIXUP_BETA, len(mixed)),
        gains=within([settings.hsv_h, settings.hsv_s, settings.hsv_v], len(chosen), 3) + np.array([0, 1, 1]),
    )


def plan(draws: Draws, sizes: Mapping[int, Sequence[int]], labels: Sequence[Floats], side: int) -> Plan:
    """`sizes` are widths and heights. A picture's `labels` are rows of corners, in shares of its sides, and class."""
    view, place = np.nonzero(draws.pictures != NO_PICTURE)
    picture, is_mosaic = draws.pictures[view, place], (draws.pictures[:, 1] != NO_PICTURE)[:, None]
    size = np.array([sizes[each] for each in picture.tolist()])
    origin = (draws.centres[view] - _LIES_BEFORE_CENTRE[place] * size) * is_mosaic[view]
    pastes = np.column_stack([view, picture, origin, np.hstack([origin, origin + size]).clip(0, 2 * side)])
    warps, middle = draws.warps.copy(), np.where(is_mosaic, side, size[place == 0] / 2)
    warps[..., 2] = np.round(warps[..., 2] - middle) + middle - np.matvec(warps[..., :2], middle)

    own = [labels[each] for each in picture.tolist()]
    rows, paste = np.concatenate(own), np.arange(len(own)).repeat(list(map(len, own)))
    on_canvas = (rows[:, :4] * np.tile(size[paste], 2) + np.tile(origin[paste], 2)).clip(0, 2 * side)
    rows[:, :4], kept = _warped(on_canvas, warps[view[paste]], side)
    samples = len(draws.gains)
    sample_of_view = np.r_[:samples, draws.mixed]
    boxes = _padded(rows[kept], sample_of_view[view[paste[kept]]], samples)
    return Plan(pastes, warps, draws.mixed, draws.shares, draws.gains, boxes)


def _warped(boxes: Floats, warps: Floats, side: int) -> tuple[Floats, NDArray[np.bool_]]:
    """The upright box around what is in sight of each, and whether it is still worth learning from."""
    linear, size = warps[..., :2], boxes[:, 2:] - boxes[:, :2]
    middle, reach = np.matvec(linear, boxes[:, :2] + size / 2) + warps[..., 2], np.matvec(np.abs(linear), size / 2)
    moved = np.hstack([middle - reach, middle + reach]).clip(0, side)
    in_sight, whole = moved[:, 2:] - moved[:, :2], size.prod(1) * np.square(linear[:, 0]).sum(1)
    return moved, (whole > 0) & (in_sight.min(1) > _LEAST_PIXELS) & (in_sight.prod(1) > _LEAST_IN_SIGHT * whole)


def _padded(rows: Floats, sample: Integers, samples: int) -> NDArray[np.float32]:
    counts = np.bincount(sample, minlength=samples)
    boxes = np.zeros((samples, int(counts.max(initial=1)), 5), np.float32)
    boxes[np.arange(boxes.shape[1]) < counts[:, None]] = rows[np.argsort(sample, kind="stable")]
    return boxes
